"""The one use of `sink_batches`, which polars marks unstable."""

import queue
import threading
from collections.abc import Iterator

import polars as pl


def stream(rows: pl.LazyFrame, size: int, *, pushdown: bool = True) -> Iterator[pl.DataFrame]:
    """The rows in batches. `collect_batches` would end without an error when a reader panics, and lose rows."""
    waiting: queue.Queue[pl.DataFrame | BaseException | None] = queue.Queue(1)
    abandoned = threading.Event()
    flags = pl.QueryOptFlags(projection_pushdown=pushdown, predicate_pushdown=pushdown)

    def hand_over(batch: pl.DataFrame) -> bool:
        waiting.put(batch)
        return abandoned.is_set()

    def read() -> None:
        try:
            rows.sink_batches(hand_over, chunk_size=size, engine="streaming", optimizations=flags)
            waiting.put(None)
        except BaseException as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    item = waiting.get()
    try:
        while isinstance(item, pl.DataFrame):
            yield item
            item = waiting.get()
    finally:
        abandoned.set()
        while isinstance(item, pl.DataFrame):
            item = waiting.get()
    if item is not None:
        raise item
