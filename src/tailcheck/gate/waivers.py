"""Failures that are accepted for a while, and waivers that no longer accept any."""

import datetime
from fnmatch import fnmatchcase

from tailcheck.count.vocabulary import Vocabulary
from tailcheck.schemas.config import Waiver
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import Rule, rule_of
from tailcheck.text.secrets import masked
from tailcheck.text.wording import listed, nearest, quoted

WAIVER_EXPIRED = Rule("waiver.expired")
WAIVER_NEEDLESS = Rule("waiver.needless")


def apply_waivers(
    checks: list[Check], waivers: list[Waiver], today: datetime.date, vocabulary: Vocabulary
) -> list[Check]:
    failures, judged, notices = (
        {at: check for at, check in enumerate(checks) if check.status == "fail"},
        list(checks),
        [],
    )
    for waiver in sorted(waivers, key=lambda waiver: waiver.expires, reverse=True):
        name, reason = None if waiver.class_ is None else vocabulary.name_of(waiver.class_), masked(waiver.reason)
        covered, has_expired = (
            [at for at, check in failures.items() if _covers(waiver, name, check)],
            waiver.expires < today,
        )
        if has_expired:
            remedy = "Fix the cause, or renew it." if covered else "Remove it."
            notices.append(_notice(WAIVER_EXPIRED, waiver, f"expired on {waiver.expires} ({reason})", remedy))
        elif not covered:
            remedy = _what_was_meant(name, list(failures.values()), vocabulary)
            notices.append(
                _notice(WAIVER_NEEDLESS, waiver, "is not needed: nothing that it covers failed", remedy)
            )
        remark = (
            f"Its waiver expired on {waiver.expires}."
            if has_expired
            else f"Waived until {waiver.expires}: {reason.rstrip('.')}."
        )
        for at in (at for at in covered if judged[at].status == "fail"):
            judged[at] = judged[at].replaced(
                status="fail" if has_expired else "waived", message=f"{judged[at].message} {remark}"
            )
    if any(check.status == "waived" and check.class_ for check in judged):
        judged = [_with_hint(c) if c.status == "fail" and c.judges_model and not c.class_ else c for c in judged]
    return judged + notices


def _with_hint(check: Check) -> Check:
    hint = f'Waived classes still count here. To accept that, add a waiver with check = "{check.id}".'
    return check.replaced(remedy=f"{check.remedy} {hint}")


def _covers(waiver: Waiver, name: str | None, check: Check) -> bool:
    matches = check.judges_model if waiver.check == "*" else fnmatchcase(check.id, waiver.check)
    is_its_subject = name in (None, check.class_) and waiver.slice in (None, check.slice)
    return matches and rule_of(check).adjustable and is_its_subject


def _notice(rule: Rule, waiver: Waiver, cause: str, remedy: str) -> Check:
    what = " on ".join(filter(None, [waiver.check, waiver.class_, waiver.slice]))
    message = f"The waiver for {what} {cause}."
    return rule.warned(message, remedy, class_=waiver.class_, slice=waiver.slice)


def _what_was_meant(name: str | None, failures: list[Check], vocabulary: Vocabulary) -> str:
    if name is not None and name not in vocabulary.index:
        return f"{quoted(name)} is not a known class. {nearest(name, vocabulary.known)}".strip()
    if others := sorted({check.id for check in failures if name is not None and check.class_ == name}):
        return f'The class fails {listed(others)}: name that, or write check = "*".'
    return "Remove it."
