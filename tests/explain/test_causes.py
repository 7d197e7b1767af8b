"""Where the damage lies, the rows that show it, and one finding for each thing that is wrong."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tailcheck
from making import gate, table, write
from tailcheck.explain import causes
from tailcheck.explain.search import Search

RANDOM, ROWS = np.random.default_rng(0), 6000
OLD = pl.DataFrame(
    {
        "id": range(ROWS),
        "label": RANDOM.choice(["a", "b", "c"], ROWS),
        "app": RANDOM.choice(["web", "ios", "it's"], ROWS),
        "the country": RANDOM.choice(["DE", "FR", "US", ""], ROWS),
        "amount": RANDOM.lognormal(4, 1, ROWS).round(2),
        "order": RANDOM.integers(0, 6, ROWS),
        "new": RANDOM.random(ROWS) < 0.2,
        "email": [f"person{at % 200}@example.com" for at in range(ROWS)],
        "text": [
            f"my {word} is {at}" for at, word in enumerate(RANDOM.choice(["card", "PIN", "app", "fee"], ROWS))
        ],
    }
).with_columns(prediction="label", ts=pl.datetime(2026, 1, 1, time_zone="UTC") + pl.duration(minutes="id"))


def broken(where, rows=OLD):
    return rows.with_columns(
        prediction=pl.when(where)
        .then(pl.col("label").replace({"a": "b", "b": "c", "c": "a"}))
        .otherwise("prediction")
    )


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("where", "columns"),
    [
        (pl.col("app") == "it's", ["app"]),
        (pl.col("the country") == "", ["the country"]),
        (pl.col("amount") > 100, ["amount"]),
        (pl.col("order") == 3, ["order"]),
        (pl.col("new"), ["new"]),
        (pl.col("ts") > datetime.datetime(2026, 1, 4, tzinfo=datetime.UTC), ["ts"]),
        (pl.col("text").str.contains("PIN"), ["text"]),
        ((pl.col("amount") < 50) & (pl.col("app") == "web"), ["amount", "app"]),
    ],
)
def test_a_planted_cause_comes_alone_and_its_where_selects_its_rows(where, columns, kind):
    getattr(broken(where), f"write_{kind}")(path := f"new.{kind}")
    [cause] = tailcheck.compare(OLD, path, overrides={"columns.show": ["text"]}).causes
    assert (cause.columns, cause.errors / cause.all_errors > 0.93) == (columns, True)
    assert tailcheck.score(path, overrides={"data.where": cause.where}).rows == cause.rows


def test_a_column_that_follows_the_class_is_not_blamed():
    rows = OLD.with_columns(team=pl.col("label").str.to_uppercase())
    result = tailcheck.compare(rows, broken((pl.col("label") == "a") & (pl.col("id").hash(1) % 2 == 0), rows))
    assert (result.verdict, result.causes, result.notes) == ("blocked", [], [])


def test_no_individual_is_named_and_no_text_is_shown_by_default():
    result = tailcheck.compare(
        OLD, broken(pl.col("email").str.contains("person1[0-9]@") | pl.col("text").str.contains("PIN"))
    )
    assert (
        len(result.examples["a"]),
        "person" in result.model_dump_json(),
        "PIN" in result.model_dump_json(),
    ) == (3, False, False)


def test_a_table_that_is_spooled_to_disk_gives_the_same_causes(monkeypatch):
    expected = tailcheck.compare(OLD, broken(pl.col("app") == "web")).causes
    monkeypatch.setattr(causes, "BYTES_IN_MEMORY", 0)
    assert tailcheck.compare(OLD, broken(pl.col("app") == "web")).causes == expected != []


def test_the_verdict_stands_if_the_search_fails(monkeypatch):
    monkeypatch.setattr(Search, "causes", lambda self: 1 / 0)
    result = tailcheck.compare(OLD, broken(pl.col("app") == "web"))
    assert (result.verdict, "search for causes" in result.notes[-1]) == ("blocked", True)


def test_a_slice_is_in_the_headline_only_if_the_damage_is_its_own():
    def headline(column):
        return tailcheck.compare(
            OLD, broken(pl.col("app") == "web"), overrides={"columns.slices": [column]}
        ).headline()

    assert ("country" in headline("the country"), "app=web" in headline("app")) == (False, True)


def test_examples_have_both_predictions_and_the_shown_column(cli):
    OLD.write_csv("old.csv")
    broken(pl.col("app") == "web").write_csv("new.csv")
    done = cli("compare", "old.csv", "new.csv", "--show", "text", "--json", "r.json")
    example = tailcheck.Result.model_validate_json(Path("r.json").read_text()).causes[0].examples[0]
    row = OLD.row(int(example.id), named=True)
    assert (example.baseline_prediction, example.shown, row["app"]) == (row["label"], {"text": row["text"]}, "web")
    assert ("100% of the lost rows have app = 'web'" in done.text, "not proof" in done.text) == (True, True)


def test_it_says_what_else_differs_from_the_baseline_run():
    write("tailcheck.toml", "gate.macro_f1 = 0.5")
    tailcheck.check(predictions=OLD, tags={"model": "v1"}, promote=True)
    result = tailcheck.check(
        predictions=broken(pl.col("new")), tags={"model": "v2"}, overrides={"gate.macro_f1": 0.6}
    )
    assert result.differences == ["tag model: v1 → v2", "gate.macro_f1: 0.5 → 0.6"]


def test_a_lost_class_is_one_finding_in_words():
    result = gate(table("0>0*200 1>0*12"), table("0>0*200 1>1*12"), gate={"rare_recall": 0.5}, regression={})
    first = result.findings()[0]
    assert (
        first.message.startswith("class 1: found in none"),
        len(first.ids),
        "class 0 (12)" in first.remedy,
    ) == (True, 3, True)
    assert result.headline().startswith("BLOCKED model: no longer found (class 1)")


@pytest.mark.parametrize("shape", ["secret{}@example.com", "my secret number is {} as you know"])
def test_a_few_addresses_or_sentences_are_named_only_if_shown(shape):
    old = OLD.with_columns(note=pl.format(shape, pl.col("id") % 7))
    new = broken(pl.col("id") % 7 == 3, old)
    assert "secret" not in tailcheck.compare(old, new).model_dump_json()
    assert tailcheck.compare(old, new, overrides={"columns.show": ["note"]}).causes[0].columns == ["note"]
