import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy import sparse

import tailcheck
from making import TICKETS, findings_of, found, gate, table

FORMS = {
    "tuple": tuple,
    "NumPy": np.array,
    "NumPy objects": lambda values: np.array(values, dtype=object),
    "NumPy column": lambda values: np.array(values)[:, None],
    "NumPy scalars": lambda values: list(np.array(values)),
    "pandas": lambda values: pd.Series(values, index=range(len(values), 0, -1)),
    "pandas nullable": lambda values: pd.Series(values).convert_dtypes(),
    "pandas categories": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
    "Arrow": pa.array,
}


@pytest.mark.parametrize("classes", [["a", "b"], [3, 7], [3.0, 7.0], [False, True]], ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_sequence_scores_as_a_list_does(form, classes):
    labels, predictions = ([classes[at] for at in picks] for picks in ([0, 0, 1, 1], [0, 1, 1, 1]))
    result = tailcheck.score(FORMS[form](labels), FORMS[form](predictions))
    assert (findings_of(result), result.scores.accuracy) == (
        findings_of(tailcheck.score(labels, predictions)),
        0.75,
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda t: t,
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        lambda t: t.to_pandas().set_index("id"),
    ],
)
def test_every_kind_of_frame_scores_as_its_file_does(form, folder):
    table(TICKETS).write_parquet("p.parquet")
    assert findings_of(tailcheck.score(form(table(TICKETS)))) == findings_of(tailcheck.score(folder / "p.parquet"))


@pytest.mark.parametrize(
    "form", [list, np.array, sparse.csr_array, lambda rows: pd.DataFrame(rows, columns=["x", "y"])]
)
def test_indicator_matrices_are_multi_label(form):
    result = tailcheck.score(form([[1, 1], [0, 1]]), form([[1, 0], [0, 1]]), classes=["x", "y"])
    assert ([(entry.label, entry.recall) for entry in result.classes], result.scores.hamming_loss) == (
        [("x", 1), ("y", 0.5)],
        0.25,
    )


@pytest.mark.parametrize(
    ("predictions", "check"),
    [
        (["a"], "ids.matched"),
        (["a", None], "labels.missing"),
        (["a", float("nan")], "labels.missing"),
        (pd.Series(["a", pd.NA], dtype="string"), "labels.missing"),
        (pd.Series(["a", pd.NA], dtype=object), "labels.missing"),
        (np.array([[0.2, 0.8], [0.6, 0.4]]), "table.columns"),
    ],
)
def test_what_cannot_be_scored_is_invalid_and_warns(predictions, check):
    with pytest.warns(UserWarning, match=check):
        result = tailcheck.score(["a", "b"], predictions)
    assert (found(result), result.scores) == ({check}, None)


def test_a_result_that_did_not_pass_is_false_and_raises():
    passed, blocked, invalid = (gate(TICKETS, gate={"accuracy": floor}) for floor in (0.5, 0.9, 90))
    assert (bool(passed), passed.raise_for_verdict(), bool(blocked), bool(invalid)) == (True, None, False, False)
    with pytest.raises(tailcheck.BlockedError, match="157 of 200") as raised:
        blocked.raise_for_verdict()
    assert pickle.loads(pickle.dumps(raised.value)).result == blocked
    with pytest.raises(tailcheck.InvalidError, match="between 0 and 1"):
        invalid.raise_for_verdict()


def test_a_result_survives_its_json():
    result = gate(TICKETS, TICKETS, gate={"rare_recall": 0.5})
    assert tailcheck.Result.model_validate_json(result.model_dump_json()).model_dump() == result.model_dump()


def test_a_result_displays_as_tables_in_a_notebook():
    page = tailcheck.score(["<b>", "a"], ["a", "a"])._repr_html_()
    assert ("<table" in page, "&lt;b&gt;" in page, "<script" in page) == (True, True, False)


def test_metrics_have_one_key_for_each_class_however_it_is_spelled():
    labels = ["a?", "a!", "a-3F", "../x", "é", "a_b"]
    metrics = tailcheck.score(labels, labels).metrics()
    assert (sum(key.startswith("recall/") for key in metrics), metrics["macro_f1"], metrics["recall/a_b"]) == (
        6,
        1,
        1,
    )


def test_probability_columns_named_after_the_classes_go_by_name():
    probabilities = pd.DataFrame({"b": [0.1, 0.9], "a": [0.9, 0.1]})
    assert tailcheck.score(["a", "b"], probabilities=probabilities, classes=["a", "b"]).scores.accuracy == 1


def test_a_numpy_scalar_names_a_class():
    assert tailcheck.score([0, 1, 2], [1, 1, 2], exclude=[np.int64(0)]).scores.macro.recall == 1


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
