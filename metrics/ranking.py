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


def binned(
    probabilities: Floats,
    complements: Floats,
    is_own: Mask,
    weights: Floats,
    most_bins: int,
    choices: Sequence[int] = COARSENESS,
) -> Bins:
    """Bin each class's row of probabilities, as finely as `most_bins` allows. `is_own` marks the class's own rows.

    The bits of the odds sort as the probabilities do, and dropping low bits bins the logit.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        bits, rows = sorted_with_order(np.abs(probabilities / complements).view(np.int64), COARSENESS[0])
    steps = np.empty_like(bits)
    steps[:, 0] = 1 << 62
    np.bitwise_xor(bits[:, 1:], bits[:, :-1], out=steps[:, 1:])
    fitting = takewhile(lambda step: np.count_nonzero(steps >= 1 << step) <= most_bins, reversed(choices))
    coarseness = min(fitting, default=choices[-1])
    starts = np.flatnonzero(steps >= 1 << coarseness)
    ordered = weights[rows]
    own = ordered * np.take_along_axis(is_own, rows, axis=1)
    positives, negatives = (np.add.reduceat(amounts.ravel(), starts) for amounts in (own, ordered - own))
    return Bins(coarseness, starts // len(weights), bits.ravel()[starts] >> coarseness, positives, negatives)


def lowest_odds(numbers: Ints, coarseness: int) -> Floats:
    """The least odds that fall in each bin."""
    return (numbers << coarseness).view(np.float64)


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
