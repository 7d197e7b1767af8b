"""Retrains, rows in groups, spread damage, scores, and what a test set cannot see."""

import numpy as np
import polars as pl
import pytest

import tailcheck
from making import found, table


def classes(sizes, recalls):
    cells = []
    for at, (size, recall) in enumerate(zip(sizes, recalls, strict=True)):
        hits = round(size * recall)
        cells += [f"c{at}>c{at}*{hits}", f"c{at}>c{(at + 1) % len(sizes)}*{size - hits}"]
    return table(" ".join(cell for cell in cells if not cell.endswith("*0")))


def compared(before, after, **settings):
    return tailcheck.compare(before, after, overrides={key.replace("__", "."): v for key, v in settings.items()})


def test_damage_spread_over_the_tail_is_blocked_although_no_class_proves_it():
    sizes = [300] * 30 + [20] * 40
    result = compared(classes(sizes, [0.75] * 30 + [0.8] * 40), classes(sizes, [0.85] * 30 + [0.7] * 40))
    assert found(result) == {"regression.rare_recall"}


@pytest.fixture
def retrains(tmp_path):
    random = np.random.default_rng(0)
    for run in range(5):
        classes([2000] * 6, random.normal(0.8, 0.04, 6)).write_csv(tmp_path / f"{run}.csv")
    return str(tmp_path / "*.csv")


@pytest.mark.parametrize(("recall", "verdict"), [(0.71, "passed"), (0.4, "blocked")])
def test_retrains_excuse_the_noise_of_training_and_no_more(retrains, recall, verdict):
    before, after = classes([2000] * 6, [0.8] * 6), classes([2000] * 6, [recall, 0.88, 0.8, 0.8, 0.8, 0.8])
    assert compared(before, after).verdict == "blocked"
    assert compared(before, after, regression__retrains=retrains).verdict == verdict


@pytest.mark.parametrize(
    ("recalls", "says"), [([0.81] * 6, "the candidate itself"), ([0.3] * 6, "far from"), ([0.8] * 5, "no rows of")]
)
def test_a_retrain_that_would_widen_the_tolerance_unfairly_is_refused(retrains, tmp_path, recalls, says):
    classes([2000] * len(recalls), recalls).write_csv(tmp_path / "odd.csv")
    result = compared(
        classes([2000] * 6, [0.8] * 6), classes([2000] * 6, [0.81] * 6), regression__retrains=retrains
    )
    assert (result.verdict, says in result.explanation()) == ("invalid", True)


def customers(wrong):
    rows = pl.DataFrame({"id": range(4000)}).with_columns(customer=pl.col("id") // 25, label=pl.col("id") // 3000)
    return rows.with_columns(prediction=pl.col("label") ^ pl.col("customer").is_in(wrong).cast(int))


@pytest.mark.parametrize(("lost", "verdict"), [(range(130, 135), "passed"), (range(121, 142), "blocked")])
def test_the_rows_of_one_customer_are_one_piece_of_evidence(lost, verdict):
    before, after = customers([0, 1, 2, 120, 121]), customers([0, 1, 2, 120, *lost])
    assert compared(before, after).verdict == "blocked"
    assert compared(before, after, columns__group="customer").verdict == verdict


def test_groups_widen_an_interval():
    rows = customers([0, 1, 2, 120, 121, 130])
    plain, grouped = (
        tailcheck.score(rows, overrides=own).intervals["macro_f1"] for own in ({}, {"columns.group": "customer"})
    )
    assert np.ptp(grouped) > 3 * np.ptp(plain)


def scored(seed=0):
    label = (np.arange(10_000) < 300).astype(int)
    score = 1 / (1 + np.exp(4 - 2 * (2 * label + np.random.default_rng(seed).normal(size=10_000))))
    return pl.DataFrame({"id": range(10_000), "label": label, "p": score, "prediction": (score > 0.5).astype(int)})


SCORE = {"column": "p", "positive": 1}
SCRAMBLED = pl.when(prediction=1).then("p").otherwise(pl.col("id").hash(1) % 1000 / 20_000)


def test_the_same_decisions_with_a_worse_ranking_are_blocked():
    assert "regression.roc_auc" in found(
        compared(scored(), scored().with_columns(p=SCRAMBLED), columns__score=SCORE)
    )
    assert compared(scored(), scored().with_columns(pl.col("p") ** 1.01), columns__score=SCORE).passed


def test_a_promoted_run_keeps_its_scores_and_one_without_them_is_skipped_by_name(tmp_path):
    plain = {"name": "m", "store": str(tmp_path), "gate": {"macro_f1": 0.1}}
    with_scores, worse = plain | {"columns": {"score": SCORE}}, scored().with_columns(p=SCRAMBLED)
    tailcheck.check(plain, predictions=scored(), promote=True)
    assert "regression.roc_auc" in found(tailcheck.check(with_scores, predictions=worse), "skipped")
    tailcheck.check(with_scores, predictions=scored(), promote=True)
    assert "regression.roc_auc" in found(tailcheck.check(with_scores, predictions=worse))


def test_a_ceiling_on_false_alarms():
    result = tailcheck.score(
        table("ok>ok*980 ok>fraud*20 fraud>fraud*30"), overrides={"gate.classes.fraud.max_fpr": 0.01}
    )
    assert [(check.id, check.observed) for check in result.with_status("fail")] == [("gate.class_max_fpr", 0.02)]


def test_a_pass_counts_the_classes_whose_total_loss_would_pass():
    before = classes([200] * 8 + [3, 2], [0.9] * 8 + [1, 1])
    result = compared(before, before)
    assert (result.comparison.blind, "2 classes" in result.headline()) == (["c8", "c9"], True)
    assert compared(before, classes([200] * 8 + [3, 2], [0.9] * 8 + [0, 1])).passed


def test_must_detect_requires_the_rows():
    rows = classes([200] * 8 + [12], [0.9] * 9)
    assert found(compared(rows, rows, regression__must_detect=0.3)) == {"baseline.power:c8"}


def test_weights_that_follow_the_outcome_widen_recalls_interval():
    rows = table("a>a*200 b>b*100 b>a*3").with_columns(w=pl.when(prediction="b").then(1.0).otherwise(10.0))
    low, high = tailcheck.score(rows, overrides={"columns.weight": "w"}).classes[-1].recall_interval
    assert high - low > 0.3


def test_new_weights_cannot_hide_lost_rows():
    after = table("a>a*200 b>b*30 b>a*70").with_columns(
        w=pl.when(label="b", prediction="a").then(0.0).otherwise(1.0)
    )
    assert found(compared(table("a>a*200 b>b*90 b>a*10"), after, columns__weight="w")) == {"baseline.rows"}


def test_corrected_labels_do_not_add_up_over_automatic_promotions(tmp_path):
    config, rows = (
        {"name": "m", "store": str(tmp_path), "gate": {"macro_f1": 0.1}},
        table("b>a*100 b>b*400 a>a*500"),
    )
    verdicts = [
        tailcheck.check(
            config,
            predictions=rows.with_columns(
                label=pl.when(pl.int_range(1000) < first).then("prediction").otherwise("label")
            ),
            promote=True,
        ).verdict
        for first in (0, 30, 60)
    ]
    assert verdicts == ["passed", "passed", "invalid"]


def test_retrains_on_few_rows_cannot_excuse_the_loss_of_most_of_a_class(tmp_path):
    for run, recall in enumerate((0.6, 0.8, 1)):
        classes([2000] * 5 + [10], [0.8] * 5 + [recall]).write_csv(tmp_path / f"{run}.csv")
    before, after = (classes([2000] * 5 + [60], [0.8] * 5 + [recall]) for recall in (0.95, 0.35))
    assert (
        "regression.recall" in compared(before, after, regression__retrains=str(tmp_path / "*.csv")).explanation()
    )
