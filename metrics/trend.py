"""Where a series of scores left its earlier level."""

import numpy as np

from tailcheck.metrics.cells import Floats


def _usual_range(scores: Floats) -> tuple[float, float]:
    level = float(np.median(scores))
    return level, 1.4826 * float(np.median(np.abs(scores - level)))


def start_of_slip(scores: Floats, least_fall: float) -> tuple[int, float] | None:
    """The first run of a fall that lasts to the end of the series, and the level before it."""
    if len(scores) < 2:
        return None
    earlier = np.arange(1, len(scores))
    later = len(scores) - earlier
    sums = np.cumsum(scores)[:-1]
    falls = sums / earlier - (scores.sum() - sums) / later
    split = start = int(np.argmax(falls * np.sqrt(earlier * later))) + 1
    # The sharpest split lies midway down a gradual slide, so walk back up to where it began.
    level, noise = _usual_range(scores[:start])
    while start > 1:
        higher, higher_noise = _usual_range(scores[: start - 1])
        if scores[start - 1] >= higher - higher_noise - 1e-9:
            break
        start, level, noise = start - 1, higher, higher_noise
    now = max(float(scores[split:].mean()), float(scores[-1]))
    return (start, level) if level - now > max(least_fall, 2 * noise) + 1e-9 else None
