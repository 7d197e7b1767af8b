"""Run a pandera schema on a counted table and get the failing rows back as data."""

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrorReason, SchemaErrors

Violations = dict[str, pl.DataFrame]


def rule(name: str, holds: pl.Expr) -> pa.Check:
    """A named condition on each row. pandera would let a null pass, so here it fails."""
    return pa.Check(lambda data: data.lazyframe.select(holds.fill_null(False)), name=name)


def violations(schema: pa.DataFrameSchema, table: pl.DataFrame) -> Violations:
    """The rows that break each rule; a rule that holds has no entry."""
    # The environment can switch pandera off, and a gate must not pass because of that.
    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        try:
            schema.validate(table, lazy=True)
        except SchemaErrors as found:
            if any(error.reason_code != SchemaErrorReason.DATAFRAME_CHECK for error in found.schema_errors):
                raise
            return {
                error.check.name: table.filter(~error.check_output.to_series()) for error in found.schema_errors
            }
    return {}
