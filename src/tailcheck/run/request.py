"""What a caller asks for, and what that comes to once the config is read."""

import datetime
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

from tailcheck.gate.policy import confirm_patterns
from tailcheck.rows.arrays import Arrays, as_frame
from tailcheck.rows.baseline import Baseline
from tailcheck.rows.opening import Place
from tailcheck.schemas.config import Config, duration
from tailcheck.schemas.config_file import (
    DEFAULT_FILE,
    ConfigLike,
    Settings,
    as_recorded,
    default_name,
    folder_of,
    read_config,
)
from tailcheck.schemas.config_rules import changed_rules, rules_of
from tailcheck.schemas.conflicts import is_by_day, is_dated
from tailcheck.schemas.errors import InputError, config_error
from tailcheck.schemas.result import Result
from tailcheck.sources.source import days_to
from tailcheck.text.wording import quoted

_DAY = datetime.timedelta(days=1)
MOST_DAYS = 3660


@dataclass(frozen=True)
class Request:
    """`predictions` and `baseline` replace the config's. `started` is when the run was due."""

    command: Literal["score", "check", "compare"]
    config: ConfigLike = field(default_factory=dict)
    overrides: Settings = field(default_factory=dict)
    predictions: Any = None
    baseline: Any = None
    date: datetime.date | str | None = None
    tags: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    save: bool = False
    promote: bool = False
    reason: str | None = None
    model: str | os.PathLike[str] | None = None
    started: datetime.datetime = field(default_factory=lambda: datetime.datetime.now(datetime.UTC))

    @property
    def fallback_name(self) -> str:
        if not isinstance(self.config, Mapping):
            with suppress(OSError, ValueError, KeyError):
                return Config(name=tomllib.loads(Path(self.config).read_text("utf-8-sig"))["name"]).name
            return default_name(Path(self.config))
        path = str(self.predictions) if _is_path(self.predictions) else ""
        return Path(path.partition("?")[0]).name.partition(".")[0].strip("-* ")[:100] or "model"

    @property
    def fallback_date(self) -> datetime.date:
        with suppress(InputError):
            return _parsed(self.date)
        return self.started.astimezone(datetime.UTC).date()

    def for_each_day(self) -> list["Request"]:
        """One, unless the date is a range: FROM..TO."""
        if ".." not in str(self.date):
            return [self]
        first, last = map(_parsed, str(self.date).split("..", 1))
        if not 0 <= (last - first).days < MOST_DAYS:
            raise config_error(
                f"{self.date} is not a range of days.", "Put the earlier first, and span at most ten years."
            )
        return [replace(self, date=first + back * _DAY) for back in range((last - first).days + 1)]


@dataclass(frozen=True)
class Plan:
    """`days` fill `{date}`, oldest first, and a file's age is measured `as_of`."""

    config: Config
    predictions: Place
    baseline: Baseline | None
    days: list[datetime.date]
    as_of: datetime.datetime
    overridden: list[str]


def _is_path(place: Any) -> bool:
    return isinstance(place, str | os.PathLike)


def make_plan(request: Request) -> Plan:
    given = {"data.predictions": request.predictions, "regression.baseline": request.baseline}
    overrides = {**request.overrides, **{key: place for key, place in given.items() if _is_path(place)}}
    table = request.predictions
    if isinstance(table, Arrays):
        table, settings = table.as_table()
        overrides = settings | overrides
    if request.baseline is not None:
        overrides = {"regression": {}, **overrides}
    config = read_config(request.config, overrides, named=request.fallback_name)
    confirm_patterns(config)
    where = "The config" if isinstance(request.config, Mapping) else str(request.config)
    predictions = _place(table, config.data.predictions)
    if predictions is None:
        raise config_error(
            f"{where} does not set data.predictions.", f"`tailcheck init TABLE` writes a {DEFAULT_FILE}."
        )
    if request.baseline is not None and config.regression is False:
        raise config_error(f"A baseline was given, and {where} has regression = false.", "Remove one.")
    if request.promote and not request.save:
        raise config_error("A run that is not saved cannot be promoted.", "Drop --no-save or --promote.")
    if request.reason and not request.promote:
        raise config_error("--reason says why a run is promoted.", "Add --promote, or record it with --tag.")
    baseline: Baseline | None = request.baseline
    if not isinstance(baseline, Result):
        baseline = _place(baseline, config.regression_rules.baseline)
    days = days_to(_date(request, config), config)
    as_of = datetime.datetime.now(datetime.UTC)
    if is_by_day(config):
        as_of = min(
            as_of, datetime.datetime.combine(days[-1] + _DAY, datetime.time(), ZoneInfo(config.schedule.timezone))
        )
    return Plan(config, predictions, baseline, days, as_of, _overridden(request, config))


def _overridden(request: Request, config: Config) -> list[str]:
    """The rules that the call has changed from the config's."""
    given = ["regression.baseline"] * (request.baseline is not None)
    if request.command != "check" or not (request.overrides or given):
        return []
    source = {"data.predictions": config.data.predictions} if isinstance(config.data.predictions, str) else {}
    try:
        own = read_config(request.config, source, named=request.fallback_name)
    except InputError:
        return sorted({*request.overrides, *given} - {"data.predictions"})
    folder = str(folder_of(request.config))
    changed = changed_rules(*(rules_of(as_recorded(one), folder) for one in (own, config)))
    return sorted({*changed, *given} - ({"regression"} if given else set()))


def _place(given: Any, configured: Place | None) -> Place | None:
    return configured if given is None or _is_path(given) else as_frame(given)


def _date(request: Request, config: Config) -> datetime.date:
    today = request.started.astimezone(ZoneInfo(config.schedule.timezone)).date()
    if not request.date:
        return today - duration(config.data.lag or "0d")
    date, data = _parsed(request.date), config.data
    is_supplied = request.predictions is not None or "data.predictions" in request.overrides
    if date < today and not (is_supplied or is_by_day(config) or is_dated(data.truth)):
        raise config_error(
            f"The config has no dates, so today's table would be filed under {date}.",
            "Set columns.time, put {date} in data.predictions, or give that day's predictions.",
        )
    return date


def _parsed(given: datetime.date | str | None) -> datetime.date:
    with suppress(ValueError):
        # Windows and lags need room on both sides.
        if 1000 < (date := datetime.datetime.fromisoformat(str(given).strip()).date()).year < 9000:
            return date
    raise config_error(f"The date {quoted(str(given))} is not a date in use.", "Write it as 2027-01-31.")
