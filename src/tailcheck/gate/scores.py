"""The `regression.*` checks on probabilities: the same decisions can hide a much worse ranking."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tailcheck.gate.case import Case, judge_of_change
from tailcheck.gate.regression import BY_CHANCE
from tailcheck.metrics.cells import Floats
from tailcheck.metrics.changes import Drop
from tailcheck.metrics.ranking import Curve
from tailcheck.schemas.config import CLASS_LIMITS, OVERALL_LIMITS, RecallAt
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import SLACK, Rule, model_rule
from tailcheck.scoring.change import Change
from tailcheck.text.wording import clipped, listed

REGRESSION_ROC_AUC = model_rule("regression.roc_auc", "ROC AUC fell", compares=True)
REGRESSION_AVERAGE_PRECISION = model_rule("regression.average_precision", "average precision fell", compares=True)
REGRESSION_RECALL_AT = model_rule("regression.recall_at", "recall fell at its operating point", compares=True)
REGRESSION_LOG_LOSS = model_rule("regression.log_loss", "log loss rose", compares=True)
# One-sided 0.5% of Student's t on 32 buckets.
STANDARD_ERRORS_OF_SCORES = 2.74
USUAL_LOG_LOSS_RISE = 0.1


@judge_of_change
def scores(case: Case, change: Change) -> Iterator[Check]:
    if not case.config.columns.has_probabilities:
        return
    settings, has_losses = case.config.regression_rules, case.whole.totals.losses is not None
    rankings = {
        REGRESSION_ROC_AUC: (OVERALL_LIMITS["macro_roc_auc"], Curve.roc_auc, settings.roc_auc_drop),
        REGRESSION_AVERAGE_PRECISION: (
            OVERALL_LIMITS["macro_average_precision"],
            Curve.average_precision,
            settings.average_precision_drop,
        ),
    }
    if change.scores is None:
        rules = [*rankings, *([REGRESSION_LOG_LOSS] if has_losses else [])]
        message = f"The baseline has no scores, so {listed([rule.id for rule in rules])} were not judged."
        yield from (rule.skipped(message, "Promote a run that has them.") for rule in rules)
        return
    for rule, (metric, score, tolerance) in rankings.items():
        if drop := change.scores.ranking(score):
            yield _judged(
                case,
                rule,
                CLASS_LIMITS[metric.score].name,
                drop,
                max(tolerance, case.past.retrains.overall_noise(metric.key)),
            )
    for spelling, floors in case.config.gate.classes.items():
        name, point = case.evidence.vocabulary.name_of(spelling), floors.recall_at
        if point and (
            drop := change.scores.ranking(partial(_best_recall, point), case.evidence.vocabulary.index[name])
        ):
            check = _judged(
                case, REGRESSION_RECALL_AT, f"{clipped(name)}: recall at {point}", drop, settings.recall_at_drop
            )
            yield check.replaced(class_=name)
    if has_losses:
        loss = change.scores.log_loss()
        allowed = USUAL_LOG_LOSS_RISE * loss.before if settings.log_loss_rise is None else settings.log_loss_rise
        yield _judged(
            case,
            REGRESSION_LOG_LOSS,
            "log loss",
            loss,
            max(allowed, case.past.retrains.overall_noise("log_loss")),
            worse=1,
        )


def _best_recall(point: RecallAt, curve: Curve) -> Floats:
    return np.asarray(curve.recalls_within(point.fpr, point.precision).max(axis=-1))


def _judged(case: Case, rule: Rule, name: str, drop: Drop, tolerance: float, worse: int = -1) -> Check:
    harm, moved = worse * (drop.after - drop.before), f"{name} went from {drop.before:.3f} to {drop.after:.3f}"
    if harm <= tolerance + SLACK:
        return rule.passed(f"{moved}, within {tolerance:.3f}.", observed=harm, threshold=tolerance)
    noise = STANDARD_ERRORS_OF_SCORES * drop.error
    fatal = harm > noise + SLACK or not case.config.regression_rules.statistical
    message = f"{moved}: worse by more than the {tolerance:.3f} allowed (chance explains up to {noise:.3f})."
    remedy = (
        "Check the features and the calibration. The decisions alone may not show this." if fatal else BY_CHANCE
    )
    return rule.failed(message, remedy, fatal=fatal, observed=harm, threshold=tolerance)
