"""Find the header among the first rows of a text file or a sheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.shard import Hints, numerals_in

SEPARATORS = ",\t;| "
WHOLE_LINE = "\x1f"
FIRST_ROWS = 50
_NUMBER = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*")
# With either mark, this is one and a quarter in some countries and 1250 in others.
THOUSANDS = r"[1-9]\d{0,2}[.,]\d{3}"

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Layout:
    """`skip` lines come before the header or, where `header` is None, before the rows."""

    separator: str
    skip: int
    header: tuple[str, ...] | None
    width: int
    decimal_marks: tuple[str, ...] = ()
    keeps_blanks: bool = False
    numerals: frozenset[int] = field(default=frozenset(), compare=False)

    def swallowed_rows(self, index: int) -> str:
        """A pattern for a cell in this column that starts as one row ends, and ends as another starts."""
        # In prose a space follows the separator. Two fields a side tell enough, and keep the pattern small.
        mark = rf"\x{ord(self.separator):02x}"
        field = rf"(?:{mark}(?:[^ \n{mark}][^\n{mark}]*)?)"
        after, before = min(2, self.width - 1 - index), min(2, index)
        return rf"{field}{{{after}}}\r?\n(?:[^\n]*\n)*[^\n{mark}]*{field}{{{before}}}"


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Sequence[Sequence[str]], hints: Hints) -> tuple[int, int] | None:
    """The number of known column names in the likeliest header, and its index."""
    best, widest_above = None, 0
    for index, row in enumerate(rows):
        names = {cell.strip().lower() for cell in row if hints.is_heading(cell)}
        # One familiar word may be a class; it is a header only if what is above could not be rows.
        alone = _filled(row) > widest_above and (_filled(row) > 1 or names != {"true"})
        widest_above = max(widest_above, _filled(row))
        may_be_headless = hints.numbered or (hints.one_column and _filled(row) == 1)
        if not names or (may_be_headless and _is_a_row(rows, index, names)):
            continue
        if len(names) > 1:
            return len(names), index
        if alone or (names <= {"label", "prediction"} and _filled(row) == 1):
            best = best or (1, index)
    return best


def _is_a_row(rows: Sequence[Sequence[str]], at: int, names: set[str]) -> bool:
    """Whether familiar words, such as `true` or `target`, are classes here and not a header."""
    others = {cell.strip().lower() for row in rows[at + 1 :] if row != rows[at] for cell in row}
    twice = sum(cell.strip().lower() in names for cell in rows[at]) > 1
    alone = len(names) == 1 and (twice or names == {"true"} or rows[at] in rows[at + 1 :])
    return alone or names <= others or (at > 0 and _filled(rows[at - 1]) >= _filled(rows[at]))


def refuse_rows_above(name: str, rows: Sequence[Sequence[str]], at: int) -> None:
    """Sorting or shuffling a file moves its header down, and the rows above must not pass for a title."""
    # A title is narrower than the header or set apart from it, and a line of group names stands alone.
    full = [_filled(row) >= _filled(rows[at]) for row in rows[:at]]
    below = {cell for row in rows[at + 1 :] for cell in row if cell.strip()}
    if full and full[-1] and (sum(full) > 1 or not below.isdisjoint(rows[at - 1])):
        remedy = "Move the header to the top or, if those lines are a title, put a blank line under them."
        raise unreadable(name, f"has rows above its header, which is row {at + 1}", remedy)


def decimal_marks(rows: Sequence[Sequence[str]], width: int, separator: str) -> tuple[str, ...]:
    """For each column, the marks that its numbers may use, the likelier first."""
    marks = []
    for index in range(width):
        cells = {row[index].strip() for row in rows if index < len(row)}
        decimals = (
            re.fullmatch(r"-?\d*([.,])\d+(e.\d+)?", c, re.I) for c in cells if not re.fullmatch(THOUSANDS, c)
        )
        seen = {found[1] for found in decimals if found}
        commas = "," in seen or (separator == ";" and not seen)
        marks.append(",." if commas else "." if separator == "," else ".,")
    return tuple(marks)


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def first_filled(rows: Sequence[Sequence[str]], width: int | None = None) -> int:
    return next((at for at, row in enumerate(rows) if _filled(row) and width in (None, len(row))), 0)


def find_layout(name: str, head: str, hints: Hints) -> Layout:
    layout = _likeliest_layout(head, hints, plain_text=not re.search(r"\.(csv|tsv)(\.gz)?$", name.lower()))
    rows, starts = _first_rows(head, layout.separator)
    if layout.header and layout.skip in starts:
        refuse_rows_above(name, rows, starts.index(layout.skip))
    if layout.width == 1 and hints.empty_is_value:
        layout = replace(layout, skip=layout.skip if layout.header else 0, keeps_blanks=True)
    body = [row for row, start in zip(rows, starts, strict=False) if start > layout.skip and _filled(row)]
    marks = decimal_marks(rows, layout.width, layout.separator)
    return replace(layout, decimal_marks=marks, numerals=numerals_in(body))


def _likeliest_layout(head: str, hints: Hints, *, plain_text: bool) -> Layout:
    """`plain_text` is for a file whose name does not promise a separator."""
    readings, headers = {}, list[tuple[tuple[int, bool, int], Layout]]()
    for separator in SEPARATORS:
        rows, starts = readings[separator] = _first_rows(head, separator)
        # Text is full of spaces, so they separate only a header of known names, or numbers.
        if (found := find_header(rows, hints)) and (separator != " " or (found[0] > 1 and not headers)):
            names, at = found
            layout = Layout(separator, starts[at], tuple(rows[at]), len(rows[at]))
            if names > 1 and at == 0:
                return layout
            headers.append(((names, layout.width == usual_width(rows[at:]), layout.width), layout))
    if headers:
        return max(headers, key=lambda header: header[0])[1]
    separator = max("\t,;|", key=lambda separator: _evenness(readings[separator][0]))
    spaced = [row for row in readings[" "][0] if _filled(row)]
    if usual_width(readings[separator][0]) == 1 and (hints.numbered or hints.matrix) and _is_spaced(spaced):
        separator = " "
    rows, starts = readings[separator]
    width = usual_width(rows)
    first = rows[first_filled(rows)] if rows else []
    is_matrix = hints.matrix and all(map(_NUMBER.fullmatch, first)) and not all(map(str.isdecimal, first))
    if (hints.numbered or is_matrix) and width > 1:
        return Layout(separator, starts[first_filled(rows)], None, width)
    if (hints.one_column or hints.numbered) and (width == 1 or (plain_text and separator != "\t")):
        return Layout(WHOLE_LINE, starts[first_filled(rows)], None, 1)
    at = first_filled(rows, width)
    return Layout(separator, starts[at], tuple(rows[at]), width)


def _is_spaced(rows: list[list[str]]) -> bool:
    """Rows of one width that end in a number, or that are each two words."""
    widths = {_filled(row) for row in rows}
    return len(widths) == 1 and (widths == {2} or all(len(row) > 1 and _NUMBER.fullmatch(row[-1]) for row in rows))


def _evenness(rows: list[list[str]]) -> tuple[bool, int]:
    width = usual_width(rows)
    return width > 1, sum(len(row) == width for row in rows)


def _first_rows(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    head = re.sub(r"(?m)^# | +$", "", head) if separator == " " else head
    reader = csv.reader(io.StringIO(head, newline=None), delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in islice(reader, FIRST_ROWS):
        rows.append(row)
        starts.append(reader.line_num)
    return rows, starts
