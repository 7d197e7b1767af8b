import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import precision_recall_fscore_support

from tailcheck.metrics import exact
from tailcheck.metrics.cells import Cells, Tallies
from tailcheck.metrics.changes import Paired, Unpaired
from tailcheck.metrics.intervals import average_interval, class_intervals, share_interval
from tailcheck.metrics.jackknife import Jackknife, Spread
from tailcheck.metrics.shares import chance_of_share

SCORES = ["precision", "recall", "f1"]


def floats(*values):
    return np.array(values, dtype=float)


def cells_of(classes, label, *predictions, weight=1.0):
    keys, n = np.unique(np.array([label, *predictions]), axis=1, return_counts=True)
    return [Cells(classes, keys[0], key, n * 1.0, n * weight, n * weight**2) for key in keys[1:]]


def brute_force(label, prediction, scheme, score, classes, groups):
    def average(kept):
        found = precision_recall_fscore_support(
            label[kept], prediction[kept], labels=classes, average=scheme, zero_division=0
        )
        return found[SCORES.index(score)]

    return np.array([average(groups != group) for group in np.unique(groups)]) - average(groups >= 0)


def spread_of(effects):
    return np.sqrt((len(effects) - 1) * effects.var()), (len(effects) - 1) * effects.mean()


def small_sample(seed):
    random = np.random.default_rng(seed)
    label = np.r_[random.integers(0, 4, 24), 4]
    return label, *(np.where(random.random(25) < 0.6, label, random.integers(-1, 5, 25)) for _ in range(2))


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("scheme", ["macro", "weighted"])
@pytest.mark.parametrize("weight", [1.0, 0.1])
def test_the_closed_form_jackknife_equals_brute_force(scheme, score, weight):
    label, prediction, _ = small_sample(0)
    jackknife = Jackknife(cells_of(5, label, prediction, weight=weight)[0], np.arange(5) > 0)
    spread = jackknife.spread(jackknife.effects(scheme, score))
    expected = spread_of(brute_force(label, prediction, scheme, score, [1, 2, 3, 4], np.arange(25)))
    assert (spread.error, spread.bias) == pytest.approx(expected, abs=1e-12)


def test_the_paired_error_equals_brute_force():
    label, before, after = small_sample(1)
    drop = Paired(*cells_of(5, label, before, after)).drop("f1", np.ones(5, bool))
    effects = [brute_force(label, model, "macro", "f1", range(5), np.arange(25)) for model in (before, after)]
    assert drop.error == pytest.approx(spread_of(effects[0] - effects[1])[0], abs=1e-12)
    assert drop.bias_allowance == 0


def test_the_unpaired_error_borrows_the_larger_spread_and_allows_for_bias():
    label, before, _ = small_sample(2)
    error, bias = spread_of(brute_force(label, before, "macro", "f1", range(5), np.arange(25)))
    perfect = np.tile(label, 4)
    sides = cells_of(5, label, before)[0], cells_of(5, perfect, perfect)[0]
    drop = Unpaired(*sides, ((25, 25), (100, 100))).drop("f1", np.ones(5, bool))
    back = Unpaired(*reversed(sides), ((100, 100), (25, 25))).drop("f1", np.ones(5, bool))
    assert (drop.error, back.error) == pytest.approx([np.hypot(error, error / 2)] * 2)
    assert (drop.bias_allowance, back.bias_allowance) == pytest.approx((max(bias, 0), max(-bias, 0)))
    assert bias != 0


@pytest.mark.parametrize("scheme", ["macro", "weighted"])
def test_the_jackknife_over_buckets_equals_brute_force(scheme):
    random = np.random.default_rng(0)
    label = random.random((60, 4)) < 0.3
    prediction, bucket = label ^ (random.random((60, 4)) < 0.2), np.arange(60) % 8
    rows, classes = np.nonzero(label | prediction)
    ones = np.ones(len(rows))
    sides = (np.where(side[rows, classes], classes, -1) for side in (label, prediction))
    jackknife = Jackknife(Cells(4, *sides, ones, ones, ones, bucket[rows]), np.ones(4, bool))
    spread = jackknife.spread(jackknife.effects(scheme, "f1"))
    expected = spread_of(brute_force(label, prediction, scheme, "f1", range(4), bucket))
    assert (spread.error, spread.bias) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (6, 20), (5, 5), (990, 1000)])
def test_wilson_equals_scipy(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    assert share_interval(hits / rows, rows) == pytest.approx(tuple(expected), abs=1e-12)


def test_the_f1_interval_is_wilson_on_jaccard():
    tallies = Tallies(floats(6), floats(20), floats(12))
    low, high = stats.binomtest(6, 26).proportion_ci(method="wilson")
    assert class_intervals("f1", tallies, tallies)[:, 0] == pytest.approx(
        [2 * low / (1 + low), 2 * high / (1 + high)]
    )


def test_an_averages_interval_widens_against_its_bias():
    low, high = share_interval(0.5, 100)
    assert average_interval(0.5, Spread(0.05, 0.02), 7) == pytest.approx((low - 0.02, high))
    assert average_interval(0.5, Spread(0.05, -0.02), 7) == pytest.approx((low, high + 0.02))
    assert average_interval(0.5, Spread(0, 0), 100) == pytest.approx((low, high))


@pytest.mark.parametrize("classes", [3, 10, 30])
def test_intervals_cover_the_truth_from_200_rows(classes):
    random, scored = np.random.default_rng(classes), np.ones(classes, bool)
    shares = 1 / np.arange(1, classes + 1)
    truth = (0.75 * np.eye(classes) + 0.25 * shares / shares.sum()) * (shares / shares.sum())[:, None]
    label, prediction = np.divmod(np.arange(classes**2), classes)

    def knife(n):
        return Jackknife(Cells(classes, label, prediction, n, n, n), scored)

    keys = [(scheme, score) for scheme in ("macro", "weighted") for score in SCORES]
    targets, covered = [knife(truth.ravel()).estimate(*key) for key in keys], np.zeros(len(keys))
    for n in random.multinomial(200, truth.ravel(), 1000):
        sample = knife(n * 1.0)
        for at, key in enumerate(keys):
            low, high = average_interval(sample.estimate(*key), sample.spread(sample.effects(*key)), 200)
            covered[at] += low <= targets[at] <= high
    assert (covered / 1000).min() >= 0.93


def test_the_sign_test_equals_scipy():
    lost, gained = np.random.default_rng(0).integers(0, 40, (2, 200)).astype(float)
    evidence = exact.sign_test(lost, gained)
    assert evidence.p == pytest.approx(stats.binom.cdf(gained, lost + gained, 0.5), rel=1e-9)
    assert evidence.least_p == pytest.approx(stats.binom.pmf(0, lost + gained, 0.5), rel=1e-9)
    assert (evidence.fell == (lost > gained)).all()


@pytest.mark.parametrize("most_rows", [30, 50_000])
def test_fishers_test_equals_scipy(most_rows):
    random = np.random.default_rng(0)
    rows = random.integers(1, most_rows, (2, 60))
    hits = random.binomial(rows, random.random(60))
    evidence = exact.fisher_test(hits[0] * 1.0, rows[0] * 1.0, hits[1] * 1.0, rows[1] * 1.0)
    assert (evidence.fell == (hits[1] / rows[1] < hits[0] / rows[0])).all()
    for at in range(60):
        expected = stats.fisher_exact(
            [[hits[side, at], rows[side, at] - hits[side, at]] for side in (1, 0)], "less"
        )
        assert evidence.p[at] == pytest.approx(expected.pvalue if evidence.fell[at] else 1, rel=1e-7)
        margins = stats.hypergeom(rows[:, at].sum(), hits[:, at].sum(), rows[1, at])
        assert evidence.least_p[at] == pytest.approx(margins.pmf(margins.support()[0]), rel=1e-7, abs=1e-300)


@pytest.mark.parametrize("seed", range(20))
def test_tarones_count_is_the_smallest_that_holds(seed):
    least = 0.5 ** np.random.default_rng(seed).integers(0, 14, 2 * seed).astype(float)
    expected = next(count for count in range(1, 99) if (least <= 0.05 / count).sum() <= count)
    assert exact.tarone_count(least, 0.05) == expected


def test_tests_that_could_never_reject_do_not_dilute_the_rest():
    alone, crowd = exact.sign_test(floats(5), floats(0)), exact.sign_test(np.ones(99), np.zeros(99))
    assert exact.rejections([alone, crowd], 0.05)[0].all()
    assert not exact.rejections([alone, exact.sign_test(floats(9, 9), floats(9, 9))], 0.05)[0].any()


def test_the_chance_of_a_share_equals_scipy():
    test, rows = floats(0, 3, 20, 45, 100), np.full(5, 100.0)
    expected = np.minimum(stats.binom.sf(test - 1, rows, 0.22), stats.binom.cdf(test, rows, 0.2 / 1.1))
    assert chance_of_share(test, rows, 0.2, 1.1) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("weight", [1.0, 0.25, 40.0])
def test_paired_tests_count_lost_and_gained_rows_whatever_they_all_weigh(weight):
    # Class 0 loses 9 rows to class 1 and gains 3 from it; 5 rows of class 1 move from being 2 to being 0.
    label, before, after = np.repeat(
        [[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 2, 0], [1, 1, 1]], [28, 9, 3, 5, 20], 0
    ).T
    models = Paired(*cells_of(3, label, before, after, weight=weight))
    assert models.recall_fell(0.05).p[0] == pytest.approx(stats.binom.cdf(3, 7 + 3, 0.5))
    assert models.false_alarms_rose().p == pytest.approx([0.5**5, stats.binom.cdf(3, 12, 0.5), 1])


@pytest.mark.parametrize("weight", [1.0, 0.3])
def test_unpaired_tests_are_fishers_on_hits_and_on_false_alarms(weight):
    sides = [
        cells_of(2, *np.repeat([[0, 0], [0, 1], [1, 1], [1, 0]], sizes, 0).T, weight=weight)[0]
        for sizes in ([36, 4, 28, 2], [40, 20, 18, 7])
    ]
    models = Unpaired(*sides, tuple((side.w.sum(), side.w2.sum()) for side in sides))
    assert models.recall_fell(0.05).p[0] == pytest.approx(stats.fisher_exact([[43, 17], [36, 4]], "less").pvalue)
    assert models.false_alarms_rose().p[0] == pytest.approx(stats.fisher_exact([[18, 7], [28, 2]], "less").pvalue)


def test_an_interval_and_a_share_stop_at_one():
    assert average_interval(0.99, Spread(0.01, -0.5), 100)[1] == 1
    assert chance_of_share(floats(99), floats(100), 0.95, 1.1) == pytest.approx(1, abs=1e-5)


def test_a_row_that_is_all_of_a_class_leaves_it_at_zero_whatever_it_weighs():
    label = np.repeat([0, 1], [6, 1])
    jackknives = [
        Jackknife(cells_of(2, label, label, weight=weight)[0], np.ones(2, bool))
        for weight in (1.0, 0.1, 1e-9, 1e9)
    ]
    assert [jackknife.effects("macro", "f1").tolist() for jackknife in jackknives] == [
        pytest.approx([0, -0.5])
    ] * 4
