"""A confusion heat map that stays legible: the whole matrix when small, else its most confused corner."""

import heapq
from dataclasses import dataclass
from operator import itemgetter

from tailcheck.reports import grids
from tailcheck.schemas.result import Result

MOST_CLASSES = 20


@dataclass(frozen=True)
class HeatMap:
    """`cells` holds row, column, count and share of the row's label. `extra` names a last column for the rest."""

    names: list[str]
    extra: str | None
    cells: list[tuple[int, int, int, float]]
    caption: str


def heat_map(result: Result) -> HeatMap:
    names = [entry.label for entry in result.classes]
    caption = "Rows are labels and columns are predictions. Shade is the share of the label's rows."
    if len(names) > MOST_CLASSES:
        names = _most_confused(result)
        caption = f"{len(names)} of {len(result.classes):,} classes: the weakest, and those they are taken for. {caption}"
    place = {name: at for at, name in enumerate(names)}
    counts: dict[tuple[int, int], int] = {}
    for cell in result.confusion:
        if cell["label"] in place:
            key = place[cell["label"]], place.get(cell["prediction"] or "", len(names))
            counts[key] = counts.get(key, 0) + cell["count"]
    support = {place[entry.label]: entry.support for entry in result.classes if entry.label in place}
    extra = "(other)" if len(names) < len(result.classes) else "(none)"
    cells = [(row, column, count, count / support[row]) for (row, column), count in counts.items()]
    return HeatMap(names, extra if any(column == len(names) for _, column in counts) else None, cells, caption)


def _most_confused(result: Result) -> list[str]:
    """Each of the weakest classes, followed by the class that takes most of its rows."""
    weakest = [entry.label for entry in grids.worst_classes(result, MOST_CLASSES)]
    among = set(weakest)
    wrong = [c for c in result.confusion if c["label"] in among and c["prediction"] not in (c["label"], None)]
    takers = {
        cell["label"]: cell["prediction"]
        for cell in reversed(heapq.nlargest(len(wrong), wrong, key=itemgetter("count")))
    }
    return list(dict.fromkeys(name for label in weakest for name in (label, takers.get(label)) if name))[
        :MOST_CLASSES
    ]
