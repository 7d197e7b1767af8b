"""A broken baseline scores badly, so any candidate would beat it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import tailcheck
from making import ANY, found, gate, promoted, table, write

POOR = "a>a*25 a>b*25 b>b*25 b>a*25"


@pytest.mark.parametrize("baseline", ["a>0*50 b>1*50", "a>*50 b>*50"])
def test_a_baseline_that_only_abstains_is_refused(baseline):
    result = gate(POOR, baseline, labels={"abstain": True})
    assert (found(result), result.scores.accuracy) == ({"baseline.classes"}, 0.5)


@pytest.mark.parametrize(
    ("strays", "classes", "status"),
    [(5, ["a", "b"], "fail"), (4, ["a", "b"], "warn"), (5, None, "fail"), (4, None, "warn")],
)
def test_a_baselines_stray_predictions_are_named(strays, classes, status):
    result = gate("a>a*50 b>b*50", f"a>a*50 b>b*{50 - strays} b>b_old*{strays}", labels={"classes": classes})
    assert found(result, status) == {"baseline.classes"}


@pytest.mark.parametrize("damage", [{"p_b": float("nan")}, {"p_b": pl.col("p_b") * 100}, {"p_b": 0.0}])
def test_a_baselines_probabilities_are_checked(damage):
    rows = pl.DataFrame({"label": ["a", "b"] * 20, "p_a": [0.9, 0.2] * 20, "p_b": [0.1, 0.8] * 20})
    result = gate(
        rows.with_columns(p_a=1.0, p_b=0.0), rows.with_columns(**damage), columns={"probabilities": "p_{class}"}
    )
    assert found(result) == {"baseline.rows"}


def test_a_baseline_that_lacks_an_indicator_column_is_refused():
    rows = pl.DataFrame({"y_a": [1, 0], "y_b": [0, 1], "p_a": [1, 0], "p_b": [0, 0]})
    assert found(gate(rows, rows.drop("p_b"), columns={"label": "y_{class}", "prediction": "p_{class}"})) == {
        "baseline.classes"
    }


@pytest.mark.parametrize(("rows", "fails"), [(99, {"baseline.rows"}), (100, set())])
def test_a_cut_off_baseline_table_is_refused(rows, fails):
    assert found(gate(POOR, table(POOR).head(rows), data={"min_rows": 100})) == fails


@pytest.mark.parametrize("ids", ["r", None])
def test_hard_rows_of_an_excluded_class_cannot_be_dropped(ids):
    baseline = table("a>a*50 b>b*50 O>O*200", ids=ids)
    assert "baseline.rows" in found(gate(baseline.head(150), baseline, labels={"exclude": ["O"]}))


def test_a_class_cannot_hide_behind_zero_weights():
    rows = table("a>a*50 b>b*50 c>a*20").with_columns(w=(pl.col("label") != "c").cast(int))
    assert found(gate(rows, rows.with_columns(prediction="label"), columns={"weight": "w"})) == {
        "baseline.classes:c"
    }


SETS = pl.DataFrame({"label": [["a"], ["b"]] * 100, "prediction": [["a", "b"], ["b"]] * 100})


def test_multi_label_counts_are_not_merged_after_the_fact():
    assert found(gate(SETS, tailcheck.score(SETS), labels={"map": {"b": "a"}})) >= {"baseline.present"}


def test_a_multi_label_result_keeps_its_false_alarms():
    assert gate(SETS, tailcheck.score(SETS), labels={"unlabelled": [""]}).comparison.change == 0


def test_a_promoted_table_of_sets_without_ids_stays_paired():
    config = {
        "data.predictions": write("p.csv", "label,prediction\na|b,a\nb,b\n"),
        "labels.separator": "|",
        "regression": {},
    }
    promoted(config)
    assert tailcheck.check(config).comparison.method == "paired by position"


def test_a_baseline_that_the_config_no_longer_accepts_can_be_replaced():
    promoted({"regression": {}, "labels.abstain": True}, predictions=table("a>a*5 b>b*4 b>"))
    clean = table("a>a*5 b>b*5")
    assert found(tailcheck.check({"regression": {}}, predictions=clean)) == {"baseline.classes"}
    tailcheck.promote(config={}, predictions=clean, force=True, reason="no more abstentions")
    assert tailcheck.check({"regression": {}}, predictions=clean).passed


def test_a_check_against_its_own_file_is_no_pass():
    table(POOR).write_csv("p.csv")
    table(POOR).write_csv("copy.csv")
    result = gate("p.csv", "./p.csv")
    assert found(result) == found(tailcheck.compare("p.csv", "p.csv"), "warn") == {"baseline.present"}
    assert gate("p.csv", "copy.csv").passed
    assert tailcheck.compare("p.csv", "p.csv").passed


GOOD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*160 c>a*40"

BAD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*20 c>a*180"


def test_counted_baseline_under_another_heading_is_not_read_as_one_row_a_cell():
    def counted(cells, heading):
        return table(cells).group_by("label", "prediction").len(heading)

    assert found(gate(counted(BAD, "n"), counted(GOOD, "tickets"), columns={"count": "n"})) == {"table.columns"}
    assert gate(counted(BAD, "n"), table(GOOD, ids=None), columns={"count": "n"}).verdict == "blocked"


def test_result_of_a_cut_off_table_is_no_baseline():
    cut_off = gate("a>a*3 b>b*2 c>a*2", gate=ANY, data={"min_rows": 500})
    assert found(gate(BAD, cut_off)) == {"baseline.present"}


@pytest.mark.parametrize("spelling", ["out/p.csv", "out", "out/../out/p.csv", "out/*.csv", "link.csv"])
def test_predictions_are_no_baseline_of_their_own_under_any_name(spelling):
    write("out/p.csv", table(BAD).write_csv())
    Path("link.csv").symlink_to("out/p.csv")
    result = gate("out/p.csv", spelling)
    assert found(result) == {"baseline.present"}


def test_the_same_query_is_no_baseline():
    with closing(sqlite3.connect("p.db")) as database, database:
        database.execute("create table p (id, label, prediction)")
        database.executemany("insert into p values (?, ?, ?)", table(BAD).rows())
    first, second = (
        {"url": "sqlite:///p.db", "query": query} for query in ("select * from p", "select *\nfrom p;")
    )
    assert found(gate(None, data={"predictions": first}, regression={"baseline": second})) == {"baseline.present"}
