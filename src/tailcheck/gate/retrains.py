"""What a few runs of one recipe say of the noise of training."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tailcheck.metrics.cells import Floats
from tailcheck.metrics.training import recall_noise, score_noise
from tailcheck.schemas.result import Confusion, Result
from tailcheck.schemas.rule import Rule
from tailcheck.text.wording import listed, plural

BASELINE_RETRAINS = Rule("baseline.retrains", forceable=True)
FEWEST_RETRAINS = 3
MOST_FROM_THE_MEDIAN = 0.05
# Retrains that were tested on few rows, or each on its own, could otherwise excuse any fall in a class's recall.
MOST_EXCUSED = 0.5


@dataclass(frozen=True)
class Retrains:
    """The results of the runs, each under the name of its file. With none, training has no noise to allow for."""

    runs: Mapping[str, Result] = field(default_factory=dict)

    def recall_noise(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """For each of these classes, the drop that retraining explains, and its standard deviation."""
        found = np.array([self._recall_noise.get(name, (0.0, 0.0)) for name in names]).reshape(-1, 2)
        return np.minimum(found[:, 0], MOST_EXCUSED), found[:, 1]

    def noise_of(self, score: Callable[[Result], float | None]) -> float:
        """0 unless every run has that score."""
        values = [value for run in self.runs.values() if (value := score(run)) is not None]
        return score_noise(values) if len(values) == len(self.runs) >= FEWEST_RETRAINS else 0.0

    def overall_noise(self, key: str) -> float:
        return self.noise_of(lambda run: run.scores.flat().get(key) if run.scores else None)

    def mean_recall_noise(self, names: Collection[str]) -> float:
        return self.noise_of(
            lambda run: float(np.mean([c.recall or 0 for c in run.classes if c.label in names] or [0]))
        )

    @cached_property
    def _recall_noise(self) -> dict[str, tuple[float, float]]:
        recalls = [{c.label: c.recall for c in run.classes if c.recall is not None} for run in self.runs.values()]
        names = (
            [name for name in recalls[0] if all(name in run for run in recalls)]
            if len(recalls) >= FEWEST_RETRAINS
            else []
        )
        if not names:
            return {}
        allowed, deviation = recall_noise(np.array([[run[name] for name in names] for run in recalls]))
        return dict(zip(names, zip(allowed.tolist(), deviation.tolist(), strict=True), strict=True))

    def faults(self, classes: Collection[str], candidate: list[Confusion] | None) -> Iterator[str]:
        """What would make their spread say more, or less, than the recipe's own."""
        if len(self.runs) < FEWEST_RETRAINS:
            yield f"regression.retrains matches {plural(len(self.runs), 'run')}, and needs {FEWEST_RETRAINS} or more."
            return
        macro = {name: run.scores.macro.f1 if run.scores else 0 for name, run in self.runs.items()}
        median, seen = float(np.median(list(macro.values()))), dict[object, str]()
        for name, run in self.runs.items():
            if lacking := sorted(set(classes) - {entry.label for entry in run.classes if entry.support}):
                yield f"The retrain {name} has no rows of {listed(lacking)}."
            elif abs(macro[name] - median) > MOST_FROM_THE_MEDIAN:
                yield f"The retrain {name} has a macro F1 of {macro[name]:.3f}, far from the others' {median:.3f}."
            elif candidate and _cells(run.confusion) == _cells(candidate):
                yield f"The retrain {name} is the candidate itself, which must not set its own tolerance."
            elif (first := seen.setdefault(_cells(run.confusion), name)) != name:
                yield f"The retrains {first} and {name} are the same."


def _cells(confusion: list[Confusion]) -> frozenset[object]:
    return frozenset((cell["label"], cell["prediction"], cell["count"]) for cell in confusion)
