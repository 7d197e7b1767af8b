"""The full join of two partitioned streams, one partition at a time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from tailcheck.engine.local import Engine
from tailcheck.engine.lockstep import OutOfStepError, Partners
from tailcheck.engine.stream import Piece, Stream, with_one_id_type

# Which tables a joined row came from.
BOTH, ONLY_LEFT, ONLY_RIGHT = 0, 1, 2


def _joined(left: Piece, right: Piece) -> Piece:
    def batches() -> Iterator[pl.DataFrame]:
        yield _join(next(left()), next(right()))

    return batches


def _lined_up(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame | None:
    """The right table in the left one's order, if they have the same ids."""
    if left.height != right.height or not left.height:
        return None
    with suppress(OutOfStepError):
        rows = (partners := Partners(right)).of(left["id"])
        return rows if partners.are_all_taken else None
    return None


def _join(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    left, right = with_one_id_type(left, right)
    # Both tables nearly always have the same ids, and lining them up costs a fraction of a full join.
    if (partners := _lined_up(left, right)) is not None:
        return left.hstack(partners).with_columns(side=pl.repeat(BOTH, left.height, dtype=pl.Int8, eager=True))
    marked = left.lazy().with_columns(_left=True), right.lazy().with_columns(_right=True)
    side = pl.when(pl.col("_right").is_null()).then(ONLY_LEFT).when(pl.col("_left").is_null()).then(ONLY_RIGHT)
    joined = marked[0].join(marked[1], on="id", how="full", coalesce=True)
    return joined.with_columns(side=side.otherwise(BOTH).cast(pl.Int8)).drop("_left", "_right").collect()


def join(engine: Engine, left: Stream, right: Stream) -> Stream:
    """Every row of two partitioned tables, with its `side`."""
    schema = _join(left.empty(), right.empty()).schema
    return replace(left, pieces=engine.lazily(_joined, left.pieces, right.pieces), schema=schema)
