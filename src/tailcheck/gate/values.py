"""The `values.valid` check, on the extremes of each numeric column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.gate.outcomes import about, failed, passed
from tailcheck.schemas.result import Check
from tailcheck.schemas.rules import violations
from tailcheck.schemas.tables import VALUES
from tailcheck.schemas.wording import plural
from tailcheck.tables.loaded import Loaded


@dataclass(frozen=True)
class Range:
    noun: str
    least: float
    most: float
    remedy: str


def _range_of(column: str, classes: int) -> Range:
    # Probabilities rounded to two decimals can each be off by 0.005.
    rounding = min(0.005 * classes, 0.1) + 1e-6
    kinds = {
        "n": Range("count", 0, 1e15, "Counts are whole numbers from 0 up, with no thousands separator."),
        "weight": Range("weight", 0, 1e100, "Weights are finite numbers from 0 up, with no thousands separator."),
        "probabilities": Range(
            "probability",
            -1e-6,
            1 + 1e-6,
            "Probabilities lie from 0 to 1. If these are logits, apply softmax or the sigmoid first.",
        ),
        "sum": Range(
            "sum of probabilities",
            1 - rounding,
            1 + rounding,
            "Each row's must sum to 1. Check that every class has its column, and that these are not logits.",
        ),
    }
    return kinds.get(
        column.rpartition("_")[2], Range("indicator", 0, 1, "Indicators are 0 or 1, or true or false.")
    )


def check_values(loaded: Loaded) -> list[Check]:
    extremes, checks = loaded.extremes, []
    ranges = {
        name: _range_of(name, len(loaded.vocabulary.spellings.get("probabilities", ())))
        for name in extremes["column"]
    }
    least, most = ([float(getattr(limits, end)) for limits in ranges.values()] for end in ("least", "most"))
    broken = (
        violations(VALUES, extremes.with_columns(least=pl.Series(least), most=pl.Series(most))) if ranges else {}
    )
    faults = {row["column"]: row for rows in broken.values() for row in rows.to_dicts()}
    for column, row in faults.items():
        if column.endswith("sum") and column.replace("sum", "probabilities") in faults:
            continue
        limits, origin = ranges[column], loaded.origins[column]
        where = f"{origin.bound.source.name}" if origin.role == "probabilities" else str(origin)
        examples = ", ".join(origin.rows_where(_outside(limits, summed=column.endswith("sum"))))
        fault = f"is missing or not {'0 or 1' if limits.noun == 'indicator' else 'a plain number'} on {plural(row['missing'], 'row')}"
        fault = fault if row["missing"] else f"runs from {row['low']:g} to {row['high']:g}"
        message = f"The {limits.noun} {fault} in {where}{f' ({examples})' * bool(examples)}."
        checks.append(about(column, failed("values.valid", message, limits.remedy), "baseline.rows"))
    counts = [loaded.test, *([loaded.baseline.counts] if loaded.baseline else [])]
    if not checks and any(coded.row_count and not min(coded.totals) > 0 for coded in counts):
        checks.append(
            failed("values.valid", "Every weight is zero.", "Give at least one row a weight above zero.")
        )
    return checks or [
        passed("values.valid", "Every count, weight and probability is present, finite and in range.")
    ]


def _outside(limits: Range, *, summed: bool) -> Callable[[pl.Series], pl.Series]:
    def chosen(values: pl.Series) -> pl.Series:
        table = values.struct.unnest().cast(pl.Float64) if isinstance(values.dtype, pl.Struct) else values
        numbers = np.asarray(table.to_numpy(), dtype=np.float64)
        numbers = (
            numbers[:, None] if numbers.ndim == 1 else numbers.sum(axis=1, keepdims=True) if summed else numbers
        )
        return pl.Series(np.asarray(~((numbers >= limits.least) & (numbers <= limits.most)).all(axis=1)))

    return chosen
