"""The parts of a table's counts. Each has its own way to merge."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from tailcheck.engine.tally import Tally, WithExamples
from tailcheck.metrics.cells import Floats
from tailcheck.metrics.ranking import COARSENESS
from tailcheck.rows.canonical import SLICE
from tailcheck.schemas.errors import InputError
from tailcheck.sources.spelling import texts
from tailcheck.text.wording import listed, quoted

MOST_SPELLINGS = 500_000
MOST_SLICES = 1_000
# Ranking scores are exact up to this many distinct probabilities; past it, bins widen step by step.
MOST_BINS = 500_000


@dataclass(frozen=True)
class CellCounts(WithExamples):
    """Rows by label and prediction, and by slice, day or bucket. A merge refuses a key that has too many values."""

    table: str = ""

    def merge(self, others: Sequence[Self]) -> Self:
        total = super().merge(others)
        for key in total.keys:
            most = MOST_SLICES if key == "split" or key.startswith(SLICE) else MOST_SPELLINGS
            if most < total.size and most < total.frame[key].n_unique():
                examples = listed(
                    [quoted(text) for text in texts(total.frame[key].drop_nulls().head(100).unique().head(3))]
                )
                role = "label or prediction" if key == "spelling" else key.replace(SLICE, "slice ")
                message = f"The {role} column of {self.table} has over {most:,} distinct values, the limit: {examples}, …"
                raise InputError(
                    "table.columns",
                    message,
                    "It looks like ids, free text or probabilities. Name the right column.",
                )
        return total


@dataclass(frozen=True)
class Ranks(Tally):
    """For each class and bin of probability, the weight of that class's own rows and of others."""

    # Bits dropped from the number of each bin.
    coarseness: int = 0
    choices: tuple[int, ...] = COARSENESS
    # With one score, this class has no bins of its own: they are the other's, in reverse.
    mirrored: int | None = None

    def merge(self, others: Sequence[Self]) -> Self:
        coarseness = max(part.coarseness for part in (self, *others))
        total = Tally.merge(self._coarser(coarseness), [part._coarser(coarseness) for part in others])
        for step in self.choices:
            if step > total.coarseness and total.size > MOST_BINS:
                total = total._coarser(step).by(*self.keys)
        return total

    def _coarser(self, coarseness: int) -> Self:
        bins = pl.col("bin") // (1 << (coarseness - self.coarseness))
        return replace(self, frame=self.frame.with_columns(bins), coarseness=coarseness)


@dataclass(frozen=True)
class Span:
    """The least and the greatest of a column's numbers, and the rows that have none."""

    low: float = math.inf
    high: float = -math.inf
    missing: int = 0


@dataclass(frozen=True)
class Extremes:
    """A Span for each numeric column, which is all that validating it needs."""

    spans: Mapping[str, Span] = field(default_factory=dict)
    size = 0

    def merge(self, others: Sequence[Self]) -> Self:
        spans = dict(self.spans)
        for name, span in chain.from_iterable(other.spans.items() for other in others):
            own = spans.get(name, Span())
            spans[name] = Span(min(own.low, span.low), max(own.high, span.high), own.missing + span.missing)
        return replace(self, spans=spans)


def span_of(values: Floats) -> Span:
    """`values` has one row for each row of the table."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return (
        Span(missing=int(np.isnan(values).any(axis=1).sum())) if np.isnan(low) else Span(float(low), float(high))
    )
