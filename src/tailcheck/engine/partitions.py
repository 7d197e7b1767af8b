"""Rows partitioned by id, on disk when they are many, so that no check needs a table to fit in memory."""

import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

import numpy as np
import polars as pl

from tailcheck.engine.stream import Narrowable, Piece, id_hashes

ROWS_PER_PARTITION = 700_000
# A key holds a row's place in its low bits, and the start of its id's hash in the rest.
_PLACE_BITS = 23
MOST_PARTITIONS = 2 ** (32 - _PLACE_BITS)
BYTES_BEFORE_SPILLING = 16 << 20


def partitions_for(size: int) -> int:
    return min(MOST_PARTITIONS, size // ROWS_PER_PARTITION + 1)


def partitioned(rows: pl.DataFrame, partitions: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """The rows of each partition that has any. One sort of 32-bit keys and a gather beat polars' `partition_by`."""
    places = np.uint32(2**_PLACE_BITS - 1)
    edges = (np.arange(partitions) * MOST_PARTITIONS // partitions << _PLACE_BITS).astype(np.uint32)
    for some in rows.iter_slices(2**_PLACE_BITS):
        keys = id_hashes(some["id"]).to_numpy().view(np.uint32)[1::2] & ~places
        keys |= np.arange(some.height, dtype=np.uint32)
        keys.sort()
        ordered, starts = some[pl.Series(keys & places)], np.searchsorted(keys, edges).tolist()
        for number, (start, end) in enumerate(pairwise([*starts, some.height])):
            if end > start:
                yield number, ordered.slice(start, end - start)


class Partitions:
    """Rows with equal ids land in the same partition of every table that has as many partitions."""

    def __init__(self, schema: pl.Schema, partitions: int, cleanup: ExitStack) -> None:
        self._empty = pl.DataFrame(schema=schema)
        # While a categorical lives, polars keeps the meaning of the codes that are spilled.
        self._anchor = pl.Series([""], dtype=pl.Categorical)
        self._coded = [name for name, dtype in schema.items() if dtype == pl.Categorical]
        self._kept: list[list[pl.DataFrame]] = [[] for _ in range(partitions)]
        self._spans: list[list[tuple[int, int]]] = [[] for _ in range(partitions)]
        self._waiting: list[pl.DataFrame] = []
        self._cleanup, self._lock = cleanup, threading.Lock()
        self._file: IO[bytes] | None = None

    def add(self, rows: pl.DataFrame) -> None:
        """Several threads may add at once; whichever fills the buffer spills it."""
        rows = rows.with_columns(pl.col(self._coded).to_physical())
        with self._lock:
            self._waiting.append(rows)
            if (
                len(self._kept) == 1
                or sum(frame.estimated_size() for frame in self._waiting) <= BYTES_BEFORE_SPILLING
            ):
                return
            full, self._waiting = self._waiting, []
            file = self._file = self._file or self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for number, part in self._split(full):
            content = part.write_ipc_stream(None, compat_level=pl.CompatLevel.newest()).getbuffer()
            with self._lock:
                self._spans[number].append((file.tell(), len(content)))
                file.write(content)

    def pieces(self) -> list[Piece]:
        """Each gives exactly one frame, which may be empty."""
        for number, part in self._split(self._waiting):
            self._kept[number].append(part)
        self._waiting = []
        return [_Partition(self, number) for number in range(len(self._kept))]

    def read(self, number: int, unread: tuple[str, ...]) -> pl.DataFrame:
        names = [name for name in self._empty.columns if name not in unread]
        places = [self._empty.columns.index(name) for name in names] if unread else None
        parts = [pl.read_ipc_stream(self._bytes(*span), columns=places) for span in self._spans[number]]
        parts += [part.select(names) for part in self._kept[number]]
        decoded = (pl.col(name).cat.to(pl.Categorical()) for name in self._coded if name in names)
        return (
            pl.concat(parts, how="vertical_relaxed", rechunk=True).with_columns(decoded) if parts else self._empty
        )

    def _split(self, frames: list[pl.DataFrame]) -> Iterable[tuple[int, pl.DataFrame]]:
        if not frames or len(self._kept) == 1:
            return [(0, frame) for frame in frames]
        return partitioned(pl.concat(frames, how="vertical_relaxed", rechunk=True), len(self._kept))

    def _bytes(self, start: int, length: int) -> bytes:
        assert self._file
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


@dataclass(frozen=True)
class _Partition(Narrowable):
    keyed: Partitions
    number: int

    def __call__(self) -> Iterator[pl.DataFrame]:
        yield self.keyed.read(self.number, self.unread)
