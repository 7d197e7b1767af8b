"""The `baseline.rows` check: the test set is pinned, and only the config can unpair a comparison."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.count.counts import Counts
from tailcheck.count.evidence import BaselineEvidence
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.engine.join import BOTH, ONLY_LEFT, ONLY_RIGHT
from tailcheck.metrics.agreement import agree_beyond_chance
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import SLACK
from tailcheck.text.wording import clipped, listed, plural
from tailcheck.validate.rules import BASELINE_ROWS

MOST_CORRECTED = 0.05
CONFIRM = "If that is meant, confirm it with `tailcheck promote --force --reason …`."
_NEW_ROWS = "If the rows are new each time, set regression.paired = false."
_KEEP_ROWS = (
    "Predict every row of the baseline: the missing ones may be the hard ones. If rows may leave the test set, "
    f"set regression.max_lost, or promote this run with --force. {_NEW_ROWS}"
)


@dataclass(frozen=True)
class Match:
    """`shared` counts the rows that both tables have, where the comparison is paired."""

    method: str
    checks: list[Check]
    shared: Counts | None = None


def match_rows(test: Counts, baseline: BaselineEvidence, vocabulary: Vocabulary, config: Config) -> Match:
    pairs = baseline.pairs
    if cause := _why_unpaired(baseline, config):
        return Match(f"unpaired, because {cause}", [_enough_rows(test, baseline.counts, cause, config)])
    assert pairs
    shared = pairs.where(pl.col("side") == BOTH)
    if baseline.pairing == "position" and not _begins_alike(pairs):
        sizes = f"{plural(baseline.counts.row_count, 'row')} against {test.row_count:,}"
        message = f"Without ids in both tables, rows pair by position, and the candidate does not begin with the baseline's labels ({sizes})."
        remedy = f"Keep the rows and their order, or give both tables ids and promote with --force. {_NEW_ROWS}"
        return Match("unpaired, because the labels differ", [BASELINE_ROWS.failed(message, remedy)])
    relabelled = list(_changed_labels(shared, vocabulary))
    edits = [*relabelled, *_changed_weights(pairs, shared)]
    checks = [*_lost_rows(pairs, shared, baseline.counts, vocabulary, config.regression_rules.max_lost), *edits]
    if not shared.row_count:
        return Match("unpaired, because no row is in both tables", checks)
    if any(check.status == "fail" for check in relabelled):
        return Match("unpaired, because the labels differ", checks)
    paired = BASELINE_ROWS.passed(f"{plural(shared.row_count, 'row')} pair by {baseline.pairing}.")
    return Match(f"paired by {baseline.pairing}", checks or [paired], shared)


def _why_unpaired(baseline: BaselineEvidence, config: Config) -> str | None:
    paired = config.regression_rules.paired
    if baseline.pairs is None:
        if config.columns.time and paired is None:
            return "columns.time chooses other rows each day"
        return "regression.paired is false" if paired is False else "counts have no rows to pair"
    # The days that two windows share are the same files, so pairing them would compare nothing that is new.
    if baseline.is_of_another_day and config.data.window:
        return "data.window has moved"
    if (
        baseline.is_of_another_day
        and paired is None
        and not _have_rows_in_common(baseline.pairs, baseline.pairing)
    ):
        return "another date has other rows"
    return None


def _begins_alike(pairs: Counts) -> bool:
    is_lost = (pl.col("side") == ONLY_RIGHT) & ~pl.col("retired")
    return pairs.rows.filter(is_lost | (pl.col("relabelled") & (pl.col("side") == BOTH))).is_empty()


def _have_rows_in_common(pairs: Counts, pairing: str | None) -> bool:
    if pairing == "position":
        return _begins_alike(pairs)
    shared = pairs.where(pl.col("side") == BOTH)
    changed = shared.count_of("relabelled")
    if not changed or shared.sets:
        return 2 * changed < shared.row_count
    # Ids may be row numbers that start again each day. Then their labels agree only by chance.
    return agree_beyond_chance(*(shared.cells.frame[name].to_numpy() for name in ("label", "baseline_label", "n")))


def _enough_rows(test: Counts, baseline: Counts, cause: str, config: Config) -> Check:
    message = f"The candidate has {plural(test.row_count, 'row')} and the baseline {baseline.row_count:,}"
    if config.data.min_rows is None and 2 * test.row_count < baseline.row_count:
        remedy = "Check that the export is complete. If so few are normal, say how many in data.min_rows."
        return BASELINE_ROWS.failed(f"{message}: under half as many.", remedy)
    return BASELINE_ROWS.passed(f"{message}. They are unpaired, because {cause}.")


def _lost_rows(
    pairs: Counts, shared: Counts, baseline: Counts, vocabulary: Vocabulary, max_lost: float
) -> Iterator[Check]:
    gone, added = pairs.where(pl.col("side") == ONLY_RIGHT), pairs.where(pl.col("side") == ONLY_LEFT).row_count
    lost = gone.count_of(~pl.col("retired"))
    if retired := gone.row_count - lost:
        yield BASELINE_ROWS.warned(f"{plural(retired, 'row')} of retired classes are gone, and are not compared.")
    if not lost:
        if added:
            yield BASELINE_ROWS.warned(
                f"{plural(added, 'row')} are new. Until a promotion, only the floors judge them."
            )
        return
    kept, missing = (part.support(len(vocabulary.classes), "baseline_label") for part in (shared, gone))
    missing *= ~vocabulary.gone
    message = f"The candidate lacks {lost:,} of the baseline's {plural(baseline.row_count, 'id')}, such as {listed(gone.example_ids())}"
    thinned = [
        f"{clipped(vocabulary.classes[code])} ({missing[code]:,.0f} of {missing[code] + kept[code]:,.0f})"
        for code in np.argsort(-missing / np.maximum(missing + kept, 1), kind="stable").tolist()
        if missing[code] > (max_lost + SLACK) * (missing[code] + kept[code])
    ]
    thinned += _thinned_slices(shared, baseline, lost, max_lost) if max_lost else []
    if thinned or lost > (max_lost + SLACK) * (lost + shared.row_count):
        yield BASELINE_ROWS.failed(
            f"{message}. Most were lost from {listed(thinned, 3) or 'rows with no class'}.", _KEEP_ROWS
        )
    else:
        yield BASELINE_ROWS.warned(
            f"{message}, within regression.max_lost. {_had_all_been_misses(shared, gone, vocabulary)}"
        )


def _thinned_slices(shared: Counts, baseline: Counts, lost: int, max_lost: float) -> Iterator[str]:
    kept = {name: counts.row_count for _, name, counts in shared.slices}
    for column, name, counts in baseline.slices:
        missing = min(lost, counts.row_count - kept.get(name, 0))
        if column in shared.slice_columns and missing > (max_lost + SLACK) * counts.row_count:
            yield f"{clipped(name)} ({missing:,} of {counts.row_count:,})"


def _had_all_been_misses(shared: Counts, gone: Counts, vocabulary: Vocabulary) -> str:
    classes = len(vocabulary.classes)
    rows = shared.support(classes) + gone.support(classes, "baseline_label")
    hits, predicted = (
        shared.support(classes, where=pl.col("label") == pl.col("prediction")),
        shared.support(classes, "prediction"),
    )
    scored = (rows > 0) & ~vocabulary.excluded
    recall, f1 = (hits[scored] / rows[scored]).mean(), (2 * hits[scored] / (rows + predicted)[scored]).mean()
    return f"Had each been a miss, macro recall would be {recall:.3f} and macro F1 {f1:.3f}."


def _changed_labels(shared: Counts, vocabulary: Vocabulary) -> Iterator[Check]:
    changed = shared.count_of("relabelled")
    if not changed:
        return
    classes = len(vocabulary.classes)
    moved = pl.col("label") != pl.col("baseline_label")
    before, taken = shared.support(classes, "baseline_label"), shared.support(classes, "baseline_label", moved)
    after, given = shared.support(classes), shared.support(classes, where=moved)
    halved = ((before >= 10) & (2 * taken >= before)) | ((after >= 10) & (2 * given >= after) & (before > 0))
    names = [clipped(vocabulary.classes[code]) for code in np.flatnonzero(halved & ~vocabulary.excluded).tolist()]
    message = f"The labels differ on {changed:,} of {plural(shared.row_count, 'shared id')}"
    if names:
        message += f", and on half or more of {listed(names)}"
    if names or changed > (MOST_CORRECTED + SLACK) * shared.row_count:
        yield BASELINE_ROWS.failed(
            f"{message}.", f"Check the labels, and use labels.map for a rename. {CONFIRM} {_NEW_ROWS}"
        )
    else:
        yield BASELINE_ROWS.warned(f"{message}. Both models are scored against the current labels.")


def reweighted_rows(pairs: Counts) -> int:
    """Paired rows whose two weights differ by another factor than most rows' do."""
    if not (pairs.weight_ratios and pairs.weight_ratios.size):
        return 0
    ratios = pairs.weight_ratios.frame
    return int(ratios.filter((pl.col("step") - ratios.sort("n", "step")["step"][-1]).abs() > 1)["n"].sum())


def _changed_weights(pairs: Counts, shared: Counts) -> Iterator[Check]:
    if changed := reweighted_rows(pairs):
        message = f"The weights differ on {changed:,} of {plural(shared.row_count, 'shared row')}."
        if changed > (MOST_CORRECTED + SLACK) * shared.row_count:
            yield BASELINE_ROWS.failed(message, f"A row must weigh the same for both models. {CONFIRM}")
        else:
            yield BASELINE_ROWS.warned(f"{message} Both models are scored with the current weights.")
