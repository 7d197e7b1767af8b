"""Precision, recall and F1, for each class and averaged."""

from collections.abc import Callable

import numpy as np

from tailcheck.metrics.cells import Floats, Mask, Tallies, ratio

FRACTIONS: dict[str, Callable[[Tallies], tuple[Floats, Floats]]] = {
    "precision": lambda tallies: (tallies.hits, tallies.predicted),
    "recall": lambda tallies: (tallies.hits, tallies.support),
    "f1": lambda tallies: (2 * tallies.hits, tallies.support + tallies.predicted),
}
SCHEMES = ("macro", "micro", "weighted")


def class_scores(score: str, tallies: Tallies, undefined: float = np.nan) -> Floats:
    return ratio(*FRACTIONS[score](tallies), undefined)


def class_weights(scheme: str, tallies: Tallies) -> Floats:
    return tallies.support if scheme == "weighted" else np.ones_like(tallies.support)


def mean(values: Floats, weights: Floats) -> float:
    total = weights.sum()
    return float((values * weights).sum() / total) if total > 0 else 0.0


def average(scheme: str, score: str, tallies: Tallies, scored: Mask) -> float:
    """Average over the `scored` classes, where an undefined score counts as 0."""
    tallies = tallies[scored].pooled() if scheme == "micro" else tallies[scored]
    return mean(class_scores(score, tallies, 0.0), class_weights(scheme, tallies))


def sample_average(score: str, sets: Tallies, weights: Floats) -> float:
    """Score each row's label set on its own, then average; `sets` holds one entry for each kind of row."""
    return mean(class_scores(score, sets, 0.0), weights)


def hamming_loss(sets: Tallies, weights: Floats, classes: int) -> float:
    return mean(sets.support + sets.predicted - 2 * sets.hits, weights) / max(classes, 1)
