import polars as pl
import pytest

import tailcheck
from making import TICKETS, by_class, found, gate, table, training

SLICED = ("language", "label", "prediction")


def test_the_worked_example():
    result = tailcheck.score(table(TICKETS))
    scores = result.scores
    assert (scores.accuracy, scores.micro.f1, scores.weighted.f1, scores.macro.f1) == pytest.approx(
        (0.785, 0.785, 0.7719, 0.6644), abs=1e-4
    )
    assert [(c.label, c.support, c.rare) for c in result.classes] == [
        ("account", 20, True),
        ("billing", 100, False),
        ("technical", 80, False),
    ]
    assert {"label": "account", "prediction": "technical", "count": 12} in result.confusion


def test_good_macro_f1_does_not_excuse_a_rare_class():
    result = gate(TICKETS, gate={"macro_f1": 0.6, "rare_recall": 0.5})
    [check] = result.with_status("fail")
    assert (result.verdict, check.id, check.class_, check.observed, check.threshold) == (
        "blocked",
        "gate.rare_recall",
        "account",
        0.3,
        0.5,
    )
    assert check.message == "account: recall 0.300 is below 0.500 (6 of 20 rows, 95% interval 0.15 to 0.52)."
    assert "technical (12) and billing (2)" in check.remedy
    assert "more test rows would settle it" in check.remedy


@pytest.mark.parametrize(
    "key",
    ["accuracy", *(f"{a}_{s}" for a in ("macro", "micro", "weighted") for s in ("precision", "recall", "f1"))],
)
def test_a_floor_passes_at_the_score_and_fails_just_above(key):
    score = tailcheck.score(table(TICKETS)).scores.flat()[key]
    assert gate(TICKETS, gate={key: score + 1e-10}).passed
    assert found(gate(TICKETS, gate={key: score + 1e-7})) == {f"gate.{key}"}


@pytest.mark.parametrize(("score", "value"), [("precision", 0.5), ("recall", 0.3), ("f1", 0.375)])
def test_rare_and_class_floors_pass_at_the_score_and_fail_just_above(score, value):
    assert gate(TICKETS, gate={f"rare_{score}": value + 1e-10, "classes": {"billing": {score: 0.1}}}).passed
    assert found(gate(TICKETS, gate={f"rare_{score}": value + 1e-7})) == {f"gate.rare_{score}:account"}
    assert found(gate(TICKETS, gate={"classes": {"account": {score: value + 1e-7}}})) == {
        f"gate.class_{score}:account"
    }


def test_a_message_has_enough_digits_to_tell_score_from_floor():
    assert "0.78500 is below 0.78501" in gate(TICKETS, gate={"accuracy": 0.78501}).explanation()


def test_a_classs_own_floor_replaces_the_rare_floor_for_that_score_only():
    floors = {
        "rare_recall": 0.5,
        "rare_precision": 0.6,
        "classes": {"account": {"recall": 0.25}, "billing": {"precision": 0.9}},
    }
    assert found(gate(TICKETS, gate=floors)) == {"gate.class_precision:billing", "gate.rare_precision:account"}


def test_an_own_floor_on_one_class_leaves_the_later_ones_judged():
    result = gate("a>z*5 b>z*5 z>z*200", gate={"rare_recall": 0.5, "classes": {"a": {"recall": 0.0}}})
    assert found(result) == {"gate.rare_recall:b"}


def test_with_no_rare_class_the_rare_floor_covers_every_class():
    result = gate("a>a*40 b>b*16 b>a*24", gate={"rare_recall": 0.5})
    assert found(result) == {"gate.rare_recall:b"}
    assert "No class is rare" in result.explanation()


@pytest.mark.parametrize(("hits", "status"), [(99, "fail"), (100, "warn"), (199, "warn")])
def test_a_common_class_warns_under_the_rare_floor_and_fails_under_half(hits, status):
    result = gate(f"a>a*600 b>b*{hits} b>a*{400 - hits} z>z", gate={"rare_recall": 0.5})
    assert found(result, status) == {"gate.rare_recall:b"}


def test_a_floor_on_an_undefined_score_fails():
    data = {"train": training("a*200 b*200 c*3")}
    result = gate("a>a*50 b>b*50", data=data, gate={"rare_recall": 0.0})
    assert (found(result), result.scores.macro.f1, by_class(result)["c"].recall) == (
        {"gate.rare_recall:c"},
        1,
        None,
    )
    assert found(gate("a>a*50 b>a", gate={"rare_precision": 0.0})) == {"gate.rare_precision:b"}


@pytest.mark.parametrize(("least", "status"), [(3, "fail"), (4, "warn")])
def test_a_class_under_min_support_only_warns(least, status):
    assert found(gate("a>a*100 b>a*4", rare={"min_support": 99}, gate={"rare_recall": 0.5})) == {
        "gate.rare_recall:b"
    }
    result = gate("a>a*100 b>a*3", rare={"min_support": least}, gate={"rare_recall": 0.5})
    assert found(result, status) == {"gate.rare_recall:b"}


@pytest.mark.parametrize(
    ("cells", "settings", "rare"),
    [
        ("a>a*30 b>b*10", {}, set()),
        ("a>a*31 b>b*10", {}, {"b"}),
        ("a>a*31 b>b*10 a>stray", {}, {"b"}),
        ("O>O*900 a>a*30 b>b*20", {"labels": {"exclude": ["O"]}}, set()),
        ("a>a*30 b>b*20", {"labels": {"classes": ["a", "b", "c"]}}, {"c"}),
        ("a>a*90 b>b*10", {"rare": {"classes": ["a"]}}, {"a"}),
        ("a>a*71 b>b*20 c>c*9", {"rare": {"below_share": 0.2}}, {"c"}),
    ],
)
def test_which_classes_are_rare(cells, settings, rare):
    assert {
        entry.label for entry in tailcheck.score(table(cells), overrides=settings).classes if entry.rare
    } == rare


def test_rarity_comes_from_the_training_rows():
    settings = {"data": {"train": training("a*500 b*20")}, "severity": {"split.stratified": "warn"}}
    result = gate("a>a*40 b>b*15 b>a*25", gate={"rare_recall": 0.5}, **settings)
    assert (found(result), by_class(result)["b"].rare) == ({"gate.rare_recall:b"}, True)


def test_an_excluded_class_escapes_the_rare_floor():
    assert gate("a>a*50 b>b*50 O>a*3", labels={"exclude": ["O"]}, gate={"rare_recall": 0.9}).passed


def test_excluding_every_class_passes_no_floor():
    assert not gate("a>a*5 b>b*5", labels={"exclude": ["a", "b"]}, gate={"macro_f1": 0.0})


@pytest.mark.parametrize(
    "settings",
    [
        {"gate": {"macro_f1": 0.9}, "severity": {"gate.macro_f1": "off"}},
        {"gate": {"macro_f1": 0.9}, "severity": {"gate": {"macro_f1": "warn"}}},
        {"gate": {"macro_f1": 0.1}, "severity": {"gate.*": "warn"}},
        {"gate": {"rare_recall": 0.1}, "rare": {"min_support": 1000}},
        {"gate": {"slices": {"label": {"accuracy": 0.1, "min_rows": 1000}}}, "columns": {"slices": ["label"]}},
    ],
)
def test_a_config_whose_rules_cannot_fail_is_invalid(settings):
    result = gate(TICKETS, **settings)
    assert (result.verdict, found(result)) == ("invalid", {"rules.active"})


def test_severity_lets_one_rule_warn_while_another_holds():
    result = gate(TICKETS, gate={"macro_f1": 0.9, "accuracy": 0.5}, severity={"gate.macro_f1": "warn"})
    assert (result.verdict, found(result, "warn")) == ("passed", {"gate.macro_f1"})


def test_the_most_particular_severity_wins():
    floors, severity = (
        {"macro_f1": 0.9, "macro_recall": 0.9, "accuracy": 0.5},
        {"gate.macro_*": "off", "gate.macro_f1": "warn"},
    )
    result = gate(TICKETS, gate=floors, severity=severity)
    assert (found(result, "warn"), "gate.macro_recall" in found(result, "skipped")) == ({"gate.macro_f1"}, True)


def test_a_slice_fails_while_the_whole_passes():
    rows = table(
        "en>a>a*200 en>b>b*200 de>a>a*15 de>b>a*15 fi>a>a*9 fi>a>b*3 fi>b>b*8 fi>b>a*9 >a>b*29", columns=SLICED
    )
    result = gate(
        rows, columns={"slices": ["language"]}, gate={"macro_f1": 0.8, "slices": {"language": {"macro_f1": 0.7}}}
    )
    assert found(result) == {"gate.macro_f1@language=de", "gate.macro_f1@language=(missing)"}
    assert found(result, "warn") == {"gate.macro_f1@language=fi"}
    assert result.slices[-1].slice == "language=en"


def test_a_slices_class_floors_cover_the_classes_in_it():
    rows = table("en>a>a*300 en>b>b*20 de>a>a*40 de>b>a*5 fr>a>a*40 fr>a>b", columns=SLICED)
    for floors, check in (
        ({"rare_recall": 0.5}, "rare_recall"),
        ({"classes": {"b": {"recall": 0.5}}}, "class_recall"),
    ):
        result = gate(rows, columns={"slices": ["language"]}, gate={"slices": {"language": floors}})
        assert found(result) == {f"gate.{check}:b@language=de"}


def test_a_slice_floor_on_a_class_that_no_slice_has_fails():
    floors = {"accuracy": 0.1, "slices": {"language": {"classes": {"c": {"recall": 0.5}}}}}
    rows = table("en>a>a*40 en>b>b*40", columns=SLICED)
    result = gate(rows, columns={"slices": ["language"]}, labels={"classes": ["a", "b", "c"]}, gate=floors)
    assert found(result) == {"gate.class_recall:c"}


def test_abstentions_are_misses_and_have_a_ceiling():
    labels = {"classes": ["safe", "abuse"], "abstain": True}
    cells = "safe>safe*80 abuse>abuse*18 abuse>Sorry abuse>"
    result = gate(cells, labels=labels, gate={"macro_f1": 0.9, "max_abstain": 0.01})
    assert (found(result), len(result.classes), result.scores.micro.precision) == ({"gate.max_abstain"}, 2, 1)
    assert (result.scores.macro.f1, result.scores.accuracy) == pytest.approx((0.9737, 0.98), abs=1e-4)
    assert gate(cells, labels=labels, gate={"max_abstain": 0.02}).passed


FRAUD = pl.DataFrame(
    {"label": ["fraud", "ok", "fraud", "fraud", *["ok"] * 9, "fraud"], "p": [1 - n / 15 for n in range(1, 15)]}
)
SCORE = {"score": {"column": "p", "positive": "fraud"}}


@pytest.mark.parametrize(
    ("point", "recall"),
    [({"fpr": 0.0}, 0.25), ({"fpr": 0.1}, 0.75), ({"precision": 0.75}, 0.75), ({"precision": 0.8}, 0.25)],
)
def test_recall_at_an_operating_point(point, recall):
    def verdict(floor):
        return found(
            gate(FRAUD, columns=SCORE, gate={"classes": {"fraud": {"recall_at": {**point, "min": floor}}}})
        )

    assert (verdict(recall), verdict(recall + 0.01)) == (set(), {"gate.class_recall_at:fraud"})


@pytest.mark.parametrize(
    "key", ["max_log_loss", "max_brier", "max_ece", "macro_roc_auc", "macro_average_precision"]
)
def test_probability_limits_hold_at_the_score_and_fail_past_it(key):
    score = tailcheck.score(FRAUD, overrides={"columns": SCORE}).scores.flat()[key.removeprefix("max_")]
    assert gate(FRAUD, columns=SCORE, gate={key: score}).passed
    assert found(gate(FRAUD, columns=SCORE, gate={key: score + (-0.01 if key.startswith("max_") else 0.01)})) == {
        f"gate.{key}"
    }


def test_a_score_at_the_threshold_is_positive():
    rows = pl.DataFrame({"label": ["fraud", "ok"], "p": [0.5, 0.49]})
    assert gate(rows, columns=SCORE, gate={"accuracy": 1.0}).passed


def test_multi_label_sets_ignore_repeats_and_may_be_empty():
    result = tailcheck.score([["a", "b"], ["b"], []], [["a", "a"], ["b"], ["a"]])
    scores = result.scores
    assert (
        scores.accuracy,
        scores.micro.f1,
        scores.hamming_loss,
        by_class(result)["a"].precision,
    ) == pytest.approx((1 / 3, 2 / 3, 1 / 3, 0.5))


def test_multi_label_text_is_trimmed_and_has_floors():
    rows = pl.DataFrame({"id": [1, 2], "label": ["a|b", "b"], "prediction": ["b | a", None]})
    result = gate(rows, labels={"separator": "|"}, gate={"samples_f1": 0.6, "max_hamming_loss": 0.25})
    assert (found(result), result.scores.accuracy, by_class(result)["b"].recall) == ({"gate.samples_f1"}, 0.5, 0.5)


def test_with_weights_support_stays_a_row_count():
    result = tailcheck.score(list("aabb"), list("abba"), sample_weight=[3, 1, 0.5, 0.5])
    assert (result.scores.accuracy, by_class(result)["a"].recall, by_class(result)["a"].support) == (0.7, 0.75, 2)


@pytest.mark.parametrize(
    ("rows", "settings", "says"),
    [
        (
            {"label": [["a"], ["b"]], "p_a": [1.0, 0.0], "p_b": [0.0, 1.0]},
            {"columns.score": {"column": "p_a", "positive": "a"}},
            "columns.probabilities",
        ),
        (
            {"label": [["a"], ["b"]], "prediction": [["a"], []], "n": [1, 2]},
            {"columns.count": "n"},
            "columns.count",
        ),
        ({"label": ["a", "b"], "prediction": ["a", "b"]}, {"gate.samples_f1": 0.5}, "multi-label"),
        ({"label": ["a", "b"], "prediction": ["a", "b"]}, {"gate.max_ece": 0.5}, "needs probabilities"),
    ],
)
def test_a_combination_that_cannot_work_is_refused_by_name(rows, settings, says):
    result = tailcheck.check({"gate.accuracy": 0.1, **settings}, predictions=pl.DataFrame(rows), save=False)
    assert (found(result), says in result.explanation()) == ({"config.valid"}, True)


def test_a_class_that_a_slice_never_predicts_misses_its_precision_floor():
    rows = table("de>a>a*50 de>f>a*5 en>a>a*50 en>f>f*5", columns=SLICED)
    floors = {"rare_precision": 0.8, "classes": {"a": {"precision": 0.5}}}
    assert found(gate(rows, columns={"slices": ["language"]}, gate={"slices": {"language": floors}})) == {
        "gate.rare_precision:f@language=de"
    }


def test_a_ceiling_on_abstentions_needs_them_turned_on():
    assert found(gate("a>a*5 a>REFUSED*45 b>b", gate={"max_abstain": 0.05})) == {"config.valid"}


@pytest.mark.parametrize("floors", [{"macro_f1": 0}, {"max_abstain": 1}, {"rare_recall": 0, "accuracy": 0}])
def test_rule_that_no_model_can_miss_is_not_active(floors):
    assert found(gate("a>b b>a", labels={"abstain": True}, gate=floors)) == {"rules.active"}
    assert gate("a>a b>b", labels={"abstain": True}, gate=floors | {"max_abstain": 0}).passed


def test_undefined_floor_fails_in_a_slice_that_is_large_enough():
    rows = table("a>a>en>1*40 b>b>en>1*40 a>b>de>0*40", columns=("label", "prediction", "language", "w"))
    columns = {"slices": "language", "weight": "w"}
    result = gate(rows, columns=columns, gate={"slices": {"language": {"accuracy": 0.5}}})
    assert found(result) == {"gate.accuracy@language=de"}


def test_slice_of_excluded_classes_alone_escapes_floors_on_averages():
    rows = table("a>a>word*40 b>b>word*40 O>O>mark*40", columns=("label", "prediction", "kind"))
    floors = {"slices": {"kind": {"macro_f1": 0.5}}}
    assert gate(rows, columns={"slices": "kind"}, labels={"exclude": "O"}, gate=floors).passed
