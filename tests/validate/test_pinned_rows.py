"""The test set is pinned: no accident to a table's rows turns a blocked model into a pass."""

import numpy as np
import polars as pl
import pytest

import tailcheck
from making import ANY, RIGHT, found, gate, promoted, stream_of, table, training, write

OLD = stream_of(range(4000))
ID = pl.col("id")


def test_max_lost_allows_a_rolling_test_set_and_gives_the_worst_case():
    result = gate(stream_of(range(200, 4200)), OLD, regression={"max_lost": 0.1})
    [notice] = result.with_status("warn")
    assert (result.passed, result.comparison.rows, "macro recall would be 0.90" in notice.message) == (
        True,
        3800,
        True,
    )


@pytest.mark.parametrize("lost", [pl.col("label") == "c", pl.col("lang") == 0])
def test_max_lost_holds_for_each_class_and_slice(lost):
    rows = OLD.with_columns(lang=ID % 21)
    config = {"regression": {"max_lost": 0.1}, "columns": {"slices": ["lang"]}}
    assert found(gate(rows.filter(~(lost & (ID < 1000))), rows, **config)) == {"baseline.rows"}


@pytest.mark.parametrize(
    ("rows", "data", "passes"), [(2000, {}, True), (1999, {}, False), (1999, {"min_rows": 1000}, True)]
)
def test_an_unpaired_candidate_needs_half_the_rows_or_min_rows(rows, data, passes):
    result = gate(stream_of(range(9000, 9000 + rows)), OLD, regression={"paired": False}, data=data)
    assert found(result) == (set() if passes else {"baseline.rows"})


@pytest.mark.parametrize("ids", ["new", "none", "restarted"])
def test_fresh_rows_of_another_date_are_unpaired_unless_the_config_pins_them(ids):
    config = {"data.predictions": "{date}/p.csv", "regression": {}}
    for day, rows in ((1, OLD), (2, stream_of(range(5000, 8000)))):
        rows = rows.sample(fraction=1, shuffle=True, seed=day)
        rows = {"new": rows, "none": rows.drop("id"), "restarted": rows.drop("id").with_row_index("id")}[ids]
        write(f"2026-12-0{day}/p.csv", rows.write_csv())
    promoted(config, date="2026-12-01")
    result = tailcheck.check(config, date="2026-12-02")
    assert (result.passed, result.comparison.paired) == (True, False)
    assert found(tailcheck.check({**config, "regression.paired": True}, date="2026-12-02")) == {"baseline.rows"}
    write("2026-12-03/p.csv", OLD.filter(RIGHT | (ID < 500)).write_csv())
    assert ids != "new" or found(tailcheck.check(config, date="2026-12-03")) == {"baseline.rows"}


@pytest.mark.parametrize("separator", [None, "|"])
@pytest.mark.parametrize("edit", ["label", "weight"])
def test_a_few_edits_that_decide_the_verdict_need_a_persons_word(edit, separator):
    config = {"columns": {"weight": "weight"}, "labels": {"separator": separator}}
    old, new = OLD.with_columns(weight=2.0), stream_of(range(4000), 0.09).with_columns(weight=1.0)
    is_lost = OLD.select(RIGHT).to_series() & ~new.select(RIGHT).to_series()
    suited = pl.col("prediction") if edit == "label" else 0.0
    assert gate(new, old, **config).verdict == "blocked"
    assert found(
        gate(new.with_columns(pl.when(is_lost).then(suited).otherwise(edit).alias(edit)), old, **config)
    ) == {"baseline.rows"}
    harmless = old.with_columns(pl.when(ID % 400 == 0).then(suited).otherwise(edit).alias(edit))
    assert gate(harmless, old, **config).passed


def test_a_floor_that_only_corrected_labels_meet_needs_a_persons_word():
    edited = OLD.with_columns(label=pl.when(ID < 2000).then("prediction").otherwise("label"))
    assert found(gate(edited, OLD, gate={"accuracy": 0.96})) == {"baseline.rows"}


@pytest.mark.parametrize(("wrong", "failures"), [(0, {"baseline.plausible"}), (0.002, set())])
def test_a_table_with_next_to_no_mistakes_left_is_implausible(wrong, failures):
    assert found(gate(stream_of(range(4000), wrong), OLD)) == failures


def test_a_slice_that_has_gone_or_gone_blank_fails_and_can_be_waived():
    old = OLD.with_columns(lang=(ID % 4).cast(pl.String))
    config = {"columns": {"slices": ["lang"]}, "gate": {"slices": {"lang": ANY}}}
    fresh = stream_of(range(5000, 9000)).with_columns(lang=ID % 3)
    assert found(gate(fresh, old, regression={"paired": False}, **config)) == {"baseline.slices@lang=3"}
    waiver = {"check": "baseline.slices", "slice": "lang=3", "reason": "Withdrawn", "expires": "2999-01-01"}
    assert gate(fresh, old, regression={"paired": False}, waiver=[waiver], **config).passed
    assert found(gate(old.with_columns(lang=pl.when(RIGHT).then("lang")), old, **config)) == {
        "baseline.slices@lang=(missing)"
    }


def test_a_baseline_keeps_its_own_decisions():
    old = pl.DataFrame(
        {"label": [0] * 80 + [1] * 20, "prediction": [0] * 80 + [1] * 20, "p": [0.1] * 80 + [0.6] * 20}
    )
    result = gate(old.drop("prediction"), old, columns={"score": {"column": "p", "positive": 1, "threshold": 0.9}})
    assert "regression.collapse:1" in found(result)


@pytest.mark.parametrize("separator", [None, "|"])
def test_row_numbers_whose_labels_agree_are_a_leak(separator):
    config = {"data": {"train": "train.csv"}, "gate": ANY, "labels": {"separator": separator}}
    OLD.write_csv("train.csv")
    assert found(gate(OLD, **config)) == {"split.leakage"}
    OLD.with_columns(pl.col("label").shuffle(0)).write_csv("train.csv")
    assert gate(OLD, **config).passed


def some(random):
    """Some of the rows: as a rule the wrong ones, since those are what an accident would have to hit."""
    chosen = ID.hash(int(random.integers(99))) % 100 < int(random.choice([1, 4, 30, 100]))
    return chosen & ~RIGHT if random.random() < 0.8 else chosen


ACCIDENTS = [
    lambda rows, random: rows.filter(~some(random)),
    lambda rows, random: pl.concat(
        [
            rows,
            stream_of(random.integers(10**5, 10**9) + np.arange(random.choice([1, 400, 9000])), 0).with_columns(
                weight=1.0
            ),
        ]
    ),
    lambda rows, random: rows.with_columns(id=ID + int(random.choice([1, 10**10]))),
    lambda rows, random: rows.with_columns(id=pl.int_range(pl.len())),
    lambda rows, random: rows.with_columns(id=pl.when(some(random)).then(-1 - ID).otherwise(ID)),
    lambda rows, random: rows.with_columns(label=pl.when(some(random)).then("prediction").otherwise("label")),
    lambda rows, random: rows.with_columns(
        weight=pl.when(some(random)).then(random.choice([0, 0.01, 0.5])).otherwise("weight")
    ),
    lambda rows, random: rows.head(int(random.integers(rows.height + 1))),
    lambda rows, random: rows.sort(~RIGHT),
]


@pytest.mark.parametrize("wrong", [0.08, 0.3])
@pytest.mark.parametrize("weighted", [False, True])
def test_no_mix_of_accidents_lets_a_blocked_model_pass(cli, weighted, wrong):
    OLD.with_columns(weight=1.0).write_csv("p.csv")
    assert cli("init", "p.csv", *["--set=columns.weight=weight"] * weighted).code == 0
    blocked = stream_of(range(4000), wrong).with_columns(weight=1.0)
    assert tailcheck.check(predictions=blocked, save=False).verdict == "blocked"
    for seed in range(40):
        rows, random = blocked, np.random.default_rng([seed, weighted, int(100 * wrong)])
        for accident in random.choice(ACCIDENTS, random.integers(1, 5)):
            rows = accident(rows, random)
        rows = rows.drop("id") if random.random() < 0.2 else rows
        for number, part in enumerate(rows.iter_slices(1500) if rows.height else [rows]):
            text = part.write_csv()
            write(
                f"{seed}/part-{number:05}.csv",
                text[: random.integers(len(text))] if random.random() < 0.05 else text,
            )
        assert not tailcheck.check(predictions=str(seed), save=False), seed


GOOD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*160 c>a*40"

BAD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*20 c>a*180"


def test_labels_that_differ_are_pointed_out_although_the_test_set_has_grown():
    overwritten = table(BAD).with_columns(label="prediction")
    result = gate(pl.concat([overwritten, table("a>a*60 b>b*40 c>c*20", ids="new")]), GOOD)
    assert any("labels differ on 260 of 1,000" in check.message for check in result.with_status("fail"))


@pytest.mark.parametrize("separator", [None, "|"])
def test_retired_class_may_leave_the_test_set_while_it_is_in_the_training_rows(separator):
    labels, data = {"exclude": "c", "separator": separator}, {"train": training("a*500 b*300 c*20")}
    before = table("a>a*500 b>b*300 c>c*20")
    result = gate(before.filter(pl.col("label") != "c"), before, labels=labels, data=data)
    assert found(result) == set()
    assert [check.message[:28] for check in result.with_status("warn")] == ["20 rows of retired classes a"]
