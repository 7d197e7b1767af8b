"""Excel and OpenDocument workbooks."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tailcheck.sources.extras import require
from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.repair.layout import (
    FIRST_ROWS,
    decimal_marks,
    find_header,
    first_filled,
    refuse_rows_above,
)
from tailcheck.sources.formats.shard import POSITION, Hints, InMemory, Shard
from tailcheck.text.wording import listed, quoted


@dataclass(frozen=True, eq=False)
class Sheet(InMemory):
    marks: tuple[str, ...]

    def decimal_marks(self, index: int) -> str:
        return self.marks[index] if index < len(self.marks) else "."

    def rows(self, paths: list[str]) -> pl.LazyFrame:
        return self.frame


def open_workbook(name: str, path: str, hints: Hints) -> Shard:
    sheets = _read_sheets(name, path, hints)
    tops = {title: cells.head(FIRST_ROWS).fill_null("").rows() for title, cells in sheets.items()}
    headers = {title: found for title, rows in tops.items() if (found := find_header(rows, hints))}
    fit = {title: (hints.suffices(tops[title][at]), names > 1) for title, (names, at) in headers.items()}
    best = [title for title in fit if fit[title] == max(fit.values())] or list(sheets)
    if len(best) != 1:
        cause = f"has tables on the sheets {listed([quoted(title) for title in best])}" if best else "is empty"
        raise unreadable(name, cause, "Name one with data.sheet." if best else "Export it again.")
    title = best[0]
    at = headers[title][1] if title in headers else first_filled(tops[title])
    headless = title not in headers and (hints.numbered or (hints.one_column and sheets[title].width == 1))
    header = ("",) * sheets[title].width if headless else tops[title][at]
    if not headless:
        refuse_rows_above(name, tops[title], at)
    cells = pl.exclude(POSITION)
    rows = sheets[title].with_row_index(POSITION, 1).slice(at + (not headless))
    is_filled = pl.any_horizontal(cells.str.strip_chars() != "").fill_null(False)
    _refuse_rows_of_errors(name, path, rows.filter(~is_filled)[POSITION])
    rows = rows.filter(is_filled)
    names = [
        pl.col(f"#{index}").fill_null("").str.strip_chars().str.to_lowercase() for index in range(len(header))
    ]
    repeats = rows.filter(cell == text.strip().lower() for cell, text in zip(names, header, strict=True))
    if repeats.height:
        raise unreadable(name, f"repeats its header in row {repeats[POSITION][0]}", "Delete that row.")
    sheet = Sheet(header, (pl.String(),) * len(header), rows.lazy(), decimal_marks(tops[title], len(header), ","))
    return Shard(name, "", sheet, rows.height, private=True)


def _refuse_rows_of_errors(name: str, path: str, blank: pl.Series) -> None:
    """The reader gives null for #N/A, so that a row of them would be dropped as an empty one."""
    if blank.is_empty() or not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        sheets = (book.read(part) for part in book.namelist() if part.startswith("xl/worksheets/sheet"))
        errors = {int(row) for sheet in sheets for row in re.findall(rb'<c r="[A-Z]+(\d+)"[^>]*t="e"', sheet)}
    if rows := sorted(errors.intersection(blank)):
        raise unreadable(
            name, f"has only errors such as #N/A in row {rows[0]}", "Mend the formulas, or delete the row."
        )


def _with_every_digit(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """As text, the reader rounds a number to nine places."""
    exact = [
        pl.when(own.cast(pl.Float64, strict=False) != number)
        .then(number.cast(pl.String))
        .otherwise(own)
        .alias(own.name)
        for own, number in zip(text, numbers, strict=True)
    ]
    return text.select(exact)


def _read_sheets(name: str, path: str, hints: Hints) -> dict[str, pl.DataFrame]:
    wanted = hints.sheet
    require("fastexcel", "excel", "A workbook")
    import fastexcel

    try:
        book = fastexcel.read_excel(Path(path).read_bytes())
        if wanted is not None and wanted not in book.sheet_names:
            raise unreadable(name, f"has no sheet {quoted(wanted)}", f"It has {listed(book.sheet_names)}.")
        titles = book.sheet_names if wanted is None else [wanted]
        sheets = [book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string") for title in titles]
    except fastexcel.FastExcelError as error:
        cause = f"is not a whole workbook: {str(error).splitlines()[0]}"
        raise unreadable(name, cause, "Save it again, without a password. Unpack a zip archive first.") from None
    shown = [sheet for sheet in sheets if sheet.height and (wanted or sheet.visible == "visible")]
    frames = {sheet.name: sheet.to_polars() for sheet in shown}
    for title in frames if hints.has_numbers else ():
        frames[title] = _with_every_digit(
            frames[title], book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float").to_polars()
        )
    return {
        title: frame.rename({old: f"#{i}" for i, old in enumerate(frame.columns)})
        for title, frame in frames.items()
    }
