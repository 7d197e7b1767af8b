"""The history in a terminal."""

from rich.console import Console

from tailcheck.reports import grids
from tailcheck.reports.grids import Grid
from tailcheck.reports.terminal import say, show_grid
from tailcheck.schemas.records import History, PastRun
from tailcheck.schemas.wording import listed, plural

PROMOTIONS_SHOWN = 5


def _remarks(run: PastRun, history: History, label: str | None, most: int) -> str:
    remarks = ["BASELINE"] * (run.run_id == history.baseline)
    remarks += [f"{key}={value}" for key, value in run.tags.items()]
    for word, found in (("failed", run.failed), ("waived", run.waived)):
        remarks += [f"{word} {listed(_most_telling(found, label), most)}"] if found else []
    return "; ".join(remarks)


def _most_telling(failures: list[str], label: str | None) -> list[str]:
    """The checks that the followed class failed; or else the classes that failed, and then the other checks."""
    pairs = [failure.partition(" ")[::2] for failure in failures]
    own = [check for check, subject in pairs if subject == label]
    return own or list(dict.fromkeys(subject or check for check, subject in sorted(pairs, key=lambda p: not p[1])))


def show_history(console: Console, history: History, *, everything: bool = False) -> None:
    baseline = f"the baseline is {history.baseline}" if history.baseline else "no baseline"
    say(console, f"{history.name}: {plural(history.total_runs, 'run')}; {baseline}", "bold")
    first = history.trends[0] if history.trends else None
    one_class = first is not None and first.label is not None
    rows = [
        # The end of an id is enough for `promote`, and leaves room for the remarks.
        [run.run_id[-10:], str(run.date or ""), run.verdict, grids.number(first.values[at] if first else None)]
        + ([f"{first.support[at] or 0:,}"] if first and one_class else [])
        + [_remarks(run, history, first.label if first else None, 20 if everything else 1)]
        for at, run in enumerate(history.runs)
    ]
    header = ["run", "date", "verdict", *(["recall", "rows"] if one_class else ["macro F1"]), ""]
    failing = {at for at, run in enumerate(history.runs) if run.verdict != "passed"}
    show_grid(
        console,
        Grid("Runs, oldest first", header, rows, (2, len(header) - 1), history.total_runs - len(rows), failing),
        "older",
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
        "older",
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
