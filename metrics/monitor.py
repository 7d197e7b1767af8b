"""Evidence of a lasting fall in recall, added up night after night. Arrays have a row a night and a column a class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailcheck.metrics.cells import Floats, Ints, Mask, ratio

FALL = 0.2
# These were tuned in simulation. A short reference understates how much nights differ.
DISPERSION_FACTOR, LIMIT_DISCOUNT, ROWS_FOR_OWN_DISPERSION = 5, 2, 560


# An outage is a night far worse than the rest, beyond any chance. What is commoner is a pattern, such as weekends.
OUTAGE_FALL, OUTAGE_EVIDENCE, MOST_OUTAGES = 0.1, 14, 0.11


@dataclass(frozen=True)
class Sums:
    """For each class: the nights and the recall of its reference, the evidence so far, and when that last left zero."""

    is_reference: Mask
    level: Floats
    evidence: Floats
    began: Ints
    limit: float

    @property
    def is_down(self) -> Mask:
        return self.evidence > self.limit + 1e-9


def outages(hits: Floats, rows: Floats) -> Mask:
    """The few nights on which a class, or the whole model, was broken. They must not set what counts as usual."""
    hits, rows = (np.c_[counts, counts.sum(axis=1)] for counts in (hits, rows))
    poor = np.maximum(ratio(hits.sum(axis=0), rows.sum(axis=0), 0.0) - OUTAGE_FALL, 1e-9)
    own = ratio(hits, rows, 1.0).clip(1e-9, 1 - 1e-9)
    evidence = hits * np.log(own / poor) + (rows - hits) * np.log((1 - own) / (1 - poor))
    is_broken, most = (own < poor) & (evidence > OUTAGE_EVIDENCE), max(1, MOST_OUTAGES * len(rows))
    found = (is_broken & (is_broken.sum(axis=0) <= most)).any(axis=1)
    return np.asarray(found & (found.sum() <= most))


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


def sums_of(hits: Floats, rows: Floats, length: int, promotions: Sequence[int], false_alarms: float) -> Sums:
    """The reference is the first `length` nights. Each of a person's promotions, given by its night, starts another."""
    nights = np.arange(len(rows))[:, None]

    def reference_from(first: int) -> Mask:
        chosen, is_reference = slice(first, first + length), np.zeros((len(rows), 1), bool)
        is_reference[chosen, 0] = ~outages(hits[chosen], rows[chosen])
        return is_reference

    is_reference, since = reference_from(0).repeat(rows.shape[1], axis=1), np.zeros(rows.shape[1], np.int64)
    steps = [(at + 1, at) for at in promotions] + [
        (at + length, at) for at in promotions if at + length < len(rows)
    ]
    for end, promoted in sorted(steps):
        then = _add_up(hits[:end], rows[:end], is_reference[:end], false_alarms)
        if end == promoted + 1:
            # A class that is down is accepted at its new level, which the later half of its slide shows.
            changed, first = then.is_down, (then.began + end) // 2
            later = (nights >= first) & (nights < end)
        else:
            # One that has fallen since keeps its old reference: nobody has accepted that.
            changed, first = ~then.is_down & (since <= promoted), np.full_like(since, promoted)
            later = reference_from(promoted)
        is_reference, since = np.where(changed, later, is_reference), np.where(changed, first, since)
    return _add_up(hits, rows, is_reference, false_alarms)


def _add_up(hits: Floats, rows: Floats, is_reference: Mask, false_alarms: float) -> Sums:
    """Page's cumulative sum over the nights that follow each class's reference."""
    used = is_reference.any(axis=1)
    reference = hits[used] * is_reference[used], rows[used] * is_reference[used]
    found, seen = (counts.sum(axis=0) for counts in reference)
    level = (found + 0.5) / (seen + 1)
    # A reference that was lucky would make every later night look like a fall.
    usual = level - np.sqrt(level * (1 - level) / (seen + 1)).clip(max=level / 2)
    fallen = np.maximum(usual - FALL, usual / 2)
    limit = max(1.0, surprise(max(1, int(np.count_nonzero(seen))), false_alarms) - LIMIT_DISCOUNT)
    steps = hits * np.log(fallen / usual) + (rows - hits) * np.log((1 - fallen) / (1 - usual))
    steps /= 1 + np.maximum(rows - 1, 0) * _dispersion(*reference)
    # One night alone never raises the alarm, and a long fall is soon forgotten once it is over.
    steps = np.minimum(steps, limit / 2) * (found > 0)
    evidence, began = np.zeros(len(seen)), np.zeros(len(seen), np.int64)
    ends = len(rows) - is_reference[::-1].argmax(axis=0)
    steps *= np.arange(len(rows))[:, None] >= ends
    for night in range(ends.min(), len(rows)):
        began[evidence == 0] = night
        evidence = np.clip(evidence + steps[night], 0, 1.25 * limit)
    return Sums(is_reference, ratio(found, seen, 0.0), evidence, began, limit)
