"""How two models' probabilities differ in what they score, with the jackknife's standard errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tailcheck.count.counts import Counts
from tailcheck.count.labels import BUCKETS
from tailcheck.metrics.cells import NO_CLASS, Floats, Mask, ratio
from tailcheck.metrics.changes import Drop
from tailcheck.metrics.ranking import Curve, jackknife_error, without_each


@dataclass(frozen=True)
class ScoreChange:
    counts: Counts
    comparable: Mask
    is_paired: bool

    def ranking(self, score: Callable[[Curve], Floats], only: int | None = None) -> Drop | None:
        """Of the macro average, or of one class. Of two classes the rarer stands for both."""
        curves = (
            self._curves if only is None else {code: pair for code, pair in self._curves.items() if code == only}
        )
        if len(curves) == 2:
            curves = dict([min(curves.items(), key=lambda item: item[1][1].positives[0].sum())])
        values = np.array([[score(curve) for curve in pair] for pair in curves.values()]).reshape(
            -1, 2, BUCKETS + 1
        )
        values = values[np.isfinite(values[:, :, 0]).all(axis=1)]
        # A class that lies in one bucket has no score without it.
        return (
            self._drop(*np.where(np.isnan(values), values[:, :, :1], values).mean(axis=0)) if len(values) else None
        )

    def baseline_curve(self, code: int) -> Curve | None:
        pair = self._curves.get(code)
        return Curve(pair[0].positives[0], pair[0].negatives[0]) if pair else None

    def log_loss(self) -> Drop:
        assert self.counts.losses_by_bucket
        sums = self.counts.losses_by_bucket.frame.sort("bucket")
        models = (sums.filter(is_baseline=flag) for flag in (True, False))
        return self._drop(
            *(
                ratio(without_each(own["loss"].to_numpy()), without_each(own["w"].to_numpy()), 0.0)
                for own in models
            )
        )

    def _drop(self, before: Floats, after: Floats) -> Drop:
        errors = [jackknife_error(before - after)] if self.is_paired else map(jackknife_error, (before, after))
        return Drop(float(before[0]), float(after[0]), math.hypot(*errors))

    @cached_property
    def _curves(self) -> dict[int, tuple[Curve, Curve]]:
        """For each class, the baseline's and the candidate's: on all rows, and then without each bucket."""
        assert self.counts.ranks_by_bucket
        bins = self.counts.ranks_by_bucket.frame
        mirrored = bins.filter(pl.col("mirrored") != NO_CLASS).with_columns(
            pl.col("mirrored").alias("class"), bin=-pl.col("bin"), positives="negatives", negatives="positives"
        )
        parts = pl.concat([bins, mirrored]).partition_by("class", "is_baseline", as_dict=True)
        shared = [
            code
            for code in np.flatnonzero(self.comparable).tolist()
            if {(code, True), (code, False)} <= parts.keys()
        ]
        pairs = {
            code: (_without_each_bucket(parts[code, True]), _without_each_bucket(parts[code, False]))
            for code in shared
        }
        return (
            pairs
            if self.is_paired
            else {code: (_at_the_mix_of(after, before), after) for code, (before, after) in pairs.items()}
        )


def _without_each_bucket(ranks: pl.DataFrame) -> Curve:
    bins, place = np.unique(-ranks["bin"].to_numpy(), return_inverse=True)
    place += ranks["bucket"].to_numpy() * len(bins)
    sides = (
        np.bincount(place, ranks[name].to_numpy(), BUCKETS * len(bins)) for name in ("positives", "negatives")
    )
    return Curve(*(without_each(side.reshape(BUCKETS, -1).astype(np.float64)) for side in sides))


def _at_the_mix_of(other: Curve, curve: Curve) -> Curve:
    """Average precision moves with the share of positives."""
    odds = [one.positives[0].sum() / max(one.negatives[0].sum(), 1e-300) for one in (other, curve)]
    return Curve(curve.positives * odds[0] / max(odds[1], 1e-300), curve.negatives)
