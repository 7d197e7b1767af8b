"""The tables of a report as plain text cells, for every format to lay out in its own way."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from tailcheck.metrics.registry import METRICS
from tailcheck.metrics.scores import FRACTIONS
from tailcheck.schemas.config import OVERALL_LIMITS
from tailcheck.schemas.findings import Finding, foremost
from tailcheck.schemas.records import History, Trend
from tailcheck.schemas.result import ClassScore, Interval, Result
from tailcheck.text.wording import account, listed, plural, quoted, shares_of

SMALL_MATRIX = 8
QUESTIONS = {
    "macro": "How good is the typical class?",
    "weighted": "How good, weighing by size?",
    "micro": "How many decisions are right?",
    "samples": "How good is a row's label set?",
}
_BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Grid:
    """`text` lists the columns that hold words; `hidden` counts rows that were left out."""

    title: str
    header: list[str]
    rows: list[list[str]]
    text: tuple[int, ...] = (0,)
    hidden: int = 0
    failing: set[int] = field(default_factory=set)
    # Columns that a narrow terminal may drop, the least useful first.
    spare: tuple[int, ...] = ()


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def span(interval: Interval | None) -> str:
    digits = 3 if interval and interval[1] - interval[0] < 0.02 else 2
    return f"{interval[0]:.{digits}f}–{interval[1]:.{digits}f}" if interval else "–"


def subtitle(result: Result) -> str:
    classes = [entry for entry in result.classes if entry.support]
    rare = sum(entry.rare for entry in result.classes)
    parts = (
        [f"{plural(len(classes), 'class')} ({rare:,} rare)", account(result.rows, result.left_out)]
        if result.scores
        else []
    )
    parts += [
        kind for kind, holds in (("multi-label", result.multi_label), ("weighted rows", result.weighted)) if holds
    ]
    parts += [f"model {result.model[:12]}"] if result.model else []
    return "; ".join([*parts, *(f"{key}={value}" for key, value in result.tags.items())])


def read_as(result: Result) -> str:
    roles = "; ".join(
        f"{role} {how}" if role in ("join", "where") else f"{role} = {how}" for role, how in result.read_as.items()
    )
    return f"Read as: {roles}." if roles else ""


def findings(result: Result, most: int | None) -> tuple[list[Finding], str]:
    """What did not pass, gravest first; and a line for the rest."""
    every = result.findings()
    chosen = set(map(id, foremost(every, most or len(every))))
    # However much has failed, that a waiver is at work, has expired or is needless must show.
    kinds = ["waived" if one.status == "waived" else one.ids[0] for one in every]
    chosen.update(id(every[kinds.index(k)]) for k in ("waived", "waiver.expired", "waiver.needless") if k in kinds)
    rest = Counter(f"{one.status.upper()} {one.ids[0]}" for one in every if id(one) not in chosen)
    line = f"Not shown: {', '.join(f'{n:,} {key}' for key, n in rest.items())}." if rest else ""
    return [one for one in every if id(one) in chosen], line


def examples(result: Result, most: int | None) -> Grid:
    """Rows of the causes, and then of each failing class."""
    order = dict.fromkeys([*(finding.class_ or "" for finding in result.findings()), *result.examples])
    groups = [cause.examples for cause in result.causes] + [result.examples.get(name, []) for name in order]
    # One of each before a second of any.
    ranked = sorted(
        ((nth, at, one) for at, group in enumerate(groups) for nth, one in enumerate(group)), key=itemgetter(0, 1)
    )
    every = list({str(one): (at, one) for _, at, one in ranked}.values())
    shown = [one for _, one in sorted(every[:most], key=itemgetter(0))]
    has_baseline = any(one.baseline_prediction for one in shown)
    header = ["id", "label", "predicted", *["baseline"] * has_baseline, *(shown[0].shown if shown else ())]
    rows = [
        [
            one.id or "",
            one.label or "",
            one.prediction or "(none)",
            *[one.baseline_prediction or "(none)"] * has_baseline,
            *one.shown.values(),
        ]
        for one in shown
    ]
    return Grid("Example rows", header, rows, tuple(range(len(header))), len(every) - len(rows))


def skipped(result: Result) -> list[str]:
    return list(
        dict.fromkeys(f"{check.message} {check.remedy}".strip() for check in result.with_status("skipped"))
    )


def averages(result: Result) -> Grid:
    schemes = {name: average for name in QUESTIONS if (average := getattr(result.scores, name, None))}
    rows = [
        [
            name,
            number(a.precision),
            number(a.recall),
            number(a.f1),
            span(result.intervals.get(f"{name}_f1")),
            QUESTIONS[name],
        ]
        for name, a in schemes.items()
    ]
    return Grid("Averages", ["average", "precision", "recall", "F1", "95% range", "answers"], rows, text=(0, 5))


def other_scores(result: Result) -> str:
    flat = result.scores.flat() if result.scores else {}
    names = {metric.key: metric.name for metric in METRICS if metric.score not in FRACTIONS}
    names |= {"accuracy": "exact-match accuracy"} if result.multi_label else {}
    if not flat.get("abstain"):
        del names["abstain"]
    text = ", ".join(f"{name} {flat[key]:.3f}" for key, name in names.items() if key in flat)
    return f"{text[:1].upper()}{text[1:]}." if text else ""


def class_numbers(result: Result) -> dict[str, int]:
    return {entry.label: at for at, entry in enumerate(result.classes)}


def failing_classes(result: Result) -> set[str | None]:
    """Waived or not: a waiver excuses the failure, and does not mend it."""
    return {
        check.class_ for check in result.with_status("fail", "waived") if check.judges_model and not check.slice
    }


def _order(usual: str, marked: set[int]) -> str:
    return f"failed first, then {usual}" if marked else f"{usual} first"


def worst_classes(result: Result, most: int | None) -> list[ClassScore]:
    failing = failing_classes(result)

    def rank(entry: ClassScore) -> tuple[bool, bool, float, int]:
        return entry.label not in failing, entry.excluded or entry.f1 is None, entry.f1 or 0.0, -entry.support

    return heapq.nsmallest(most or len(result.classes), result.classes, key=rank)


def classes(result: Result, most: int | None) -> Grid:
    shown, failing = worst_classes(result, most), failing_classes(result)
    ranked = any(entry.roc_auc is not None for entry in shown)
    has_floors = any(entry.recall_floor is not None for entry in shown)
    rows = [
        [
            entry.label,
            "excluded" if entry.excluded else "rare" * entry.rare,
            f"{entry.support:,}",
            *map(number, (entry.precision, entry.recall)),
            span(entry.recall_interval),
            *[number(entry.recall_floor)] * has_floors,
            *map(number, (entry.f1, *(entry.roc_auc, entry.average_precision) * ranked)),
        ]
        for entry in shown
    ]
    header = [
        "class",
        "",
        "rows",
        "precision",
        "recall",
        "95% range",
        *["floor"] * has_floors,
        "F1",
        *["AUC", "AP"] * ranked,
    ]
    marked = {at for at, entry in enumerate(shown) if entry.label in failing}
    return Grid(
        f"Classes, {_order('worst', marked)}",
        header,
        rows,
        (0, 1),
        len(result.classes) - len(rows),
        marked,
        spare=(5,),
    )


def confusion_matrix(result: Result) -> Grid:
    """Columns are numbered, because class names seldom fit above them."""
    counts = {(cell["label"], cell["prediction"]): cell["count"] for cell in result.confusion}
    names = [entry.label for entry in result.classes]
    columns: list[str | None] = [*names, *([None] if any(prediction is None for _, prediction in counts) else [])]
    fits = sum(len(name) + 2 for name in names) + max(map(len, names)) < 70
    header = ["(none)" if name is None else name if fits else str(at + 1) for at, name in enumerate(columns)]
    rows = [
        [label if fits else f"{at + 1} {label}", *(f"{counts.get((label, name), 0):,}" for name in columns)]
        for at, label in enumerate(names)
    ]
    return Grid("Confusion matrix (rows are labels, columns are predictions)", ["", *header], rows)


def confusions(result: Result, most: int | None) -> Grid:
    if len(result.classes) <= SMALL_MATRIX and not result.multi_label:
        return confusion_matrix(result)
    wrong = [cell for cell in result.confusion if cell["label"] != cell["prediction"]]
    shown = heapq.nlargest(most or len(wrong), wrong, key=itemgetter("count"))
    if result.multi_label:
        rows = [
            [c["label"] or c["prediction"] or "", "missed" if c["label"] else "wrongly added", f"{c['count']:,}"]
            for c in shown
        ]
        return Grid("Commonest mistakes", ["class", "mistake", "rows"], rows, (0, 1), len(wrong) - len(rows))
    rows = [[cell["label"] or "", cell["prediction"] or "(none)", f"{cell['count']:,}"] for cell in shown]
    return Grid("Commonest confusions", ["label", "predicted as", "rows"], rows, (0, 1), len(wrong) - len(rows))


def comparison_line(result: Result) -> str:
    if not (change := result.comparison):
        return ""
    moved = f"{OVERALL_LIMITS[change.score].name} {change.before:.3f} → {change.after:.3f} ({change.change:+.3f})"
    line = f"Against {change.baseline}: {moved} on {plural(change.rows, 'row')}, {change.method}."
    others = [c.label for c in result.classes if not c.excluded and c.f1 is not None]
    if others := [quoted(name) for name in sorted(set(others) - {one.label for one in change.classes})]:
        line += f" That leaves out {listed(others, 3)}, which the overall scores count, since only classes with labelled rows in both tables compare."
        line += " If those are stray answers, set labels.abstain = true." * any(
            c.predicted and not c.support for c in result.classes
        )
    return line


def changes(result: Result, most: int | None, *, wide: bool = True) -> Grid:
    paired, failing = bool(result.comparison and result.comparison.paired), failing_classes(result)
    every = result.comparison.classes if result.comparison else []
    moved = [change for change in every if change.recall_change or change.lost or len(every) <= SMALL_MATRIX]
    shown = sorted(moved, key=lambda change: change.label not in failing)[:most]
    rows = []
    for change in shown:
        row = [
            change.label,
            number(change.recall_before),
            number(change.recall_after),
            f"{change.recall_change:+.3f}",
            number(change.tolerance),
            "blind"
            if change.tolerance is not None and change.smallest_drop is None
            else number(change.smallest_drop),
        ]
        went = shares_of(list(change.lost_to.items()), change.lost or 0)
        rows.append(row + [f"{change.lost or 0:,}", f"{change.gained or 0:,}", *[went] * wide] * paired)
    header = [
        "class",
        "before",
        "after",
        "change",
        "allowed",
        "would show",
        *["lost", "gained", *["lost rows went to"] * wide] * paired,
    ]
    marked = {at for at, change in enumerate(shown) if change.label in failing}
    return Grid(
        f"Recall against the baseline, {_order('largest fall', marked)}",
        header,
        rows,
        (0, 8),
        len(moved) - len(rows),
        marked,
        spare=(5, 4),
    )


def slices(result: Result, most: int | None) -> Grid:
    failing = {check.slice for check in result.with_status("fail")}
    shown = sorted(result.slices, key=lambda part: part.slice not in failing)[:most]
    rows = [
        [
            part.slice,
            f"{part.rows:,}",
            number(part.scores.macro.f1 if part.scores else None),
            span(part.intervals.get("macro_f1")),
            number(part.scores.micro.f1 if part.scores else None),
        ]
        for part in shown
    ]
    marked = {at for at, part in enumerate(shown) if part.slice in failing}
    header = ["slice", "rows", "macro F1", "95% range", "micro F1"]
    return Grid(f"Slices, {_order('worst', marked)}", header, rows, (0,), len(result.slices) - len(rows), marked)


def sparkline(values: Sequence[float | None]) -> str:
    defined = [value for value in values if value is not None]
    # A range of at least 0.1, so that noise does not look like a cliff.
    high = max(defined, default=1.0)
    width = max(high - min(defined, default=0.0), 0.1)
    return "".join(" " if value is None else _BARS[round(7 - 7 * (high - value) / width)] for value in values)


def trend_name(trend: Trend) -> str:
    return "macro F1" if trend.label is None else f"{trend.label} recall"


def runs(history: History) -> Grid:
    rows = [
        [
            str(run.date or ""),
            run.verdict,
            number(run.macro_f1),
            run.run_id[-10:],
            "baseline" * (run.run_id == history.baseline),
        ]
        for run in reversed(history.runs)
    ]
    failing = {at for at, run in enumerate(reversed(history.runs)) if run.verdict != "passed"}
    return Grid(
        "Runs, latest day first", ["date", "verdict", "macro F1", "run", ""], rows, (0, 1, 3, 4), 0, failing
    )


def trends(history: History) -> Grid:
    def latest(trend: Trend) -> str:
        return number(next((value for value in reversed(trend.values) if value is not None), None))

    def slipped(trend: Trend) -> str:
        return f"{trend.slip.date} from {trend.slip.level:.3f}" if trend.slip else ""

    rows = [
        [trend_name(trend), sparkline(trend.values[-20:]), latest(trend), slipped(trend)]
        for trend in history.trends
    ]
    return Grid("Trends, oldest first", ["score", "runs", "latest", "slipping since"], rows, (0, 1, 3))
