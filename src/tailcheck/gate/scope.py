"""The scores of the whole table, or of one slice of it."""

from collections import defaultdict
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl

from tailcheck.metrics import scores as formulas
from tailcheck.metrics.calibration import calibration_error
from tailcheck.metrics.cells import NO_CLASS, Cells, Floats, Ints, Mask, Tallies
from tailcheck.metrics.intervals import average_interval, class_intervals, share_interval
from tailcheck.metrics.jackknife import Jackknife
from tailcheck.metrics.ranking import Curve
from tailcheck.schemas.result import Average, CalibrationBin, ClassScore, Interval, Record, Scores
from tailcheck.tables.coded import Coded
from tailcheck.tables.counts import merged
from tailcheck.tables.vocabulary import Vocabulary

R = TypeVar("R", bound=Record)
RANKING = ("roc_auc", "average_precision")


def optional(values: Floats) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]


def from_columns(record: type[R], columns: dict[str, Any]) -> list[R]:
    return [
        record.model_validate(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    ]


class Scope:
    """Arrays here are indexed by position in `codes`: every listed class, or those that occur in the slice."""

    def __init__(self, counts: Coded, vocabulary: Vocabulary, rare: Mask, name: str | None = None) -> None:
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
    def scores(self) -> Scores:
        averages = {
            scheme: {
                score: formulas.average(scheme, score, self.weights, self.scored) for score in formulas.FRACTIONS
            }
            for scheme in formulas.SCHEMES
        }
        for score, values in self.ranking.items():
            defined = values[~np.isnan(values) & ~self.excluded]
            averages["macro"] |= {score: float(defined.mean())} if len(defined) else {}
        shares = {"accuracy": self.share_of("right"), "abstain": self.share_of("abstained")}
        return Scores.model_validate({**shares, **averages, **self._set_scores(), **self._losses()})

    def share_of(self, fact: str) -> float:
        rows = self.counts.rows
        return min(1.0, float(rows.filter(fact)["w"].sum()) / self.counts.totals[0]) if self.has_weight else 0.0

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        if not self.has_weight:
            return {}
        w, w2 = self.counts.totals
        rows, knife = w / w2 * w, Jackknife(self.cells, self.scored)
        found = {"accuracy": share_interval(self.scores.accuracy, rows)}
        pooled = self.weights[self.scored].pooled(), self._squares[self.scored].pooled()
        for score in formulas.FRACTIONS:
            for scheme in ("macro", "weighted"):
                found[f"{scheme}_{score}"] = average_interval(
                    knife.estimate(scheme, score), knife.spread(knife.effects(scheme, score)), rows
                )
            low, high = class_intervals(score, *pooled)[:, 0].tolist()
            found |= (
                {f"micro_{score}": found["accuracy"] if self.micro_is_accuracy else (low, high)}
                if low == low
                else {}
            )
        return found

    @property
    def micro_is_accuracy(self) -> bool:
        return not (self.counts.is_multi_label or self.scores.abstain or (self.excluded & self.occurs).any())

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
            columns[score] = optional(formulas.class_scores(score, self.weights))
            ends = zip(*class_intervals(score, self.weights, self._squares).tolist(), strict=True)
            columns[f"{score}_interval"] = [pair if pair[0] == pair[0] else None for pair in ends]
        columns |= {score: optional(values) for score, values in self.ranking.items()}
        return from_columns(ClassScore, columns)

    @cached_property
    def curves(self) -> dict[int, Curve]:
        if "ranks" not in self.counts.frames:
            return {}
        ranks = merged(self.counts.frames["ranks"].select("class", "bin", "positives", "negatives")).sort(
            "bin", descending=True
        )
        parts = ranks.partition_by("class", as_dict=True)
        found = {at: parts[code,] for at, code in enumerate(self.codes.tolist()) if (code,) in parts}
        return {
            at: Curve(part["positives"].to_numpy(), part["negatives"].to_numpy()) for at, part in found.items()
        }

    @cached_property
    def ranking(self) -> dict[str, Floats]:
        curves = [self.curves.get(at) for at in range(len(self.codes))] if self.curves else []
        return {
            score: np.array([curve and getattr(curve, score)() for curve in curves], dtype=float)
            for score in RANKING
            if curves
        }

    @cached_property
    def calibration(self) -> list[CalibrationBin]:
        bins = [] if self._bins is None else self._bins.filter(pl.col("w") > 0).to_dicts()
        return [
            CalibrationBin(confidence=b["confidence"] / b["w"], observed=b["came_true"] / b["w"], rows=b["n"])
            for b in bins
        ]

    def commonest(self, at: int, *, misses: bool) -> list[tuple[str, int]]:
        """Where a class's misses went, or whose rows its false alarms were."""
        return [] if self.counts.is_multi_label else (self._went_to if misses else self._came_from).get(at, [])

    @cached_property
    def _went_to(self) -> dict[int, list[tuple[str, int]]]:
        return commonest_by_class(
            self.cells.label, self.cells.prediction, self.cells.n * ~self.cells.right, self.names
        )

    @cached_property
    def _came_from(self) -> dict[int, list[tuple[str, int]]]:
        return commonest_by_class(
            self.cells.prediction, self.cells.label, self.cells.n * ~self.cells.right, self.names
        )

    @cached_property
    def _bins(self) -> pl.DataFrame | None:
        losses = self.counts.frames.get("losses")
        return None if losses is None else merged(losses.select(pl.exclude("^slice:.*$"))).sort("bin")

    def _losses(self) -> dict[str, float]:
        if self._bins is None or not self.has_weight:
            return {}
        sums = {
            name: self._bins[name].to_numpy() for name in ("w", "log_loss", "brier", "confidence", "came_true")
        }
        losses = {name: max(0.0, float(sums[name].sum() / sums["w"].sum())) for name in ("log_loss", "brier")}
        return {**losses, "ece": calibration_error(sums["confidence"], sums["came_true"], sums["w"])}

    def _set_scores(self) -> dict[str, Any]:
        if not self.counts.is_multi_label:
            return {}
        rows = merged(self.counts.rows.select("hits", "support", "predicted", "w")).sort(
            "hits", "support", "predicted"
        )
        hits, support, predicted, weights = (column.cast(pl.Float64).to_numpy() for column in rows)
        sets = Tallies(hits, support, predicted)
        samples = Average(**{score: formulas.sample_average(score, sets, weights) for score in formulas.FRACTIONS})
        # As in scikit-learn, a class with a column of its own or a place in the list counts though it never occurs.
        present = self.vocabulary.used_in("label", "prediction") | set(self.vocabulary.declared)
        classes = len((present & self.vocabulary.index.keys()) - self.vocabulary.retired)
        return {"samples": samples, "hamming_loss": formulas.hamming_loss(sets, weights, classes)}


def commonest_by_class(
    owner: Ints, other: Ints, rows: Floats, names: list[str]
) -> dict[int, list[tuple[str, int]]]:
    """For each class in `owner`, its three commonest partners in `other`."""
    cells = pl.DataFrame({"owner": owner, "other": other, "n": rows.astype(np.int64)}).filter(pl.col("n") > 0)
    ranked = merged(cells).sort("owner", "n", "other", descending=[False, True, False])
    found = defaultdict(list)
    for at, partner, n in ranked.filter(pl.col("owner").ne_missing(pl.col("owner").shift(3))).rows():
        found[at].append(("no class" if partner == NO_CLASS else names[partner], n))
    return found
