"""The report as one page that needs no network."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tailcheck.reports import charts, grids
from tailcheck.reports.heatmap import heat_map
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result
from tailcheck.text.wording import clipped, visible


def _printable(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"grids": grids, "charts": charts, "heat_map": heat_map, "clipped": clipped}
    return environment


def render(results: Sequence[Result], history: History | None = None) -> str:
    return _environment().get_template("page.html").render(results=results, history=history)


def render_fragment(result: Result) -> str:
    """Plain tables for a notebook, which brings its own style."""
    return _environment().get_template("notebook.html").render(result=result)


def render_heat_map(result: Result) -> str:
    return _environment().get_template("heatmap.svg").render(map=heat_map(result), standalone=True)
