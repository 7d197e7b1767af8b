"""What every format provides: a header, and batches of rows."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Any, ClassVar

import polars as pl

from tailcheck.tables.readers.streaming import stream

POSITION = "position"
_NUMERAL = re.compile(r"0|[1-9][0-9]{0,17}")
Prepare = Callable[[pl.LazyFrame], pl.LazyFrame]


class UntidyError(Exception):
    """These text files need the slow reader, which repairs them or says what is wrong."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(paths)
        self.paths = paths


@dataclass(frozen=True)
class Hints:
    """What the config lets a reader assume while it looks for the header."""

    is_heading: Callable[[str], bool]
    is_configured: Callable[[str], bool]
    # Whether a header has every column that the table must supply.
    suffices: Callable[[Sequence[str]], bool]
    numbered: bool
    one_column: bool
    encoding: str | None = None
    sheet: str | None = None
    # In a table of one column, whether a blank line is a row: an empty set, say, or an abstention.
    empty_is_value: bool = False


@dataclass(frozen=True)
class Reader:
    """Files whose readers are equal are scanned together. Columns go by position: see `column`."""

    header: tuple[str, ...]
    types: tuple[pl.DataType, ...]
    can_be_untidy: ClassVar[bool] = False
    slices_cheaply: ClassVar[bool] = False

    def scan(self, paths: list[str]) -> pl.LazyFrame:
        raise NotImplementedError

    def batches(self, paths: list[str], prepare: Prepare, size: int, numbered: bool) -> Iterator[pl.DataFrame]:
        """With `numbered`, `prepare` also sees each row's POSITION as a person would count it."""
        rows = by_position(self.scan(paths), self.header)
        yield from stream(prepare(rows.with_row_index(POSITION, 1) if numbered else rows), size)

    def decimal_marks(self, index: int) -> str:
        """The marks that a number written as text may use, the likelier first."""
        return "."


@dataclass(frozen=True, eq=False)
class InMemory(Reader):
    frame: pl.LazyFrame
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def scan(self, paths: list[str]) -> pl.LazyFrame:
        return self.frame


@dataclass(frozen=True)
class Shard:
    """One file. `rows` is an estimate for text, and 0 only if there are none."""

    name: str
    path: str
    reader: Reader
    rows: int
    constants: tuple[tuple[str, str], ...] = ()
    # Only this process can read it, so a cluster is sent the rows.
    private: bool = False
    note: str = ""
    # Columns of text whose first values are all plain whole numbers.
    numerals: frozenset[int] = frozenset()

    @property
    def header(self) -> tuple[str, ...]:
        return (*self.reader.header, *(name for name, _ in self.constants))

    @property
    def types(self) -> tuple[pl.DataType, ...]:
        return (*self.reader.types, *(pl.String() for _ in self.constants))


def numerals_in(rows: Sequence[Sequence[Any]]) -> frozenset[int]:
    columns = enumerate(zip(*rows, strict=False))
    return frozenset(at for at, values in columns if all(_NUMERAL.fullmatch(str(value)) for value in values))


def column(index: int) -> pl.Expr:
    """Headers repeat, are blank or look like patterns, so scans name their columns by position."""
    return pl.col(f"c{index}")


def by_position(rows: pl.LazyFrame, header: Sequence[str]) -> pl.LazyFrame:
    return rows.select(pl.nth(index).alias(f"c{index}") for index in range(len(header)))


def in_memory(name: str, frame: pl.DataFrame | pl.LazyFrame) -> Shard:
    schema = frame.collect_schema()
    rows = frame.height if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
    return Shard(name, "", InMemory(tuple(schema), tuple(schema.dtypes()), frame.lazy()), rows, private=True)


def spell(value: Any) -> str | None:
    """A Python value as label text; `tables.canonical.spelled` does the same for a column."""
    # NaN differs from itself, and pandas.NA will not say.
    if value is None or (value == value) is not True:
        return None
    value = value.value if isinstance(value, Enum) and isinstance(value, str | int) else value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def python_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Values of mixed types become text: polars would guess a type and lose the rest."""
    types = set(map(type, values)) - {type(None)}
    if len(types) <= 1 and types <= {str, int, float, bool, datetime.datetime, datetime.date}:
        with suppress(OverflowError, TypeError):  # An integer may be too wide for any column.
            return pl.Series(name, values)
    plain = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if not any(isinstance(value, list | tuple | set | frozenset) for value in plain):
        return pl.Series(name, [spell(value) for value in plain], pl.String)
    sets = [
        value if isinstance(value, list | tuple | set | frozenset) else spell(value) and [value] for value in plain
    ]
    return pl.Series(name, [None if row is None else [spell(v) for v in row] for row in sets], pl.List(pl.String))
