"""Text has no types, so an expression takes them from how it uses each column."""

import json

import polars as pl
import pytest

import tailcheck
from making import found

ROWS = "label,prediction,v,f,day\na,a,NA,True,2024-01-09\na,a,0,TRUE,2024-01-09\nb,b,1.0,False,2024-01-10\na,b,2,FALSE,2024-01-11\nb,a,3,NA,2024-01-12\nb,a,40,false,2024-01-12\n"


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("v < 10", 4),
        ("v < 3.5", 4),
        ("v = 1", 1),
        ("v in (1, 2)", 2),
        ("v between 2 and 10", 2),
        ("f != true", 3),
        ("f is not true", 4),
        ("f = true or v = 1", 3),
        ("not f", 3),
        ("f", 2),
        ("day >= date '2024-01-10'", 4),
        ("day >= '2024-01-10'", 4),
        ("substr(day, 9, 2) = '12'", 2),
    ],
)
def test_where_keeps_the_rows_that_a_database_would(tmp_path, where, rows):
    (tmp_path / "p.csv").write_text(ROWS)
    assert tailcheck.score(tmp_path / "p.csv", overrides={"data.where": where}).rows == rows


@pytest.mark.filterwarnings("ignore:INVALID")
def test_a_word_among_numbers_stops_the_run_wherever_it_stands(tmp_path):
    (tmp_path / "p.csv").write_text(ROWS.replace("a,a,NA", "a,a,many"))
    assert found(tailcheck.score(tmp_path / "p.csv", overrides={"data.where": "v < 10"})) == {"values.valid"}


def test_a_path_enters_json_that_is_text_within_json(tmp_path):
    lines = [json.dumps({"label": name, "o": {"t": json.dumps({"k": name})}}) for name in "ab"]
    (tmp_path / "p.jsonl").write_text("\n".join(lines))
    assert tailcheck.score(tmp_path / "p.jsonl", prediction="o.t.k").scores.accuracy == 1


@pytest.mark.filterwarnings("ignore:INVALID")
def test_an_index_in_two_orders_is_not_joined_by_position(tmp_path):
    (tmp_path / "p.csv").write_text(",prediction\n1,b\n0,a\n")
    (tmp_path / "t.csv").write_text(",label\n0,a\n1,b\n")
    assert found(tailcheck.score(tmp_path / "p.csv", truth=tmp_path / "t.csv")) == {"ids.matched"}
    assert (
        tailcheck.score(tmp_path / "p.csv", truth=tmp_path / "t.csv", overrides={"columns.id": 1}).scores.accuracy
        == 1
    )


@pytest.mark.filterwarnings("ignore:INVALID")
def test_ranked_scores_are_read_with_their_names_and_refused_without():
    names = [["a", "b", "c"], ["b", "c", "a"], ["c", "a", "b"]] * 10
    answers = [
        {"displayNames": own, "confidences": [0.8 + at / 1000, 0.15 - at / 1000, 0.05]}
        for at, own in enumerate(names)
    ]
    rows = pl.DataFrame({"label": [own[0] for own in names], "out": answers})
    assert tailcheck.score(rows, overrides={"columns.probabilities": "out"}).scores.accuracy == 1
    alone = {"columns.probabilities": "out.confidences", "labels.classes": ["a", "b", "c"]}
    assert found(tailcheck.score(rows, overrides=alone)) == {"table.columns"}
