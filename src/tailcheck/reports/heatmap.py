"""A confusion heat map that stays legible: the whole matrix when small, else its most confused corner."""

import heapq
from collections import Counter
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


def heat_map(result: Result, most: int = MOST_CLASSES) -> HeatMap:
    names, amount = [entry.label for entry in result.classes], "weight" if result.weighted else "rows"
    caption = f"Rows are labels and columns are predictions. Shade is the share of the label's {amount}."
    if len(names) > most:
        names = _most_confused(result, most)
        caption = f"{len(names)} of {len(result.classes):,} classes: the commonest confusions, and the weakest. {caption}"
    place = {name: at for at, name in enumerate(names)}
    cells = (result.counts or {}).get("cells", {}) if result.weighted else {}
    judged = (
        zip(*(cells[key] for key in ("label", "prediction", "n", "w")), strict=True)
        if cells
        else ((cell["label"], cell["prediction"], cell["count"], cell["count"]) for cell in result.confusion)
    )
    counts, weights, totals = Counter[tuple[int, int]](), Counter[tuple[int, int]](), Counter[int]()
    for label, prediction, rows, weight in judged:
        if label in place:
            key = place[label], place.get(prediction or "", len(names))
            counts[key], weights[key], totals[key[0]] = (
                counts[key] + rows,
                weights[key] + weight,
                totals[key[0]] + weight,
            )
    extra = "(other)" if len(names) < len(result.classes) else "(none)"
    shown = [(*key, count, weights[key] / (totals[key[0]] or 1)) for key, count in counts.items()]
    return HeatMap(names, extra if any(column == len(names) for _, column in counts) else None, shown, caption)


def _most_confused(result: Result, most: int) -> list[str]:
    """The three commonest pairs; then each of the weakest classes, with the class that takes most of its rows."""
    weakest = [entry.label for entry in grids.worst_classes(result, most)]
    wrong, among = [c for c in result.confusion if c["prediction"] not in (c["label"], None)], set(weakest)
    takers = {
        c["label"]: c["prediction"]
        for c in sorted((c for c in wrong if c["label"] in among), key=itemgetter("count"))
    }
    pairs = [(cell["label"], cell["prediction"]) for cell in heapq.nlargest(3, wrong, key=itemgetter("count"))]
    pairs += [(label, takers.get(label)) for label in weakest]
    return list(dict.fromkeys(name for pair in pairs for name in pair if name))[:most]
