"""Each command in the manual's table of tools gives scikit-learn's scores, and a misreading is never silent."""

import json
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import tailcheck
from making import ANY, ROOT, by_class, found, gate, promoted, table, training, write

RANDOM = np.random.default_rng(3)
Y = RANDOM.integers(0, 2, 80)
P = np.round(1 / (1 + np.exp(-RANDOM.normal(3 * Y - 1.5, 1.3))), 6)
GUESS = (P >= 0.5).astype(int)
BOTH_SIDES = np.c_[1 - P, P]
ROWS = pl.DataFrame({"label": Y, "guess": GUESS, "p0": 1 - P, "p1": P}).with_row_index("key", 900)
MANUAL = (
    (ROOT / "docs/inputs.md").read_text("utf-8").partition("## What other tools write")[2].partition("\n## ")[0]
)
COMMANDS = dict(re.findall(r"^\| (.*?) \| `(.*)` \|$", MANUAL, re.MULTILINE))


def pairs(name, number):
    return pl.concat_list(pl.struct(pl.lit(str(c)).alias(name), pl.col(f"p{c}").alias(number)) for c in (0, 1))


@pytest.fixture
def files():
    shuffled = ROWS.sample(fraction=1, shuffle=True, seed=0)
    ROWS.select("label").write_csv("truth.csv")
    shuffled.select(PassengerId="key", Target="guess").vstack(
        pl.DataFrame({"PassengerId": [1], "Target": [0]}, {"PassengerId": pl.UInt32, "Target": pl.Int64})
    ).write_csv("submission.csv")
    write(
        "solution.csv",
        ROWS.select(PassengerId="key", Target="label", Usage=pl.lit("Private")).write_csv()
        + "1,1,Public\n2,0,Ignored\n",
    )
    ROWS.select("p0", "p1", predict="guess", petal=pl.col("key") / 1000).write_csv("h2o.csv")
    ROWS.select(churn="label", prediction_label="guess", prediction_score=pl.max_horizontal("p0", "p1")).write_csv(
        "pycaret.csv"
    )
    ROWS.select(
        pred="guess", obs="label", rowIndex="key", Resample=pl.lit("Fold1"), **{"0": "p0", "1": "p1"}
    ).write_csv("caret.csv")
    ROWS.select(truth="label", **{".pred_class": "guess", ".pred_0": "p0", ".pred_1": "p1"}).write_csv(
        "tidymodels.csv"
    )
    is_sparse = pl.col("key") % 2 == 0
    vector = {
        "type": (~is_sparse).cast(int),
        "size": pl.when(is_sparse).then(2),
        "indices": pl.when(is_sparse).then(pl.lit([0, 1])),
        "values": pl.concat_list("p0", "p1"),
    }
    ROWS.select("label", prediction=pl.col("guess").cast(float), probability=pl.struct(**vector)).write_parquet(
        "spark.parquet"
    )
    ROWS.select(kind="label", predicted_kind="guess", predicted_kind_probs=pairs("label", "prob")).write_ndjson(
        "bqml.jsonl"
    )
    ROWS.select("label", scores=pl.struct(**{"1": "p1", "0": "p0"})).write_ndjson("map.jsonl")
    best_first = (
        pl.when(pl.col("guess") == 1)
        .then(pairs("label", "score").list.reverse())
        .otherwise(pairs("label", "score"))
    )
    ROWS.select("label", output=best_first).write_ndjson("pipeline.jsonl")
    ROWS.select("p1").write_csv("scores.csv.out", include_header=False)
    ROWS.select("p0", "p1").write_csv("test_results.tsv", include_header=False, separator="\t")
    ROWS.select("label", decision=900 * (pl.col("p1") - 0.5)).write_csv("svm.csv")
    ROWS.select(intent="label", intent_prediction=pl.struct(name="guess", confidence="p1")).write_json(
        "intents.json"
    )
    body = pl.struct(
        body=pl.struct(choices=pl.concat_list(pl.struct(message=pl.struct(content=pl.col("guess").cast(str)))))
    )
    shuffled.select(id=pl.format("req{}", "key"), custom_id="key", response=body).write_ndjson("batch.jsonl")
    ROWS.select("label", custom_id="key").write_csv("answers.csv")
    np.save("y_pred.npy", GUESS), np.save("y_true.npy", Y), np.savez("run.npz", y_true=Y, proba=BOTH_SIDES)
    np.savetxt("both.txt", np.c_[Y, GUESS])
    write(
        "fasttext.txt",
        "".join(f"__label__{guess} {max(both)}\n" for guess, both in zip(GUESS, BOTH_SIDES, strict=True)),
    )


@pytest.mark.parametrize("tool", COMMANDS)
def test_the_manuals_command_for_a_tool(tool, files, cli):
    done = cli("score", *shlex.split(COMMANDS[tool]), "--json", "result.json")
    assert (done.code, "Read as: label = " in done.text) == (0, True), done.text
    scores = json.loads(Path("result.json").read_text())["scores"]["macro"]
    assert scores["f1"] == pytest.approx(sk.f1_score(Y, GUESS, average="macro"))
    assert "columns." not in COMMANDS[tool] or scores["roc_auc"] == pytest.approx(sk.roc_auc_score(Y, P))


def test_the_models_own_decisions_count_unless_a_threshold_is_set():
    rows, score = (
        ROWS.select("label", "p1", predict=(pl.col("p1") > 0.9).cast(int)),
        {"column": "p1", "positive": 1},
    )
    own, cut = (
        tailcheck.score(rows, overrides={"columns.score": score | more}) for more in ({}, {"threshold": 0.5})
    )
    assert (own.read_as["prediction"], own.scores.accuracy) == ("predict", ((P > 0.9) == Y).mean())
    assert (cut.read_as["prediction"], cut.scores.accuracy) == (
        "1 for a score of 0.5 or more",
        (GUESS == Y).mean(),
    )


@pytest.mark.parametrize(
    ("rows", "columns", "says"),
    [
        (ROWS.select("label", prediction="guess", p0="p1", p1="p0"), {"probabilities": "p{class}"}, "contradict"),
        (
            ROWS.select("label", prediction="guess", p=pl.max_horizontal("p0", "p1")),
            {"score": {"column": "p", "positive": 1}},
            "confidence",
        ),
        (
            ROWS.select("label", p=pl.Series([-3.9, 2.4] * 40)),
            {"score": {"column": "p", "positive": 1}},
            "from -3.9 to 2.4",
        ),
        (ROWS.select("label", prediction=pl.struct(name="guess")), {}, "prediction.name"),
        (table("0>0*9 1>1*9 NA>NA"), {}, "labels.unlabelled"),
        (table("0>0*9 1>1*9 -100>1"), {}, "labels.unlabelled"),
        (ROWS, {"prediction": {"sql": "(select max(label) from read_csv('p.csv'))"}}, "subquery"),
        (ROWS, {"prediction": {"sql": "max(label)"}}, "one row only"),
        (ROWS, {"prediction": {"sql": "gues + 1"}}, '"gues"'),
    ],
)
def test_what_would_be_misread_is_invalid(rows, columns, says):
    result = gate(rows, columns=columns, gate=ANY)
    assert (result.verdict, says in result.explanation()) == ("invalid", True), result


def test_a_prediction_on_a_row_that_is_left_out_is_not_a_stray():
    result = gate("0>0*9 1>1*9 NA>NA NA>", labels={"unlabelled": "NA"}, gate=ANY)
    assert (result.passed, found(result, "warn"), list(by_class(result))) == (True, set(), ["0", "1"])


def test_a_misspelt_label_is_the_datas_fault():
    result = gate(
        "arrival>arrival*40 arival>arrival b>b*40", data={"train": training("arrival*80 b*80")}, gate=ANY
    )
    assert (found(result), 'looks like "arrival"' in result.explanation()) == ({"labels.unknown"}, True)


def test_classes_in_another_order_are_pointed_out_and_init_refuses_them(cli):
    table("0>1*9 1>2*9 2>0*8 2>2").write_csv("p.csv")
    assert found(tailcheck.score("p.csv"), "warn") == {"labels.unknown"}
    assert (cli("init", "p.csv").code, Path("tailcheck.toml").exists()) == (2, False)


def test_tables_pair_by_position_only_if_what_they_share_agrees():
    rows = ROWS.with_columns(shop=pl.col("key") % 7)
    rows.select("shop", "label").write_csv("t.csv")
    assert (
        gate(rows.select("shop", prediction="guess"), data={"truth": "t.csv"}, gate=ANY).read_as["join"]
        == "by position"
    )
    assert found(gate(rows.select("shop", prediction="guess").reverse(), data={"truth": "t.csv"}, gate=ANY)) == {
        "ids.matched"
    }


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "sql"])
def test_expressions_give_the_same_from_every_source_and_are_not_applied_twice(form):
    rows = ROWS.with_columns(amount=pl.col("key") - 895, limit=pl.lit(40), id="key")
    if form == "sql":
        with closing(sqlite3.connect("p.db")) as database:
            rows.to_pandas().to_sql("p", database)
    else:
        getattr(rows, f"write_{form}")("p")
    size = {"name": "size", "sql": "case when amount < \"limit\" then 'small' else 'large' end"}
    config = {
        "data": {
            "predictions": {"url": "sqlite:///p.db", "query": "select * from p"} if form == "sql" else "p",
            "where": "amount >= 10",
        },
        "columns": {
            "label": {"sql": "1 - label"},
            "prediction": {"sql": "case when p0 > p1 then 1 else 0 end"},
            "slices": [size],
        },
        "regression": {},
    }
    promoted(config)
    result = tailcheck.check(config)
    assert (result.passed, result.comparison.change, result.left_out) == (True, 0, {"outside data.where": 5})
    assert result.scores.accuracy == (GUESS == Y)[5:].mean()
    assert {part.slice: part.rows for part in result.slices} == {"size=small": 30, "size=large": 45}


def test_multi_label_scores_equal_scikit_learn():
    truth, scores = np.c_[Y, Y[::-1]], np.c_[P, P[::-1] ** 2]
    rows = pl.DataFrame(np.c_[truth, scores], ["is_a", "is_b", "p_a", "p_b"])
    result = tailcheck.score(
        rows, label="is_{class}", overrides={"columns": {"probabilities": "p_{class}", "threshold": 0.3}}
    )
    expected = (
        sk.f1_score(truth, scores >= 0.3, average="macro"),
        sk.roc_auc_score(truth, scores),
        sk.average_precision_score(truth, scores),
    )
    macro = result.scores.macro
    assert ((macro.f1, macro.roc_auc, macro.average_precision), result.scores.log_loss) == (
        pytest.approx(expected),
        None,
    )


def test_an_array_of_objects_is_never_unpickled():
    np.save("p.npy", np.array([{"a": 1}], dtype=object))
    assert "Python objects" in gate("p.npy", gate=ANY).explanation()


def test_arrows_and_pandas_own_types_are_read():
    import pandas as pd
    import pyarrow
    import pyarrow.parquet

    frame = pd.DataFrame(
        {
            "prediction": [True, True],
            "month": pd.period_range("2020-01", periods=2, freq="M"),
            "band": pd.arrays.IntervalArray.from_breaks([0, 1, 2]),
        }
    )
    rows = pyarrow.table(frame).append_column(
        "label", pyarrow.ExtensionArray.from_storage(pyarrow.bool8(), pyarrow.array([1, 0], "int8"))
    )
    pyarrow.parquet.write_table(
        rows.append_column("unused", pyarrow.array([0, 0], pyarrow.timestamp("us", "+05:30"))), "p.parquet"
    )
    result = tailcheck.score("p.parquet", overrides={"columns.slices": ["month", "band"]})
    assert (result.scores.accuracy, {part.slice for part in result.slices}) == (
        0.5,
        {"month=2020-01", "month=2020-02", "band=(0, 1]", "band=(1, 2]"},
    )


def test_a_workbook_keeps_its_digits_and_names_a_row_of_errors():
    import xlsxwriter

    for name, rows in (("exact", [[0, 0.4999999999], [1, 0.9]]), ("errors", [[0, 0.1], None, [1, 0.9]])):
        with xlsxwriter.Workbook(f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([["label", "p"], *rows]):
                sheet.write_row(at, 0, row) if row else sheet.write_formula(at, 0, "=NA()", None, "#N/A")
    score = {"score": {"column": "p", "positive": 1}}
    assert gate("exact.xlsx", columns=score, gate=ANY).scores.accuracy == 1
    assert "#N/A in row 3" in gate("errors.xlsx", columns=score, gate=ANY).explanation()


def test_one_stray_byte_among_utf_8_lines_is_named_by_its_line():
    Path("p.csv").write_bytes(
        ("label,prediction\n" + "Gebühr,Gebühr\n" * 9000).encode() + "Gebühr,b\n".encode("cp1252")
    )
    assert "on line 9,002" in gate("p.csv", gate=ANY).explanation()


def test_a_long_name_in_another_script_suits_the_store_and_mlflow():
    name = "классификатор обращений в службу поддержки клиентов"
    result = tailcheck.check(
        {"name": name, "gate": ANY},
        predictions=pl.DataFrame({"label": [name, "x" * 400], "prediction": [name, "x" * 400]}),
    )
    assert (result.passed, f"recall/{name}" in result.metrics(), max(map(len, result.metrics())) <= 250) == (
        True,
        True,
        True,
    )
