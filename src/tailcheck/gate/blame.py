"""Which rows are behind a result's failures."""

from collections import defaultdict

from tailcheck.schemas.result import Result
from tailcheck.tables.mistakes import Blame


def blames_for(result: Result) -> list[Blame]:
    """With no failure: the rows lost since a paired baseline, or else every wrong row."""
    groups = defaultdict(set)
    for check in result.with_status("fail", "waived"):
        if check.judges_model:
            is_change = check.id.startswith("regression.")
            misses = check.class_ is None or not check.id.endswith(("_precision", ".precision"))
            false_alarms = not (check.id.endswith(("recall", "collapse")) and check.class_ is not None)
            groups[check.slice, misses, false_alarms, is_change, check.class_ is None].add(check.class_ or "")
    blames = [
        Blame(None if everywhere else frozenset(classes), slice_, misses, false_alarms, only_new)
        for (slice_, misses, false_alarms, only_new, everywhere), classes in groups.items()
    ]
    return blames or [Blame(only_new=True)]
