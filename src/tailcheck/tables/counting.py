"""Count one batch of rows. This is the only path from rows to numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.tables.counts import Counts
from tailcheck.tables.ids import BOTH
from tailcheck.tables.roles import SLICE
from tailcheck.tables.runs import run_lengths

SIDES = ("label", "prediction", "baseline_label", "baseline_prediction")


def slice_columns(names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(SLICE)]


def row_weights(names: list[str]) -> pl.Expr:
    """How much each row stands for, from whichever of a count and a weight it has."""
    factors = [pl.col(name) for name in ("n", "weight") if name in names]
    return factors[0] * factors[1] if len(factors) == 2 else factors[0] if factors else pl.lit(1.0)


def tallied(rows: pl.DataFrame, keys: list[str], *extra: pl.Expr) -> pl.DataFrame:
    """`n` for each combination of the keys, and with weights also `w` and `w2`."""
    # pl.len() is 32 bits wide, and sums of it would wrap silently.
    amounts = [pl.sum("n") if "n" in rows.columns else pl.len().cast(pl.Int64).alias("n"), *extra]
    frame = rows.lazy()
    if "weight" in rows.columns:
        frame = frame.with_columns(w=row_weights(rows.columns)).with_columns(w2=pl.col("w") * pl.col("weight"))
        amounts += [pl.sum("w"), pl.sum("w2")]
    if "baseline_weight" in rows.columns:
        before = pl.col("baseline_weight")
        amounts += [before.sum().alias("baseline_w"), before.pow(2).sum().alias("baseline_w2")]
    if len(amounts) == 1 and "n" not in rows.columns and (counts := run_lengths(rows.select(keys))) is not None:
        return counts
    return frame.group_by(keys).agg(amounts).collect(engine="streaming")


def cells_of(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The tallies. In a join, the cells of mistakes and of unmatched rows also keep two example ids."""
    if "baseline_prediction" not in keys:
        return tallied(rows, keys)
    label, prediction = rows["label"], rows["prediction"]
    dull = (rows["side"] == BOTH) & (label.dtype == prediction.dtype and label.eq_missing(prediction))
    examples = pl.min("id").alias("first_id"), pl.max("id").alias("last_id")
    parts = tallied(rows.filter(~dull), keys, *examples), tallied(rows.drop("id").filter(dull), keys)
    return pl.concat(parts, how="diagonal")


def extremes(batch: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The least and greatest of each numeric column and its missing values, which is all that pandera needs."""
    found = []
    for role in ("n", "weight", "probabilities"):
        if role in batch.columns and batch.height:
            values = batch[role].to_numpy().reshape(batch.height, -1).astype(np.float64, copy=False)
            found.append(_extremes_of(role, values))
            found += [_extremes_of("sum", values.sum(axis=1, keepdims=True))] if role == "probabilities" else []
    return {"extremes": pl.concat(found)} if found else {}


def weight_ratios(batch: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Paired rows by the ratio of their two weights, in steps of 1%."""
    if "baseline_weight" not in batch.columns:
        return {}
    step = ((pl.col("weight") / pl.col("baseline_weight")).log() * 100).round()
    steps = batch.filter(side=BOTH).select(step=step.clip(-1e5, 1e5)).drop_nans()
    return {"weight ratios": tallied(steps, ["step"])}


def _extremes_of(role: str, values: np.ndarray) -> pl.DataFrame:
    low, high = values.min(), values.max()
    missing = int(np.isnan(values).any(axis=1).sum()) if np.isnan(low) else 0
    return pl.DataFrame({"column": role, "low": [low], "high": [high], "missing": missing}).fill_nan(None)


@dataclass(frozen=True)
class SingleLabel:
    """Cells keep their spellings, so that this needs no vocabulary and no first pass."""

    def __call__(self, batch: pl.DataFrame) -> Counts:
        keys = slice_columns(batch.columns) + [name for name in (*SIDES, "side", "day") if name in batch.columns]
        return Counts({"cells": cells_of(batch, keys), **extremes(batch), **weight_ratios(batch)})
