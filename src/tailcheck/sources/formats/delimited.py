"""CSV and its kin, at full speed when the file is tidy UTF-8."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import polars as pl

from tailcheck.sources.formats.head import GZIP, HEAD_BYTES, estimated_rows, read_text
from tailcheck.sources.formats.repair.layout import Layout, find_layout
from tailcheck.sources.formats.repair.rewrite import rewrite
from tailcheck.sources.formats.shard import POSITION, READ_ERRORS, Hints, Prepare, Reader, Shard, after, column
from tailcheck.sources.formats.streaming import stream


@dataclass(frozen=True)
class Delimited(Reader):
    layout: Layout
    # This file is a tidy copy, whose every row has been checked.
    is_repaired: bool
    is_text = True

    def scan(self, paths: list[str]) -> pl.LazyFrame:
        return pl.scan_csv(
            paths,
            separator=self.layout.separator,
            skip_lines=self.layout.skip,
            has_header=self.layout.header is not None,
            new_columns=[f"#{index}" for index in range(self.layout.width)],
            infer_schema=False,
            truncate_ragged_lines=False,
            glob=False,
        )

    def rows(self, paths: list[str]) -> pl.LazyFrame:
        rows = self.scan(paths).with_row_index(POSITION, self.layout.skip + 1 + (self.layout.header is not None))
        is_filled = pl.any_horizontal(column(index).is_not_null() for index in range(self.layout.width))
        return rows if self.layout.keeps_blanks else rows.filter(is_filled)

    def batches(self, shards: Sequence[Shard], prepare: Prepare, size: int) -> Iterator[pl.DataFrame]:
        """From the first batch that polars may have misread, the rest comes from repaired copies."""
        if self.is_repaired:
            yield from super().batches(shards, prepare, size)
            return
        paths, read, is_even = [shard.path for shard in shards], 0, cache(self._has_even_lines)
        flags = {
            "!odd": self._is_odd(any(map(_may_hold_quotes, paths))),
            "!open": column(self.layout.width - 1).is_null(),
        }
        with suppress(*READ_ERRORS):
            # With only some columns selected, polars would read a row that has too many fields, shifted.
            for batch in stream(prepare(self.rows(paths).with_columns(**flags)), size, pushdown=False):
                # polars pads a short row with nulls, so an empty last cell means counting the fields.
                if batch["!odd"].any() or (batch["!open"].any() and not is_even(*paths)):
                    break
                read += batch.height
                yield batch.drop(*flags)
            else:
                return
        with tempfile.TemporaryDirectory(prefix="tailcheck-") as folder:
            copies = [replace(shard, path=f"{folder}/{number}") for number, shard in enumerate(shards)]
            for shard, copy in zip(shards, copies, strict=True):
                rewrite(shard.name, read_text(shard.name, shard.path)[0], self.layout, Path(copy.path))
            yield from after(read, super().batches(copies, prepare, size))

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

    def _has_even_lines(self, *paths: str) -> bool:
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


def _where(cheap: pl.Expr, *costly: pl.Expr) -> pl.Expr:
    """Whether all hold. polars skips the costly tests on a run of rows where the cheap one never holds."""
    return pl.when(cheap).then(pl.all_horizontal(costly)).otherwise(False)


def _may_hold_quotes(path: str) -> bool:
    """Looking costs a tenth of what the tests on quoted cells do."""
    with Path(path).open("rb") as content:
        blocks = iter(partial(content.read, 1 << 18), b"")
        return any(b'"' in block or block.startswith(GZIP) for block in blocks)


def open_delimited(name: str, path: str, head: str, hints: Hints) -> Shard | None:
    """None where the first or last lines show that polars would misread the file."""
    layout = find_layout(name, head, hints)
    body = "".join(head.split("\n")[layout.skip + (layout.header is not None) :])
    is_padded = ' "' in head and re.search(rf'(^|{re.escape(layout.separator)}) +"(?!")', head, re.MULTILINE)
    if (
        is_padded
        or layout.separator == " "
        or (layout.header is None and layout.skip)
        or _may_be_cut_off(path, head)
    ):
        return None
    has_rows = body.strip(f' \r\t"{layout.separator}') or len(head.encode()) >= HEAD_BYTES
    return _shard(name, path, layout, estimated_rows(path, head) if has_rows else 0, is_repaired=False)


def open_repaired(name: str, text: str, hints: Hints, copy: Path) -> Shard:
    head = re.match(rf"(?s).{{0,{HEAD_BYTES}}}(?:[^\n]*\n?){{2}}", text)
    layout = find_layout(name, head[0] if head else text, hints)
    return _shard(name, str(copy), layout, rewrite(name, text, layout, copy), is_repaired=True)


def _shard(name: str, path: str, layout: Layout, rows: int, *, is_repaired: bool) -> Shard:
    header = layout.header or ("",) * layout.width
    reader = Delimited(header, (pl.String(),) * layout.width, layout, is_repaired)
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
