"""Join predictions to labels that are kept in a table of their own."""

import polars as pl

from tailcheck.schemas.errors import InputError
from tailcheck.schemas.wording import listed, plural, quoted
from tailcheck.tables.counts import Counts
from tailcheck.tables.engine import Engine
from tailcheck.tables.ids import BOTH, ONLY_LEFT, ONLY_RIGHT, join, read_unique
from tailcheck.tables.table import RAW, Bound, Table

_ROWS_TO_TELL_A_HEADER = 20


def join_truth(engine: Engine, main: Bound, truth: Bound, predictions: Table, labels: Table) -> tuple[Table, int]:
    """The joined rows, and the number of predictions that still await a label."""
    config, by_id = main.config, "id" in predictions and "id" in labels
    _confirm_joinable(main, truth)
    _refuse_shared_header(main, truth)
    repeated = [name for name in labels.schema if name.startswith(RAW) and name in predictions]
    labels = engine.map(labels, lambda batch: batch.drop(repeated))
    sides = [
        read_unique(engine, table, bound.heading("id"), keep=_by_id)[1]
        if by_id
        else engine.read(engine.numbered(table), keep=_by_position)[1]
        for bound, table in ((main, predictions), (truth, labels))
    ]
    joined = join(engine, *sides)
    if config.data.min_labelled is not None and not joined.schema["label"].is_nested():
        # A row that waits in the truth table with an empty label is as late as one that is not there.
        waits = (pl.col("side") == BOTH) & (pl.col("label").cast(pl.String).str.strip_chars().fill_null("") == "")
        joined = engine.map(
            joined, lambda batch: batch.with_columns(side=pl.when(waits).then(ONLY_LEFT).otherwise("side"))
        )
    is_test = pl.lit(True)
    if "split" in joined:
        is_test = (pl.col("split") == config.split.value_of("test")).fill_null(True)
    found = engine.read(joined, lambda batch: _count_sides(batch.filter(is_test)))[0]["sides"]
    awaiting = _judge_matches({row["side"]: row for row in found.to_dicts()}, main, truth, by_id)
    kept = (pl.col("side") == BOTH) | ((pl.col("side") == ONLY_RIGHT) & ~is_test)
    names = {} if by_id else {"id": "row"}
    return engine.map(joined, lambda batch: _own_ids(batch.filter(kept).drop("side").rename(names))), awaiting


def _confirm_joinable(main: Bound, truth: Bound) -> None:
    # A bare list of predictions can only mean one for each row, in order.
    is_list = main.shards[0].reader.header == ("",)
    if ("id" in main) != ("id" in truth) and not is_list:
        has, lacks = (main, truth) if "id" in main else (truth, main)
        message = f"{has.source.name} has ids and {lacks.source.name} has none, so their rows cannot be matched."
        raise InputError(
            "ids.matched", message, "Give both an id column or, to match by position, set columns.id = false."
        )
    if main.config.data.min_labelled is not None and "id" not in main:
        raise InputError(
            "ids.matched", "data.min_labelled needs ids in both tables.", "Name them with columns.id."
        )


def _refuse_shared_header(main: Bound, truth: Bound) -> None:
    """Two bare lists that start with the same unusual column name would score it as a perfect class."""
    firsts = set()
    for bound, role in ((main, "prediction"), (truth, "label")):
        is_numbered = any(isinstance(role.column, int) for role in bound.roles)
        if bound.shards[0].reader.header != ("",) or is_numbered or role not in bound:
            return
        values = next(bound.table(text_ids=True).pieces[0](), pl.DataFrame(schema=[role]))[role]
        if len(values) < _ROWS_TO_TELL_A_HEADER or values.dtype.is_nested() or not values.is_unique()[0]:
            return
        firsts.add(values[0])
    if len(firsts) == 1 and firsts.isdisjoint(main.config.labels.classes or ()):
        first = quoted(str(firsts.pop()))
        message = f"{main.source.name} and {truth.source.name} both start with {first}, which occurs nowhere else."
        remedy = (
            f"If it is a header, set columns.label and columns.prediction to {first}; if a class, set both to 1."
        )
        raise InputError("table.columns", message, remedy)


def _by_id(batch: pl.DataFrame) -> pl.DataFrame:
    return batch


def _by_position(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.rename({"id": "own_id", "row": "id"}, strict=False)


def _own_ids(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.rename({"own_id": "id"}, strict=False)


def _count_sides(batch: pl.DataFrame) -> Counts:
    sides = batch.group_by("side").agg(n=pl.len().cast(pl.Int64), first_id=pl.min("id"), last_id=pl.max("id"))
    return Counts({"sides": sides})


def _judge_matches(sides: dict[int, dict[str, int]], main: Bound, truth: Bound, by_id: bool) -> int:
    def examples(side: int) -> str:
        return listed(
            [quoted(str(id_)) for id_ in dict.fromkeys(sides[side][end] for end in ("first_id", "last_id"))]
        )

    matched, unlabelled, unpredicted = (
        sides[side]["n"] if side in sides else 0 for side in (BOTH, ONLY_LEFT, ONLY_RIGHT)
    )
    predictions, labels, needed = main.source.name, truth.source.name, main.config.data.min_labelled
    if needed is not None:
        if matched < (needed - 1e-9) * (matched + unlabelled):
            message = f"Only {matched:,} of {matched + unlabelled:,} predictions have a label in {labels}, under data.min_labelled = {needed:g}."
            raise InputError("ids.matched", message, "Wait for more labels, or raise data.lag.")
        return unlabelled
    if not by_id and (unlabelled or unpredicted):
        message = (
            f"{predictions} has {plural(matched + unlabelled, 'row')} and {labels} has {matched + unpredicted:,}."
        )
        raise InputError(
            "ids.matched", message, "Without ids, rows match by position. Look for blank lines or a header."
        )
    if unpredicted:
        message = f"{predictions} has no prediction for {plural(unpredicted, 'row')} of {labels}, such as {examples(ONLY_RIGHT)}."
        raise InputError(
            "ids.matched", message, "Predict every labelled row: the missing ones may be the hard ones."
        )
    if unlabelled:
        message = f"{labels} has no label for {plural(unlabelled, 'row')} of {predictions}, such as {examples(ONLY_LEFT)}."
        raise InputError("ids.matched", message, "If labels arrive late, set data.min_labelled.")
    return 0
