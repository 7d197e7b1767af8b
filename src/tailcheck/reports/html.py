"""The report as one page that needs no network."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tailcheck.reports import charts, grids
from tailcheck.reports.explorer import class_data
from tailcheck.reports.grids import Grid
from tailcheck.reports.heatmap import HeatMap, heat_map
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result
from tailcheck.text.wording import class_name, clipped, compact, visible

_RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+(?:[ _-][\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+)*"
)


def _printable(value: Any) -> Any:
    """A left-to-right mark after a name in Arabic or Hebrew keeps the brackets and lists around it in order."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return visible(value) if value.isascii() else _RIGHT_TO_LEFT.sub("\\g<0>\u200e", visible(value))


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
    environment.globals |= {"class_data": class_data, "compact": compact, "class_name": class_name}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(results: Sequence[Result], history: History | None = None) -> str:
    return _environment().get_template("page.html").render(results=results, history=history)


def render_status(grid: Grid, links: Sequence[str | None]) -> str:
    return _environment().get_template("status.html").render(grid=grid, links=links)


def render_fragment(result: Result) -> str:
    """Plain tables for a notebook, which brings its own style."""
    return _environment().get_template("notebook.html").render(result=result)


def render_heat_map(map: HeatMap) -> str:
    return _environment().get_template("heatmap.svg").render(map=map, standalone=True, numbers={})


def render_trends(history: History) -> str:
    """The history's chart as a picture of its own."""
    style = _environment().get_template("chart.css").render()
    colours = "svg { --ink: #1b2129; --quiet: #59636e; --paper: #fff; --rule: #d8dee4; --bad: #b3261e; --warn: #8a5a00; --blue: #1f66b0; background: #fff }"
    picture = str(charts.trends(history)).replace(
        "<svg ", '<svg xmlns="http://www.w3.org/2000/svg" width="720" ', 1
    )
    return picture.replace("</svg>", f"<style>{colours} {style} .chart text {{ font-size: 16px }}</style></svg>")
