import subprocess

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import StratifiedKFold, train_test_split

import tailcheck
from making import ANY, COMMAND, TICKETS, by_class, found, gate, long_tailed, table, training, write

SPLIT = ("split", "label", "prediction")


def scored(text, **settings):
    return tailcheck.check(
        {"gate": ANY, **settings}, predictions=write("p.csv", f"label,prediction\n{text}\n"), save=False
    )


@pytest.mark.parametrize(
    ("text", "classes", "accuracy"),
    [
        ("NA,NA\nNone,None\nno,no\nnull,NA", ["NA", "None", "no", "null"], 0.75),
        ("01,01\n1,1\n01,1\n1,1", ["01", "1"], 0.75),
        ("1.1,1.1\n1.10,1.1", ["1.1", "1.10"], 0.5),
        ("1,1.0\n2,2.0\n10,1.0\n1,1.0", ["1", "2", "10"], 0.75),
        ("1,1\n1.0,1", ["1", "1.0"], 0.5),
        ("True,TRUE\nFalse,false", ["false", "true"], 1),
        ("C,C\nc,c\nC,c\nc,c", ["C", "c"], 0.75),
        ("a,b\nb,a", ["a", "b"], 0),
    ],
)
def test_which_spellings_are_one_class(text, classes, accuracy):
    result = scored(text)
    assert (result.verdict, sorted(by_class(result)), result.scores.accuracy) == (
        "passed",
        sorted(classes),
        accuracy,
    )


def test_a_class_that_is_only_predicted_warns_and_counts_in_macro_f1():
    result = scored("a,a\na,a\nb,b\nb,c")
    assert (found(result, "warn"), result.scores.macro.f1) == ({"labels.unknown"}, pytest.approx(5 / 9))


def test_a_class_that_is_never_predicted_counts_in_macro_f1():
    result = scored("a,a\na,a\nb,b\nc,a")
    assert (result.scores.macro.f1, by_class(result)["c"].precision, by_class(result)["c"].f1) == (
        pytest.approx(0.6),
        None,
        0,
    )


def test_a_declared_class_that_never_occurs_is_listed_and_in_no_average():
    result = scored("a,a\nb,b", labels={"classes": ["b", "a", "c"]})
    assert ([(c.label, c.support) for c in result.classes], result.scores.macro.f1) == (
        [("b", 1), ("a", 1), ("c", 0)],
        1,
    )


@pytest.mark.parametrize(
    ("text", "settings", "check", "says"),
    [
        ("a,a\nb,b\nb,", {}, "labels.missing", "p.csv row 4"),
        ("a,a\nb,b\n ,b", {"labels.abstain": True}, "labels.missing", 'column "label" of p.csv'),
        ("billing,biling\nb,b", {"labels.classes": ["billing", "b"]}, "labels.unknown", 'Did you mean "billing"'),
        ("a,a\nb,b\nz,a", {"labels.classes": ["a", "b"], "labels.abstain": True}, "labels.unknown", '"z" (1 row)'),
        ("spam,Spam\nham,ham", {}, "labels.ambiguous", "letter case"),
        ("spam,Spam\nspam,spam\nham,ham", {"labels.abstain": True}, "labels.ambiguous", "letter case"),
        ("\"['a', 'b']\",\"['a']\"\n\"['a']\",\"['a']\"", {}, "labels.ambiguous", "labels.separator"),
        ("1,0.93\n0,0.12\n1,1\n0,0.4", {}, "labels.unknown", "probabilities"),
        ("cat,0\ndog,1", {}, "labels.unknown", "class numbers"),
        ("a,a\nb,b", {"gate.classes.bb.recall": 0.5}, "labels.unknown:bb", "gate.classes"),
        ("a,a\nb,b", {"rare.classes": ["z"]}, "labels.unknown:z", "rare.classes"),
        ("", {}, "table.rows", "no rows"),
        ("ok,ok\nok,ok", {}, "table.rows", "same label"),
        ("-,a\n-,b", {"labels.unlabelled": ["-"]}, "table.rows", "no labelled rows"),
        ("a,a\nb,b", {"data.min_rows": 3}, "table.rows", "data.min_rows"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_invalid(text, settings, check, says):
    result = scored(text, **settings)
    assert (result.verdict, check in found(result)) == ("invalid", True)
    assert says in result.explanation()


def test_exactly_min_rows_is_enough():
    assert scored("a,a\nb,b", **{"data.min_rows": 2}).passed


def test_one_class_can_be_scored_though_not_gated():
    assert tailcheck.score(["a"], ["a"]).scores.accuracy == 1


def test_with_training_rows_a_stray_prediction_fails():
    assert found(gate("a>a*5 b>b*4 b>z", data={"train": training("a*20 b*20")}, gate=ANY)) == {"labels.unknown"}


@pytest.mark.parametrize("value", ["False", "TRUE"])
def test_the_environment_cannot_turn_validation_off(value, monkeypatch):
    monkeypatch.setenv("PANDERA_VALIDATION_ENABLED", value)
    monkeypatch.setenv("PANDERA_VALIDATION_DEPTH", "SCHEMA_ONLY")
    table("a>a b>").write_csv("p.csv")
    assert subprocess.run([*COMMAND, "score", "p.csv"], capture_output=True, check=False).returncode == 2


def test_label_settings_merge_rename_and_leave_out():
    result = scored(
        "Spam,SPAM\nSpam,spam\nold,new\n-,new",
        labels={"ignore_case": True, "map": {"OLD": "new"}, "unlabelled": ["-"]},
    )
    assert (list(by_class(result)), result.scores.accuracy, result.left_out) == (
        ["Spam", "new"],
        1,
        {"unlabelled": 1},
    )


def test_empty_labels_can_be_left_out_on_request():
    assert scored("a,a\nb,b\n,a", labels={"unlabelled": [""]}).left_out == {"unlabelled": 1}


def test_declared_classes_may_differ_only_in_case():
    assert scored("C,c\nc,c", labels={"classes": ["C", "c"]}).scores.accuracy == 0.5


@pytest.mark.parametrize(
    "ids", [["x17", "x18", " x17"], [17, 18, 17], [17.0, 18.0, 17.0], ["x17", None, "x18"], [17, None, 18]]
)
def test_a_repeated_or_missing_id_is_named(ids):
    result = gate(table("a>a b>b a>a").with_columns(id=pl.Series(ids)), gate=ANY)
    assert (found(result), result.scores) == ({"ids.unique"}, None)
    assert ("no id on 1 row" if None in ids else '17" on 2 rows') in result.explanation()


def test_equal_hashes_are_not_taken_for_equal_ids(monkeypatch):
    monkeypatch.setattr("tailcheck.engine.unique._hashed", lambda ids: (ids.hash() % 3).to_frame())
    assert gate(TICKETS, gate=ANY).passed


@pytest.mark.parametrize("step", [1, 3, 9, 10**12], ids=["marked", "at the edge", "partly marked", "hashed"])
@pytest.mark.parametrize("repeated", [None, 0, 2500, 4999])
@pytest.mark.parametrize("paired", [False, True])
def test_a_repeat_is_found_however_far_apart_the_ids_lie(monkeypatch, step, repeated, paired):
    monkeypatch.setattr("tailcheck.rows.table.VALUES_PER_BATCH", 1)
    monkeypatch.setattr("tailcheck.engine.partitions.ROWS_PER_PARTITION", 700)
    monkeypatch.setattr("tailcheck.engine.partitions.BYTES_BEFORE_SPILLING", 1)
    rows = long_tailed(5000, 5).with_columns(id=pl.int_range(-7, 4993) * step)
    extra = rows.clear() if repeated is None else rows[repeated]
    result = gate(pl.concat([rows, extra]), rows if paired else None, gate=ANY)
    assert found(result) == (set() if repeated is None else {"ids.unique"})
    assert all(f'"{id_}" on 2 rows' in result.explanation() for id_ in extra["id"])


@pytest.mark.parametrize(
    "ids", [[2**63 - 1, 2**63 - 2, 0], [-(2**63), 1 - 2**63, 2 - 2**63], [2**63 - 1] * 2 + [0]]
)
def test_ids_at_the_ends_of_64_bits_are_told_apart(ids):
    assert gate(table("a>a b>b a>a").with_columns(id=pl.Series(ids)), gate=ANY).passed == (len(set(ids)) == 3)


def test_an_id_column_given_as_the_label_is_refused_early(monkeypatch):
    monkeypatch.setattr("tailcheck.count.parts.MOST_SPELLINGS", 100)
    result = gate(long_tailed(500, 5), columns={"label": "id"}, gate=ANY)
    assert (found(result), "over 100 distinct values" in result.explanation()) == ({"table.columns"}, True)


@pytest.mark.parametrize(
    ("column", "values", "says"),
    [
        ("count", [10, -5], "from -5"),
        ("count", [10, 2.5], "row 2"),
        ("weight", [1, float("nan")], "row 2"),
        ("weight", [1, float("inf")], "row 2"),
        ("weight", [1, -0.1], "row 2"),
        ("weight", [1, None], "row 2"),
        ("weight", [0, 0], "Every weight is zero"),
    ],
)
def test_a_bad_count_or_weight_is_invalid(column, values, says):
    rows = table("a>a b>b").with_columns(x=pl.Series(values, dtype=pl.Float64))
    result = gate(rows, columns={column: "x"}, gate=ANY)
    assert (found(result), says in result.explanation()) == ({"values.valid"}, True)


@pytest.mark.parametrize(
    ("cat", "says"),
    [
        ([0.1, 0.9], None),
        ([0.1, 0.91], None),
        ([0.1, 0.89], None),
        ([0.1, 0.92], "sum"),
        ([0.1, 0.88], "sum"),
        ([-1.2, 2.3], "logits"),
        ([None, 1.0], "missing"),
    ],
)
def test_probabilities_go_by_name_and_must_sum_to_one(cat, says):
    rows = pl.DataFrame([["cat", *cat], ["dog", 0.8, 0.2]], ["label", "p_dog", "p_cat"], orient="row")
    result = gate(rows, columns={"probabilities": "p_{class}"}, gate={"accuracy": 1.0})
    assert found(result) == ({"values.valid"} if says else set())
    assert (says or "PASSED") in result.explanation()


def test_a_class_without_its_probability_column_is_invalid():
    rows = pl.DataFrame({"label": ["a", "b", "c"], "p_a": [1.0, 0, 0.5], "p_b": [0.0, 1, 0.5]})
    assert found(gate(rows, columns={"probabilities": "p_{class}"}, gate=ANY)) == {"table.columns"}


def test_an_indicator_that_is_not_0_or_1_is_invalid():
    rows = pl.DataFrame({"y_a": [1, 0], "y_b": [0, 1], "p_a": [0.7, 0.0], "p_b": [0, 1]})
    assert "values.valid" in found(gate(rows, columns={"label": "y_{class}", "prediction": "p_{class}"}, gate=ANY))


@pytest.mark.parametrize(
    ("account", "settings", "fails", "warns"),
    [
        (20, {}, set(), set()),
        (17, {}, set(), {"split.stratified:account"}),
        (10, {}, set(), {"split.stratified:account"}),
        (10, {"statistical": False}, {"split.stratified:account"}, set()),
        (10, {"tolerance": 1.0}, set(), set()),
        (4, {}, {"split.stratified:account"}, set()),
        (3, {}, {"split.stratified:account"}, set()),
        (0, {}, {"split.stratified:account", "split.coverage:account"}, set()),
        (34, {}, set(), {"split.stratified:account"}),
        (60, {}, {"split.stratified:account"}, set()),
    ],
)
def test_an_uneven_split_warns_or_fails_and_is_still_scored(account, settings, fails, warns):
    cells = "billing>billing*1000 technical>technical*980" + f" account>account*{account}" * bool(account)
    result = gate(
        cells, data={"train": training("billing*4000 technical*3920 account*80")}, split=settings, gate=ANY
    )
    assert (found(result), found(result, "warn"), result.scores.macro.f1) == (fails, warns, 1)
    assert result.verdict == ("invalid" if fails else "passed")


@pytest.mark.parametrize(("train", "test", "fails"), [(10, 0, True), (9, 0, False), (0, 10, True), (0, 9, False)])
def test_coverage_fails_once_five_rows_are_due(train, test, fails):
    data = {"train": training(f"a*{50 - train} b*50" + f" c*{train}" * bool(train))}
    result = gate(f"a>a*{50 - test} b>b*50" + f" c>c*{test}" * bool(test), data=data, gate=ANY)
    assert ("split.coverage:c" in found(result)) == fails


def test_an_invalid_split_outranks_a_blocked_model():
    result = gate("a>b*100 b>a*100", data={"train": training("a*2000 b*10")}, gate={"accuracy": 0.5})
    assert (result.verdict, "gate.accuracy" in found(result)) == ("invalid", True)


@pytest.mark.parametrize(
    ("shares", "fails"),
    [
        ({"billing": 0.5, "technical": 0.4, "account": 0.1}, set()),
        ({"billing": 0.45, "technical": 0.54, "account": 0.01}, {"split.stratified:account"}),
        ({"billing": 0.55, "technical": 0.45}, {"split.stratified:account"}),
        ({"billing": 0.47, "technical": 0.4, "account": 0.1, "new": 0.03}, {"split.coverage:new"}),
        ({"billing": 0.5, "technical": 0.4}, {"config.valid"}),
    ],
)
def test_stated_shares_stand_in_for_training_rows(shares, fails):
    assert found(gate(TICKETS, split={"shares": shares}, gate=ANY)) == fails


def test_without_training_rows_the_split_is_skipped():
    assert found(gate(TICKETS, gate=ANY), "skipped") == {"split.stratified", "split.coverage", "split.leakage"}


def test_a_multi_label_split_is_judged_for_each_label():
    pl.DataFrame({"label": [["a", "b"]] * 400 + [["a"]] * 400}).write_parquet("train.parquet")
    sets = [["a", "b"]] * 10 + [["a"]] * 190
    result = gate(pl.DataFrame({"label": sets, "prediction": sets}), data={"train": "train.parquet"}, gate=ANY)
    assert found(result) == {"split.stratified:b"}


@pytest.mark.parametrize("seed", range(12))
def test_no_stratified_split_is_flagged(seed):
    random = np.random.default_rng(seed)
    sizes = np.maximum(5, random.lognormal(2.5, 1.5, random.integers(2, 60))).astype(int)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    held_out = train_test_split(
        np.arange(len(labels)), test_size=random.uniform(0.2, 0.6), stratify=labels, random_state=seed
    )[1]
    for test in (held_out, next(StratifiedKFold(5, shuffle=True, random_state=seed).split(labels, labels))[1]):
        split = np.where(np.isin(np.arange(len(labels)), test), "test", "train")
        result = gate(pl.DataFrame({"split": split, "label": labels, "prediction": labels}), gate=ANY)
        assert (found(result), found(result, "warn"), "split.stratified" in found(result, "pass")) == (
            set(),
            set(),
            True,
        )


def test_only_test_rows_are_scored_in_any_letter_case():
    rows = table("Train>a>a*40 train>b>*40 valid>a>a*9 test>a>a*10 TEST>b>a*10", columns=SPLIT)
    result = gate(rows, gate={"accuracy": 0.7})
    assert (found(result), result.rows, result.left_out) == (
        {"gate.accuracy"},
        20,
        {'in split "train"': 80, 'in split "valid"': 9},
    )


@pytest.mark.parametrize(
    ("cells", "check"), [("test>a>a test>b>b >b>a", "values.valid"), ("dev>a>a dev>b>b", "table.rows")]
)
def test_a_blank_split_or_no_test_rows_is_invalid(cells, check):
    assert found(gate(table(cells, columns=SPLIT), gate=ANY)) == {check}


@pytest.mark.parametrize(("allowed", "fails"), [(0.0, True), (0.24, True), (0.25, False)])
def test_leakage_fails_past_max_overlap(allowed, fails):
    rows = table("a>a b>b a>a b>b").with_columns(id=pl.Series(["t0", "x", "y", "z"]))
    result = gate(rows, data={"train": training("a*4 b*4")}, split={"max_overlap": allowed}, gate=ANY)
    assert found(result) == ({"split.leakage"} if fails else set())


@pytest.mark.parametrize(
    ("first", "keys", "status"), [(0, None, "warn"), (1, None, "warn"), (2, None, "fail"), (0, ["id"], "fail")]
)
def test_ids_that_only_count_up_are_no_leak(first, keys, status):
    pl.DataFrame({"id": range(4), "label": list("abab")}).write_csv("train.csv")
    rows = table("a>a b>b").with_columns(id=pl.int_range(2) + first)
    assert found(gate(rows, data={"train": "train.csv"}, split={"keys": keys}, gate=ANY), status) == {
        "split.leakage"
    }


@pytest.mark.parametrize(
    "flags", [[[1, 0, 0], [0, 1, 0]], [[1.0, 0.0], [0.0, 1.0]], [[True, False], [False, True]]]
)
def test_lists_of_flags_are_not_read_as_sets(flags):
    assert found(gate(pl.DataFrame({"label": flags, "prediction": flags[::-1]}), gate=ANY)) == {"labels.ambiguous"}


def test_sets_of_the_classes_0_and_1_are_sets():
    assert (
        gate(pl.DataFrame({"label": [[0, 1], [1]], "prediction": [[0, 1], [0]]}), gate=ANY).scores.accuracy == 0.5
    )


def test_a_refusal_among_class_numbers_is_one_miss():
    assert (
        gate("a>0*5 b>1*4 b>refused", labels={"classes": ["a", "b"], "abstain": True}, gate=ANY).scores.accuracy
        == 0.9
    )


def test_training_rows_that_are_all_unlabelled_are_invalid():
    assert found(gate(TICKETS, data={"train": training("-*50")}, labels={"unlabelled": ["-"]}, gate=ANY)) == {
        "table.rows"
    }


GOOD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*160 c>a*40"

BAD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*20 c>a*180"

SPLIT_ROWS = table("a>a>train b>b>train a>a>test b>b>test", columns=("label", "prediction", "split"))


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


@pytest.mark.parametrize(
    ("rows", "settings", "check"),
    [
        (GOOD, {"labels": {"exclude": "c"}, "rare": {"classes": "c"}}, "config.valid"),
        (GOOD, {"labels": {"exclude": "c"}, "regression": {"classes": {"c": {"recall_drop": 0}}}}, "config.valid"),
        (GOOD, {"split": {"test": "holdout"}}, "table.columns"),
        (GOOD, {"split": {"train": "fit"}}, "table.columns"),
        (SPLIT_ROWS, {"split": {"train": "training"}}, "table.rows"),
        (SPLIT_ROWS, {"split": {"shares": {"a": 0.1}}}, "config.valid"),
    ],
)
def test_setting_that_would_have_no_effect_is_refused(rows, settings, check):
    assert found(gate(rows, gate=ANY, **settings)) == {check}


def test_floors_under_two_spellings_of_a_class_do_not_replace_each_other():
    floors = {"classes": {"c": {"recall": 0.9}, "C": {"precision": 0.1}}}
    assert found(gate(BAD, labels={"ignore_case": True}, gate=floors)) == {"config.valid:c"}


def test_ids_stored_as_bytes_leak_into_ids_stored_as_text():
    table("a>a b>b").cast({"id": pl.Binary}).write_parquet("train.parquet")
    assert found(gate("a>a b>b", data={"train": "train.parquet"}, gate=ANY)) == {"split.leakage"}


def test_class_that_is_mapped_to_a_mark_of_no_label_is_left_out():
    labels = {"map": {"skip": "-"}, "unlabelled": "-"}
    assert gate("a>a b>b skip>a", labels=labels, gate=ANY).left_out == {"unlabelled": 1}


def test_one_number_spelled_two_ways_in_a_column_is_pointed_out():
    result = tailcheck.score(write("p.csv", "label,prediction\n0,0\n1,1\n0.0,0\n1.0,1\n"))
    assert '"0" / "0.0"' in result.with_status("warn")[0].message
