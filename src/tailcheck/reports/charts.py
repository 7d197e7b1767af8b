"""The report's charts as inline SVG. leather draws the axes; marks carry CSS classes, so the page themes them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
from markupsafe import Markup

from tailcheck.reports import grids
from tailcheck.schemas.records import History
from tailcheck.schemas.result import ClassScore, Result
from tailcheck.text.wording import clipped, plural, visible

WIDTH, HEIGHT = 720, 380
MOST_POINTS = 1000
Place = Callable[[float, float], tuple[float, float]]
Draw = Callable[[Place], Iterator[Element]]
_TENTHS = [0, 0.2, 0.4, 0.6, 0.8, 1]


class _Span(leather.Scale):  # type: ignore[misc]
    """Exactly this range: leather's own scale widens it to round numbers."""

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def contains(self, value: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)


# Its name, its range and its ticks.
Axis = tuple[str, _Span, dict[float, str]]


class _Marks(leather.Shape):  # type: ignore[misc]
    def __init__(self, draw: Draw) -> None:
        self.draw = draw

    def validate_series(self, series: Any) -> None:
        pass

    def to_svg(self, width: float, height: float, x_scale: _Span, y_scale: _Span, *_: Any) -> Element:
        group = Element("g")
        group.extend(self.draw(lambda x, y: (x_scale.project(x, 0, width), y_scale.project(y, height, 0))))
        return group


def _chart(label: str, x: Axis, y: tuple[str, _Span, Sequence[float]], draw: Draw) -> Markup:
    chart = leather.Chart()
    chart.set_x_scale(x[1])
    chart.set_y_scale(y[1])
    chart.add_x_axis(list(x[2]), lambda value, *_: x[2][value], x[0])
    chart.add_y_axis(list(y[2]), lambda value, *_: f"{value:.1f}", y[0])
    chart.add_series(leather.Series([(0, 0)]), _Marks(draw))
    svg = Element(
        "svg", {"viewBox": f"0 14 {WIDTH} {HEIGHT - 34}", "class": "chart", "role": "img", "aria-label": label}
    )
    svg.append(chart.to_svg_group(WIDTH, HEIGHT))
    return Markup(tostring(svg, encoding="unicode"))


def _line(style: str, points: Sequence[tuple[float, float]]) -> Element:
    return Element("polyline", {"class": style, "points": " ".join(f"{x},{y}" for x, y in points)})


def _text(text: str, x: float, y: float, style: str = "note", anchor: str = "start") -> Element:
    element = Element("text", {"class": style, "x": f"{x:.0f}", "y": f"{y:.0f}", "text-anchor": anchor})
    element.text = visible(text)
    return element


def _mark(kind: str, x: float, y: float, tip: str) -> Element:
    """Shape tells the kinds apart as well as colour does."""
    shapes = {
        "fail": "m-5,-5l10,10m0,-10l-10,10",
        "rare": "m0,-5l5,5l-5,5l-5,-5z",
        "plain": "m-3.5,0a3.5,3.5 0 1 0 7,0a3.5,3.5 0 1 0 -7,0",
    }
    mark = Element("path", {"class": kind, "d": f"M{x:.1f},{y}{shapes[kind]}"})
    SubElement(mark, "title").text = visible(tip)
    return mark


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
        axis = f"classes in order of recall ({each} each)", _Span(1 - margin, count + margin), ticks
        return [ranks[at] for at in range(len(entries))], axis
    low, high = math.log10(fewest) - 0.15, math.log10(most) + 0.15
    rounds = [step * 10**power for power in range(16) for step in ((1, 2, 5) if high - low < 3 else (1,))]
    ticks = {math.log10(rows): f"{rows:,}" for rows in rounds if low <= math.log10(rows) <= high}
    # Classes of one size would hide each other, so they fan out a little.
    fan = (high - low) / 700 * (len(entries) > 12)
    places = [math.log10(rows) + fan * ((at * 7) % 11 - 5) for at, rows in enumerate(supports)]
    return places, ("test rows of the class (log scale)", _Span(low, high), ticks)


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
            yield _line("whisker", [(x, y), (round(x + (gap - 2) * side, 1), round(level, 1))])
        yield _text(name, x + gap * side, level + 4, anchor="start" if side > 0 else "end")


def recall_against_support(result: Result) -> Markup:
    failing = grids.failing_classes(result)
    entries = [entry for entry in grids.worst_classes(result, MOST_POINTS) if entry.recall is not None]
    places, axis = _across(entries)
    floor = result.config.get("gate", {}).get("rare_recall")

    def draw(place: Place) -> Iterator[Element]:
        if floor is not None:
            x, y = place(axis[1].high, floor)
            yield _line("floor", [place(axis[1].low, floor), (x, y)])
            yield _text(f"rare floor {floor:g}", x, y + 15, anchor="end")
        marks, named = list[Element](), list[tuple[str, float, float]]()
        for entry, across in zip(entries, places, strict=False):
            x, y = place(across, entry.recall or 0)
            ends = [place(across, end) for end in entry.recall_interval or ()]
            yield _line("whisker" if len(entries) < 200 else "whisker faint", ends)
            if entry.recall_floor not in (None, floor):
                yield _line("floor", [(x + side, place(across, entry.recall_floor or 0)[1]) for side in (-12, 12)])
            kind = "fail" if entry.label in failing else "rare" if entry.rare else "plain"
            tip = f"{clipped(entry.label)}: recall {entry.recall:.3f}, {plural(entry.support, 'row')}"
            marks.append(_mark(kind, x, y, tip))
            if (kind == "fail" and len(named) < 3) or len(entries) <= 6:
                named.append((clipped(entry.label, 28), x, y))
        yield from [*reversed(marks), *_names(named)]

    return _chart("Recall against support", axis, ("recall", _Span(-0.03, 1.03), _TENTHS), draw)


def reliability(result: Result) -> Markup:
    def draw(place: Place) -> Iterator[Element]:
        yield _line("floor", [place(0, 0), place(1, 1)])
        yield _line("trend0", [place(part.confidence, part.observed) for part in result.calibration])
        for part in result.calibration:
            tip = f"said {part.confidence:.2f}, was {part.observed:.2f} on {plural(part.rows, 'row')}"
            yield _mark("plain", *place(part.confidence, part.observed), tip)

    x_axis = "stated probability", _Span(0, 1), {tick: f"{tick:.1f}" for tick in _TENTHS}
    return _chart("Reliability", x_axis, ("share that came true", _Span(0, 1), _TENTHS), draw)


def trends(history: History) -> Markup:
    last = len(history.runs) - 1

    def draw(place: Place) -> Iterator[Element]:
        for at, trend in enumerate(history.trends):
            yield _line(
                f"trend{at}", [place(run, value) for run, value in enumerate(trend.values) if value is not None]
            )
        for at, run in enumerate(history.runs):
            tip = f"{run.date} {run.verdict}: macro F1 {grids.number(run.macro_f1)}"
            yield _mark("plain" if run.verdict == "passed" else "fail", *place(at, run.macro_f1 or 0), tip)

    ticks: dict[float, str] = {at: str(history.runs[at].date) for at in (0, last // 2, last)}
    return _chart(
        "History", ("run", _Span(-0.06 * last, 1.06 * last), ticks), ("score", _Span(-0.03, 1.03), _TENTHS), draw
    )
