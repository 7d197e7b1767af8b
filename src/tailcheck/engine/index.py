"""Finds rows by their ids' hashes. A hash only suggests a row: the caller must compare the ids themselves."""

import numpy as np
from numpy.typing import NDArray

from tailcheck.metrics.hashing import mixed

Hashes = NDArray[np.uint64]
# Each level takes most of what is left, so only equal hashes get this far.
MOST_LEVELS = 12


class Index:
    """A table of slots. The hashes that lost their slot to another are mixed, and make the next level."""

    def __init__(self, hashes: Hashes, level: int = 1) -> None:
        self._hashes, self._slots = hashes, np.zeros(1 << (3 * len(hashes) // 2).bit_length(), np.uint32)
        slots, places = self._slots_of(hashes), np.arange(len(hashes), dtype=np.uint32)
        self._slots[slots] = places
        self._losers = places[self._slots.take(slots) != places]
        has_next = len(self._losers) and level < MOST_LEVELS
        self._next = Index(mixed(hashes.take(self._losers)), level + 1) if has_next else None

    def _slots_of(self, hashes: Hashes) -> NDArray[np.int64]:
        return hashes.view(np.int64) & (len(self._slots) - 1)

    def find(self, hashes: Hashes) -> NDArray[np.uint32]:
        """The place of each hash. One that is not there gets any place."""
        places = self._slots.take(self._slots_of(hashes))
        if self._next:
            others = np.flatnonzero(self._hashes.take(places) != hashes)
            places[others] = self._losers.take(self._next.find(mixed(hashes.take(others))))
        return places
