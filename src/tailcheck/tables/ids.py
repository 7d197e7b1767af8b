"""What is done with ids, one partition at a time: find repeats, join, and find what two tables share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from tailcheck.metrics.ordering import sorted_with_order
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.wording import listed, plural, quoted
from tailcheck.tables.counts import Counts
from tailcheck.tables.engine import Count, Engine, Transform, no_counts, progress
from tailcheck.tables.marks import Marks
from tailcheck.tables.table import Piece, Table

# Which tables a joined row came from.
BOTH, ONLY_LEFT, ONLY_RIGHT = 0, 1, 2
_EXAMPLES = 3


def only_ids(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.select("id")


def read_unique(
    engine: Engine, table: Table, column: str, count: Count = no_counts, keep: Transform | None = None
) -> tuple[Counts, Table]:
    """`Engine.read`, in which a missing or repeated id in `column` raises `ids.unique`."""
    marks = Marks(engine.size) if engine.is_local and table.schema["id"] == pl.Int64 else None

    def kept(batch: pl.DataFrame) -> pl.DataFrame:
        unmarked = marks.mark(batch["id"]) if marks else batch["id"]
        return keep(batch) if keep else _hashed(unmarked)

    counts, keyed = engine.read(table, count, kept)
    if (marks and marks.has_repeats) or (not (marks and marks.covers_all) and _faulty_ids(engine, keyed).height):
        real_ids = keyed if keep else engine.read(table, keep=only_ids)[1]
        refuse_faulty_ids(_faulty_ids(engine, real_ids), column)
    return counts, keyed


def _hashed(ids: pl.Series) -> pl.DataFrame:
    """Eight bytes a row. Equal hashes only suggest a repeat; the real ids must confirm it."""
    # A missing id goes in twice, so that it is looked into as a repeat is.
    return (pl.concat([ids, ids.filter(ids.is_null())]) if ids.has_nulls() else ids).hash().to_frame()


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


def _faulty_ids(engine: Engine, keyed: Table) -> pl.DataFrame:
    """The first few missing or repeated ids with their rows `n`; `surplus` sums to all the rows too many."""
    progress.info("Checking the ids of %s", keyed.name)
    return pl.concat(engine.each(_faulty, keyed.needing("id").pieces)).sort("id")


def refuse_faulty_ids(faults: pl.DataFrame, column: str) -> None:
    if faults.height:
        rows = faults.head(_EXAMPLES).select(pl.col("id").cast(pl.String), "n").rows()
        examples = [f"{'no id' if id_ is None else quoted(id_)} on {plural(n, 'row')}" for id_, n in rows]
        message = f"In {column}, the id is missing or repeated on {plural(int(faults['surplus'].sum()), 'row')}: {listed(examples)}."
        remedy = "Remove the repeated rows. If this column does not identify a row, set columns.id to one that does, or false."
        raise InputError("ids.unique", message, remedy)


def _joined(left: Piece, right: Piece) -> Piece:
    def batches() -> Iterator[pl.DataFrame]:
        yield _join(next(left()), next(right()))

    return batches


def _lined_up(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame | None:
    """The right table in the left one's order, if they have the same ids. Hashes find it; the ids confirm it."""
    if left.height != right.height:
        return None
    orders = [
        sorted_with_order(side["id"].hash().to_numpy(), left.height.bit_length())[1] for side in (left, right)
    ]
    partner = np.empty(left.height, dtype=np.uint32)
    partner[orders[0]] = orders[1]
    moved = right[pl.Series(partner)]
    return moved.drop("id") if moved["id"].equals(left["id"]) else None


def _join(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    # Both tables nearly always have the same ids, and two sorts then cost a fraction of a hash join.
    if (partners := _lined_up(left, right)) is not None:
        return left.hstack(partners).with_columns(side=pl.repeat(BOTH, left.height, dtype=pl.Int8, eager=True))
    marked = left.lazy().with_columns(_left=True), right.lazy().with_columns(_right=True)
    side = pl.when(pl.col("_right").is_null()).then(ONLY_LEFT).when(pl.col("_left").is_null()).then(ONLY_RIGHT)
    joined = marked[0].join(marked[1], on="id", how="full", coalesce=True)
    return joined.with_columns(side=side.otherwise(BOTH).cast(pl.Int8)).drop("_left", "_right").collect()


def join(engine: Engine, left: Table, right: Table) -> Table:
    """Every row of two partitioned tables, with its `side`."""
    schema = _join(pl.DataFrame(schema=left.schema), pl.DataFrame(schema=right.schema)).schema
    return replace(left, pieces=engine.lazily(_joined, left.pieces, right.pieces), schema=schema)


@dataclass(frozen=True)
class Overlap:
    """`leaked` of the test table's `rows` have a key that the training table has too."""

    rows: int
    leaked: int
    examples: list[str]
    row_numbers: bool
    # One of the tables has no key on any row.
    is_blank: bool
    # Row numbers whose labels agree too well for chance: the same rows after all.
    same_rows: bool = False


def _overlap(shown: str, test: Piece, train: Piece) -> tuple[int, list[str], list[tuple[int, ...]]]:
    sides = next(test()), next(train())
    leaked = sides[0].join(sides[1], on="id", how="semi")
    spans = []
    for side in sides:
        numbers = side["id"].cast(pl.Int64, strict=False)
        ends = (numbers.min(), numbers.max()) if numbers.count() else (1, 0)
        spans.append((side.height, side["id"].count(), numbers.null_count(), *ends))
    return leaked.height, leaked[shown].cast(pl.String).unique().sort().head(_EXAMPLES).to_list(), spans  # type: ignore[return-value]


def overlap(engine: Engine, test: Table, train: Table) -> Overlap:
    found = list(engine.each(partial(_overlap, "shown" if "shown" in test else "id"), test.pieces, train.pieces))
    spans = np.array([spans for _, _, spans in found], dtype=object)
    counts_up = []
    for rows, _, others, lows, highs in (spans[:, side].T for side in range(2)):
        lowest, highest = (pick(ends[rows > 0], default=-1) for pick, ends in ((min, lows), (max, highs)))
        counts_up.append(not others.sum() and lowest in (0, 1) and highest - lowest + 1 == rows.sum())
    examples = sorted(example for _, shown, _ in found for example in shown)[:_EXAMPLES]
    leaked, is_blank = sum(leaked for leaked, _, _ in found), not spans[:, :, 1].sum(axis=0).all()
    return Overlap(int(spans[:, 0, 0].sum()), leaked, examples, all(counts_up), is_blank)
