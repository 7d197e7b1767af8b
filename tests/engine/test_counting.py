"""The engine's own counting and hashing."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tailcheck.count.labels import buckets_of
from tailcheck.engine.tally import tallied
from tailcheck.sources.formats.streaming import stream


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt64, pl.Categorical])
def test_tallies_equal_a_group_by(dtype):
    numbers = np.random.default_rng(0).integers(0 if dtype == pl.UInt64 else -100, 101, (2, 50_000))
    rows = pl.DataFrame({"a": numbers[0], "b": numbers[1] % 7}).cast(pl.String).cast(dtype)
    assert_frame_equal(
        tallied(rows, ["a", "b"]), rows.group_by("a", "b").agg(n=pl.len().cast(pl.Int64)), check_row_order=False
    )


def test_buckets_are_even_and_hang_on_the_value_alone():
    ids = pl.Series([f"user_{number:06}_image.jpeg" for number in range(32_000)])
    assert 850 < np.bincount(buckets_of(ids, 32)).min() <= np.bincount(buckets_of(ids, 32)).max() < 1150
    mixed_ids = buckets_of(pl.Series(["17", ids[5], "a much longer id, which pads the others"]), 32).to_list()
    assert mixed_ids[:2] == [buckets_of(pl.Series([17]), 32)[0], buckets_of(ids, 32)[5]]


def test_a_reader_that_fails_midway_raises():
    def fail_late(values):
        return values if values.max() < 5 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        list(stream(pl.LazyFrame({"a": range(9)}).select(pl.col("a").map_batches(fail_late, pl.Int64)), 2))
