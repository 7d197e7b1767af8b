"""Evidence of a lasting fall in recall, added up night after night. Arrays have a row a night and a column a class."""

import math
from dataclasses import dataclass

import numpy as np

from tailcheck.metrics.cells import Floats, Ints, ratio

FALL = 0.2
# These were tuned in simulation. A short reference understates how much nights differ.
DISPERSION_FACTOR, LIMIT_DISCOUNT, ROWS_FOR_OWN_DISPERSION = 5, 2, 560


@dataclass(frozen=True)
class Sums:
    """For each class: its recall in the reference, the evidence so far, and the night on which that last left zero."""

    level: Floats
    evidence: Floats
    began: Ints
    limit: float


def surprise(classes: int, false_alarms: float) -> float:
    """Minus the log of the chance that one class, on one night, may raise a false alarm."""
    return math.log(365 * classes / false_alarms)


def _dispersion(hits: Floats, rows: Floats) -> Floats:
    """How alike the rows of one night are, as a correlation."""
    recall = ratio(hits.sum(axis=0), rows.sum(axis=0), 0.0)
    chi_square = ratio((hits - rows * recall) ** 2, rows * recall * (1 - recall), 0.0).sum(axis=0)
    freedom, pairs = (rows > 0).sum(axis=0) - 1, np.maximum(rows - 1, 0).sum(axis=0)
    own = np.clip(ratio(chi_square - freedom, pairs, 0.0), 0, 1)
    usual = float(np.median(own[pairs > 0])) if pairs.any() else 0.0
    own = own * (rows.sum(axis=0) >= ROWS_FOR_OWN_DISPERSION)
    return np.asarray(np.minimum(1, DISPERSION_FACTOR * np.maximum(usual, own)))


def add_up(hits: Floats, rows: Floats, reference: int, false_alarms: float) -> Sums:
    """Page's cumulative sum over the nights that follow the first `reference`."""
    found, seen = hits[:reference].sum(axis=0), rows[:reference].sum(axis=0)
    level = (found + 0.5) / (seen + 1)
    # A reference that was lucky would make every later night look like a fall.
    usual = level - np.sqrt(level * (1 - level) / (seen + 1)).clip(max=level / 2)
    fallen = np.maximum(usual - FALL, usual / 2)
    limit = max(1.0, surprise(max(1, int(np.count_nonzero(seen))), false_alarms) - LIMIT_DISCOUNT)
    steps = hits * np.log(fallen / usual) + (rows - hits) * np.log((1 - fallen) / (1 - usual))
    steps /= 1 + np.maximum(rows - 1, 0) * _dispersion(hits[:reference], rows[:reference])
    # One night alone never raises the alarm, and a long fall is soon forgotten once it is over.
    steps = np.minimum(steps, limit / 2) * (found > 0)
    evidence, began = np.zeros(len(seen)), np.zeros(len(seen), np.int64)
    for night in range(reference, len(rows)):
        began[evidence == 0] = night
        evidence = np.clip(evidence + steps[night], 0, 1.25 * limit)
    return Sums(ratio(found, seen, 0.0), evidence, began, limit)
