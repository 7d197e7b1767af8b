"""What a table's columns must hold, as pandera columns. The gate runs them on counts, and users on whole frames."""

from collections.abc import Collection
from contextlib import AbstractContextManager

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrors

Violations = dict[str, pl.DataFrame]
_WRITTEN_OUT_LIST = r"""^(\[\s*(['"].*['"]|\d+(,\s*\d+)+)?\s*\]|\{['"].*['"]\})$"""
RANGES = {"count": (0, 1e15), "weight": (0, 1e100), "probability": (-1e-3, 1 + 1e-3), "indicator": (0, 1)}


def rule(name: str, holds: pl.Expr) -> pa.Check:
    """A named condition on each row. pandera would let a null pass, so here it fails."""
    return pa.Check(lambda data: data.lazyframe.select(holds.fill_null(False)), name=name)


def class_column(known: Collection[str] | None, *, nullable: bool) -> pa.Column:
    """A column of class names. With `known` of None, any name is allowed."""
    checks = [
        pa.Check(
            lambda data: data.lazyframe.select(~pl.col(data.key).str.contains(_WRITTEN_OUT_LIST)),
            name="not a list in text",
        )
    ]
    if known is not None:
        checks.append(pa.Check.isin(sorted(known), name="known class"))
    return pa.Column(pl.String, checks, nullable=nullable)


def number_column(least: float, most: float) -> pa.Column:
    return pa.Column(pl.Float64, pa.Check.in_range(least, most, name="in range"), nullable=False)


def range_of_sum(classes: int) -> tuple[float, float]:
    """Of a row's probabilities. Rounded to two decimals, each can be off by 0.005."""
    rounding = min(0.005 * classes, 0.1) + 1e-6
    return 1 - rounding, 1 + rounding


def always_on() -> AbstractContextManager[None]:
    """The environment can switch pandera off, and a gate must not pass because of that."""
    return config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA)


def violations(schema: pa.DataFrameSchema, table: pl.DataFrame) -> Violations:
    """The rows that break each check, by its name; a null that is not allowed breaks "not_nullable"."""
    with always_on():
        try:
            schema.validate(table, lazy=True)
        except SchemaErrors as found:
            if any(error.check_output is None for error in found.schema_errors):
                raise
            return {
                getattr(error.check, "name", error.check): table.filter(~error.check_output.to_series())
                for error in found.schema_errors
            }
    return {}
