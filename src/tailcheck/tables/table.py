"""A table as pieces that each give batches of canonical rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import polars as pl

from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.wording import listed, quoted
from tailcheck.tables.canonical import Canonical, probability_classes, spelled
from tailcheck.tables.readers.base import POSITION, Shard, UntidyError, column
from tailcheck.tables.readers.detect import READ_ERRORS, read_failure
from tailcheck.tables.roles import Binding, Role, bind
from tailcheck.tables.source import Source

Piece = Callable[[], Iterator[pl.DataFrame]]
RAW = "raw:"
WHERE = "where"
VALUES_PER_BATCH = 2_000_000
WIDE = 10


class TextIdsError(Exception):
    """Ids in a text file began as whole numbers, and one further down is none."""


@dataclass(frozen=True, kw_only=True)
class Narrowable:
    """A piece that saves work by leaving some columns `unread`."""

    unread: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scan(Narrowable):
    """A piece that reads files of one layout. It can be sent to another machine."""

    shards: tuple[Shard, ...]
    columns: list[pl.Expr]
    derived: list[pl.Expr]
    size: int
    located: bool = False
    parses_ids: bool = False
    window: tuple[int, int] | None = None

    def __call__(self) -> Iterator[pl.DataFrame]:
        first, paths, read = self.shards[0], [shard.path for shard in self.shards], 0
        try:
            for batch in first.reader.batches(paths, self.prepare, self.size, self.located):
                if self.parses_ids and "id" in batch.columns and batch["id"].has_nulls():
                    raise TextIdsError
                read += batch.height
                yield batch
            self._confirm_read(read)
        except READ_ERRORS as error:
            if first.reader.can_be_untidy and not getattr(first.reader, "tidied", False):
                raise UntidyError(paths) from None
            for shard in self.shards if len(self.shards) > 1 else ():
                # Read them one at a time, so that the error names the file at fault.
                for _ in replace(self, shards=(shard,))():
                    pass
            raise read_failure(first.name, first.path, error) from None

    def _confirm_read(self, read: int) -> None:
        """Text says nothing of its own length, but every other format does."""
        held = sum(shard.rows for shard in self.shards)
        held = min(self.window[1], held - self.window[0]) if self.window else held
        if read != held and not self.shards[0].reader.can_be_untidy:
            raise EOFError(f"it says that it holds {held:,} rows, and gave {read:,}")

    def prepare(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        first = self.shards[0]
        constants = enumerate(first.constants, len(first.reader.header))
        rows = rows.slice(*self.window) if self.window else rows
        rows = rows.with_columns(pl.lit(value).alias(f"c{index}") for index, (_, value) in constants)
        # A reader's own flags start with an underscore.
        rows = rows.with_columns(self.columns).select(pl.exclude(r"^c\d+$", POSITION))
        return rows.with_columns(self.derived).drop(self.unread)


@dataclass(frozen=True)
class Table:
    name: str
    pieces: list[Piece]
    schema: pl.Schema
    # Each piece is one partition's frame, so pieces can be made side by side.
    partitioned: bool = False

    def __contains__(self, name: str) -> bool:
        return name in self.schema

    def needing(self, *names: str) -> "Table":
        """The same rows, where a piece may leave the other columns unread."""
        unread = tuple(name for name in self.schema if name not in names)
        return replace(
            self,
            pieces=[
                replace(piece, unread=unread) if isinstance(piece, Narrowable) else piece for piece in self.pieces
            ],
        )

    @property
    def is_multi_label(self) -> bool:
        return any(self.schema[side].is_nested() for side in ("label", "prediction") if side in self)


class Bound:
    """A source whose columns have been given their roles."""

    def __init__(self, source: Source, roles: Collection[Role], config: Config) -> None:
        self.source, self.roles, self.config = source, list(roles), config
        # A part with no rows has no say on types, and may lack columns altogether.
        self.shards = [shard for shard in source.shards if shard.rows] or source.shards[:1]
        self.bindings: dict[tuple[str, ...], Binding] = {}
        for shard in {(shard.header, shard.types): shard for shard in self.shards}.values():
            self.bindings[shard.header] = bind(shard, roles)
        for shard in source.shards:
            # But the only line of a text file must be a header, or it is a row that would be lost.
            if not shard.rows and shard.reader.can_be_untidy:
                bind(shard, roles)
        self.binding = self.bindings[self.shards[0].header]
        self._confirm_alike()

    def __contains__(self, role: str) -> bool:
        return role in self.binding

    def heading(self, role: str, part: str | None = None) -> str:
        index = self.binding[role].get(part or "", next(iter(self.binding[role].values())))
        heading = self.shards[0].header[index].strip()
        return f"column {quoted(heading) if heading else index + 1} of {self.source.name}"

    @property
    def used(self) -> set[int]:
        """The positions of the columns that have a role."""
        return {index for at in self.binding.values() for index in at.values()}

    def types(self, role: str) -> set[pl.DataType]:
        return {
            shard.types[at] for shard in self.shards for at in self.bindings[shard.header].get(role, {}).values()
        }

    @property
    def seems_to_have_whole_ids(self) -> bool:
        """Whether any ids fit 64-bit integers, which are several times faster to check and to join than text."""
        return all(
            at in shard.numerals
            or (shard.types[at].is_integer() and shard.types[at] not in (pl.UInt64, pl.Int128))
            for shard in self.shards
            for at in self.bindings[shard.header].get("id", {}).values()
        )

    @cached_property
    def probability_classes(self) -> list[str]:
        return probability_classes(self.binding, self.config)

    @cached_property
    def _width(self) -> int:
        """Counted in plain values. A list or an id of text takes the room of several."""
        wide = [role for role in self.binding if any(t.is_nested() for t in self.types(role))]
        wide += [] if self.seems_to_have_whole_ids else ["id"]
        return sum(WIDE if role in wide else len(at) for role, at in self.binding.items())

    @property
    def size(self) -> int:
        """An estimate of the rows, counting a wide row as several."""
        return sum(shard.rows for shard in self.shards) * max(1, self._width // 3)

    def table(self, *, text_ids: bool, located: bool = False, raw: bool = False) -> Table:
        """`located` adds where each row is, and `raw` all of its own columns as text."""
        mixed = {role for role in self.binding if len(self.types(role)) > 1} - {"id"}
        canonical = Canonical(self.config, frozenset(mixed | ({"id"} if text_ids else set())))
        headings = list(dict.fromkeys(chain.from_iterable(map(_distinct, self.bindings)))) if raw else []
        scans = []
        for shards in self._alike(apart=located or raw):
            first, binding = shards[0], self.bindings[shards[0].header]
            columns = canonical.columns(first, binding) + [_raw(first, heading) for heading in headings]
            if located:
                columns.append(pl.format("{} row {}", pl.lit(first.name), POSITION).alias(WHERE))
            width = max(self._width + len(headings), 2 * len(first.header) if first.reader.can_be_untidy else 0)
            size, parses_ids = max(VALUES_PER_BATCH // width, 1000), not text_ids and pl.String in self.types("id")
            scans.append(Scan(shards, columns, canonical.derived(binding), size, located, parses_ids))
        schemas = [_schema_of(scan) for scan in {scan.shards[0].types: scan for scan in scans}.values()]
        if differing := [
            name for name in schemas[0] if any(schema[name] != schemas[0][name] for schema in schemas)
        ]:
            message = f"Some parts of {self.source.name} hold lists in the {differing[0]} column, and some do not."
            raise InputError("table.columns", message, "Write every part the same way.")
        return Table(self.source.name, list(scans), schemas[0])

    def _alike(self, *, apart: bool) -> list[tuple[Shard, ...]]:
        """Runs of neighbouring shards that one scan can read, which keeps the rows in order."""
        runs: dict[int, list[Shard]] = defaultdict(list)
        run, previous = 0, None
        for shard in self.shards:
            used = {index for at in self.bindings[shard.header].values() for index in at.values()}
            constants = [
                pair for index, pair in enumerate(shard.constants, len(shard.reader.header)) if index in used
            ]
            layout = (shard.reader, shard.header, constants, shard.private)
            run += apart or layout != previous
            runs[run].append(shard)
            previous = layout
        return [tuple(shards) for shards in runs.values()]

    def _confirm_alike(self) -> None:
        def supplied(shard: Shard) -> set[str]:
            return {f"{role} {part}".strip() for role, at in self.bindings[shard.header].items() for part in at}

        for shard in {shard.header: shard for shard in self.shards}.values():
            if differing := sorted(supplied(shard) ^ supplied(self.shards[0])):
                message = (
                    f"Only one of {self.shards[0].name} and {shard.name} has a column for {listed(differing)}."
                )
                raise InputError("table.columns", message, "Give every part the same columns.")


def _schema_of(scan: Scan) -> pl.Schema:
    types = {f"c{index}": dtype for index, dtype in enumerate(scan.shards[0].reader.types)}
    return scan.prepare(pl.LazyFrame(schema={**types, POSITION: pl.UInt32()})).collect_schema()


def _distinct(header: tuple[str, ...]) -> list[str]:
    return [
        name if name and name not in header[:at] else f"{name} ({at + 1})".strip()
        for at, name in enumerate(header)
    ]


def _raw(shard: Shard, heading: str) -> pl.Expr:
    headings = _distinct(shard.header)
    if heading not in headings:
        return pl.lit(None, pl.String).alias(RAW + heading)
    values, dtype = column(headings.index(heading)), shard.types[headings.index(heading)]
    if dtype.is_nested():
        values = pl.struct(v=values).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    elif dtype == pl.Binary:
        values = values.bin.encode("base64")
    elif dtype == pl.Duration:
        values = spelled(values, dtype)
    return values.cast(pl.String).alias(RAW + heading)
