"""A table's other columns as a few bins each, and the conditions that those bins can express."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl

from tailcheck.metrics.cells import Floats, Ints, Mask
from tailcheck.rows.expressions import NO_VALUE

MOST_VALUES, MOST_WORDS, QUANTILES = 100, 300, 48
_SAMPLE = 4096
# An e-mail address or a sentence, where a category would be a name.
_PERSONAL = r"\S@\S+\.[A-Za-z]|(\S+\s+){5}"
_KEYWORDS = "and|or|not|in|is|as|on|by|to|all|any|end|case|when|then|else|from|where|group|order|select|table|user|null|true|false|date|time|interval|like|between"


def _name(column: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) and not re.fullmatch(_KEYWORDS, column.lower())
    return column if is_plain else '"' + column.replace('"', '""') + '"'


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return str(value).lower() if isinstance(value, bool) else np.format_float_positional(value, trim="-")


def _words(values: pl.Series) -> pl.Series:
    return values.cast(pl.String).str.to_lowercase().str.extract_all(r"\w+").list.unique()


@dataclass(frozen=True)
class Feature:
    """Bin 0 holds the missing values. Each condition is a run of bins: see `spans`."""

    column: str
    is_text: bool
    # Values, words, or the lower ends of ranges. A value that is none of these falls in the last bin.
    marks: pl.Series

    @property
    def bins(self) -> int:
        return len(self.marks) + 2

    @property
    def spans(self) -> tuple[Ints, Ints]:
        """The first and the last bin of each condition."""
        return np.arange(self.bins - 1), np.arange(self.bins - 1)

    def complexity(self) -> Floats:
        return np.zeros(len(self.spans[0]))

    def encode(self, values: pl.Series) -> pl.Series:
        if not len(self.marks):
            return values.is_not_null().cast(pl.UInt8)
        places = values.cast(pl.Enum(self.marks.cast(pl.String)), strict=False).to_physical().cast(pl.UInt8) + 1
        return places.fill_null(0)

    def sql(self, first: int, last: int) -> str:
        name = _name(self.column)
        if first:
            return f"{name} = {_literal(self.marks[first - 1])}"
        return f"({name} is null or {name} = '')" if self.is_text else f"{name} is null"


@dataclass(frozen=True)
class Words(Feature):
    """A row is in the bin of each of its words."""

    def encode(self, values: pl.Series) -> pl.Series:
        places = pl.element().cast(pl.Enum(self.marks), strict=False).to_physical().cast(pl.UInt16) + 1
        return _words(values).list.eval(places.drop_nulls()).fill_null([0])

    def sql(self, first: int, last: int) -> str:
        return (
            rf"lower({_name(self.column)}) ~ '\b{self.marks[first - 1]}\b'" if first else super().sql(first, last)
        )


@dataclass(frozen=True)
class Ranges(Feature):
    """Bin 1 lies below the first mark. `exact`: every value but the least is a mark."""

    exact: bool = False

    @property
    def spans(self) -> tuple[Ints, Ints]:
        pairs = [(0, 0), *combinations_with_replacement(range(1, self.bins), 2)]
        first, last = np.array([pair for pair in pairs if pair != (1, self.bins - 1)]).T
        return first, last

    def complexity(self) -> Floats:
        first, last = self.spans
        return np.asarray((first > 1) & (last < self.bins - 1) & ~((first == last) & self.exact), float)

    def encode(self, values: pl.Series) -> pl.Series:
        if not self.marks.dtype.is_float():
            return (self.marks.search_sorted(values, "right") + 1).cast(pl.UInt8) * values.is_not_null().cast(
                pl.UInt8
            )
        numbers = _numbers(values).to_numpy()
        bins = np.ones(len(numbers), np.uint8)
        for mark in self.marks:
            bins += numbers >= mark
        return pl.Series(bins * ~np.isnan(numbers))

    def sql(self, first: int, last: int) -> str:
        name, marks = _name(self.column), self.marks
        if not first:
            return f"{name} + 0 is null" if self.is_text and marks.dtype.is_float() else super().sql(first, last)
        if marks.dtype.is_temporal():
            name, marks = f"cast({name} as text)", marks.cast(pl.String).str.head(16)
        if first == last > 1 and self.exact:
            return f"{name} = {_literal(marks[first - 2])}"
        lower = [f"{name} >= {_literal(marks[first - 2])}"] if first > 1 else []
        return " and ".join(lower + ([f"{name} < {_literal(marks[last - 1])}"] if last < self.bins - 1 else []))


def tidied(values: pl.Series) -> pl.Series:
    """Text as an expression reads it, with blanks missing."""
    if values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime):
        return values
    text = values.cast(pl.String).str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def _numbers(values: pl.Series) -> pl.Series:
    return values.cast(pl.Float64, strict=False).fill_nan(None)


class Survey:
    """What a first pass learns of one column, in bounded memory."""

    def __init__(self, column: str, dtype: pl.DataType, *, is_shown: bool) -> None:
        self.column, self.dtype, self.is_shown = column, dtype, is_shown
        self.values: pl.Series | None = None
        self.samples, self.stride, self.has_many = list[pl.Series](), 1, False
        self.words = pl.DataFrame(schema={"word": pl.String, "n": pl.Int64})

    def add(self, values: pl.Series, is_harmed: Mask) -> None:
        if not self.has_many:
            self.has_many = values.head(1000).n_unique() > MOST_VALUES + 1
        if not self.has_many:
            self.values = (
                pl.concat([values.unique(), *([] if self.values is None else [self.values])]).unique().drop_nulls()
            )
            self.has_many = len(self.values) > MOST_VALUES
        while (sum(map(len, self.samples)) + len(values) // self.stride) > 2 * _SAMPLE + len(self.samples):
            self.samples, self.stride = [part.gather_every(2) for part in self.samples], 2 * self.stride
        self.samples.append(values.gather_every(self.stride))
        if self.is_shown and values.dtype == pl.String:
            found = _words(values.filter(is_harmed)).explode().drop_nulls().alias("word").value_counts(name="n")
            counts = pl.concat([self.words, found.cast({"n": pl.Int64})]).group_by("word").sum()
            self.words = counts.sort("n", "word", descending=True).head(100 * MOST_WORDS)

    def feature(self) -> Feature:
        sample, is_text = pl.concat(self.samples).drop_nulls(), self.dtype == pl.String
        known = sample if self.has_many or self.values is None else self.values
        if known.dtype.is_temporal():
            return Ranges(
                self.column,
                False,
                _quantiles(sample).dt.truncate("1m" if known.dtype != pl.Date else "1d").unique().sort(),
            )
        if known.dtype.is_numeric() or _holds_numbers(known):
            numbers = _numbers(known).drop_nulls()
            numbers = numbers.filter(numbers.is_finite())
            marks = _rounded(_quantiles(numbers).to_list()) if self.has_many else numbers.unique().sort()[1:]
            return Ranges(self.column, is_text, pl.Series(marks, dtype=pl.Float64), exact=not self.has_many)
        if len(known) and known.str.contains(r"^\d{4}-\d\d-\d\d").all():
            return Ranges(self.column, True, _quantiles(known).str.head(16).unique().sort())
        if not self.has_many and (self.is_shown or not known.str.contains(_PERSONAL).any()):
            return Feature(self.column, is_text, known.sort())
        # Of a column that is not shown, only whether it is missing: its values could name someone.
        return (
            Words(self.column, True, self.words["word"].head(MOST_WORDS))
            if len(self.words)
            else Feature(self.column, is_text, known.clear())
        )


def _holds_numbers(text: pl.Series) -> bool:
    given = text.filter(~text.is_in(NO_VALUE))
    return bool(len(given)) and not _numbers(given).has_nulls() and not given.str.contains(r"^0\d").any()


def _quantiles(values: pl.Series) -> pl.Series:
    shares = np.r_[0.002, 0.005, 0.01, np.arange(1, QUANTILES) / QUANTILES, 0.99, 0.995, 0.998]
    return values.sort().gather((shares * len(values)).astype(int)).unique().sort() if len(values) else values


def _rounded(marks: Sequence[float]) -> list[float]:
    """Each as the simplest number that is nearer to it than to its neighbours."""
    found = set()
    for at, mark in enumerate(marks):
        room = min(
            (abs(marks[other] - mark) / 2 for other in (at - 1, at + 1) if 0 <= other < len(marks)), default=1
        )
        digits = -math.ceil(math.log10(max(abs(mark), room)))
        found.add(next(near for n in range(digits, digits + 20) if abs((near := round(mark, n)) - mark) <= room))
    return sorted(found)
