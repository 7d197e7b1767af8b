"""Ranking scores from counts of positive and negative rows in ordered bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from tailcheck.metrics.cells import Floats, Ints, Mask, ratio
from tailcheck.metrics.ordering import sorted_with_order

# Bits dropped from a bin's number, finest first. The first keeps eight digits; the last leaves bins under 1/2048 wide on the logit.
COARSENESS = (24, 29, 31, 33, 35, 37, 39, 41)


# Bins that are kept for each bucket of rows are many more, and may have to be wider: up to 1/8 on the logit.
COARSENESS_BY_BUCKET = (24, 33, 37, 41, 43, 45, 47, 49)


@dataclass(frozen=True)
class Bins:
    """For each bin that has rows: its class, its number, and the weight of that class's own rows and of others."""

    coarseness: int
    classes: Ints
    numbers: Ints
    positives: Floats
    negatives: Floats


@dataclass(frozen=True)
class Edges:
    """The numbers at which each class's bins begin, in order."""

    coarseness: int
    numbers: Sequence[Ints]


def edges_around(own: Ints) -> Ints:
    """Given the bins of a class's own rows. No score depends on the order of the others between two of those."""
    return np.unique(np.concatenate([[0], own, own + 1]))


def odds_bits(probabilities: Floats, complements: Floats) -> Ints:
    """They sort as the probabilities do, and dropping low bits bins the logit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = probabilities / complements
    return np.abs(odds, out=odds).view(np.int64)


def binned(
    keys: Ints, is_own: Mask, weights: Floats, most_bins: int, choices: Sequence[int] | Edges = COARSENESS
) -> Bins:
    """Bin each class's row of `odds_bits`, at given edges or as finely as `most_bins` allows.

    `is_own` marks the class's own rows.
    """
    bits, rows = sorted_with_order(keys, COARSENESS[0])
    if isinstance(choices, Edges):
        coarseness, (starts, numbers) = choices.coarseness, _starts_at(choices, bits)
    else:
        coarseness, starts = _finest_starts(bits, most_bins, choices)
        numbers = bits.ravel()[starts] >> coarseness
    ordered = weights.take(rows).ravel()
    rows += np.arange(0, rows.size, len(weights))[:, None]
    own = np.flatnonzero(is_own.take(rows))
    positives = np.bincount(starts.searchsorted(own, "right") - 1, ordered[own], len(starts)).astype(np.float64)
    ordered[own] = 0
    negatives = np.add.reduceat(ordered, starts)
    return Bins(coarseness, starts // len(weights), numbers, positives, negatives)


def _finest_starts(bits: Ints, most_bins: int, choices: Sequence[int]) -> tuple[int, Ints]:
    steps = np.empty_like(bits)
    steps[:, 0] = 1 << 62
    np.bitwise_xor(bits[:, 1:], bits[:, :-1], out=steps[:, 1:])
    fitting = takewhile(lambda step: np.count_nonzero(steps >= 1 << step) <= most_bins, reversed(choices))
    coarseness = min(fitting, default=choices[-1])
    return coarseness, np.flatnonzero(steps >= 1 << coarseness)


def _starts_at(edges: Edges, bits: Ints) -> tuple[Ints, Ints]:
    """The place and the number of each bin that has rows."""
    starts = np.concatenate(
        [
            at * len(own) + own.searchsorted(numbers << edges.coarseness)
            for at, (own, numbers) in enumerate(zip(bits, edges.numbers, strict=True))
        ]
    )
    has_rows = np.diff(starts, append=bits.size) > 0
    return starts[has_rows], np.concatenate(edges.numbers)[has_rows]


def lowest_odds(numbers: Ints, coarseness: int) -> Floats:
    """The least odds that fall in each bin."""
    return (numbers << coarseness).view(np.float64)


def lowest_odds_against(numbers: Ints, coarseness: int) -> Floats:
    """The same for the other of two classes."""
    with np.errstate(all="ignore"):
        return np.fmax(1 / lowest_odds(numbers + 1, coarseness), 0)


@dataclass(frozen=True)
class Curve:
    """One class against the rest: the weight of its own rows and of others in each bin, likeliest first.

    With a leading axis it is several curves, and each score has one value for each. NaN is undefined.
    """

    positives: Floats
    negatives: Floats
    odds: Floats | None = None

    def roc_auc(self) -> Floats:
        above = np.cumsum(self.positives, -1) - self.positives / 2
        return ratio((above * self.negatives).sum(-1), self.positives.sum(-1) * self.negatives.sum(-1))

    def average_precision(self) -> Floats:
        return ratio((self.precision() * self.positives).sum(-1), self.positives.sum(-1))

    def recall(self) -> Floats:
        return self._share_above(self.positives)

    def false_positive_rate(self) -> Floats:
        return self._share_above(self.negatives)

    def precision(self) -> Floats:
        return ratio(np.cumsum(self.positives, -1), np.cumsum(self.positives + self.negatives, -1), 0.0)

    def recalls_within(self, fpr: float | None, precision: float | None) -> Floats:
        """The recall of each threshold, or 0 where it breaks the limit that is given."""
        if fpr is None:
            return self.recall() * (self.precision() >= (precision or 0) - 1e-9)
        rate = self.false_positive_rate()
        return np.where(np.isnan(rate), np.nan, self.recall() * (rate <= fpr * (1 + 1e-9)))

    @staticmethod
    def _share_above(weights: Floats) -> Floats:
        return ratio(np.cumsum(weights, -1), np.broadcast_to(weights.sum(-1, keepdims=True), weights.shape))


def without_each(by_bucket: Floats) -> Floats:
    """The sum over all buckets, and then the sum without each in turn."""
    total = by_bucket.sum(axis=0, keepdims=True)
    rest = total - by_bucket
    return np.concatenate([total, rest * (rest > 1e-12 * total)])


def jackknife_error(values: Floats) -> float:
    """Of a score that was worked out on each row of `without_each`."""
    return float(np.sqrt((len(values) - 2) * np.var(values[1:])))
