"""Between counts by spelling and counts by class number, and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tailcheck.count.counts import AMOUNTS, MISSING_SLICE, Counts, slice_keys, with_unit_weights
from tailcheck.count.parts import CellCounts
from tailcheck.count.vocabulary import UNLABELLED, Spellings, Vocabulary
from tailcheck.engine.join import BOTH, ONLY_LEFT, ONLY_RIGHT
from tailcheck.engine.tally import Tally
from tailcheck.schemas.result import Confusion, Result
from tailcheck.sources.spelling import texts


def slice_values(values: pl.Series) -> pl.Series:
    return texts(values).str.strip_chars().str.normalize("NFC").replace("", None).fill_null(MISSING_SLICE)


def spellings_in(counts: Counts, side: str) -> Spellings:
    rows = counts.cells.frame.filter(pl.col("n").ne_missing(0)).group_by(side).agg(pl.sum("n"))
    return dict(zip(texts(rows[side]).to_list(), rows["n"].to_list(), strict=True))


def classified(counts: Counts, vocabulary: Vocabulary, spelled: Mapping[str, str]) -> Counts:
    """`spelled` maps each key that still holds spellings to its name in the vocabulary. Unlabelled rows go."""
    cells = counts.cells.frame
    cells = cells.with_columns(
        pl.Series(key, vocabulary.encode(name, cells[key])) for key, name in spelled.items()
    )
    cells = cells.with_columns(pl.col("^(baseline_)?(label|prediction)$").cast(pl.Int64))
    facts = {}
    if "unlabelled" not in cells.columns:
        facts = {
            key.replace("label", "unlabelled"): pl.col(key) == UNLABELLED
            for key in counts.cells.keys
            if key in ("label", "baseline_label")
        }
    if "baseline_label" in cells.columns:
        facts["retired"] = pl.col("baseline_label").is_in(np.flatnonzero(vocabulary.gone).tolist())
    coded = replace(counts.cells, frame=cells.with_columns(**facts), keys=(*counts.cells.keys, *facts))
    return replace(counts, cells=coded).changed(_tidied).changed(_labelled)


def _tidied(part: Tally) -> Tally:
    frame = part.frame.with_columns(slice_values(part.frame[key]).alias(key) for key in slice_keys(part.keys))
    part = replace(part, frame=frame.filter(pl.col("n") > 0) if "n" in frame.columns else frame)
    return with_unit_weights(part) if "n" in frame.columns and "w" not in frame.columns else part


def _labelled(part: Tally) -> Tally:
    """In a join, a row that one table left unlabelled belongs to the other alone."""
    if "unlabelled" not in part.keys:
        return part
    frame, marks = part.frame, [key for key in part.keys if key in ("unlabelled", "baseline_unlabelled")]
    if "side" in part.keys:
        left = (pl.col("side") != ONLY_RIGHT) & ~pl.col("unlabelled")
        right = (pl.col("side") != ONLY_LEFT) & ~pl.col("baseline_unlabelled")
        side = pl.when(left & right).then(BOTH).when(left).then(ONLY_LEFT).otherwise(ONLY_RIGHT)
        frame = frame.filter(left | right).with_columns(side=side)
    else:
        frame = frame.filter(~pl.col("unlabelled"))
    return replace(part, frame=frame.drop(marks), keys=tuple(key for key in part.keys if key not in marks))


def _named(cells: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    # NO_CLASS is -1, which takes the null at the end.
    names = pl.Series([*classes, None], dtype=pl.String)
    return cells.with_columns(
        names.gather(cells[side] % len(names)).alias(side) for side in ("label", "prediction")
    )


def confusion_of(counts: Counts, classes: list[str]) -> list[Confusion]:
    cells = (
        counts.cells.by("label", "prediction").frame.select("label", "prediction", "n").sort("label", "prediction")
    )
    cells = _named(cells.filter(pl.max_horizontal("label", "prediction") >= 0), classes)
    return [
        {"label": a, "prediction": b, "count": n} for a, b, n in zip(*(c.to_list() for c in cells), strict=True)
    ]


def for_the_record(counts: Counts, classes: list[str]) -> dict[str, dict[str, list[Any]]]:
    """What a result keeps so that it can be a baseline."""
    frames = {}
    for name, part in (("cells", counts.cells), ("rows", counts.sets)):
        if part and (keys := [key for key in part.keys if key != "day"]):
            frame = part.by(*keys).frame.sort(keys)
            frames[name] = (_named(frame, classes) if name == "cells" else frame).to_dict(as_series=False)
    return frames


def from_the_record(result: Result) -> Counts:
    """Its cells are spelled, as a table's are."""
    schema = {"label": pl.String, "prediction": pl.String, "count": pl.Int64}
    frames = {name: pl.DataFrame(columns, strict=False) for name, columns in (result.counts or {}).items()}
    frames = frames or {"cells": pl.DataFrame(result.confusion, schema).rename({"count": "n"})}
    keys = {name: tuple(key for key in frame.columns if key not in AMOUNTS) for name, frame in frames.items()}
    cells = CellCounts(frames["cells"].cast({"label": pl.String, "prediction": pl.String}), keys["cells"])
    return Counts(cells, Tally(frames["rows"], keys["rows"]) if "rows" in frames else None)
