"""`tailcheck status`."""

import json
from collections.abc import Callable
from pathlib import Path

from tailcheck.cli.app import Options
from tailcheck.overview import status
from tailcheck.reports import markdown
from tailcheck.reports.html import render_status
from tailcheck.reports.overview import links, overview
from tailcheck.reports.terminal import make_console, show_grid
from tailcheck.schemas.errors import config_error
from tailcheck.store.folder import write_whole


def command(options: Options) -> int:
    models = status(*options.configs or ())
    grid = overview(models)
    pages: dict[str | None, Callable[[], str]] = {
        options.json: lambda: json.dumps([one.model_dump(mode="json") for one in models]),
        options.markdown: lambda: markdown.table(grid),
        options.html: lambda: render_status(grid, links(models, options.html)),
    }
    for path, render in pages.items():
        if path == "-":
            print(render())
        elif path and Path(path).resolve() in [Path(one.config).resolve() for one in models]:
            raise config_error(f"{path} is a config.", "Give the output a file of its own.")
        elif path:
            write_whole(Path(path), f"{render()}\n".encode())
    show_grid(make_console(stderr="-" in pages), grid)
    return max(one.code for one in models)
