"""The `monitor.recall` check: a class that has few rows a night is judged across nights."""

import datetime
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.gate.case import Case, judge
from tailcheck.metrics.cells import Floats, Ints, Mask
from tailcheck.metrics.monitor import Sums, add_up, surprise
from tailcheck.schemas.config import duration
from tailcheck.schemas.result import Check, Night, Slip
from tailcheck.schemas.rule import SLACK, model_rule
from tailcheck.text.wording import clipped, listed, plural

MONITOR_RECALL = model_rule("monitor.recall", "recall has stayed down", "misses")


@dataclass(frozen=True)
class Watch:
    """The nights from the reference's first to this run's. `sums` is None until one follows the reference."""

    days: list[datetime.date]
    hits: Floats
    rows: Floats
    reference: int
    sums: Sums | None
    # A person has promoted since this reference began, which accepts the falls that there were.
    accepted: Mask

    @property
    def falling(self) -> list[int]:
        is_over = self.sums.evidence > self.sums.limit + SLACK if self.sums else False
        return np.flatnonzero(is_over & ~self.accepted).tolist()


def nights_of(case: Case) -> dict[datetime.date, Night]:
    """This run's own days."""
    counts, names, found = case.evidence.test, case.evidence.vocabulary.classes, {}
    for day in case.evidence.days or ():
        is_of_day = pl.col("day").cast(pl.String) == str(day) if "day" in counts.cells.keys else pl.lit(True)
        hits, support = (
            counts.support(len(names), where=where).astype(int).tolist()
            for where in (is_of_day & (pl.col("label") == pl.col("prediction")), is_of_day)
        )
        found[day] = Night(labels=list(names), hits=hits, support=support)
    return found


def watch_of(case: Case) -> Watch | None:
    if not (settings := case.config.monitor):
        return None
    own, vocabulary = nights_of(case), case.evidence.vocabulary
    nights = {day: night for day, night in case.past.nights.items() if day < max(own)} | own
    days, reference = sorted(nights), duration(settings.reference).days
    hits, rows = np.zeros((2, len(days), len(vocabulary.classes) + 1))
    places: dict[tuple[str, ...], Ints] = {}
    for at, day in enumerate(days):
        if (labels := tuple(nights[day]["labels"])) not in places:
            renamed = (case.config.labels.map.get(label, label) for label in labels)
            places[labels] = np.array([vocabulary.index.get(name, -1) for name in renamed], np.int64)
        np.add.at(hits[at], places[labels], nights[day]["hits"])
        np.add.at(rows[at], places[labels], nights[day]["support"])
    hits, rows = hits[:, :-1] * ~vocabulary.excluded, rows[:, :-1] * ~vocabulary.excluded
    starts = sorted({0, *(bisect_left(days, day) for day in case.past.fresh_starts if day <= days[-1])})
    full = [start for start in starts if len(days) - start > reference]
    start, accepted = (full or starts)[-1], np.zeros(hits.shape[1], bool)

    def sums_until(end: int) -> Sums:
        return add_up(hits[start:end], rows[start:end], reference, settings.false_alarms)

    for later in starts[starts.index(start) + 1 :]:
        accepted |= (then := sums_until(later + 1)).evidence > then.limit + SLACK
    return Watch(
        days[start:], hits[start:], rows[start:], reference, sums_until(len(days)) if full else None, accepted
    )


def slips_of(case: Case) -> dict[str, Slip]:
    watch, names = watch_of(case), case.evidence.vocabulary.classes
    if not (watch and watch.sums):
        return {}
    return {
        names[at]: Slip(date=watch.days[watch.sums.began[at]], level=watch.sums.level[at]) for at in watch.falling
    }


@judge
def monitor(case: Case) -> Iterator[Check]:
    if not (watch := watch_of(case)):
        return
    yield from _absences(case, watch)
    if case.past.unreadable:
        message = f"The monitor lacks {plural(len(case.past.unreadable), 'run')}: {case.past.unreadable[0]}"
        yield MONITOR_RECALL.warned(message, "Check that day again.", binding=False)
    if not (sums := watch.sums):
        message = f"The monitor has {min(len(watch.days), watch.reference)} of the {watch.reference} days of its reference, and judges the days after them."
        yield MONITOR_RECALL.skipped(message, "To fill in the past: tailcheck check --date FROM..TO")
        return
    names, span = case.evidence.vocabulary.classes, f"{watch.days[0]} to {watch.days[watch.reference - 1]}"
    for at in watch.falling:
        hits, rows = (counts[sums.began[at] :, at].sum() for counts in (watch.hits, watch.rows))
        yield MONITOR_RECALL.failed(
            f"{clipped(names[at])}: recall has been {hits / rows:.3f} since {watch.days[sums.began[at]]} ({hits:,.0f} of {plural(rows, 'row')}), against {sums.level[at]:.3f} from {span}.",
            "Look for what changed on that day. To accept the new level, promote this run with --force.",
            class_=names[at],
            observed=hits / rows,
            threshold=sums.level[at],
        )
    if not watch.falling:
        watched = int(np.count_nonzero((sums.level > 0) & ~watch.accepted))
        message = f"None of {plural(watched, 'class')} has stayed under its recall of {span}."
        yield MONITOR_RECALL.passed(message, binding=bool(watched))


def _absences(case: Case, watch: Watch) -> Iterator[Check]:
    earlier, names = watch.rows[:-1][: watch.reference].sum(axis=0), case.evidence.vocabulary.classes
    assert case.config.monitor
    tonight, most = watch.rows[-1], surprise(len(names), case.config.monitor.false_alarms)
    # Scaled by the classes that remain, so that a large class's absence cannot shrink its own expected rows.
    due = earlier * tonight.sum() / max(earlier[tonight > 0].sum(), 1) * (tonight == 0) * ~watch.accepted
    for at in np.flatnonzero(due >= most).tolist():
        message = f"{clipped(names[at])}: no rows on {watch.days[-1]}, where about {due[at]:,.0f} were due."
        yield MONITOR_RECALL.failed(
            message, "Check the export. List a retired class in labels.exclude.", class_=names[at]
        )
    if quiet := [clipped(names[at]) for at in np.flatnonzero((due > 0) & (due < most)).tolist()]:
        yield MONITOR_RECALL.warned(
            f"No rows of {listed(quiet)} on {watch.days[-1]}, which chance explains.", binding=False
        )


def with_absences_excused(case: Case, checks: list[Check]) -> list[Check]:
    """Once earlier nights say how many rows are due, the monitor alone judges a class that has none."""
    if not (case.config.monitor and any(day < case.evidence.days[-1] for day in case.past.nights)):
        return checks
    absent = {entry.label for entry in case.whole.classes if not entry.support}
    return [
        check.replaced(status="warn", binding=False)
        if check.status == "fail"
        and check.class_ in absent
        and check.judges_model
        and check.id != MONITOR_RECALL.id
        else check
        for check in checks
    ]
