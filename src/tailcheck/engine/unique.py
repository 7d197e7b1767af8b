"""Find ids that are missing or repeated."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tailcheck.engine.local import Engine, progress
from tailcheck.engine.marks import Marks
from tailcheck.engine.stream import Piece, Stream, Transform, id_hashes
from tailcheck.engine.tally import M
from tailcheck.schemas.errors import InputError
from tailcheck.text.wording import listed, plural, quoted

_EXAMPLES = 3


def only_ids(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.select("id")


def read_unique(
    engine: Engine,
    stream: Stream,
    column: str,
    count: Callable[[pl.DataFrame], M],
    keep: Transform | None,
    chosen: Transform,
) -> tuple[M, Stream]:
    """`Engine.read`, in which an id that is missing or repeated among the `chosen` rows raises `ids.unique`."""
    marks = Marks(engine.size) if engine.is_local and stream.schema["id"] == pl.Int64 else None

    def kept(batch: pl.DataFrame) -> pl.DataFrame:
        batch = chosen(batch)
        unmarked = marks.mark(batch["id"]) if marks else batch["id"]
        return keep(batch) if keep else _hashed(unmarked)

    counts, keyed = engine.read(stream, count, kept)
    if (marks and marks.has_repeats) or (not (marks and marks.covers_all) and _faulty_ids(engine, keyed).height):
        real_ids = keyed if keep else engine.partition(stream, lambda batch: only_ids(chosen(batch)))
        _refuse(_faulty_ids(engine, real_ids), column)
    return counts, keyed


def _hashed(ids: pl.Series) -> pl.DataFrame:
    """Eight bytes a row. Equal hashes only suggest a repeat; the real ids must confirm it."""
    # A missing id goes in twice, so that it is looked into as a repeat is.
    return id_hashes(pl.concat([ids, ids.filter(ids.is_null())]) if ids.has_nulls() else ids).to_frame("id")


def _faulty(piece: Piece) -> pl.DataFrame:
    ids = next(piece())["id"]
    # Sorting eight-byte numbers is several times faster than building a hash table.
    ordered = np.sort((ids if ids.dtype.is_integer() and not ids.has_nulls() else ids.hash()).to_numpy())
    suspects = ids if ids.has_nulls() or (ordered[1:] == ordered[:-1]).any() else ids.clear()
    if suspects.is_empty():
        return pl.DataFrame(schema={"id": ids.dtype, "n": pl.Int64, "surplus": pl.Int64})
    counts = (
        suspects.value_counts(name="n").cast({"n": pl.Int64}).filter((pl.col("n") > 1) | pl.col("id").is_null())
    )
    surplus = (pl.col("n") - pl.col("id").is_not_null()).sum() * (pl.int_range(pl.len()) == 0)
    return counts.sort("id").with_columns(surplus=surplus).head(_EXAMPLES)


def _faulty_ids(engine: Engine, keyed: Stream) -> pl.DataFrame:
    """The first few missing or repeated ids with their rows `n`; `surplus` sums to all the rows too many."""
    progress.info("Checking the ids of %s", keyed.name)
    return pl.concat(engine.each(_faulty, keyed.needing("id").pieces), how="vertical_relaxed").sort("id")


def _refuse(faults: pl.DataFrame, column: str) -> None:
    if faults.height:
        rows = faults.head(_EXAMPLES).select(pl.col("id").cast(pl.String), "n").rows()
        examples = [f"{'no id' if id_ is None else quoted(id_)} on {plural(n, 'row')}" for id_, n in rows]
        message = f"In {column}, the id is missing or repeated on {plural(int(faults['surplus'].sum()), 'row')}: {listed(examples)}."
        remedy = "Remove the repeated rows. If this column does not identify a row, set columns.id to one that does, or false."
        raise InputError("ids.unique", message, remedy)
