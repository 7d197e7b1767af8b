"""One finding for each thing that is wrong, however many rules it breaks."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tailcheck.text.wording import class_name, clipped, listed, plural

if TYPE_CHECKING:
    from tailcheck.schemas.result import Check, Result, Status

# Of a class's failures, the one that says most comes first. Any other follows, in the order of the rules.
_LEADS = ("no longer found", "recall fell", "recall has stayed down")


@dataclass(frozen=True)
class Finding:
    """`gist` is for a headline, and empty where this only shares in another finding."""

    status: "Status"
    message: str
    remedy: str
    ids: tuple[str, ...]
    gist: str = ""
    subject: str = ""
    class_: str | None = None

    def __str__(self) -> str:
        return f"{self.message} {self.remedy} [{', '.join(self.ids)}]".replace("  [", " [")


def findings_of(result: "Result") -> list[Finding]:
    """Faults of the inputs, failures of the model with the rarest class first, waived failures, and warnings."""
    groups: dict[object, list[Check]] = defaultdict(list)
    checks = result.with_status("fail", "waived", "warn")
    failed = {
        check.class_ for check in checks if check.status == "fail" and check.judges_model and not check.slice
    }
    blamed = {column for cause in result.causes for column in cause.columns}
    for at, check in enumerate(checks):
        is_general = check.class_ in failed or (failed and check.class_ is None) or None in failed
        if not check.judges_model or (check.status == "warn" and not check.subject):
            groups[at].append(check)
        elif (
            check.slice and is_general and check.status != "waived" and check.slice.partition("=")[0] not in blamed
        ):
            groups["shared"].append(check)
        else:
            # A warning about a class that has failed is no news of its own.
            status = (
                "fail" if check.status == "warn" and check.class_ in failed and not check.slice else check.status
            )
            groups[status, check.slice, None if check.slice and status == "fail" else check.class_].append(check)
    sizes = (
        {entry.label: (not entry.rare, 0 if entry.rare else entry.support) for entry in result.classes}
        if groups
        else {}
    )

    def rank(pair: tuple[object, list["Check"]]) -> tuple[object, ...]:
        first = pair[1][0]
        place = (
            3
            if pair[0] == "shared"
            else (-1 if first.slice.partition("=")[0] in blamed else 2)
            if first.slice
            else 0
            if first.class_
            else 1
        )
        size = sizes.get(first.class_ or "", (True, 0))
        return (
            ["fail", "waived", "warn"].index(first.status),
            first.judges_model,
            *((place, size) if first.judges_model else ()),
        )

    return [_shared(own) if key == "shared" else _merged(own) for key, own in sorted(groups.items(), key=rank)]


def _ids(checks: list["Check"]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(check.id for check in checks))


def _shared(checks: list["Check"]) -> Finding:
    slices = list(dict.fromkeys(clipped(check.slice or "") for check in checks))
    return Finding(
        checks[0].status, f"This shows in {plural(len(slices), 'slice')} too: {listed(slices)}.", "", _ids(checks)
    )


def _merged(checks: list["Check"]) -> Finding:
    first, *others = sorted(
        checks, key=lambda c: (c.status == "warn", bool(c.slice and c.class_), [*_LEADS, c.gist].index(c.gist))
    )

    def clause(check: "Check") -> str:
        text = check.message.removeprefix(f"{clipped(check.slice or '')}: ")
        text = text.removeprefix(f"{clipped(check.class_ or '')}: ") if check.class_ == first.class_ else text
        return re.split(r" \((?=\d|false alarms)|, more than|: a drop|: worse by|; the baseline", text)[0].rstrip(
            "."
        )

    message = first.message
    if first.class_ and message.startswith(f"{first.class_}: "):
        message = (
            class_name(first.class_) + message.removeprefix(first.class_) if len(first.class_) <= 60 else message
        )
    if also := [clause(check) for check in others if check.status == first.status]:
        message += f" Also, {listed(also, 3)}."
    went = next((check.remedy for check in others if " went to " in check.remedy and not first.slice), "")
    remedy = (
        first.remedy
        if " went to " in first.remedy
        else f"{went.partition(').')[0] + ').' if went else ''} {first.remedy}"
    )
    subject = " in ".join(
        filter(None, [first.class_ and class_name(first.class_), first.slice and clipped(first.slice)])
    )
    return Finding(
        first.status,
        message,
        remedy.strip(),
        _ids([first, *others]),
        first.gist or first.id,
        subject,
        None if first.slice else first.class_,
    )


def foremost(findings: list[Finding], most: int) -> list[Finding]:
    """Where not all fit, each kind of finding is heard once before any is heard again."""
    heard, ranks = defaultdict[object, int](int), []
    for at, finding in enumerate(findings):
        heard[finding.status, finding.ids[0]] += 1
        ranks.append(
            (
                finding.status == "warn",
                min(heard[finding.status, finding.ids[0]], 3),
                finding.status == "waived",
                at,
            )
        )
    return [findings[at] for at in sorted(rank[-1] for rank in sorted(ranks)[:most])]
