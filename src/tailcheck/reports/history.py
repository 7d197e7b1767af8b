"""The history in a terminal."""

from rich.console import Console

from tailcheck.reports import grids
from tailcheck.reports.grids import Grid
from tailcheck.reports.terminal import say, show_grid
from tailcheck.schemas.records import History, PastRun
from tailcheck.text.wording import listed, plural

PROMOTIONS_SHOWN = 5
# The end of an id is enough for `promote`, and leaves room for the remarks.
ID_SHOWN = 10


def _remarks(run: PastRun, history: History, label: str | None, most: int) -> str:
    remarks = ["BASELINE"] * (run.run_id == history.baseline)
    remarks += [f"OVERRIDDEN {listed(run.overridden, most)}"] if run.overridden else []
    remarks += [f"{key}={value}" for key, value in run.tags.items()]
    for word, found in (("failed", run.failed), ("waived", run.waived)):
        remarks += [f"{word} {listed(_most_telling(found, label), most)}"] if found else []
    return "; ".join(remarks)


def _most_telling(failures: list[str], label: str | None) -> list[str]:
    """The checks that the followed class failed; or else the classes that failed, and then the other checks."""
    pairs = [failure.partition(" ")[::2] for failure in failures]
    own = [check for check, subject in pairs if subject == label]
    return own or list(dict.fromkeys(subject or check for check, subject in sorted(pairs, key=lambda p: not p[1])))


def _runs(history: History, everything: bool) -> Grid:
    trend = history.trends[0] if history.trends else None
    label, rows = trend.label if trend else None, []
    for at, run in enumerate(history.runs):
        scores = [grids.number(trend.values[at] if trend else None)]
        scores += [f"{trend.support[at] or 0:,}"] if trend and label is not None else []
        remarks = _remarks(run, history, label, 20 if everything else 1)
        rows.append([run.run_id[-ID_SHOWN:], str(run.date or ""), run.verdict, *scores, remarks])
    header = ["run", "date", "verdict", *(["macro F1"] if label is None else ["recall", "rows"]), ""]
    failing = {at for at, run in enumerate(history.runs) if run.verdict != "passed"}
    return Grid("Runs, oldest first", header, rows, (2, len(header) - 1), history.total_runs - len(rows), failing)


def _promotions(history: History, everything: bool) -> Grid:
    rows = []
    for one in history.promotions if everything else history.promotions[-PROMOTIONS_SHOWN:]:
        why = "; ".join(filter(None, ["forced" * one.forced, "rollback" * one.rollback, one.reason]))
        rows.append([one.run_id[-ID_SHOWN:], f"{one.created:%Y-%m-%d %H:%M}", one.who, why])
    return Grid(
        "Promotions", ["run", "when (UTC)", "who", "why"], rows, (2, 3), len(history.promotions) - len(rows)
    )


def show_history(console: Console, history: History, *, everything: bool = False) -> None:
    baseline = f"the baseline is {history.baseline}" if history.baseline else "no baseline"
    say(console, f"{history.name}: {plural(history.total_runs, 'run')}; {baseline}", "bold")
    for grid in (_runs(history, everything), _promotions(history, everything), grids.trends(history)):
        show_grid(console, grid, "older")
    for trend in history.trends:
        if trend.slip:
            say(
                console,
                f"{grids.trend_name(trend)} started to slip on {trend.slip.date}, by the monitor's account.",
            )
    for problem in history.damaged:
        say(console, f"DAMAGED {problem}", "bold red", 8)
