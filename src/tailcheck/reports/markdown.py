"""The report as Markdown, for pull requests, step summaries and Prefect artifacts."""

import re
from collections.abc import Sequence

from tailcheck.reports import grids
from tailcheck.reports.grids import Grid
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result
from tailcheck.text.wording import clipped, visible

MARKS = {"scored": "📊", "passed": "✅", "blocked": "⛔", "invalid": "⚠️"}
ROWS_SHOWN = 15
# GitHub takes 65,536 characters in a comment.
LONGEST = 60_000
# An underscore within a word is no emphasis, and class names are full of them.
_SPECIAL = re.compile(r"[\\`*\[\]|~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=[/:\w])|(?<=www)\.")


def escaped(text: str) -> str:
    plain = _SPECIAL.sub(r"\\\g<0>", visible(text))
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def table(grid: Grid) -> str:
    def line(cells: Sequence[str], bold: bool = False) -> str:
        texts = (escaped(clipped(cell, 200)) for cell in cells)
        return f"| {' | '.join(f'**{text}**' if bold and text else text for text in texts)} |"

    if not grid.rows:
        return ""
    rule = f"|{'|'.join(':--' if at in grid.text else '--:' for at in range(len(grid.header)))}|"
    lines = [
        f"### {grid.title}",
        "",
        line(grid.header),
        rule,
        *(line(row, at in grid.failing) for at, row in enumerate(grid.rows)),
    ]
    return "\n".join([*lines, *["", f"… and {grid.hidden:,} more."] * bool(grid.hidden)])


def joined(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def paragraph(text: str) -> str:
    """Text that begins with a user's word could begin a list or a heading, so nothing may start the line."""
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", escaped(text))


def findings(result: Result, most: int) -> tuple[list[str], str]:
    shown, rest = grids.findings(result, most)
    lines = [
        f"- **{one.status.upper()}** {escaped(f'{one.message} {one.remedy}'.strip())} {' '.join(f'`{id_}`' for id_ in one.ids)}"
        for one in shown
    ]
    return lines + [f"- **LOOK** {escaped(line)}" for line in result.leads()], rest


def verdict(result: Result) -> str:
    lines, rest = findings(result, 8)
    lines += [f"- **SKIPPED** {escaped(line)}" for line in grids.skipped(result)]
    return joined(
        f"## {MARKS[result.outcome]} {escaped(result.headline())}",
        paragraph(f"{grids.subtitle(result)}. {grids.read_as(result)}".lstrip(". ")),
        "\n".join(lines),
        paragraph(rest),
        table(grids.examples(result, 6)),
        table(grids.averages(result)),
        *map(paragraph, (grids.other_scores(result), *result.notes, grids.comparison_line(result))),
    )


def _several(results: Sequence[Result]) -> str:
    """Failures come first, waived ones too, each with as many findings as a comment on a pull request has room for."""
    failed = sorted(
        (result for result in results if not result.passed or result.with_status("waived")),
        key=lambda result: (result.passed, result.verdict != "blocked"),
    )
    passed = [[result.name, str(result.date), result.reasons()] for result in results if result.passed]
    passes = table(Grid("Passed", ["model", "day", "scores"], passed[:100], (0, 1, 2), max(0, len(passed) - 100)))
    for most in (3, 1, 0):
        blocks = [
            joined(
                f"### {MARKS[result.outcome]} {escaped(result.headline())}",
                "\n".join(findings(result, most)[0]) if most else "",
            )
            for result in failed[:100]
        ]
        more = f"… and {len(failed) - 100:,} more with failures." * (len(failed) > 100)
        if len(page := joined(f"## {len(passed)} of {len(results)} passed", *blocks, more, passes)) < LONGEST:
            break
    return page[:LONGEST]


def render(results: Sequence[Result], history: History | None = None) -> str:
    if len(results) != 1:
        return _several(results) + "\n"
    [result] = results
    parts = (grids.classes, grids.confusions, grids.slices, grids.changes) if result.scores else ()
    tables = joined(
        *(table(part(result, ROWS_SHOWN)) for part in parts),
        table(grids.trends(history)) if history and len(history.runs) > 1 else "",
    )
    return (
        joined(verdict(result), tables and joined("<details><summary>The classes</summary>", tables, "</details>"))
        + "\n"
    )
