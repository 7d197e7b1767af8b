"""The pandera schemas for a stratified split without leaks."""

import pandera.polars as pa
import polars as pl

from tailcheck.schemas.rule import SLACK
from tailcheck.schemas.tables import rule

# A stratified splitter misses a class's exact share by up to this many rows through rounding.
ROUNDING = 2
# A class that should have this many rows on a side cannot be absent from it by rounding.
NOTICEABLE = 5
LEVEL = 0.01

_test, _expected, _leeway = pl.col("test"), pl.col("expected"), pl.col("leeway")
_off = (_test - _expected).abs() > ROUNDING + SLACK

# One row for each class.
SHARES = pa.DataFrameSchema(
    {"test": pa.Column(pl.Float64), "expected": pa.Column(pl.Float64), "chance": pa.Column(pl.Float64)},
    checks=[
        rule("tested", (_test > 0) | (_expected < NOTICEABLE - SLACK)),
        rule("trained", (pl.col("train") > 0).fill_null(True) | (_test - _expected < NOTICEABLE - SLACK)),
        rule("plausible", ~_off | (pl.col("chance") > LEVEL / (2 * pl.len()))),
        rule("even", ~_off | _test.is_between(_expected / _leeway - SLACK, _expected * _leeway + SLACK)),
    ],
)


def leakage_schema(max_overlap: float) -> pa.DataFrameSchema:
    """One row for each key, with the share of the test rows that have it in the training rows too."""
    return pa.DataFrameSchema(
        {"share": pa.Column(pl.Float64, pa.Check.le(max_overlap * (1 + SLACK), name="apart"))}
    )
