"""ROC and precision-recall curves of a few classes, thinned for a chart."""

import numpy as np

from tailcheck.metrics.ranking import Curve
from tailcheck.schemas.result import Curves
from tailcheck.scoring.score_change import ScoreChange
from tailcheck.scoring.scorecard import Scorecard

MOST_CURVES, POINTS = 3, 80


def curves_of(card: Scorecard, change: ScoreChange | None, failing: set[str | None]) -> list[Curves]:
    """Of two classes the rarer; of more, the failing and then the weakest."""
    ranked = (
        [(at, entry) for at, entry in enumerate(card.classes) if entry.roc_auc is not None]
        if card.counts.ranks
        else []
    )
    ranked.sort(key=lambda pair: (pair[1].label not in failing, pair[1].average_precision or 0))
    found = []
    for at, entry in [min(ranked, key=lambda pair: pair[1].support)] if len(ranked) == 2 else ranked[:MOST_CURVES]:
        curve, earlier = card.totals.curves[at], change.baseline_curve(int(card.codes[at])) if change else None
        assert curve
        rate = (card.weights.predicted[at] - card.weights.hits[at]) / curve.negatives.sum()
        found.append(
            Curves(
                label=entry.label,
                points=_thinned(curve),
                baseline=_thinned(earlier) if earlier else [],
                operating_point=(rate, entry.recall or 0, entry.precision or 0),
            )
        )
    return found


def _thinned(curve: Curve) -> list[tuple[float, float, float]]:
    points = np.nan_to_num(np.c_[curve.false_positive_rate(), curve.recall(), curve.precision()])
    travelled = points[:, 0] + points[:, 1]
    chosen = np.unique(
        np.searchsorted(travelled, np.linspace(1e-9, travelled[-1], POINTS)).clip(max=len(points) - 1)
    )
    return list(map(tuple, points[chosen].round(4).tolist()))
