"""The regression rules where sampling is not the only noise: retrains, rows in groups, spread damage, scores.

Every trial goes through `tailcheck.compare`, with every rule on. Exits 1 if a rate misses its target.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

import tailcheck

SHARED_LUCK = 0.7
RUNS_OF_A_RECIPE, RETRAINS_GIVEN = 24, 5
# Between runs of one recipe, a class's recall has a standard deviation of about this share of √(r(1-r)).
TRAINING_NOISE = 0.06


@dataclass(frozen=True)
class Figure:
    """`trial` says whether the thing happened, in one seeded try."""

    situation: str
    measure: str
    trial: Callable[[np.random.Generator], bool]
    at_least: float = 0
    at_most: float = 1
    slow: bool = False


def is_blocked(baseline, candidate, **settings) -> bool:
    result = tailcheck.compare(baseline, candidate, overrides=settings)
    assert result.verdict != "invalid", result
    return result.verdict == "blocked"


def long_tail(classes: int, rows: int, smallest: int = 20) -> np.ndarray:
    tail = 1 / np.arange(1, classes + 1) - 1 / classes
    sizes = smallest + np.round(tail / tail.sum() * (rows - smallest * classes)).astype(int)
    return np.repeat(np.arange(classes), sizes)


def table(label: np.ndarray, is_right: np.ndarray, random: np.random.Generator, **columns) -> pl.DataFrame:
    """A mistake goes to another class, more often a common one."""
    other = label[random.integers(0, len(label), len(label))]
    other = np.where(other == label, (label + 1) % (label.max() + 1), other)
    prediction = np.where(is_right, label, other)
    return pl.DataFrame({"id": np.arange(len(label)), "label": label, "prediction": prediction, **columns})


def partly_shared(luck: np.ndarray, random: np.random.Generator, share: float = SHARED_LUCK) -> np.ndarray:
    return np.where(random.random(len(luck)) < share, luck, random.random(len(luck)))


class Recipe:
    """Runs of one recipe on 77 classes. Each class has its own recall, and its own unsteadiness."""

    def __init__(self, rows: int, folder: Path) -> None:
        self.rows, self.folder, self.runs = rows, folder / str(rows), []

    def train(self) -> None:
        random = np.random.default_rng(self.rows)
        self.label = long_tail(77, self.rows, self.rows // 105)
        self.luck, usual = random.random(len(self.label)), random.uniform(0.7, 0.95, 77)
        spread = TRAINING_NOISE * np.sqrt(usual * (1 - usual)) * random.lognormal(0, 0.3, 77)
        self.runs = [usual + spread * random.normal(size=77) for _ in range(RUNS_OF_A_RECIPE)]
        self.folder.mkdir()
        for at, recall in enumerate(self.runs):
            tailcheck.score(self.predict(recall, random), outputs={"json": self.folder / f"{at}.json"})

    def predict(self, recall: np.ndarray, random: np.random.Generator) -> pl.DataFrame:
        return table(self.label, partly_shared(self.luck, random, 0.9) < recall[self.label], random)

    def trial(self, random: np.random.Generator, *, fall: float = 0, retrains: int = RETRAINS_GIVEN) -> bool:
        self.runs or self.train()
        before, after, *others = random.permutation(RUNS_OF_A_RECIPE)[: retrains + 2]
        recall = self.runs[after] - fall * (np.arange(77) == random.integers(77))
        settings = {"regression.retrains": [str(self.folder / f"{at}.json") for at in others]} if others else {}
        return is_blocked(self.predict(self.runs[before], random), self.predict(recall, random), **settings)


def grouped(correlation: float, recall: np.ndarray, random: np.random.Generator, earlier=None):
    """20 classes of 30 groups of about ten. Gives the table, and the luck for a paired model to share."""
    if earlier is None:
        group = np.repeat(np.arange(600), 1 + random.poisson(9, 600))
        follows = random.random(len(group)) < correlation**0.5
        of_groups, of_rows = random.random(600), random.random(len(group))
    else:
        group, follows = earlier[:2]
        of_groups, of_rows = (partly_shared(luck, random) for luck in earlier[2:])
    label = group % len(recall)
    is_right = np.where(follows, of_groups[group], of_rows) < recall[label]
    return table(label, is_right, random, customer=group), (group, follows, of_groups, of_rows)


def groups_trial(correlation: float, random: np.random.Generator, *, paired: bool = True, fall: float = 0) -> bool:
    recall = random.uniform(0.7, 0.95, 20)
    baseline, luck = grouped(correlation, recall, random)
    candidate, _ = grouped(correlation, recall - fall * (np.arange(20) == 0), random, luck if paired else None)
    return is_blocked(baseline, candidate, **{"columns.group": "customer", "regression.paired": paired})


def interval_covers(correlation: float, random: np.random.Generator) -> bool:
    # With classes alike in size and recall, the true macro F1 is that recall.
    rows, _ = grouped(correlation, np.full(20, 0.8), random)
    low, high = tailcheck.score(rows, overrides={"columns.group": "customer"}).intervals["macro_f1"]
    return low <= 0.8 <= high


def spread_trial(classes: int, random: np.random.Generator, *, fall: float = 0) -> bool:
    head = classes // 4
    label = np.repeat(np.arange(classes), [600] * head + [20] * (classes - head))
    recall, luck = random.uniform(0.7, 0.9, classes), random.random(len(label))
    after = recall + np.where(np.arange(classes) < head, fall / 2, -fall)
    return is_blocked(
        table(label, luck < recall[label], random),
        table(label, partly_shared(luck, random) < after[label], random),
    )


def collapse_trial(random: np.random.Generator) -> bool:
    label = np.r_[long_tail(999, 30_000, 5), [999] * 5]
    luck, is_last = random.random(len(label)), label == 999
    return is_blocked(
        table(label, (luck < 0.8) | is_last, random),
        table(label, (partly_shared(luck, random) < 0.8) & ~is_last, random),
    )


def scores_trial(random: np.random.Generator, *, fall: float = 0) -> bool:
    """20,000 rows with a ROC AUC of 0.9. Both models make the same decisions, so only the scores can tell."""
    label, luck = (np.arange(20_000) < 200).astype(int), random.normal(size=20_000)
    fresh = SHARED_LUCK**0.5 * luck + (1 - SHARED_LUCK) ** 0.5 * random.normal(size=20_000)

    def scores(auc: float, noise: np.ndarray) -> np.ndarray:
        gap = 2**0.5 * NormalDist().inv_cdf(auc)
        return 1 / (1 + np.exp(-(gap * (noise + gap * label) - gap**2 / 2 + np.log(1 / 99))))

    before = pl.DataFrame({"id": np.arange(20_000), "label": label, "p": scores(0.9, luck)})
    before = before.with_columns(prediction=(pl.col("p") > 0.1).cast(int))
    after = before.with_columns(p=scores(0.9 - fall, fresh))
    return is_blocked(before, after, **{"columns.score": {"column": "p", "positive": 1}})


def own_drop_trial(random: np.random.Generator, *, paired: bool) -> bool:
    label, recall = long_tail(77, 8000), random.uniform(0.7, 0.95, 77)
    luck, settings = random.random(len(label)), {"regression.paired": paired}
    baseline = table(label, luck < recall[label], random)

    def candidate() -> pl.DataFrame:
        return table(label, partly_shared(luck, random, SHARED_LUCK * paired) < recall[label], random)

    changes = tailcheck.compare(baseline, candidate(), overrides=settings).comparison.classes
    changes = [change for change in changes if change.smallest_drop]
    chosen = changes[random.integers(len(changes))]
    recall[int(chosen.label)] = chosen.recall_before - chosen.smallest_drop
    return is_blocked(baseline, candidate(), **settings)


def figures(folder: Path) -> Iterator[Figure]:
    blocked = "good models blocked"
    for rows in (4200, 100_000, 1_000_000):
        trial, name, slow = Recipe(rows, folder).trial, f"Training noise, {rows:,} rows", rows > 100_000
        fall, caught = (0.5, 0.95) if rows < 100_000 else (0.3, 0.85)
        yield Figure(name, f"{blocked}, no retrains given", partial(trial, retrains=0), slow=slow)
        yield Figure(name, f"{blocked}, five given", trial, at_most=0.03, slow=slow)
        yield Figure(name, f"falls of {fall} caught, five given", partial(trial, fall=fall), caught, slow=slow)
    for correlation in (0.1, 0.3, 0.5):
        trial, name = partial(groups_trial, correlation), f"Groups of ten, correlation {correlation}"
        yield Figure(name, f"{blocked}, paired", trial, at_most=0.03)
        yield Figure(name, f"{blocked}, unpaired", partial(trial, paired=False), at_most=0.05)
        yield Figure(name, "paired falls of 0.5 caught", partial(trial, fall=0.5), 0.85)
        yield Figure(name, "intervals of macro F1 that cover", partial(interval_covers, correlation), 0.9)
    for classes in (77, 1000):
        trial, name, slow = (
            partial(spread_trial, classes),
            f"{classes:,} classes, three in four rare",
            classes > 77,
        )
        yield Figure(name, blocked, trial, at_most=0.03, slow=slow)
        yield Figure(name, "caught: every rare class down 0.10", partial(trial, fall=0.1), 0.95, slow=slow)
    yield Figure("One class of 1,000", "caught: from 5 of 5 to none", collapse_trial, 1, slow=True)
    yield Figure("Scores, 1% positives", blocked, scores_trial, at_most=0.04)
    yield Figure("Scores, 1% positives", "ROC AUC falls of 0.1 caught", partial(scores_trial, fall=0.1), 0.95)
    for paired in (True, False):
        measure = f"caught, {'paired' if paired else 'unpaired'}"
        yield Figure("A fall of a class's `smallest_drop`", measure, partial(own_drop_trial, paired=paired), 0.85)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300, help="a third as many where trials are slow")
    parser.add_argument("--only", default="", help="the situations that have these words")
    options, missed = parser.parse_args(), False
    print("| Situation | Measure | Rate | Target |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for seed, figure in enumerate(figures(Path(folder))):
            if options.only in figure.situation:
                random, trials = np.random.default_rng(seed), options.trials // (3 if figure.slow else 1)
                rate = np.mean([figure.trial(random) for _ in range(trials)])
                missed |= not figure.at_least <= rate <= figure.at_most
                target = (
                    f"≥ {figure.at_least:.0%}"
                    if figure.at_least
                    else f"≤ {figure.at_most:.0%}" * (figure.at_most < 1)
                )
                print(f"| {figure.situation} | {figure.measure} | {rate:.1%} | {target} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
