"""Counting by sorting gives what a hash table gives."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tailcheck.tables.runs import run_lengths

COLUMNS = [
    pl.Series(["a", "b", "é", None], dtype=pl.Categorical),
    pl.Series([None], dtype=pl.Categorical),
    pl.Series([True, False, None]),
    pl.Series([-128, 127, None], dtype=pl.Int8),
    pl.Series([0, 255], dtype=pl.UInt8),
    pl.Series([-(10**15), 3 - 10**15]),
    pl.Series([2**32 - 1, 2**32 - 70_000, None], dtype=pl.UInt32),
    pl.Series([0, 2**20], dtype=pl.UInt64),
]


@pytest.mark.parametrize("seed", range(40))
def test_run_lengths_equal_a_group_by(seed):
    random = np.random.default_rng(seed)
    chosen = random.choice(len(COLUMNS), random.integers(1, 5), replace=False)
    height = random.integers(1, 300)
    rows = pl.DataFrame(
        {f"c{at}": COLUMNS[at].gather(random.integers(0, len(COLUMNS[at]), height)) for at in chosen}
    )
    expected = rows.group_by(pl.all()).agg(n=pl.len().cast(pl.Int64))
    assert_frame_equal(run_lengths(rows), expected, check_row_order=False)


@pytest.mark.parametrize(
    "columns", [{"a": [0.5]}, {"a": ["x"]}, {"a": [2**63 - 1]}, {"a": [0, 2**40], "b": [0, 2**40]}]
)
def test_rows_that_do_not_fit_in_one_number_are_left_to_the_caller(columns):
    assert run_lengths(pl.DataFrame(columns)) is None
