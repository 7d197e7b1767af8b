"""The forms that a baseline takes: a table, a promoted snapshot, or a result."""

import datetime
import re
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from tailcheck.rows.canonical import KEY, SHOWN, SLICE
from tailcheck.rows.opening import Opener, Place
from tailcheck.rows.roles import Role, roles_of
from tailcheck.rows.table import Table
from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import FORMAT, Result
from tailcheck.sources.files import find_files, shown
from tailcheck.sources.formats.columnar import Parquet, open_columnar
from tailcheck.sources.formats.head import read_text
from tailcheck.sources.formats.shard import READ_ERRORS
from tailcheck.sources.source import Source, on_day

PROBABILITY = "probability:"


@dataclass(frozen=True)
class Snapshot:
    """A promoted run's rows in a local Parquet file. `label_map` is the `labels.map` that they went through."""

    name: str
    path: Path
    label_map: dict[str, str] = field(default_factory=dict)
    date: datetime.date | None = None


@dataclass(frozen=True)
class Recorded:
    """A result as a baseline: it has counts, and no rows to pair."""

    name: str
    result: Result

    @property
    def label_map(self) -> dict[str, str]:
        return dict(self.result.config.get("labels", {}).get("map", {}))


Baseline = Place | Snapshot | Result


def open_baseline(baseline: Baseline, opener: Opener) -> Table | Recorded:
    if isinstance(baseline, Snapshot):
        return _open_snapshot(baseline, opener)
    recorded = Recorded(f"run {baseline.run_id}", baseline) if isinstance(baseline, Result) else None
    if isinstance(baseline, str):
        recorded = read_result(on_day(baseline, opener.days[-1]), opener)
    if recorded:
        if recorded.result.scores is None:
            raise InputError("baseline.present", f"{recorded.name} has no scores.", "Use a run that was scored.")
        if any(check.id == "table.rows" for check in recorded.result.with_status("fail")):
            raise InputError(
                "baseline.present", f"{recorded.name} failed table.rows.", "Use a run of a whole table."
            )
        return recorded
    assert not isinstance(baseline, Result)
    roles = {name: role for name, role in roles_of(opener.config).items() if not name.startswith((KEY, SHOWN))}
    if not opener.config.regression_rules.paired:
        # Unless it is to be paired with the run's own rows, a baseline table is read whole.
        roles.pop("time", None)
    # A baseline is scored by its own decisions, whatever threshold the candidate has.
    roles.setdefault("prediction", Role("prediction", "columns.prediction", None, False))
    # What a paired comparison takes from the candidate, the baseline need not have.
    lenient = [
        name
        for name in roles
        if name in ("id", "n", "weight", "group", "probabilities", "score") or name.startswith(SLICE)
    ]
    table = opener.predictions(baseline, roles | {name: roles[name].optional() for name in lenient}, "baseline")
    has_decisions = any(role in table for role in ("prediction", "probabilities", "score"))
    return table if has_decisions else opener.predictions(baseline, roles, "baseline")


def _open_snapshot(snapshot: Snapshot, opener: Opener) -> Table:
    shard = open_columnar(Parquet, snapshot.name, str(snapshot.path))
    wanted = [
        name for name in roles_of(opener.config) if name in ("id", "weight", "group") or name.startswith(SLICE)
    ]
    roles = [Role(name, name, name, False) for name in (*wanted, "n", "row") if name in shard.header]
    roles += [
        Role(side, side, side if side in shard.header else f"{side}:{{class}}", True)
        for side in ("label", "prediction")
    ]
    if opener.config.columns.has_probabilities:
        roles.append(Role("probabilities", "probabilities", PROBABILITY + "{class}", False))
    # A snapshot's columns are already as they should be, whatever the config says of the predictions' own.
    return Table(Source(snapshot.name, [shard]), roles, Config(), "baseline")


def read_result(location: str, opener: Opener) -> Recorded | None:
    files = find_files(location) if location.lower().endswith(".json") else []
    if len(files) != 1:
        return None
    name = shown(location)
    try:
        text = read_text(name, opener.workspace.local_copy(files[0]))[0]
    except READ_ERRORS:
        return None
    is_result = re.match(r"\s*\{", text) and re.search(r'"(run_id|verdict|checks)"\s*:', text[:4096])
    version = is_result and '"label"' not in text[:20] and re.search(r'"format"\s*:\s*(\d+)', text)
    if not version:
        return None
    if int(version[1]) > FORMAT:
        raise InputError(
            "baseline.present",
            f"{name} is in format {version[1]}, which is newer than this tailcheck.",
            "Upgrade tailcheck.",
        )
    try:
        return Recorded(name, Result.model_validate_json(text))
    except ValidationError as error:
        raise InputError(
            "baseline.present", f"{name} is a damaged result: {error.errors()[0]['msg']}.", "Restore it."
        ) from None
