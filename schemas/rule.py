"""A rule owns its id, and says what its failure means."""

from dataclasses import dataclass
from typing import Any, Literal

from tailcheck.metrics.registry import Mistakes
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import Check, Status

# Keeps 0.80 - 0.75 from being "more than 0.05".
SLACK = 1e-9
RULES: dict[str, "Rule"] = {}


@dataclass(frozen=True)
class Rule:
    """Making one registers it.

    `adjustable`: a severity or a waiver may touch it. `forceable`: a run that failed it can be promoted by force.
    `blames`: which wrong rows of its class are behind a failure. `compares`: only those that the baseline got right.
    """

    id: str
    verdict: Literal["blocked", "invalid"] = "invalid"
    adjustable: bool = False
    forceable: bool = False
    blames: Mistakes = "all"
    compares: bool = False
    # Its failure in a few words, for a headline.
    gist: str = ""

    def __post_init__(self) -> None:
        RULES[self.id] = self

    def passed(self, message: str, **details: Any) -> Check:
        return self._check("pass", message, "", details)

    def skipped(self, message: str, remedy: str = "") -> Check:
        return self._check("skipped", message, remedy, {"binding": False})

    def warned(self, message: str, remedy: str = "", **details: Any) -> Check:
        return self._check("warn", message, remedy, details)

    def failed(self, message: str, remedy: str = "", *, fatal: bool = True, **details: Any) -> Check:
        """A failure or, where it is not `fatal`, a warning."""
        return self._check("fail" if fatal else "warn", message, remedy, details)

    def _check(self, status: Status, message: str, remedy: str, details: dict[str, Any]) -> Check:
        gist = self.gist if status == "fail" else ""
        return Check(
            id=self.id, gist=gist, status=status, verdict=self.verdict, message=message, remedy=remedy, **details
        )


def model_rule(id: str, gist: str, blames: Mistakes = "all", *, compares: bool = False) -> Rule:
    """A rule on the model itself, whose failure blocks it."""
    return Rule(id, "blocked", adjustable=True, forceable=True, blames=blames, compares=compares, gist=gist)


def rule_of(check: Check) -> Rule:
    return RULES.get(check.id) or Rule(check.id)


def from_error(error: InputError) -> Check:
    return Check(id=error.check, status="fail", verdict="invalid", message=error.message, remedy=error.remedy)
