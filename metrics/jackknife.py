"""Standard error and bias of an average, by the jackknife in closed form.

Rows of one cell all have the same leave-one-out effect, so the work grows with cells and not with rows.
"""

from dataclasses import dataclass

import numpy as np

from tailcheck.metrics.cells import NO_CLASS, Cells, Floats, Ints, Mask, Tallies, effective_rows, ratio
from tailcheck.metrics.scores import FRACTIONS, average, class_scores, class_weights

# Subtracting a class's only weight from its sum can leave rounding dust in place of zero.
DUST = 1e-12


@dataclass(frozen=True)
class Spread:
    error: float
    bias: float


@dataclass(frozen=True)
class Groups:
    """What can be left out: `repeats[g]` alike units, each taking `removed[i]` from class `touched[i]`."""

    repeats: Floats
    group: Ints
    touched: Ints
    removed: Tallies


def _single_rows(cells: Cells) -> Groups:
    weight, right = ratio(cells.w2, cells.w, 0.0), cells.right
    strays = np.flatnonzero(~right & (cells.prediction != NO_CLASS))
    nothing, hit = np.zeros(len(strays)), weight * right
    return Groups(
        repeats=effective_rows(cells.w, cells.w2),
        group=np.r_[np.arange(len(weight)), strays],
        touched=np.r_[cells.label, cells.prediction[strays]],
        removed=Tallies(np.r_[hit, nothing], np.r_[weight, nothing], np.r_[hit, weight[strays]]),
    )


def _whole_buckets(cells: Cells, bucket: Ints) -> Groups:
    buckets, group = np.unique(bucket, return_inverse=True)
    # Each cell takes from its label's class and from its prediction's.
    touched, nothing = np.r_[cells.label, cells.prediction], np.zeros(len(group))
    pairs, pair = np.unique(np.tile(group, 2) * cells.classes + np.maximum(touched, 0), return_inverse=True)
    parts = np.r_[cells.w * cells.right, nothing], np.r_[cells.w, nothing], np.r_[nothing, cells.w]
    removed = Tallies(*(np.bincount(pair, part * (touched != NO_CLASS)).astype(np.float64) for part in parts))
    return Groups(np.ones(len(buckets)), pairs // cells.classes, pairs % cells.classes, removed)


class Jackknife:
    """Leave-one-out effects on the macro and weighted averages over a fixed set of classes."""

    def __init__(self, cells: Cells, scored: Mask) -> None:
        self.scored = scored
        self.tallies = cells.tally(cells.w)
        self.groups = _single_rows(cells) if cells.bucket is None else _whole_buckets(cells, cells.bucket)
        self._whole = self.tallies[self.groups.touched]
        self._rest = self._whole - self.groups.removed
        self._counted = scored[self.groups.touched]

    def estimate(self, scheme: str, score: str) -> float:
        return average(scheme, score, self.tallies, self.scored)

    def effects(self, scheme: str, score: str) -> Floats:
        """For each group, the average without one of its units less the average of all."""
        top, bottom = FRACTIONS[score](self._rest)
        after = ratio(top, bottom * (bottom > DUST * FRACTIONS[score](self._whole)[1]), 0.0)
        before = class_scores(score, self._whole, 0.0)
        weight_before, weight_after = class_weights(scheme, self._whole), class_weights(scheme, self._rest)
        total = class_weights(scheme, self.tallies[self.scored]).sum()
        estimate = self.estimate(scheme, score)
        moved = self._by_group(weight_after * (after - estimate) - weight_before * (before - estimate))
        left = total - self._by_group(weight_before - weight_after)
        return ratio(moved, left * (left > DUST * total), -estimate)

    def spread(self, effects: Floats) -> Spread:
        repeats = self.groups.repeats
        units = float(repeats.sum())
        if units <= 1:
            return Spread(0.0, 0.0)
        centre = float((repeats * effects).sum() / units)
        variance = (units - 1) / units * float((repeats * (effects - centre) ** 2).sum())
        return Spread(error=float(np.sqrt(variance)), bias=(units - 1) * centre)

    def _by_group(self, amounts: Floats) -> Floats:
        sums = np.bincount(self.groups.group, amounts * self._counted, len(self.groups.repeats))
        return sums.astype(np.float64)
