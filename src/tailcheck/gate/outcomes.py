"""Short ways to write a Check."""

from typing import Any

from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import Check

# Keeps 0.80 - 0.75 from being "more than 0.05".
SLACK = 1e-9


def passed(check: str, message: str, **details: Any) -> Check:
    return Check(id=check, status="pass", message=message, **details)


def skipped(check: str, message: str, remedy: str = "") -> Check:
    return Check(id=check, status="skipped", message=message, remedy=remedy, binding=False)


def warned(check: str, message: str, remedy: str = "", **details: Any) -> Check:
    return Check(id=check, status="warn", message=message, remedy=remedy, **details)


def failed(check: str, message: str, remedy: str = "", *, fatal: bool = True, **details: Any) -> Check:
    """A failure or, where it is not `fatal`, a warning."""
    return Check(id=check, status="fail" if fatal else "warn", message=message, remedy=remedy, **details)


def from_error(error: InputError) -> Check:
    return failed(error.check, error.message, error.remedy)


def about(column: str, check: Check, in_baseline: str) -> Check:
    """A fault of the baseline takes a `baseline.*` id: the candidate can still be scored, and promoted by force."""
    if not column.startswith("baseline"):
        return check
    return check.model_copy(update={"id": in_baseline, "message": f"The baseline: {check.message}"})
