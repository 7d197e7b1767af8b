"""Floors that today's model passes with room for noise, for `tailcheck init`."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from tailcheck.metrics.cells import Floats, Mask
from tailcheck.metrics.intervals import wilson
from tailcheck.metrics.power import paired_rows
from tailcheck.metrics.resampling import redraw
from tailcheck.schemas.result import Result

DRAWS = 2000
# About this share of fresh samples would miss the macro floor; twice as many, the rare floor.
RISK = 0.01
# A class that was found this often must still be found at all, however small it is.
HITS_TO_GUARD = 4


@dataclass(frozen=True)
class Advice:
    """`weak` has the floors of classes that would drag the rare floor down for all the others.

    No floor suits the classes in `too_small`, which `min_support` excuses, or those in `never_found`.
    """

    macro_f1: float
    rare_recall: float
    weak: dict[str, float]
    false_blocks: float | None
    min_rows: int
    min_support: int
    too_small: list[str]
    never_found: list[str]


def rounded_down(value: float) -> float:
    return math.floor(max(value, 0) * 100 + 1e-9) / 100


def beats_chance(result: Result) -> bool:
    """Whether it has more hits, by a standard deviation, than its predictions would have in any order."""
    hits, support, predicted = np.array(
        [(entry.hits, entry.support, entry.predicted) for entry in result.classes], float
    ).T
    expected = float(support @ predicted) / result.rows
    return bool(hits.sum() > expected + math.sqrt(max(0.0, expected * (1 - expected / support.sum()))))


def advise(result: Result) -> Advice:
    assert result.scores
    classes = [entry for entry in result.classes if not entry.excluded and entry.support + entry.predicted]
    hits, support, predicted = (
        np.array([getattr(c, name) for c in classes], float) for name in ("hits", "support", "predicted")
    )
    macro, recalls = redraw(hits, support, predicted, min(DRAWS, max(200, 4_000_000 // len(classes))))
    macro += result.scores.macro.f1 - macro.mean()
    macro_floor = max(rounded_down(float(np.quantile(macro, RISK))), min(0.01, result.scores.macro.f1))
    tested = [entry for entry in classes if entry.support]
    recalls, today = recalls[:, support > 0], np.array([entry.recall or 0.0 for entry in tested])
    # A common class fails only under half the rare floor, unless no class is rare.
    stretch = np.array([1.0 if entry.rare else 2.0 for entry in tested])
    stretch = stretch if any(entry.rare for entry in result.classes) else np.ones(len(tested))
    safe = np.minimum(np.quantile(recalls, RISK / 2, axis=0, method="lower"), today)
    weak = _weakest(np.minimum(safe * stretch, today))
    governs_rare = (stretch[~weak] == 1).any()
    floor = _rare_floor((recalls * stretch if governs_rare else recalls)[:, ~weak], today[~weak])
    weak &= np.minimum(safe * stretch, today) < floor
    hits, support = hits[support > 0], support[support > 0]
    too_small = weak & (hits < HITS_TO_GUARD) & (wilson(np.zeros(len(hits)), support)[1] >= floor)
    never_found = weak & ~too_small & (today == 0)
    is_untested = any(not entry.support and not entry.excluded for entry in result.classes)
    min_support = int(support[too_small].max(initial=0)) + 1 if too_small.any() or is_untested else 0
    # A class that min_support would excuse, and that has the hits to be judged, keeps its floor by name.
    named = (weak | ((support < min_support) & (hits >= HITS_TO_GUARD))) & ~too_small & ~never_found
    own = np.array([max(rounded_down(value), min(now, 0.01)) for value, now in zip(safe, today, strict=True)])
    own = np.where(weak, own, floor / stretch)
    is_judged = named | (~weak & (support >= min_support))
    missed = (macro < macro_floor) | ((recalls < own - 1e-9) & is_judged).any(axis=1)
    return Advice(
        macro_floor,
        floor,
        {tested[at].label: float(own[at]) for at in np.flatnonzero(named)},
        float(missed.mean()),
        max(1, result.rows * 8 // 10),
        min_support,
        [tested[at].label for at in np.flatnonzero(~is_judged & ~never_found)],
        [tested[at].label for at in np.flatnonzero(never_found)],
    )


def rows_to_label(result: Result) -> tuple[dict[str, int], dict[str, int]]:
    """The further rows that each class needs before its total loss would show, and before a fall of a half would."""
    tested = [entry for entry in result.classes if entry.support and entry.recall and not entry.excluded]
    # Two models usually disagree on about a tenth of a class's rows.
    z = NormalDist().inv_cdf(1 - 0.05 / max(1, len(tested)))
    for_half = math.ceil(float(paired_rows(np.array(0.05), np.array(0.1), z, np.array(0.5))))
    blind = {
        entry.label: math.ceil((HITS_TO_GUARD - entry.hits) / entry.recall)
        for entry in tested
        if entry.recall and entry.hits < HITS_TO_GUARD
    }
    return blind, {entry.label: for_half - entry.support for entry in tested if entry.support < for_half}


def _weakest(safe: Floats) -> Mask:
    """A tenth of the classes, at most twelve, and any that no floor above zero is safe for."""
    return np.asarray((safe < np.sort(safe)[min(len(safe) // 10, 12)]) | (safe < 0.01))


def _rare_floor(recalls: Floats, today: Floats) -> float:
    if not len(today):
        return 0.01
    worst = min(float(np.quantile(recalls.min(axis=1), 2 * RISK, method="lower")), float(today.min()))
    return max(0.01, rounded_down(worst))
