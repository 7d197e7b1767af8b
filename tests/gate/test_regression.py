import datetime

import numpy as np
import polars as pl
import pytest

import tailcheck
from making import found, gate, long_tailed, promoted, table, write
from tailcheck.gate.waivers import apply_waivers
from tailcheck.schemas.config import Config
from tailcheck.schemas.rule import RULES

COMMON = "a>a*900 a>b*100 b>b*900 b>a*100"
OLD, FALLEN = f"{COMMON} c>c*16 c>a*4", f"{COMMON} c>c*4 c>a*16"
LOOSE = {"macro_f1_drop": 0.9}
SLICED = {"columns": {"slices": ["region"]}}


def compared(before, after, ids="r", **rules):
    return gate(table(after, ids=ids), table(before, ids=ids), regression=rules)


def both(cells, settings=None, **rules):
    """From cells of label>baseline>candidate, or region>label>baseline>candidate."""
    names = ("region", "label", "old", "prediction")[-1 - cells.split()[0].count(">") :]
    rows = table(cells, columns=names)
    return gate(
        rows.drop("old"), rows.with_columns(prediction="old").drop("old"), regression=rules, **(settings or {})
    )


@pytest.mark.parametrize(("before", "after"), [(OLD, OLD), (FALLEN, OLD), ("a>b b>a", "a>a b>b")])
def test_no_change_or_an_improvement_passes(before, after):
    result = compared(before, after)
    assert (result.verdict, found(result, "warn") - {"baseline.power"}) == ("passed", set())


@pytest.mark.parametrize(("ids", "method"), [("r", "paired by id"), (None, "paired by position")])
def test_a_rare_class_that_falls_is_blocked_and_explained(ids, method):
    result = compared(OLD, FALLEN, ids)
    change = result.comparison.classes[0]
    assert (found(result), result.comparison.method) == ({"regression.recall:c", "regression.macro_f1"}, method)
    assert (change.label, change.recall_before, change.recall_after, change.lost, change.gained) == (
        "c",
        0.8,
        0.2,
        12,
        0,
    )
    assert (change.lost_to, change.examples) == ({"a": 12}, ["r2004", "r2015"] if ids else ["2005", "2016"])


def test_rows_pair_by_id_in_any_order_and_of_any_type():
    rows = long_tailed(500, 5)
    result = tailcheck.compare(rows.reverse().with_columns(pl.col("id").cast(str)), rows)
    assert (result.comparison.paired, result.comparison.rows, result.comparison.standard_error) == (True, 500, 0)


def test_spilled_partitions_give_the_same_comparison(monkeypatch):
    after = long_tailed(6000, 7)
    before = after.with_columns(
        prediction=pl.when(pl.col("id") % 9 == 0).then("label").otherwise("prediction")
    ).reverse()
    whole = tailcheck.compare(before, after)
    monkeypatch.setattr("tailcheck.rows.table.VALUES_PER_BATCH", 1)
    monkeypatch.setattr("tailcheck.engine.partitions.ROWS_PER_PARTITION", 700)
    monkeypatch.setattr("tailcheck.engine.partitions.BYTES_BEFORE_SPILLING", 1)
    assert tailcheck.compare(before, after).comparison == whole.comparison


def test_one_row_in_twenty_is_noise_unless_tolerances_are_plain():
    tables = "a>a*80 b>b*16 b>a*4", "a>a*80 b>b*15 b>a*5"
    assert (compared(*tables).verdict, found(compared(*tables), "warn")) == ("passed", {"regression.macro_f1"})
    assert found(compared(*tables, statistical=False)) == {"regression.macro_f1"}
    assert compared(*tables, statistical=False, **LOOSE).passed
    assert found(compared(*tables, statistical=False, recall_drop=0.049, **LOOSE)) == {"regression.recall:b"}


def test_a_macro_drop_equal_to_its_tolerance_passes():
    drop = -compared(OLD, FALLEN).comparison.change
    assert "regression.macro_f1" not in found(compared(OLD, FALLEN, macro_f1_drop=drop))
    assert "regression.macro_f1" in found(compared(OLD, FALLEN, macro_f1_drop=drop - 1e-7))


@pytest.mark.parametrize(("lost", "status"), [(25, "warn"), (27, "fail")])
def test_a_macro_drop_blocks_past_2_33_standard_errors(lost, status):
    result = both(f"a>a>a*200 b>b>b*200 b>b>a*{lost} b>a>b*12", recall_drop=0.9)
    errors = -result.comparison.change / result.comparison.standard_error
    assert (found(result, status), errors > 2.33, 2.1 < errors < 2.5) == (
        {"regression.macro_f1"},
        status == "fail",
        True,
    )


@pytest.mark.parametrize(
    ("cells", "fails", "warns"),
    [
        ("c>c>c*14 c>c>a*6", True, False),
        ("c>c>c*15 c>c>a*5", False, True),
        ("c>c>c*16 c>c>a*4", False, False),
        ("c>c>c*13 c>c>a*6 c>a>c", False, False),
        ("c>c>c*2 c>c>a*2", False, True),
        ("c>c>c*3 c>c>a*2", False, False),
        ("c>c>c*950 c>c>a*50", False, False),
    ],
)
def test_the_exact_test_forgives_the_tolerance_first(cells, fails, warns):
    result = both(f"a>a>a*500 {cells}", **LOOSE)
    assert ("regression.recall:c" in found(result), "regression.recall:c" in found(result, "warn")) == (
        fails,
        warns,
    )


def test_more_classes_in_play_need_more_evidence():
    churn = "b>b>b*80 b>b>a*10 b>a>b*10 d>d>d*80 d>d>a*10 d>a>d*10"
    assert both(f"a>a>a*500 c>c>c*14 c>c>a*6 {churn}", **LOOSE).passed


def test_a_class_can_have_its_own_tolerance():
    cells = "a>a>a*500 c>c>c*960 c>c>a*40 d>d>d*960 d>d>a*40"
    assert found(both(cells, classes={"c": {"recall_drop": 0.02}}, **LOOSE)) == {"regression.recall:c"}


def test_fewer_frauds_caught_is_blocked_though_macro_f1_holds():
    result = compared(
        "ok>ok*9700 ok>fraud*300 fraud>fraud*480 fraud>ok*120",
        "ok>ok*9850 ok>fraud*150 fraud>fraud*420 fraud>ok*180",
    )
    assert found(result) == {"regression.recall:fraud"}


@pytest.mark.parametrize(
    ("cells", "rules", "status"),
    [
        ("c>c>a*5", {}, "fail"),
        ("c>c>a*4 c>a>a*95", {}, "fail"),
        ("c>c>a*5 c>a>a*95", {"paired": False}, "warn"),
        ("c>c>a*5 c>a>a*95", {"paired": False, "statistical": False}, "fail"),
        ("c>c>a*6 c>a>a*94", {"paired": False}, "fail"),
        ("c>c>a*3", {}, None),
        ("c>c>a*20 c>c>c", {}, None),
    ],
)
def test_a_class_that_is_no_longer_found_collapses(cells, rules, status):
    result = both(f"a>a>a*500 {cells}", recall_drop=1.0, **LOOSE, **rules)
    assert [check.status for check in result.checks if check.id == "regression.collapse"] == [status or "pass"]


@pytest.mark.parametrize(("new", "fails"), [("d>a*5", True), ("d>a*4", False), ("d>a*9 d>d", False)])
def test_a_new_class_must_be_found_at_all(new, fails):
    assert found(compared(OLD, f"{OLD} {new}")) == ({"regression.collapse:d"} if fails else set())


@pytest.mark.parametrize("paired", [True, False])
def test_over_flagging_warns_and_blocks_on_request_or_when_precision_halves(paired):
    after, rules = "a>a*900 a>b*85 a>c*15 b>b*900 b>a*100 c>c*16 c>a*4", {"paired": paired, **LOOSE}
    assert found(compared(OLD, after.replace("85 a>c*15", "84 a>c*16"), **rules)) == {"regression.precision:c"}
    assert found(compared(OLD, after, **rules), "warn") == {"regression.precision:c"}
    assert found(compared(OLD, after, classes={"c": {"precision_drop": 0.05}}, **rules)) == {
        "regression.precision:c"
    }
    assert compared(OLD, after, precision_drop=0.8, **rules).passed


def test_a_few_false_alarms_are_noise_unless_tolerances_are_plain():
    cells = "a>a>a*500 a>a>c*3 c>c>c*10"
    assert found(both(cells, precision_drop=0.05, **LOOSE), "warn") == set()
    assert found(both(cells, precision_drop=0.05, statistical=False, **LOOSE)) == {"regression.precision:c"}
    assert both(cells, statistical=False, **LOOSE).passed


def with_ids(rows, lost=(), added=0):
    kept = rows.with_row_index().filter(~pl.col("index").is_in(list(lost))).drop("index")
    return pl.concat([kept, table(f"a>a*{added}", ids="new")]) if added else kept


@pytest.mark.parametrize("added", [0, 1, 300, 5000])
@pytest.mark.parametrize("lost", [(), [2019], range(850, 1150), range(1, 2000)])
def test_a_lost_id_fails_and_added_ids_never_unpair(lost, added):
    result = tailcheck.compare(table(OLD), with_ids(table(OLD), lost, added))
    assert (result.comparison.paired, "baseline.rows" in found(result), result.passed) == (
        True,
        bool(lost),
        not lost,
    )


def test_a_candidate_cannot_pass_by_unlabelling_rows():
    result = gate(f"{COMMON} c>c*16 ->a*4", OLD, labels={"unlabelled": ["-"]})
    assert found(result) == {"baseline.rows"}


@pytest.mark.parametrize(
    ("after", "status"), [(f"{COMMON} c>c*16", "fail"), (f"{OLD} a>a", "warn"), (f"c>c*16 c>a*4 {COMMON}", "fail")]
)
def test_without_ids_the_baselines_labels_must_begin_the_candidates(after, status):
    result = compared(OLD, after, ids=None)
    assert (result.comparison.paired, found(result, status)) == (status == "warn", {"baseline.rows"})


@pytest.mark.parametrize(
    ("after", "status"),
    [
        ("a>a*90 b>a*10 b>b*80 c>c*20", "warn"),
        ("a>a*89 b>a*11 b>b*80 c>c*20", "fail"),
        ("a>a*100 b>b*80 b>c*9 c>c*11", "warn"),
        ("a>a*100 b>b*80 b>c*10 c>c*10", "fail"),
    ],
)
def test_a_few_changed_labels_are_corrections_and_many_are_damage(after, status):
    result = compared("a>a*100 b>b*80 c>c*20", after)
    assert "baseline.rows" in found(result, status)
    assert (
        result.comparison.change == 0 if status == "warn" else "regression.paired = false" in result.explanation()
    )


def test_fresh_rows_are_compared_unpaired():
    result = compared("a>a*95 a>b*5 b>b*95 b>a*5", "b>b*55 b>a*45 a>a*55 a>b*45", paired=False)
    assert found(result) == {"regression.macro_f1", "regression.recall:a", "regression.recall:b"}
    assert ("unpaired" in result.comparison.method, "baseline.rows" in found(result, "pass")) == (True, True)


@pytest.mark.parametrize(("hits", "fails"), [(76, False), (75, True)])
def test_fishers_test_forgives_the_tolerance_first(hits, fails):
    result = compared("a>a*100 c>c*90 c>a*10", f"a>a*100 c>c*{hits} c>a*{100 - hits}", paired=False, **LOOSE)
    assert ("regression.recall:c" in found(result)) == fails


def test_the_baseline_is_reweighted_to_the_candidates_class_mix():
    result = compared("a>a*900 a>b*100 b>b*900 b>a*100", "a>a*9000 a>b*1000 b>b*90 b>a*10", paired=False)
    assert (result.verdict, result.comparison.score, result.comparison.change) == ("passed", "macro_f1", 0)


def test_a_rename_does_not_hide_a_lost_class():
    after = f"{COMMON} d>a*20"
    assert "baseline.classes:c" in found(compared(OLD, after))
    assert found(gate(after, OLD, labels={"map": {"c": "d"}})) == {
        "regression.macro_f1",
        "regression.recall:d",
        "regression.collapse:d",
    }


@pytest.mark.parametrize(("rows", "fails"), [(5, True), (4, False)])
def test_a_class_is_missed_once_five_rows_are_due(rows, fails):
    result = compared(f"a>a*100 b>b*100 c>c*{rows}", "a>a*100 b>b*100", paired=False)
    assert found(result) == ({"baseline.classes:c"} if fails else set())


@pytest.mark.parametrize("ids", ["r", None])
def test_a_retired_class_may_leave_with_its_rows(ids):
    assert gate(table(COMMON, ids=ids), table(OLD, ids=ids), labels={"exclude": ["c"]}).passed


@pytest.mark.parametrize(
    ("baseline", "check"),
    [
        ("x>x*5 y>y*5", "baseline.classes"),
        ("a>0*5 b>1*5", "baseline.classes"),
        ("a>*5 b>b*5", "baseline.classes"),
        ("a>a*3", "baseline.rows"),
        ("gone.csv", "baseline.present"),
    ],
)
def test_an_unusable_baseline_is_not_a_pass(baseline, check):
    result = gate("a>b*5 b>a*5", baseline)
    assert (result.verdict, check in found(result)) == ("invalid", True)


def test_no_baseline_is_not_a_pass_and_the_candidate_is_still_scored():
    result = gate(OLD, regression={})
    assert (found(result), "promote" in result.explanation(), result.rows) == ({"baseline.present"}, True, 2020)


def test_regression_rules_that_are_all_off_are_invalid():
    off = {f"regression.{name}": "off" for name in ("macro_f1", "recall", "collapse", "precision")}
    assert found(gate(FALLEN, OLD, severity=off)) == {"rules.active"}


def as_kind(cells, kind):
    rows = table(cells).with_columns(w=1.0 + pl.int_range(pl.len()) % 3, region=pl.int_range(pl.len()) % 2)
    return rows.with_columns(pl.concat_list(side) for side in ("label", "prediction")) if "sets" in kind else rows


KINDS = {
    "plain": {},
    "weights": {"weight": "w"},
    "slices": {"slices": ["region"]},
    "sets": {},
    "sets with slices and weights": {"weight": "w", "slices": ["region"]},
}


@pytest.mark.parametrize("form", ["table", "result", "promoted"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_regresses_against_every_form_of_baseline(kind, form):
    before, after = (as_kind(f"{COMMON} c>c*{hits} c>a*{60 - hits}", kind) for hits in (50, 6))
    config = {"columns": KINDS[kind], "regression": {}}
    first = promoted(config, predictions=before)
    baseline = {"table": before, "result": write("first.json", first.model_dump_json()), "promoted": None}[form]
    same, worse = (tailcheck.check(config, predictions=rows, baseline=baseline) for rows in (before, after))
    assert (same.verdict, same.comparison.change, same.comparison.paired) == (
        "passed",
        pytest.approx(0),
        form != "result",
    )
    assert (worse.verdict, found(worse) >= {"regression.recall:c", "regression.macro_f1"}) == ("blocked", True)
    assert ("regression.recall:c@region=0" in found(worse)) == ("slices" in kind)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_scaling_every_weight_changes_no_verdict(seed, paired):
    random = np.random.default_rng(seed)
    before = long_tailed(800, 6, seed).with_columns(w=random.lognormal(0, 1, 800))
    after = before.with_columns(
        prediction=pl.when(pl.Series(random.random(800) < 0.05 * seed))
        .then(pl.lit("class_0"))
        .otherwise("prediction")
    )

    def outcomes(factor):
        tables = (rows.with_columns(pl.col("w") * factor) for rows in (after, before))
        result = gate(*tables, columns={"weight": "w"}, regression={"paired": paired}, gate={"rare_recall": 0.6})
        return [(check.id, check.class_, check.status) for check in result.checks], pytest.approx(
            result.intervals["macro_f1"]
        )

    assert outcomes(1)[0] == outcomes(1000)[0] == outcomes(0.001)[0]
    assert outcomes(1)[1].expected == outcomes(1000)[1]


def test_one_heavy_row_is_one_row_of_evidence():
    rows = table("a>a>a*200 b>b>b*200 b>b>a", columns=("label", "old", "prediction"))
    rows = rows.with_columns(w=pl.when(pl.col("old") != pl.col("prediction")).then(100).otherwise(1))
    assert gate(rows, rows.with_columns(prediction="old"), columns={"weight": "w"}, regression=LOOSE).passed


def test_weights_cannot_be_compared_with_an_unpaired_baseline_that_has_none():
    result = gate(as_kind(OLD, ""), OLD, columns={"weight": "w"}, regression={"paired": False})
    assert found(result) == {"baseline.rows"}


BIG = "big>a>a>a*2000 big>b>b>b*2000"


@pytest.mark.parametrize(
    ("small", "rules", "fails"),
    [
        ("de>b>b>b*12 de>b>b>a*8", {}, {"regression.recall@region=de"}),
        ("de>b>b>b*11 de>b>b>a*9", {}, {"regression.recall:b@region=de", "regression.recall@region=de"}),
        ("de>b>b>b*14 de>b>b>a*6", {}, set()),
        (
            "de>b>b>b*18 de>b>b>a*2",
            {"statistical": False},
            {"regression.recall:b@region=de", "regression.recall@region=de"},
        ),
        ("de>b>b>b*19 de>b>b>a", {"statistical": False, "macro_f1_drop": 0.05}, set()),
    ],
)
def test_a_slice_regresses_while_the_whole_holds(small, rules, fails):
    assert found(both(f"{BIG} {small}", SLICED, **rules)) == fails


def test_collapse_and_macro_f1_within_a_slice_only_warn():
    result = both(f"{BIG} de>a>a>a*5 de>b>b>a*6", SLICED)
    assert (result.verdict, found(result, "warn")) == (
        "passed",
        {"regression.collapse:b@region=de", "regression.macro_f1@region=de"},
    )


def test_a_slice_that_the_candidate_lacks_is_reported():
    before = table("en>a>a*50 en>b>b*50 de>a>a*9", columns=("region", "label", "prediction"))
    assert found(gate(before.with_columns(region=pl.lit("en")), before, **SLICED), "warn") == {
        "baseline.slices@region=de"
    }


TODAY = datetime.datetime.now(datetime.UTC).date()


def waived(*waivers, cells="a>a*200 b>a*10 c>a*10", **config):
    complete = [
        {"check": "gate.rare_recall", "reason": "relabelling", "expires": "2999-01-01", **w} for w in waivers
    ]
    return gate(cells, gate={"rare_recall": 0.5}, waiver=complete, **config)


def test_a_waiver_covers_its_class_and_its_check_only():
    result = waived({"class": "b"}, {"class": "c", "check": "gate.rare_f1"})
    assert (found(result), found(result, "waived")) == ({"gate.rare_recall:c"}, {"gate.rare_recall:b"})
    assert (found(result, "warn"), "relabelling" in result.explanation()) == ({"waiver.needless:c"}, True)


def test_a_waiver_holds_through_its_last_day():
    config = Config.model_validate(
        {"waiver": [{"check": "gate.macro_f1", "reason": "why", "expires": "2027-03-01"}]}
    )
    statuses = [
        [
            c.status
            for c in apply_waivers(
                [RULES["gate.macro_f1"].failed("")], config.waiver, datetime.date(2027, 3, day), None
            )
        ]
        for day in (1, 2)
    ]
    assert statuses == [["waived"], ["fail", "warn"]]


def test_an_expired_waiver_covers_nothing_even_on_a_past_date():
    waiver = {"check": "gate.rare_recall", "reason": "why", "expires": TODAY - datetime.timedelta(2)}
    result = tailcheck.check(
        {"gate.rare_recall": 0.5, "waiver": [waiver]}, predictions=table("a>a*50 b>a*5"), date="2020-01-01"
    )
    assert (found(result), found(result, "warn"), "expired" in result.explanation()) == (
        {"gate.rare_recall:b"},
        {"waiver.expired"},
        True,
    )


def test_a_renewed_waiver_outlives_the_old_one():
    assert waived({"expires": "2020-01-01"}, {}).passed


def test_a_star_waives_every_rule_on_a_class_but_no_fault_of_the_inputs():
    result = waived({"check": "*", "class": "c"}, cells=f"{COMMON} c>a*15", baseline=OLD, regression=LOOSE)
    assert found(result, "waived") == {"gate.rare_recall:c", "regression.recall:c", "regression.collapse:c"}
    assert found(result) == {"baseline.rows"}


def test_a_waiver_can_name_a_slice():
    waiver = {"check": "regression.recall", "slice": "region=de", "reason": "why", "expires": "2999-01-01"}
    result = both(f"{BIG} de>b>b>a*12 fr>b>b>a*12", {**SLICED, "waiver": [waiver]})
    assert {check.slice for check in result.with_status("fail")} == {"region=fr"}


GOOD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*160 c>a*40"

BAD = "a>a*450 a>b*50 b>b*270 b>a*30 c>c*20 c>a*180"


def test_model_that_abstains_within_its_sets_does_not_regress_from_itself():
    rows = table("a>a>en*200 b>b>en*200 a|b>a|b|junk>en*100", columns=("label", "prediction", "language"))
    assert gate(rows, rows, labels={"separator": "|", "abstain": True}, columns={"slices": "language"}).passed


def test_slice_whose_class_mix_has_shifted_is_not_blocked_on_accuracy():
    before, after = (
        table(cells, ids=None).with_columns(language=pl.lit("en"))
        for cells in ("a>a*900 b>b*50 b>a*50", "a>a*200 b>b*400 b>a*400")
    )
    result = gate(after, before, columns={"slices": "language"}, regression={"paired": False})
    assert (result.passed, found(result, "warn")) == (True, set())


def test_class_mix_that_shifts_through_the_weights_is_no_change():
    before, after = (
        table(GOOD).with_columns(w=pl.when(label="b").then(weight).otherwise(1.0)) for weight in (1.0, 0.1)
    )
    result = gate(after, before, columns={"weight": "w"}, regression={"paired": False})
    assert (result.passed, result.comparison.change) == (True, pytest.approx(0))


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
