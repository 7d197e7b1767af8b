"""The rows behind a run's failures, as a CSV that is safe to open in a spreadsheet."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import IO

import numpy as np
import polars as pl

from tailcheck.count.classify import slice_values
from tailcheck.count.evidence import Evidence, Pairing
from tailcheck.count.label_sets import BIT, MultiLabel
from tailcheck.count.labels import SIDES
from tailcheck.count.pipeline import OpenRows, for_pairing
from tailcheck.count.vocabulary import UNLABELLED, Vocabulary
from tailcheck.engine.join import ONLY_RIGHT, join
from tailcheck.engine.stream import Stream
from tailcheck.metrics.cells import Mask
from tailcheck.rows.canonical import SLICE
from tailcheck.rows.table import RAW, Raw
from tailcheck.rows.truth import labelled_rows
from tailcheck.schemas.result import Result
from tailcheck.schemas.rule import rule_of
from tailcheck.sources.spelling import spelled

# Marks the rows of classes that failed. They go first, so that an average's many rows do not bury them.
_NAMED = "\0named"


@dataclass(frozen=True)
class Blame:
    """Which wrong rows are behind a failure. `classes` of None is all of them."""

    classes: frozenset[str] | None = None
    slice: str | None = None
    misses: bool = True
    false_alarms: bool = True
    only_new: bool = False


def blames_for(result: Result) -> list[Blame]:
    """With no failure: the rows lost since a paired baseline, or else every wrong row."""
    groups = defaultdict(set)
    for check in result.with_status("fail", "waived"):
        if check.judges_model:
            rule = rule_of(check)
            blames = "all" if check.class_ is None else rule.blames
            groups[check.slice, blames, rule.compares, check.class_ is None].add(check.class_ or "")
    return [
        Blame(
            None if everywhere else frozenset(classes),
            slice_,
            blames != "false alarms",
            blames != "misses",
            only_new,
        )
        for (slice_, blames, only_new, everywhere), classes in groups.items()
    ] or [Blame(only_new=True)]


def with_own_columns(rows: OpenRows, pairing: Pairing | None, raw: Raw) -> Stream:
    """The test rows with their table's own columns and, where they pair, the baseline's."""
    engine, test = rows.engine, rows.tables["test"]
    own = engine.map(labelled_rows(test, engine, raw=raw)[0], test.chosen)
    if pairing is None:
        return own
    key, baseline = (
        ("id", rows.streams["baseline"]) if pairing == "id" else ("row", engine.numbered(rows.streams["baseline"]))
    )
    own = engine.partition(engine.numbered(own), lambda batch: batch.with_columns(id=key))
    joined = join(engine, own, engine.partition(baseline, partial(for_pairing, "baseline", key, False)))
    return engine.map(joined, lambda batch: batch.filter(pl.col("side") != ONLY_RIGHT).sort("row"))


def write_mistakes(rows: OpenRows, evidence: Evidence, result: Result, out: IO[bytes]) -> None:
    engine, is_paired = rows.engine, result.comparison and result.comparison.paired
    every = with_own_columns(rows, evidence.baseline.pairing if evidence.baseline and is_paired else None, "all")
    derived = "prediction" not in rows.tables["test"]
    chosen = engine.map(every, partial(_mistakes, evidence.vocabulary, blames_for(result), derived))
    # The byte-order mark tells Excel that the file is UTF-8.
    pl.DataFrame(schema=chosen.schema).drop(_NAMED).write_csv(out, include_bom=True)
    with tempfile.TemporaryFile() as rest:
        for batch in engine.batches(chosen):
            for named, file in ((True, out), (False, rest)):
                batch.filter(pl.col(_NAMED) == named).drop(_NAMED).write_csv(file, include_header=False)
        rest.seek(0)
        shutil.copyfileobj(rest, out)


def _mistakes(vocabulary: Vocabulary, blames: Sequence[Blame], derived: bool, batch: pl.DataFrame) -> pl.DataFrame:
    counter = MultiLabel(vocabulary, {side: side for side in SIDES if side in batch.columns})
    members = counter.members(batch)
    rows, classes, flags = counter.memberships(members)
    label, prediction, before = (flags & BIT[side] > 0 for side in ("label", "prediction", "baseline_prediction"))
    wanted, named = np.zeros((2, batch.height), dtype=bool)
    for blame in blames:
        wrong = (label & ~prediction & blame.misses) | (prediction & ~label & blame.false_alarms)
        if blame.only_new and "baseline_prediction" in members:
            wrong &= (before == label) & (blame.misses | ~label)
            if not any(batch.schema[side].is_nested() for side in members) and blame.misses:
                wrong &= label
        if blame.classes is not None:
            wrong &= np.isin(classes, [vocabulary.index[name] for name in blame.classes])
        blamed = rows[wrong & _in_slice(batch, blame.slice)[rows]]
        wanted[blamed] = True
        named[blamed] |= blame.classes is not None
    wanted[members["label"][0][members["label"][1] == UNLABELLED]] = False
    added = [side for side in ("prediction",) * derived + ("baseline_prediction",) if side in batch.columns]
    columns = {name.removeprefix(RAW): pl.col(name) for name in batch.columns if name.startswith(RAW)}
    for side in added:
        name = side if side not in columns else f"{side} (tailcheck)"
        columns[name] = as_text(pl.col(side), batch.schema[side], vocabulary.names[side])
    cells = batch.filter(wanted).select(
        values.alias(name) for name, values in zip(_inert_names(tuple(columns)), columns.values(), strict=True)
    )
    # As one long column, since an expression for each of a thousand would cost more than the work.
    inert = (
        pl.concat([*cells, pl.Series([], dtype=pl.String)])
        .to_frame("cell")
        .select(_inert(pl.col("cell")))
        .to_series()
    )
    restored = (inert.slice(at * cells.height, cells.height).alias(name) for at, name in enumerate(cells.columns))
    return pl.DataFrame([*restored, pl.Series(_NAMED, named[wanted])])


def _in_slice(batch: pl.DataFrame, name: str | None) -> Mask:
    columns = [column for column in batch.columns if name and f"{SLICE}{name}".startswith(f"{column}=")]
    if not name or not columns:
        return np.ones(batch.height, dtype=bool)
    return (slice_values(batch[columns[0]]) == f"{SLICE}{name}".removeprefix(f"{columns[0]}=")).to_numpy()


def as_text(values: pl.Expr, dtype: pl.DataType, names: dict[str, str]) -> pl.Expr:
    if isinstance(dtype, pl.Struct):
        members = (pl.when(values.struct[at]).then(pl.lit(part.name)) for at, part in enumerate(dtype.fields))
        return pl.concat_str(members, separator="|", ignore_nulls=True)
    return (
        values.list.unique(maintain_order=True).list.join("|")
        if dtype == pl.List
        else spelled(values, dtype).replace(names)
    )


def _inert(text: pl.Expr) -> pl.Expr:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_number = text.str.contains(r"^[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)?$")
    return (
        pl.when(text.str.contains(r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])") & ~is_number).then("'" + text).otherwise(text)
    )


@cache
def _inert_names(names: tuple[str, ...]) -> list[str]:
    return pl.DataFrame({"name": names}, {"name": pl.String}).select(_inert(pl.col("name"))).to_series().to_list()
