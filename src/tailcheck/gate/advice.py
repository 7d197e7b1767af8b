"""Floors that today's model passes with room for noise, for `tailcheck init`."""

import math
from dataclasses import dataclass

import numpy as np

from tailcheck.metrics.cells import Floats, Mask
from tailcheck.metrics.resampling import redraw
from tailcheck.schemas.result import Result

DRAWS = 2000
# About this share of fresh samples would miss the macro floor; twice as many, the rare floor.
RISK = 0.01
# A class that was found this often must still be found at all, however small it is.
HITS_TO_GUARD = 5


@dataclass(frozen=True)
class Advice:
    """`weak` has the floors of classes that would drag the rare floor down for all the others."""

    macro_f1: float
    rare_recall: float
    weak: dict[str, float]
    false_blocks: float
    min_rows: int


def _rounded_down(value: float) -> float:
    return math.floor(max(value, 0) * 100 + 1e-9) / 100


def advise(result: Result) -> Advice:
    assert result.scores
    classes = [entry for entry in result.classes if not entry.excluded and entry.support + entry.predicted]
    hits, support, predicted = (
        np.array([getattr(c, name) for c in classes], float) for name in ("hits", "support", "predicted")
    )
    macro, recalls = redraw(hits, support, predicted, min(DRAWS, max(200, 4_000_000 // len(classes))))
    macro += result.scores.macro.f1 - macro.mean()
    macro_floor = _rounded_down(float(np.quantile(macro, RISK)))
    tested = [entry for entry in classes if entry.support]
    recalls, today = recalls[:, support > 0], np.array([entry.recall or 0.0 for entry in tested])
    # A common class fails only under half the rare floor, unless no class is rare.
    stretch = np.array([1.0 if entry.rare else 2.0 for entry in tested])
    stretch = stretch if any(entry.rare for entry in result.classes) else np.ones(len(tested))
    safe = np.minimum(np.quantile(recalls, RISK / 2, axis=0, method="lower"), today)
    weak = _weakest(np.minimum(safe * stretch, today))
    floor = _rare_floor((recalls * stretch)[:, ~weak], today[~weak])
    weak &= np.minimum(safe * stretch, today) < floor
    least = np.where(hits[support > 0] >= HITS_TO_GUARD, np.minimum(today, 0.01), 0)
    own = np.array([max(_rounded_down(value), lowest) for value, lowest in zip(safe, least, strict=True)])
    missed = (macro < macro_floor) | (recalls < np.where(weak, own, floor / stretch) - 1e-9).any(axis=1)
    named = {tested[at].label: float(own[at]) for at in np.flatnonzero(weak)}
    return Advice(macro_floor, floor, named, float(missed.mean()), min_rows=max(1, result.rows * 8 // 10))


def _weakest(safe: Floats) -> Mask:
    """A tenth of the classes, at most twelve, and any that no floor above zero is safe for."""
    return np.asarray((safe < np.sort(safe)[min(len(safe) // 10, 12)]) | (safe < 0.01))


def _rare_floor(recalls: Floats, today: Floats) -> float:
    if not len(today):
        return 0.01
    worst = min(float(np.quantile(recalls.min(axis=1), 2 * RISK, method="lower")), float(today.min()))
    return max(0.01, _rounded_down(worst))
