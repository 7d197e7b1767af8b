"""Tables and settings that would let a bad model through, or block a good one, if taken at face value."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import tailcheck
from making import ANY, found, gate, table, training, write

GOOD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*160 c>a*40"
BAD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*20 c>a*180"


def test_labels_that_differ_are_pointed_out_although_the_test_set_has_grown():
    overwritten = table(BAD).with_columns(label="prediction")
    result = gate(pl.concat([overwritten, table("a>a*60 b>b*40 c>c*20", ids="new")]), GOOD)
    assert any("labels differ on 260 of 1,000" in check.message for check in result.with_status("fail"))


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


@pytest.mark.parametrize("ids", [["100000.0", "100001.0"], ["1e+05", "100001.00"], ["100000", " 100001 "]])
@pytest.mark.parametrize("keys", [None, ["id"]])
def test_ids_leak_however_a_tool_has_written_the_numbers(ids, keys):
    write("p.csv", "id,label,prediction\n100000,a,a\n100001,b,b\n")
    write("train.csv", f"id,label\n{ids[0]},a\n{ids[1]},b\n")
    result = gate("p.csv", data={"train": "train.csv"}, split={"keys": keys}, gate=ANY)
    assert [check.observed for check in result.with_status("fail")] == [1]


def test_unlabelled_rows_do_not_dilute_a_leak():
    table("a>a*5 b>b*5").write_csv("train.csv")
    settings = {"data": {"train": "train.csv"}, "labels": {"unlabelled": "-"}, "split": {"max_overlap": 0.3}}
    assert found(gate("a>a*5 b>b*5 ->a*40", gate=ANY, **settings)) == {"split.leakage"}


def test_key_that_is_empty_throughout_does_not_pass_for_no_leak():
    table("a>a b>b", ids="t").with_columns(text=pl.Series(["x", "y"])).write_csv("train.csv")
    rows = table("a>a b>b").with_columns(text=pl.lit(""))
    assert found(gate(rows, data={"train": "train.csv"}, split={"keys": "text"}, gate=ANY)) == {"split.leakage"}


SPLIT = table("a>a>train b>b>train a>a>test b>b>test", columns=("label", "prediction", "split"))


@pytest.mark.parametrize(
    ("rows", "settings", "check"),
    [
        (GOOD, {"labels": {"exclude": "c"}, "rare": {"classes": "c"}}, "config.valid"),
        (GOOD, {"labels": {"exclude": "c"}, "regression": {"classes": {"c": {"recall_drop": 0}}}}, "config.valid"),
        (GOOD, {"split": {"test": "holdout"}}, "table.columns"),
        (GOOD, {"split": {"train": "fit"}}, "table.columns"),
        (SPLIT, {"split": {"train": "training"}}, "table.rows"),
        (SPLIT, {"split": {"shares": {"a": 0.1}}}, "config.valid"),
    ],
)
def test_setting_that_would_have_no_effect_is_refused(rows, settings, check):
    assert found(gate(rows, gate=ANY, **settings)) == {check}


def test_floors_under_two_spellings_of_a_class_do_not_replace_each_other():
    floors = {"classes": {"c": {"recall": 0.9}, "C": {"precision": 0.1}}}
    assert found(gate(BAD, labels={"ignore_case": True}, gate=floors)) == {"config.valid:c"}


@pytest.mark.parametrize("floors", [{"macro_f1": 0}, {"max_abstain": 1}, {"rare_recall": 0, "accuracy": 0}])
def test_rule_that_no_model_can_miss_is_not_active(floors):
    assert found(gate("a>b b>a", labels={"abstain": True}, gate=floors)) == {"rules.active"}
    assert gate("a>a b>b", labels={"abstain": True}, gate=floors | {"max_abstain": 0}).passed


def test_undefined_floor_fails_in_a_slice_that_is_large_enough():
    rows = table("a>a>en>1*40 b>b>en>1*40 a>b>de>0*40", columns=("label", "prediction", "language", "w"))
    columns = {"slices": "language", "weight": "w"}
    result = gate(rows, columns=columns, gate={"slices": {"language": {"accuracy": 0.5}}})
    assert found(result) == {"gate.accuracy@language=de"}


def test_slice_of_excluded_classes_alone_escapes_floors_on_averages():
    rows = table("a>a>word*40 b>b>word*40 O>O>mark*40", columns=("label", "prediction", "kind"))
    floors = {"slices": {"kind": {"macro_f1": 0.5}}}
    assert gate(rows, columns={"slices": "kind"}, labels={"exclude": "O"}, gate=floors).passed


def test_ids_stored_as_bytes_leak_into_ids_stored_as_text():
    table("a>a b>b").cast({"id": pl.Binary}).write_parquet("train.parquet")
    assert found(gate("a>a b>b", data={"train": "train.parquet"}, gate=ANY)) == {"split.leakage"}


def test_class_that_is_mapped_to_a_mark_of_no_label_is_left_out():
    labels = {"map": {"skip": "-"}, "unlabelled": "-"}
    assert gate("a>a b>b skip>a", labels=labels, gate=ANY).left_out == {"unlabelled": 1}


def test_model_that_abstains_within_its_sets_does_not_regress_from_itself():
    rows = table("a>a>en*200 b>b>en*200 a|b>a|b|junk>en*100", columns=("label", "prediction", "language"))
    assert gate(rows, rows, labels={"separator": "|", "abstain": True}, columns={"slices": "language"}).passed


def test_slice_whose_class_mix_has_shifted_is_not_blocked_on_accuracy():
    before, after = (
        table(cells, ids=None).with_columns(language=pl.lit("en"))
        for cells in ("a>a*900 b>b*50 b>a*50", "a>a*200 b>b*400 b>a*400")
    )
    result = gate(after, before, columns={"slices": "language"}, regression={"paired": False})
    assert (result.passed, "regression.recall@language=en" in found(result, "warn")) == (True, True)


def test_class_mix_that_shifts_through_the_weights_is_judged_on_recall():
    before, after = (
        table(GOOD).with_columns(w=pl.when(label="b").then(weight).otherwise(1.0)) for weight in (1.0, 0.1)
    )
    result = gate(after, before, columns={"weight": "w"}, regression={"paired": False})
    assert (result.passed, result.comparison.score) == (True, "macro_recall")


@pytest.mark.parametrize("separator", [None, "|"])
def test_retired_class_may_leave_the_test_set_while_it_is_in_the_training_rows(separator):
    labels, data = {"exclude": "c", "separator": separator}, {"train": training("a*500 b*300 c*20")}
    before = table("a>a*500 b>b*300 c>c*20")
    result = gate(before.filter(pl.col("label") != "c"), before, labels=labels, data=data)
    assert found(result) == set()
    assert [check.message[:28] for check in result.with_status("warn")] == ["20 rows of retired classes a"]


def test_one_number_spelled_two_ways_in_a_column_is_pointed_out():
    result = tailcheck.score(write("p.csv", "label,prediction\n0,0\n1,1\n0.0,0\n1.0,1\n"))
    assert '"0" / "0.0"' in result.with_status("warn")[0].message


@pytest.mark.parametrize(
    ("waiver", "says"),
    [
        ({"check": "*", "class": "cc"}, 'Did you mean "c"?'),
        ({"check": "gate.rare_f1", "class": "c"}, "gate.class_recall"),
    ],
)
def test_waiver_that_misses_its_failure_says_what_was_meant(waiver, says):
    waivers = [waiver | {"reason": "Relabelling", "expires": "2999-01-01"}]
    result = gate(BAD, gate={"classes": {"c": {"recall": 0.5}}}, waiver=waivers)
    assert (result.verdict, says in result.with_status("warn")[0].remedy) == ("blocked", True)
