"""How often the regression rules block an equally good model, and how often they catch a real fall.

Every trial goes through `tailcheck.compare`. Exits 1 if a rate misses its target.
"""

import argparse
import sys
from dataclasses import dataclass, field

import numpy as np
import polars as pl

import tailcheck

MOST_FALSE_BLOCKS = 0.03
LEAST_CAUGHT = 0.85
SHARED_LUCK = 0.7


@dataclass(frozen=True)
class Task:
    name: str
    classes: int
    rows: int
    settings: dict = field(default_factory=dict)
    multi_label: bool = False

    @property
    def sizes(self) -> np.ndarray:
        """Long-tailed, down to 20 rows."""
        tail = 1 / np.arange(1, self.classes + 1) - 1 / self.classes
        return 20 + np.round(tail / tail.sum() * (self.rows - 20 * self.classes)).astype(int)


TASKS = [
    *(Task("single-label", classes, rows) for classes, rows in [(3, 200), (10, 2000), (77, 4200), (1000, 56_000)]),
    Task("multi-label", 28, 4000, multi_label=True),
    Task("weights", 77, 4200, {"columns.weight": "weight"}),
    Task("50 slices", 10, 20_000, {"columns.slices": ["slice"]}),
]


def draw_rows(task: Task, random: np.random.Generator) -> dict:
    label = np.repeat(np.arange(task.classes), task.sizes)
    rows = {
        "id": np.arange(len(label)),
        "weight": random.lognormal(0, 1, len(label)),
        "slice": random.integers(0, 50, len(label)),
    }
    if not task.multi_label:
        return rows | {"label": label}
    extra = random.random((len(label), task.classes)) < 0.5 * task.sizes / len(label)
    return rows | {"label": np.eye(task.classes, dtype=bool)[label] | extra}


def predict(task: Task, rows: dict, recall: np.ndarray, luck: np.ndarray) -> pl.DataFrame:
    """`luck` holds two uniform draws for each decision: whether it is right, and what it is instead."""
    label, shares = rows["label"], task.sizes / task.sizes.sum()
    if task.multi_label:
        sides = {"label": label, "prediction": np.where(label, luck[0] < recall, luck[1] < 0.2 * shares)}
        flags = {
            f"{side}_{code}": matrix[:, code] for side, matrix in sides.items() for code in range(task.classes)
        }
        return pl.DataFrame({"id": rows["id"], **flags})
    other = np.minimum(np.searchsorted(np.cumsum(shares), luck[1]), task.classes - 1)
    other = np.where(other == label, (label + 1) % task.classes, other)
    return pl.DataFrame(rows | {"prediction": np.where(luck[0] < recall[label], label, other)})


def trial(task: Task, random: np.random.Generator, *, paired: bool, fall: bool) -> tuple[bool, bool]:
    """Whether the rules block the candidate, and whether the same tolerances, fixed, would."""
    recall = np.r_[random.uniform(0.7, 0.95, task.classes - 1), 0.8]
    rows = draw_rows(task, random)
    luck, fresh = random.random((2, 2, *rows["label"].shape))
    baseline = predict(task, rows, recall, luck)
    recall[-1] = 0.2 if fall else 0.8
    shared = random.random(rows["label"].shape) < SHARED_LUCK * paired
    candidate = predict(task, rows if paired else draw_rows(task, random), recall, np.where(shared, luck, fresh))
    settings = {**task.settings, "regression.paired": paired}
    settings |= {f"columns.{side}": f"{side}_{{class}}" for side in ("label", "prediction") if task.multi_label}
    result = tailcheck.compare(baseline, candidate, overrides=settings)
    assert result.verdict != "invalid", result
    change = result.comparison
    fixed = change.change < -0.01 - 1e-9 or change.classes[0].recall_change < -0.05 - 1e-9
    return result.verdict == "blocked", fixed


def rates(task: Task, trials: int, **options: bool) -> np.ndarray:
    random = np.random.default_rng([task.classes, *options.values()])
    return np.mean([trial(task, random, **options) for _ in range(trials)], axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials, missed = parser.parse_args().trials, False
    print(
        "| Table | Classes, rows | Wrongly blocked, paired | Unpaired | By fixed tolerances, paired | Unpaired | Falls caught, paired |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for task in TASKS:
        paired, unpaired = (rates(task, trials, paired=flag, fall=False) for flag in (True, False))
        caught = rates(task, trials, paired=True, fall=True)[0] if task.name == "single-label" else None
        missed |= max(paired[0], unpaired[0]) > MOST_FALSE_BLOCKS
        missed |= task.classes == 77 and caught is not None and caught < LEAST_CAUGHT
        figures = [
            f"{paired[0]:.1%}",
            f"{unpaired[0]:.1%}",
            f"{paired[1]:.0%}",
            f"{unpaired[1]:.0%}",
            "" if caught is None else f"{caught:.0%}",
        ]
        print(f"| {task.name} | {task.classes:,}; {task.rows:,} | {' | '.join(figures)} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
