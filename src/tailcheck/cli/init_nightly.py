"""`tailcheck init --time`: a nightly check from a table's own past."""

import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from tailcheck.api import check
from tailcheck.cli.app import Options
from tailcheck.cli.options import settings_from, sources_of
from tailcheck.cli.progress import showing_progress
from tailcheck.gate.nightly_advice import advise_nightly, ordinary
from tailcheck.reports import terminal
from tailcheck.reports.starter import render_config
from tailcheck.rows.opening import Opener
from tailcheck.run.request import Request, make_plan
from tailcheck.schemas.config import Config, Monitor, duration
from tailcheck.schemas.config_file import DEFAULT_FILE
from tailcheck.schemas.errors import config_error
from tailcheck.schemas.result import Result
from tailcheck.sources.workspace import Workspace
from tailcheck.store.folder import write_whole
from tailcheck.text.wording import listed, plural

MOST_DAYS_LATE = 7


def start_nightly(
    options: Options, chosen: dict[str, Any], nights: list[Result], config: Config, text_column: str | None
) -> int:
    path, console, usual = Path(options.config), terminal.make_console(), ordinary(nights)
    advice, lag = advise_nightly(usual), chosen["data"].setdefault("lag", f"{_days_late(nights, config)}d")
    chosen["schedule"] = config.schedule.model_dump()
    classes = {entry.label: entry for night in nights for entry in night.classes}
    latest = usual[-1].replaced(classes=sorted(classes.values(), key=lambda entry: entry.label))
    write_whole(path, render_config(latest, advice, {"monitor": {}, **chosen}, text_column).encode())
    sources = sources_of(settings_from(options), options.table)
    with showing_progress():
        results = [check(path, overrides=sources, date=night.date) for night in nights]
    lines = [
        f"Wrote {path}: macro F1 at least {advice.macro_f1:g} and rare-class recall at least {advice.rare_recall:g} "
        "on any one night, and a monitor for slow falls.",
        f"Stored {plural(len(nights), 'day')}, from {nights[0].date} to {nights[-1].date}, as its reference.",
        f"Each run checks the day that lies data.lag = {lag} before it.",
    ]
    if broken := sorted({night.date for night in nights} - {night.date for night in usual}):
        lines.append(
            f"The floors and the reference leave out what looks like an outage: {listed(list(map(str, broken)))}."
        )
    if advice.weak:
        lines.append(
            f"Too weak for a floor on one night, and so left to the monitor: {listed(list(advice.weak))}."
        )
    if advice.never_found:
        lines.append(
            f"This model never finds {listed(advice.never_found)}. A waiver in the config accepts that for a while."
        )
    if lacking := duration((config.monitor or Monitor()).reference).days - sum(
        r.verdict != "invalid" for r in results
    ):
        lines.append(f"It starts to judge after {plural(lacking, 'more day')}.")
    if empty := (nights[-1].date - nights[0].date).days + 1 - len(nights):
        lines.append(
            f"{plural(empty, 'day')} between them had no rows to score, and such a night is invalid: see schedule.cron."
        )
    lines += [f"{result.date} {result.headline()}" for result in results if not result.passed][:3]
    for line in [*lines, "Next: tailcheck serve" + ("" if options.config == DEFAULT_FILE else f" {path}")]:
        terminal.say(console, line)
    return 0


def _days_late(nights: list[Result], config: Config) -> int:
    """A night checks a day that is over. A table that ends long ago says nothing of how late its rows are."""
    today, weekdays = (
        datetime.datetime.now(ZoneInfo(config.schedule.timezone)).date(),
        {n.date.weekday() for n in nights},
    )
    if (behind := (today - nights[-1].date).days) > MOST_DAYS_LATE:
        return 1
    # A weekend that never has rows is not late.
    late = [back for back in range(1, behind) if len(nights) < 7 or (today.weekday() - back) % 7 in weekdays]
    return behind if late else 1


def recent_days(table: str, settings: dict[str, Any]) -> list[datetime.date]:
    """Enough of the latest days that are over to fill a reference, were the last few still without labels."""
    if "{date}" in table:
        raise config_error("--time chooses the rows, so the path needs no {date}.", "Write * in its place.")
    plan = make_plan(Request("score", overrides=settings, predictions=table))
    with Workspace() as workspace:
        days = Opener(plan.config, plan.days, workspace).days_with_rows(plan.predictions)
    last = plan.days[-1] - datetime.timedelta(0 if plan.config.data.lag else 1)
    if not (days := [day for day in days if day <= last]):
        raise config_error(f"{table} has no row from {last} or earlier.", "The monitor needs days that are over.")
    return days[-duration((plan.config.monitor or Monitor()).reference).days - MOST_DAYS_LATE :]
