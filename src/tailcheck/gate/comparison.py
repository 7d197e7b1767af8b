"""Compare a candidate with its baseline: choose the rows, apply the rules, and record the change."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tailcheck.gate.baseline import NOTICEABLE, check_baseline, check_classes, check_plausible, check_slices
from tailcheck.gate.contrast import Contrast
from tailcheck.gate.outcomes import failed, passed
from tailcheck.gate.pairing import match_rows
from tailcheck.gate.regression import Rules
from tailcheck.metrics.cells import Mask
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check, Comparison
from tailcheck.schemas.wording import clipped, plural
from tailcheck.tables.coded import Coded
from tailcheck.tables.loaded import LoadedBaseline
from tailcheck.tables.vocabulary import Vocabulary


def compare(
    test: Coded, baseline: LoadedBaseline, vocabulary: Vocabulary, config: Config
) -> tuple[list[Check], Comparison | None]:
    faults = check_baseline(baseline, vocabulary, config)
    if any(check.status == "fail" for check in faults):
        return faults, None
    match = match_rows(test, baseline, vocabulary, config)
    checks = [passed("baseline.present", f"The baseline is {baseline.name}."), *faults, *match.checks]
    checks += [*check_classes(test, baseline.counts, vocabulary), *check_plausible(test, baseline.counts)]
    checks += check_slices(test, baseline.counts, match.shared, config)
    found, comparison = apply_rules(test, match.shared, baseline, vocabulary, config, match.method)
    if comparison is None and not found and all(check.status != "fail" for check in checks):
        found = [
            failed("baseline.classes", "No class has rows to compare in both tables.", "Check labels.exclude.")
        ]
    return checks + found, comparison


def apply_rules(
    test: Coded,
    shared: Coded | None,
    baseline: LoadedBaseline,
    vocabulary: Vocabulary,
    config: Config,
    method: str,
) -> tuple[list[Check], Comparison | None]:
    """The regression rules, on the `shared` rows or else on the two whole tables."""
    rules = Rules(config, vocabulary)
    other, weighted = None if shared else baseline.counts, config.columns.weight is not None
    if other and weighted and not baseline.weighted:
        message = "The candidate has weights and the baseline has none, and their rows do not pair."
        return [failed("baseline.rows", message, "Give the baseline its weights.")], None
    other = other.unweighted() if other and not weighted else other
    before, after = (counts.support(len(vocabulary.classes)) for counts in (baseline.counts, test))
    comparable = (before > 0) & (after > 0) & ~vocabulary.excluded
    whole = Contrast(shared or test, other, vocabulary, comparable)
    checks = list(_weightless_classes(whole, comparable))
    if not whole.scored.any():
        return checks, None
    average, comparison = _averages(whole, rules, baseline.name, method)
    newcomers = _new_classes_never_found(test, (before == 0) & ~vocabulary.excluded, vocabulary)
    checks += [average, *rules.recall(whole), *_collapses(whole, rules, newcomers), *rules.precision(whole)]
    checks += rules.slices(list(_slices(shared or test, other, vocabulary, comparable)))
    return checks, comparison


def _weightless_classes(whole: Contrast, comparable: Mask) -> Iterator[Check]:
    for at in np.flatnonzero(comparable[whole.codes] & (whole.rows[1].support > 0) & ~whole.scored).tolist():
        message = f"{clipped(whole.names[at])}: all its rows weigh zero, so it cannot be compared."
        yield failed("baseline.classes", message, "Give it weight, or exclude it.", class_=whole.names[at])


def _averages(whole: Contrast, rules: Rules, baseline: str, method: str) -> tuple[Check, Comparison]:
    shifted = whole.mix_has_shifted(rules.mix_tolerance)
    score = "recall" if shifted else "f1"
    drop = whole.models.drop(score, whole.scored)
    check = rules.average(whole, score, drop)
    check.message += " The class mix has changed, so macro recall stands in for macro F1." * shifted
    return check, Comparison(
        baseline=baseline,
        paired=whole.baseline is None,
        method=method,
        rows=whole.counts.row_count,
        score="macro_recall" if shifted else "macro_f1",
        before=drop.before,
        after=drop.after,
        change=drop.after - drop.before,
        standard_error=drop.error,
        classes=sorted(whole.changes.values(), key=lambda change: change.recall_change),
    )


def _collapses(whole: Contrast, rules: Rules, newcomers: Iterator[Check]) -> list[Check]:
    at_risk = bool((whole.rows[0].hits[whole.scored] >= rules.hits_to_collapse(whole)).any())
    return [*rules.collapse(whole), *newcomers] or [
        passed("regression.collapse", "No class was lost.", binding=at_risk)
    ]


def _new_classes_never_found(test: Coded, new: Mask, vocabulary: Vocabulary) -> Iterator[Check]:
    support = test.support(len(new))
    hits = Coded({"cells": test.cells.filter(pl.col("label") == pl.col("prediction"))}).support(len(new))
    for code in np.flatnonzero(new & (support >= NOTICEABLE) & (hits == 0)).tolist():
        name = vocabulary.classes[code]
        message = f"{clipped(name)}: new since the baseline, and found in none of {plural(support[code], 'row')}."
        yield failed(
            "regression.collapse", message, "Train on it, or waive it until you have.", class_=name, observed=0
        )


def _slices(test: Coded, other: Coded | None, vocabulary: Vocabulary, comparable: Mask) -> Iterator[Contrast]:
    earlier = {name: counts for _, name, counts in other.slices()} if other else {}
    for _, name, counts in test.slices():
        if counts.totals[0] > 0 and (other is None or (name in earlier and earlier[name].totals[0] > 0)):
            yield Contrast(counts, earlier.get(name), vocabulary, comparable, name)
