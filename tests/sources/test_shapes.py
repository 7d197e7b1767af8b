"""Tables that are not one row each with a label and a prediction under a header."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

import tailcheck
from making import ANY, TICKETS, by_class, findings_of, found, gate, long_tailed, table, write

FLOOR = {"accuracy": 0.5}


def with_truth(predictions, truth, **data):
    return gate(write("p.txt", predictions), data={"truth": write("t.txt", truth), **data}, gate=FLOOR)


def with_training(test, train, **config):
    return gate(write("p.csv", test), data={"train": write("train.csv", train)}, gate=FLOOR, **config)


def test_labels_kept_apart_join_by_id():
    assert with_truth("id,prediction\n2,b\n1,a\n", "id,label\n1,a\n2,b\n").scores.accuracy == 1


def test_integer_ids_join_the_same_ids_as_text():
    table("a b", ids="", columns=["prediction"]).with_row_index("id", 1).write_parquet("p.parquet")
    assert tailcheck.score("p.parquet", truth=write("t.csv", "id,label\n2,b\n1,a\n")).scores.accuracy == 1


@pytest.mark.parametrize(
    ("predictions", "truth", "check"),
    [
        ("id,prediction\n1,a\n", "id,label\n1,a\n2,b\n", "ids.matched"),
        ("id,prediction\n1,a\n2,b\n3,b\n", "id,label\n1,a\n2,b\n", "ids.matched"),
        ("id,prediction\n1,a\n2,b\n", "label\na\nb\n", "ids.matched"),
        ("a\nb\nb\n", "a\nb\n", "ids.matched"),
        ("a\n\nb\n", "a\nb\nb\n", "ids.matched"),
        ("id,prediction\n1,a\n2,b\n2,a\n", "id,label\n1,a\n2,b\n", "ids.unique"),
        ("id,prediction\n1,a\n2,b\n", "id,label\n1,a\n2,b\n2,a\n", "ids.unique"),
    ],
)
def test_rows_that_do_not_match_one_to_one_are_refused(predictions, truth, check):
    assert found(with_truth(predictions, truth)) == {check}


@pytest.mark.parametrize(("needed", "failures"), [(0.5, set()), (0.6, {"ids.matched"})])
def test_late_labels_must_reach_min_labelled(needed, failures):
    result = with_truth(
        "id,prediction\n1,a\n2,b\n3,a\n4,a\n",
        "id,label\n1,a\n2,b\n3,\n9,b\n",
        min_labelled=needed,
        extra_labels=True,
    )
    assert found(result) == failures
    assert failures or (result.rows, result.left_out) == (
        2,
        {"awaiting a label": 2, "labelled but not predicted": 1},
    )


@pytest.mark.parametrize("first", ["cat", "true", "target", "label", "yes, please", "Rückgabe"])
@pytest.mark.parametrize("header", ["", "prediction\n"])
def test_one_label_a_line_joins_by_position(first, header):
    truth = f'{"text" if header else "id"},label\n7,"{first}"\n8,dog\n9,dog\n'
    result = with_truth(f"{header}{first}\ndog\n{first}\n", truth)
    assert result.rows == 3, result.explanation()
    assert (by_class(result)[first].recall, by_class(result)["dog"].recall) == (1, 0.5)


@pytest.mark.parametrize(
    "text",
    [
        "x,a,a\ny,b,a\nz,b,b\n",
        "x\ta\ta\ny\tb\ta\nz\tb\tb\n",
        "x,true,true\ny,false,true\nz,false,false\n",
        "x,target,other\ny,other,other\nz,target,target\n",
        "x,actual,actual\ny,actual,expected\nz,expected,expected\n",
        "id,true,pred\nx,true,true\ny,false,true\nz,false,false\n",
    ],
)
def test_columns_by_number_read_every_row_and_no_header(text):
    result = tailcheck.score(write("p.txt", text), label=2, prediction=3)
    assert (result.rows, result.scores.accuracy) == (3, pytest.approx(2 / 3))


def test_class_numbers_take_their_names_from_a_list():
    write("p.csv", "label,prediction\ncat,1\ndog,0\ndog,1\n")
    result = gate("p.csv", labels={"classes": write("names.txt", "dog\ncat\n")}, gate=FLOOR)
    assert {name: entry.recall for name, entry in by_class(result).items()} == {"cat": 1, "dog": 0.5}


def test_table_counted_elsewhere_scores_as_its_rows_do():
    rows = table(TICKETS, ids="")
    rows.group_by("label", "prediction").len("count").write_csv("p.csv")
    assert found(gate("p.csv", gate=FLOOR)) == {"table.columns"}
    counted, whole = gate("p.csv", columns={"count": "count"}, gate=FLOOR), gate(rows, gate=FLOOR)
    assert findings_of(counted) == findings_of(whole)


def test_counts_add_past_32_bits():
    write("p.csv", "label,prediction,n\na,a,4000000000\na,a,4000000000\na,b,1000000000\nb,b,1000000000\n")
    result = gate("p.csv", columns={"count": "n"}, gate=FLOOR)
    assert (result.rows, result.scores.accuracy) == (10**10, 0.9)


@pytest.mark.parametrize("count", ["-5", "2.5", "", "many", "1.000", '"1,000"'])
def test_count_that_is_no_plain_whole_number_is_refused(count):
    write("p.csv", f"label,prediction,n\na,a,10\na,b,5\na,b,{count}\nb,b,10\n")
    assert found(gate("p.csv", columns={"count": "n"}, gate=FLOOR)) == {"values.valid"}


def test_id_on_both_sides_of_the_split_is_a_leak():
    result = with_training("id,label,prediction\nu7,a,a\nu8,b,b\n", "id,label\nu1,a\nu2,b\nu7,a\nu4,b\n")
    assert (result.verdict, found(result)) == ("invalid", {"split.leakage"})
    assert "u7" in result.explanation()


def test_row_numbers_that_restart_in_each_file_only_warn():
    result = with_training("id,label,prediction\n0,a,a\n1,b,b\n", "id,label\n0,a\n1,b\n2,a\n3,b\n")
    assert result.verdict == "passed"
    assert "split.leakage" in found(result, "warn")


@pytest.mark.parametrize(("key", "example"), [("patient", "p2"), ("text", "Where is")])
def test_group_or_text_on_both_sides_is_a_leak(key, example):
    test = "patient,text,label,prediction\np1,Where is  my CARD?,a,a\np2,Hello,b,b\n"
    train = "patient,text,label\np2,Goodbye,a\np3, where is my card? ,b\n"
    result = with_training(test, train, split={"keys": [key]})
    assert found(result) == {"split.leakage"}
    assert example in result.explanation()
    assert with_training(test, train, split={"keys": [key], "max_overlap": 0.5}).verdict == "passed"


def test_leakage_key_may_be_in_the_truth_table():
    data = {
        "truth": write("t.csv", "id,text,label\n1,one,a\n2,two,b\n"),
        "train": write("train.csv", "text,label\nTWO,a\nthree,b\n"),
    }
    result = gate(write("p.csv", "id,prediction\n1,a\n2,b\n"), data=data, split={"keys": ["text"]}, gate=FLOOR)
    assert found(result) == {"split.leakage"}


@pytest.mark.parametrize("header", [True, False])
def test_in_one_column_a_blank_line_is_an_empty_set(header):
    write("t.txt", "label\n" * header + "a\n\nb\n\n")
    write("p.txt", "prediction\n" * header + '""\na\n\nb\n')
    result = tailcheck.score("p.txt", truth="t.txt", overrides={"labels.separator": "|"})
    assert (result.rows, result.scores.macro.f1) == (4, 0)


def test_in_a_list_of_predictions_a_blank_line_is_an_abstention():
    result = tailcheck.score(
        write("p.txt", "\na\nb\n"), truth=write("t.txt", "a\na\nb\n"), overrides={"labels.abstain": True}
    )
    assert (result.rows, result.scores.abstain) == (3, pytest.approx(1 / 3))


@pytest.mark.parametrize("writer", ["csv", "ndjson"])
@pytest.mark.parametrize(
    ("last", "faults"), [("01000", set()), ("x", set()), ("1000 ", {"ids.unique"}), (None, {"ids.unique"})]
)
def test_id_that_is_no_plain_number_may_come_after_many_that_are(writer, last, faults):
    rows = long_tailed(5000, 3).cast({"id": pl.String})
    getattr(pl.concat([rows, rows.head(1).with_columns(id=pl.lit(last, pl.String))]), f"write_{writer}")("p.txt")
    assert found(gate("p.txt", gate=ANY)) == faults


def test_uuids_stored_as_bytes_are_ids():
    ids = pa.array([uuid.UUID(int=2**127 + at).bytes for at in (1, 2, 2)], pa.binary(16))
    rows = pa.table({"id": ids, "label": ["a", "b", "b"], "prediction": ["a", "b", "b"]})
    for height, faults in ((2, set()), (3, {"ids.unique"})):
        pyarrow.parquet.write_table(rows[:height], "p.parquet")
        assert found(gate("p.parquet", gate=ANY)) == faults


def test_decimals_are_spelled_as_their_export_is():
    pl.DataFrame({"label": [Decimal("0.5"), Decimal("1.0")]}).write_parquet("t.parquet")
    assert tailcheck.score(write("p.txt", "0.5\n1.0\n"), truth="t.parquet").scores.accuracy == 1


@pytest.mark.parametrize("holder", [list, set, tuple, np.array])
@pytest.mark.parametrize("sets", [[["a b", "c"], ["c"], []], [[1, 20], [20], []]])
def test_sets_that_pandas_wrote_out_are_read(holder, sets):
    pd.DataFrame({"id": range(3), "label": map(holder, sets), "prediction": map(holder, sets)}).to_csv("p.csv")
    result = tailcheck.score("p.csv", overrides={"labels.separator": ","})
    assert {name: entry.support for name, entry in by_class(result).items()} == {
        str(sets[0][0]): 1,
        str(sets[1][0]): 2,
    }


def test_numbers_that_savetxt_wrote_are_classes():
    np.savetxt("p.txt", [0, 11, 11])
    assert tailcheck.score("p.txt", truth=write("t.txt", "0\n11\n0\n")).scores.accuracy == pytest.approx(2 / 3)


def test_header_of_two_bare_lists_is_not_scored_as_a_perfect_class():
    paths = [write(name, "species\n" + rows * 15) for name, rows in (("p.csv", "a\nb\n"), ("t.csv", "b\na\n"))]
    assert '"species"' in gate(paths[0], data={"truth": paths[1]}, gate=ANY).explanation()
    for column, rows in (("species", 30), (1, 31)):
        assert tailcheck.score(paths[0], truth=paths[1], label=column, prediction=column).rows == rows


def test_predictions_and_labels_may_be_two_sheets_of_one_workbook():
    rows = long_tailed(30, 3)
    with xlsxwriter.Workbook("p.xlsx") as book:
        rows.drop("label").write_excel(book, "model")
        rows.drop("prediction").write_excel(book, "truth")
    assert tailcheck.score("p.xlsx", truth="p.xlsx").scores == tailcheck.score(rows).scores


@pytest.mark.parametrize(
    "content", ['["cat", "dog"]', '{"1": "dog", "0": "cat"}', '{"id2label": {"0": "cat", "1": "dog"}}']
)
def test_class_names_may_come_from_json(content):
    result = gate("0>0 1>0 1>1", labels={"classes": write("config.json", content)}, gate=ANY)
    assert by_class(result)["dog"].recall == 0.5


def test_header_of_a_class_file_does_not_shift_every_name():
    result = gate("0>0 1>1", labels={"classes": write("names.csv", "name\ncat\ndog\n")}, gate=ANY)
    assert "looks like a header" in result.explanation()
    assert gate("0>0 1>1 2>2", labels={"classes": "names.csv"}, gate=ANY).passed
