"""Count equal rows by packing each into one number and sorting, which takes a fifth of a hash table's time."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray


class _Digit(NamedTuple):
    """A column as one digit of the packed number. Its values start at `low`; null comes after the last."""

    column: pl.Series
    low: int
    null: int

    @property
    def base(self) -> int:
        return self.null + self.column.has_nulls()

    def values(self) -> NDArray[Any]:
        numbers = self.column.to_physical()
        if numbers.has_nulls():
            numbers = numbers.cast(pl.Int64).fill_null(self.low + self.null)
        return numbers.to_numpy()

    def restored(self, digits: NDArray[np.int64]) -> pl.Series:
        numbers = pl.Series(self.column.name, digits + self.low)
        if self.column.has_nulls():
            numbers = numbers.scatter(np.flatnonzero(digits == self.null), None)
        dtype = self.column.dtype
        return numbers.cast(pl.UInt32).cat.to(dtype) if dtype == pl.Categorical else numbers.cast(dtype)


def _as_digit(column: pl.Series) -> _Digit | None:
    if not (column.dtype.is_integer() or column.dtype in (pl.Categorical, pl.Boolean)):
        return None
    numbers: Any = column.to_physical()
    low, high = int(numbers.min() or 0), int(numbers.max() or 0)
    return _Digit(column, low, high - low + 1) if column.dtype != pl.Int128 and max(-low, high) < 2**62 else None


def run_lengths(rows: pl.DataFrame) -> pl.DataFrame | None:
    """Each distinct row with its count `n`, or None where the rows do not fit in 63 bits."""
    digits = [digit for column in rows if (digit := _as_digit(column))]
    room = prod(digit.base for digit in digits)
    if len(digits) < rows.width or room >= 2**63 or rows.is_empty():
        return None
    width: Any = np.uint32 if room < 2**32 else np.uint64
    packed, offset = np.zeros(rows.height, width), 0
    for digit in digits:
        # Sums wrap on the way, and come right when the offset is taken off.
        packed *= width(digit.base)
        np.add(packed, digit.values(), out=packed, dtype=width, casting="unsafe")
        offset = offset * digit.base + digit.low
    packed -= width(offset % (np.iinfo(width).max + 1))
    packed.sort()
    ends = np.append(np.flatnonzero(packed[1:] != packed[:-1]), rows.height - 1)
    distinct = np.unravel_index(packed[ends].astype(np.int64), [digit.base for digit in digits])
    columns = [digit.restored(values) for digit, values in zip(digits, distinct, strict=True)]
    return pl.DataFrame([*columns, pl.Series("n", np.diff(ends, prepend=-1), pl.Int64)])
