"""The other `baseline.*` checks: is the baseline sound, and does the candidate still cover what it covers?"""

from collections.abc import Iterator

import numpy as np

from tailcheck.count.counts import MISSING_SLICE, Counts
from tailcheck.count.evidence import BaselineEvidence, Evidence
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import SLACK, from_error
from tailcheck.text.wording import clipped, listed, plural, quoted
from tailcheck.validate.pairing import CONFIRM, Match, match_rows
from tailcheck.validate.rules import (
    BASELINE_CLASSES,
    BASELINE_PLAUSIBLE,
    BASELINE_PRESENT,
    BASELINE_ROWS,
    BASELINE_SLICES,
)

# Chance does not explain the absence of this many rows of a class, or of this many mistakes or rows of a slice.
NOTICEABLE, PLENTY = 5, 30
FEWEST_MISTAKES_LEFT = 0.02
_RENAME = "Use labels.map for a renamed class, and labels.exclude for a retired one."
_INCOMPLETE = "Check that its export is complete."


def check_baseline(evidence: Evidence, config: Config, *, gating: bool) -> tuple[list[Check], Match | None]:
    """The checks and, where the tables can be compared, on which rows."""
    baseline, test, vocabulary = evidence.baseline, evidence.test, evidence.vocabulary
    if baseline is None:
        return [from_error(evidence.baseline_problem)] if evidence.baseline_problem else [], None
    faults = _check_sound(baseline, vocabulary, config)
    if any(check.status == "fail" for check in faults):
        return faults, None
    match, present = (
        match_rows(test, baseline, vocabulary, config),
        BASELINE_PRESENT.passed(f"The baseline is {baseline.name}."),
    )
    if baseline.is_candidate:
        message = "The baseline and the predictions are one table, so no regression can show."
        remedy = "Correct regression.baseline, or remove it and promote a run." if gating else ""
        present = BASELINE_PRESENT.failed(message, remedy, fatal=gating)
    checks = [present, *faults, *_check_classes(test, baseline.counts, vocabulary), *match.checks]
    before, after = (counts.row_count - counts.count_of("right") for counts in (baseline.counts, test))
    checks += [
        *check_plausible(after, before * test.row_count / baseline.counts.row_count, "the baseline's"),
        *_check_slices(test, baseline.counts, match.shared, config),
    ]
    if config.columns.weight and not (match.shared or baseline.weighted):
        message = "The candidate has weights and the baseline has none, and their rows do not pair."
        return [*checks, BASELINE_ROWS.failed(message, "Give the baseline its weights.")], None
    return checks, match


def _check_sound(baseline: BaselineEvidence, vocabulary: Vocabulary, config: Config) -> list[Check]:
    """A broken baseline scores badly, and any candidate would beat it."""
    counts, least = baseline.counts, config.data.min_rows or 1
    classes = int(np.count_nonzero(counts.support(len(vocabulary.classes))))
    if not counts.row_count or (not baseline.stored and counts.row_count < least):
        message = f"The baseline has {plural(counts.row_count, 'labelled row')}, under data.min_rows = {least:,}."
        return [BASELINE_ROWS.failed(message, _INCOMPLETE)]
    if classes == 1 and len(vocabulary.used_in("label")) > 1:
        return [BASELINE_ROWS.failed("Every row of the baseline has the same label.", _INCOMPLETE)]
    labels, predicted = vocabulary.used_in("baseline_label"), vocabulary.names["baseline_prediction"]
    if labels.isdisjoint(predicted.values()):
        remedy = "If it has class numbers, list the names in labels.classes, or use labels.map."
        return [BASELINE_CLASSES.failed("No prediction of the baseline is one of its labels.", remedy)]
    somewhere = labels | vocabulary.known | vocabulary.retired
    strays = {s: name for s, name in predicted.items() if name not in somewhere and not config.labels.abstain}
    if not (rows := sum(vocabulary.spellings["baseline_prediction"][spelling] for spelling in strays)):
        return []
    # A few free-text answers are the model's own mistakes. A name that recurs is a class under another spelling.
    recurs = max(vocabulary.spellings["baseline_prediction"][spelling] for spelling in strays) >= NOTICEABLE
    is_shared = set(strays.values()) <= vocabulary.used_in("prediction")
    can_tell = (
        bool(vocabulary.declared) or "train" in vocabulary.names or (recurs and not (is_shared or baseline.stored))
    )
    message = f"The baseline predicts {listed([quoted(name) for name in sorted(strays.values())])}, which is not a known class, on {plural(rows, 'row')}."
    remedy = f"{_RENAME} To count such answers as misses, set labels.abstain = true."
    return [BASELINE_CLASSES.failed(message, remedy, fatal=can_tell and rows >= NOTICEABLE)]


def _check_classes(test: Counts, baseline: Counts, vocabulary: Vocabulary) -> list[Check]:
    before, after = (counts.support(len(vocabulary.classes)) * ~vocabulary.excluded for counts in (baseline, test))
    if not (shared := int(np.count_nonzero(before * after))):
        return [BASELINE_CLASSES.failed("The baseline and the candidate have no class in common.", _RENAME)]
    # Scaled by the classes that remain, so that a large class's absence cannot shrink its own expected rows.
    scale = max(
        test.row_count / baseline.row_count,
        test.rows_among(after > 0) / baseline.rows_among(after > 0),
    )
    new = listed(
        [quoted(vocabulary.classes[code]) for code in np.flatnonzero((after > 0) & (before == 0)).tolist()]
    )
    remedy = f"New: {new}. For a rename, map the old name to the new in labels.map; for a split, map each new name to the old, or promote with --force."
    return [
        BASELINE_CLASSES.failed(
            f"{clipped(vocabulary.classes[code])}: the baseline has {plural(before[code], 'row')} and the candidate none.",
            remedy if new else _RENAME,
            class_=vocabulary.classes[code],
        )
        for code in np.flatnonzero((after == 0) & (before * scale >= NOTICEABLE - SLACK)).tolist()
    ] or [BASELINE_CLASSES.passed(f"{plural(shared, 'class')} can be compared.")]


def check_plausible(after: float, expected: float, whose: str) -> Iterator[Check]:
    """Of mistakes. Predictions that are a copy of the labels, or a table without its wrong rows, beat any baseline."""
    if expected >= PLENTY and after < FEWEST_MISTAKES_LEFT * expected:
        message = f"The candidate has {plural(after, 'mistake')} where {whose} rate would give {expected:,.0f}."
        remedy = (
            f"Check that the labels have not leaked into the predictions, and that no rows were dropped. {CONFIRM}"
        )
        yield BASELINE_PLAUSIBLE.failed(message, remedy, observed=after, threshold=FEWEST_MISTAKES_LEFT * expected)


def _check_slices(test: Counts, baseline: Counts, shared: Counts | None, config: Config) -> Iterator[Check]:
    """A slice that has gone, or whose rows have lost their value, escapes its rules."""
    had = {name: counts.row_count for column, name, counts in baseline.slices if column in test.slice_columns}
    remedy = 'Check the export. If the slice has gone for good, waive "baseline.slices" for it.'
    for name in sorted(had.keys() - {name for _, name, _ in test.slices}):
        message = f"{clipped(name)}: the baseline has {plural(had[name], 'row')} and the candidate none."
        is_due = had[name] * test.row_count / baseline.row_count >= PLENTY and not name.endswith(MISSING_SLICE)
        yield BASELINE_SLICES.failed(message, remedy, fatal=is_due, slice=name)
    for column, name, counts in shared.slices if shared else ():
        is_gated = column in config.gate.slices and column in baseline.slice_columns
        if is_gated and name.endswith(f"={MISSING_SLICE}") and (blank := counts.row_count - had.get(name, 0)) > 0:
            message = f"{clipped(column)} is blank on {plural(blank, 'row')} that had a value in the baseline."
            yield BASELINE_SLICES.failed(message, "Check the export.", slice=name)
    if not shared and (columns := sorted(set(test.slice_columns) - set(baseline.slice_columns))):
        message = (
            f"Slices of {listed(columns)} were not compared: the baseline lacks them, and the rows do not pair."
        )
        yield BASELINE_SLICES.warned(message, "Promote a run that has them.")
