"""What every format provides: a header, and batches of rows."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import polars as pl

from tailcheck.sources.formats.streaming import stream

POSITION = "#position"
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
    # Whether rows of bare numbers, with no header, are one probability for each class.
    matrix: bool = False
    # Whether the exact digits of numbers matter.
    has_numbers: bool = False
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
        # Numbered in the scan itself: a later index would keep a filter from skipping row groups.
        rows = without_extension_types(self.scan(paths).with_row_index("\0row", 1))
        own = (pl.nth(index + 1).alias(f"#{index}") for index in range(len(self.header)))
        return rows.select(pl.first().alias(POSITION), *own)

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


@dataclass(frozen=True, eq=False)
class Computed:
    """A column that is worked out from others, which `inputs` gives the names that `values` uses.

    An array of probabilities has the name of each member in `classes`.
    """

    heading: str
    dtype: pl.DataType
    values: pl.Expr
    inputs: tuple[pl.Expr, ...] = ()
    classes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Period:
    """Which of a shard's rows belong to the run, and each row's day."""

    keeps: pl.Expr
    day: pl.Expr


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
    computed: tuple[Computed, ...] = ()
    # With a period, `rows` counts those within it and `other_days` the rest.
    period: Period | None = None
    other_days: int = 0

    @cached_property
    def header(self) -> tuple[str, ...]:
        return (
            *self.reader.header,
            *(name for name, _ in self.constants),
            *(one.heading for one in self.computed),
        )

    @cached_property
    def types(self) -> tuple[pl.DataType, ...]:
        return (*self.reader.types, *(pl.String() for _ in self.constants), *(one.dtype for one in self.computed))

    def with_every_column(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Adds the constant and the computed columns to the reader's own."""
        start = len(self.reader.header)
        rows = rows.with_columns(
            pl.lit(value).alias(f"#{index}") for index, (_, value) in enumerate(self.constants, start)
        )
        for index, one in enumerate(self.computed, start + len(self.constants)):
            rows = rows.with_columns(one.inputs).with_columns(one.values.alias(f"#{index}"))
        return rows

    def sample(self, columns: Sequence[int], rows: int | None = 200) -> pl.DataFrame:
        """The first rows of some columns, to recognise a shape by."""

        def prepare(frame: pl.LazyFrame) -> pl.LazyFrame:
            return self.with_every_column(frame.slice(0, rows)).select(*map(column, columns), pl.col("^!.*$"))

        batches = list(self.reader.batches([self], prepare, 1 << 20))
        return pl.concat(batches) if batches else pl.DataFrame(schema={f"#{at}": self.types[at] for at in columns})


def numerals_in(rows: Sequence[Sequence[Any]]) -> frozenset[int]:
    columns = enumerate(zip(*rows, strict=False))
    return frozenset(at for at, values in columns if all(_NUMERAL.fullmatch(str(value)) for value in values))


def column(index: int) -> pl.Expr:
    """Headers repeat, are blank or look like patterns, so scans name their columns by position."""
    return pl.col(f"#{index}")


@cache
def holdable(dtype: pl.DataType) -> pl.DataType:
    """Null for a type that polars can name and not read, such as a 76-digit decimal. Unused, it does no harm."""
    try:
        return pl.Series(dtype=dtype).dtype
    except pl.exceptions.InvalidOperationError:
        return pl.Null()


def without_extension_types(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Arrow's bool8 and pandas' periods and intervals as plain values; any other as it is stored."""

    def plain_values(index: int, dtype: pl.BaseExtension) -> pl.Expr:
        stored, details = pl.nth(index).ext.storage(), dtype.ext_metadata() or ""
        if dtype.ext_name() == "arrow.bool8":
            return stored != 0
        if dtype.ext_name() == "pandas.interval":
            shape = "[{}, {})" if '"left"' in details else "({}, {}]"
            return pl.format(shape, stored.struct.field("left"), stored.struct.field("right"))
        if dtype.ext_name() == "pandas.period" and '"M"' in details:
            return pl.date(1970 + stored // 12, stored % 12 + 1, 1).dt.strftime("%Y-%m")
        return stored.cast(pl.Date) if dtype.ext_name() == "pandas.period" and '"D"' in details else stored

    columns = enumerate(rows.collect_schema().items())
    found = [
        plain_values(at, dtype).alias(name) for at, (name, dtype) in columns if isinstance(dtype, pl.BaseExtension)
    ]
    return rows.with_columns(found) if found else rows


def after(skipped: int, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for batch in batches:
        if batch.height > skipped:
            yield batch.slice(skipped)
        skipped = max(0, skipped - batch.height)


def in_memory(name: str, frame: pl.DataFrame | pl.LazyFrame) -> Shard:
    schema = without_extension_types(frame.lazy()).collect_schema()
    rows = frame.height if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
    return Shard(name, "", InMemory(tuple(schema), tuple(schema.dtypes()), frame.lazy()), rows, private=True)
