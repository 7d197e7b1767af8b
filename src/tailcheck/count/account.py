"""What became of every row of a table, and the faults that show only once all are counted."""

from typing import Any

import polars as pl

from tailcheck.count.counts import Counts
from tailcheck.count.evidence import ColumnFacts
from tailcheck.count.parts import Extremes
from tailcheck.engine.local import Engine
from tailcheck.engine.stream import Stream
from tailcheck.rows.roles import COUNT_NAMES
from tailcheck.rows.table import CLASS_COLUMNS, Table, first_rows
from tailcheck.rows.truth import Unmatched
from tailcheck.schemas.config import Split
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.headings import plain
from tailcheck.text.wording import listed, plural, quoted


def left_out(spelled: Counts, labelled: Counts, unmatched: Unmatched, table: Table) -> dict[str, int]:
    counted = (spelled.sets or spelled.cells).frame["n"].clip(0).sum()
    others = {
        value: rows for value, rows in _splits(spelled).items() if value != table.config.split.value_of("test")
    }
    reasons = {
        "of other days": 0 if table.source.database else sum(shard.other_days for shard in table.source.shards),
        "unlabelled": int(counted) - labelled.row_count,
        "awaiting a label": unmatched.awaiting,
        "labelled but not predicted": unmatched.extra_labels,
        "unlabelled and not selected": unmatched.other_splits,
        "outside data.where": int(spelled.splits.frame.filter(~pl.col("kept"))["n"].sum())
        if "kept" in table and spelled.splits
        else 0,
        **{f"in split {quoted(value)}": others[value] for value in sorted(others)},
    }
    return {reason: rows for reason, rows in reasons.items() if rows}


def _splits(counts: Counts) -> dict[Any, int]:
    if not (counts.splits and "split" in counts.splits.keys):
        return {}
    kept = counts.splits.where(pl.col("kept")) if "kept" in counts.splits.keys else counts.splits
    return dict(kept.frame.select("split", "n").rows())


def confirm_usable(table: Table, counts: Counts) -> None:
    """Raises unless the table has rows of its split, and is what it was read as."""
    if table.part == "test":
        _confirm_splits(table, _splits(counts))
    rows = (counts.sets or counts.cells).frame
    if rows.is_empty() and not (table.part == "train" and table.config.data.train is None):
        kind = "training rows" if table.part == "train" else "rows"
        kind += f" where {table.config.data.where}" if "kept" in table else ""
        raise InputError("table.rows", f"{table.source.name} has no {kind}.", "Check the export.")
    if not (counts.sets or table.is_precounted or table.config.columns.count is False) and rows["n"].max() == 1:
        _refuse_if_counted_elsewhere(table, rows.height)


def _confirm_splits(table: Table, splits: dict[Any, int]) -> None:
    settings, has_training = table.config.split, table.config.data.train is not None
    test, train = settings.value_of("test"), settings.value_of("train")
    if "split" not in table:
        if test != Split().test or (train != Split().train and not has_training):
            message = f"The config names a value of the split column, and {table.source.name} has no such column."
            raise InputError("table.columns", message, "Name it with columns.split.")
        return
    if blank := splits.get(None):
        examples = listed(first_rows(table.owner("split"), "split", lambda values: values.is_null()))
        message = f"The split is blank on {plural(blank, 'row')} in {table.heading('split')}{f': {examples}' if examples else ''}."
        raise InputError("values.valid", message, "Say of every row whether it is for training or testing.")
    for key, value in (("test", test), ("train", train)):
        is_needed = key == "test" or (value != Split().train and not has_training and len(splits) > 1)
        if splits and value not in splits and is_needed:
            message = f"No row has {quoted(value)} in {table.heading('split')}, which holds {listed(sorted(map(quoted, splits)))}."
            raise InputError("table.rows", message, f"Set split.{key} to one of those, or columns.split = false.")


def _refuse_if_counted_elsewhere(table: Table, cells: int) -> None:
    """No row repeats. A table of counts read as rows would give every cell of its confusion matrix the same weight."""
    name, column = table.source.name, table.config.columns.count
    if column and "id" not in table and cells > 1:
        message = f"{name} looks counted, as no row repeats, and lacks the column of columns.count."
        raise InputError("table.columns", message, f"Name its counts {quoted(str(column))} too.")
    for index, heading in enumerate(table.shards[0].header):
        if plain(heading) in (COUNT_NAMES[:1] if "id" in table else COUNT_NAMES) and index not in table.used:
            message = f"{name} looks counted already: it has a column {quoted(heading)}, and no row repeats."
            raise InputError(
                "table.columns", message, f"Set columns.count = {quoted(heading)}, or false if it is not a count."
            )


def digest_of_rows(engine: Engine, rows: Stream) -> str:
    """The same in any order of the rows, within one version of polars."""

    def total(batch: pl.DataFrame) -> int:
        sides = [
            side if side.dtype.is_nested() else side.cast(pl.String) for side in batch["id", "label", "prediction"]
        ]
        return int(pl.DataFrame(sides).hash_rows().to_numpy().sum())

    return f"rows:{sum(engine.each(lambda piece: sum(map(total, piece())), rows.pieces)) % 2**64:016x}"


def facts_of(table: Table, extremes: Extremes) -> dict[str, ColumnFacts]:
    prefix = "" if table.part == "test" else f"{table.part}_"
    scores = next((role for role in ("probabilities", "score") if role in table), "prediction")
    columns = {name: (own, own if own in table else scores) for own, name in CLASS_COLUMNS[table.part].items()}
    columns |= {prefix + own: (own, own) for own in ("n", "weight")}
    must_sum = scores == "probabilities" and not table.is_multi_label
    columns |= {
        prefix + own: (own, scores) for own in ("probabilities", "sum")[: 1 + must_sum] if scores != "prediction"
    }
    return {
        name: ColumnFacts(
            table.part,
            role,
            table.heading(role),
            table.owner(role).source.name,
            "" not in table.owner(role).binding[role],
            extremes.spans.get("score" if (role, own) == ("score", "probabilities") else own),
            extremes.spans.get(f"{own} sizes"),
        )
        for name, (own, role) in columns.items()
        if role in table
    }
