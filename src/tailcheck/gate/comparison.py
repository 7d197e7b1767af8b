"""Compare a candidate with its baseline: choose the rows, apply the rules, and record the change."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tailcheck.gate.contrast import Contrast
from tailcheck.gate.outcomes import failed, passed, warned
from tailcheck.gate.pairing import NOTICEABLE, Match, check_baseline, check_classes, check_slices, match_rows
from tailcheck.gate.regression import Rules
from tailcheck.metrics.cells import Mask
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check, Comparison
from tailcheck.schemas.wording import clipped, listed, plural
from tailcheck.tables.coded import Coded
from tailcheck.tables.loaded import LoadedBaseline
from tailcheck.tables.vocabulary import Vocabulary


def compare(
    test: Coded, baseline: LoadedBaseline, vocabulary: Vocabulary, config: Config
) -> tuple[list[Check], Comparison | None]:
    assert config.regression
    faults = check_baseline(baseline, vocabulary, config)
    if any(check.status == "fail" for check in faults):
        return faults, None
    match, rules = match_rows(test, baseline, vocabulary, config.regression), Rules(config.regression, vocabulary)
    checks = [passed("baseline.present", f"The baseline is {baseline.name}."), *faults, *match.checks]
    checks += check_classes(test, baseline.counts, vocabulary) + check_slices(test, baseline.counts)
    other, weighted = None if match.shared else baseline.counts, config.columns.weight is not None
    if other and weighted and not baseline.weighted:
        message = "The candidate has weights and the baseline has none, and their rows do not pair."
        return [*checks, failed("baseline.rows", message, "Give the baseline its weights.")], None
    if other and not weighted:
        other = other.unweighted()
    before, after = (counts.support(len(vocabulary.classes)) for counts in (baseline.counts, test))
    comparable = (before > 0) & (after > 0) & ~vocabulary.excluded
    whole = Contrast(match.shared or test, other, vocabulary, comparable)
    for at in np.flatnonzero(comparable[whole.codes] & (whole.rows[1].support > 0) & ~whole.scored).tolist():
        message = f"{clipped(whole.names[at])}: all its rows weigh zero, so it cannot be compared."
        checks.append(
            failed("baseline.classes", message, "Give it weight, or exclude it.", class_=whole.names[at])
        )
    if not whole.scored.any():
        nothing = failed(
            "baseline.classes", "No class has rows to compare in both tables.", "Check labels.exclude."
        )
        return checks if any(check.status == "fail" for check in checks) else [*checks, nothing], None
    shifted = whole.mix_has_shifted(config.split.tolerance)
    score = "recall" if shifted else "f1"
    drop = whole.models.drop(score, whole.scored)
    average = rules.average(whole, score, drop)
    average.message += " The class mix has changed, so macro recall stands in for macro F1." * shifted
    collapses = [
        *rules.collapse(whole),
        *_new_classes_never_found(test, (before == 0) & ~vocabulary.excluded, vocabulary),
    ]
    at_risk = bool((whole.rows[0].hits[whole.scored] >= NOTICEABLE).any())
    checks += [
        average,
        *rules.recall(whole),
        *(collapses or [passed("regression.collapse", "No class was lost.", binding=at_risk)]),
    ]
    checks += [
        *rules.precision(whole),
        *rules.slices(list(_slices(match, test, other, vocabulary, comparable)), config.split.tolerance),
    ]
    checks += _slices_not_compared(test, other)
    return checks, Comparison(
        baseline=baseline.name,
        paired=other is None,
        method=match.method,
        rows=whole.counts.row_count,
        score="macro_recall" if shifted else "macro_f1",
        before=drop.before,
        after=drop.after,
        change=drop.after - drop.before,
        standard_error=drop.error,
        classes=sorted(whole.changes.values(), key=lambda change: change.recall_change),
    )


def _new_classes_never_found(test: Coded, new: Mask, vocabulary: Vocabulary) -> Iterator[Check]:
    support = test.support(len(new))
    hits = Coded({"cells": test.cells.filter(pl.col("label") == pl.col("prediction"))}).support(len(new))
    for code in np.flatnonzero(new & (support >= NOTICEABLE) & (hits == 0)).tolist():
        name = vocabulary.classes[code]
        message = f"{clipped(name)}: new since the baseline, and found in none of {plural(support[code], 'row')}."
        yield failed(
            "regression.collapse", message, "Train on it, or waive it until you have.", class_=name, observed=0
        )


def _slices(
    match: Match, test: Coded, other: Coded | None, vocabulary: Vocabulary, comparable: Mask
) -> Iterator[Contrast]:
    earlier = {name: counts for _, name, counts in other.slices()} if other else {}
    for _, name, counts in (match.shared or test).slices():
        if counts.totals[0] > 0 and (other is None or (name in earlier and earlier[name].totals[0] > 0)):
            yield Contrast(counts, earlier.get(name), vocabulary, comparable, name)


def _slices_not_compared(test: Coded, other: Coded | None) -> list[Check]:
    columns = sorted(set(test.slice_columns) - set(other.slice_columns)) if other else []
    message = f"Slices of {listed(columns)} were not compared: the baseline lacks them, and the rows do not pair."
    return [warned("baseline.slices", message, "Promote a run that has them.")] if columns else []
