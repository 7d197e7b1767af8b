"""What pandas, NumPy, R, Spark and training loops really hand over."""

import enum
import json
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
from making import ANY, by_class, findings_of, found, gate, long_tailed, write

FILLER = "plain,a,b\n" * 8000


@pytest.mark.parametrize("filler", ["", FILLER], ids=["early", "late"])
@pytest.mark.parametrize("text", [r"5\" screen", r"a \"big, big\" one", r"size 7\""])
def test_quotes_that_spark_escapes_lose_no_row(text, filler):
    path = write("p.csv", f'text,label,prediction\n{filler}"{text}",a,b\nx,b,a\nx,b,b\n"{text}",a,a\nx,b,b\n')
    assert tailcheck.score(path).rows == 5 + filler.count("\n")


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize("between", [0, 100])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (1, 2, 0)], ids=["first", "between", "last"])
def test_stray_quotes_that_swallow_rows_are_refused(separator, between, order):
    rows = [("text", "label", "prediction"), ("x", "a", "b"), ("x", "b", "a"), ('"hello', "a", "b")]
    rows += [("x", "a", "b")] * between + [('bye"', "a", "a")]
    result = gate(
        write("p.csv", "".join(separator.join(row[at] for at in order) + "\n" for row in rows)), gate=ANY
    )
    assert "quote on line 4 that swallows" in result.explanation()


@pytest.mark.parametrize(
    "text", ["Hi, my card, it broke\nThanks", "Sent 1,000,000\nand 2,000,000\n", "a,b,c\n1,2,3"]
)
def test_text_of_several_lines_is_one_row(text):
    pl.DataFrame({"text": [text, "x"], "label": ["card", "sum"], "prediction": ["sum", "sum"]}).write_csv("p.csv")
    assert tailcheck.score("p.csv").rows == 2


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


@pytest.mark.parametrize("text", ["Did it work?\n0, it did not", "Too dear.\n1,000 dollars", "Hi,\nThanks,\nBob"])
@pytest.mark.parametrize("order", [["label", "text"], ["text", "label"]])
def test_training_text_of_several_lines_is_not_taken_for_swallowed_rows(text, order):
    pl.DataFrame({"label": [0, 1, 0], "text": [text, "Thanks", "x"]}).select(order).write_csv("train.csv")
    assert gate("0>0 1>1", data={"train": "train.csv"}, gate=ANY).passed


def test_part_of_no_bytes_is_an_empty_partition_only_beside_sparks_marker():
    write("out/part-0.json", "")
    write("out/part-1.json", long_tailed(9, 2).write_ndjson())
    assert found(gate("out", gate=ANY)) == {"table.readable"}
    write("out/_SUCCESS", "")
    assert gate("out", gate=ANY).rows == 9


@pytest.mark.parametrize("part", ["part-1.parquet", "part-1.csv.gz", "unfinished/part-1.csv"])
def test_sparks_marker_does_not_excuse_a_part_that_was_cut_off(part):
    write("out/part-0.csv", "label,prediction\na,a\nb,b\n")
    for name in (part, "_SUCCESS"):
        write(f"out/{name}", "")
    assert found(gate("out", gate=ANY)) == {"table.readable"}


def test_json_keys_that_first_appear_far_down_are_not_overlooked():
    def lines(**row):
        return "".join(json.dumps({"label": label, **row}) + "\n" for label in "ab" * 2000)

    assert found(
        gate(write("p.jsonl", lines(prediction="a") + lines(prediction="a", split="train")), gate=ANY)
    ) == {"values.valid"}
    assert (
        gate(write("p.jsonl", lines(split="train") + lines(prediction="a", split="test")), gate=ANY).rows == 4000
    )


def test_unused_integer_of_any_width_does_no_harm():
    assert tailcheck.score(write("p.jsonl", json.dumps({"label": "a", "prediction": "a", "h": 2**130}))).rows == 1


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


@pytest.mark.filterwarnings("ignore:INVALID")
@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (({"r1": "a", "r2": "b"}, {"r1": "b", "r2": "a"}), "is a dict"),
        ((pd.DataFrame({"label": ["a", "b"], "prediction": ["b", "a"]}).to_dict(),), "is a dict"),
        (([np.array([0, 1, 2]), np.array([2, 1])], [np.array([1, 2, 0]), np.array([1, 2])]), "batches"),
        (([["O", "PER", "O"], ["LOC", "O"]], [["PER", "O", "O"], ["O", "LOC"]]), "a sentence's tags"),
        ((np.ma.array([1, 2], mask=[0, 1]), [1, 2]), "label is missing"),
    ],
)
def test_arguments_that_would_make_any_model_perfect_are_refused(arguments, says):
    result = tailcheck.score(*arguments)
    assert (result.scores, says in result.explanation()) == (None, True)


class Pet(str, enum.Enum):  # noqa: UP042
    cat = "cat"
    dog = "dog"


@pytest.mark.parametrize(
    "arguments",
    [
        (np.array([0, 1, 1]), np.array([0.1, 0.2, 0.9]) > 0.5),
        (np.array([b"cat", b"dog", b"dog"]), ["cat", "cat", "dog"]),
        ([Pet.cat, Pet.dog, Pet.dog], ["cat", "cat", "dog"]),
        (pa.table({"y": [0, 1, 1]}), pa.table({"y": [0, 0, 1]})),
        ([{"label": a, "prediction": b} for a, b in ("aa", "ba", "bb")],),
        (np.rec.fromarrays([[0, 1, 1], [0, 0, 1]], names="label,prediction"),),
        (pa.table({"label": [0, 1, 1], "prediction": [0, 0, 1]}).to_reader(),),
    ],
    ids=["thresholded", "bytes", "enum", "arrow columns", "records", "record array", "arrow reader"],
)
def test_other_python_values_score_as_lists_do(arguments):
    assert (
        findings_of(tailcheck.score(*arguments))["scores"]
        == findings_of(tailcheck.score([0, 1, 1], [0, 0, 1]))["scores"]
    )


def test_one_score_is_for_the_last_class_in_sorted_order_whatever_an_enum_declares():
    labels = pl.Series(["spam", "ham"], dtype=pl.Enum(["spam", "ham"]))
    assert tailcheck.score(labels, probabilities=[0.9, 0.1]).scores.accuracy == 1


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("labels.abstain = True", "lower case"),
        ("[rare]\n[rare]", "opened once"),
        ("store: here", "YAML"),
        ("gate.macro_f1 = 0,5", "as in 0.5"),
        (r'data.train = "out\new.csv"', "single quotes"),
        (r'data.train = "C:\Users\p.csv"', "single quotes"),
        ('data.train = ["a.csv", "b.csv"]', "a folder or a glob"),
        ('data.encoding = "hex"', "not an encoding"),
        ("gate.classes.cat = 0.2", "{ recall = 0.5 }"),
        ('labels.classes = "cat,dog"', "labels.classes is a list"),
        ('[waiver]\ncheck = "*"', "[[waiver]]"),
    ],
)
def test_config_as_people_mistype_it_gets_the_fix(line, says):
    long_tailed(9, 2).write_csv("p.csv")
    result = tailcheck.check(write("c.toml", f'data.predictions = "p.csv"\ngate.accuracy = 0.1\n{line}\n'))
    assert (result.verdict, says in result.explanation()) == ("invalid", True), result.explanation()
