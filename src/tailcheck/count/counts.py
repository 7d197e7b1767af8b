"""One table's counts. Once its spellings are class numbers, every kind of table takes one path."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from tailcheck.count.parts import CellCounts, Extremes, Ranks
from tailcheck.engine.tally import Tally
from tailcheck.metrics.cells import NO_CLASS, Cells, Floats, Mask
from tailcheck.rows.canonical import SLICE
from tailcheck.sources.spelling import natural_order

MISSING_SLICE = "(missing)"
AMOUNTS = ("n", "w", "w2")


def slice_keys(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.startswith(SLICE)]


@dataclass(frozen=True)
class Counts:
    """`cells` counts classes. `sets` counts the whole rows of a multi-label table, whose cells are not its rows."""

    cells: CellCounts
    sets: Tally | None = None
    ranks: Ranks | None = None
    losses: Tally | None = None
    extremes: Extremes = field(default_factory=Extremes)
    # Rows by the value of the split column; and paired rows by the ratio of their two weights.
    splits: CellCounts | None = None
    weight_ratios: Tally | None = None
    # For each class: the rows predicted as it, and the sum of its probability on those and on all rows.
    backing: Tally | None = None
    # To compare two models' scores: their bins and their log losses, by model and bucket of rows.
    ranks_by_bucket: Ranks | None = None
    losses_by_bucket: Tally | None = None

    def _parts(self) -> dict[str, Any]:
        return {part.name: value for part in fields(self) if (value := getattr(self, part.name)) is not None}

    @property
    def size(self) -> int:
        return sum(part.size for part in self._parts().values())

    def merge(self, others: Sequence["Counts"]) -> "Counts":
        alike = defaultdict(list)
        for name, part in chain.from_iterable(counts._parts().items() for counts in (self, *others)):
            alike[name].append(part)
        return Counts(**{name: first.merge(rest) for name, (first, *rest) in alike.items()})

    def keyed_parts(self) -> dict[str, Any]:
        """The parts that are counted by slice and by side."""
        return {name: part for name in ("cells", "sets", "ranks", "losses") if (part := getattr(self, name))}

    def changed(self, change: Callable[[Any], Any]) -> "Counts":
        return replace(self, **{name: change(part) for name, part in self.keyed_parts().items()})

    def where(self, condition: pl.Expr) -> "Counts":
        return self.changed(lambda part: part.where(condition))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Whole rows, with facts such as `right`."""
        if self.sets:
            return self.sets.frame
        label, facts = pl.col("label"), {}
        if "prediction" in self.cells.keys:
            facts = {"right": label == pl.col("prediction"), "abstained": pl.col("prediction") == NO_CLASS}
        if "baseline_label" in self.cells.keys:
            facts["baseline_right"] = label == pl.col("baseline_prediction")
            facts["relabelled"] = (label != pl.col("baseline_label")) & ~pl.col("retired")
        return self.cells.frame.with_columns(**facts)

    @cached_property
    def row_count(self) -> int:
        return int(self.rows["n"].sum())

    def count_of(self, fact: str | pl.Expr) -> int:
        return int(self.rows.filter(fact)["n"].sum())

    @cached_property
    def totals(self) -> tuple[float, float]:
        """The sum of the weights, and of their squares."""
        return float(self.rows["w"].sum()), float(self.rows["w2"].sum())

    def support(self, classes: int, column: str = "label", where: pl.Expr | None = None) -> Floats:
        """Each class's rows."""
        cells = self.cells.frame if where is None else self.cells.frame.filter(where)
        codes, rows = cells[column].to_numpy(), cells["n"].to_numpy()
        return np.bincount(codes[codes >= 0], rows[codes >= 0], classes).astype(np.float64)

    def rows_among(self, classes: Mask) -> float:
        """The rows that could have one of these classes: a row of sets could have any."""
        return self.row_count if self.sets else float(self.support(len(classes))[classes].sum())

    def example_ids(self) -> list[str]:
        """A few ids of these rows, which counts keep only for a join."""
        ids = pl.concat([self.cells.frame["first_id"], self.cells.frame["last_id"]]).drop_nulls().unique().sort()
        return ids.head(3).cast(pl.String).to_list()

    @property
    def slice_columns(self) -> list[str]:
        return [name.removeprefix(SLICE) for name in slice_keys(self.cells.keys)]

    @cached_property
    def slices(self) -> list[tuple[str, str, "Counts"]]:
        """Each slice's column, its name such as `language=de`, and its counts."""
        found = []
        for column in self.slice_columns:
            whole = self.keyed_parts()
            frames = {name: part.frame.partition_by(SLICE + column, as_dict=True) for name, part in whole.items()}
            for value in sorted(self.rows[SLICE + column].unique(), key=natural_order):
                parts = {
                    name: replace(part, frame=frames[name].get((value,), part.frame.clear()))
                    for name, part in whole.items()
                }
                found.append((column, f"{column}={value}", Counts(**parts)))
        return found

    def as_one_class(self, right: str, factors: Floats | None = None) -> Cells:
        """All rows as one class, whose recall is their accuracy. `factors` weighs each class's rows, if a row has one class."""
        rows = self.rows
        n, w, w2 = (rows[name].to_numpy().astype(np.float64) for name in AMOUNTS)
        factor = 1 if factors is None or self.sets else factors[rows["label"].to_numpy()]
        group = rows["group"].to_numpy().astype(np.int64) if "group" in rows.columns else None
        found = np.where(rows[right].to_numpy(), 0, NO_CLASS)
        return Cells(1, np.zeros(len(n), np.int64), found, n, w * factor, w2 * factor**2, group, group is not None)

    def unweighted(self) -> "Counts":
        return Counts(self.cells, self.sets).changed(with_unit_weights)

    def arrays(self, classes: int, *predictions: str) -> list[Cells]:
        """The cells over all slices, once for each prediction column, lined up with each other."""
        keys = [*{"bucket", "group"} & set(self.cells.keys), "label", *predictions]
        # A fixed order makes floating-point sums the same on every run.
        cells = Tally(self.cells.frame.select(*keys, *AMOUNTS), tuple(keys)).by(*keys).frame.sort(keys)
        n, w, w2 = (cells[name].to_numpy().astype(np.float64) for name in AMOUNTS)
        bucket = None if keys[0] == "label" else cells[keys[0]].to_numpy().astype(np.int64)
        return [
            Cells(classes, cells["label"].to_numpy(), cells[name].to_numpy(), n, w, w2, bucket, "group" in keys)
            for name in predictions
        ]


def with_unit_weights(part: Any) -> Any:
    return replace(
        part, frame=part.frame.with_columns(w=pl.col("n").cast(pl.Float64), w2=pl.col("n").cast(pl.Float64))
    )
