"""Past runs and their trends, read from the summaries."""

import datetime
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import from_json

from tailcheck.schemas.config_rules import READING_KEYS
from tailcheck.schemas.errors import config_error
from tailcheck.schemas.records import History, PastRun, Promotion, Summary, Trend
from tailcheck.schemas.result import Night, Result, Slip
from tailcheck.store.seal import DamagedError
from tailcheck.store.store import Store, summarise
from tailcheck.text.wording import nearest, quoted

RUNS_SHOWN = 20
CLASSES_SHOWN = 3


def read_history(store: Store, last: int | None = RUNS_SHOWN, label: str | None = None) -> History:
    """Lists the `last` runs, whose records are verified whole."""
    sizes, damaged = store.run_sizes(), list[str]()
    shown = list(sizes)[-last:] if last else list(sizes)
    broken: dict[str, DamagedError] = {}
    for start in range(0, len(shown), 100):
        batch = shown[start : start + 100]
        records = zip(batch, store.records([f"runs/{run}.json" for run in batch]), strict=True)
        broken |= {run: record for run, record in records if isinstance(record, DamagedError)}
    damaged += map(str, broken.values())
    summaries = dict(_summaries(store, {run: size for run, size in sizes.items() if run not in broken}, damaged))
    shown, promotions = _by_date(shown, summaries), store.promotions()
    return History(
        name=store.name,
        total_runs=len(sizes),
        baseline=promotions[-1].run_id if promotions and isinstance(promotions[-1], Promotion) else None,
        runs=[PastRun.model_validate(summaries.get(run, {"run_id": run, "verdict": "damaged"})) for run in shown],
        promotions=[promotion for promotion in promotions if isinstance(promotion, Promotion)],
        trends=_trends(summaries, shown, label),
        damaged=damaged + [str(promotion) for promotion in promotions if isinstance(promotion, DamagedError)],
    )


def recent_history(store: Store, result: Result) -> History:
    """The latest runs and this one, for a report. Its cost does not grow with the store."""
    sizes = dict(list(store.run_sizes().items())[1 - RUNS_SHOWN :])
    summaries = {**dict(_summaries(store, sizes, [])), result.run_id: summarise(result, 0)}
    shown = _by_date(list(summaries), summaries)
    runs, trends = [PastRun.model_validate(summaries[run]) for run in shown], _trends(summaries, shown, None)
    promotions = [one for one in store.promotions(RUNS_SHOWN) if isinstance(one, Promotion)]
    by_run = [
        dict(zip(summaries[run]["labels"], summaries[run]["recall"], strict=True))
        for run in shown
        if len(result.classes) <= 2000
    ]
    return History(
        name=store.name,
        total_runs=len(runs),
        baseline=promotions[-1].run_id if promotions else None,
        runs=runs,
        promotions=promotions,
        trends=trends,
        damaged=[],
        recalls={
            entry.label: [run.get(entry.label) for run in by_run] for entry in result.classes if len(by_run) > 1
        },
    )


def latest_summaries(store: Store, last: int = 0) -> dict[str, Summary | None]:
    """Oldest first, and None for a run that cannot be read."""
    sizes = dict(list(store.run_sizes().items())[-last:])
    return {**dict.fromkeys(sizes), **dict(_summaries(store, sizes, []))}


def stored_nights(
    store: Store, overridden: Sequence[str]
) -> tuple[dict[datetime.date, Night], list[str], list[str]]:
    """Each day from the latest valid run that covers it; what is wrong with any record; and the runs that are lost.

    A run does not count if its call changed how rows are read, unless this run has `overridden` the same keys.
    """
    nights, damaged = dict[str, Night](), list[str]()
    sizes = store.run_sizes()
    summaries = dict(_summaries(store, sizes, damaged))
    for run, summary in summaries.items():
        is_alike = all(key in overridden for key in summary.get("overridden", ()) if key.startswith(READING_KEYS))
        if summary["verdict"] != "invalid" and is_alike:
            # A summary from version 0.1 has none.
            nights |= (summary if "nights" in summary else summarise(store.run(run), 0))["nights"]
    lost = [store.describe(f"runs/{run}.json") for run in sizes if run not in summaries]
    return {datetime.date.fromisoformat(day): night for day, night in nights.items()}, damaged, lost


def _by_date(runs: list[str], summaries: dict[str, Summary]) -> list[str]:
    """A rerun of a past date takes its place among the nights. A damaged run has only the day in its id."""
    return sorted(
        runs, key=lambda run: (summaries[run]["date"].replace("-", "") if run in summaries else run[:8], run)
    )


def _summaries(store: Store, sizes: dict[str, int], damaged: list[str]) -> Iterator[tuple[str, Summary]]:
    for run, record in zip(sizes, store.records([f"summaries/{run}.json" for run in sizes]), strict=True):
        if isinstance(record, DamagedError):
            if not record.message.endswith("is missing."):
                damaged.append(f"{record.message} It only repeats the run's own record, and can be deleted.")
        elif (summary := from_json(record))["size"] == sizes[run]:
            yield run, summary
            continue
        try:
            yield run, summarise(store.run(run), sizes[run])
        except DamagedError as error:
            damaged.append(str(error))


def _trends(summaries: dict[str, Summary], shown: list[str], label: str | None) -> list[Trend]:
    scored = [
        summaries[run] for run in _by_date(list(summaries), summaries) if summaries[run]["macro_f1"] is not None
    ]
    if label is not None:
        if not any(label in summary["labels"] for summary in reversed(scored)):
            hint = nearest(label, scored[-1]["labels"]) if scored else ""
            raise config_error(f"No saved run has a class {quoted(label)}.", hint.strip())
        return [_trend(scored, shown, label)]
    if not scored:
        return []
    latest = scored[-1]
    recalls = [
        (latest["recall"][at], latest["labels"][at]) for at in latest["rare"] or range(len(latest["labels"]))
    ]
    weakest = [name for _, name in sorted(pair for pair in recalls if pair[0] is not None)]
    failing = [name for failure in latest["failed"] if (name := failure.partition(" ")[2]) in latest["labels"]]
    names = list(dict.fromkeys([*latest.get("slips", ()), *failing, *weakest]))[:CLASSES_SHOWN]
    return [_trend(scored, shown, name) for name in (None, *names)]


def _trend(scored: list[Summary], shown: list[str], label: str | None) -> Trend:
    points: dict[str, tuple[Any, int]] = {}
    at = 0
    for summary in scored:
        labels = summary["labels"]
        if label is None:
            points[summary["run_id"]] = summary["macro_f1"], summary["rows"]
        elif labels[at : at + 1] == [label] or (label in labels and (at := labels.index(label)) >= 0):
            points[summary["run_id"]] = summary["recall"][at], summary["support"][at]
    slip = None
    if found := scored[-1].get("slips", {}).get(label or ""):
        runs = [summary["run_id"] for summary in scored if summary["date"] == found["date"]]
        slip = Slip.model_validate(found | {"run_id": runs[-1] if runs else None})
    listed = [points.get(run, (None, None)) for run in shown]
    return Trend(
        label=label, values=[value for value, _ in listed], support=[rows for _, rows in listed], slip=slip
    )
