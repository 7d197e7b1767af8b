"""Nightly tables: {date}, data.lag, data.window and data.max_age."""

import datetime
import os
import time

import pytest

import tailcheck
from making import found, promoted, table, write

ROWS = "label,prediction\na,a\nb,b\n"


def nightly(date=None, predictions="out/{date}/*.csv", **data):
    config = {"data": {"predictions": predictions, **data}, "gate": {"accuracy": 0.5}}
    return tailcheck.check(config, date=date, save=False)


def test_date_picks_the_day():
    write("out/2027-01-01/p.csv", ROWS)
    write("out/2027-01-02/p.csv", ROWS + "a,b\n")
    assert [nightly(day).rows for day in ("2027-01-01", "2027-01-02")] == [2, 3]
    assert "2027-01-03" in nightly("2027-01-03").explanation()


def test_lag_counts_back_from_today():
    today = datetime.datetime.now(datetime.UTC).date()
    # Midnight may pass during the test.
    for back in (59, 60):
        write(f"out/{today - datetime.timedelta(back)}/p.csv", ROWS)
    result = nightly(lag="60d")
    assert (result.verdict, (result.created.date() - result.date).days) == ("passed", 60)


def test_window_reads_its_days_and_no_others():
    for day in ("2026-12-30", "2026-12-31", "2027-01-01", "2027-01-02", "2027-01-03"):
        write(f"out/{day}/p.csv", ROWS)
    assert nightly("2027-01-02", window="3d").rows == 6


@pytest.mark.parametrize("content", [None, "label,prediction\n", "label,prediction\n,\n,\n"])
def test_window_with_a_missing_day_is_refused(content):
    write("out/2027-01-01/p.csv", ROWS)
    write("out/2027-01-03/p.csv", ROWS)
    if content:
        write("out/2027-01-02/p.csv", content)
    result = nightly("2027-01-03", window="3d")
    assert found(result) == {"table.readable"}
    assert "no rows for 2027-01-02" in result.explanation()


def test_window_reads_an_undated_truth_table_once():
    write("out/2027-01-01/p.csv", "id,prediction\n1,a\n")
    write("out/2027-01-02/p.csv", "id,prediction\n2,b\n")
    result = nightly("2027-01-02", window="2d", truth=write("t.csv", "id,label\n1,a\n2,b\n"))
    assert (result.verdict, result.rows) == ("passed", 2)


@pytest.mark.parametrize(("hours", "failures"), [(35, set()), (37, {"table.fresh"})])
def test_max_age_is_of_the_newest_file(hours, failures):
    for name, age in (("old", 1000), ("new", hours)):
        os.utime(write(f"out/{name}.csv", ROWS), (time.time() - age * 3600,) * 2)
    assert found(nightly(predictions="out", max_age="36h")) == failures


@pytest.mark.parametrize(("written", "failures"), [("2020-03-10", set()), ("2020-03-01", {"table.fresh"})])
def test_age_of_a_dated_table_is_measured_at_the_end_of_its_day(written, failures):
    moment = datetime.datetime.fromisoformat(f"{written}T02:00Z").timestamp()
    os.utime(write("out/2020-03-10/p.csv", ROWS), (moment, moment))
    assert found(nightly("2020-03-10", max_age="36h")) == failures


@pytest.mark.parametrize(("has_ids", "last"), [(True, 100), (False, 100), (False, 90)])
def test_window_that_has_moved_is_judged_on_its_new_day_too(has_ids, last):
    for day in range(1, 16):
        cells = f"b>a*100 a>b*{last}" if day == 15 else "a>a*100 b>b*100"
        table(cells, ids=has_ids and f"{day}-").write_csv(f"2026-12-{day:02}.csv")
    config = {"data": {"predictions": "{date}.csv", "window": "14d"}, "regression": {}}
    promoted(config, date="2026-12-14")
    same, moved = (tailcheck.check(config, date=f"2026-12-{day}") for day in (14, 15))
    assert (same.passed, same.comparison.paired) == (True, True)
    assert (moved.verdict, moved.comparison.method) == ("blocked", "unpaired, because data.window has moved")


def test_only_rows_of_the_last_day_make_a_table_fresh():
    write("out/2027-01-01/p.csv", ROWS)
    write("out/2027-01-02/empty.csv", "label,prediction\n")
    os.utime(write("out/2027-01-02/p.csv", ROWS), (1e9, 1e9))
    assert found(nightly("2027-01-02", window="2d", max_age="36h")) == {"table.fresh"}


def test_file_from_the_future_is_not_fresh():
    os.utime(write("p.csv", ROWS), (time.time() + 9e6,) * 2)
    assert found(nightly(predictions="p.csv", max_age="1h")) == {"table.fresh"}


@pytest.mark.parametrize("date", ["9999-12-31", "0001-01-01", "tomorrow"])
def test_date_that_no_window_fits_is_refused(date):
    assert found(nightly(date, window="3d")) == {"config.valid"}


@pytest.mark.parametrize("has_ids", [True, False])
def test_window_of_the_same_date_cannot_pass_by_losing_its_hard_rows(has_ids):
    config = {"data": {"predictions": "{date}.csv", "window": "2d"}, "regression": {}}
    for day in (1, 2):
        table("a>a*100 b>b*80 b>a*20", ids=has_ids and f"{day}-").write_csv(f"2026-12-0{day}.csv")
    promoted(config, date="2026-12-02")
    for day, added in ((1, "a>a"), (2, "b>b")):
        rows = table("a>a*100 b>b*20", ids=has_ids and f"{day}-").vstack(table(added, ids=has_ids and f"new{day}"))
        rows.write_csv(f"2026-12-0{day}.csv")
    assert "baseline.rows" in found(tailcheck.check(config, date="2026-12-02"))
