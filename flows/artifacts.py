"""What a run's page in the Prefect UI shows."""

import base64
import hashlib
import re

from prefect.artifacts import create_markdown_artifact

from tailcheck.reports import grids, markdown
from tailcheck.reports.heatmap import heat_map
from tailcheck.reports.html import render_heat_map
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result

ROWS_SHOWN = 1000


def _key(name: str) -> str:
    """Keys allow only lower-case letters, digits and dashes; a hash keeps names apart that differ in the rest."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:4]}".strip("-")


def _confusions(result: Result) -> str:
    table = markdown.table(grids.confusions(result, 50))
    if result.multi_label:
        return table
    picture = base64.b64encode(render_heat_map(result).encode()).decode()
    return markdown.joined(
        heat_map(result).caption, f"![Confusion heat map](data:image/svg+xml;base64,{picture})", table
    )


def publish_artifacts(result: Result, history: History | None) -> None:
    """The Artifacts tab lists only keys and descriptions, cut short, so each starts with the verdict."""
    verdict, pages = result.verdict.upper(), {"verdict": (result.headline(), markdown.verdict(result))}
    if result.scores:
        worst = ", ".join(
            f"{entry.label} (F1 {grids.number(entry.f1)})" for entry in grids.worst_classes(result, 2)
        )
        classes = markdown.joined(
            markdown.table(grids.classes(result, ROWS_SHOWN)), markdown.table(grids.slices(result, ROWS_SHOWN))
        )
        pages["classes"] = f"{verdict}. Worst: {worst}.", classes
        pages["confusion"] = (
            f"{verdict}. What is taken for what.",
            _confusions(result) or "No mistakes.",
        )
    if result.comparison:
        pages["changes"] = (
            f"{verdict}. {grids.comparison_line(result)}",
            markdown.table(grids.changes(result, ROWS_SHOWN)) or "No class changed.",
        )
    if history and history.trends and len(history.runs) > 1:
        pages["trend"] = f"{verdict}. The last {len(history.runs)} runs.", markdown.table(grids.trends(history))
    for kind, (description, page) in pages.items():
        create_markdown_artifact(page, f"{_key(result.name)}-{kind}", markdown.escaped(description))
