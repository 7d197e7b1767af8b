"""A piece that reads files of one layout into canonical columns."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from tailcheck.engine.stream import Narrowable, Piece, holding
from tailcheck.schemas.errors import InputError
from tailcheck.sources.formats.detect import read_failure
from tailcheck.sources.formats.shard import POSITION, READ_ERRORS, Shard, holdable
from tailcheck.sources.remote import scrubbed
from tailcheck.sources.spelling import spelled_id
from tailcheck.text.wording import listed, quoted

# Beside ids that are read as whole numbers: the text of any that is not one.
ID_TEXT = "id text"


@dataclass(frozen=True)
class Scan(Narrowable):
    """It can be sent to another machine. `window` is an offset and a number of rows."""

    shards: tuple[Shard, ...]
    columns: list[pl.Expr]
    derived: list[pl.Expr]
    size: int
    window: tuple[int, int] | None = None

    def __call__(self) -> Iterator[pl.DataFrame]:
        first, read = self.shards[0], 0
        try:
            for batch in first.reader.batches(self.shards, self._prepare, self.size):
                read += batch.height
                yield _with_ids_settled(batch)
            self._confirm_read(read)
        except READ_ERRORS as error:
            for shard in self.shards if len(self.shards) > 1 else ():
                # Read them one at a time, so that the error names the file at fault.
                deque(replace(self, shards=(shard,), window=None)(), 0)
            if first.computed and isinstance(
                error, pl.exceptions.InvalidOperationError | pl.exceptions.ComputeError
            ):
                names = listed([quoted(one.heading) for one in first.computed])
                message = (
                    f"In {first.name}, {names} cannot be worked out on every row: {scrubbed(error, first.name)}."
                )
                raise InputError(
                    "values.valid", message, "Correct the value, or allow for it in the expression."
                ) from None
            raise read_failure(first.name, first.path, error) from None

    def schema(self) -> pl.Schema:
        types = {f"#{index}": holdable(dtype) for index, dtype in enumerate(self.shards[0].reader.types)}
        rows = self._prepare(pl.LazyFrame(schema={**types, POSITION: pl.UInt32()}))
        return rows.drop(ID_TEXT, strict=False).collect_schema()

    def for_workers(self, rows: int) -> Iterator[Piece]:
        if self.shards[0].private:
            yield from (holding([batch]) for batch in self())
            return
        start, held = 0, 0
        for end, shard in enumerate(self.shards, 1):
            held += shard.rows
            if held >= rows or end == len(self.shards):
                run = replace(self, shards=self.shards[start:end])
                offsets = range(0, held, rows) if shard.reader.slices_cheaply and not shard.period else ()
                yield from [replace(run, window=(offset, rows)) for offset in offsets] or [run]
                start, held = end, 0

    def _prepare(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = self.shards[0].with_every_column(rows.slice(*self.window) if self.window else rows)
        rows = rows.filter(period.keeps) if (period := self.shards[0].period) else rows
        # A reader's own flags start with "!".
        rows = rows.select(*self.columns, pl.col("^!.*$")).with_columns(self.derived)
        return rows.drop(*self.unread, *([ID_TEXT] if "id" in self.unread else []), strict=False)

    def _confirm_read(self, read: int) -> None:
        held = sum(shard.rows for shard in self.shards)
        held = min(self.window[1], held - self.window[0]) if self.window else held
        if read != held and not self.shards[0].reader.is_text:
            raise EOFError(f"it says that it holds {held:,} rows, and gave {read:,}")


def _with_ids_settled(batch: pl.DataFrame) -> pl.DataFrame:
    if ID_TEXT not in batch.columns:
        return batch
    if batch["id"].has_nulls():
        batch = batch.with_columns(
            id=pl.col("id").cast(pl.String).fill_null(spelled_id(pl.col(ID_TEXT), pl.String()))
        )
    return batch.drop(ID_TEXT)
