"""Choosing a run's rows by a time column."""

import datetime
import sqlite3

import polars as pl
import pytest

import tailcheck
from making import found
from tailcheck.sources.formats.columnar import Delta, Parquet, open_columnar

# A row every hour for five days, in UTC.
ROWS = pl.DataFrame({"id": range(120)}).with_columns(
    ts=pl.datetime(2026, 3, 27, time_zone="UTC") + pl.duration(hours="id"),
    label=pl.col("id") % 2,
    prediction=pl.col("id") % 2,
)
TIME = pl.col("ts")
INSTANTS = {
    "aware": TIME,
    "elsewhere": TIME.dt.convert_time_zone("America/Lima").dt.cast_time_unit("ns"),
    "z": TIME.dt.strftime("%FT%TZ"),
    "offset": TIME.dt.convert_time_zone("Asia/Kolkata").dt.strftime("%F %T%.3f%:z"),
    "behind": TIME.dt.convert_time_zone("America/St_Johns").dt.strftime("%FT%H:%M%z"),
    "bigquery": TIME.dt.strftime("%F %T UTC"),
    "seconds": TIME.dt.epoch("s"),
    "fractions": TIME.dt.epoch("s") + 0.5,
    "milliseconds": TIME.dt.epoch("ms"),
    "nanoseconds": TIME.dt.epoch("ns"),
}
LOCAL = {
    "naive": TIME.dt.replace_time_zone(None),
    "date": TIME.dt.date(),
    "compact": TIME.dt.strftime("%Y%m%d").cast(int),
}


def check(place, date="2026-03-29", zone="UTC", **data):
    config = {"data": {"predictions": place, **data}, "columns": {"time": "ts"}, "gate": {"macro_f1": 0.5}}
    return tailcheck.check(config | {"schedule": {"timezone": zone}}, date=date)


def saved(rows, kind):
    if kind == "sqlite":
        rows = rows.with_columns(TIME.dt.to_string()) if rows["ts"].dtype.is_temporal() else rows
        with sqlite3.connect("p.db") as database:
            database.execute("create table p (id, ts, label, prediction)")
            database.executemany("insert into p values (?, ?, ?, ?)", rows.rows())
        database.close()
        return {"url": "sqlite:///p.db", "query": "select * from p"}
    getattr(rows, f"write_{kind}")(f"p.{kind}")
    return f"p.{kind}"


@pytest.mark.parametrize("kind", ["parquet", "csv", "sqlite"])
@pytest.mark.parametrize("spelling", INSTANTS)
def test_a_day_is_that_of_the_schedules_zone_however_the_time_is_written(spelling, kind):
    # Clocks in Berlin go forward on this day.
    assert check(saved(ROWS.with_columns(ts=INSTANTS[spelling]), kind), zone="Europe/Berlin").rows == 23


@pytest.mark.parametrize("kind", ["parquet", "csv", "delta"])
@pytest.mark.parametrize("spelling", LOCAL)
def test_a_time_without_a_zone_is_taken_as_it_stands(spelling, kind):
    result = check(saved(ROWS.with_columns(ts=LOCAL[spelling]), kind), zone="Europe/Berlin", window="2d")
    assert (result.rows, result.left_out, len(result.nights)) == (48, {"of other days": 72}, 2)


@pytest.mark.parametrize("kind", ["parquet", "csv", "sqlite"])
@pytest.mark.parametrize("odd", [None, "03/04/2026", "yesterday", "17"])
def test_a_missing_or_ambiguous_time_on_any_day_is_invalid(odd, kind):
    rows = ROWS.with_columns(ts=pl.when(id=119).then(pl.lit(odd, pl.String)).otherwise(INSTANTS["z"]))
    assert found(check(saved(rows, kind), "2026-03-27")) == {"values.valid"}


def test_a_day_without_rows_is_named():
    result = check(saved(ROWS, "parquet"), "2026-04-01", window="3d")
    assert (result.verdict, "no rows for 2026-04-01" in result.explanation()) == ("invalid", True)


def test_max_age_is_that_of_the_days_newest_row():
    assert check(saved(ROWS, "parquet"), max_age="2h").passed
    assert found(check(saved(ROWS.filter(TIME.dt.hour() < 9), "parquet"), max_age="2h")) == {"table.fresh"}


def test_labels_kept_apart_may_cover_other_days():
    ROWS.select("id", "label").write_csv("truth.csv")
    assert check(saved(ROWS.drop("label"), "parquet"), truth="truth.csv").rows == 24


def test_a_past_date_needs_dated_rows():
    config = {"data": {"predictions": saved(ROWS, "csv")}, "gate": {"macro_f1": 0.5}}
    assert found(tailcheck.check(config, date=datetime.date(2019, 1, 1))) == {"config.valid"}
    assert tailcheck.check(config, date="2019-01-01", predictions="p.csv").passed


@pytest.mark.parametrize("kind", [Parquet, Delta])
def test_a_filter_on_a_column_reaches_the_scan(kind):
    rows = pl.DataFrame({"day": [1, 2]})
    rows.write_parquet("p") if kind is Parquet else rows.write_delta("p")
    plan = open_columnar(kind, "p", "p").reader.rows(["p"]).filter(pl.col("#0") == 2).explain()
    assert ("SELECTION" in plan, "FILTER" in plan) == (True, False)


@pytest.mark.parametrize(
    ("delay", "dropped", "failed"), [(0, [], set()), (0, [30], {"ids.matched"}), (0, [5], set()), (3, [], set())]
)
def test_labels_with_the_same_times_show_a_days_missing_predictions(delay, dropped, failed):
    ROWS.select("id", "label", TIME + pl.duration(hours=delay)).write_csv("labels.csv")
    ROWS.drop("label").filter(~pl.col("id").is_in(dropped)).write_parquet("p.parquet")
    config = {
        "data.predictions": "p.parquet",
        "data.truth": "labels.csv",
        "columns.time": "ts",
        "gate.accuracy": 0.5,
    }
    assert found(tailcheck.check(config, date="2026-03-28", outputs={"errors": "wrong.csv"})) == failed
