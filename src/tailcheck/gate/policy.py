"""What a failure counts for: severities, waivers, and the verdict."""

import datetime
from collections.abc import Callable
from fnmatch import fnmatchcase

from tailcheck.gate.outcomes import failed, passed, skipped, warned
from tailcheck.schemas.config import Config, Waiver
from tailcheck.schemas.result import Check, Verdict
from tailcheck.schemas.wording import plural

_ADJUSTABLE = ("split.", "gate.", "regression.")


def apply_severities(checks: list[Check], config: Config) -> list[Check]:
    # The longest pattern is the most particular, and wins.
    patterns = sorted(config.severity, key=lambda pattern: ("*" not in pattern, len(pattern)), reverse=True)
    adjustable = {check.id for check in checks if check.id.startswith(_ADJUSTABLE)}
    severities = {
        key: next((config.severity[p] for p in patterns if fnmatchcase(key, p)), None) for key in adjustable
    }
    kept = [check for check in checks if severities.get(check.id) != "off"]
    for check in kept:
        if severities.get(check.id) == "warn":
            check.status, check.binding = "warn" if check.status == "fail" else check.status, False
            check.remedy = "" if check.id == "split.stratified" else check.remedy
    return kept + [
        skipped(key, f"{key} is switched off in [severity].")
        for key in sorted(severities)
        if severities[key] == "off"
    ]


def apply_waivers(
    checks: list[Check], config: Config, today: datetime.date, name_of: Callable[[str], str]
) -> list[Check]:
    failures, notices = [check for check in checks if check.status == "fail"], []
    for waiver in sorted(config.waiver, key=lambda waiver: waiver.expires, reverse=True):
        covered = [check for check in failures if _covers(waiver, check, name_of)]
        what = " on ".join(filter(None, [waiver.check, waiver.class_, waiver.slice]))
        details = {"class_": waiver.class_, "slice": waiver.slice}
        if waiver.expires < today:
            message = f"The waiver for {what} expired on {waiver.expires} ({waiver.reason})."
            notices.append(
                warned(
                    "waiver.expired",
                    message,
                    "Fix the cause, or renew it." if covered else "Remove it.",
                    **details,
                )
            )
        elif not covered:
            notices.append(
                warned(
                    "waiver.needless",
                    f"The waiver for {what} is not needed: nothing that it covers failed.",
                    "Remove it.",
                    **details,
                )
            )
        for check in (check for check in covered if check.status == "fail"):
            if waiver.expires < today:
                check.message += f" Its waiver expired on {waiver.expires}."
            else:
                check.status = "waived"
                check.message += f" Waived until {waiver.expires}: {waiver.reason.rstrip('.')}."
    if any(check.status == "waived" and check.class_ for check in failures):
        for check in (
            check for check in failures if check.status == "fail" and check.judges_model and not check.class_
        ):
            check.remedy += f' A waiver on a class covers no average: that takes one with check = "{check.id}".'
    return checks + notices


def _covers(waiver: Waiver, check: Check, name_of: Callable[[str], str]) -> bool:
    return (
        (
            check.judges_model
            if waiver.check == "*"
            else check.id.startswith(_ADJUSTABLE) and fnmatchcase(check.id, waiver.check)
        )
        and (waiver.class_ is None or name_of(waiver.class_) == check.class_)
        and waiver.slice in (None, check.slice)
    )


def check_rules_active(checks: list[Check]) -> Check:
    active = {check.id for check in checks if check.judges_model and check.binding}
    if active:
        return passed("rules.active", f"{plural(len(active), 'rule')} could have blocked this model.")
    message = (
        "No rule could have blocked this model: each is off, only warns, or has no class or too few rows to judge."
    )
    return failed("rules.active", message, "Set a floor under [gate], or turn one back on.")


def verdict_of(checks: list[Check]) -> Verdict:
    failures = [check for check in checks if check.status == "fail"]
    if any(not check.judges_model for check in failures):
        return "invalid"
    return "blocked" if failures else "passed"
