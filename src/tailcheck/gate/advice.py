"""Floors that today's model passes with room for noise, for `tailcheck init`."""

import math
from dataclasses import dataclass

import numpy as np

from tailcheck.metrics.resampling import redraw
from tailcheck.schemas.result import Result

DRAWS = 2000
# Each floor is set so that about this share of fresh samples would miss it.
RISK = 0.01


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
    today = np.array([entry.recall or 0.0 for entry in classes])
    rare = np.array([entry.rare for entry in classes]) if any(c.rare for c in result.classes) else support > 0
    # A common class fails only under half the rare floor.
    stretch = np.where(rare, 1.0, 2.0)
    safe = np.minimum(np.quantile(recalls, RISK / max(1, rare.sum()), axis=0, method="lower"), today)
    tested = np.flatnonzero(support > 0)
    # Up to a fifth of the rare classes, the least sure, get floors of their own.
    ranked = np.sort(safe[rare & (support > 0)]) if (rare & (support > 0)).any() else np.sort(safe[tested])
    floor = _rounded_down(float(ranked[min(len(ranked) // 5, 20)]))
    floor = floor or _rounded_down(float(min(ranked[ranked > 0.05], default=0.0)))
    weak = {
        int(at): _rounded_down(float(safe[at]))
        for at in tested
        if safe[at] * stretch[at] < floor or today[at] < floor
    }
    floors = np.array([weak.get(at, floor / stretch[at]) for at in range(len(classes))]) * (support > 0)
    missed = (macro < macro_floor) | (recalls < floors - 1e-9).any(axis=1)
    named = {classes[at].label: value for at, value in weak.items()}
    return Advice(macro_floor, floor, named, float(missed.mean()), min_rows=max(1, result.rows * 8 // 10))
