"""The `regression.erosion` check: small drops that each pass must not add up."""

from collections.abc import Iterator
from statistics import NormalDist

from tailcheck.gate.case import Case, judge_of_change
from tailcheck.gate.regression import tolerances
from tailcheck.schemas.records import Drift, Fall
from tailcheck.schemas.result import Check, Comparison
from tailcheck.schemas.rule import SLACK, model_rule
from tailcheck.scoring.change import Change
from tailcheck.text.wording import clipped, plural
from tailcheck.validate.pairing import CONFIRM, MOST_CORRECTED
from tailcheck.validate.rules import BASELINE_ROWS

REGRESSION_EROSION = model_rule("regression.erosion", "worn away over promotions", "misses", compares=True)
_REMEDY = "Go back to an earlier model, or accept the loss with `tailcheck promote --force --reason …`."


def drift_after(earlier: Drift | None, comparison: Comparison) -> Drift:
    """The changes since a person last promoted, this run's included."""
    earlier = earlier or Drift()
    recalls = dict(earlier.recall)
    for change in comparison.classes:
        if change.lost is None or change.gained is None:
            variance = (
                sum(r * (1 - r) for r in (change.recall_before or 0, change.recall_after or 0)) / change.support
            )
        else:
            variance = (change.lost + change.gained) / change.support**2
        recalls[change.label] = recalls.get(change.label, Fall()).plus(-change.recall_change, variance)
    macro_f1 = earlier.macro_f1.plus(-comparison.change, comparison.standard_error**2)
    relabelled = earlier.relabelled + comparison.relabelled / comparison.rows
    return Drift(steps=earlier.steps + 1, relabelled=relabelled, macro_f1=macro_f1, recall=recalls)


@judge_of_change
def corrections(case: Case, change: Change) -> Iterator[Check]:
    """Labels that are corrected a few at a time must not add up either."""
    if case.past.drift and change.record.relabelled:
        share = drift_after(case.past.drift, change.record).relabelled
        if share > MOST_CORRECTED + SLACK:
            message = f"{share:.1%} of the labels have changed since a person last promoted."
            yield BASELINE_ROWS.failed(message, f"Review the rows that changed. {CONFIRM}")


@judge_of_change
def erosion(case: Case, change: Change) -> list[Check]:
    earlier, settings, whole = case.past.drift, case.config.regression_rules, change.whole
    if not (earlier and earlier.steps):
        return []
    drift, since = (
        drift_after(earlier, change.record),
        f"over {plural(earlier.steps, 'automatic promotion')} and this run",
    )

    def judged(
        label: str | None, fall: Fall, tolerance: float, most_variance: float, level: float, retraining: float
    ) -> Iterator[Check]:
        # The steps' noise cancels from one to the next, so it is never more than that of two unrelated samples.
        noise = (
            NormalDist().inv_cdf(1 - level) * min(fall.variance, most_variance) ** 0.5
            if settings.statistical
            else 0
        )
        if fall.drop > max(2 * tolerance, noise, retraining) + SLACK:
            what = f"{clipped(label)}: recall" if label else "Macro F1"
            message = f"{what} has fallen by {fall.drop:.3f} {since}, more than twice the {tolerance:.3f} allowed."
            yield REGRESSION_EROSION.failed(
                message, _REMEDY, class_=label, observed=fall.drop, threshold=2 * tolerance
            )

    (low, high), retrains = case.whole.intervals["macro_f1"], case.past.retrains
    checks = list(
        judged(
            None,
            drift.macro_f1,
            settings.macro_f1_drop,
            2 * ((high - low) / 3.92) ** 2,
            0.01,
            retrains.overall_noise("macro_f1"),
        )
    )
    allowed, retraining = tolerances(case, whole, "recall_drop"), retrains.recall_noise(whole.names)[0]
    for at, own in whole.changes.items():
        fall, now = drift.recall[own.label], own.recall_after or 0
        most = sum(max(r * (1 - r), 1 / own.support) for r in (now, now + fall.drop)) / own.support
        checks += judged(own.label, fall, allowed[at], most, 0.01 / len(whole.changes), retraining[at])
    return checks or [REGRESSION_EROSION.passed(f"No score has worn away {since}.")]
