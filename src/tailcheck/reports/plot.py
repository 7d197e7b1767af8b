"""Axes and marks as inline SVG. Marks carry CSS classes, so the page themes them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from markupsafe import Markup

from tailcheck.text.wording import visible

Place = Callable[[float, float], tuple[float, float]]
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 24, 14, 58
_SHAPES = {
    "fail": "m-5,-5l10,10m0,-10l-10,10",
    "rare": "m0,-5l5,5l-5,5l-5,-5z",
    "plain": "m-3.5,0a3.5,3.5 0 1 0 7,0a3.5,3.5 0 1 0 -7,0",
    "waived": "m-4,-4h8v8h-8z",
}


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    ticks: Mapping[float, str]

    def project(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)


def shares(name: str) -> Axis:
    return Axis(name, -0.03, 1.03, {step / 5: f"{step / 5:.1f}" for step in range(6)})


def chart(
    label: str, x: Axis, y: Axis, draw: Callable[[Place], Iterable[Element]], width: int = 720, height: int = 360
) -> Markup:
    def place(across: float, up: float) -> tuple[float, float]:
        return x.project(across, _LEFT, width - _RIGHT), y.project(up, height - _BOTTOM, _TOP)

    style = "chart" if width > 500 else "chart small"
    svg = Element(
        "svg", {"viewBox": f"0 0 {width} {height}", "class": style, "role": "group", "aria-label": label}
    )
    for value, name in x.ticks.items():
        foot = place(value, y.low)
        svg.extend([line("grid", [foot, place(value, y.high)]), text(name, foot[0], foot[1] + 22, "", "middle")])
    for value, name in y.ticks.items():
        start = place(x.low, value)
        svg.extend(
            [line("grid", [start, place(x.high, value)]), text(name, start[0] - 6, start[1] + 4, "", "end")]
        )
    upright = text(y.name, (_BOTTOM - height - _TOP) / 2, 18, "", "middle")
    upright.set("transform", "rotate(-90)")
    svg.extend([text(x.name, (width + _LEFT - _RIGHT) / 2, height - 8, "", "middle"), upright, *draw(place)])
    return Markup(tostring(svg, encoding="unicode"))


def line(style: str, points: Sequence[tuple[float, float]]) -> Element:
    return Element("polyline", {"class": style, "points": " ".join(f"{x},{y}" for x, y in points)})


def text(words: str, x: float, y: float, style: str = "note", anchor: str = "start") -> Element:
    element = Element("text", {"class": style, "x": f"{x:.0f}", "y": f"{y:.0f}", "text-anchor": anchor})
    element.text = visible(words)
    return element


def mark(kind: str, x: float, y: float, tip: str) -> Element:
    """Shape tells the kinds apart as well as colour does."""
    element = Element("path", {"class": kind, "d": f"M{x:.1f},{y}{_SHAPES[kind]}"})
    SubElement(element, "title").text = visible(tip)
    return element
