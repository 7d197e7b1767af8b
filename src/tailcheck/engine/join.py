"""The full join of two partitioned streams, one partition at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tailcheck.engine.local import Engine
from tailcheck.engine.stream import Piece, Stream, with_one_id_type
from tailcheck.metrics.hashing import mixed

# Which tables a joined row came from.
BOTH, ONLY_LEFT, ONLY_RIGHT = 0, 1, 2


def _joined(left: Piece, right: Piece) -> Piece:
    def batches() -> Iterator[pl.DataFrame]:
        yield _join(next(left()), next(right()))

    return batches


def _partners(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> NDArray[np.uint32] | None:
    """Where each left hash is on the right. Hashes that share a slot of the table are mixed and try again."""
    slots = 1 << (len(left).bit_length() + 1)
    table = np.zeros(slots, np.uint32)
    table[right.view(np.int64) & (slots - 1)] = np.arange(len(right), dtype=np.uint32)
    partners = table.take(left.view(np.int64) & (slots - 1))
    is_found = right.take(partners) == left
    is_free = np.ones(len(right), bool)
    is_free[partners[is_found]] = False
    waiting, free = np.flatnonzero(~is_found), np.flatnonzero(is_free)
    if not len(free):
        return partners
    if len(waiting) != len(free) or not is_found.any():
        return None
    if (rest := _partners(mixed(left[waiting]), mixed(right[free]))) is None:
        return None
    partners[waiting] = free[rest]
    return partners


def _lined_up(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame | None:
    """The right table in the left one's order, if they have the same ids. Hashes find it; the ids confirm it."""
    if left.height != right.height:
        return None
    if (partners := _partners(*(side["id"].hash().to_numpy() for side in (left, right)))) is None:
        return None
    moved = right[pl.Series(partners)]
    return moved.drop("id") if moved["id"].equals(left["id"]) else None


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
