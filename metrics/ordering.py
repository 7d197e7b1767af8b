"""A fast stand-in for argsort."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def sorted_with_order(keys: NDArray[Any], bits: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Sort 64-bit keys along the last axis by all but their lowest `bits`, which carry each key's position.

    NumPy sorts values with vector instructions, several times faster than it sorts indices.
    """
    mask = keys.dtype.type((1 << bits) - 1)
    packed = keys & ~mask
    packed |= np.arange(keys.shape[-1], dtype=keys.dtype)
    packed.sort()
    return packed, (packed & mask).view(np.int64)
