"""Failures that are accepted for a while, and waivers that no longer accept any."""

import datetime
from fnmatch import fnmatchcase

from tailcheck.gate.outcomes import warned
from tailcheck.gate.policy import ADJUSTABLE
from tailcheck.schemas.config import Waiver
from tailcheck.schemas.result import Check
from tailcheck.schemas.wording import listed, masked, nearest, quoted
from tailcheck.tables.vocabulary import Vocabulary


def apply_waivers(
    checks: list[Check], waivers: list[Waiver], today: datetime.date, vocabulary: Vocabulary
) -> list[Check]:
    failures, notices = [check for check in checks if check.status == "fail"], []
    for waiver in sorted(waivers, key=lambda waiver: waiver.expires, reverse=True):
        name = None if waiver.class_ is None else vocabulary.name_of(waiver.class_)
        covered = [check for check in failures if _covers(waiver, name, check)]
        if waiver.expires < today:
            remedy = "Fix the cause, or renew it." if covered else "Remove it."
            notices.append(
                _notice("expired", waiver, f"expired on {waiver.expires} ({masked(waiver.reason)})", remedy)
            )
        elif not covered:
            cause = "is not needed: nothing that it covers failed"
            notices.append(_notice("needless", waiver, cause, _what_was_meant(name, failures, vocabulary)))
        for check in (check for check in covered if check.status == "fail"):
            if waiver.expires < today:
                check.message += f" Its waiver expired on {waiver.expires}."
            else:
                check.status = "waived"
                check.message += f" Waived until {waiver.expires}: {masked(waiver.reason).rstrip('.')}."
    if any(check.status == "waived" and check.class_ for check in failures):
        for check in (c for c in failures if c.status == "fail" and c.judges_model and not c.class_):
            check.remedy += (
                f' Waived classes still count here. To accept that, add a waiver with check = "{check.id}".'
            )
    return checks + notices


def _covers(waiver: Waiver, name: str | None, check: Check) -> bool:
    matches = check.judges_model if waiver.check == "*" else fnmatchcase(check.id, waiver.check)
    is_its_subject = name in (None, check.class_) and waiver.slice in (None, check.slice)
    return matches and check.id.startswith(ADJUSTABLE) and is_its_subject


def _notice(kind: str, waiver: Waiver, cause: str, remedy: str) -> Check:
    what = " on ".join(filter(None, [waiver.check, waiver.class_, waiver.slice]))
    message = f"The waiver for {what} {cause}."
    return warned(f"waiver.{kind}", message, remedy, class_=waiver.class_, slice=waiver.slice)


def _what_was_meant(name: str | None, failures: list[Check], vocabulary: Vocabulary) -> str:
    if name is not None and name not in vocabulary.index:
        return f"{quoted(name)} is no known class. {nearest(name, vocabulary.known)}".strip()
    if others := sorted({check.id for check in failures if name is not None and check.class_ == name}):
        return f'The class fails {listed(others)}: name that, or write check = "*".'
    return "Remove it."
