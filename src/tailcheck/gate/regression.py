"""The `regression.*` checks: block a drop that chance cannot explain."""

from collections.abc import Iterator

import numpy as np

from tailcheck.gate.case import Case, judge, judge_of_change
from tailcheck.metrics.cells import Floats, Mask
from tailcheck.metrics.changes import Drop, Paired, Unpaired
from tailcheck.metrics.exact import ExactTests, chance_of_hits, rejections
from tailcheck.metrics.scores import class_scores
from tailcheck.schemas.config import OVERALL_LIMITS
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import SLACK, model_rule
from tailcheck.scoring.change import Change
from tailcheck.scoring.contrast import Contrast
from tailcheck.text.wording import clipped, listed, plural, told_apart
from tailcheck.validate.baseline import NOTICEABLE
from tailcheck.validate.rules import BASELINE_CLASSES

REGRESSION_MACRO_F1 = model_rule("regression.macro_f1", compares=True)
REGRESSION_RECALL = model_rule("regression.recall", "misses", compares=True)
REGRESSION_COLLAPSE = model_rule("regression.collapse", "misses", compares=True)
REGRESSION_PRECISION = model_rule("regression.precision", "false alarms", compares=True)

FAMILY_LEVEL = 0.05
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
def macro_f1(case: Case, change: Change) -> Iterator[Check]:
    check = _average(case, change.whole, change.score, change.drop)
    shifted = " The class mix has changed, so macro recall stands in for macro F1."
    yield check if change.score == "f1" else check.replaced(message=check.message + shifted)


@judge_of_change
def recall(case: Case, change: Change) -> list[Check]:
    whole = change.whole
    tolerance, beyond = _beyond(case, whole, "recall")
    [rejected] = rejections([_among(whole.models.recall_fell(tolerance), whole.scored)], FAMILY_LEVEL)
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
    tolerance, beyond = _beyond(case, whole, "precision")
    stated = ~np.isnan(tolerances(case, whole, "precision_drop"))
    [rejected] = rejections([_among(whole.models.false_alarms_rose(), whole.scored)], FAMILY_LEVEL)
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
        [_beyond(case, one, "recall") for one in change.slices],
    )
    for contrast, whole, (tolerance, _) in zip(change.slices, wholes, beyonds, strict=True):
        family += [
            _among(contrast.models.recall_fell(tolerance), contrast.scored),
            whole.recall_fell(settings.macro_f1_drop),
        ]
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
    fall, tolerance = drop.before - drop.after, settings.macro_f1_drop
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
    return contrast.scored & (contrast.rows[0].hits >= HITS_TO_COLLAPSE - is_few)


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
    allowed = case.config.regression_rules.macro_f1_drop
    before, after = (
        float(class_scores("recall", side.tally(side.w), 0.0)[0]) for side in (whole.before, whole.after)
    )
    if before - after > allowed + SLACK:
        message = f"accuracy {fell(before, after, allowed)} ({plural(contrast.counts.row_count, 'row')})."
        shifted = contrast.mix_has_shifted(case.config.split.tolerance)
        remedy = (
            "Its class mix has changed, which may be the whole cause."
            if shifted
            else "See the lost rows with --errors."
        )
        yield REGRESSION_RECALL.failed(
            message, remedy, fatal=not shifted, observed=before - after, threshold=allowed
        )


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


def _beyond(case: Case, contrast: Contrast, score: str) -> tuple[Floats, Mask]:
    """Each class's tolerance, and whether it fell by more."""
    tolerance = np.nan_to_num(tolerances(case, contrast, f"{score}_drop"), nan=PRECISION_DROP_TO_WARN)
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
    went = listed([f"{clipped(name)} ({rows:,})" for name, rows in change.lost_to.items()])
    remedy = f"The lost rows went to {went}. " if went and not case.evidence.multi_label else ""
    remedy += f"Examples: {listed([clipped(id_) for id_ in change.examples])}." if change.examples else ""
    remedy = (remedy.strip() or "See its misses with --errors.") if fatal else BY_CHANCE
    return REGRESSION_RECALL.failed(
        message, remedy, fatal=fatal, class_=change.label, observed=-change.recall_change, threshold=tolerance
    )
