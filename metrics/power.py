"""The rows that a class needs for a fall in its recall to be caught nine times in ten."""

from collections.abc import Callable

import numpy as np

from tailcheck.metrics.cells import Floats

NINE_IN_TEN = 1.28
RowsNeeded = Callable[[Floats], Floats]


def paired_rows(tolerance: Floats | float, churn: Floats | float, z: float, fall: Floats) -> Floats:
    """`churn` is the share of rows that change sides between two equally good models."""
    gap, harmless = np.maximum(fall - tolerance, 1e-9), churn * (1 - fall)
    spread = z * np.sqrt(harmless + gap) + NINE_IN_TEN * np.sqrt(np.maximum(harmless + fall - fall**2, 0))
    return np.asarray((spread / gap) ** 2 + 1 / gap)


def unpaired_rows(tolerance: Floats, recall: Floats, z: float, fall: Floats) -> Floats:
    gap = np.maximum(fall - tolerance, 1e-9)
    middle, after = np.clip(recall - gap / 2, 0, 1), np.clip(recall - fall, 0, 1)
    spread = z * np.sqrt(2 * middle * (1 - middle)) + NINE_IN_TEN * np.sqrt(
        recall * (1 - recall) + after * (1 - after)
    )
    return np.asarray((spread / gap) ** 2 + 2 / gap)


def smallest_falls(needed: RowsNeeded, rows: Floats, largest: Floats) -> Floats:
    """For each class, the least fall that its rows suffice for; `largest` where they suffice for none below it."""
    low, high = np.zeros(len(rows)), largest
    for _ in range(16):
        middle = (low + high) / 2
        is_enough = needed(middle) <= rows
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return high
