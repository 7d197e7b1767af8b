"""The `labels.*` checks, on the distinct spellings of every table."""

from collections import defaultdict
from functools import partial

import polars as pl

from tailcheck.gate.hints import likely_mistake
from tailcheck.gate.names import check_named_classes
from tailcheck.gate.outcomes import about, failed, passed, warned
from tailcheck.gate.shapes import check_shapes
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.rules import violations
from tailcheck.schemas.tables import LABELS
from tailcheck.schemas.wording import listed, nearest, plural, quoted
from tailcheck.tables.canonical import texts
from tailcheck.tables.loaded import Loaded
from tailcheck.tables.vocabulary import PREDICTED, Vocabulary, as_whole

_SPELLINGS = pl.Schema(
    {"column": pl.String(), "spelling": pl.String(), "name": pl.String(), "n": pl.Int64()}
    | dict.fromkeys(["known", "may_abstain", "clashes"], pl.Boolean())
)
MOST_STRAYS = 10_000
_PASSES = {
    "labels.missing": "Every row has its label and its prediction.",
    "labels.unknown": "Every label and prediction is a known class.",
    "labels.ambiguous": "No two classes differ only in letter case.",
}


def check_labels(loaded: Loaded, config: Config) -> list[Check]:
    broken = violations(LABELS, _spellings(loaded.vocabulary, config))
    checks = []
    for rule, explain in (("present", _missing), ("scalar", _written_out_lists), ("known", _unknown)):
        by_column = (
            broken[rule].sort("n", "spelling", descending=[True, False]).partition_by("column")
            if rule in broken
            else []
        )
        checks += [
            about(rows["column"][0], explain(rows, loaded, config), "baseline.classes") for rows in by_column
        ]
    if "distinct" in broken:
        checks.append(_ambiguous(broken["distinct"], loaded))
    checks += (
        _numbers_spelled_twice(loaded) + check_named_classes(loaded.vocabulary, config) + check_shapes(loaded)
    )
    return checks + [
        passed(key, text) for key, text in _PASSES.items() if all(check.id != key for check in checks)
    ]


def _spellings(vocabulary: Vocabulary, config: Config) -> pl.DataFrame:
    clashing, frames = _clashing(vocabulary), [pl.DataFrame(schema=_SPELLINGS)]
    for column, counts in vocabulary.spellings.items():
        kept = [spelling for spelling in counts if not vocabulary.is_marker(column, spelling)]
        names = [vocabulary.names[column].get(spelling) for spelling in kept]  # type: ignore[arg-type]
        # A baseline may have classes that are gone: `baseline.classes` judges those.
        known = vocabulary.known if column in ("label", "prediction", "train") else vocabulary.used_in(column)
        columns = {"column": [column] * len(kept), "spelling": kept, "name": names, "n": [counts[s] for s in kept]}
        flags = {
            "known": pl.col("name").is_in(list(known)),
            "clashes": pl.col("name").is_in(clashing).fill_null(False),
        }
        frame = pl.DataFrame(columns, {name: _SPELLINGS[name] for name in columns})
        frame = frame.with_columns(**flags, may_abstain=config.labels.abstain and column in PREDICTED)
        frames.append(frame.select(_SPELLINGS.names()))
    return pl.concat(frames)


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


def _place(rows: pl.DataFrame, loaded: Loaded) -> str:
    """The column, and the first rows that hold these spellings."""
    origin = loaded.origins.get(rows["column"][0])
    if origin is None:
        return "the baseline"
    examples = origin.rows_where(partial(_holds, rows["spelling"].head(1000).to_list()))
    return f"{origin} ({', '.join(examples)})" if examples else str(origin)


def _with_counts(rows: pl.DataFrame) -> str:
    return listed(
        [f"{quoted(name)} ({plural(n, 'row')})" for name, n in rows.select("name", "n").head(3).rows()]
        + [""] * (rows.height - 3),
        3,
    )


def _missing(rows: pl.DataFrame, loaded: Loaded, config: Config) -> Check:
    is_prediction = rows["column"][0] in PREDICTED
    remedy = "Fill them in, or set labels.abstain = true to count them as misses."
    if not is_prediction:
        remedy = 'Label those rows, or leave them out with labels.unlabelled = [""].'
    what = "prediction" if is_prediction else "label"
    return failed(
        "labels.missing",
        f"The {what} is missing on {plural(int(rows['n'].sum()), 'row')} in {_place(rows, loaded)}.",
        remedy,
    )


def _written_out_lists(rows: pl.DataFrame, loaded: Loaded, config: Config) -> Check:
    message = f"Lists are written out as text in {_place(rows, loaded)}, such as {rows['name'][0][:60]}."
    return failed("labels.ambiguous", message, 'If rows have several labels, set labels.separator = ",".')


def _unknown(rows: pl.DataFrame, loaded: Loaded, config: Config) -> Check:
    vocabulary, column = loaded.vocabulary, rows["column"][0]
    strays, known = rows["name"].to_list(), sorted(vocabulary.known)
    none_known = column in PREDICTED and len(set(strays)) == len(vocabulary.used_in(column))
    hint, is_mistake = likely_mistake(strays, known, none_known) if column in PREDICTED else ("", False)
    if not known:
        return failed("table.rows", f"{loaded.table.name} has no labelled rows.", "Check labels.unlabelled.")
    message = f"{_with_counts(rows)} in {_place(rows, loaded)} {'is no known class' if rows.height == 1 else 'are no known classes'}."
    remedy = hint or f"{nearest(strays[0], known)}Correct the table, or use labels.map or labels.classes."
    can_tell = bool(vocabulary.declared) or loaded.train is not None
    # Each stray would be scored as a class of its own.
    if len(strays) > max(MOST_STRAYS, len(known)):
        is_mistake, remedy = (
            True,
            hint or "Name the right column, or set labels.abstain = true to count them as misses.",
        )
    if can_tell or none_known or is_mistake:
        return failed("labels.unknown", f"No prediction is a label: {message}" if none_known else message, remedy)
    return warned("labels.unknown", f"{message} Such predictions are scored as wrong.", remedy)


def _ambiguous(rows: pl.DataFrame, loaded: Loaded) -> Check:
    groups = defaultdict(set)
    for name in [*rows["name"], *loaded.vocabulary.declared]:
        groups[name.casefold()].add(name)
    clashes = sorted(" / ".join(map(quoted, sorted(names))) for names in groups.values() if len(names) > 1)
    rarest = rows.sort("n", "column", "spelling").head(1)
    message = f"Some classes differ only in letter case: {listed(clashes, 3)}. See {_place(rarest, loaded)}."
    return failed(
        "labels.ambiguous",
        message,
        "Set labels.ignore_case = true, or list both in labels.classes if they differ.",
    )


def _numbers_spelled_twice(loaded: Loaded) -> list[Check]:
    """They stay two classes, because "1" and "1.0" could be versions; far more often an export has changed type."""
    names = loaded.vocabulary.used_in("label", "prediction") - set(loaded.vocabulary.declared)
    twins = sorted(name for name in names if as_whole(name) != name and as_whole(name) in names)
    if not twins:
        return []
    message = f"These are scored as two classes each: {listed([f'{quoted(as_whole(n))} / {quoted(n)}' for n in twins], 3)}."
    remedy = f"If they are one, write them alike, or set labels.map = {{ {quoted(twins[0])} = {quoted(as_whole(twins[0]))} }}."
    return [warned("labels.ambiguous", message, remedy)]
