"""The `monitor.recall` check: a class that has few rows a night is judged across nights."""

import datetime
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.gate.case import Case, judge
from tailcheck.metrics.cells import Floats, Ints, ratio
from tailcheck.metrics.monitor import Sums, sums_of, surprise
from tailcheck.schemas.config import duration
from tailcheck.schemas.result import Check, Night, Slip
from tailcheck.schemas.rule import model_rule, rule_of
from tailcheck.text.wording import clipped, listed, plural
from tailcheck.validate.baseline import check_plausible
from tailcheck.validate.rules import BASELINE_PRESENT

MONITOR_RECALL = model_rule("monitor.recall", "recall has stayed down", "misses")


@dataclass(frozen=True)
class Watch:
    """The nights from the reference's first to this run's. `sums` is None until one follows the reference."""

    days: list[datetime.date]
    hits: Floats
    rows: Floats
    reference: int
    sums: Sums | None

    @property
    def falling(self) -> list[int]:
        return np.flatnonzero(self.sums.is_down).tolist() if self.sums else []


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
    unknown = len(vocabulary.classes)
    hits, rows = np.zeros((2, len(days), unknown + 1))
    places: dict[tuple[str, ...], Ints] = {}
    for at, day in enumerate(days):
        if (labels := tuple(nights[day]["labels"])) not in places:
            renamed = (case.config.labels.map.get(label, label) for label in labels)
            places[labels] = np.array([vocabulary.index.get(name, unknown) for name in renamed], np.int64)
        hits[at] = np.bincount(places[labels], nights[day]["hits"], unknown + 1)
        rows[at] = np.bincount(places[labels], nights[day]["support"], unknown + 1)
    hits, rows = hits[:, :-1] * ~vocabulary.excluded, rows[:, :-1] * ~vocabulary.excluded

    def starting(first: datetime.date) -> Watch:
        at, sums = bisect_left(days, first), None
        if len(days) - at > reference:
            promotions = {
                bisect_left(days, day) - at for day in case.past.fresh_starts if first <= day <= days[-1]
            }
            sums = sums_of(hits[at:], rows[at:], reference, sorted(promotions), settings.false_alarms)
        return Watch(days[at:], hits[at:], rows[at:], reference, sums)

    # Filling in older days moves the reference back, which must not end an alarm.
    in_use = _first_days_in_use(list(case.past.nights), reference)
    firsts = dict.fromkeys([days[0], *(day for day in in_use if day <= days[-1])])
    return max(map(starting, firsts), key=lambda one: len(one.falling))


def _first_days_in_use(stored: list[datetime.date], reference: int) -> Iterator[datetime.date]:
    """Where the reference began each time that a new day was judged. `stored` is in the order of first storing."""
    earlier: list[datetime.date] = []
    for day in stored:
        if bisect_left(earlier, day) >= reference:
            yield earlier[0]
        insort(earlier, day)


def slips_of(case: Case, checks: list[Check]) -> dict[str, Slip]:
    is_any_down = any(check.id == MONITOR_RECALL.id and check.class_ for check in checks)
    watch, names = watch_of(case) if is_any_down else None, case.evidence.vocabulary.classes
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
    yield from () if case.change else _plausibility(case, watch)
    if lost := case.past.lost:
        # They may hold the reference, or the nights of a slide.
        message = f"The monitor cannot read {plural(len(lost), 'stored run')}: {listed(list(lost), 3)}."
        yield BASELINE_PRESENT.failed(message, "Restore them. Or delete them, and check their days again.")
    elif case.past.unreadable:
        message = f"The monitor lacks {plural(len(case.past.unreadable), 'run')}: {case.past.unreadable[0]}"
        yield MONITOR_RECALL.warned(message, "Check that day again.", binding=False)
    if not (sums := watch.sums):
        message = f"The monitor has {min(len(watch.days), watch.reference)} of the {watch.reference} days of its reference, and judges the days after them."
        remedy = "To fill in the past: tailcheck check --date FROM..TO" * (len(watch.days) < watch.reference)
        yield MONITOR_RECALL.skipped(message, remedy)
        return
    names = case.evidence.vocabulary.classes
    for at in watch.falling:
        span = " to ".join(str(watch.days[night]) for night in np.flatnonzero(sums.is_reference[:, at])[[0, -1]])
        hits, rows = (counts[sums.began[at] :, at].sum() for counts in (watch.hits, watch.rows))
        yield MONITOR_RECALL.failed(
            f"{clipped(names[at])}: recall has been {hits / rows:.3f} since {watch.days[sums.began[at]]} ({hits:,.0f} of {plural(rows, 'row')}), against {sums.level[at]:.3f} from {span}.",
            "Look for what changed on that day. To accept the new level, promote this run with --force.",
            class_=names[at],
            observed=hits / rows,
            threshold=sums.level[at],
        )
    if not watch.falling:
        watched = int(np.count_nonzero(sums.level > 0))
        message = f"None of {plural(watched, 'class')} has stayed under the recall of its reference."
        yield MONITOR_RECALL.passed(message, binding=bool(watched))


def _plausibility(case: Case, watch: Watch) -> Iterator[Check]:
    """Labels that are a copy of the predictions would look like the best night ever."""
    since = max(
        (bisect_left(watch.days, day) for day in case.past.fresh_starts if day <= watch.days[-1]), default=0
    )
    rows, hits = (counts[since:].sum(axis=1) for counts in (watch.rows, watch.hits))
    if len(rates := ratio(rows - hits, rows, 0.0)[:-1][: watch.reference]):
        yield from check_plausible(rows[-1] - hits[-1], float(np.median(rates)) * rows[-1], "earlier nights'")


def _absences(case: Case, watch: Watch) -> Iterator[Check]:
    names, before = case.evidence.vocabulary.classes, watch.rows[:-1]
    is_reference = watch.sums.is_reference[:-1] if watch.sums else np.ones(before.shape, bool)
    earlier = ratio((before * is_reference).sum(axis=0), before.sum(axis=1) @ is_reference, 0.0)
    assert case.config.monitor
    tonight, most = watch.rows[-1], surprise(len(names), case.config.monitor.false_alarms)
    # Scaled by the classes that remain, so that a large class's absence cannot shrink its own expected rows.
    due = earlier * tonight.sum() / max(earlier[tonight > 0].sum(), 1e-9) * (tonight == 0)
    for at in np.flatnonzero(due >= most).tolist():
        message = f"{clipped(names[at])}: no rows on {watch.days[-1]}, where about {due[at]:,.0f} were due."
        yield MONITOR_RECALL.failed(
            message, "Check the export. List a retired class in labels.exclude.", class_=names[at]
        )
    is_quiet = (tonight == 0) & (due < most) & ~case.evidence.vocabulary.excluded
    if len(before) and (quiet := [clipped(names[at]) for at in np.flatnonzero(is_quiet).tolist()]):
        yield MONITOR_RECALL.warned(
            f"No rows of {listed(quiet)} on {watch.days[-1]}, which chance explains.", binding=False
        )


def without_nightly_noise(case: Case, checks: list[Check]) -> list[Check]:
    """Once there are earlier nights, the monitor alone judges a class that has no rows, or too few for a floor."""
    if not (case.config.monitor and any(day < case.evidence.days[-1] for day in case.past.nights)):
        return checks
    rows, kept, excused = {entry.label: entry.support for entry in case.whole.classes}, [], defaultdict(list)
    for check in checks:
        least = {"fail": 1, "warn": case.config.rare.min_support}.get(check.status, 0)
        if check.judges_model and check.id != MONITOR_RECALL.id and rows.get(check.class_ or "", least) < least:
            excused[rule_of(check)].append(check)
        else:
            kept.append(check)
    for rule, own in excused.items():
        names = listed(list(dict.fromkeys(clipped(check.class_ or "") for check in own)))
        skipped = rule.skipped(f"Too few rows for {rule.id}, and so left to the monitor: {names}.")
        # The rule may still have judged the other classes.
        kept.append(skipped.replaced(binding=any(check.binding and check.status == "warn" for check in own)))
    return kept
