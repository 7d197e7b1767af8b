"""Annotations for GitHub Actions."""

from tailcheck.reports import grids
from tailcheck.schemas.result import Result
from tailcheck.text.wording import visible

_LEVELS = {"fail": "error", "warn": "warning", "waived": "notice"}


def _data(text: str) -> str:
    return visible(text).replace("%", "%25")


def annotations(result: Result) -> list[str]:
    """One workflow command for each finding; GitHub shows ten of a level at most."""
    lines = []
    for finding in grids.findings(result, 20)[0]:
        title = _data(f"{result.name} {finding.ids[0]}").replace(":", "%3A").replace(",", "%2C")
        lines.append(
            f"::{_LEVELS[finding.status]} title={title}::{_data(f'{finding.message} {finding.remedy}'.strip())}"
        )
    return lines + [f"::notice title=Where to look::{_data(line)}" for line in result.leads()]
