"""Evidence that adds up over nights."""

import datetime
import shutil
import tomllib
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


def test_filling_in_older_and_weaker_days_does_not_end_an_alarm():
    last = nights(*[BAD] * 8, *[GOOD] * 8, *[BAD] * 5)
    shutil.rmtree(".tailcheck")
    assert not tailcheck.check(date=f"{day(8)}..{last}").passed
    tailcheck.check(date=f"{day(0)}..{day(7)}")
    assert found(tailcheck.check(date=last)) == {"monitor.recall:c"}


def test_nights_that_were_read_another_way_do_not_replace_the_real_ones():
    last = nights(*[GOOD] * 8, *[BAD] * 5)
    assert tailcheck.check(
        date=f"{day(8)}..{day(11)}", overrides={"data.where": "label = prediction or label <> 'c'"}
    )
    assert found(tailcheck.check(date=last)) == {"monitor.recall:c"}


def test_promoting_a_night_before_the_alarm_does_not_accept_the_slide():
    last = nights(*[GOOD] * 8, *[BAD] * 14)
    tailcheck.promote(tailcheck.check(date=day(8)))
    assert found(tailcheck.check(date=last)) == {"monitor.recall:c"}


@pytest.mark.parametrize(("later", "failed"), [("c>c*30 c>a*20", set()), ("c>c*12 c>a*38", {"monitor.recall:c"})])
def test_an_accepted_class_is_watched_at_its_new_level(later, failed):
    last = nights(*["c>c*46 c>a*4"] * 8, *["c>c*30 c>a*20"] * 4, *[later] * 3)
    tailcheck.promote(tailcheck.check(date=day(11)), force=True, reason="accepted")
    assert found(tailcheck.check(date=last)) == failed


def test_labels_that_copy_the_predictions_are_implausible_until_a_person_confirms_them():
    last = nights(*["c>c*300 c>a*60"] * 5)
    rows = pl.read_parquet("p.parquet")
    rows.with_columns(label=pl.when(pl.col("day") >= day(3)).then("prediction").otherwise("label")).write_parquet(
        "p.parquet"
    )
    assert found(tailcheck.check(date=last)) == {"baseline.plausible"}
    tailcheck.promote(force=True, reason="it is that good")
    assert tailcheck.check(date=last).passed


def test_a_class_with_a_row_or_two_is_left_to_the_monitor_without_warnings():
    config = CONFIG.replace("gate.macro_f1 = 0.3", "gate.rare_recall = 0.2\nrare.min_support = 10")
    result = tailcheck.check(date=nights(*["c>c"] * 4, "c>a", config=config))
    assert (result.passed, found(result, "warn")) == (True, set())


@pytest.mark.parametrize("outage", ["a>b*900 b>a*400", "c>a*200"])
def test_an_outage_in_the_past_lowers_neither_the_floors_nor_the_reference(cli, outage):
    def floors(*cells):
        shutil.rmtree(".tailcheck", ignore_errors=True)
        nights(*cells, config="")
        done = cli("init", "p.parquet", "--time", "day", "--force")
        return done.text, tomllib.loads(Path("tailcheck.toml").read_text())["gate"]

    usual = "c>c*90 c>a*10"
    (_, clean), (text, own) = floors(*[usual] * 28), floors(*[usual] * 9, f"{usual} {outage}", *[usual] * 18)
    assert (own, f"an outage: {day(9)}" in text) == (pytest.approx(clean, abs=0.05), True)


def test_init_waives_a_class_that_is_never_found_for_a_while_only(cli):
    nights(*["c>a*8"] * 10, config="")
    assert "never finds c" in cli("init", "p.parquet", "--time", "day", "--force").text
    config = tomllib.loads(Path("tailcheck.toml").read_text())
    assert ([waiver["class"] for waiver in config["waiver"]], "classes" in config["gate"]) == (["c"], False)


def test_damaged_runs_do_not_end_an_alarm():
    last = nights(*[GOOD] * 8, *[BAD] * 5)
    for record in sorted(Path(".tailcheck").glob("*/runs/*.json"))[:7]:
        record.write_text("{")
    result = tailcheck.check(date=last)
    assert (result.verdict, found(result)) == ("invalid", {"baseline.present"})
