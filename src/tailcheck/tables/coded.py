"""Counts with class numbers in place of spellings. From here on, every kind of table takes one path."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tailcheck.metrics.cells import NO_CLASS, Cells, Floats
from tailcheck.tables.canonical import natural_order, texts
from tailcheck.tables.counting import slice_columns
from tailcheck.tables.counts import Counts, merged
from tailcheck.tables.ids import BOTH, ONLY_LEFT, ONLY_RIGHT
from tailcheck.tables.roles import SLICE
from tailcheck.tables.vocabulary import UNLABELLED, Vocabulary

MISSING_SLICE = "(missing)"
AMOUNTS = ("n", "w", "w2")


@dataclass(frozen=True)
class Coded:
    """`cells` counts classes and `rows` counts whole rows; they differ only on multi-label data.

    Probabilities add the frames `ranks` and `losses`.
    """

    frames: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    unlabelled: int = 0
    # The days of a window that have a labelled row.
    days: frozenset[str] = frozenset()
    # Paired rows whose two weights differ by another factor than most rows' do.
    reweighted: int = 0

    @property
    def cells(self) -> pl.DataFrame:
        return self.frames["cells"]

    @property
    def rows(self) -> pl.DataFrame:
        return self.frames["rows"]

    @property
    def row_count(self) -> int:
        return int(self.rows["n"].sum())

    @property
    def is_multi_label(self) -> bool:
        return "bucket" in self.cells.columns

    @property
    def totals(self) -> tuple[float, float]:
        return float(self.rows["w"].sum()), float(self.rows["w2"].sum())

    def support(self, classes: int, column: str = "label") -> Floats:
        """Each class's rows."""
        codes, rows = self.cells[column].to_numpy(), self.cells["n"].to_numpy()
        return np.bincount(codes[codes >= 0], rows[codes >= 0], classes).astype(np.float64)

    def example_ids(self) -> list[str]:
        """A few ids of these rows, which counts keep only for a join."""
        ids = pl.concat([self.cells["first_id"], self.cells["last_id"]]).drop_nulls().unique().sort()
        return ids.head(3).cast(pl.String).to_list()

    @property
    def slice_columns(self) -> list[str]:
        return [name.removeprefix(SLICE) for name in slice_columns(self.rows.columns)]

    def unweighted(self) -> "Coded":
        return Coded({name: _with_unit_weights(self.frames[name]) for name in ("cells", "rows")})

    def where(self, condition: pl.Expr) -> "Coded":
        return Coded({name: frame.filter(condition) for name, frame in self.frames.items()})

    def as_the_baseline_had_it(self, vocabulary: Vocabulary) -> "Coded":
        """Paired counts in which the shared rows have their earlier labels and weights."""
        names = {"label": "baseline_label", "w": "baseline_w", "w2": "baseline_w2"}
        is_shared, is_weighted = pl.col("side") == BOTH, "baseline_w" in self.cells.columns
        # The rows that are new keep their weights, in the baseline's unit.
        shared = self.cells.filter(is_shared)
        factor = float(shared["baseline_w"].sum()) / (float(shared["w"].sum()) or 1) if is_weighted else 1.0
        new = {"label": pl.col("label"), "w": pl.col("w") * factor, "w2": pl.col("w2") * factor**2}
        cells = self.cells.with_columns(
            pl.when(is_shared).then(old).otherwise(new[name]).alias(name)
            for name, old in names.items()
            if old in self.cells.columns
        )
        return Coded(
            {"cells": cells, "rows": self.rows if self.is_multi_label else _single_label_rows(cells, vocabulary)}
        )

    def slices(self) -> Iterator[tuple[str, str, "Coded"]]:
        """Each slice's column, its name such as `language=de`, and its counts."""
        for column in slice_columns(self.rows.columns):
            parts = {name: frame.partition_by(column, as_dict=True) for name, frame in self.frames.items()}
            for key in sorted(parts["rows"], key=lambda key: natural_order(key[0])):
                frames = {name: parts[name].get(key, frame.clear()) for name, frame in self.frames.items()}
                yield column.removeprefix(SLICE), f"{column.removeprefix(SLICE)}={key[0]}", Coded(frames)

    def arrays(self, classes: int, *predictions: str) -> list[Cells]:
        """The cells over all slices, once for each prediction column, lined up with each other."""
        keys = [*(["bucket"] if self.is_multi_label else []), "label", *predictions]
        cells = self.cells.select(*keys, *AMOUNTS)
        # A fixed order makes floating-point sums the same on every run.
        cells = merged(cells).sort(keys)
        label, *amounts = (
            cells["label"].to_numpy(),
            *(cells[name].to_numpy().astype(np.float64) for name in AMOUNTS),
        )
        bucket = cells["bucket"].to_numpy().astype(np.int64) if self.is_multi_label else None
        n, w, w2 = amounts
        return [Cells(classes, label, cells[name].to_numpy(), n, w, w2, bucket) for name in predictions]


def encode(counts: Counts, vocabulary: Vocabulary, columns: Mapping[str, str]) -> Coded:
    """`columns` maps each column that still holds spellings to its name in the vocabulary."""
    frames = {
        name: _tidied(frame) for name, frame in counts.frames.items() if name not in ("extremes", "weight ratios")
    }
    cells = frames["cells"]
    cells = cells.with_columns(
        pl.Series(name, vocabulary.encode(known_as, cells[name])) for name, known_as in columns.items()
    )
    frames["cells"] = cells.with_columns(pl.col("^(baseline_)?(label|prediction)$").cast(pl.Int64))
    if "unlabelled" not in cells.columns:
        marks = pl.col("^(baseline_)?label$") == UNLABELLED
        frames["cells"] = frames["cells"].with_columns(
            marks.name.map(lambda name: name.replace("label", "unlabelled"))
        )
    if "rows" not in frames:
        frames["rows"] = _single_label_rows(frames["cells"], vocabulary)
    rows = frames["rows"]
    unlabelled = int(rows.filter("unlabelled")["n"].sum()) if "unlabelled" in rows.columns else 0
    frames = {name: _labelled(frame) for name, frame in frames.items()}
    days = frozenset(frames["rows"]["day"].drop_nulls().unique() if "day" in rows.columns else ())
    frames = {
        name: merged(frame.drop("day")) if "day" in frame.columns else frame for name, frame in frames.items()
    }
    return Coded(frames, unlabelled, days, _reweighted(counts.frames.get("weight ratios")))


def _reweighted(ratios: pl.DataFrame | None) -> int:
    if ratios is None or ratios.is_empty():
        return 0
    usual = ratios.sort("n", "step")["step"][-1]
    return int(ratios.filter((pl.col("step") - usual).abs() > 1)["n"].sum())


def slice_values(values: pl.Series) -> pl.Series:
    return texts(values).str.strip_chars().str.normalize("NFC").replace("", None).fill_null(MISSING_SLICE)


def _tidied(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.with_columns(slice_values(frame[name]).alias(name) for name in slice_columns(frame.columns))
    if "n" not in frame.columns:
        return frame
    frame = frame.filter(pl.col("n") > 0)
    return frame if "w" in frame.columns else _with_unit_weights(frame)


def _with_unit_weights(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(w=pl.col("n").cast(pl.Float64), w2=pl.col("n").cast(pl.Float64))


def _single_label_rows(cells: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    label, facts = pl.col("label"), {}
    if "prediction" in cells.columns:
        facts = {"right": label == pl.col("prediction"), "abstained": pl.col("prediction") == NO_CLASS}
    if "baseline_label" in cells.columns:
        retired = pl.col("baseline_label").is_in(np.flatnonzero(vocabulary.gone).tolist())
        facts["baseline_right"] = label == pl.col("baseline_prediction")
        facts["retired"] = retired
        facts["relabelled"] = (label != pl.col("baseline_label")) & ~retired
    kept: list[str | pl.Expr] = [
        *slice_columns(cells.columns),
        pl.col("^(side|day|(baseline_)?unlabelled)$"),
        *AMOUNTS,
    ]
    return merged(cells.lazy().select(*kept, **facts))


def _labelled(frame: pl.DataFrame) -> pl.DataFrame:
    """Without unlabelled rows. In a join, a row that one table left unlabelled belongs to the other alone."""
    if "unlabelled" not in frame.columns:
        return frame
    if "side" not in frame.columns:
        return frame.filter(~pl.col("unlabelled")).drop("unlabelled")
    left = (pl.col("side") != ONLY_RIGHT) & ~pl.col("unlabelled")
    right = (pl.col("side") != ONLY_LEFT) & ~pl.col("baseline_unlabelled")
    side = pl.when(left & right).then(BOTH).when(left).then(ONLY_LEFT).otherwise(ONLY_RIGHT)
    return frame.filter(left | right).with_columns(side=side).drop("unlabelled", "baseline_unlabelled")
