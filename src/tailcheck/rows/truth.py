"""Join predictions to labels that are kept in a table of their own."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tailcheck.engine.join import BOTH, ONLY_LEFT, ONLY_RIGHT, join
from tailcheck.engine.local import Engine, no_counts
from tailcheck.engine.stream import Stream
from tailcheck.engine.tally import EXAMPLE_IDS, Tally, WithExamples, tallied
from tailcheck.engine.unique import read_unique
from tailcheck.metrics.exact import at_least
from tailcheck.rows.canonical import INSTANT, SHARED
from tailcheck.rows.roles import Role
from tailcheck.rows.table import LINE, RAW, Raw, Table
from tailcheck.schemas.conflicts import is_by_day, is_dated
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.headings import USUAL_NAMES, plain
from tailcheck.sources.formats.shard import Shard
from tailcheck.sources.spelling import texts
from tailcheck.text.wording import listed, plural, quoted

_ROWS_TO_TELL_A_HEADER = 20
_LABELLED_AT = "time of the label"
_PREDICT_ALL = "Predict every labelled row: the missing ones may be the hard ones. If the labels cover more than this run, set data.extra_labels = true."
_SCORES = ("prediction", "probabilities", "score")


@dataclass(frozen=True)
class Unmatched:
    """Predictions that await a label; labels that no prediction needs; and the other splits' predictions."""

    awaiting: int = 0
    extra_labels: int = 0
    other_splits: int = 0


def with_join_key(main: Table, truth: Table) -> tuple[Table, Table]:
    """Without an id in both, a column that both have is the key; or else, rows pair by position and must agree on it."""
    if "id" in main and "id" in truth:
        return main, truth
    tables, setting = (main, truth), main.config.columns.id
    if setting is None:
        _refuse_reordered_index(main, truth)
    spare = [_spare_columns(table) for table in tables]
    shared = [name for name in spare[0] if name in spare[1] and (setting is None or name != "id")]
    keys = [
        name
        for name in shared
        if all(_could_be_key(t.shards[0], own[name]) for t, own in zip(tables, spare, strict=True))
    ]
    key = (
        min(keys, key=lambda name: not re.search("id$|key|name|path", name), default=None)
        if setting is None
        else None
    )
    is_same_file = bool(main.source.address) and main.source.address == truth.source.address

    def bound(table: Table, own: dict[str, int]) -> Table:
        if key is None:
            agreed = [
                Role(SHARED + name, "data.truth", table.shards[0].header[own[name]], True) for name in shared[:5]
            ]
            return replace(table, roles=[*table.roles, *agreed]) if agreed and not is_same_file else table
        id_ = Role("id", "columns.id", table.shards[0].header[own[key]], True)
        return replace(table, roles=[*(role for role in table.roles if role.name != "id"), id_])

    return bound(main, spare[0]), bound(truth, spare[1])


def _refuse_reordered_index(main: Table, truth: Table) -> None:
    """pandas and R write an index with no heading. It may name the rows, or merely have been reset in one table."""
    shards = [table.shards[0] for table in (main, truth)]
    if all(shard.reader.header[0] == "" and any(shard.reader.header) for shard in shards):
        own, other = (texts(shard.sample([0], None).to_series()) for shard in shards)
        if not own.equals(other) and own.sort().equals(other.sort()):
            message = f"{main.source.name} and {truth.source.name} begin with the same index, in two orders."
            raise InputError(
                "ids.matched", message, "Join on it with --id 1, or by position with columns.id = false."
            )


def _spare_columns(table: Table) -> dict[str, int]:
    taken = {at for role in ("label", "time", *_SCORES) for at in table.binding.get(role, {}).values()}
    shard, answers = table.shards[0], {*USUAL_NAMES["label"], *USUAL_NAMES["prediction"]}
    named = {
        plain(heading): at
        for at, heading in enumerate(shard.reader.header)
        if at not in taken and not shard.types[at].is_nested()
    }
    return {name: at for name, at in named.items() if name and name not in answers}


def _could_be_key(shard: Shard, index: int) -> bool:
    values = texts(shard.sample([index], 1000).to_series())
    return (
        not values.has_nulls() and values.is_unique().all() and not values.str.contains(r"^-?\d*\.\d*[1-9]").any()
    )


def labelled_rows(main: Table, engine: Engine, *, raw: Raw | None = None) -> tuple[Stream, Unmatched]:
    """Every row that has a label, of every split."""
    predictions, truth = engine.sharded(main.stream(raw=raw)), main.truth
    if truth is None:
        return predictions, Unmatched()
    labels = engine.sharded(truth.stream(raw=raw))
    config, by_id = main.config, "id" in predictions and "id" in labels
    _confirm_joinable(main, truth)
    _refuse_shared_header(main, truth)
    repeated = [name for name in labels.schema if name.startswith((RAW, LINE)) and name in predictions]
    shared = {name: f"truth {name}" for name in labels.schema if name.startswith(SHARED)}
    twins = shared | ({INSTANT: _LABELLED_AT} if INSTANT in labels else {})
    labels = engine.map(labels, lambda batch: batch.drop(repeated).rename(twins))
    sides = [
        read_unique(engine, rows, table.heading("id"), no_counts, _whole, _whole)[1]
        if by_id
        else engine.partition(engine.numbered(rows), _by_position)
        for table, rows in ((main, predictions), (truth, labels))
    ]
    joined = join(engine, *sides)
    if config.data.min_labelled is not None and not joined.schema["label"].is_nested():
        # A row that waits in the truth table with an empty label is as late as one that is not there.
        waits = (pl.col("side") == BOTH) & (pl.col("label").cast(pl.String).str.strip_chars().fill_null("") == "")
        joined = engine.map(
            joined, lambda batch: batch.with_columns(side=pl.when(waits).then(ONLY_LEFT).otherwise("side"))
        )
    is_test = main.is_chosen(joined.schema).fill_null(True)
    by_class = config.data.min_labelled is not None and not joined.schema["prediction"].is_nested()
    found = engine.count(joined, lambda batch: _count_sides(batch.with_columns(test=is_test), by_class))
    tested = found.frame.filter("test")
    _judge_matches(
        {row["side"]: row for row in found.where(pl.col("test")).by("side").frame.to_dicts()}, main, truth, by_id
    )
    _confirm_agreement(engine, joined, shared, main)
    if INSTANT in twins:
        _confirm_days_predicted(engine, joined, is_test, main, truth)
    if by_class:
        _judge_waiting_classes(tested.filter(pl.col("side") != ONLY_RIGHT), config.data.min_labelled or 0)
    unmatched = Unmatched(
        int(tested.filter(side=ONLY_LEFT)["n"].sum()),
        int(tested.filter(side=ONLY_RIGHT)["n"].sum()),
        int(found.frame.filter(test=False, side=ONLY_LEFT)["n"].sum()),
    )
    kept = (pl.col("side") == BOTH) | ((pl.col("side") == ONLY_RIGHT) & ~is_test)
    names = {} if by_id else {"id": "row"}
    return engine.map(
        joined, lambda batch: _own_ids(batch.filter(kept).drop("side", *twins, *twins.values()).rename(names))
    ), unmatched


def _confirm_agreement(engine: Engine, joined: Stream, shared: dict[str, str], main: Table) -> None:
    def differs(name: str) -> pl.Expr:
        own, other = pl.col(name), pl.col(shared[name])
        is_close = own.cast(pl.Float64, strict=False).is_close(other.cast(pl.Float64, strict=False), rel_tol=1e-6)
        return (own.ne_missing(other) & ~is_close.fill_null(False)).sum().cast(pl.Int64)

    found = engine.count(joined, lambda batch: Tally(batch.select(map(differs, shared)))).frame if shared else ()
    for column in found:
        if column.item() and main.truth:
            message = f"{main.source.name} and {main.truth.source.name} have no key, and row for row they differ in {quoted(column.name.removeprefix(SHARED))} on {plural(column.item(), 'row')}."
            raise InputError(
                "ids.matched",
                message,
                "Put them in one order, or name the column that identifies a row with --id.",
            )


def _confirm_days_predicted(engine: Engine, joined: Stream, is_test: pl.Expr, main: Table, truth: Table) -> None:
    """Where every matched row has one time in both tables, the other labels of those days lack their predictions."""
    keys = {
        "side": pl.col("side"),
        "on": pl.col(_LABELLED_AT).dt.date(),
        "agrees": pl.col(INSTANT).eq_missing(pl.col(_LABELLED_AT)),
    }
    found = engine.count(
        joined, lambda batch: Tally(tallied(batch.filter(is_test).select(**keys), list(keys)), tuple(keys))
    ).frame
    matched = found.filter(side=BOTH)
    missing = found.filter(pl.col("on").is_in(matched["on"].implode()), side=ONLY_RIGHT)
    if missing.height and matched["agrees"].all():
        days = listed(missing["on"].sort().cast(pl.String).to_list())
        message = f"{main.source.name} has no prediction for {plural(int(missing['n'].sum()), 'row')} that {truth.source.name} has for {days}."
        raise InputError("ids.matched", message, _PREDICT_ALL)


def _confirm_joinable(main: Table, truth: Table) -> None:
    # A bare list of predictions can only mean one for each row, in order.
    is_list = main.shards[0].reader.header == ("",)
    if ("id" in main.binding) != ("id" in truth) and not is_list:
        has, lacks = (main, truth) if "id" in main.binding else (truth, main)
        message = f"{has.source.name} has ids and {lacks.source.name} has none, so their rows cannot be matched."
        raise InputError(
            "ids.matched", message, "Give both an id column or, to match by position, set columns.id = false."
        )
    if main.config.data.min_labelled is not None and "id" not in main.binding:
        raise InputError(
            "ids.matched", "data.min_labelled needs ids in both tables.", "Name them with columns.id."
        )


def _refuse_shared_header(main: Table, truth: Table) -> None:
    """Two bare lists that start with the same unusual column name would score it as a perfect class."""
    firsts = set()
    for table, role in ((main, "prediction"), (truth, "label")):
        is_numbered = any(isinstance(role.column, int) for role in table.roles)
        if table.shards[0].reader.header != ("",) or is_numbered or role not in table.binding:
            return
        values = next(table.stream().pieces[0](), pl.DataFrame(schema=[role]))[role]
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


def _whole(batch: pl.DataFrame) -> pl.DataFrame:
    return batch


def _by_position(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.rename({"id": "own_id", "row": "id"}, strict=False)


def _own_ids(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.rename({"own_id": "id"}, strict=False)


def _count_sides(batch: pl.DataFrame, by_class: bool) -> WithExamples:
    batch = batch.with_columns(predicted=texts(batch["prediction"]) if by_class else pl.lit(None, pl.String))
    keys = ("side", "test", "predicted")
    return WithExamples(tallied(batch, keys, *EXAMPLE_IDS), keys)


def _judge_waiting_classes(sides: pl.DataFrame, needed: float) -> None:
    """Labels that are late for one predicted class hide its mistakes. A small class may fall short by chance."""

    waiting = (pl.col("n") * (pl.col("side") == ONLY_LEFT)).sum()
    classes = sides.group_by("predicted").agg(pl.sum("n"), waiting=waiting).sort("predicted")
    rows, late = (classes[name].to_numpy().astype(float) for name in ("n", "waiting"))
    allowed = (1 - needed) * rows
    is_certain = (allowed >= 30) | (at_least(late, rows, 1 - needed) <= 0.01 / max(len(rows), 1))
    for at in np.flatnonzero(is_certain & (late > allowed + 1e-9)).tolist():
        message = f"Only {rows[at] - late[at]:,.0f} of {plural(rows[at], 'row')} predicted as {quoted(str(classes['predicted'][at]).strip(chr(0)))} have a label, under data.min_labelled = {needed:g}."
        raise InputError("ids.matched", message, "Wait for more labels, or raise data.lag.")


def _judge_matches(sides: dict[int, dict[str, int]], main: Table, truth: Table, by_id: bool) -> None:
    def examples(side: int) -> str:
        return listed(
            [quoted(str(id_)) for id_ in dict.fromkeys(sides[side][end] for end in ("first_id", "last_id"))]
        )

    matched, unlabelled, unpredicted = (
        sides[side]["n"] if side in sides else 0 for side in (BOTH, ONLY_LEFT, ONLY_RIGHT)
    )
    predictions, labels, needed = main.source.name, truth.source.name, main.config.data.min_labelled
    data = main.config.data
    if needed is not None and matched < (needed - 1e-9) * (matched + unlabelled):
        message = f"Only {matched:,} of {matched + unlabelled:,} predictions have a label in {labels}, under data.min_labelled = {needed:g}."
        raise InputError("ids.matched", message, "Wait for more labels, or raise data.lag.")
    if not by_id and (unlabelled or unpredicted):
        message = (
            f"{predictions} has {plural(matched + unlabelled, 'row')} and {labels} has {matched + unpredicted:,}."
        )
        raise InputError(
            "ids.matched", message, "Without ids, rows match by position. Look for blank lines or a header."
        )
    serves_other_days = is_by_day(main.config) and not is_dated(data.truth)
    if unpredicted and not (serves_other_days if data.extra_labels is None else data.extra_labels):
        message = f"{predictions} has no prediction for {plural(unpredicted, 'row')} of {labels}, such as {examples(ONLY_RIGHT)}."
        raise InputError("ids.matched", message, _PREDICT_ALL)
    if unlabelled and needed is None:
        message = f"{labels} has no label for {plural(unlabelled, 'row')} of {predictions}, such as {examples(ONLY_LEFT)}."
        raise InputError("ids.matched", message, "If labels arrive late, set data.min_labelled.")
