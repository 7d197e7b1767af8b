"""The `regression.*` checks: block a drop that chance cannot explain."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tailcheck.count.classify import confusion_of
from tailcheck.gate.case import Case, judge, judge_of_change
from tailcheck.gate.retrains import BASELINE_RETRAINS
from tailcheck.metrics.cells import Floats, Mask
from tailcheck.metrics.changes import Drop, Paired, Unpaired
from tailcheck.metrics.exact import ExactTests, chance_of_hits, rejections
from tailcheck.metrics.groups import design_effects
from tailcheck.metrics.scores import class_scores
from tailcheck.schemas.config import OVERALL_LIMITS
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import SLACK, model_rule
from tailcheck.scoring.change import Change
from tailcheck.scoring.contrast import Contrast
from tailcheck.text.wording import clipped, listed, plural, shares_of, told_apart
from tailcheck.validate.baseline import NOTICEABLE
from tailcheck.validate.rules import BASELINE_CLASSES

REGRESSION_MACRO_F1 = model_rule("regression.macro_f1", "macro F1 fell", compares=True)
REGRESSION_RECALL = model_rule("regression.recall", "recall fell", "misses", compares=True)
REGRESSION_COLLAPSE = model_rule("regression.collapse", "no longer found", "misses", compares=True)
REGRESSION_PRECISION = model_rule("regression.precision", "precision fell", "false alarms", compares=True)

REGRESSION_RARE_RECALL = model_rule(
    "regression.rare_recall", "the rare classes' recall fell", "misses", compares=True
)
FAMILY_LEVEL = 0.05
# Without pairing, the correlation within groups is known less well.
UNPAIRED_GROUPS_LEVEL = 0.01
FEWEST_RARE_CLASSES = 5
STANDARD_ERRORS_OF_THE_TAIL = 2.58
SLICE_LEVEL = 0.01
# One-sided 1%: of the normal, and of Student's t on 32 buckets.
STANDARD_ERRORS, STANDARD_ERRORS_OF_BUCKETS = 2.33, 2.45
HITS_TO_COLLAPSE = 5
# On the same rows one hit fewer is conclusive, unless the classes are so many that some would lose it by chance.
MOST_CLASSES_FOR_FEWER_HITS = 200
PRECISION_DROP_TO_WARN = 0.10
BY_CHANCE = "Chance could explain it."


@judge
def classes_to_compare(case: Case) -> Iterator[Check]:
    if case.match and not case.change:
        yield BASELINE_CLASSES.failed("No class has rows to compare in both tables.", "Check labels.exclude.")
    elif case.change:
        whole = case.change.whole
        for at in np.flatnonzero(
            case.change.comparable[whole.codes] & (whole.rows[1].support > 0) & ~whole.scored
        ).tolist():
            message = f"{clipped(whole.names[at])}: all its rows weigh zero, so it cannot be compared."
            yield BASELINE_CLASSES.failed(message, "Give it weight, or exclude it.", class_=whole.names[at])


@judge_of_change
def retrains(case: Case, change: Change) -> Iterator[Check]:
    if case.config.regression_rules.retrains is None:
        return
    runs, whole = case.past.retrains, change.whole
    # A candidate that is the baseline itself may well be one of them.
    is_new = any(one.recall_change or one.lost for one in whole.changes.values())
    candidate = confusion_of(case.evidence.test, case.evidence.vocabulary.classes) if is_new else None
    faults = list(runs.faults([one.label for one in whole.changes.values()], candidate))
    yield from (
        BASELINE_RETRAINS.failed(fault, "Give three or more different runs of the baseline's recipe.")
        for fault in faults
    )
    if not faults:
        yield BASELINE_RETRAINS.passed(
            f"The tolerances allow for the noise of {plural(len(runs.runs), 'retrain')}."
        )


@judge_of_change
def macro_f1(case: Case, change: Change) -> Iterator[Check]:
    yield _average(case, change.whole, change.score, change.drop)


def family_level(contrast: Contrast) -> float:
    return UNPAIRED_GROUPS_LEVEL if contrast.baseline and contrast.models.after.grouped else FAMILY_LEVEL


@judge_of_change
def recall(case: Case, change: Change) -> list[Check]:
    whole = change.whole
    tolerance, beyond = beyond_tolerance(case, whole, "recall")
    [rejected] = rejections([recall_tests(case, whole)], family_level(whole))
    fatal = rejected & beyond if case.config.regression_rules.statistical else beyond
    before, after = whole.scores("recall")
    notable = beyond & ((2 * after <= before + SLACK) | (whole.models.recall_fell(0.0).p <= FAMILY_LEVEL))
    checks = [
        _recall_fell(case, whole, at, tolerance[at], bool(fatal[at]))
        for at in _worst_first(fatal | notable, before - after)
    ]
    return checks or [
        REGRESSION_RECALL.passed(f"No recall fell beyond noise in {plural(whole.scored.sum(), 'class')}.")
    ]


@judge_of_change
def rare_recall(case: Case, change: Change) -> Iterator[Check]:
    """Damage that is spread over the tail shows in no class of it."""
    whole, settings = change.whole, case.config.regression_rules
    rare = whole.scored & case.rare[whole.codes]
    if (count := int(rare.sum())) < FEWEST_RARE_CLASSES:
        return
    before, after = (side[rare] for side in whole.scores("recall"))
    fall, names = float((before - after).mean()), {whole.names[at] for at in np.flatnonzero(rare)}
    error = max(
        np.sqrt(whole.models.recall_variance()[rare].sum()) / count,
        np.std(before - after, ddof=1) / np.sqrt(count),
    )
    tolerance = max(settings.rare_recall_drop, case.past.retrains.mean_recall_noise(names))
    figures: dict[str, Any] = {"observed": fall, "threshold": tolerance}
    if fall > max(tolerance, STANDARD_ERRORS_OF_THE_TAIL * error if settings.statistical else 0) + SLACK:
        message = f"The mean recall of the {count:,} rare classes {fell(before.mean(), after.mean(), tolerance)}; {np.sum(after < before):,} of them fell."
        yield REGRESSION_RARE_RECALL.failed(
            message, "Check the class weights and the sampling of the training rows.", **figures
        )
    else:
        yield REGRESSION_RARE_RECALL.passed(
            f"The mean recall of the {count:,} rare classes did not fall beyond noise.", **figures
        )


@judge_of_change
def collapse(case: Case, change: Change) -> list[Check]:
    checks, card = list(_collapses(case, change.whole)), case.whole
    is_new = ~change.comparable[card.codes] & ~card.excluded
    for at in np.flatnonzero(is_new & (card.rows.support >= NOTICEABLE) & (card.rows.hits == 0)).tolist():
        message = f"{clipped(card.names[at])}: new since the baseline, and found in none of {plural(card.rows.support[at], 'row')}."
        checks.append(
            REGRESSION_COLLAPSE.failed(
                message, "Train on it, or waive it until you have.", class_=card.names[at], observed=0
            )
        )
    return checks or [
        REGRESSION_COLLAPSE.passed("No class was lost.", binding=bool(can_collapse(change.whole).any()))
    ]


@judge_of_change
def precision(case: Case, change: Change) -> list[Check]:
    whole, checks = change.whole, []
    tolerance, beyond = beyond_tolerance(case, whole, "precision")
    stated = ~np.isnan(tolerances(case, whole, "precision_drop"))
    [rejected] = rejections([_among(whole.models.false_alarms_rose(), whole.scored)], family_level(whole))
    before, after = whole.scores("precision")
    for at in _worst_first(
        beyond & (rejected | (stated & (not case.config.regression_rules.statistical))), before - after
    ):
        name, alarms = whole.names[at], [f"{rows.predicted[at] - rows.hits[at]:,.0f}" for rows in whole.rows]
        message = f"{clipped(name)}: precision {fell(before[at], after[at], tolerance[at])} (false alarms from {alarms[0]} to {alarms[1]})."
        fatal = bool(stated[at] or 2 * after[at] <= before[at] + SLACK)
        remedy = (
            "See the new false alarms with --errors."
            if fatal
            else "To block on this, set regression.precision_drop."
        )
        checks.append(
            REGRESSION_PRECISION.failed(
                message, remedy, fatal=fatal, class_=name, observed=before[at] - after[at], threshold=tolerance[at]
            )
        )
    return checks or [REGRESSION_PRECISION.passed("No precision fell beyond noise.")]


@judge_of_change
def slices(case: Case, change: Change) -> Iterator[Check]:
    """One family of tests, so that many slices bring no more false blocks than one."""
    settings, family = case.config.regression_rules, []
    wholes, beyonds = (
        [one.whole_rows() for one in change.slices],
        [beyond_tolerance(case, one, "recall") for one in change.slices],
    )
    for contrast, whole in zip(change.slices, wholes, strict=True):
        family += [recall_tests(case, contrast), whole.recall_fell(settings.macro_f1_drop)]
    rejected = [found | (not settings.statistical) for found in rejections(family, SLICE_LEVEL)]
    for at, (contrast, (tolerance, beyond)) in enumerate(zip(change.slices, beyonds, strict=True)):
        checks = [
            _recall_fell(case, contrast, c, tolerance[c], True)
            for c in np.flatnonzero(beyond & rejected[2 * at]).tolist()
        ]
        checks += _accuracy(case, contrast, wholes[at]) if rejected[2 * at + 1][0] else []
        advisory = (
            _average(case, contrast, "f1", contrast.models.drop("f1", contrast.scored)),
            *_collapses(case, contrast),
        )
        for check in [*checks, *(check.replaced(status="warn") for check in advisory if check.status == "fail")]:
            yield check.replaced(slice=contrast.name, message=f"{clipped(contrast.name or '')}: {check.message}")


def _average(case: Case, contrast: Contrast, score: str, drop: Drop) -> Check:
    settings = case.config.regression_rules
    fall, tolerance = (
        drop.before - drop.after,
        max(settings.macro_f1_drop, case.past.retrains.overall_noise(f"macro_{score}")),
    )
    shown, allowed = told_apart(fall, tolerance)
    moved = f"{OVERALL_LIMITS[f'macro_{score}'].name} went from {drop.before:.3f} to {drop.after:.3f}"
    if fall <= tolerance + SLACK:
        return REGRESSION_MACRO_F1.passed(f"{moved}, within {allowed}.", observed=fall, threshold=tolerance)
    errors = STANDARD_ERRORS if contrast.models.after.bucket is None else STANDARD_ERRORS_OF_BUCKETS
    needed = errors * drop.error + drop.bias_allowance
    fatal = fall > needed + SLACK or not settings.statistical
    message = f"{moved}: a drop of {shown}, more than the {allowed} allowed ({plural(contrast.counts.row_count, 'row')}; chance explains up to {needed:.3f})."
    falls = np.subtract(*contrast.scores(score)) * contrast.scored
    worst = [f"{clipped(contrast.names[at])} ({-falls[at]:+.2f})" for at in _worst_first(falls > 0, falls)[:3]]
    remedy = f"The classes that fell most are {listed(worst)}." if fatal else BY_CHANCE
    return REGRESSION_MACRO_F1.failed(message, remedy, fatal=fatal, observed=fall, threshold=tolerance)


def can_collapse(contrast: Contrast) -> Mask:
    is_few = (
        contrast.baseline is None
        and contrast.name is None
        and contrast.scored.sum() <= MOST_CLASSES_FOR_FEWER_HITS
    )
    return contrast.scored & (_independent_hits(contrast) >= HITS_TO_COLLAPSE - is_few)


def _independent_hits(contrast: Contrast) -> Floats:
    cells = contrast.models.before
    return contrast.rows[0].hits / (
        design_effects(cells, cells.right) if contrast.baseline is None else contrast.models.effects
    )


def _collapses(case: Case, contrast: Contrast) -> Iterator[Check]:
    (before, after), at_risk = contrast.rows, can_collapse(contrast)
    is_conclusive = (
        contrast.baseline is None and contrast.name is None
    ) or not case.config.regression_rules.statistical
    for at in np.flatnonzero(at_risk & (contrast.weights[1].hits == 0)).tolist():
        chance = chance_of_hits(np.zeros(()), before.hits[at], before.support[at], after.support[at])
        fatal = is_conclusive or bool(chance <= FAMILY_LEVEL / at_risk.sum() * (1 + SLACK))
        message = f"{clipped(contrast.names[at])}: found in none of {plural(after.support[at], 'row')}; the baseline found {before.hits[at]:,.0f} of {before.support[at]:,.0f}."
        remedy = "Check that the class is still in the training data." if fatal else BY_CHANCE
        yield REGRESSION_COLLAPSE.failed(message, remedy, fatal=fatal, class_=contrast.names[at], observed=0)


def _accuracy(case: Case, contrast: Contrast, whole: Paired | Unpaired) -> Iterator[Check]:
    allowed = max(case.config.regression_rules.macro_f1_drop, case.past.retrains.overall_noise("accuracy"))
    before, after = (
        float(class_scores("recall", side.tally(side.w), 0.0)[0]) for side in (whole.before, whole.after)
    )
    if before - after > allowed + SLACK:
        message = f"accuracy {fell(before, after, allowed)} ({plural(contrast.counts.row_count, 'row')})."
        yield REGRESSION_RECALL.failed(
            message, "See the lost rows with --errors.", observed=before - after, threshold=allowed
        )


def recall_tests(case: Case, contrast: Contrast) -> ExactTests:
    return _among(contrast.models.recall_fell(tolerances(case, contrast, "recall_drop")), contrast.scored)


def tolerances(case: Case, contrast: Contrast, key: str) -> Floats:
    """Each class's own, or else the usual one, or else NaN."""
    settings, name_of = case.config.regression_rules, case.evidence.vocabulary.name_of
    own = {
        name_of(name): drop
        for name, drops in settings.classes.items()
        if (drop := getattr(drops, key)) is not None
    }
    usual = getattr(settings, key)
    return np.array([own.get(name, usual) for name in contrast.names], dtype=np.float64)


def beyond_tolerance(case: Case, contrast: Contrast, score: str) -> tuple[Floats, Mask]:
    """Each class's tolerance, widened to what retraining explains, and whether it fell by more."""
    tolerance = np.nan_to_num(tolerances(case, contrast, f"{score}_drop"), nan=PRECISION_DROP_TO_WARN)
    if score == "recall" and case.past.retrains.runs:
        tolerance = np.maximum(tolerance, case.past.retrains.recall_noise(contrast.names)[0])
    return tolerance, contrast.scored & (np.subtract(*contrast.scores(score)) > tolerance + SLACK)


def _among(tests: ExactTests, scored: Mask) -> ExactTests:
    return ExactTests(np.where(scored, tests.p, 1.0), np.where(scored, tests.least_p, 1.0), tests.fell & scored)


def _worst_first(chosen: Mask, falls: Floats) -> list[int]:
    found = np.flatnonzero(chosen)
    return list(found[np.argsort(-falls[found], kind="stable")].tolist())


def fell(before: float | None, after: float | None, tolerance: float) -> str:
    return f"fell from {before:.3f} to {after:.3f}, more than the {tolerance:.3f} allowed"


def _recall_fell(case: Case, contrast: Contrast, at: int, tolerance: float, fatal: bool) -> Check:
    change = contrast.changes[at]
    counts = " to ".join(f"{rows.hits[at]:,.0f} of {rows.support[at]:,.0f}" for rows in contrast.rows) + " rows"
    counts += "" if change.lost is None else f"; {change.lost:,} lost, {change.gained:,} gained"
    message = (
        f"{clipped(change.label)}: recall {fell(change.recall_before, change.recall_after, tolerance)} ({counts})."
    )
    went = shares_of(list(change.lost_to.items()), change.lost or 0) if change.lost_to else ""
    remedy = f"The lost rows went to {went}. " if went and not case.evidence.multi_label else ""
    if not case.past.retrains.runs and -change.recall_change <= 2 * contrast.largest_gain:
        remedy += "Other classes gained about as much. If that is the luck of training, set regression.retrains."
    remedy = (remedy.strip() or "See its misses with --errors.") if fatal else BY_CHANCE
    return REGRESSION_RECALL.failed(
        message, remedy, fatal=fatal, class_=change.label, observed=-change.recall_change, threshold=tolerance
    )
