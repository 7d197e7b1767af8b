"""The `regression.erosion` check: small drops that each pass must not add up."""

from collections.abc import Iterator
from statistics import NormalDist

from tailcheck.gate.outcomes import SLACK, failed, passed
from tailcheck.schemas.config import Regression
from tailcheck.schemas.records import Drift, Fall
from tailcheck.schemas.result import Check, Comparison, Interval
from tailcheck.schemas.wording import clipped, plural
from tailcheck.tables.vocabulary import Vocabulary

_ID = "regression.erosion"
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
    return Drift(steps=earlier.steps + 1, macro_f1=macro_f1, recall=recalls)


def check_erosion(
    earlier: Drift, comparison: Comparison, interval: Interval, settings: Regression, vocabulary: Vocabulary
) -> list[Check]:
    """`interval` is that of the candidate's macro F1."""
    drift = drift_after(earlier, comparison)
    since = f"over {plural(earlier.steps, 'automatic promotion')} and this run"
    own = {vocabulary.name_of(name): drops.recall_drop for name, drops in settings.classes.items()}

    def judged(
        what: str, fall: Fall, tolerance: float, most_variance: float, level: float, label: str | None
    ) -> Iterator[Check]:
        # The steps' noise cancels from one to the next, so it is never more than that of two unrelated samples.
        noise = NormalDist().inv_cdf(1 - level) * min(fall.variance, most_variance) ** 0.5 * settings.statistical
        if fall.drop > max(2 * tolerance, noise) + SLACK:
            message = f"{what} has fallen by {fall.drop:.3f} {since}, more than twice the {tolerance:.3f} allowed."
            yield failed(_ID, message, _REMEDY, class_=label, observed=fall.drop, threshold=2 * tolerance)

    most = 2 * ((interval[1] - interval[0]) / 3.92) ** 2
    checks = list(judged("Macro F1", drift.macro_f1, settings.macro_f1_drop, most, 0.01, None))
    for change in comparison.classes:
        fall, now, tolerance = drift.recall[change.label], change.recall_after or 0, own.get(change.label)
        most = sum(max(r * (1 - r), 1 / change.support) for r in (now, now + fall.drop)) / change.support
        tolerance = settings.recall_drop if tolerance is None else tolerance
        level = 0.01 / len(comparison.classes)
        checks += judged(f"{clipped(change.label)}: recall", fall, tolerance, most, level, change.label)
    return checks or [passed(_ID, f"No score has worn away {since}.")]
