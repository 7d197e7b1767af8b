"""Each row's losses, and the calibration error of their sums."""

import numpy as np

from tailcheck.metrics.cells import Floats, Ints, Mask

CONFIDENCE_BINS = 15


def log_losses(probability_of_label: Floats, epsilon: float) -> Floats:
    return -np.log(np.clip(probability_of_label, epsilon, 1 - epsilon))


def brier_scores(probabilities: Floats, probability_of_label: Floats) -> Floats:
    """`probabilities` has a row for each class. Two classes score half, as in scikit-learn."""
    squares = np.einsum("kn,kn->n", probabilities, probabilities) - 2 * probability_of_label + 1
    return np.asarray(squares / 2 if len(probabilities) == 2 else squares)


def top_class(probabilities: Floats, label: Ints) -> tuple[Floats, Mask]:
    """Each row's highest probability, and whether that class is its label."""
    return probabilities.max(axis=0), probabilities.argmax(axis=0) == label


def confidence_bins(confidence: Floats) -> Ints:
    return np.asarray(np.clip(np.ceil(confidence * CONFIDENCE_BINS) - 1, 0, CONFIDENCE_BINS - 1), dtype=np.int64)


def calibration_error(confidence: Floats, came_true: Floats, weight: Floats) -> float:
    """Each argument holds one weighted sum for each bin."""
    return float(np.abs(confidence - came_true).sum() / weight.sum())
