"""95% intervals."""

import numpy as np

from tailcheck.metrics.cells import Floats, Tallies, effective_rows, ratio
from tailcheck.metrics.jackknife import Spread
from tailcheck.metrics.scores import FRACTIONS

Z = 1.959963984540054


def wilson(share: Floats, rows: Floats) -> Floats:
    """Lower and upper ends, stacked; NaN where there are no rows."""
    margin = Z * np.sqrt(np.maximum(rows * share * (1 - share), 0) + Z**2 / 4)
    centre = rows * share + Z**2 / 2
    ends = np.clip(np.array([centre - margin, centre + margin]) / (rows + Z**2), 0, 1)
    return np.where(rows > 0, [np.minimum(ends[0], share), np.maximum(ends[1], share)], np.nan)


def class_intervals(score: str, weights: Tallies, squares: Tallies) -> Floats:
    if score == "f1":
        union, union_squares = (part.support + part.predicted - part.hits for part in (weights, squares))
        jaccard = wilson(ratio(weights.hits, union), effective_rows(union, union_squares))
        return 2 * jaccard / (1 + jaccard)
    top, bottom = FRACTIONS[score](weights)
    return wilson(ratio(top, bottom), effective_rows(bottom, FRACTIONS[score](squares)[1]))


def share_interval(share: float, rows: float) -> tuple[float, float]:
    low, high = wilson(np.array([share]), np.array([rows]))[:, 0]
    return float(low), float(high)


def average_interval(estimate: float, spread: Spread, rows: float) -> tuple[float, float]:
    """Wilson at the size that the standard error implies, widened against the estimate's bias."""
    variance = estimate * (1 - estimate)
    low, high = share_interval(
        estimate, variance / spread.error**2 if min(spread.error, variance) > 1e-14 else rows
    )
    return max(0.0, low - max(spread.bias, 0)), min(1.0, high + max(-spread.bias, 0))
