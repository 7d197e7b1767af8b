"""Where pieces are worked on. A cluster replaces only this: the map over pieces, and the partitioning."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import polars as pl

from tailcheck.engine.partitions import Partitions, partitions_for
from tailcheck.engine.stream import Piece, Stream, Transform
from tailcheck.engine.tally import M, Tally, add

T = TypeVar("T")
progress = logging.getLogger("tailcheck.progress")

# polars spreads each call over the cores; a few calls at once fill the gaps between them.
_AT_ONCE = 2


def no_counts(batch: pl.DataFrame) -> Tally:
    return Tally(pl.DataFrame(schema={"n": pl.Int64}))


def _transformed(transform: Transform, piece: Piece) -> Piece:
    return lambda: map(transform, piece())


def overlapped(function: Callable[..., T], arguments: Iterable[Sequence[Any]]) -> Iterator[T]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        running: deque[Future[T]] = deque()
        for values in arguments:
            running.append(pool.submit(function, *values))
            if len(running) > _AT_ONCE:
                yield running.popleft().result()
        yield from (future.result() for future in running)


class Engine:
    """Works on this machine. `size` is about the rows of the largest table."""

    is_local = True

    def __init__(self, size: int, cleanup: ExitStack) -> None:
        self.size, self.partitions, self.cleanup = size, partitions_for(size), cleanup

    def sharded(self, stream: Stream) -> Stream:
        """The stream in pieces of the size that suits this engine."""
        return stream

    def each(self, function: Callable[..., T], *pieces: Sequence[Any]) -> Iterator[T]:
        """Apply the function to the first piece of each list, then to the second, and so on."""
        return overlapped(function, zip(*pieces, strict=True))

    def lazily(self, function: Callable[..., Piece], *pieces: Sequence[Any]) -> list[Piece]:
        """Like `each`, for a function that makes a piece from pieces."""
        return list(map(function, *pieces))

    def count(self, stream: Stream, count: Callable[[pl.DataFrame], M]) -> M:
        return self.read(stream, count, None)[0]

    def partition(self, stream: Stream, keep: Transform) -> Stream:
        return self.read(stream, no_counts, keep)[1]

    def read(self, stream: Stream, count: Callable[[pl.DataFrame], M], keep: Transform | None) -> tuple[M, Stream]:
        """One pass that counts the rows and, with `keep`, partitions those columns of them by their id."""
        empty = stream.empty()
        keyed = Partitions(keep(empty).schema, self.partitions, self.cleanup) if keep else None

        def work(batch: pl.DataFrame) -> M:
            if keyed and keep:
                keyed.add(keep(batch))
            return count(batch)

        def batches() -> Iterator[tuple[pl.DataFrame]]:
            rows = 0
            for batch in self.batches(stream):
                yield (batch,)
                rows += batch.height
                progress.info("Reading %s: %s rows", stream.name, f"{rows:,}")
            if not rows:
                yield (empty,)

        counts = add(overlapped(work, batches()))
        if not (keyed and keep):
            return counts, stream
        return counts, replace(stream, pieces=keyed.pieces(), schema=keep(empty).schema, partitioned=True)

    def map(self, stream: Stream, transform: Transform) -> Stream:
        schema = transform(stream.empty()).schema
        return replace(stream, pieces=self.lazily(partial(_transformed, transform), stream.pieces), schema=schema)

    def numbered(self, stream: Stream) -> Stream:
        """The stream with a column `row` that counts from 1 across all pieces."""
        if "row" in stream:
            return stream
        starts = [1]
        for rows in self.each(lambda piece: sum(batch.height for batch in piece()), stream.pieces[:-1]):
            starts.append(starts[-1] + rows)
        schema = pl.Schema({**stream.schema, "row": pl.Int64()})
        return replace(stream, pieces=self.lazily(_numbered, stream.pieces, starts), schema=schema)

    def batches(self, stream: Stream) -> Iterator[pl.DataFrame]:
        """Bring the rows to this process."""
        if stream.partitioned:
            return self.each(lambda piece: next(piece()), stream.pieces)
        return (batch for piece in stream.pieces for batch in piece())


def _numbered(piece: Piece, start: int) -> Piece:
    def batches() -> Iterator[pl.DataFrame]:
        first = start
        for batch in piece():
            yield batch.with_columns(row=pl.int_range(first, first + batch.height, dtype=pl.Int64, eager=True))
            first += batch.height

    return batches
