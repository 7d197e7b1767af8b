"""CSV and its kin, at full speed when the file is tidy UTF-8."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from tailcheck.tables.readers.base import POSITION, Hints, Prepare, Reader, Shard, UntidyError, column
from tailcheck.tables.readers.layout import Layout, find_layout
from tailcheck.tables.readers.streaming import stream
from tailcheck.tables.readers.text import GZIP, HEAD_BYTES, estimated_rows


@dataclass(frozen=True)
class Delimited(Reader):
    layout: Layout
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
        if not self.layout.keeps_blanks:
            rows = rows.filter(pl.any_horizontal(column(i).is_not_null() for i in range(self.layout.width)))
        rows = rows.with_columns(
            _odd=self._is_odd(any(map(_may_hold_quotes, paths))), _open=column(self.layout.width - 1).is_null()
        )
        trusted = self.tidied
        # With only some columns selected, polars would read a row that has too many fields, shifted.
        for batch in stream(prepare(rows), size, pushdown=False):
            if batch["_odd"].any() and not self.tidied:
                raise UntidyError(paths)
            # polars pads a short row with nulls, so an empty last cell means counting the fields.
            if not trusted and batch["_open"].any() and not (trusted := self._has_even_lines(paths)):
                raise UntidyError(paths)
            yield batch.drop("_odd", "_open")

    def decimal_marks(self, index: int) -> str:
        return self.layout.decimal_marks[index] if index < self.layout.width else "."

    def _is_odd(self, has_quotes: bool) -> pl.Expr:
        """A header among the rows, padding, or rows that a stray quote has swallowed. Stripping would cost more."""
        cells = [column(index) for index in range(self.layout.width)]
        signs = [_where(cells[0].fill_null("") < "!", *((cell < "!").fill_null(True) for cell in cells))]
        for index, cell in enumerate(cells if has_quotes else ()):
            swallowed = "\t" if self.layout.separator == "\t" else self.layout.swallowed_rows(index)
            signs += [_where(cell < "!", cell.str.starts_with(' "')), cell.str.contains(swallowed)]
        if named := {name: cell for name, cell in zip(self.header, cells, strict=True) if name.strip()}:
            cased = {case(name) for name in named for case in (str, str.strip, str.lower, str.upper, str.title)}
            names = sorted(start + name for name in cased for start in ("", " ", "\ufeff"))
            # The last two columns are enough to tell a header from a class that is named like a column.
            last = list(named.values())[-2:]
            differ = last[0] != last[-1] if len(last) > 1 else pl.lit(True)
            signs.append(_where(last[-1].is_in(names), last[0].is_in(names), differ))
        return pl.any_horizontal(signs)

    def _has_even_lines(self, paths: list[str]) -> bool:
        """Whether every row has all its separators, counting those outside quotes."""
        line = pl.col("line")
        quotes = line.str.count_matches('"', literal=True).cast(pl.Int64)
        continued = (quotes.cum_sum() - quotes) % 2 == 1
        unquoted = pl.when(continued).then('"' + line).otherwise(line).str.replace_all('"[^"]*("|$)', "")
        separators = unquoted.str.count_matches(self.layout.separator, literal=True).cast(pl.Int64)
        ends_row = quotes.cum_sum() % 2 == 0
        surplus = (separators - ends_row.cast(pl.Int64) * (self.layout.width - 1)).cum_sum()
        lines = pl.concat(pl.scan_lines(path, glob=False).slice(self.layout.skip) for path in paths)
        uneven = lines.filter(line.str.strip_chars() != "").select((ends_row & (surplus != 0)).any())
        return not uneven.collect(engine="streaming").item()


def _where(cheap: pl.Expr, *dear: pl.Expr) -> pl.Expr:
    """Whether all hold. polars skips the dear tests on a run of rows where the cheap one never does."""
    return pl.when(cheap).then(pl.all_horizontal(dear)).otherwise(False)


def _may_hold_quotes(path: str) -> bool:
    """Looking costs a tenth of what the tests on quoted cells do."""
    with Path(path).open("rb") as content:
        blocks = iter(partial(content.read, 1 << 18), b"")
        return any(b'"' in block or block.startswith(GZIP) for block in blocks)


def open_delimited(name: str, path: str, head: str, hints: Hints) -> Shard:
    """Raises UntidyError where the first or last lines show that polars would misread the file."""
    layout = find_layout(name, head, hints)
    body = "".join(head.split("\n")[layout.skip + (layout.header is not None) :])
    is_padded = ' "' in head and re.search(rf'(^|{re.escape(layout.separator)}) +"(?!")', head, re.MULTILINE)
    if is_padded or (layout.header is None and layout.skip) or _may_be_cut_off(path, head):
        raise UntidyError([path])
    has_rows = body.strip(f' \r\t"{layout.separator}') or len(head.encode()) >= HEAD_BYTES
    return delimited_shard(name, path, layout, estimated_rows(path, head) if has_rows else 0, tidied=False)


def delimited_shard(name: str, path: str, layout: Layout, rows: int, *, tidied: bool) -> Shard:
    header = layout.header or ("",) * layout.width
    reader = Delimited(header, (pl.String(),) * layout.width, layout, tidied)
    return Shard(name, path, reader, rows, numerals=layout.numerals)


def _may_be_cut_off(path: str, head: str) -> bool:
    """Whether the file stops, with no line end, partway through a value that it has used before."""
    with Path(path).open("rb") as content:
        content.seek(max(0, Path(path).stat().st_size - 4096))
        tail = content.read().decode(errors="replace")
    last = re.split(r"[,;|\t\n]", tail)[-1]
    if not last.strip() or path.endswith(".gz"):
        return False
    values = set(re.split(r"[,;|\t\r\n]", head.removesuffix(last) + "\n" + tail.removesuffix(last)))
    return last.endswith("\0") or (last not in values and any(value.startswith(last) for value in values))
