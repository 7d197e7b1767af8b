"""Whether two columns of labels belong to the same rows."""

import numpy as np

from tailcheck.metrics.cells import Ints
from tailcheck.metrics.exact import at_least

LEVEL = 1e-6


def agree_beyond_chance(first: Ints, second: Ints, rows: Ints) -> bool:
    """`rows` counts each pair of labels. Chance is how often unrelated rows with those shares would agree."""

    classes, codes = np.unique(np.r_[first, second], return_inverse=True)
    total = float(rows.sum())
    shares = [np.bincount(side, rows, len(classes)) / max(total, 1) for side in np.split(codes, 2)]
    agreeing = np.array([rows[first == second].sum()], float)
    return bool(at_least(agreeing, np.array([total]), min(1.0, float(shares[0] @ shares[1])))[0] < LEVEL)
