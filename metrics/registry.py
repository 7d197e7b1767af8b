"""Every metric, once. An entry here gives the score, its key under [gate], and its place in every output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from tailcheck.metrics.calibration import calibration_error
from tailcheck.metrics.cells import Floats, Mask, Tallies, ratio
from tailcheck.metrics.ranking import Curve
from tailcheck.metrics.scores import average, class_scores, hamming_loss, sample_average

Mistakes = Literal["misses", "false alarms", "all"]
Needs = Literal["probabilities", "label sets", "single labels"]


@dataclass(frozen=True)
class LabelSets:
    """One entry for each kind of row of a multi-label table, with its weight; and the number of classes."""

    sizes: Tallies
    weights: Floats
    classes: int


@dataclass(frozen=True)
class Losses:
    """Weighted sums for each bin of confidence."""

    weight: Floats
    log_loss: Floats
    brier: Floats
    confidence: Floats
    came_true: Floats


@dataclass(frozen=True)
class Totals:
    """All that a formula may read. `weight` is that of every row, and `scored` marks the classes in the averages."""

    classes: Tallies
    scored: Mask
    weight: float
    right: float
    abstained: float
    sets: LabelSets | None = None
    losses: Losses | None = None
    curves: Sequence[Curve | None] = ()

    def has(self, needs: Needs | None) -> bool:
        kinds = {"probabilities": bool(self.curves), "label sets": bool(self.sets), "single labels": not self.sets}
        return needs is None or kinds[needs]


@dataclass(frozen=True)
class Metric:
    """`formula` gives one score or, for a metric of classes, one for each. NaN is undefined.

    A perfect model scores `best`, and none scores beyond `worst`. `average` is where a result keeps it.
    """

    score: str
    name: str
    formula: Callable[[Totals], Any]
    best: float = 1.0
    worst: float = 0.0
    needs: Needs | None = None
    average: str | None = None
    blames: Mistakes = "all"

    @property
    def key(self) -> str:
        return f"{self.average}_{self.score}" if self.average else self.score

    @property
    def has_ceiling(self) -> bool:
        return self.best < self.worst

    @property
    def limit_key(self) -> str:
        return f"max_{self.key}" if self.has_ceiling else self.key


def _per_class(score: str, totals: Totals) -> Floats:
    return class_scores(score, totals.classes)


def _false_positive_rate(totals: Totals) -> Floats:
    others = totals.weight - totals.classes.support
    return ratio(totals.classes.predicted - totals.classes.hits, others * (others > 1e-12 * totals.weight))


def _ranked(score: Callable[[Curve], Floats], totals: Totals) -> Floats:
    return np.array([curve and score(curve) for curve in totals.curves], dtype=float)


def _averaged(scheme: str, score: str, totals: Totals) -> float:
    if scheme == "samples" and totals.sets:
        return sample_average(score, totals.sets.sizes, totals.sets.weights)
    return average(scheme, score, totals.classes, totals.scored)


def _macro(metric: Metric, totals: Totals) -> float:
    values = metric.formula(totals)[totals.scored]
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan


def _loss(name: str, totals: Totals) -> float:
    return (
        max(0.0, float(getattr(totals.losses, name).sum() / totals.losses.weight.sum()))
        if totals.losses
        else np.nan
    )


def _calibration_error(totals: Totals) -> float:
    losses = totals.losses
    return calibration_error(losses.confidence, losses.came_true, losses.weight) if losses else np.nan


def _hamming_loss(totals: Totals) -> float:
    return hamming_loss(totals.sets.sizes, totals.sets.weights, totals.sets.classes) if totals.sets else np.nan


def _agreement(totals: Totals) -> tuple[float, float]:
    """The share of rows that chance would get right, and how far the model exceeds it."""
    chance = float(totals.classes.support @ totals.classes.predicted) / totals.weight**2
    return chance, totals.right / totals.weight - chance


def _matthews(totals: Totals) -> float:
    sides = totals.classes.support, np.append(totals.classes.predicted, totals.abstained)
    spread = float(np.prod([1 - ((side / totals.weight) ** 2).sum() for side in sides]))
    return _agreement(totals)[1] / spread**0.5 if spread > 1e-15 else 0.0


def _kappa(totals: Totals) -> float:
    chance, excess = _agreement(totals)
    return excess / (1 - chance) if chance < 1 - 1e-15 else np.nan


_FRACTIONS = [
    Metric("precision", "precision", partial(_per_class, "precision"), blames="false alarms"),
    Metric("recall", "recall", partial(_per_class, "recall"), blames="misses"),
    Metric("f1", "F1", partial(_per_class, "f1")),
]
_RANKINGS = [
    Metric("roc_auc", "ROC AUC", partial(_ranked, Curve.roc_auc), needs="probabilities"),
    Metric(
        "average_precision", "average precision", partial(_ranked, Curve.average_precision), needs="probabilities"
    ),
]
CLASS_METRICS = [
    *_FRACTIONS,
    *_RANKINGS,
    Metric("fpr", "false-positive rate", _false_positive_rate, 0, 1, blames="false alarms"),
]

_SCHEMES: dict[str, Needs | None] = {"macro": None, "micro": None, "weighted": None, "samples": "label sets"}
METRICS = [
    Metric("accuracy", "accuracy", lambda totals: min(1.0, totals.right / totals.weight)),
    *(
        Metric(
            one.score, f"{scheme} {one.name}", partial(_averaged, scheme, one.score), needs=needs, average=scheme
        )
        for scheme, needs in _SCHEMES.items()
        for one in _FRACTIONS
    ),
    *(replace(one, name=f"macro {one.name}", formula=partial(_macro, one), average="macro") for one in _RANKINGS),
    Metric("mcc", "Matthews' correlation", _matthews, worst=-1, needs="single labels"),
    Metric("kappa", "Cohen's kappa", _kappa, worst=-1, needs="single labels"),
    Metric("abstain", "the share of abstentions", lambda totals: min(1.0, totals.abstained / totals.weight), 0, 1),
    Metric("hamming_loss", "Hamming loss", _hamming_loss, 0, 1, "label sets"),
    Metric("log_loss", "log loss", partial(_loss, "log_loss"), 0, np.inf, "probabilities"),
    Metric("brier", "Brier score", partial(_loss, "brier"), 0, 2, "probabilities"),
    Metric("ece", "calibration error", _calibration_error, 0, 1, "probabilities"),
]
