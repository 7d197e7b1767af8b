"""Write a tidy copy of delimited text, or say which line is at fault."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from tailcheck.schemas.errors import InputError
from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.repair.inspector import QUOTING, Inspector
from tailcheck.sources.formats.repair.layout import Layout

# Spark writes a quote within a field so, where the standard doubles it.
_SPARK_QUOTE = '\\"'


def rewrite(name: str, text: str, layout: Layout, copy: Path) -> int:
    """Gives the number of rows."""
    lines = partial(_lines, re.sub(r"(?m)^# | +$", "", text) if layout.separator == " " else text, layout)
    # In a TSV a quote is often just a character. It is, if every line is a whole row on its own.
    literal = layout.separator == "\t" and all(
        line.count("\t") == layout.width - 1 or not line.strip() for line in lines()
    )
    try:
        rows = _write_tidy(copy, layout, _rows(name, lines(), layout, literal))
    except InputError as fault:
        if literal or not any(_SPARK_QUOTE in line for line in lines()):
            raise
        doubled = (line.replace(_SPARK_QUOTE, '""') for line in lines())
        try:
            rows = _write_tidy(copy, layout, _rows(name, doubled, layout, literal))
        except InputError:
            raise fault from None
    return rows - (layout.header is not None)


def _write_tidy(copy: Path, layout: Layout, rows: Iterable[list[str]]) -> int:
    written = 0
    with copy.open("w", encoding="utf-8", newline="") as tidy:
        # Blank lines stand in for what is left out, so that row numbers in messages stay true.
        tidy.write("\n" * layout.skip)
        writer = csv.writer(tidy, delimiter=layout.separator, lineterminator="\n")
        for row in rows:
            writer.writerow(row)
            written += bool(row)
    return written


def _lines(text: str, layout: Layout) -> Iterator[str]:
    padding = re.compile(rf'" +(?={re.escape(layout.separator)}|$)')
    for found in islice(re.finditer(r".*\n|.+", text), layout.skip, None):
        yield padding.sub('"', found[0]) if '" ' in found[0] else found[0]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell


def _rows(name: str, lines: Iterable[str], layout: Layout, literal: bool) -> Iterator[list[str]]:
    """The header and the rows, each of the right width; a blank row is an empty list."""
    last_line, inspector = "", Inspector(name, layout)
    reader = csv.reader(
        (last_line := line for line in lines),
        delimiter=layout.separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
    )
    start = layout.skip + 1
    try:
        for cells in reader:
            row = [_unquoted(cell) for cell in cells] if literal else cells
            end = layout.skip + reader.line_num
            if not "".join(row).strip():
                yield []
            else:
                yield row if layout.header and start == layout.skip + 1 else inspector.admit(row, start, end)
            start = end + 1
    except csv.Error as error:
        raise unreadable(
            name, f"has a quote on line {start} that is not closed properly ({error})", QUOTING
        ) from None
    inspector.finish(last_line)
