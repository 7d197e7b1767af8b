"""Evidence that adds up over nights."""

import datetime
from pathlib import Path

import polars as pl
import pytest

import tailcheck
from making import found, table, write

CONFIG = 'data.predictions = "p.parquet"\ncolumns.time = "day"\ngate.macro_f1 = 0.3\nmonitor.reference = "7d"\n'
GOOD, BAD, NONE = "c>c*7 c>a", "c>c*3 c>a*5", ""


def day(at):
    return datetime.date(2026, 9, 1) + datetime.timedelta(at)


def nights(*cells, config=CONFIG):
    """Writes them, and checks all but the last."""
    tables = [
        table(f"a>a*90 a>b*5 b>b*40 b>a*4 {own}", ids=None).with_columns(day=day(at))
        for at, own in enumerate(cells)
    ]
    pl.concat(tables).write_parquet("p.parquet")
    write("tailcheck.toml", config)
    tailcheck.check(date=f"{day(0)}..{day(len(cells) - 2)}")
    return day(len(cells) - 1)


def test_it_says_how_much_of_its_reference_it_has():
    result = tailcheck.check(date=nights(*[GOOD] * 4))
    assert any("4 of the 7 days" in check.message for check in result.with_status("skipped"))


def test_a_slide_fails_with_its_first_day_and_history_agrees(cli):
    result = tailcheck.check(date=nights(*[GOOD] * 10, *[BAD] * 5))
    assert (found(result), result.slips["c"].date) == ({"monitor.recall:c"}, day(10))
    assert f"c recall started to slip on {day(10)}" in cli("history", "--last", "2").text


@pytest.mark.parametrize("window", ["1d", "3d"])
def test_a_bad_night_counts_once_however_often_it_is_read(window):
    last = nights(*[GOOD] * 10, "c>a*8", GOOD, GOOD, config=f'data.window = "{window}"\n{CONFIG}')
    assert all(tailcheck.check(date=date).passed for date in [day(10)] * 3 + [last])


def test_it_clears_after_the_class_recovers():
    assert tailcheck.check(date=nights(*[GOOD] * 8, *[BAD] * 10, *[GOOD] * 3)).passed


def test_a_waiver_covers_it():
    waiver = '[[waiver]]\ncheck = "monitor.*"\nclass = "c"\nreason = "known"\nexpires = 2999-01-01'
    result = tailcheck.check(date=nights(*[GOOD] * 8, *[BAD] * 5, config=CONFIG + waiver))
    assert (result.passed, found(result, "waived")) == (True, {"monitor.recall:c"})


def test_a_persons_promotion_accepts_one_class_and_still_watches_the_others():
    nights(*[GOOD] * 8, *[BAD] * 5, *[f"{BAD} b>a*40"] * 3)
    tailcheck.promote(tailcheck.check(date=day(12)), force=True, reason="accepted")
    assert found(tailcheck.check(date=day(15))) == {"monitor.recall:b"}


@pytest.mark.parametrize(("usual", "verdict"), [("c>c*2", "passed"), ("c>c*20", "blocked")])
def test_a_class_without_rows_fails_only_if_many_were_due(usual, verdict):
    config = CONFIG + 'gate.rare_recall = 0.2\nlabels.classes = ["a", "b", "c"]\n'
    assert tailcheck.check(date=nights(*[usual] * 9, NONE, config=config)).verdict == verdict


def test_a_range_of_days_exits_with_the_worst(cli):
    nights(*[GOOD] * 3)
    done = cli("check", "--no-prefect", "--date", f"{day(1)}..{day(3)}")
    assert (done.code, f"{day(2)} PASSED" in done.text, f"{day(3)} INVALID" in done.text) == (2, True, True)
    assert cli("check", "--no-prefect", "--date", f"{day(3)}..{day(1)}").code == 2


def test_init_leaves_the_monitor_ready(cli):
    last = nights(*[GOOD] * 29, config="")
    rows = pl.read_parquet("p.parquet")
    rows.filter(pl.col("day") < last).write_parquet("p.parquet")
    assert cli("init", "p.parquet", "--time", "day", "--force").code == 0
    rows.write_parquet("p.parquet")
    result = tailcheck.check(date=last)
    assert (result.passed, "monitor.recall" in found(result, "pass"), result.comparison) == (True, True, None)
    assert 'lag = "1d"' in Path("tailcheck.toml").read_text()


def test_a_config_with_a_misspelt_key_is_filed_under_its_name_and_the_date():
    write("x.toml", f'name = "fraud"\n{CONFIG}gate.macro_fl = 0.5')
    result = tailcheck.check("x.toml", date=day(0))
    assert (result.verdict, result.name, result.date) == ("invalid", "fraud", day(0))
