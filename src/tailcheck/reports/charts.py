"""The report's charts."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from xml.etree.ElementTree import Element

from markupsafe import Markup

from tailcheck.reports import grids
from tailcheck.reports.plot import Axis, Place, chart, line, mark, shares, text
from tailcheck.schemas.records import History
from tailcheck.schemas.result import ClassScore, Curves, Result
from tailcheck.text.wording import clipped, plural

WIDTH = 720
MOST_POINTS = 1000


def _across(entries: Sequence[ClassScore]) -> tuple[list[float], Axis]:
    """Where each class goes from left to right: by its rows, or by its recall when all have much the same."""
    supports = [entry.support for entry in entries] or [1]
    fewest, most = min(supports), max(supports)
    if most < 1.25 * fewest:
        order = sorted(range(len(entries)), key=lambda at: entries[at].recall or 0)
        ranks = {at: rank for rank, at in enumerate(order, 1)}
        each = plural(most, "test row") if most == fewest else f"{fewest:,} to {most:,} test rows"
        count, margin = len(supports), max(0.5, 0.03 * len(supports))
        ticks: dict[float, str] = {rank: f"{rank:,}" for rank in (1, (count + 1) // 2, count)}
        axis = Axis(f"classes in order of recall ({each} each)", 1 - margin, count + margin, ticks)
        return [ranks[at] for at in range(len(entries))], axis
    low, high = math.log10(fewest) - 0.15, math.log10(most) + 0.15
    rounds = [step * 10**power for power in range(16) for step in ((1, 2, 5) if high - low < 3 else (1,))]
    ticks = {math.log10(rows): f"{rows:,}" for rows in rounds if low <= math.log10(rows) <= high}
    # Classes of one size would hide each other, so they fan out a little.
    fan = (high - low) / 700 * (len(entries) > 12)
    places = [math.log10(rows) + fan * ((at * 7) % 11 - 5) for at, rows in enumerate(supports)]
    return places, Axis("test rows of the class (log scale)", low, high, ticks)


def _names(points: Sequence[tuple[str, float, float]]) -> Iterator[Element]:
    """Each name is moved clear of the named marks and of the other names, with a line back to its own mark."""
    taken: list[tuple[float, float, float]] = []
    for name, x, y in sorted(points, key=lambda point: -point[2]):
        side, length = -1 if x > 0.7 * WIDTH else 1, 8 * len(name)
        near = [side * (other - x) for _, other, height in points if abs(height - y) < 24]
        gap = 12 + max(distance for distance in near if distance < length + 12)
        left, right = sorted((x + side * gap, x + side * (gap + length)))
        level = y
        while any(left < end and start < right and abs(level - other) < 16 for start, end, other in taken):
            level += -8 if y > 80 else 8
        taken.append((left, right, level))
        if gap > 12 or level != y:
            yield line("whisker", [(x, y), (round(x + (gap - 2) * side, 1), round(level, 1))])
        yield text(name, x + gap * side, level + 4, anchor="start" if side > 0 else "end")


def recall_against_support(result: Result) -> Markup:
    failing = grids.failing_classes(result)
    entries = [entry for entry in grids.worst_classes(result, MOST_POINTS) if entry.recall is not None]
    places, axis = _across(entries)
    numbers = {entry.label: at for at, entry in enumerate(result.classes)}
    floor = result.config.get("gate", {}).get("rare_recall")

    def draw(place: Place) -> Iterator[Element]:
        if floor is not None:
            x, y = place(axis.high, floor)
            yield line("floor", [place(axis.low, floor), (x, y)])
            yield text(f"rare floor {floor:g}", x, y + 15, anchor="end")
        marks, named = list[Element](), list[tuple[str, float, float]]()
        for entry, across in zip(entries, places, strict=False):
            x, y = place(across, entry.recall or 0)
            ends = [place(across, end) for end in entry.recall_interval or ()]
            yield line("whisker" if len(entries) < 200 else "whisker faint", ends)
            if entry.recall_floor not in (None, floor):
                yield line("floor", [(x + side, place(across, entry.recall_floor or 0)[1]) for side in (-12, 12)])
            kind = "fail" if entry.label in failing else "rare" if entry.rare else "plain"
            tip = f"{clipped(entry.label)}: recall {entry.recall:.3f}, {plural(entry.support, 'row')}"
            marks.append(mark(kind, x, y, tip))
            marks[-1].set("data-c", str(numbers[entry.label]))
            if (kind == "fail" and len(named) < 3) or len(entries) <= 6:
                named.append((clipped(entry.label, 28), x, y))
        yield from [*reversed(marks), *_names(named)]

    return chart("Recall against support", axis, shares("recall"), draw)


def reliability(result: Result) -> Markup:
    def draw(place: Place) -> Iterator[Element]:
        yield line("floor", [place(0, 0), place(1, 1)])
        yield line("trend0", [place(part.confidence, part.observed) for part in result.calibration])
        for part in result.calibration:
            tip = f"said {part.confidence:.2f}, was {part.observed:.2f} on {plural(part.rows, 'row')}"
            yield mark("plain", *place(part.confidence, part.observed), tip)

    return chart("Reliability", shares("stated probability"), shares("share that came true"), draw, 380)


def curve(own: Curves, *, is_roc: bool) -> Markup:
    across, up = (0, 1) if is_roc else (1, 2)

    def draw(place: Place) -> Iterator[Element]:
        for style, points in (("floor", own.baseline), ("curve", own.points)):
            start = [place(0, 0 if is_roc else points[0][up])] if points else []
            yield line(style, start + [place(point[across], point[up]) for point in points])
        rate, recall, precision = point = own.operating_point
        tip = f"Its decisions: recall {recall:.3f}, precision {precision:.3f}, false-positive rate {rate:.4f}"
        yield mark("rare", *place(point[across], point[up]), tip)

    names = ("false-positive rate", "recall", "precision")
    return chart(
        "ROC curve" if is_roc else "Precision-recall curve", shares(names[across]), shares(names[up]), draw, 380
    )


def trends(history: History) -> Markup:
    """By date where each run has a day of its own, so that a missing night is a gap."""
    days = [run.date.toordinal() for run in history.runs if run.date]
    places = days if len(set(days)) == len(history.runs) else list(range(len(history.runs)))
    step = min(after - before for before, after in pairwise(places))
    promoted = {promotion.run_id for promotion in history.promotions}

    def draw(place: Place) -> Iterator[Element]:
        for at, trend in enumerate(history.trends):
            known = [
                (across, value) for across, value in zip(places, trend.values, strict=True) if value is not None
            ]
            for _, unbroken in groupby(enumerate(known), lambda point: point[1][0] - step * point[0]):
                points = [place(*point) for _, point in unbroken]
                yield line(
                    f"trend{at}",
                    points if len(points) > 1 else [(points[0][0] + side, points[0][1]) for side in (-4, 4)],
                )
        for across, run in zip(places, history.runs, strict=True):
            if run.run_id in promoted:
                x, y = place(across, 0.03)
                yield line(
                    "floor" if run.run_id == history.baseline else "whisker", [place(across, 0), place(across, 1)]
                )
                side = "end" if across > (places[0] + places[-1]) / 2 else "start"
                yield text(
                    "baseline" * (run.run_id == history.baseline),
                    x + (5 if side == "start" else -5),
                    y,
                    anchor=side,
                )
            if run.macro_f1 is not None:
                kind = "fail" if run.verdict != "passed" else "waived" if run.waived else "plain"
                yield mark(
                    kind, *place(across, run.macro_f1), f"{run.date} {run.verdict}: macro F1 {run.macro_f1:.3f}"
                )

    ticks: dict[float, str] = {places[at]: str(history.runs[at].date) for at in (0, len(places) // 2, -1)}
    margin = 0.08 * (places[-1] - places[0])
    return chart("History", Axis("day", places[0] - margin, places[-1] + margin, ticks), shares("score"), draw)
