"""The history in a terminal."""

from rich.console import Console

from tailcheck.reports import grids
from tailcheck.reports.grids import Grid
from tailcheck.reports.terminal import say, show_grid
from tailcheck.schemas.records import History, PastRun
from tailcheck.schemas.wording import listed, plural

PROMOTIONS_SHOWN = 5


def _remarks(run: PastRun, history: History) -> str:
    remarks = ["BASELINE"] * (run.run_id == history.baseline) + [
        f"{key}={value}" for key, value in run.tags.items()
    ]
    remarks += [
        f"{word} {listed(found, 1)}" for word, found in (("failed", run.failed), ("waived", run.waived)) if found
    ]
    return "; ".join(remarks)


def show_history(console: Console, history: History, *, everything: bool = False) -> None:
    baseline = f"the baseline is {history.baseline}" if history.baseline else "no baseline"
    say(console, f"{history.name}: {plural(history.total_runs, 'run')}; {baseline}", "bold")
    first = history.trends[0] if history.trends else None
    one_class = first is not None and first.label is not None
    rows = [
        # The end of an id is enough for `promote`, and leaves room for the remarks.
        [run.run_id[-10:], str(run.date or ""), run.verdict, grids.number(first.values[at] if first else None)]
        + ([f"{first.support[at] or 0:,}"] if first and one_class else [])
        + [_remarks(run, history)]
        for at, run in enumerate(history.runs)
    ]
    header = ["run", "date", "verdict", *(["recall", "rows"] if one_class else ["macro F1"]), ""]
    failing = {at for at, run in enumerate(history.runs) if run.verdict != "passed"}
    show_grid(
        console,
        Grid("Runs, oldest first", header, rows, (2, len(header) - 1), history.total_runs - len(rows), failing),
    )
    promotions = history.promotions if everything else history.promotions[-PROMOTIONS_SHOWN:]
    rows = [
        [
            p.run_id[-10:],
            f"{p.created:%Y-%m-%d %H:%M}",
            p.who,
            "; ".join(filter(None, ["forced" * p.forced, "rollback" * p.rollback, p.reason])),
        ]
        for p in promotions
    ]
    show_grid(
        console,
        Grid("Promotions", ["run", "when (UTC)", "who", "why"], rows, (2, 3), len(history.promotions) - len(rows)),
    )
    show_grid(console, grids.trends(history))
    if one_class and first:
        slip = (
            f"started to slip on {first.slip.date}, in run {first.slip.run_id}"
            if first.slip
            else "shows no lasting fall"
        )
        console.print()
        say(console, f"{grids.trend_name(first)} {slip}.")
    for problem in history.damaged:
        say(console, f"DAMAGED {problem}", "bold red", 8)
