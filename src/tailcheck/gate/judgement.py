"""The metrics step: score the counts, apply every rule, and give the fields of the Result."""

import datetime
from collections.abc import Iterable
from typing import Any

from tailcheck.count.classify import confusion_of, for_the_record
from tailcheck.gate.case import JUDGES, Case
from tailcheck.gate.edits import check_edits
from tailcheck.gate.policy import apply_severities, check_rules_active, verdict_of
from tailcheck.gate.waivers import apply_waivers
from tailcheck.schemas.config import Floors
from tailcheck.schemas.result import Check, SliceScore
from tailcheck.scoring.curves import curves_of
from tailcheck.scoring.notes import notes_on
from tailcheck.scoring.scorecard import Scorecard

# Importing a module of rules registers them, in this order.
from tailcheck.gate import floors, regression, scores, erosion, power, monitor  # noqa: F401  # isort: skip


def judgement_of(case: Case, found: list[Check], *, needs_a_rule: bool, today: datetime.date) -> dict[str, Any]:
    """`found` has the checks of the inputs."""
    evidence, config, whole = case.evidence, case.config, case.whole

    def judged(case: Case, found: Iterable[Check] = ()) -> list[Check]:
        checks = monitor.without_nightly_noise(
            case, [*found, *(check for judge in JUDGES for check in judge(case))]
        )
        return apply_waivers(apply_severities(checks, config), config.waiver, today, evidence.vocabulary)

    def failures_of(case: Case) -> set[str]:
        return {f"{c.id} ({c.subject})" if c.subject else c.id for c in judged(case) if c.status == "fail"}

    checks, classes = judged(case, found), evidence.vocabulary.classes
    checks += check_edits(case, failures_of) if verdict_of(checks) == "passed" else ()
    # Where no comparison could be made, a `baseline.*` check has failed and says why.
    if needs_a_rule and (case.change or not (evidence.baseline or evidence.baseline_problem)):
        checks.append(check_rules_active(checks))
    slices = [_slice_score(card, config.gate.slices.get(column)) for column, card in case.slices]
    is_plain = not (config.columns.weight or slices or {"bucket", "group"} & set(evidence.test.cells.keys))
    return {
        "multi_label": evidence.multi_label,
        "weighted": config.columns.weight is not None,
        "scores": whole.scores,
        "intervals": whole.intervals,
        "notes": [*notes_on(whole, evidence), *evidence.notes],
        "checks": checks,
        "comparison": case.change and power.with_power(case, case.change),
        "classes": floors.with_recall_floors(whole, config.gate),
        "confusion": confusion_of(evidence.test, classes),
        "slices": sorted(slices, key=lambda part: part.scores.macro.f1 if part.scores else 2),
        "calibration": whole.calibration,
        "curves": curves_of(
            whole, case.change.scores if case.change else None, {c.class_ for c in checks if c.status == "fail"}
        ),
        "nights": monitor.nights_of(case) if len(evidence.days) > 1 else {},
        "slips": monitor.slips_of(case, checks),
        "counts": None if is_plain else for_the_record(evidence.test, classes),
    }


def _slice_score(card: Scorecard, limits: Floors | None) -> SliceScore:
    return SliceScore(
        slice=card.name or "",
        rows=card.counts.row_count,
        scores=card.scores if card.has_weight else None,
        intervals=card.intervals,
        classes=floors.with_recall_floors(card, limits),
    )
