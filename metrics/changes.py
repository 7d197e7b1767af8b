"""How a candidate differs from a baseline, on the same rows or on different ones."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailcheck.metrics.cells import Cells, Floats, Ints, Mask, ratio, rows_behind
from tailcheck.metrics.exact import ExactTests, fisher_test, sign_test
from tailcheck.metrics.groups import design_effects, typical
from tailcheck.metrics.jackknife import Jackknife


@dataclass(frozen=True)
class Drop:
    """An average under both models. `bias_allowance` is the part of the drop that unequal sample sizes explain."""

    before: float
    after: float
    error: float
    bias_allowance: float = 0.0


def _forgiven(tolerance: Floats | float, rows: Floats) -> Floats:
    return np.floor(tolerance * rows + 1e-9)


@dataclass(frozen=True)
class Paired:
    """Two models on the same rows: the cells line up and differ only in `prediction`."""

    before: Cells
    after: Cells

    def drop(self, score: str, scored: Mask) -> Drop:
        before, after = Jackknife(self.before, scored), Jackknife(self.after, scored)
        spread = after.spread(before.effects("macro", score) - after.effects("macro", score))
        return Drop(before.estimate("macro", score), after.estimate("macro", score), spread.error)

    @property
    def lost(self) -> Mask:
        return self.before.right & ~self.after.right

    @property
    def gained(self) -> Mask:
        return self.after.right & ~self.before.right

    @cached_property
    def effects(self) -> Floats:
        return design_effects(self.after, self.lost.astype(np.float64) - self.gained)

    def recall_variance(self) -> Floats:
        """Of each class's change in recall."""
        cells = self.after
        changed = cells.by_class(cells.label, cells.w2 * (self.lost | self.gained))
        return ratio(changed, cells.by_class(cells.label, cells.w) ** 2, 0.0) * self.effects

    def recall_fell(self, tolerance: Floats | float) -> ExactTests:
        return self._test((self.after.label, self.lost), (self.after.label, self.gained), tolerance, self.effects)

    def false_alarms_rose(self) -> ExactTests:
        changed = self.before.prediction != self.after.prediction
        raised, dropped = ((cells.prediction, changed & ~cells.right) for cells in (self.after, self.before))
        return self._test(raised, dropped, 0.0, typical(self.effects, self.after))

    def _test(
        self,
        worse: tuple[Ints, Mask],
        better: tuple[Ints, Mask],
        tolerance: Floats | float,
        effects: Floats | float,
    ) -> ExactTests:
        cells = self.after
        lost, gained = (cells.by_class(codes, cells.w * chosen) for codes, chosen in (worse, better))
        squares = np.add(*(cells.by_class(codes, cells.w2 * chosen) for codes, chosen in (worse, better)))
        # The unit is each class's own: one effective size for the whole table blocks many good models.
        unit = ratio(squares, lost + gained, 1.0)
        forgiven = _forgiven(tolerance, cells.by_class(cells.label, cells.w) / unit)
        return sign_test(np.maximum(0, lost / unit - forgiven) / effects, gained / unit / effects)


@dataclass(frozen=True)
class Unpaired:
    """Two models on different rows. `totals` holds each table's sum of weights and of their squares."""

    before: Cells
    after: Cells
    totals: tuple[tuple[float, float], tuple[float, float]]

    @cached_property
    def mix(self) -> Floats:
        """For each class and, last, for none: the factor that gives the baseline the candidate's share of it."""
        before, after = (
            side.tally(side.w).support / w
            for side, (w, _) in zip((self.before, self.after), self.totals, strict=True)
        )
        return np.append(ratio(after, before, 0.0), 1.0)

    @cached_property
    def reweighted(self) -> Cells:
        """The baseline at the candidate's class mix, with which precision moves."""
        factor = self.mix[self.before.label]
        return replace(self.before, w=self.before.w * factor, w2=self.before.w2 * factor**2)

    @cached_property
    def effects(self) -> Floats:
        """The larger of the two tables', since a stored baseline may not know its groups."""
        return np.maximum(*(design_effects(side, side.right) for side in (self.before, self.after)))

    def recall_variance(self) -> Floats:
        return np.asarray(sum(ratio(hits * (rows - hits), rows**3, 0.0) for hits, rows in self.hits_and_rows))

    @cached_property
    def hits_and_rows(self) -> list[tuple[Floats, Floats]]:
        """For each table, as independent rows of one weight."""
        found = []
        for cells in (self.before, self.after):
            weights, squares = cells.tally(cells.w), cells.tally(cells.w2)
            found.append(_as_rows(weights.hits, weights.support, squares.hits, squares.support, self.effects))
        return found

    def drop(self, score: str, scored: Mask) -> Drop:
        jackknives = Jackknife(self.reweighted, scored), Jackknife(self.after, scored)
        before, after = (jackknife.spread(jackknife.effects("macro", score)) for jackknife in jackknives)
        rows_before, rows_after = (w * w / w2 for w, w2 in self.totals)
        # A small table can show no spread by luck, so each borrows the other's, scaled to its size.
        scale = np.sqrt(rows_after / rows_before)
        error = float(np.hypot(max(before.error, after.error * scale), max(after.error, before.error / scale)))
        estimates = [jackknife.estimate("macro", score) for jackknife in jackknives]
        return Drop(estimates[0], estimates[1], error, bias_allowance=max(0.0, before.bias - after.bias))

    def recall_fell(self, tolerance: Floats | float) -> ExactTests:
        (hits_before, rows_before), (hits_after, rows_after) = self.hits_and_rows
        hits_after = np.minimum(rows_after, hits_after + _forgiven(tolerance, rows_after))
        return fisher_test(hits_before, rows_before, hits_after, rows_after)

    def false_alarms_rose(self) -> ExactTests:
        counts: list[Floats] = []
        for cells, (w, w2) in zip((self.before, self.after), self.totals, strict=True):
            weights, squares = cells.tally(cells.w), cells.tally(cells.w2)
            quiet, quiet_squares = (
                total - part.support - part.predicted + part.hits for total, part in ((w, weights), (w2, squares))
            )
            counts += _as_rows(
                quiet, w - weights.support, quiet_squares, w2 - squares.support, typical(self.effects, self.after)
            )
        return fisher_test(*counts)


def _as_rows(
    hits: Floats, w: Floats, hit_squares: Floats, w2: Floats, effects: Floats | float
) -> tuple[Floats, Floats]:
    rows = np.round(rows_behind(hits, w, hit_squares, w2) / effects)
    return np.clip(np.floor(ratio(hits, w, 0.0) * rows + 0.5 + 1e-9), 0, rows), rows
