"""Counts: small tables that merge by addition, so that batches and shards need no code of their own."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from tailcheck.metrics.ranking import COARSENESS
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.wording import listed, quoted
from tailcheck.tables.canonical import texts
from tailcheck.tables.roles import SLICE

MOST_SPELLINGS = 500_000
MOST_SLICES = 1_000
# Ranking scores are exact up to this many distinct probabilities; past it, bins widen step by step.
MOST_BINS = 500_000

_SUMMED = {
    "n",
    "w",
    "w2",
    "baseline_w",
    "baseline_w2",
    "missing",
    "positives",
    "negatives",
    "log_loss",
    "brier",
    "confidence",
    "came_true",
}
_MERGES = {"low": pl.min, "high": pl.max, "first_id": pl.min, "last_id": pl.max} | dict.fromkeys(_SUMMED, pl.sum)


@dataclass(frozen=True)
class Counts:
    """Named frames. A column listed in `_MERGES` is an amount; every other column is a key."""

    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    # Bits dropped from the bins of the "ranks" frame.
    coarseness: int = 0

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.frames[name]

    @property
    def height(self) -> int:
        return sum(frame.height for frame in self.frames.values())


def merged(frame: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
    """Add up the rows that have the same keys."""
    names = frame.collect_schema().names()
    keys = [name for name in names if name not in _MERGES]
    amounts = [_MERGES[name](name) for name in names if name in _MERGES]
    rows = frame.lazy().group_by(keys).agg(amounts) if keys else frame.lazy().select(amounts)
    return rows.select(names).collect(engine="streaming")


def add(parts: Iterable[Counts], table: str) -> Counts:
    """Merges whenever the backlog outgrows the total, so memory stays flat and limits are met early."""
    total, backlog, waiting = Counts(), [], 0
    for part in parts:
        backlog.append(part)
        waiting += part.height
        if waiting > max(2 * total.height, 300_000):
            total, backlog, waiting = _merge([total, *backlog], table), [], 0
    return _merge([total, *backlog], table) if backlog else total


def _merge(parts: list[Counts], table: str) -> Counts:
    coarseness = max(part.coarseness for part in parts)
    stacks = defaultdict(list)
    for part in parts:
        for name, frame in part.frames.items():
            stacks[name].append(_coarser(frame, coarseness - part.coarseness) if name == "ranks" else frame.lazy())
    frames = {name: merged(pl.concat(stack, how="diagonal_relaxed")) for name, stack in stacks.items()}
    for step in COARSENESS:
        if step > coarseness and "ranks" in frames and frames["ranks"].height > MOST_BINS:
            frames["ranks"], coarseness = merged(_coarser(frames["ranks"], step - coarseness)), step
    for name in frames.keys() - {"ranks"}:
        _refuse_too_many(frames[name], table)
    return Counts(frames, coarseness)


def _coarser(ranks: pl.DataFrame, bits: int) -> pl.LazyFrame:
    return ranks.lazy().with_columns(pl.col("bin") // (1 << bits)) if bits else ranks.lazy()


def _refuse_too_many(frame: pl.DataFrame, table: str) -> None:
    for name in frame.columns:
        is_label = name.endswith(("label", "prediction", "spelling"))
        most = MOST_SPELLINGS if is_label else MOST_SLICES
        if (
            (is_label or name == "split" or name.startswith(SLICE))
            and most < frame.height
            and most < frame[name].n_unique()
        ):
            examples = listed(
                [quoted(text) for text in texts(frame[name].drop_nulls().head(100).unique().head(3))]
            )
            role = "label or prediction" if name == "spelling" else name.replace(SLICE, "slice ")
            message = f"The {role} column of {table} has over {most:,} distinct values, the limit: {examples}, …"
            raise InputError(
                "table.columns", message, "It looks like ids, free text or probabilities. Name the right column."
            )
