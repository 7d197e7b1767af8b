"""The status of many models, one line each."""

import datetime
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from tailcheck.reports.grids import Grid
from tailcheck.schemas.records import ModelStatus
from tailcheck.text.wording import listed


def _age(created: datetime.datetime | None) -> str:
    hours = (datetime.datetime.now(datetime.UTC) - created).total_seconds() / 3600 if created else None
    return (
        ""
        if hours is None
        else f"{60 * hours:.0f}m"
        if hours < 1
        else f"{hours:.0f}h"
        if hours < 48
        else f"{hours / 24:.0f}d"
    )


def overview(models: Sequence[ModelStatus]) -> Grid:
    def remarks(one: ModelStatus) -> str:
        overdue = [f"OVERDUE since {one.overdue_since:%Y-%m-%d %H:%M}"] if one.overdue_since else []
        return "; ".join(
            [*overdue, one.reason, *[f"waiver ends soon: {listed(one.waivers, 3)}"] * bool(one.waivers)]
        )

    rows = [[one.name, one.verdict, _age(one.created), one.baseline or "none", remarks(one)] for one in models]
    failing = {at for at, one in enumerate(models) if one.code}
    title = f"{len(models) - len(failing)} of {len(models)} in order"
    return Grid(title, ["model", "verdict", "age", "baseline", "why"], rows, (0, 1, 2, 3, 4), 0, failing)


def links(models: Sequence[ModelStatus], page: str) -> list[str | None]:
    """To each local report, relative to the page. A browser cannot open one in a bucket."""
    folder = Path(page).absolute().parent
    return [
        quote(os.path.relpath(one.report, folder)) if one.report and "://" not in one.report else None
        for one in models
    ]
