"""What a run's page in the Prefect UI shows."""

import base64
import hashlib
import re
from dataclasses import replace

from prefect.artifacts import create_markdown_artifact

from tailcheck.reports import grids, markdown
from tailcheck.reports.grids import Grid
from tailcheck.reports.heatmap import heat_map
from tailcheck.reports.html import render_heat_map, render_trends
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result

ROWS_SHOWN, HEAT_MAP_CLASSES = 1000, 10


def _key(name: str) -> str:
    """Keys allow only lower-case letters, digits and dashes; a hash keeps names apart that differ in the rest."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:4]}".strip("-")


def _picture(name: str, svg: str) -> str:
    return f"![{name}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"


def _narrow(grid: Grid, *unwanted: str) -> str:
    """The UI neither scrolls nor wraps a table, so it gets few columns, and names that can break."""
    kept = [at for at, name in enumerate(grid.header) if name not in unwanted]
    rows = [[re.sub(r"(\S{6,}?[_/.-]|\S{18})(?=\S{4})", "\\1\u00ad", row[at]) for at in kept] for row in grid.rows]
    text = tuple(kept.index(at) for at in grid.text if at in kept)
    return markdown.table(replace(grid, header=[grid.header[at] for at in kept], rows=rows, text=text))


def _confusions(result: Result) -> str:
    table = _narrow(grids.confusions(result, 50))
    if result.multi_label:
        return table
    map_ = heat_map(result, HEAT_MAP_CLASSES)
    return markdown.joined(map_.caption, _picture("Confusion heat map", render_heat_map(map_)), table)


def _trend(history: History) -> str:
    styles = ("solid", "red dashes", "blue dots", "brown dashes and dots")
    key = "; ".join(
        f"{style}: {grids.trend_name(trend)}" for style, trend in zip(styles, history.trends, strict=False)
    )
    return markdown.joined(
        _picture("History", render_trends(history)), markdown.paragraph(f"{key}."), _narrow(grids.runs(history))
    )


def publish_artifacts(result: Result, history: History | None, link: str | None) -> None:
    """The Artifacts tab lists only keys and descriptions, cut short, so each starts with the verdict."""
    report = (
        f"[Open the full report]({link})."
        if link
        else markdown.escaped(f"Report: {result.report}") * bool(result.report)
    )
    lines, rest = markdown.findings(result, 30)
    rows = [f"- {markdown.escaped(' · '.join(row))}" for row in grids.examples(result, 12).rows]
    summary = markdown.joined(
        f"## {markdown.MARKS[result.outcome]} {markdown.escaped(result.headline())}",
        f"Run `{result.run_id}`, of {result.date}. {report}",
        "\n".join([*lines, *(f"- **SKIPPED** {markdown.escaped(line)}" for line in grids.skipped(result))]),
        markdown.paragraph(rest),
        *[f"### Example rows: {markdown.escaped(' · '.join(grids.examples(result, 12).header))}", "\n".join(rows)]
        * bool(rows),
        _narrow(grids.averages(result), "answers"),
        *map(
            markdown.paragraph,
            (
                grids.subtitle(result),
                grids.read_as(result),
                grids.other_scores(result),
                *result.notes,
                grids.comparison_line(result),
            ),
        ),
    )
    verdict, pages = result.verdict.upper(), {"verdict": (result.headline(), summary)}
    if result.scores:
        worst = ", ".join(
            f"{entry.label} (F1 {grids.number(entry.f1)})" for entry in grids.worst_classes(result, 2)
        )
        classes = markdown.joined(
            _narrow(grids.classes(result, ROWS_SHOWN), "", "95% range", "AUC", "AP"),
            _narrow(grids.slices(result, ROWS_SHOWN)),
        )
        pages["classes"] = f"{verdict}. Worst: {worst}.", classes
        pages["confusion"] = (f"{verdict}. What is taken for what.", _confusions(result) or "No mistakes.")
    if result.comparison:
        changes = _narrow(grids.changes(result, ROWS_SHOWN, wide=False), "allowed", "would show", "change")
        pages["changes"] = (f"{verdict}. {grids.comparison_line(result)}", changes or "No class changed.")
    if history and history.trends and len(history.runs) > 1:
        baseline = (
            f"The baseline is run {history.baseline[-10:]}." if history.baseline else "No run is the baseline."
        )
        pages["trend"] = f"{verdict}. The last {len(history.runs)} runs. {baseline}", _trend(history)
    for kind, (description, page) in pages.items():
        create_markdown_artifact(page, f"{_key(result.name)}-{kind}", markdown.escaped(description))
