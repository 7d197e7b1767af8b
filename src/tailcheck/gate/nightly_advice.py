"""Floors that ordinary nights pass, for `tailcheck init --time`. They catch a crash; the monitor catches a slide."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from tailcheck.gate.advice import Advice, rounded_down
from tailcheck.metrics.cells import Floats, ratio
from tailcheck.metrics.intervals import wilson
from tailcheck.metrics.monitor import outages
from tailcheck.schemas.result import Result

# The floors are the worst that this many simulated quiet nights give: about ten years of them.
NIGHTS = 3650
MIN_SUPPORT = 10
LOWEST_USEFUL_FLOOR = 0.05


def _counts(nights: Sequence[Result]) -> tuple[list[str], Floats]:
    """The classes; and their hits, rows and predictions, with a row a class and a column a night."""
    names = sorted({entry.label for night in nights for entry in night.classes if not entry.excluded})
    by_name = [
        {entry.label: (entry.hits, entry.support, entry.predicted) for entry in night.classes} for night in nights
    ]
    return names, np.array([[night.get(name, (0, 0, 0)) for name in names] for night in by_name], float).T


def ordinary(nights: Sequence[Result]) -> list[Result]:
    hits, rows, _ = _counts(nights)[1]
    return list(compress(nights, ~outages(hits.T, rows.T)))


def advise_nightly(nights: Sequence[Result]) -> Advice:
    names, (hits, rows, predicted) = _counts(nights)
    macro = np.array([night.scores.macro.f1 for night in nights if night.scores])
    sizes, random = np.array([night.rows for night in nights]), np.random.default_rng(0)
    shape = min(NIGHTS, max(200, 4_000_000 // len(names))), len(names)
    volume = random.choice(np.sort(sizes)[: len(sizes) // 2 + 1], (shape[0], 1)) / sizes.sum()
    # The true recall is known only so well, and moves a little from night to night.
    recall = random.beta(hits.sum(axis=1) + 0.5, (rows - hits).sum(axis=1) + 0.5, shape) + random.normal(
        0, 0.03, shape
    )
    support = random.poisson(rows.sum(axis=1) * volume).astype(float)
    found = random.binomial(support.astype(int), np.clip(recall, 0, 1)).astype(float)
    alarms = random.poisson((predicted - hits).sum(axis=1) * volume)
    f1 = ratio(2 * found, support + found + alarms, 0.0).sum(axis=1) / np.maximum(
        (support + alarms > 0).sum(axis=1), 1
    )
    macro_floor = min(
        f1.min() + min(0, macro.mean() - f1.mean()), macro.mean() - 5 * macro.std(), macro.min() - 0.02
    )
    found, support = np.vstack([found, hits.T]), np.vstack([support, rows.T])
    judged = np.where(
        support >= MIN_SUPPORT, ratio(found, support, 1.0), wilson(found, np.maximum(support, 1e-9))[1]
    )
    safe = np.minimum(judged.min(axis=0), ratio(hits.sum(axis=1), rows.sum(axis=1), 1.0))
    is_weak, is_lost = safe < LOWEST_USEFUL_FLOOR, (hits.sum(axis=1) == 0) & (rows.sum(axis=1) >= MIN_SUPPORT)
    return Advice(
        macro_f1=max(rounded_down(float(macro_floor)), 0.01),
        rare_recall=rounded_down(float(safe[~is_weak].min())) if not is_weak.all() else 0.0,
        weak={names[at]: 0.0 for at in np.flatnonzero(is_weak & ~is_lost)},
        false_blocks=None,
        min_rows=max(1, int(sizes.min()) // 2),
        min_support=MIN_SUPPORT,
        too_small=[],
        never_found=list(compress(names, is_lost)),
    )
