"""The scores of the whole table, or of one slice of it."""

from collections import defaultdict
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tailcheck.count.counts import Counts
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.metrics import scores as formulas
from tailcheck.metrics.cells import NO_CLASS, Cells, Floats, Ints, Mask, Tallies
from tailcheck.metrics.groups import design_effects, typical
from tailcheck.metrics.intervals import average_interval, class_intervals
from tailcheck.metrics.jackknife import Jackknife
from tailcheck.metrics.ranking import Curve, lowest_odds, lowest_odds_against
from tailcheck.metrics.registry import CLASS_METRICS, METRICS, LabelSets, Losses, Totals
from tailcheck.schemas.result import CalibrationBin, ClassScore, Interval, Record, Scores

R = TypeVar("R", bound=Record)


def optional(values: Floats) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


def from_columns(record: type[R], columns: dict[str, Any]) -> list[R]:
    return [
        record.model_validate(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    ]


class Scorecard:
    """Arrays here are indexed by position in `codes`: every listed class, or those that occur in the slice."""

    def __init__(self, counts: Counts, vocabulary: Vocabulary, rare: Mask, name: str | None = None) -> None:
        self.counts, self.name, self.vocabulary = counts, name, vocabulary
        [cells] = counts.arrays(len(vocabulary.classes), "prediction")
        self.codes: Ints = np.arange(vocabulary.listed) if name is None else cells.occurring()
        self.cells: Cells = cells.among(self.codes)
        self.names = [vocabulary.classes[code] for code in self.codes.tolist()]
        self.rare, self.excluded = rare[self.codes], vocabulary.excluded[self.codes]
        self.any_rare = bool(rare.any())
        self.rows, self.weights, self._squares = (
            self.cells.tally(amounts) for amounts in (self.cells.n, self.cells.w, self.cells.w2)
        )
        self.occurs: Mask = self.rows.support + self.rows.predicted > 0
        self.scored: Mask = self.occurs & ~self.excluded

    @property
    def has_weight(self) -> bool:
        return self.counts.totals[0] > 0

    @cached_property
    def totals(self) -> Totals:
        right, abstained = (float(self.counts.rows.filter(fact)["w"].sum()) for fact in ("right", "abstained"))
        weight = self.counts.totals[0]
        return Totals(
            self.weights, self.scored, weight, right, abstained, self._sets(), self._losses(), self._curves()
        )

    @cached_property
    def scores(self) -> Scores:
        """Needs a row with weight."""
        found: dict[str, Any] = {}
        for metric in METRICS:
            if self.totals.has(metric.needs) and not np.isnan(value := metric.formula(self.totals)):
                (found.setdefault(metric.average, {}) if metric.average else found)[metric.score] = value
        return Scores(**found)

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        if not self.has_weight:
            return {}
        w, w2 = self.counts.totals
        rows, jackknife = w / w2 * w, Jackknife(self.cells, self.scored)
        whole = self.counts.as_one_class("right")
        ends = class_intervals(
            "recall",
            whole.tally(whole.w),
            whole.tally(whole.w2),
            whole.heaviest,
            design_effects(whole, whole.right),
        )
        found = {"accuracy": (float(ends[0, 0]), float(ends[1, 0]))}
        pooled = self.weights[self.scored].pooled(), self._squares[self.scored].pooled()
        for score in formulas.FRACTIONS:
            for scheme in ("macro", "weighted"):
                found[f"{scheme}_{score}"] = average_interval(
                    jackknife.estimate(scheme, score), jackknife.spread(jackknife.effects(scheme, score)), rows
                )
            low, high = class_intervals(score, *pooled, self.cells.heaviest, typical(self._effects, self.cells))[
                :, 0
            ].tolist()
            if not np.isnan(low):
                found[f"micro_{score}"] = found["accuracy"] if self._micro_is_accuracy else (low, high)
        return found

    @cached_property
    def _effects(self) -> Floats:
        return design_effects(self.cells, self.cells.right)

    @property
    def _micro_is_accuracy(self) -> bool:
        pooled, rows = self.rows[self.scored].pooled(), self.counts.row_count
        return bool(pooled.support == rows == pooled.predicted and pooled.hits == self.counts.count_of("right"))

    @cached_property
    def classes(self) -> list[ClassScore]:
        columns: dict[str, Any] = {
            "label": self.names,
            "rare": self.rare.tolist(),
            "excluded": self.excluded.tolist(),
        }
        columns |= {
            name: getattr(self.rows, name).astype(np.int64).tolist() for name in ("support", "hits", "predicted")
        }
        for score in formulas.FRACTIONS:
            effects = (
                self._effects
                if score == "recall"
                else np.maximum(self._effects, typical(self._effects, self.cells))
            )
            ends = zip(
                *class_intervals(score, self.weights, self._squares, self.cells.heaviest, effects).tolist(),
                strict=True,
            )
            columns[f"{score}_interval"] = [pair if pair[0] == pair[0] else None for pair in ends]
        columns |= {
            one.score: optional(one.formula(self.totals)) for one in CLASS_METRICS if self.totals.has(one.needs)
        }
        return from_columns(ClassScore, columns)

    @cached_property
    def calibration(self) -> list[CalibrationBin]:
        bins = (
            self.counts.losses.by("bin").frame.filter(pl.col("w") > 0).sort("bin").to_dicts()
            if self.counts.losses
            else []
        )
        return [
            CalibrationBin(confidence=b["confidence"] / b["w"], observed=b["came_true"] / b["w"], rows=b["n"])
            for b in bins
        ]

    @cached_property
    def misses_went_to(self) -> dict[int, list[tuple[str, int]]]:
        return commonest_by_class(
            self.cells.label, self.cells.prediction, self.cells.n * ~self.cells.right, self.names
        )

    @cached_property
    def false_alarms_were(self) -> dict[int, list[tuple[str, int]]]:
        return commonest_by_class(
            self.cells.prediction, self.cells.label, self.cells.n * ~self.cells.right, self.names
        )

    def _curves(self) -> list[Curve | None]:
        if not self.counts.ranks:
            return []
        ranks, curves = self.counts.ranks, {}
        ordered = ranks.by("class", "bin").frame.sort("bin", descending=True)
        for (code,), bins in ordered.partition_by("class", as_dict=True).items():
            numbers, own, others = (bins[name].to_numpy() for name in ("bin", "positives", "negatives"))
            curves[code] = Curve(own, others, lowest_odds(numbers, ranks.coarseness))
            if ranks.mirrored is not None:
                odds = lowest_odds_against(numbers, ranks.coarseness)
                curves[ranks.mirrored] = Curve(others[::-1], own[::-1], odds[::-1])
        return [curves.get(code) for code in self.codes.tolist()]

    def _losses(self) -> Losses | None:
        if not self.counts.losses:
            return None
        sums = self.counts.losses.by("bin").frame.sort("bin")
        return Losses(*(sums[name].to_numpy() for name in ("w", "log_loss", "brier", "confidence", "came_true")))

    def _sets(self) -> LabelSets | None:
        if not self.counts.sets:
            return None
        sizes = ("hits", "support", "predicted")
        rows = self.counts.sets.by(*sizes).frame.sort(sizes).cast(pl.Float64)
        # As in scikit-learn, a class with a column of its own or a place in the list counts though it never occurs.
        present = self.vocabulary.used_in("label", "prediction") | set(self.vocabulary.declared)
        classes = len((present & self.vocabulary.index.keys()) - self.vocabulary.retired)
        return LabelSets(Tallies(*(rows[name].to_numpy() for name in sizes)), rows["w"].to_numpy(), classes)


def commonest_by_class(
    owner: Ints, other: Ints, rows: Floats, names: list[str]
) -> dict[int, list[tuple[str, int]]]:
    """For each class in `owner`, its three commonest partners in `other`."""
    has_rows = (rows > 0) & (owner != NO_CLASS)
    pairs, pair = np.unique(owner[has_rows] * (len(names) + 1) + other[has_rows] + 1, return_inverse=True)
    counts, (owners, partners) = (
        np.bincount(pair, rows[has_rows]).astype(np.int64),
        np.divmod(pairs, len(names) + 1),
    )
    order = np.lexsort((-counts, owners))
    leading = order[np.arange(len(order)) - np.searchsorted(owners, owners[order]) < 3]
    found, partner_names = defaultdict(list), ["no class", *names]
    for at, partner, count in zip(
        *(values[leading].tolist() for values in (owners, partners, counts)), strict=True
    ):
        found[at].append((partner_names[partner], count))
    return found
