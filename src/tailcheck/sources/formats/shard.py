"""What every format provides: a header, and batches of rows."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from tailcheck.sources.formats.streaming import stream

POSITION = "position"
READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, EOFError, zlib.error)
# The column that a source adds to say which day of a window a row is from.
DAY = "{date}"
_NUMERAL = re.compile(r"0|[1-9][0-9]{0,17}")
Prepare = Callable[[pl.LazyFrame], pl.LazyFrame]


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
    # Text does not say how many rows it holds, and has every column parsed.
    is_text: ClassVar[bool] = False
    slices_cheaply: ClassVar[bool] = False

    def scan(self, paths: list[str]) -> pl.LazyFrame:
        raise NotImplementedError

    def rows(self, paths: list[str]) -> pl.LazyFrame:
        """The columns by position, and each row's POSITION as a person would count it."""
        return by_position(self.scan(paths), self.header).with_row_index(POSITION, 1)

    def batches(self, shards: Sequence["Shard"], prepare: Prepare, size: int) -> Iterator[pl.DataFrame]:
        return stream(prepare(self.rows([shard.path for shard in shards])), size)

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

    @cached_property
    def header(self) -> tuple[str, ...]:
        return (*self.reader.header, *(name for name, _ in self.constants))

    @cached_property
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


def after(skipped: int, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for batch in batches:
        if batch.height > skipped:
            yield batch.slice(skipped)
        skipped = max(0, skipped - batch.height)


def in_memory(name: str, frame: pl.DataFrame | pl.LazyFrame) -> Shard:
    schema = frame.collect_schema()
    rows = frame.height if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
    return Shard(name, "", InMemory(tuple(schema), tuple(schema.dtypes()), frame.lazy()), rows, private=True)
