"""The `regression.*` checks: block a drop that chance cannot explain."""

from collections.abc import Iterator

import numpy as np

from tailcheck.gate.contrast import Contrast
from tailcheck.gate.outcomes import SLACK, failed, passed
from tailcheck.metrics.cells import Floats, Mask
from tailcheck.metrics.changes import Drop, Paired, Unpaired
from tailcheck.metrics.exact import Evidence, chance_of_hits, rejections
from tailcheck.metrics.scores import class_scores
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.wording import clipped, listed, plural, score_name, told_apart
from tailcheck.tables.vocabulary import Vocabulary

LEVEL = 0.05
SLICE_LEVEL = 0.01
# One-sided 1%: of the normal, and of Student's t on 32 buckets.
STANDARD_ERRORS = {False: 2.33, True: 2.45}
HITS_TO_COLLAPSE = 5
# On the same rows one hit fewer is conclusive, unless the classes are so many that some would lose it by chance.
MOST_CLASSES_FOR_FEWER_HITS = 200
PRECISION_DROP_TO_WARN = 0.10
_NOISE = "Chance could explain it."


def _among(evidence: Evidence, scored: Mask) -> Evidence:
    return Evidence(
        np.where(scored, evidence.p, 1.0), np.where(scored, evidence.least_p, 1.0), evidence.fell & scored
    )


class Rules:
    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        self.settings, self.mix_tolerance = config.regression_rules, config.split.tolerance
        self._own = {vocabulary.name_of(name): drops for name, drops in self.settings.classes.items()}

    def average(self, contrast: Contrast, score: str, drop: Drop) -> Check:
        fall, tolerance = drop.before - drop.after, self.settings.macro_f1_drop
        name, (shown, allowed) = score_name(f"macro_{score}"), told_apart(fall, tolerance)
        moved = f"{name} went from {drop.before:.3f} to {drop.after:.3f}"
        if fall <= tolerance + SLACK:
            return passed("regression.macro_f1", f"{moved}, within {allowed}.", observed=fall, threshold=tolerance)
        needed = STANDARD_ERRORS[contrast.counts.is_multi_label] * drop.error + drop.doubt
        fatal = fall > needed + SLACK or not self.settings.statistical
        message = f"{moved}: a drop of {shown}, more than the {allowed} allowed ({plural(contrast.counts.row_count, 'row')}; chance explains up to {needed:.3f})."
        falls = np.subtract(*contrast.scores(score)) * contrast.scored
        worst = [
            f"{clipped(contrast.names[at])} ({-falls[at]:+.2f})"
            for at in np.argsort(-falls, kind="stable")[:3]
            if falls[at] > 0
        ]
        remedy = f"The classes that fell most are {listed(worst)}." if fatal else _NOISE
        return failed("regression.macro_f1", message, remedy, fatal=fatal, observed=fall, threshold=tolerance)

    def recall(self, contrast: Contrast) -> list[Check]:
        tolerance, beyond = self._beyond(contrast, "recall")
        [rejected] = rejections([_among(contrast.models.recall_fell(tolerance), contrast.scored)], LEVEL)
        fatal = rejected & beyond if self.settings.statistical else beyond
        before, after = contrast.scores("recall")
        notable = beyond & ((2 * after <= before + SLACK) | (contrast.models.recall_fell(0.0).p <= LEVEL))
        checks = [
            _recall_fell(contrast, at, tolerance[at], bool(fatal[at]))
            for at in _worst_first(fatal | notable, before - after)
        ]
        return checks or [
            passed(
                "regression.recall", f"No recall fell beyond noise in {plural(contrast.scored.sum(), 'class')}."
            )
        ]

    def hits_to_collapse(self, contrast: Contrast) -> int:
        is_few = contrast.baseline is None and contrast.scored.sum() <= MOST_CLASSES_FOR_FEWER_HITS
        return HITS_TO_COLLAPSE - 1 if is_few and contrast.name is None else HITS_TO_COLLAPSE

    def collapse(self, contrast: Contrast) -> Iterator[Check]:
        before, after = contrast.rows
        at_risk = contrast.scored & (before.hits >= self.hits_to_collapse(contrast))
        for at in np.flatnonzero(at_risk & (contrast.weights[1].hits == 0)).tolist():
            chance = chance_of_hits(np.zeros(()), before.hits[at], before.support[at], after.support[at])
            is_conclusive = (contrast.baseline is None and contrast.name is None) or not self.settings.statistical
            fatal = is_conclusive or bool(chance <= LEVEL / at_risk.sum() * (1 + SLACK))
            message = f"{clipped(contrast.names[at])}: found in none of {plural(after.support[at], 'row')}; the baseline found {before.hits[at]:,.0f} of {before.support[at]:,.0f}."
            remedy = "Check that the class is still in the training data." if fatal else _NOISE
            yield failed(
                "regression.collapse", message, remedy, fatal=fatal, class_=contrast.names[at], observed=0
            )

    def precision(self, contrast: Contrast) -> list[Check]:
        tolerance, beyond = self._beyond(contrast, "precision")
        stated = ~np.isnan(self._tolerances(contrast, "precision_drop"))
        [rejected] = rejections([_among(contrast.models.false_alarms_rose(), contrast.scored)], LEVEL)
        flagged = beyond & (rejected | (stated & (not self.settings.statistical)))
        before, after = contrast.scores("precision")
        checks = []
        for at in _worst_first(flagged, before - after):
            name, alarms = contrast.names[at], [f"{r.predicted[at] - r.hits[at]:,.0f}" for r in contrast.rows]
            fell = _fell(before[at], after[at], tolerance[at])
            message = f"{clipped(name)}: precision {fell} (false alarms from {alarms[0]} to {alarms[1]})."
            fatal = bool(stated[at] or 2 * after[at] <= before[at] + SLACK)
            remedy = (
                "See the new false alarms with --errors."
                if fatal
                else "To block on this, set regression.precision_drop."
            )
            details = {"class_": name, "observed": before[at] - after[at], "threshold": tolerance[at]}
            checks.append(failed("regression.precision", message, remedy, fatal=fatal, **details))
        return checks or [passed("regression.precision", "No precision fell beyond noise.")]

    def slices(self, contrasts: list[Contrast]) -> Iterator[Check]:
        """One family of tests, so that many slices bring no more false blocks than one."""
        tolerances, wholes, family = [], [contrast.whole_rows() for contrast in contrasts], []
        for contrast, whole in zip(contrasts, wholes, strict=True):
            tolerances.append(self._beyond(contrast, "recall"))
            family.append(_among(contrast.models.recall_fell(tolerances[-1][0]), contrast.scored))
            family.append(whole.recall_fell(self.settings.macro_f1_drop))
        rejected = [found | (not self.settings.statistical) for found in rejections(family, SLICE_LEVEL)]
        for at, (contrast, (tolerance, beyond)) in enumerate(zip(contrasts, tolerances, strict=True)):
            fallen = np.flatnonzero(beyond & rejected[2 * at]).tolist()
            checks = [_recall_fell(contrast, c, tolerance[c], True) for c in fallen]
            checks += self._accuracy(contrast, wholes[at]) if rejected[2 * at + 1][0] else []
            average = self.average(contrast, "f1", contrast.models.drop("f1", contrast.scored))
            advisory = (check for check in (average, *self.collapse(contrast)) if check.status == "fail")
            for check in [*checks, *(check.model_copy(update={"status": "warn"}) for check in advisory)]:
                check.slice, check.message = contrast.name, f"{clipped(contrast.name or '')}: {check.message}"
                yield check

    def _accuracy(self, contrast: Contrast, whole: Paired | Unpaired) -> list[Check]:
        sides, allowed = (whole.before, whole.after), self.settings.macro_f1_drop
        before, after = (float(class_scores("recall", side.tally(side.w), 0.0)[0]) for side in sides)
        if before - after <= allowed + SLACK:
            return []
        message = f"accuracy {_fell(before, after, allowed)} ({plural(contrast.counts.row_count, 'row')})."
        shifted = contrast.mix_has_shifted(self.mix_tolerance)
        remedy = "Its class mix has changed, which may be all." if shifted else "See the lost rows with --errors."
        return [
            failed(
                "regression.recall", message, remedy, fatal=not shifted, observed=before - after, threshold=allowed
            )
        ]

    def _tolerances(self, contrast: Contrast, key: str) -> Floats:
        usual = getattr(self.settings, key)
        own = (
            [getattr(self._own.get(name), key, None) for name in contrast.names]
            if self._own
            else [None] * len(contrast.names)
        )
        return np.array([usual if value is None else value for value in own], dtype=np.float64)

    def _beyond(self, contrast: Contrast, score: str) -> tuple[Floats, Mask]:
        """Each class's tolerance, and whether it fell by more."""
        tolerance = np.nan_to_num(self._tolerances(contrast, f"{score}_drop"), nan=PRECISION_DROP_TO_WARN)
        return tolerance, contrast.scored & (np.subtract(*contrast.scores(score)) > tolerance + SLACK)


def _worst_first(chosen: Mask, falls: Floats) -> list[int]:
    found = np.flatnonzero(chosen)
    return list(found[np.argsort(-falls[found], kind="stable")].tolist())


def _fell(before: float | None, after: float | None, tolerance: float) -> str:
    return f"fell from {before:.3f} to {after:.3f}, more than the {tolerance:.3f} allowed"


def _recall_fell(contrast: Contrast, at: int, tolerance: float, fatal: bool) -> Check:
    change = contrast.changes[at]
    counts = " to ".join(f"{rows.hits[at]:,.0f} of {rows.support[at]:,.0f}" for rows in contrast.rows) + " rows"
    counts += "" if change.lost is None else f"; {change.lost:,} lost, {change.gained:,} gained"
    message = f"{clipped(change.label)}: recall {_fell(change.recall_before, change.recall_after, tolerance)} ({counts})."
    went = listed([f"{clipped(name)} ({rows:,})" for name, rows in change.lost_to.items()])
    remedy = f"The lost rows went to {went}. " if went else ""
    remedy += f"Examples: {listed([clipped(id_) for id_ in change.examples])}." if change.examples else ""
    remedy = (remedy.strip() or "See its misses with --errors.") if fatal else _NOISE
    details = {"class_": change.label, "observed": -change.recall_change, "threshold": tolerance}
    return failed("regression.recall", message, remedy, fatal=fatal, **details)
