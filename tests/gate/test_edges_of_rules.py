"""Each rule on both sides of its edge."""

import polars as pl
import pytest

from making import ANY, found, gate, table, training
from tailcheck.metrics.changes import Drop, Paired

LOOSE = {"macro_f1_drop": 0.9}
SLICED = ("region", "label", "prediction")


@pytest.mark.parametrize(
    ("sets", "error", "doubt", "status"),
    [
        (False, 0.042, 0, "fail"),
        (False, 0.043, 0, "warn"),
        (True, 0.040, 0, "fail"),
        (True, 0.041, 0, "warn"),
        (False, 0.042, 0.01, "warn"),
    ],
)
def test_a_macro_drop_must_clear_its_standard_errors_and_the_doubt(sets, error, doubt, status, monkeypatch):
    monkeypatch.setattr(Paired, "drop", lambda *arguments: Drop(0.9, 0.8, error, doubt))
    rows = table("a>a*5 b>b*5")
    rows = rows.with_columns(pl.concat_list("label"), pl.concat_list("prediction")) if sets else rows
    assert found(gate(rows, rows), status) == {"regression.macro_f1"}


@pytest.mark.parametrize(("alarms", "warns"), [(11, False), (12, True)])
def test_precision_warns_past_a_fall_of_a_tenth(alarms, warns):
    result = gate(f"c>c*100 a>c*{alarms} a>a*{500 - alarms}", "c>c*100 a>a*500", regression=LOOSE)
    assert found(result, "warn") == ({"regression.precision:c"} if warns else set())


def test_plain_tolerances_judge_precision_only_where_one_is_stated():
    rules = {"statistical": False, **LOOSE}
    assert found(gate("c>c*10 a>c*3 a>a*497", "c>c*10 a>a*500", regression=rules), "warn") == set()


def test_an_excluded_class_cannot_regress():
    result = gate("a>a*50 b>b*50 O>a*30 O>O", "a>a*50 b>b*50 O>O*31", labels={"exclude": ["O"]}, regression=LOOSE)
    assert (result.verdict, [change.label for change in result.comparison.classes]) == ("passed", ["a", "b"])


def test_a_class_that_only_one_table_has_is_not_compared():
    result = gate("a>a*50 b>b*50 new>new*3", "a>a*50 b>b*50 old>old*3", regression={"paired": False})
    assert (result.verdict, [change.label for change in result.comparison.classes]) == ("passed", ["a", "b"])


def test_a_warning_about_the_baseline_does_not_stop_the_comparison():
    assert "regression.collapse:b" in found(gate("a>a*50 b>a*50", "a>a*50 b>b*49 b>stray"))


def test_tables_whose_shared_rows_are_all_excluded_are_invalid():
    before, after = (
        table(f"O>O*200 {cells}", ids=None).with_columns(
            id=pl.int_range(pl.len()) + pl.when(pl.col("label") == "O").then(0).otherwise(shift)
        )
        for cells, shift in (("a>a*2 b>b*2", 0), ("a>b*2 b>a*2", 50))
    )
    assert found(gate(after, before, labels={"exclude": ["O"]}, regression={"max_lost": 1})) == {
        "baseline.classes"
    }


@pytest.mark.parametrize(("hits", "verdict"), [(3, "invalid"), (4, "passed")])
def test_collapse_alone_is_a_rule_only_where_a_class_could_collapse(hits, verdict):
    cells = f"a>a*{hits} b>b*{hits}"
    off = {f"regression.{rule}": "off" for rule in ("macro_f1", "recall", "precision")}
    assert gate(cells, cells, severity=off).verdict == verdict


def test_a_slice_that_is_new_or_weighs_nothing_is_not_compared():
    before = table("en>a>a*50 en>b>b*50 de>a>a*20 fr>a>a*20", columns=SLICED).with_columns(
        w=(pl.col("region") != "fr").cast(int)
    )
    after = table("en>a>a*50 en>b>b*50 de>a>b*20 fr>a>a*20 it>a>a*9", columns=SLICED).with_columns(
        w=(pl.col("region") != "de").cast(int)
    )
    assert gate(after, before, columns={"slices": ["region"], "weight": "w"}, regression={"paired": False}).passed


def test_a_baseline_may_predict_a_class_that_only_training_has():
    data, warn = {"train": training("a*200 b*200 c*3")}, {"split.*": "warn"}
    assert gate("a>a*50 b>b*50", "a>a*50 b>b*40 b>c*10", data=data, severity=warn).passed


def test_an_excluded_class_is_not_missed():
    result = gate("a>a*50 b>b*50", "a>a*50 b>b*50 O>O*50", labels={"exclude": ["O"]}, regression={"paired": False})
    assert "2 classes can be compared." in [check.message for check in result.checks]


@pytest.mark.parametrize(("scale", "fails"), [(5, True), (4, False)])
def test_a_class_is_due_in_proportion_to_the_candidates_size(scale, fails):
    result = gate(f"a>a*{50 * scale} b>b*{50 * scale}", "a>a*50 b>b*50 c>c", regression={"paired": False})
    assert ("baseline.classes:c" in found(result)) == fails


@pytest.mark.parametrize(
    ("before", "after", "fails"),
    [
        ("c>c*10", "a>a*5 c>c*5", True),
        ("c>c*9", "a>a*5 c>c*4", False),
        ("a>a*5 c>c*5", "c>c*10", True),
        ("a>a*5 c>c*4", "c>c*9", False),
        ("a>a*10", "c>c*10", False),
    ],
)
def test_half_of_a_class_of_ten_relabelled_is_damage_unless_the_class_is_new(before, after, fails):
    assert ("half or more" in gate(f"a>a*300 b>b*300 {after}", f"a>a*300 b>b*300 {before}").explanation()) == fails


@pytest.mark.parametrize(("rows", "status"), [(10, "pass"), (8, "pass"), (12, "pass"), (7, "warn"), (13, "warn")])
def test_two_rows_off_a_stated_share_is_rounding(rows, status):
    result = gate(f"a>a*{100 - rows} b>b*{rows}", split={"shares": {"a": 0.9, "b": 0.1}}, gate=ANY)
    assert {check.status for check in result.checks if check.id == "split.stratified"} == {status}


@pytest.mark.parametrize(("rows", "status"), [(40, "pass"), (39, "warn"), (62, "pass"), (63, "warn")])
def test_a_share_at_its_tolerance_is_even(rows, status):
    split = {"shares": {"a": 0.95, "b": 0.05}, "tolerance": 0.25}
    result = gate(f"a>a*{1000 - rows} b>b*{rows}", split=split, gate=ANY)
    assert {check.status for check in result.checks if check.id == "split.stratified"} == {status}


@pytest.mark.parametrize(("rows", "status"), [(27, "fail"), (28, "warn")])
def test_chance_stops_explaining_a_share_at_one_percent_over_all_classes(rows, status):
    result = gate(f"a>a*{1000 - rows} b>b*{rows}", split={"shares": {"a": 0.95, "b": 0.05}}, gate=ANY)
    assert found(result, status) == {"split.stratified:b"}


def test_a_share_exactly_at_the_upper_tolerance_is_even():
    split = {"shares": {"a": 0.96, "b": 0.04}, "tolerance": 0.25}
    assert found(gate("a>a*950 b>b*50", split=split, gate=ANY), "warn") == set()


def test_a_rare_floor_is_not_called_met_beside_a_failure():
    result = gate("a>a*600 b>a*400 z>z", gate={"rare_recall": 0.5})
    assert [check.status for check in result.checks if check.id == "gate.rare_recall"] == ["fail"]


@pytest.mark.parametrize(("share", "faults"), [(0.49, set()), (0.47, {"config.valid"})])
def test_stated_shares_may_miss_one_only_by_rounding(share, faults):
    assert found(gate("a>a*50 b>b*50", split={"shares": {"a": 0.5, "b": share}}, gate=ANY)) == faults


@pytest.mark.parametrize("weight", [1e-3, 1, 1e3])
@pytest.mark.parametrize("cells", ["a>a*54 a>b*6 b>b*36 b>a*4", "a>a*81 a>b*9 b>b*9 b>a"])
def test_another_class_mix_is_no_change_at_any_scale_of_the_weights(weight, cells):
    after, before = (table(rows).with_columns(w=pl.lit(weight)) for rows in (cells, "a>a*45 a>b*5 b>b*45 b>a*5"))
    result = gate(after, before, columns={"weight": "w"}, regression={"paired": False})
    assert result.comparison.change == pytest.approx(0)


def test_unlabelled_sets_are_not_taken_for_repeated_members():
    assert gate("a|b>a|b b>b ->a*5", labels={"separator": "|", "unlabelled": "-"}, gate=ANY).passed


def test_accuracy_is_judged_and_macro_f1_undefined_when_every_class_is_excluded():
    result = gate("a>a b>b", labels={"exclude": ["a", "b"]}, gate={"accuracy": 0.5, "macro_f1": 0.5})
    assert found(result) == {"gate.macro_f1"}


def test_a_probability_of_one_falls_in_the_last_bin_of_calibration():
    rows = table("a>a b>b").with_columns(p=pl.Series([0.99, 1.0]))
    result = gate(rows, columns={"score": {"column": "p", "positive": "b"}}, gate=ANY)
    assert [part.rows for part in result.calibration] == [2]
