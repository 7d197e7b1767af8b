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

from tailcheck.tables.counts import Counts, add
from tailcheck.tables.keyed import Keyed, partitions_for
from tailcheck.tables.table import Piece, Table

T = TypeVar("T")
Count = Callable[[pl.DataFrame], Counts]
Transform = Callable[[pl.DataFrame], pl.DataFrame]
progress = logging.getLogger("tailcheck.progress")

# polars spreads each call over the cores; a few calls at once fill the gaps between them.
_AT_ONCE = 2


def no_counts(batch: pl.DataFrame) -> Counts:
    return Counts()


def _transformed(transform: Transform, piece: Piece) -> Piece:
    return lambda: map(transform, piece())


def _overlapped(function: Callable[..., T], arguments: Iterable[Sequence[Any]]) -> Iterator[T]:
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
        # Once glibc has seen a block this large freed, it reuses smaller ones and does not map each afresh.
        bytes(31 << 20)

    def sharded(self, table: Table) -> Table:
        """The table in pieces of the size that suits this engine."""
        return table

    def each(self, function: Callable[..., T], *pieces: Sequence[Any]) -> Iterator[T]:
        """Apply the function to the first piece of each list, then to the second, and so on."""
        return _overlapped(function, zip(*pieces, strict=True))

    def lazily(self, function: Callable[..., Piece], *pieces: Sequence[Any]) -> list[Piece]:
        """Like `each`, for a function that makes a piece from pieces."""
        return list(map(function, *pieces))

    def read(self, table: Table, count: Count = no_counts, keep: Transform | None = None) -> tuple[Counts, Table]:
        """One pass that counts the table and, with `keep`, partitions those columns of it by their id."""
        empty = pl.DataFrame(schema=table.schema)
        keyed = Keyed(keep(empty).schema, self.partitions, self.cleanup) if keep else None

        def work(batch: pl.DataFrame) -> Counts:
            if keyed and keep:
                keyed.add(keep(batch))
            return count(batch)

        def batches() -> Iterator[tuple[pl.DataFrame]]:
            rows = 0
            for batch in self.batches(table):
                yield (batch,)
                rows += batch.height
                progress.info("Reading %s: %s rows", table.name, f"{rows:,}")
            if not rows:
                yield (empty,)

        counts = add(_overlapped(work, batches()), table.name)
        if not (keyed and keep):
            return counts, table
        return counts, replace(table, pieces=keyed.pieces(), schema=keep(empty).schema, partitioned=True)

    def map(self, table: Table, transform: Transform) -> Table:
        schema = transform(pl.DataFrame(schema=table.schema)).schema
        return replace(table, pieces=self.lazily(partial(_transformed, transform), table.pieces), schema=schema)

    def numbered(self, table: Table) -> Table:
        """The table with a column `row` that counts from 1 across all pieces."""
        if "row" in table:
            return table
        starts = [1]
        for rows in self.each(lambda piece: sum(batch.height for batch in piece()), table.pieces[:-1]):
            starts.append(starts[-1] + rows)
        schema = pl.Schema({**table.schema, "row": pl.Int64()})
        return replace(table, pieces=self.lazily(_numbered, table.pieces, starts), schema=schema)

    def batches(self, table: Table) -> Iterator[pl.DataFrame]:
        """Bring the rows to this process."""
        if table.partitioned:
            return self.each(lambda piece: next(piece()), table.pieces)
        return (batch for piece in table.pieces for batch in piece())


def _numbered(piece: Piece, start: int) -> Piece:
    def batches() -> Iterator[pl.DataFrame]:
        first = start
        for batch in piece():
            yield batch.with_columns(row=pl.int_range(first, first + batch.height, dtype=pl.Int64, eager=True))
            first += batch.height

    return batches
