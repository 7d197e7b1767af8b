"""How much less a class's rows tell when rows of one group go wrong together."""

import numpy as np

from tailcheck.metrics.cells import NO_CLASS, Cells, Floats, Mask, ratio
from tailcheck.metrics.scores import mean


def design_effects(cells: Cells, outcome: Floats | Mask) -> Floats:
    """For each class, the factor by which groups inflate the variance of the sum of `outcome`.

    The correlation is pooled over the classes: a class's own would be too noisy to leave any power.
    """
    if not cells.grouped or cells.bucket is None:
        return np.ones(cells.classes)
    buckets, has_label = int(cells.bucket.max(initial=0)) + 1, cells.label != NO_CLASS
    place = (cells.label * buckets + cells.bucket)[has_label]
    # In units of each class's own typical weight.
    unit = ratio(cells.by_class(cells.label, cells.w2), cells.by_class(cells.label, cells.w), 1.0)
    sizes, sums = (
        np.bincount(place, amounts[has_label], cells.classes * buckets).reshape(-1, buckets) / unit[:, None]
        for amounts in (cells.w, cells.w * outcome)
    )
    average = ratio(sums.sum(axis=1), sizes.sum(axis=1), 0.0)
    observed = ((sums - sizes * average[:, None]) ** 2).sum(axis=1)
    independent = cells.by_class(cells.label, cells.w2 * (outcome - average[cells.label]) ** 2) / unit**2
    excess = np.maximum(ratio((sizes**2).sum(axis=1), sizes.sum(axis=1), 1.0) - 1, 0)
    scale = float((independent * excess).sum())
    correlation = min(1.0, max(0.0, float((observed - independent).sum()) / scale)) if scale > 0 else 0.0
    return np.asarray(1 + excess * correlation)


def typical(effects: Floats, cells: Cells) -> float:
    """The effect on a row taken at random, as for false alarms, which come from the rows of any class."""
    return mean(effects, cells.by_class(cells.label, cells.w)) or 1.0
