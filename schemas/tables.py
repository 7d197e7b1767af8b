"""The pandera schemas for a table's columns, labels and numbers. Each runs on a small counted table."""

import pandera.polars as pa
import polars as pl

from tailcheck.schemas.rules import rule

# One row for each thing that a table must supply, with the number of its columns that could be it.
COLUMNS = pa.DataFrameSchema(
    {"role": pa.Column(pl.String), "matches": pa.Column(pl.Int64)},
    checks=[
        rule("present", (pl.col("matches") > 0) | ~pl.col("required")),
        rule("single", pl.col("matches") <= 1),
        rule("typed", pl.col("usable")),
    ],
)

# One row for each distinct spelling in each label or prediction column.
LABELS = pa.DataFrameSchema(
    {"spelling": pa.Column(pl.String, nullable=True), "n": pa.Column(pl.Int64)},
    checks=[
        rule("present", pl.col("name").is_not_null() | pl.col("may_abstain")),
        rule("known", pl.col("known") | pl.col("name").is_null() | pl.col("may_abstain")),
        rule("distinct", ~pl.col("clashes")),
        rule(
            "scalar",
            ~pl.col("name")
            .str.contains(r"""^(\[\s*(['"].*['"]|\d+(,\s*\d+)+)?\s*\]|\{['"].*['"]\})$""")
            .fill_null(False),
        ),
    ],
)

# One row for each numeric column, with its extremes and the range that it must keep to.
VALUES = pa.DataFrameSchema(
    {"column": pa.Column(pl.String), "missing": pa.Column(pl.Int64)},
    checks=[
        rule("present", pl.col("missing") == 0),
        rule(
            "in_range",
            pl.col("low").is_null() | ((pl.col("low") >= pl.col("least")) & (pl.col("high") <= pl.col("most"))),
        ),
    ],
)
