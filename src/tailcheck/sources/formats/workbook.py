"""Excel and OpenDocument workbooks."""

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
    sheets = _read_sheets(name, path, hints.sheet)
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
    rows = rows.filter(pl.any_horizontal(cells.str.strip_chars() != ""))
    names = [
        pl.col(f"c{index}").fill_null("").str.strip_chars().str.to_lowercase() for index in range(len(header))
    ]
    repeats = rows.filter(cell == text.strip().lower() for cell, text in zip(names, header, strict=True))
    if repeats.height:
        raise unreadable(name, f"repeats its header in row {repeats[POSITION][0]}", "Delete that row.")
    sheet = Sheet(header, (pl.String(),) * len(header), rows.lazy(), decimal_marks(tops[title], len(header), ","))
    return Shard(name, "", sheet, rows.height, private=True)


def _read_sheets(name: str, path: str, wanted: str | None) -> dict[str, pl.DataFrame]:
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
    return {
        title: frame.rename({old: f"c{i}" for i, old in enumerate(frame.columns)})
        for title, frame in frames.items()
    }
