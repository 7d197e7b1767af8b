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
    for check in grids.findings(result, 20)[0]:
        title = _data(f"{result.name} {check.id}").replace(":", "%3A").replace(",", "%2C")
        lines.append(
            f"::{_LEVELS[check.status]} title={title}::{_data(f'{check.message} {check.remedy}'.strip())}"
        )
    return lines
