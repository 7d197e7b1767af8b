"""Counts that merge by addition, so that batches and shards need no code of their own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import polars as pl

MOST_BINS_TO_COUNT_DIRECTLY = 1 << 20


class Mergeable(Protocol):
    @property
    def size(self) -> int: ...

    def merge(self, others: Sequence[Self]) -> Self: ...


M = TypeVar("M", bound=Mergeable)


def add(parts: Iterable[M]) -> M:
    """Merges whenever the backlog outgrows the total, so memory stays flat and limits are met early."""
    total, backlog, waiting = next(parts := iter(parts)), [], 0
    for part in parts:
        backlog.append(part)
        waiting += part.size
        if waiting > max(2 * total.size, 300_000):
            total, backlog, waiting = total.merge(backlog), [], 0
    return total.merge(backlog)


@dataclass(frozen=True)
class Tally:
    """One row for each combination of the `keys`. Every other column is an amount."""

    frame: pl.DataFrame = field(default_factory=pl.DataFrame)
    keys: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.frame.height

    def total_of(self, amount: str) -> pl.Expr:
        return pl.sum(amount)

    def by(self, *keys: str) -> Self:
        """Added up over every other key."""
        amounts = [self.total_of(name) for name in self.frame.columns if name not in self.keys]
        rows = self.frame.lazy().group_by(keys).agg(amounts) if keys else self.frame.lazy().select(amounts)
        return replace(self, frame=rows.collect(engine="streaming"), keys=keys)

    def merge(self, others: Sequence[Self]) -> Self:
        frame = pl.concat([self.frame, *(other.frame for other in others)], how="diagonal_relaxed")
        return replace(self, frame=frame).by(*self.keys) if others else self

    def where(self, condition: pl.Expr) -> Self:
        return replace(self, frame=self.frame.filter(condition))


EXAMPLE_IDS = pl.min("id").alias("first_id"), pl.max("id").alias("last_id")


class WithExamples(Tally):
    """A tally that may also keep the lowest and the highest id of each combination."""

    def total_of(self, amount: str) -> pl.Expr:
        return {"first_id": pl.min, "last_id": pl.max}.get(amount, pl.sum)(amount)


def tallied(rows: pl.DataFrame, keys: Sequence[str], *extra: pl.Expr) -> pl.DataFrame:
    """`n` for each combination of the keys. A row's own `n` counts it that often."""
    if not extra and "n" not in rows.columns and (counted := _binned(rows.select(keys))) is not None:
        return counted
    # pl.len() is 32 bits wide, and sums of it would wrap silently.
    rows_of = pl.sum("n") if "n" in rows.columns else pl.len().cast(pl.Int64).alias("n")
    return rows.lazy().group_by(keys).agg(rows_of, *extra).collect(engine="streaming")


def _binned(rows: pl.DataFrame) -> pl.DataFrame | None:
    """Where the keys are small numbers, `bincount` takes a third of the time of a `group_by`."""
    if rows.is_empty() or not all(
        (k.dtype.is_integer() or k.dtype in (pl.Categorical, pl.Boolean)) and not k.has_nulls() for k in rows
    ):
        return None
    numbers: list[Any] = [key.to_physical() for key in rows]
    lows = [int(key.min()) for key in numbers]
    shape = [key.max() - low + 1 for key, low in zip(numbers, lows, strict=True)]
    if math.prod(shape) > min(MOST_BINS_TO_COUNT_DIRECTLY, 4 * rows.height) or max(map(abs, lows)) > 2**31:
        return None
    bins = np.zeros(rows.height, np.int64)
    for key, length in zip(numbers, shape, strict=True):
        bins *= length
        np.add(bins, key.to_numpy(), out=bins, casting="unsafe")
    bins -= sum(low * math.prod(shape[at + 1 :]) for at, low in enumerate(lows))
    counts = np.bincount(bins)
    filled = np.flatnonzero(counts)
    found = [
        pl.Series(key.name, at + low)
        for key, at, low in zip(rows, np.unravel_index(filled, shape), lows, strict=True)
    ]
    keys = [
        at.cast(pl.UInt32).cat.to(key.dtype) if key.dtype == pl.Categorical else at.cast(key.dtype)
        for at, key in zip(found, rows, strict=True)
    ]
    return pl.DataFrame([*keys, pl.Series("n", counts[filled])])
