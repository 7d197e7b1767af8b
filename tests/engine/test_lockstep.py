"""Tables with the same ids are read side by side or looked up, with the result of a join."""

import polars as pl
import pytest

import tailcheck
from making import found, long_tailed
from tailcheck.count import pipeline
from tailcheck.rows import table

OLD, NEW = (
    long_tailed(6000, 8, right=right).with_columns(
        id=pl.format("u{}", pl.int_range(pl.len())), w=pl.int_range(pl.len()) % 3 + 1
    )
    for right in (0.9, 0.8)
)


@pytest.mark.parametrize(
    "rows",
    [
        NEW,
        NEW.head(-1),
        pl.concat([NEW, NEW.tail(1).with_columns(id=pl.lit("new"))]),
        pl.concat([NEW.head(-2), NEW.tail(2).reverse()]),
        NEW.reverse(),
        NEW.reverse().with_columns(pl.col("id").replace("u7", "new")),
        NEW.reverse().with_columns(pl.col("id").replace("u7", "u8")),
        NEW.reverse().with_columns(pl.col("id").replace("u7", None)),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"columns.weight": "w", "columns.slices": ["w"]}])
def test_the_result_is_that_of_the_join(rows, settings, monkeypatch):
    monkeypatch.setattr(table, "VALUES_PER_BATCH", 1)
    in_step = tailcheck.compare(OLD, rows, overrides=settings)
    monkeypatch.setattr(pipeline, "count_in_step", lambda *_: None)
    joined = tailcheck.compare(OLD, rows, overrides=settings)
    assert (in_step.checks, in_step.comparison, in_step.confusion) == (
        joined.checks,
        joined.comparison,
        joined.confusion,
    )


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("odd", ["u8", None])
def test_an_id_that_both_tables_repeat_or_lack_is_still_found(odd, step):
    old, new = (rows.with_columns(pl.col("id").replace("u7", odd)) for rows in (OLD, NEW))
    assert "ids.unique" in found(tailcheck.compare(old, new[::step]))


@pytest.mark.parametrize("step", [1, -1])
def test_a_leaked_id_is_still_found(step):
    NEW.with_columns(id=pl.when(pl.col("id") == "u7").then("id").otherwise("t" + pl.col("id"))).write_csv("t.csv")
    assert "split.leakage" in found(tailcheck.compare(OLD, NEW[::step], overrides={"data.train": "t.csv"}))


def test_a_text_file_with_one_row_twice_is_not_taken_for_the_same_ids():
    OLD.write_csv("old.csv")
    pl.concat([NEW.reverse(), NEW.head(1)]).write_csv("new.csv")
    assert "ids.unique" in found(tailcheck.compare("old.csv", "new.csv"))


@pytest.mark.parametrize("distinct_hashes", [1, 50, 5000])
def test_colliding_hashes_never_change_a_result(distinct_hashes, monkeypatch):
    old, new = (long_tailed(2000, 5, right=right).with_columns(id=pl.format("r{}", "id")) for right in (0.8, 0.7))
    old = old.sample(fraction=1, shuffle=True, seed=0)
    expected, real = tailcheck.compare(old, new).comparison, pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda ids, **options: real(ids, **options) % distinct_hashes)
    assert tailcheck.compare(old, new).comparison == expected
