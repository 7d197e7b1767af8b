"""The faults of delimited text that show only beside its other rows."""

import re

from tailcheck.schemas.errors import InputError
from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.repair.layout import Layout
from tailcheck.text.wording import clipped, plural, quoted

QUOTING = 'A field that starts with a quote must end with one, and a quote within it is written "".'
_MOST_TO_REMEMBER = 10_000
# A column with this few values may hold classes, however short the table.
_FEW = 5


class Inspector:
    def __init__(self, name: str, layout: Layout) -> None:
        self._name, self._layout = name, layout
        self._header = sorted(cell.strip().lower() for cell in layout.header or ())
        self._spare: int | None = None
        self._repeated_header: int | None = None
        self._headings_as_values: set[str] = set()
        self._earlier_rows: list[list[str]] = []
        self._endings: set[str] = set()
        self._final = ""
        # For each cell of several lines that may be swallowed rows: its first line, and the values in it by column.
        self._suspects: list[tuple[int, list[tuple[int, str]]]] = []

    def admit(self, row: list[str], first_line: int, last_line: int) -> list[str]:
        """The row at the header's width. Raises `table.readable` if it has another."""
        width = self._layout.width
        # A separator at the end of every row is a habit; at the end of one, it is a shifted row.
        self._spare = max(0, len(row) - width) if self._spare is None else self._spare
        if len(row) != width + self._spare or "".join(row[width:]).strip():
            raise self._wrong_width(row, first_line)
        row = row[:width]
        if row[-1].strip().lower() in self._header or row[0].strip().lower() in self._header:
            cells = sorted(cell.strip("\ufeff ").lower() for cell in row)
            if cells == self._header:
                self._repeated_header = self._repeated_header or first_line
            else:
                self._headings_as_values.update(set(cells) & set(self._header))
        if last_line > first_line and len(self._suspects) < _MOST_TO_REMEMBER:
            self._look_for_swallowed_rows(row, first_line)
        if len(self._earlier_rows) < _MOST_TO_REMEMBER:
            self._earlier_rows.append(row)
        if len(self._endings) < _MOST_TO_REMEMBER:
            self._endings.add(self._final)
        self._final = row[-1].strip()
        return row

    def finish(self, last_line: str) -> None:
        name, final = self._name, self._final
        # Where every column's name is a class too, a row may well look like the header.
        if self._repeated_header and not self._headings_as_values.issuperset(self._header):
            remedy = "If files were joined, give their folder or a glob instead."
            raise unreadable(name, f"repeats its header on line {self._repeated_header}", remedy)
        if line := self._first_swallowing_line():
            raise unreadable(name, f"has a quote on line {line} that swallows the rows below it", QUOTING)
        if last_line.endswith("\0"):
            raise unreadable(name, "looks truncated: it ends in zero bytes", "Export it again.")
        if last_line.endswith("\n") or final in self._endings or len(self._endings) >= _MOST_TO_REMEMBER:
            return
        if re.search(r"[^\W\d]", final) and (whole := sorted(v for v in self._endings if v.startswith(final))):
            cause = f"looks truncated: it ends in {quoted(final)}, the start of {quoted(whole[0])}"
            raise unreadable(name, cause, "Export it again or, if it is whole, end its last line.")

    def _look_for_swallowed_rows(self, row: list[str], line: int) -> None:
        for index, cell in enumerate(row):
            if "\n" not in cell:
                continue
            # In prose a space follows the separator.
            first, *middle, last = (
                re.split(rf"{re.escape(self._layout.separator)}(?! )", t) for t in cell.split("\n")
            )
            after, middle = len(row) - 1 - index, [cells for cells in middle if cells != [""]]
            if len(first) > after and len(last) > index and all(len(cells) >= len(row) for cells in middle):
                values = [*enumerate(last[:index]), *enumerate(first[len(first) - after :], index + 1)]
                values += [pair for cells in middle[:5] if len(cells) == len(row) for pair in enumerate(cells)]
                self._suspects.append((line, [(at, value) for at, value in values if value and at != index]))

    def _first_swallowing_line(self) -> int | None:
        """Two classes, each in the place of its column, are no accident of prose."""
        rows = self._earlier_rows if self._suspects else []
        columns = [set(values) for values in zip(*rows, strict=True)]
        classes = [values if len(values) <= max(_FEW, len(rows) / 2) else set() for values in columns]
        found = (line for line, values in self._suspects if sum(value in classes[at] for at, value in values) > 1)
        return next(found, None)

    def _wrong_width(self, row: list[str], line: int) -> InputError:
        separator, width = self._layout.separator, self._layout.width
        cause = f"has {plural(len(row), 'field')} on line {line}, not {width}: {clipped(separator.join(row), 80)}"
        if len(row) < width:
            remedy = "The row is cut off, or is not a row. Export the table again, or delete the line."
        else:
            remedy = f"The row is shifted. Put quotes around text that holds {separator!r}."
            remedy += " If R wrote row names, set row.names = FALSE." * (not self._earlier_rows)
        return unreadable(self._name, cause, remedy)
