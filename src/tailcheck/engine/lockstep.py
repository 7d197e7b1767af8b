"""Two tables with the same ids need no join: one is read beside the other, or else looked up in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl

from tailcheck.engine.index import Index
from tailcheck.engine.local import overlapped
from tailcheck.engine.stream import Piece, Stream

RIGHT = "right "
MOST_ROWS_HELD, MOST_BYTES_HELD = 12_000_000, 640 << 20


class OutOfStepError(Exception):
    """The ids differ, and the tables must be joined after all."""


@dataclass(frozen=True)
class Together:
    """Several counts of one pass."""

    parts: tuple[Any, ...]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def merge(self, others: Sequence[Self]) -> Self:
        return replace(
            self,
            parts=tuple(part.merge([other.parts[at] for other in others]) for at, part in enumerate(self.parts)),
        )


class Partners:
    """A table in memory, whose rows are handed out by id. Several threads may ask at once."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._rows, self._index = rows, Index(rows["id"].hash().to_numpy())
        self._is_taken = np.zeros(rows.height, bool)

    def of(self, ids: pl.Series) -> pl.DataFrame:
        places = self._index.find(ids.hash().to_numpy())
        self._is_taken[places] = True
        return _confirmed(ids, self._rows[pl.Series(places)])

    @property
    def are_all_taken(self) -> bool:
        """After as many ids as there are rows, this shows that neither table repeats one."""
        return bool(self._is_taken.all())


def _confirmed(ids: pl.Series, others: pl.DataFrame) -> pl.DataFrame:
    if ids.has_nulls() or not ids.equals(others["id"], check_dtypes=True):
        raise OutOfStepError
    return others.drop("id")


def begin_alike(left: Stream, right: Stream) -> bool:
    own, other = (next(_batches(side.needing("id").pieces), side.empty())["id"] for side in (left, right))
    return own.head(len(other)).equals(other.head(len(own)))


def looked_up(left: Stream, right: Stream) -> Stream:
    """As `side_by_side`, in any order. It also raises OutOfStepError if an id repeats, or the right table is large."""

    def batches() -> Iterator[pl.DataFrame]:
        partners, waiting = _held(right)

        def with_partners(batch: pl.DataFrame) -> pl.DataFrame:
            return batch.hstack(partners.of(batch["id"]).rename(lambda name: RIGHT + name))

        for batch in overlapped(with_partners, zip(_batches(left.pieces))):
            waiting -= batch.height
            yield batch
        if waiting or not partners.are_all_taken:
            raise OutOfStepError

    return _with_right_columns(left, right, batches)


def _held(stream: Stream) -> tuple[Partners, int]:
    frames, size = [], 0.0
    for batch in _batches(stream.pieces):
        frames.append(batch)
        if (size := size + batch.estimated_size()) > MOST_BYTES_HELD:
            raise OutOfStepError
    if not frames:
        raise OutOfStepError
    rows = pl.concat(frames, how="vertical_relaxed", rechunk=True)
    frames.clear()
    return Partners(rows), rows.height


def side_by_side(left: Stream, right: Stream) -> Stream:
    """The right table's other columns get the prefix RIGHT. Every id is compared."""

    def batches() -> Iterator[pl.DataFrame]:
        others, waiting = _batches(right.pieces), right.empty()
        for batch in _batches(left.pieces):
            while batch.height:
                if not waiting.height and not (waiting := next(others, waiting)).height:
                    raise OutOfStepError
                rows = min(batch.height, waiting.height)
                own, other, batch, waiting = batch[:rows], waiting[:rows], batch[rows:], waiting[rows:]
                yield own.hstack(_confirmed(own["id"], other).rename(lambda name: RIGHT + name))
        if waiting.height or next(others, None) is not None:
            raise OutOfStepError

    return _with_right_columns(left, right, batches)


def _with_right_columns(left: Stream, right: Stream, batches: Piece) -> Stream:
    schema = {**left.schema, **{RIGHT + name: dtype for name, dtype in right.schema.items() if name != "id"}}
    return Stream(left.name, [batches], pl.Schema(schema))


def _batches(pieces: Sequence[Piece]) -> Iterator[pl.DataFrame]:
    return (batch for batch in chain.from_iterable(piece() for piece in pieces) if batch.height)
