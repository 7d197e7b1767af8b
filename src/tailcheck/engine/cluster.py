"""The same work on a Dask cluster: Dask maps over the pieces, and shuffles them by id."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any, cast

import dask
import dask.dataframe
import distributed
import polars as pl
from dask.delayed import Delayed, delayed

from tailcheck.engine.local import Engine, T, progress
from tailcheck.engine.partitions import partitioned
from tailcheck.engine.stream import Narrowable, Piece, Stream, Transform, holding
from tailcheck.engine.tally import M, add
from tailcheck.schemas.errors import UnavailableError
from tailcheck.sources.remote import scrubbed, with_environment
from tailcheck.text.secrets import masked

ROWS_PER_SHARD = 2_000_000
SECONDS_TO_CONNECT = 10
SECONDS_WITHOUT_WORKERS = 60


class Cluster(Engine):
    """Pieces are either plain, or Dask's delayed promises of them."""

    is_local = False

    def __init__(self, address: str, size: int, cleanup: ExitStack) -> None:
        super().__init__(size, cleanup)
        self._address = address
        with self._reachable():
            client = distributed.Client(
                with_environment(address), timeout=SECONDS_TO_CONNECT, set_as_default=False
            )
        self._client = cleanup.enter_context(client)
        if others := set(client.run(lambda: pl.__version__).values()) - {pl.__version__}:
            # Hashes may change between versions, and equal ids would then miss each other.
            raise UnavailableError(f"Workers have polars {', '.join(others)}, and need {pl.__version__} as here.")

    def sharded(self, stream: Stream) -> Stream:
        scans = cast("list[Narrowable]", stream.pieces)
        return replace(
            stream, pieces=[part for scan in scans for part in scan.for_workers(ROWS_PER_SHARD)] or [holding([])]
        )

    def each(self, function: Callable[..., T], *pieces: Sequence[Any]) -> Iterator[T]:
        futures = self._client.compute(self.lazily(function, *pieces))  # type: ignore[arg-type]
        for done, future in enumerate(futures):
            progress.info("On the cluster: %s of %s shards", done, len(futures))
            with self._reachable():
                while not _finishes(future):
                    self._client.wait_for_workers(1, timeout=SECONDS_WITHOUT_WORKERS)
                value = future.result()
            future.release()
            yield value

    def lazily(self, function: Callable[..., Piece], *pieces: Sequence[Any]) -> list[Piece]:
        task = delayed(function, pure=False)
        return [task(*map(_opaque, arguments)) for arguments in zip(*pieces, strict=True)]

    def read(self, stream: Stream, count: Callable[[pl.DataFrame], M], keep: Transform | None) -> tuple[M, Stream]:
        empty = stream.empty()
        if keep is None:
            parts = self.each(lambda piece: add(map(count, chain([empty], piece()))), stream.pieces)
            return add(chain([count(empty)], parts)), stream
        schema, partitions = keep(empty).schema, self.partitions

        def work(piece: Piece) -> Any:
            counts, kept = [count(empty)], []
            for batch in piece():
                counts.append(count(batch))
                kept.append(keep(batch))
            return add(counts), _parcels(kept, partitions)

        # Held on the workers, so that one reading gives both the counts and the rows to shuffle.
        done = self._client.persist(self.lazily(work, stream.pieces))
        counts = add(chain([count(empty)], self.each(itemgetter(0), done)))
        parcels: Any = self.lazily(itemgetter(1), done)
        meta = _parcels([], partitions)
        with (
            dask.config.set({"dataframe.convert-string": False, "dataframe.shuffle.method": "p2p"}),
            self._client.as_current(),
        ):
            rows = dask.dataframe.from_delayed(parcels, meta=meta, verify_meta=False)
            shuffled = self._client.persist(
                rows.shuffle("partition", npartitions=partitions, shuffle_method="p2p")
            )
            pieces = self.lazily(partial(_unpacked, schema), shuffled.to_delayed())
        return counts, replace(stream, pieces=pieces, schema=schema)

    def batches(self, stream: Stream) -> Iterator[pl.DataFrame]:
        for piece in stream.pieces:
            yield from next(self.each(lambda piece: list(piece()), [piece]))

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            cause = scrubbed(error, self._address)
            raise UnavailableError(
                f"The Dask cluster at {masked(self._address)} did not answer: {cause}."
            ) from None


def _finishes(future: Any) -> bool:
    try:
        future.exception(timeout=5)
    except TimeoutError:
        return False
    return True


def _opaque(argument: Any) -> Any:
    return argument if isinstance(argument, Delayed) else delayed(argument, traverse=False, pure=False)


def _parcels(kept: list[pl.DataFrame], partitions: int) -> Any:
    """One row for each partition, holding its rows as Arrow bytes: pandas then alters no type and copies little."""
    import pandas

    parts = list(partitioned(pl.concat(kept, how="vertical_relaxed", rechunk=True), partitions)) if kept else []
    packed = [part.write_ipc_stream(None, compat_level=pl.CompatLevel.newest()).getvalue() for _, part in parts]
    numbers = pandas.Series([number for number, _ in parts], dtype="int64")
    return pandas.DataFrame({"partition": numbers, "rows": pandas.Series(packed, dtype=object)})


def _unpacked(schema: pl.Schema, parcels: Any) -> Piece:
    def batches() -> Iterator[pl.DataFrame]:
        yield pl.concat(
            [pl.DataFrame(schema=schema), *map(pl.read_ipc_stream, parcels["rows"])],
            how="vertical_relaxed",
            rechunk=True,
        )

    return batches
