"""The `labels.*` checks, on the distinct spellings of every table."""

from collections import defaultdict
from functools import partial
from itertools import groupby

import pandera.polars as pa
import polars as pl

from tailcheck.count.evidence import Evidence
from tailcheck.count.vocabulary import PREDICTED, Vocabulary, as_whole
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.tables import class_column, violations
from tailcheck.sources.spelling import texts
from tailcheck.text.wording import listed, nearest, plural, quoted
from tailcheck.validate.hints import likely_mistake
from tailcheck.validate.names import check_named_classes
from tailcheck.validate.rules import (
    BASELINE_CLASSES,
    LABELS_AMBIGUOUS,
    LABELS_MISSING,
    LABELS_UNKNOWN,
    TABLE_ROWS,
    Locate,
    about,
)
from tailcheck.validate.shapes import check_shapes
from tailcheck.validate.suspects import check_suspects

MOST_STRAYS = 10_000
_SPELLINGS = {"spelling": pl.String, "name": pl.String, "n": pl.Int64}
_PASSES = {
    LABELS_MISSING: "Every row has its label and its prediction.",
    LABELS_UNKNOWN: "Every label and prediction is a known class.",
    LABELS_AMBIGUOUS: "No two classes differ only in letter case.",
}


def check_labels(evidence: Evidence, config: Config, locate: Locate) -> list[Check]:
    vocabulary, checks = evidence.vocabulary, []
    spellings = {column: _spellings(column, vocabulary) for column in vocabulary.spellings}
    explanations = {"not_nullable": _missing, "not a list in text": _written_out_lists, "known class": _unknown}

    def place(column: str, rows: pl.DataFrame) -> str:
        if (facts := evidence.columns.get(column)) is None:
            return "the baseline"
        examples = locate(facts, partial(_holds, rows["spelling"].head(1000).to_list()))
        return f"{facts.heading} ({', '.join(examples)})" if examples else facts.heading

    for column, table in spellings.items():
        may_abstain = config.labels.abstain and column in PREDICTED
        # A baseline may have classes that are gone: `baseline.classes` judges those.
        known = vocabulary.known if column in ("label", "prediction", "train") and not may_abstain else None
        broken = violations(pa.DataFrameSchema({"name": class_column(known, nullable=may_abstain)}), table)
        for fault, rows in broken.items():
            rows = rows.sort("n", "spelling", descending=[True, False])
            check = explanations[fault](column, rows, place(column, rows), evidence)
            checks.append(about(evidence.columns.get(column), check, BASELINE_CLASSES))
    if clashing := _clashing(vocabulary):
        found = [
            (column, table.filter(pl.col("name").is_in(clashing)).sort("n", "spelling").head(1))
            for column, table in spellings.items()
        ]
        rarest = min((pair for pair in found if pair[1].height), key=lambda pair: (pair[1]["n"][0], pair[0]))
        checks.append(_ambiguous(clashing, place(*rarest)))
    checks += _numbers_spelled_twice(evidence) + check_named_classes(vocabulary, config) + check_shapes(evidence)
    checks += check_suspects(evidence) if all(check.status != "fail" for check in checks) else ()
    return checks + [
        rule.passed(text) for rule, text in _PASSES.items() if all(check.id != rule.id for check in checks)
    ]


def _spellings(column: str, vocabulary: Vocabulary) -> pl.DataFrame:
    """One row for each distinct value, with the class that it names and its rows."""
    counts = vocabulary.spellings[column]
    kept = [spelling for spelling in counts if not vocabulary.is_marker(column, spelling)]
    names = [None if spelling is None else vocabulary.names[column].get(spelling) for spelling in kept]
    return pl.DataFrame([kept, names, [counts[spelling] for spelling in kept]], _SPELLINGS, orient="col")


def _clashing(vocabulary: Vocabulary) -> list[str]:
    groups = defaultdict(set)
    for name in vocabulary.used_in(*vocabulary.names) | set(vocabulary.declared):
        groups[name.casefold()].add(name)
    # A class that is both a label and a prediction is meant: "C" and "c" in character recognition.
    meant = vocabulary.used_in("label") & vocabulary.used_in("prediction")
    return [
        name
        for names in groups.values()
        if len(names) > 1
        and names & vocabulary.known
        and not (names <= meant or names <= set(vocabulary.declared))
        for name in names
    ]


def _holds(spellings: list[str | None], values: pl.Series) -> pl.Series:
    if values.dtype == pl.List:
        members = [spelling for spelling in spellings if spelling]
        return (
            values.list.eval(pl.element().is_in(members) | (pl.element().is_null() & (None in spellings)))
            .list.any()
            .fill_null(None in spellings)
        )
    return texts(values).is_in(spellings, nulls_equal=True) if not values.dtype.is_nested() else values.is_null()


def _with_counts(rows: pl.DataFrame) -> str:
    return listed(
        [f"{quoted(name)} ({plural(n, 'row')})" for name, n in rows.select("name", "n").head(3).rows()]
        + [""] * (rows.height - 3),
        3,
    )


def _missing(column: str, rows: pl.DataFrame, place: str, evidence: Evidence) -> Check:
    what, remedy = "label", 'Label those rows, or leave them out with labels.unlabelled = [""].'
    if column in PREDICTED:
        what, remedy = "prediction", "Fill them in, or set labels.abstain = true to count them as misses."
    return LABELS_MISSING.failed(
        f"The {what} is missing on {plural(int(rows['n'].sum()), 'row')} in {place}.", remedy
    )


def _written_out_lists(column: str, rows: pl.DataFrame, place: str, evidence: Evidence) -> Check:
    message = f"Lists are written out as text in {place}, such as {rows['name'][0][:60]}."
    return LABELS_AMBIGUOUS.failed(message, 'If rows have several labels, set labels.separator = ",".')


def _unknown(column: str, rows: pl.DataFrame, place: str, evidence: Evidence) -> Check:
    vocabulary = evidence.vocabulary
    strays, known = rows["name"].to_list(), sorted(vocabulary.known)
    none_known = column in PREDICTED and len(set(strays)) == len(vocabulary.used_in(column))
    hint, is_mistake = likely_mistake(strays, known, none_known) if column in PREDICTED else ("", False)
    if not known:
        return TABLE_ROWS.failed(f"{evidence.name} has no labelled rows.", "Check labels.unlabelled.")
    message = f"{_with_counts(rows)} in {place} {'is not a known class' if rows.height == 1 else 'are not known classes'}."
    remedy = hint or f"{nearest(strays[0], known)}Correct the table, or use labels.map or labels.classes."
    can_tell = bool(vocabulary.declared) or evidence.train is not None
    # Each stray would be scored as a class of its own.
    if len(strays) > max(MOST_STRAYS, len(known)):
        is_mistake, remedy = (
            True,
            hint or "Name the right column, or set labels.abstain = true to count them as misses.",
        )
    if can_tell or none_known or is_mistake:
        return LABELS_UNKNOWN.failed(f"No prediction is a label: {message}" if none_known else message, remedy)
    return LABELS_UNKNOWN.warned(f"{message} Such predictions are scored as wrong.", remedy)


def _ambiguous(clashing: list[str], place: str) -> Check:
    groups = groupby(sorted(clashing, key=lambda name: (name.casefold(), name)), str.casefold)
    clashes = [" / ".join(map(quoted, names)) for _, names in groups]
    message = f"Some classes differ only in letter case: {listed(clashes, 3)}. See {place}."
    return LABELS_AMBIGUOUS.failed(
        message,
        "Set labels.ignore_case = true, or list both in labels.classes if they differ.",
    )


def _numbers_spelled_twice(evidence: Evidence) -> list[Check]:
    """They stay two classes, because "1" and "1.0" could be versions; far more often an export has changed type."""
    names = evidence.vocabulary.used_in("label", "prediction") - set(evidence.vocabulary.declared)
    twins = sorted(name for name in names if as_whole(name) != name and as_whole(name) in names)
    if not twins:
        return []
    message = f"These are scored as two classes each: {listed([f'{quoted(as_whole(n))} / {quoted(n)}' for n in twins], 3)}."
    remedy = f"If they are one, write them alike, or set labels.map = {{ {quoted(twins[0])} = {quoted(as_whole(twins[0]))} }}."
    return [LABELS_AMBIGUOUS.warned(message, remedy)]
