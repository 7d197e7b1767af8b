"""One set of laws over every kind of table, with scikit-learn as the reference."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import tailcheck
from making import by_class, findings_of, found, table
from tailcheck.metrics.calibration import confidence_bins
from tailcheck.metrics.registry import METRICS

KINDS = ["single", "counted", "probabilities", "score", "lists", "text", "indicators"]
MULTI = KINDS[-3:]


class Example:
    """A random table of one kind, and the same data as scikit-learn takes it."""

    def __init__(self, kind, seed, weighted, rename=str):
        random = self.random = np.random.default_rng(seed)
        self.kind, rows = kind, int(random.integers(40, 300))
        classes = 2 if kind == "score" else int(random.integers(3, 9))
        self.names = np.array([rename(f"c{code}") for code in range(classes)])
        self.settings = {"columns.slices": ["region"], **({"columns.weight": "w"} if weighted else {})}
        self.weights = random.lognormal(0, 1, rows) if weighted else np.ones(rows)
        columns = {"id": np.arange(rows), "region": random.choice(["north", "south"], rows), "w": self.weights}
        self.frame = pl.DataFrame(columns | (self._sets if kind in MULTI else self._labels)(rows, classes))

    def _labels(self, rows, classes):
        label = self.random.choice(classes, rows, p=self.random.dirichlet(np.full(classes, 3)))
        label[:classes] = np.arange(classes)
        odds = np.exp(self.random.normal(0, 2, (rows, classes)) + 2 * np.eye(classes)[label])
        self.probabilities = odds / odds.sum(axis=1, keepdims=True)
        self.y, self.predicted = label, self.probabilities.argmax(axis=1)
        columns = {"label": self.names[label]}
        if self.kind == "probabilities":
            self.settings["columns.probabilities"] = "p_{class}"
            return columns | {
                f"p_{name}": values for name, values in zip(self.names, self.probabilities.T, strict=True)
            }
        if self.kind == "score":
            self.settings["columns.score"] = {"column": "p", "positive": str(self.names[1]), "threshold": 0.3}
            self.predicted = (self.probabilities[:, 1] >= 0.3).astype(int)
            return columns | {"p": self.probabilities[:, 1]}
        if self.kind == "counted":
            self.settings["columns.count"] = "times"
            columns["times"] = self.random.integers(1, 50, rows)
            self.weights = self.weights * columns["times"]
        return columns | {"prediction": self.names[self.predicted]}

    def _sets(self, rows, classes):
        self.y = self.random.random((rows, classes)) < 0.3
        self.y[:classes] |= np.eye(classes, dtype=bool)
        self.predicted = self.y ^ (self.random.random((rows, classes)) < 0.15)
        sides = {"label": self.y, "prediction": self.predicted}
        if self.kind == "indicators":
            self.settings |= {f"columns.{side}": f"{side}_{{class}}" for side in sides}
            return {
                f"{s}_{n}": v.astype(int) for s, m in sides.items() for n, v in zip(self.names, m.T, strict=True)
            }
        sets = {side: [self.names[row].tolist() for row in matrix] for side, matrix in sides.items()}
        if self.kind == "text":
            self.settings["labels.separator"] = "|"
            return {side: ["|".join(row) for row in values] for side, values in sets.items()}
        return sets

    def score(self, frame=None, **more):
        return tailcheck.score(self.frame if frame is None else frame, overrides=self.settings | more)

    def expected(self, chosen=slice(None), labels=None):
        y, predicted, options = self.y[chosen], self.predicted[chosen], {"sample_weight": self.weights[chosen]}
        found = {"accuracy": sk.accuracy_score(y, predicted, **options)}
        for scheme in ["macro", "micro", "weighted", *["samples"] * (self.kind in MULTI)]:
            scores = sk.precision_recall_fscore_support(
                y, predicted, average=scheme, labels=labels, zero_division=0, **options
            )
            found |= {
                f"{scheme}_{name}": value
                for name, value in zip(["precision", "recall", "f1"], scores, strict=False)
            }
        return found


def assert_scores(scores, expected):
    assert {key: scores.flat()[key] for key in expected} == pytest.approx(expected, abs=1e-12)


@pytest.fixture(params=[(kind, weighted) for kind in KINDS for weighted in (False, True)], ids=str)
def examples(request):
    kind, weighted = request.param
    return [Example(kind, seed, weighted) for seed in range(3)]


def test_scores_equal_scikit_learn(examples):
    for example in examples:
        result = example.score()
        assert_scores(result.scores, example.expected())
        expected = sk.precision_recall_fscore_support(
            example.y, example.predicted, zero_division=0, sample_weight=example.weights
        )
        for name, values in zip(["precision", "recall", "f1"], expected, strict=False):
            assert [getattr(entry, name) or 0 for entry in result.classes] == pytest.approx(values, abs=1e-12)
        if example.kind in MULTI:
            loss = sk.hamming_loss(example.y, example.predicted, sample_weight=example.weights)
            assert result.scores.hamming_loss == pytest.approx(loss, abs=1e-12)


def test_a_slice_scores_as_its_rows_alone_would(examples):
    example = examples[0]
    for part in example.score().slices:
        chosen = ("region=" + example.frame["region"] == part.slice).to_numpy()
        occurring = (
            np.flatnonzero((example.y | example.predicted)[chosen].any(axis=0)) if example.kind in MULTI else None
        )
        assert_scores(part.scores, example.expected(chosen, occurring))


def test_excluding_a_class_equals_scikit_learns_labels_argument(examples):
    example = examples[0]
    result = example.score(**{"labels.exclude": ["c0"]})
    assert_scores(result.scores, example.expected(labels=np.arange(1, len(example.names))))


def test_row_order_changes_nothing(examples):
    example = examples[0]
    first, second = example.score(), example.score(example.frame.sample(fraction=1, shuffle=True, seed=1))
    assert_scores(second.scores, first.scores.flat())
    assert second.confusion == first.confusion
    assert np.array(list(second.intervals.values())) == pytest.approx(
        np.array(list(first.intervals.values())), abs=1e-9
    )


@pytest.mark.parametrize("kind", KINDS)
def test_renaming_classes_changes_nothing(kind):
    plain, renamed = Example(kind, 5, False), Example(kind, 5, False, lambda name: f"ü {9 - int(name[1:])}, <x>")
    assert_scores(renamed.score().scores, plain.score().scores.flat())


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_of_two_scores_as_a_repeated_row(kind):
    example = Example(kind, 6, False)
    repeated = pl.concat([example.frame, example.frame.head(20)]).drop("id")
    doubled = example.frame.with_columns(w=1 + (pl.col("id") < 20).cast(int))
    assert_scores(example.score(doubled, **{"columns.weight": "w"}).scores, example.score(repeated).scores.flat())


@pytest.mark.parametrize("kind", KINDS)
def test_batches_and_partitions_change_nothing(kind, monkeypatch):
    example = Example(kind, 7, False)
    big = pl.concat([example.frame] * 30).with_columns(id=pl.int_range(pl.len()))
    whole = example.score(big)
    monkeypatch.setattr("tailcheck.rows.table.VALUES_PER_BATCH", 1)
    monkeypatch.setattr("tailcheck.engine.partitions.ROWS_PER_PARTITION", 900)
    monkeypatch.setattr("tailcheck.engine.partitions.BYTES_BEFORE_SPILLING", 1)
    pieces = example.score(big)
    assert_scores(pieces.scores, whole.scores.flat())
    assert findings_of(pieces)["confusion"] == findings_of(whole)["confusion"]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["probabilities", "score"])
def test_probability_scores_equal_scikit_learn(kind, weighted):
    example = Example(kind, 3, weighted)
    result, y, p, options = example.score(), example.y, example.probabilities, {"sample_weight": example.weights}
    assert result.scores.log_loss == pytest.approx(sk.log_loss(y, p, **options), abs=1e-9)
    assert result.scores.brier == pytest.approx(sk.brier_score_loss(y, p, **options), abs=1e-9)
    for name, reference in (("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)):
        expected = [reference(y == code, p[:, code], **options) for code in range(p.shape[1])]
        assert [getattr(entry, name) for entry in result.classes] == pytest.approx(expected, abs=1e-9)
        assert getattr(result.scores.macro, name) == pytest.approx(np.mean(expected), abs=1e-9)


@pytest.mark.parametrize("spread", [0.01, 1, 12])
def test_binned_ranking_scores_stay_close_on_timid_and_confident_models(spread, monkeypatch):
    monkeypatch.setattr("tailcheck.count.parts.MOST_BINS", 100_000)
    random = np.random.default_rng(0)
    y = random.random(100_000) < 0.03
    p = 1 / (1 + np.exp(-spread * (random.normal(-1.5, 1, len(y)) + 2.5 * y)))
    fraud = by_class(tailcheck.score(y, probabilities=p))["true"]
    assert fraud.roc_auc == pytest.approx(sk.roc_auc_score(y, p), abs=1e-4)
    assert fraud.average_precision == pytest.approx(sk.average_precision_score(y, p), abs=1e-4)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    probabilities = [[0.9, 0.1]] * 10 + [[0.3, 0.7]] * 10
    result = tailcheck.score([0] * 6 + [1] * 4 + [1] * 8 + [0] * 2, probabilities=probabilities)
    assert result.scores.ece == pytest.approx((0.3 + 0.1) / 2)
    assert [(round(b.confidence, 6), b.observed, b.rows) for b in result.calibration] == [
        (0.7, 0.8, 10),
        (0.9, 0.6, 10),
    ]


def test_tied_scores_count_half_towards_roc_auc():
    y, p = [0, 1, 0, 1, 1, 0], [0.2, 0.2, 0.7, 0.7, 0.9, 0.1]
    assert tailcheck.score(y, probabilities=p).scores.macro.roc_auc == pytest.approx(sk.roc_auc_score(y, p))


def test_calibration_has_fifteen_bins_closed_on_the_right():
    edges = np.arange(1, 16) / 15
    assert confidence_bins(np.r_[0, edges - 0.001, 1]).tolist() == [0, *range(15), 14]


def test_micro_f1_is_not_the_class_f1s_weighted_by_size():
    scores = tailcheck.score(table("a>a*35 a>b*29 b>a b>b*15")).scores
    assert (scores.micro.f1, scores.weighted.f1) == pytest.approx((0.625, 0.66))


def test_balanced_classes_do_not_make_macro_f1_equal_micro_f1():
    scores = tailcheck.score(table("a>a*2 b>a b>b")).scores
    assert (scores.macro.f1, scores.micro.f1, scores.macro.recall) == pytest.approx((11 / 15, 0.75, 0.75))


def test_micro_f1_hides_a_class_that_is_never_found():
    result = tailcheck.score(table("a>a*99 b>a"))
    assert (result.scores.micro.f1, by_class(result)["b"].recall) == (0.99, 0)
    assert "small classes do worse" in result.notes[0]


def test_matthews_correlation_and_cohens_kappa_equal_scikit_learn(examples):
    for example in (example for example in examples if example.kind not in MULTI):
        arguments = {"sample_weight": example.weights}
        expected = {"mcc": sk.matthews_corrcoef, "kappa": sk.cohen_kappa_score}
        assert_scores(
            example.score().scores,
            {key: score(example.y, example.predicted, **arguments) for key, score in expected.items()},
        )
    assert all(example.score().scores.mcc is None for example in examples if example.kind in MULTI)


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.key)
def test_every_metric_keeps_to_its_range_is_reported_and_can_be_gated(metric):
    example = Example(
        {"probabilities": "probabilities", "label sets": "lists"}.get(metric.needs, "single"), 1, True
    )
    example.settings["labels.abstain"] = True
    value = example.score().metrics()[metric.key]
    assert min(metric.best, metric.worst) <= value <= max(metric.best, metric.worst)
    assert example.score(**{f"gate.{metric.limit_key}": value}).passed
    assert value == metric.best or found(example.score(**{f"gate.{metric.limit_key}": metric.best})) == {
        f"gate.{metric.limit_key}"
    }


def test_a_perfect_model_has_the_best_of_every_metric():
    perfect = [tailcheck.score([0, 1, 2], probabilities=np.eye(3)), tailcheck.score([{0}, {1, 2}], [{0}, {1, 2}])]
    scores = perfect[0].metrics() | perfect[1].metrics()
    assert [scores[metric.key] for metric in METRICS] == pytest.approx(
        [metric.best for metric in METRICS], abs=1e-9
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_many_classes_have_exact_ranking_scores_in_few_bins(weighted, monkeypatch):
    monkeypatch.setattr("tailcheck.count.parts.MOST_BINS", 10_000)
    monkeypatch.setattr("tailcheck.rows.table.VALUES_PER_BATCH", 1)
    random = np.random.default_rng(0)
    y, weights = random.integers(0, 30, 3000), random.uniform(0.1, 3, 3000) if weighted else None
    odds = np.exp(random.normal(size=(3000, 30)).round(1) + 2 * np.eye(30)[y])
    p = np.r_[np.eye(30), odds[:-60] / odds[:-60].sum(axis=1, keepdims=True), np.full((30, 30), 1 / 30)]
    result = tailcheck.score(y, probabilities=p.round(5), sample_weight=weights)
    for name, reference in (("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)):
        expected = [reference(y == code, p.round(5)[:, code], sample_weight=weights) for code in range(30)]
        assert [getattr(entry, name) for entry in result.classes] == pytest.approx(expected, abs=1e-9)


def test_the_other_class_of_one_score_has_its_own_ranking_and_threshold():
    y, p = np.array([0, 0, 0, 1, 0, 1, 1, 1]), np.array([0, 0.1, 0.25, 0.4, 0.4, 0.7, 0.9, 1])
    floor = {"gate.classes.0.recall_at": {"precision": 1, "min": 0.5}}
    result = tailcheck.score(y, probabilities=p, overrides=floor)
    assert by_class(result)["0"].average_precision == pytest.approx(sk.average_precision_score(y == 0, 1 - p))
    assert any("(a threshold of 0.75) is 0.750" in check.message for check in result.checks)
