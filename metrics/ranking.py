"""Ranking scores from counts of positive and negative rows in ordered bins."""

from dataclasses import dataclass

import numpy as np

from tailcheck.metrics.cells import Floats, Ints, ratio

# Bits dropped from a bin's number, finest first. The last leaves bins under 1/2048 wide on the logit.
COARSENESS = (0, 24, 29, 31, 33, 35, 37, 39, 41)


def exact_bins(probability: Floats, complement: Floats) -> Ints:
    """The bits of the odds: they sort as the probabilities do, and dropping low bits bins the logit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.abs(probability / complement).view(np.int64)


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
