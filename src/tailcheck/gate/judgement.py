"""The metrics step: score the counts, apply every rule, and fill in the Result."""

import datetime
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from tailcheck.gate.erosion import check_erosion
from tailcheck.gate.floors import check_floors
from tailcheck.gate.outcomes import failed, from_error
from tailcheck.gate.pairing import CONFIRM
from tailcheck.gate.policy import apply_severities, check_rules_active
from tailcheck.gate.rare import rare_classes
from tailcheck.gate.scope import Scope
from tailcheck.gate.waivers import apply_waivers
from tailcheck.metrics.cells import Mask
from tailcheck.schemas.config import Config
from tailcheck.schemas.records import Drift
from tailcheck.schemas.result import Check, Confusion, SliceScore
from tailcheck.schemas.wording import listed, plural
from tailcheck.tables.coded import Coded
from tailcheck.tables.counts import merged
from tailcheck.tables.ids import BOTH, ONLY_RIGHT
from tailcheck.tables.loaded import Loaded
from tailcheck.tables.vocabulary import Vocabulary

WIDE_GAP = 0.05
_MARKS = ("-", "?", "-1", "-100", "NA", "N/A", "#N/A", "nan", "NULL")


def judge(
    loaded: Loaded, checks: list[Check], config: Config, *, command: str, today: datetime.date, drift: Drift | None
) -> dict[str, Any]:
    """The fields of the Result that come from the rows."""
    test, vocabulary = loaded.test, loaded.vocabulary
    rare = rare_classes(loaded.train or test, vocabulary, config.rare)
    whole = Scope(test, vocabulary, rare)
    slices = [(column, Scope(counts, vocabulary, rare, name)) for column, name, counts in test.slices()]
    checks = checks + check_floors(whole, config.gate, config) + _slice_floors(slices, config, vocabulary)
    comparison = None
    if loaded.baseline and not any(
        check.status == "fail" and check.id.startswith("baseline.") for check in checks
    ):
        from tailcheck.gate.comparison import compare  # It imports SciPy, which a bare score does not need.

        found, comparison = compare(test, loaded.baseline, vocabulary, config)
        checks += _against_itself(found, command) if loaded.baseline.is_candidate else found
        if comparison and drift and drift.steps:
            checks += check_erosion(
                drift, comparison, whole.intervals["macro_f1"], config.regression_rules, vocabulary
            )
        if comparison and comparison.paired:
            checks += _saved_by_edits(loaded, rare, config, today)
    elif loaded.baseline_problem:
        checks.append(from_error(loaded.baseline_problem))
    checks = apply_waivers(apply_severities(checks, config), config.waiver, today, vocabulary)
    # Where no comparison could be made, a `baseline.*` check has failed and says why.
    if command != "score" and (comparison or not (loaded.baseline or loaded.baseline_problem)):
        checks.append(check_rules_active(checks))
    weighted = config.columns.weight is not None
    return {
        "rows": test.row_count,
        "multi_label": test.is_multi_label,
        "weighted": weighted,
        "scores": whole.scores,
        "intervals": whole.intervals,
        "notes": [*_explain_gap(whole), *_placeholders(whole), *_awaited(whole, loaded), *loaded.notes],
        "checks": checks,
        "comparison": comparison,
        "classes": whole.classes,
        "confusion": confusion_of(loaded),
        "slices": sorted(
            (_slice_score(scope) for _, scope in slices), key=lambda s: s.scores.macro.f1 if s.scores else 2
        ),
        "calibration": whole.calibration,
        "counts": _counts(test, vocabulary.classes) if weighted or slices or test.is_multi_label else None,
    }


def _against_itself(checks: list[Check], command: str) -> list[Check]:
    message = "The baseline and the predictions are one table, so no regression can show."
    remedy = "Correct regression.baseline, or remove it and promote a run." if command == "check" else ""
    notice = failed("baseline.present", message, remedy, fatal=command == "check")
    return [notice, *(check for check in checks if check.id != notice.id)]


def _saved_by_edits(loaded: Loaded, rare: Mask, config: Config, today: datetime.date) -> Iterator[Check]:
    """A few corrected labels or weights are normal. But a person must confirm them if they decide the verdict."""
    from tailcheck.gate.comparison import apply_rules

    baseline, vocabulary = loaded.baseline, loaded.vocabulary
    assert baseline and baseline.pairs
    if not (baseline.pairs.reweighted or baseline.pairs.rows.filter("relabelled", side=BOTH).height):
        return

    def failures(pairs: Coded) -> set[tuple[str, str]]:
        own = pairs.where(pl.col("side") != ONLY_RIGHT)
        own = Coded({"cells": own.cells, "rows": loaded.test.rows if own.is_multi_label else own.rows})
        slices = [(column, Scope(counts, vocabulary, rare, name)) for column, name, counts in own.slices()]
        checks = check_floors(Scope(own, vocabulary, rare), config.gate, config) + _slice_floors(
            slices, config, vocabulary
        )
        checks += apply_rules(own, pairs.where(pl.col("side") == BOTH), baseline, vocabulary, config, "")[0]
        checks = apply_waivers(apply_severities(checks, config), config.waiver, today, vocabulary)
        return {(check.id, check.subject) for check in checks if check.status == "fail"}

    now, before = failures(baseline.pairs), failures(baseline.pairs.as_the_baseline_had_it(vocabulary))
    if before - now and all(
        key.endswith(("roc_auc", "average_precision", "recall_at", "log_loss", "brier", "ece")) for key, _ in now
    ):
        rules = listed([f"{key} ({subject})" if subject else key for key, subject in sorted(before - now)], 3)
        message = f"With the baseline's labels and weights, the candidate would fail {rules}."
        yield failed("baseline.rows", message, f"Review the rows that changed. {CONFIRM}")


def _awaited(scope: Scope, loaded: Loaded) -> list[str]:
    """Late labels are often the bad news, such as a fraud that is reported weeks later."""
    waiting, tested = (
        loaded.left_out.get("awaiting a label"),
        [c for c in scope.classes if c.support and not c.excluded],
    )
    if not (waiting and tested):
        return []
    rarest = min(tested, key=lambda entry: entry.support)
    worst = rarest.hits / (rarest.support + waiting)
    return [
        f"If all {plural(waiting, 'row')} that await a label were misses of {rarest.label}, its recall would be {worst:.3f}."
    ]


def _slice_floors(slices: list[tuple[str, Scope]], config: Config, vocabulary: Vocabulary) -> list[Check]:
    checks, floors = [], config.gate.slices
    for column, scope in slices:
        checks += check_floors(scope, floors[column], config) if column in floors else []
    # A floor on a class holds in the slices that have the class; in none at all, it must not pass.
    judged: dict[str, set[str]] = defaultdict(set)
    for column, scope in slices:
        judged[column].update(name for name, rows in zip(scope.names, scope.rows.support, strict=True) if rows)
    for column, own in floors.items():
        for spelling, limits in own.classes.items():
            if (name := vocabulary.name_of(spelling)) not in judged[column]:
                message = f"{name}: no slice of {column} has any test rows of it."
                checks += [
                    failed(f"gate.class_{key}", message, "Add test rows.", class_=name)
                    for key, limit in limits
                    if limit is not None
                ]
    return checks


def _slice_score(scope: Scope) -> SliceScore:
    scores = scope.scores if scope.has_weight else None
    return SliceScore(
        slice=scope.name or "",
        rows=scope.counts.row_count,
        scores=scores,
        intervals=scope.intervals,
        classes=scope.classes,
    )


def _explain_gap(scope: Scope) -> list[str]:
    macro, micro = scope.scores.macro.f1, scope.scores.micro.f1
    if abs(micro - macro) < WIDE_GAP:
        return []
    classes, unit = plural(scope.scored.sum(), "class"), "label" if scope.counts.is_multi_label else "row"
    side, size = ("under", "small") if macro < micro else ("over", "large")
    return [
        f"Macro F1 ({macro:.3f}) is well {side} micro F1 ({micro:.3f}) because the {size} classes do worse: "
        f"macro counts each of {classes} equally, micro each {unit}."
    ]


def _placeholders(scope: Scope) -> list[str]:
    """Data sets often mark a row that has no agreed label, and the mark then scores as a class."""
    return [
        f'"{entry.label}" is scored as a class. If it marks rows with no label, list it in labels.unlabelled.'
        for entry in scope.classes
        if entry.support
        and not entry.excluded
        and (entry.label == "\\N" or (entry.label in _MARKS and not entry.predicted))
    ]


def _named(cells: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    # NO_CLASS is -1, which takes the null at the end.
    names = pl.Series([*classes, None], dtype=pl.String)
    return cells.with_columns(
        names.gather(cells[side] % len(names)).alias(side) for side in ("label", "prediction")
    )


def confusion_of(loaded: Loaded) -> list[Confusion]:
    cells = merged(loaded.test.cells.select("label", "prediction", "n")).sort("label", "prediction")
    cells = _named(cells.filter(pl.max_horizontal("label", "prediction") >= 0), loaded.vocabulary.classes)
    return [
        {"label": a, "prediction": b, "count": n}
        for a, b, n in zip(*(column.to_list() for column in cells), strict=True)
    ]


def _counts(test: Coded, classes: list[str]) -> dict[str, dict[str, list[Any]]]:
    frames = {"cells": test.cells, **({"rows": test.rows} if test.is_multi_label else {})}
    frames = {name: merged(frame).sort(pl.exclude("n", "w", "w2")) for name, frame in frames.items()}
    frames["cells"] = _named(frames["cells"], classes)
    return {name: frame.to_dict(as_series=False) for name, frame in frames.items()}
