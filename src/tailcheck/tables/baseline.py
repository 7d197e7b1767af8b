"""The forms that a baseline takes: a table, a promoted snapshot, or a result."""

import datetime
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from pydantic import ValidationError

from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import FORMAT, Result
from tailcheck.tables.coded import Coded, encode
from tailcheck.tables.counts import Counts
from tailcheck.tables.dataset import Dataset, Opener, Place
from tailcheck.tables.files import find_files, shown
from tailcheck.tables.readers.columnar import Parquet, open_columnar
from tailcheck.tables.readers.text import guess_encoding, open_text
from tailcheck.tables.roles import KEY, SLICE, Role, roles_of
from tailcheck.tables.source import Source, on_day
from tailcheck.tables.table import Bound
from tailcheck.tables.vocabulary import Spellings, Vocabulary

BASELINE_COLUMNS = {"label": "baseline_label", "prediction": "baseline_prediction"}


class BaselineError(InputError):
    """The baseline is at fault, so the candidate can still be scored."""


@contextmanager
def blaming_baseline() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        check = "baseline.present" if error.check in ("table.readable", "table.rows") else error.check
        raise BaselineError(check, f"The baseline: {error.message}", error.remedy) from None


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
    def counts(self) -> Counts:
        if self.result.counts:
            frames = {name: pl.DataFrame(columns, strict=False) for name, columns in self.result.counts.items()}
        else:
            schema = {"label": pl.String, "prediction": pl.String, "count": pl.Int64}
            frames = {"cells": pl.DataFrame(self.result.confusion, schema).rename({"count": "n"})}
        return Counts({**frames, "cells": frames["cells"].cast(dict.fromkeys(BASELINE_COLUMNS, pl.String))})

    @property
    def label_map(self) -> dict[str, str]:
        return dict(self.result.config.get("labels", {}).get("map", {}))

    def spellings(self) -> dict[str, Spellings]:
        cells = self.counts["cells"]
        return {
            name: dict(cells.drop_nulls(side).group_by(side).agg(pl.sum("n")).rows())
            for side, name in BASELINE_COLUMNS.items()
        }

    def coded(self, vocabulary: Vocabulary) -> Coded:
        return encode(self.counts, vocabulary, BASELINE_COLUMNS)


Baseline = Place | Snapshot | Result


def open_baseline(baseline: Baseline, opener: Opener) -> Dataset | Recorded:
    if isinstance(baseline, Snapshot):
        return _open_snapshot(baseline, opener)
    recorded = Recorded(f"run {baseline.run_id}", baseline) if isinstance(baseline, Result) else None
    if isinstance(baseline, str):
        recorded = _read_result(on_day(baseline, opener.days[-1]), opener)
    if recorded:
        if recorded.result.scores is None:
            raise InputError("baseline.present", f"{recorded.name} has no scores.", "Use a run that was scored.")
        if any(check.id == "table.rows" for check in recorded.result.with_status("fail")):
            raise InputError(
                "baseline.present", f"{recorded.name} failed table.rows.", "Use a run of a whole table."
            )
        return recorded
    assert not isinstance(baseline, Result)
    roles = {name: role for name, role in roles_of(opener.config).items() if not name.startswith(KEY)}
    # A baseline is scored by its own decisions, whatever threshold the candidate has.
    roles.setdefault("prediction", Role("prediction", "columns.prediction", None, False))
    # What a paired comparison takes from the candidate, the baseline need not have.
    lenient = [name for name in roles if name in ("id", "n", "weight", "probabilities") or name.startswith(SLICE)]
    dataset = opener.dataset(baseline, roles | {name: roles[name].optional() for name in lenient})
    if not any(role in dataset for role in ("prediction", "probabilities", "score")):
        return opener.dataset(baseline, roles)
    return dataset


def _open_snapshot(snapshot: Snapshot, opener: Opener) -> Dataset:
    shard = open_columnar(Parquet, snapshot.name, str(snapshot.path))
    wanted = [name for name in roles_of(opener.config) if name in ("id", "weight") or name.startswith(SLICE)]
    roles = [Role(name, name, name, False) for name in (*wanted, "n", "row") if name in shard.header]
    roles += [
        Role(side, side, side if side in shard.header else f"{side}:{{class}}", True) for side in BASELINE_COLUMNS
    ]
    # A snapshot's columns are already as they should be, whatever the config says of the predictions' own.
    return Dataset(Bound(Source(snapshot.name, [shard]), roles, Config()))


def _read_result(location: str, opener: Opener) -> Recorded | None:
    files = find_files(location) if location.lower().endswith(".json") else []
    if len(files) != 1:
        return None
    path, name = opener.workspace.local_copy(files[0]), shown(location)
    try:
        with open_text(path, guess_encoding(path) or "utf-8") as content:
            start = content.read(4096)
            found = (
                re.match(r"\s*\{", start)
                and re.search(r'"(run_id|verdict|checks)"\s*:', start)
                and '"label"' not in start[:20]
            )
            text = start + content.read() if found else ""
    except (OSError, UnicodeError):
        return None
    version = re.search(r'"format"\s*:\s*(\d+)', text)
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
