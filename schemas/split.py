"""The pandera schemas for a stratified split without leaks."""

import pandera.polars as pa
import polars as pl

from tailcheck.schemas.rules import rule

SLACK = 1e-9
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

# One row for each key.
LEAKAGE = pa.DataFrameSchema(
    {"leaked": pa.Column(pl.Int64), "rows": pa.Column(pl.Int64)},
    checks=[rule("apart", pl.col("leaked") <= pl.col("max_overlap") * pl.col("rows") * (1 + SLACK))],
)
