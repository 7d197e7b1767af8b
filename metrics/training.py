"""How far two runs of one recipe differ by the luck of training alone."""

from collections.abc import Sequence

import numpy as np

from tailcheck.metrics.cells import Floats

CLASS_LEVEL, OVERALL_LEVEL = 0.015, 0.01


def _students_t(level: float, freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 1 - level))


def recall_noise(recalls: Floats) -> tuple[Floats, Floats]:
    """For each class, the drop that retraining could explain, and that drop's standard deviation.

    `recalls` has a row for each run. A few runs tell little of one class, so each borrows from the others.
    """
    runs, classes = recalls.shape
    own, scale = recalls.var(axis=0, ddof=1), recalls.mean(axis=0) * (1 - recalls.mean(axis=0)) + 0.01
    deviation = np.sqrt(2 * (4 * scale * own.sum() / scale.sum() + (runs - 1) * own) / (runs + 3))
    return _students_t(CLASS_LEVEL / classes, runs + 3) * deviation, deviation


def score_noise(scores: Sequence[float]) -> float:
    """The change in one overall score that retraining could explain."""
    return _students_t(OVERALL_LEVEL, len(scores) - 1) * float(np.std(scores, ddof=1)) * 2**0.5
