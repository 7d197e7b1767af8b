"""Find the header among the first rows of a text file or a sheet."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from tailcheck.tables.readers.base import Hints

SEPARATORS = ",\t;|"
WHOLE_LINE = "\x1f"
FIRST_ROWS = 50

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Layout:
    """`skip` lines come before the header or, where `header` is None, before the rows."""

    separator: str
    skip: int
    header: tuple[str, ...] | None
    width: int


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Sequence[Sequence[str]], hints: Hints) -> tuple[int, int] | None:
    """The number of known column names in the likeliest header, and its index."""
    best, widest_above = None, 0
    for index, row in enumerate(rows):
        names = {cell.strip().lower() for cell in row if hints.is_heading(cell)}
        # One familiar word may be a class; it is a header only if what is above could not be rows.
        alone = _filled(row) > widest_above and (_filled(row) > 1 or names != {"true"})
        if names and (len(names) > 1 or alone or (names <= {"label", "prediction"} and _filled(row) == 1)):
            if len(names) > 1:
                return len(names), index
            best = best or (1, index)
        widest_above = max(widest_above, _filled(row))
    return best


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def first_filled(rows: Sequence[Sequence[str]], width: int | None = None) -> int:
    return next((at for at, row in enumerate(rows) if _filled(row) and width in (None, len(row))), 0)


def find_layout(head: str, hints: Hints, *, plain_text: bool) -> Layout:
    """`plain_text` is for a file whose name does not promise a separator."""
    readings, headers = {}, []
    for separator in SEPARATORS:
        rows, starts = readings[separator] = _first_rows(head, separator)
        if found := find_header(rows, hints):
            names, at = found
            layout = Layout(separator, starts[at], tuple(rows[at]), len(rows[at]))
            if names > 1 and at == 0:
                return layout
            headers.append(((names, layout.width == usual_width(rows[at:]), layout.width), layout))
    if headers:
        return max(headers, key=lambda header: header[0])[1]
    separator = max("\t,;|", key=lambda separator: _evenness(readings[separator][0]))
    rows, starts = readings[separator]
    width = usual_width(rows)
    if hints.numbered and width > 1:
        return Layout(separator, starts[first_filled(rows)], None, width)
    if (hints.one_column or hints.numbered) and (width == 1 or (plain_text and separator != "\t")):
        return Layout(WHOLE_LINE, starts[first_filled(rows)], None, 1)
    at = first_filled(rows, width)
    return Layout(separator, starts[at], tuple(rows[at]), width)


def _evenness(rows: list[list[str]]) -> tuple[bool, int]:
    width = usual_width(rows)
    return width > 1, sum(len(row) == width for row in rows)


def _first_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    reader = csv.reader(io.StringIO(head, newline=None), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in islice(reader, FIRST_ROWS):
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts
