"""The report in a terminal. It ends on the verdict and its reasons, where the eye lands."""

import re
from collections.abc import Iterator
from contextlib import suppress

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tailcheck.reports import grids
from tailcheck.reports.grids import Grid
from tailcheck.schemas.result import Result
from tailcheck.text.wording import visible

STYLES = {"passed": "bold green", "blocked": "bold red", "invalid": "bold yellow", "scored": "bold"}
STYLES |= {"fail": "bold red", "warn": "yellow", "waived": "magenta", "look": "bold"}
SCREEN = 24
_GAP = 2


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader such as `head` has had enough. rich would exit 1, the code of a blocked model."""
        with suppress(SystemExit):
            super().on_broken_pipe()


def make_console(*, stderr: bool = False) -> Console:
    # Labels are users' text: no markup, emoji codes or highlighting is read from them.
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    """`indent` hangs the lines after the first."""
    for line in _wrapped(console, text, style, indent):
        console.print(line, soft_wrap=True)


def _wrapped(console: Console, text: str, style: str = "", indent: int = 0) -> Iterator[Text]:
    lines = Text(visible(text), style).wrap(console, max(console.width - indent, 20))
    for at, line in enumerate(lines if text else ()):
        line.rstrip()
        yield Text(" " * indent * bool(at)) + line


def _line_width(widths: list[int]) -> int:
    return sum(width + _GAP for width in widths if width)


def _folded(cell: str, width: int) -> str:
    """A name such as `card_not_working` breaks after an underscore, not within a word."""
    if len(cell) <= width or " " in cell:
        return cell
    return "\n".join(re.findall(rf".{{1,{width}}}$|.{{1,{max(width - 1, 1)}}}[_/.-]|.{{1,{width}}}", cell))


def show_grid(console: Console, grid: Grid, more: str = "more") -> None:
    if not grid.rows:
        return
    cells = [[visible(cell) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    # Numbers are never cut: the widest column of words gives way.
    words = [at for at in grid.text if at < len(widths)]
    for at in grid.spare:
        widths[at] *= _line_width(widths) <= console.width
    for _ in range(_line_width(widths) - console.width):
        widest = max(words, key=widths.__getitem__)
        widths[widest] -= widths[widest] > 8
    table = Table(box=None, pad_edge=False, padding=(0, _GAP, 0, 0), header_style="dim")
    used = [at for at, width in enumerate(widths) if width]
    for at in used:
        table.add_column(
            Text(cells[0][at]), justify="left" if at in words else "right", width=widths[at], overflow="fold"
        )
    for at, row in enumerate(cells[1:]):
        table.add_row(*(Text(_folded(row[c], widths[c])) for c in used), style="red" if at in grid.failing else "")
    console.print()
    say(console, grid.title, "bold")
    for line in console.render_lines(
        table, console.options.update_width(max(console.width, _line_width(widths))), pad=False
    ):
        text = Text.assemble("  ", *((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        console.print(text, soft_wrap=True)
    say(console, f"  … and {grid.hidden:,} {more}; --all shows them" * bool(grid.hidden), "dim")


def show(console: Console, result: Result, *, everything: bool = False, gating: bool = True) -> None:
    """`gating` is false for a bare score, where checks that did not run are no news."""

    def most(rows: int) -> int | None:
        return None if everything else rows

    if result.scores:
        say(console, result.headline(), STYLES[result.outcome], 2)
        say(console, grids.subtitle(result), "dim")
        say(console, grids.read_as(result), "dim")
        show_grid(console, grids.classes(result, most(15 if len(result.classes) <= 15 else 10)))
        show_grid(console, grids.confusions(result, most(5)))
        show_grid(console, grids.slices(result, most(8)))
        show_grid(console, grids.changes(result, most(8), wide=everything or console.width >= 130))
        show_grid(console, grids.averages(result))
        console.print()
        for line in (grids.other_scores(result), *result.notes, grids.comparison_line(result)):
            say(console, line)
        show_grid(console, grids.examples(result, most(6)))
        console.print()
    for findings in (None,) if everything else (4, 3, 2):
        ending = list(_ending(console, result, findings, gating))
        if len(ending) < SCREEN:
            break
    console.print(*ending, sep="\n", soft_wrap=True)


def _ending(console: Console, result: Result, most: int | None, gating: bool) -> Iterator[Text]:
    findings, rest = grids.findings(result, most)
    # Failures sit next to the verdict, and warnings scroll away first.
    for finding in sorted(findings, key=lambda finding: ["warn", "waived", "fail"].index(finding.status)):
        yield from _finding(console, finding.status, str(finding))
    for line in result.leads():
        yield from _finding(console, "look", line)
    yield from _wrapped(console, f"{rest} --all shows them." * bool(rest), "dim")
    for line in grids.skipped(result) if gating else ():
        yield from _finding(console, "skip", line)
    if result.verdict == "blocked":
        yield from _wrapped(
            console, "--errors FILE saves the rows at fault, and --html FILE the full report.", "dim"
        )
    if result.report and not result.passed:
        # Not wrapped, so that the path can be copied.
        yield Text(visible(f"Report: {result.report}"), "dim")
    yield from _wrapped(console, result.headline(), STYLES[result.outcome], 2)


def _finding(console: Console, status: str, text: str) -> Iterator[Text]:
    tag = f"{status.upper()} "
    for at, line in enumerate(_wrapped(console, text.strip(), indent=len(tag))):
        yield line if at else Text.assemble((tag, STYLES.get(status, "dim")), line)
