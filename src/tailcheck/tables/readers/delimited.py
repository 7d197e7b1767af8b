"""CSV and its kin, at full speed when the file is tidy UTF-8."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tailcheck.tables.readers.base import POSITION, Hints, Prepare, Reader, Shard, UntidyError, column
from tailcheck.tables.readers.layout import Layout, find_layout
from tailcheck.tables.readers.text import estimated_rows

# With only some columns selected, polars would read a row that has too many fields, shifted.
_ALL_COLUMNS = pl.QueryOptFlags(projection_pushdown=False)


@dataclass(frozen=True)
class Delimited(Reader):
    layout: Layout
    decimal_commas: bool
    # The slow reader wrote this file, and has checked every row.
    tidied: bool
    can_be_untidy = True

    def scan(self, paths: list[str]) -> pl.LazyFrame:
        return pl.scan_csv(
            paths,
            separator=self.layout.separator,
            skip_lines=self.layout.skip,
            has_header=self.layout.header is not None,
            new_columns=[f"c{index}" for index in range(self.layout.width)],
            infer_schema=False,
            truncate_ragged_lines=False,
            glob=False,
        )

    def batches(self, paths: list[str], prepare: Prepare, size: int, numbered: bool) -> Iterator[pl.DataFrame]:
        rows = self.scan(paths)
        if numbered:
            rows = rows.with_row_index(POSITION, self.layout.skip + 1 + (self.layout.header is not None))
        rows = rows.filter(pl.any_horizontal(column(i).str.strip_chars() != "" for i in range(self.layout.width)))
        rows = rows.with_columns(_odd=self._is_odd(), _open=column(self.layout.width - 1).is_null())
        trusted = self.tidied
        for batch in prepare(rows).collect_batches(chunk_size=size, optimizations=_ALL_COLUMNS):
            if batch["_odd"].any() and not self.tidied:
                raise UntidyError(paths)
            # polars pads a short row with nulls, so an empty last cell means counting the fields.
            if not trusted and batch["_open"].any() and not (trusted := self._has_even_lines(paths)):
                raise UntidyError(paths)
            yield batch.drop("_odd", "_open")

    def writes_decimal_commas(self, index: int) -> bool:
        return self.decimal_commas

    def _is_odd(self) -> pl.Expr:
        """A header among the rows, or rows that a stray quote has swallowed."""
        odd = pl.lit(False)
        named = [index for index, name in enumerate(self.layout.header or ()) if name.strip()]
        if named:
            names = [spelling for index in named for spelling in (self.header[index], self.header[index].strip())]
            odd = pl.all_horizontal(column(index).str.strip_chars_start().is_in(names) for index in named[-1:])
        if self.layout.separator == "\t":
            cells = (column(index).str.contains("\t", literal=True) for index in range(self.layout.width))
            odd |= pl.any_horizontal(cells)
        return odd

    def _has_even_lines(self, paths: list[str]) -> bool:
        line = pl.col("line")
        fields = line.str.replace_all('"[^"]*"', "").str.count_matches(self.layout.separator, literal=True) + 1
        uneven = ((fields != self.layout.width) & (line.str.strip_chars() != "")).any()
        scans = (pl.scan_lines(path, glob=False).slice(self.layout.skip) for path in paths)
        return not pl.concat(scans).select(uneven).collect(engine="streaming").item()


def open_delimited(name: str, path: str, head: str, hints: Hints) -> Shard:
    """Raises UntidyError where the first lines show that polars would misread the file."""
    layout = layout_of(name, head, hints)
    body = (
        head.split("\n", layout.skip + (layout.header is not None))[-1]
        if "\n" in head or not layout.header
        else ""
    )
    is_padded = (
        re.search(rf'(^|{re.escape(layout.separator)}) +"(?!")', head, re.MULTILINE) if ' "' in head else None
    )
    if is_padded or (layout.header is None and layout.skip) or _may_be_cut_off(path, head):
        raise UntidyError([path])
    return delimited_shard(name, path, layout, estimated_rows(path, head) if body.strip() else 0, tidied=False)


def layout_of(name: str, head: str, hints: Hints) -> Layout:
    return find_layout(head, hints, plain_text=not re.search(r"\.(csv|tsv)(\.gz)?$", name.lower()))


def delimited_shard(name: str, path: str, layout: Layout, rows: int, *, tidied: bool) -> Shard:
    header = layout.header or ("",) * layout.width
    return Shard(
        name, path, Delimited(header, (pl.String(),) * layout.width, layout, layout.separator != ",", tidied), rows
    )


def _may_be_cut_off(path: str, head: str) -> bool:
    """Whether the file stops, with no line end, partway through a value that it has used before."""
    with Path(path).open("rb") as content:
        content.seek(max(0, Path(path).stat().st_size - 4096))
        tail = content.read().decode(errors="replace")
    last = re.split(r"[,;|\t\n]", tail)[-1]
    if not last.strip() or path.endswith(".gz"):
        return False
    values = set(re.split(r"[,;|\t\r\n]", head.removesuffix(last) + "\n" + tail.removesuffix(last)))
    return last not in values and any(value.startswith(last) for value in values)
