"""A mark for each whole-number id. Such ids mostly lie close together, and then need no sorting."""

import threading
from typing import Any

import numpy as np
import polars as pl

MOST_MARKS = 1 << 27
MARKS_PER_ROW = 8


class Marks:
    """Covers a range of ids around the first that it sees. Several threads may mark at once."""

    def __init__(self, rows: int) -> None:
        # The system hands out zeroed pages only as they are touched.
        self._marked = np.zeros(min(MOST_MARKS, MARKS_PER_ROW * (rows + 1)), dtype=bool)
        self._covered = range(0)
        self._rows, self._lock = 0, threading.Lock()
        self.covers_all = True

    def mark(self, ids: pl.Series) -> pl.Series:
        """Gives back the ids that are missing or outside the range."""
        if ids.dtype == pl.String:
            is_whole = ids.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(ids) & ids.is_not_null()
            self.covers_all = False
            return pl.concat(
                [self.mark(ids.filter(is_whole).cast(pl.Int64)).cast(pl.String), ids.filter(~is_whole)]
            )
        if ids.is_empty():
            return ids
        ends: tuple[Any, Any] = ids.min() or 0, ids.max() or 0
        with self._lock:
            covered = self._covered = self._covered or _around(sum(ends) // 2, len(self._marked))
        rest = ids.clear()
        if ids.has_nulls() or not all(end in covered for end in ends):
            inside = ids.is_between(covered.start, covered.stop - 1).fill_null(False)
            ids, rest, self.covers_all = ids.filter(inside), ids.filter(~inside), False
        for chunk in ids.get_chunks():
            self._marked[chunk.to_numpy() - covered.start] = True
        with self._lock:
            self._rows += len(ids)
        return rest

    @property
    def has_repeats(self) -> bool:
        return int(np.count_nonzero(self._marked)) != self._rows


def _around(middle: int, size: int) -> range:
    start = min(max(middle - size // 2, -(2**63)), 2**63 - size)
    return range(start, start + size)
