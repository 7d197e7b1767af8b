"""Count one batch of rows. This is the only path from rows to numbers."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import polars as pl

from tailcheck.count.counts import Counts, slice_keys
from tailcheck.count.parts import CellCounts, Extremes, Span, span_of
from tailcheck.engine.join import BOTH
from tailcheck.engine.tally import EXAMPLE_IDS, Tally, tallied
from tailcheck.metrics.hashing import mixed

SIDES = ("label", "prediction", "baseline_label", "baseline_prediction")
BUCKETS, GROUP_BUCKETS = 32, 256


def row_weights(names: list[str]) -> pl.Expr:
    """How much each row stands for, from whichever of a count and a weight it has."""
    factors = [pl.col(name) for name in ("n", "weight") if name in names]
    return factors[0] * factors[1] if len(factors) == 2 else factors[0] if factors else pl.lit(1.0)


def weighed(rows: pl.DataFrame, keys: Sequence[str], *extra: pl.Expr) -> pl.DataFrame:
    """`n` for each combination of the keys and, with weights, their sum `w` and the sum of their squares `w2`."""
    weights = {"w": row_weights(rows.columns), "w2": row_weights(rows.columns) * pl.col("weight")}
    weights = weights if "weight" in rows.columns else {}
    if "baseline_weight" in rows.columns:
        weights |= {"baseline_w": pl.col("baseline_weight"), "baseline_w2": pl.col("baseline_weight") ** 2}
    return tallied(rows.with_columns(**weights), keys, *extra, *map(pl.sum, weights))


def cells_of(rows: pl.DataFrame, keys: list[str], table: str) -> CellCounts:
    """In a join, the cells of mistakes and of unmatched rows also keep two example ids."""
    if "baseline_prediction" not in keys:
        return CellCounts(weighed(rows, keys), tuple(keys), table)
    label, prediction = rows["label"], rows["prediction"]
    is_right = (rows["side"] == BOTH) & (label.dtype == prediction.dtype and label.eq_missing(prediction))
    parts = weighed(rows.filter(~is_right), keys, *EXAMPLE_IDS), weighed(rows.drop("id").filter(is_right), keys)
    return CellCounts(pl.concat(parts, how="diagonal"), tuple(keys), table)


def buckets_of(keys: pl.Series, buckets: int) -> pl.Series:
    """An id or a group falls in the same bucket whether its format made it a number or text."""
    numbers = keys.cast(pl.Int64, strict=False)
    hashes = mixed(numbers.fill_null(0).to_numpy().view(np.uint64))
    if numbers.has_nulls():
        text = keys.filter(numbers.is_null()).cast(pl.String).fill_null("")
        longest = min(256, cast("int", text.str.len_bytes().max()))
        count = max(1, -(-longest // 8))
        padded = (text + "\0" * (8 * count)).cast(pl.Binary).bin.slice(0, 8 * count)
        words, total = (
            padded.bin.reinterpret(dtype=pl.Array(pl.UInt64, count)).to_numpy(),
            np.zeros(len(text), np.uint64),
        )
        for at in range(count):
            total += mixed(words[:, at] * np.uint64(8 * at + 1))
        hashes[numbers.is_null().to_numpy()] = mixed(total)
    return pl.Series("bucket", (hashes % np.uint64(buckets)).astype(np.uint8))


def with_groups_in_buckets(batch: pl.DataFrame) -> pl.DataFrame:
    """However many groups there are, their counts then fit in memory. A missing group stays missing."""
    return batch.with_columns(
        group=pl.when(pl.col("group").is_not_null()).then(buckets_of(batch["group"], GROUP_BUCKETS))
    )


def numbers_in(batch: pl.DataFrame) -> dict[str, Any]:
    """The parts of Counts that any kind of table has for its numeric columns."""
    spans, ratios = dict[str, Span](), None
    for role in ("n", "weight", "probabilities"):
        if role in batch.columns and batch.height:
            values = batch[role].to_numpy().reshape(batch.height, -1).astype(np.float64, copy=False)
            spans[role] = span_of(values)
            if role == "probabilities":
                sums = np.einsum("nk->n", values)
                spans |= {"sum": span_of(sums[:, None]), "score": span_of(values[:, -1:])}
    if "baseline_weight" in batch.columns:
        per_cent = ((pl.col("weight") / pl.col("baseline_weight")).log() * 100).round().clip(-1e5, 1e5)
        ratios = Tally(tallied(batch.filter(side=BOTH).select(step=per_cent).drop_nans(), ["step"]), ("step",))
    return {"extremes": Extremes(spans), "weight_ratios": ratios}


def count_labels(table: str, batch: pl.DataFrame) -> Counts:
    """Cells keep their spellings, so that this needs no vocabulary and no first pass."""
    keys = slice_keys(batch.columns) + [name for name in (*SIDES, "side", "day", "group") if name in batch.columns]
    return Counts(cells_of(batch, keys, table), **numbers_in(batch))
