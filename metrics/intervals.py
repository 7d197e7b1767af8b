"""95% intervals."""

import numpy as np

from tailcheck.metrics.cells import Floats, Tallies, ratio, rows_behind
from tailcheck.metrics.jackknife import Spread
from tailcheck.metrics.scores import FRACTIONS

Z = 1.959963984540054


def wilson(share: Floats, rows: Floats) -> Floats:
    """Lower and upper ends, stacked; NaN where there are no rows."""
    margin = Z * np.sqrt(np.maximum(rows * share * (1 - share), 0) + Z**2 / 4)
    centre = rows * share + Z**2 / 2
    ends = np.clip(np.array([centre - margin, centre + margin]) / (rows + Z**2), 0, 1)
    return np.where(rows > 0, [np.minimum(ends[0], share), np.maximum(ends[1], share)], np.nan)


def class_intervals(
    score: str, weights: Tallies, squares: Tallies, heaviest: float = 0, effects: Floats | float = 1
) -> Floats:
    """`effects` divides the rows, where they come in groups. F1's interval is that of the Jaccard index, mapped."""

    def fraction(part: Tallies) -> tuple[Floats, Floats]:
        return (part.hits, part.support + part.predicted - part.hits) if score == "f1" else FRACTIONS[score](part)

    ends = wilson(
        ratio(*fraction(weights)), rows_behind(*fraction(weights), *fraction(squares), heaviest) / effects
    )
    return 2 * ends / (1 + ends) if score == "f1" else ends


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
