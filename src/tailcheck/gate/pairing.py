"""The `baseline.*` checks: which rows of two tables can fairly be compared."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.gate.outcomes import SLACK, failed, passed, skipped, warned
from tailcheck.metrics.cells import Mask
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.wording import clipped, listed, plural, quoted
from tailcheck.tables.coded import Coded
from tailcheck.tables.ids import BOTH, ONLY_LEFT, ONLY_RIGHT
from tailcheck.tables.loaded import LoadedBaseline
from tailcheck.tables.vocabulary import Vocabulary

SHARED_TO_PAIR = 0.9
MOST_CORRECTED = 0.05
NOTICEABLE = 5
_ROWS = "baseline.rows"
_RENAME = "Use labels.map for a renamed class, and labels.exclude for a retired one."
_PROMOTE = "If that is meant, promote this run."
_KEEP_ROWS = (
    "A model must not pass by losing its hard rows: predict them all. If they went on purpose, promote with --force;"
    " if the rows are new each time, set regression.paired = false."
)


@dataclass(frozen=True)
class Match:
    """`shared` counts the rows that both tables have, where the comparison is paired."""

    method: str
    checks: list[Check]
    shared: Coded | None = None


def match_rows(test: Coded, baseline: LoadedBaseline, vocabulary: Vocabulary, config: Config) -> Match:
    if cause := _why_not_to_pair(baseline, config):
        return Match(
            f"unpaired, because {cause}", [skipped(_ROWS, f"The comparison is unpaired, because {cause}.")]
        )
    if baseline.pairing == "id" and baseline.pairs:
        return _match_ids(baseline.pairs, vocabulary)
    pairs = baseline.pairs
    if pairs and not pairs.rows.filter(pl.col("relabelled") | (pl.col("side") != BOTH)).height:
        return Match(
            "paired by position", [passed(_ROWS, f"{plural(test.row_count, 'row')} pair by position.")], pairs
        )
    before, after = (_rows_not_retired(counts, vocabulary) for counts in (baseline.counts, test))
    method = "unpaired, because the tables have no ids in common and their labels differ"
    message = f"The baseline has {plural(before, 'row')} and the candidate {after:,}. The comparison is {method}."
    return Match(
        method,
        [failed(_ROWS, message, _KEEP_ROWS if after < before else "Give both tables ids.", fatal=after < before)],
    )


def _why_not_to_pair(baseline: LoadedBaseline, config: Config) -> str | None:
    assert config.regression
    if baseline.pairing is None:
        return "counts have no rows to pair" if config.regression.paired else "regression.paired is false"
    # The days that two windows share are the same files, so pairing them would compare nothing that is new.
    is_new = (pl.col("side") == ONLY_LEFT) | (pl.col("relabelled") & (baseline.pairing == "position"))
    if (
        config.data.window
        and baseline.is_of_another_day
        and (not baseline.pairs or baseline.pairs.rows.filter(is_new).height)
    ):
        return "data.window has moved"
    return None


def _rows_not_retired(counts: Coded, vocabulary: Vocabulary) -> int:
    retired = 0 if counts.is_multi_label else counts.support(len(vocabulary.classes))[vocabulary.gone].sum()
    return counts.row_count - int(retired)


def _match_ids(pairs: Coded, vocabulary: Vocabulary) -> Match:
    shared, gone, new = (pairs.where(pl.col("side") == side) for side in (BOTH, ONLY_RIGHT, ONLY_LEFT))
    both, added, lost = shared.row_count, new.row_count, int(gone.rows.filter(~pl.col("retired"))["n"].sum())
    counts = f"The tables share {plural(both, 'id')}; {lost:,} are only in the baseline and {added:,} only in the candidate."
    examples = f" Lost ids include {listed(gone.example_ids())}." if lost else ""
    if not both or both < (SHARED_TO_PAIR - SLACK) * (both + max(lost, added)):
        # A handful of new rows must not excuse the loss of many.
        shrunk = added * 10 < lost and both > added
        remedy = _KEEP_ROWS if shrunk else "If the rows are new each time, set regression.paired = false."
        checks = [failed(_ROWS, f"{counts} The comparison is unpaired.{examples * shrunk}", remedy, fatal=shrunk)]
        if both >= SHARED_TO_PAIR * (both + added):
            # The candidate is nearly a part of the baseline: losing more rows must not escape what losing fewer fails.
            checks += _thinned_classes(shared, gone, vocabulary)
        # Between two test sets, ids that are row numbers differ in their labels for no fault.
        damage = (check for check in _corrections(shared, vocabulary) if check.status == "fail")
        checks += [check.model_copy(update={"status": "warn"}) for check in damage]
        return Match("unpaired, because the test set has changed", checks)
    checks = _thinned_classes(shared, gone, vocabulary)
    if lost and not added:
        checks.insert(0, failed(_ROWS, counts + examples, _KEEP_ROWS))
    elif added:
        checks.append(warned(_ROWS, f"{counts} Only shared ids are compared."))
    if retired := gone.row_count - lost:
        checks.append(
            warned(
                _ROWS, f"{plural(retired, 'row')} of excluded classes are gone, and are not compared.", _PROMOTE
            )
        )
    corrections = _corrections(shared, vocabulary)
    if any(check.status == "fail" for check in corrections):
        return Match("unpaired, because the labels differ", checks + corrections)
    return Match(
        "paired by id", checks + corrections or [passed(_ROWS, f"{plural(both, 'row')} pair by id.")], shared
    )


def _thinned_classes(shared: Coded, gone: Coded, vocabulary: Vocabulary) -> list[Check]:
    kept, lost = (counts.support(len(vocabulary.classes), "baseline_label") for counts in (shared, gone))
    thinned = (lost >= NOTICEABLE) & (4 * lost >= kept + lost) & ~vocabulary.gone
    return [
        failed(
            _ROWS,
            f"{clipped(name)}: the candidate lacks {lost[code]:,.0f} of its {plural(kept[code] + lost[code], 'id')}.",
            _KEEP_ROWS,
            class_=name,
        )
        for code, name in _chosen(thinned, vocabulary)
    ]


def _corrections(shared: Coded, vocabulary: Vocabulary) -> list[Check]:
    changed = int(shared.rows.filter("relabelled")["n"].sum())
    if not changed:
        return []
    classes = len(vocabulary.classes)
    moved = Coded({"cells": shared.cells.filter(pl.col("label") != pl.col("baseline_label"))})
    before, taken = shared.support(classes, "baseline_label"), moved.support(classes, "baseline_label")
    after, given = shared.support(classes), moved.support(classes)
    damaged = (
        ((before >= 10) & (2 * taken >= before)) | ((after >= 10) & (2 * given >= after) & (before > 0))
    ) & ~vocabulary.excluded
    message = f"The labels differ on {changed:,} of {plural(shared.row_count, 'shared id')}"
    if changed <= (MOST_CORRECTED + SLACK) * shared.row_count and not damaged.any():
        return [warned(_ROWS, f"{message}. Both models are scored against the current labels.")]
    classes_hit = listed([clipped(name) for _, name in _chosen(damaged, vocabulary)])
    remedy = "Check the labels, and use labels.map for a rename. If the ids are row numbers, set regression.paired = false."
    return [failed(_ROWS, f"{message}{f', and on half or more of {classes_hit}' * bool(classes_hit)}.", remedy)]


def check_baseline(baseline: LoadedBaseline, vocabulary: Vocabulary, config: Config) -> list[Check]:
    """A broken baseline scores badly, and any candidate would beat it."""
    counts, checks = baseline.counts, []
    classes = int(np.count_nonzero(counts.support(len(vocabulary.classes))))
    if not counts.row_count or (not baseline.stored and counts.row_count < config.data.min_rows):
        message = f"The baseline has {plural(counts.row_count, 'labelled row')}, under data.min_rows = {config.data.min_rows:,}."
        return [failed(_ROWS, message, "Check that its export is complete.")]
    if classes == 1 and len(vocabulary.used_in("label")) > 1:
        return [
            failed(_ROWS, "Every row of the baseline has the same label.", "Check that its export is complete.")
        ]
    labels, predicted = vocabulary.used_in("baseline_label"), vocabulary.names["baseline_prediction"]
    if labels.isdisjoint(predicted.values()):
        remedy = "If it has class numbers, list the names in labels.classes, or use labels.map."
        return [failed("baseline.classes", "No prediction of the baseline is one of its labels.", remedy)]
    classes_somewhere = labels | vocabulary.known | vocabulary.retired
    strays = {
        s: name for s, name in predicted.items() if name not in classes_somewhere and not config.labels.abstain
    }
    if rows := sum(vocabulary.spellings["baseline_prediction"][spelling] for spelling in strays):
        can_tell = bool(vocabulary.declared) or "train" in vocabulary.names
        message = f"The baseline predicts {listed([quoted(name) for name in sorted(strays.values())])}, which is no known class, on {plural(rows, 'row')}."
        checks.append(failed("baseline.classes", message, _RENAME, fatal=can_tell and rows >= NOTICEABLE))
    return checks


def check_classes(test: Coded, baseline: Coded, vocabulary: Vocabulary) -> list[Check]:
    before, after = (counts.support(len(vocabulary.classes)) * ~vocabulary.excluded for counts in (baseline, test))
    if not (shared := int(np.count_nonzero(before * after))):
        return [failed("baseline.classes", "The baseline and the candidate have no class in common.", _RENAME)]
    # Scaled by the classes that remain, so that a large class's absence cannot shrink its own expected rows.
    scale = max(
        test.row_count / baseline.row_count,
        after.sum() / before[after > 0].sum() if not test.is_multi_label else 0,
    )
    return [
        failed(
            "baseline.classes",
            f"{clipped(name)}: the baseline has {plural(before[code], 'row')} and the candidate none.",
            _RENAME,
            class_=name,
        )
        for code, name in _chosen((after == 0) & (before * scale >= NOTICEABLE - SLACK), vocabulary)
    ] or [passed("baseline.classes", f"{plural(shared, 'class')} can be compared.")]


def check_slices(test: Coded, baseline: Coded) -> list[Check]:
    had = {name: counts.row_count for column, name, counts in baseline.slices() if column in test.slice_columns}
    lacking = had.keys() - {name for _, name, _ in test.slices()}
    return [
        warned(
            "baseline.slices",
            f"{clipped(name)}: the baseline has {plural(had[name], 'row')} and the candidate none.",
            "Check the export.",
            slice=name,
        )
        for name in sorted(lacking)
    ]


def _chosen(mask: Mask, vocabulary: Vocabulary) -> list[tuple[int, str]]:
    return [(code, vocabulary.classes[code]) for code in np.flatnonzero(mask).tolist()]
