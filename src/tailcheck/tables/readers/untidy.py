"""The slow reader for delimited text: it writes a tidy copy, or says which line is at fault."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tailcheck.schemas.wording import clipped, plural, quoted
from tailcheck.tables.files import unreadable
from tailcheck.tables.readers.base import Hints, Shard
from tailcheck.tables.readers.delimited import delimited_shard
from tailcheck.tables.readers.layout import Layout, find_layout
from tailcheck.tables.readers.text import HEAD_BYTES, open_text

_MOST_VALUES_TO_REMEMBER = 10_000


def open_untidy(name: str, path: str, encoding: str, hints: Hints, copy: Path) -> Shard:
    with open_text(path, encoding) as text:
        layout = find_layout(name, "".join(text.readlines(HEAD_BYTES) + text.readlines(1)), hints)
    # In a TSV a quote is often just a character. It is, if every line is a whole row on its own.
    literal = layout.separator == "\t" and all(
        line.count("\t") == layout.width - 1 or not line.strip() for line in _lines(path, encoding, layout)
    )
    rows = 0
    with copy.open("w", encoding="utf-8", newline="") as tidy:
        # Blank lines stand in for what is left out, so that row numbers in messages stay true.
        tidy.write("\n" * layout.skip)
        writer = csv.writer(tidy, delimiter=layout.separator, lineterminator="\n")
        for row in _checked_rows(name, _lines(path, encoding, layout), layout, literal):
            writer.writerow(row)
            rows += bool(row)
    return delimited_shard(name, str(copy), layout, rows - (layout.header is not None), tidied=True)


def _lines(path: str, encoding: str, layout: Layout) -> Iterator[str]:
    padding = re.compile(rf'" +(?={re.escape(layout.separator)}|$)')
    with open_text(path, encoding) as text:
        for number, line in enumerate(text):
            if number >= layout.skip:
                yield padding.sub('"', line) if '" ' in line else line


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell


def _checked_rows(name: str, lines: Iterable[str], layout: Layout, literal: bool) -> Iterator[list[str]]:
    last_line = ""
    remembered = (last_line := line for line in lines)
    reader = csv.reader(
        remembered,
        delimiter=layout.separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
    )
    header = sorted(cell.strip().lower() for cell in layout.header or ())
    start, spare, final, endings = layout.skip + 1, None, "", set[str]()
    repeat, classes = None, set[str]()
    try:
        for row in reader:
            row = [_unquoted(cell) for cell in row] if literal else row
            if "".join(row).strip() and not (header and start == layout.skip + 1):
                # A separator at the end of every row is a habit; at the end of one, it is a shifted row.
                spare = max(0, len(row) - layout.width) if spare is None else spare
                if len(row) != layout.width + spare or "".join(row[layout.width :]).strip():
                    raise _wrong_width(name, start, row, layout)
                row = row[: layout.width]
                if row[-1].strip().lower() in header or row[0].strip().lower() in header:
                    cells = sorted(cell.strip("\ufeff ").lower() for cell in row)
                    if cells == header:
                        repeat = repeat or start
                    else:
                        classes.update(set(cells) & set(header))
                if len(endings) < _MOST_VALUES_TO_REMEMBER:
                    endings.add(final)
                final = row[-1].strip()
            yield row if "".join(row).strip() else []
            start = layout.skip + reader.line_num + 1
    except csv.Error as error:
        remedy = 'A field that starts with a quote must end with one, and a quote within it is written "".'
        raise unreadable(
            name, f"has a quote on line {start} that is not closed properly ({error})", remedy
        ) from None
    # Where every column's name is a class too, a row may well look like the header.
    if repeat and not classes.issuperset(header):
        raise unreadable(name, f"repeats its header on line {repeat}", _JOINED_FILES)
    if last_line.endswith("\0"):
        raise unreadable(name, "looks truncated: it ends in zero bytes", "Export it again.")
    if not last_line.endswith("\n") and final not in endings and re.search(r"[^\W\d]", final):
        _refuse_if_cut_off(name, final, endings)


_JOINED_FILES = "If files were joined, give their folder or a glob instead."


def _wrong_width(name: str, line: int, row: list[str], layout: Layout) -> Exception:
    cause = f"has {plural(len(row), 'field')} on line {line}, not {layout.width}: {clipped(layout.separator.join(row), 80)}"
    if len(row) > layout.width:
        return unreadable(
            name, cause, f"The row is shifted. Put quotes around text that holds {layout.separator!r}."
        )
    return unreadable(
        name, cause, "The row is cut off, or is not a row. Export the table again, or delete the line."
    )


def _refuse_if_cut_off(name: str, final: str, endings: set[str]) -> None:
    whole = sorted(value for value in endings if value.startswith(final))
    if whole and len(endings) < _MOST_VALUES_TO_REMEMBER:
        cause = f"looks truncated: it ends in {quoted(final)}, the start of {quoted(whole[0])}"
        raise unreadable(name, cause, "Export it again or, if it is whole, end its last line.")
