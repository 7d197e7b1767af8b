"""Rows that have not been read yet, in pieces that can each be read by any thread or worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import polars as pl

Piece = Callable[[], Iterator[pl.DataFrame]]
Transform = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True, kw_only=True)
class Narrowable:
    """A piece that saves work by leaving some columns `unread`."""

    unread: tuple[str, ...] = ()

    def for_workers(self, rows: int) -> Iterator[Piece]:
        """The same rows, in pieces of about this many that another machine can read."""
        raise NotImplementedError


@dataclass(frozen=True)
class Stream:
    """An `id` is a 64-bit integer in the batches where every id is one, and else text."""

    name: str
    pieces: list[Piece]
    schema: pl.Schema
    # Each piece is one partition's frame, so pieces can be made side by side.
    partitioned: bool = False

    def __contains__(self, name: str) -> bool:
        return name in self.schema

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def needing(self, *names: str) -> "Stream":
        """The same rows, where a piece may leave the other columns unread."""
        unread = tuple(name for name in self.schema if name not in names)
        pieces = [
            replace(piece, unread=unread) if isinstance(piece, Narrowable) else piece for piece in self.pieces
        ]
        return replace(self, pieces=pieces)


def holding(batches: list[pl.DataFrame]) -> Piece:
    return lambda: iter(batches)


def id_hashes(ids: pl.Series) -> pl.Series:
    """The same for 17 and "17", so that an id's type in one batch does not decide where it goes."""
    if ids.dtype != pl.String or not (is_short := ids.str.len_bytes() <= len(str(-(2**63)))).any():
        return ids.hash(seed=1)
    if (numbers := ids.cast(pl.Int64, strict=False)).null_count() == len(ids):
        return ids.hash(seed=1)
    is_number = numbers.is_not_null() & is_short
    return numbers.hash(seed=1).zip_with(is_number, ids.hash(seed=1))


def with_one_id_type(*frames: pl.DataFrame) -> list[pl.DataFrame]:
    is_mixed = len({frame.schema["id"] for frame in frames}) > 1
    return [frame.cast({"id": pl.String}) if is_mixed else frame for frame in frames]
