"""Ranking scores from counts of positive and negative rows in ordered bins."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from tailcheck.metrics.cells import Floats, Ints, Mask, ratio
from tailcheck.metrics.ordering import sorted_with_order

# Bits dropped from a bin's number, finest first. The first keeps eight digits; the last leaves bins under 1/2048 wide on the logit.
COARSENESS = (24, 29, 31, 33, 35, 37, 39, 41)


@dataclass(frozen=True)
class Bins:
    """For each bin that has rows: its class, its number, and the weight of that class's own rows and of others."""

    coarseness: int
    classes: Ints
    numbers: Ints
    positives: Floats
    negatives: Floats


def binned(probabilities: Floats, complements: Floats, is_own: Mask, weights: Floats, most_bins: int) -> Bins:
    """Bin each class's row of probabilities, as finely as `most_bins` allows. `is_own` marks the class's own rows.

    The bits of the odds sort as the probabilities do, and dropping low bits bins the logit.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        bits, rows = sorted_with_order(np.abs(probabilities / complements).view(np.int64), COARSENESS[0])
    steps = np.empty_like(bits)
    steps[:, 0] = 1 << 62
    np.bitwise_xor(bits[:, 1:], bits[:, :-1], out=steps[:, 1:])
    fitting = takewhile(lambda step: np.count_nonzero(steps >= 1 << step) <= most_bins, reversed(COARSENESS))
    coarseness = min(fitting, default=COARSENESS[-1])
    starts = np.flatnonzero(steps >= 1 << coarseness)
    ordered = weights[rows]
    own = ordered * np.take_along_axis(is_own, rows, axis=1)
    positives, negatives = (np.add.reduceat(amounts.ravel(), starts) for amounts in (own, ordered - own))
    return Bins(coarseness, starts // len(weights), bits.ravel()[starts] >> coarseness, positives, negatives)


@dataclass(frozen=True)
class Curve:
    """One class against the rest: the weight of its own rows and of others in each bin, likeliest first."""

    positives: Floats
    negatives: Floats

    def roc_auc(self) -> float | None:
        pairs = self.positives.sum() * self.negatives.sum()
        above = np.cumsum(self.positives) - self.positives / 2
        return float((above * self.negatives).sum() / pairs) if pairs > 0 else None

    def average_precision(self) -> float | None:
        total = self.positives.sum()
        return float((self._precision() * self.positives).sum() / total) if total > 0 else None

    def recall_at_fpr(self, fpr: float) -> float | None:
        others = self.negatives.sum()
        return self._best_recall(np.cumsum(self.negatives) <= fpr * others * (1 + 1e-9)) if others > 0 else None

    def recall_at_precision(self, precision: float) -> float | None:
        return self._best_recall(self._precision() >= precision - 1e-9)

    def _precision(self) -> Floats:
        return ratio(np.cumsum(self.positives), np.cumsum(self.positives + self.negatives), 0.0)

    def _best_recall(self, allowed: np.ndarray) -> float | None:
        total = self.positives.sum()
        return float(np.cumsum(self.positives)[allowed].max(initial=0) / total) if total > 0 else None
