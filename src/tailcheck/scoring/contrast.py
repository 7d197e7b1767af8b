"""The baseline's and the candidate's scores side by side, over the whole table or one slice."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tailcheck.count.counts import Counts
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.metrics.cells import Cells, Floats, Mask
from tailcheck.metrics.changes import Paired, Unpaired
from tailcheck.metrics.scores import FRACTIONS, class_scores
from tailcheck.schemas.result import ClassChange
from tailcheck.scoring.scorecard import commonest_by_class, from_columns, optional


class Contrast:
    """With no `baseline`, `counts` holds both models' predictions on the same rows."""

    def __init__(
        self,
        counts: Counts,
        baseline: Counts | None,
        vocabulary: Vocabulary,
        comparable: Mask,
        name: str | None = None,
    ) -> None:
        self.counts, self.baseline, self.name = counts, baseline, name
        classes = len(vocabulary.classes)
        if baseline is None:
            cells = counts.arrays(classes, "baseline_prediction", "prediction")
        else:
            cells = [*baseline.arrays(classes, "prediction"), *counts.arrays(classes, "prediction")]
        self.codes = np.union1d(cells[0].occurring(), cells[1].occurring())
        before, after = (side.among(self.codes) for side in cells)
        self.names = [vocabulary.classes[code] for code in self.codes.tolist()]
        self.models = self._models(before, after)
        self.rows = before.tally(before.n), after.tally(after.n)
        before = self.models.reweighted if isinstance(self.models, Unpaired) else before
        self.weights = before.tally(before.w), after.tally(after.w)
        self.scored: Mask = comparable[self.codes] & (self.weights[0].support > 0) & (self.weights[1].support > 0)

    def _models(self, before: Cells, after: Cells) -> Paired | Unpaired:
        return (
            Paired(before, after)
            if self.baseline is None
            else Unpaired(before, after, (self.baseline.totals, self.counts.totals))
        )

    def scores(self, score: str) -> tuple[Floats, Floats]:
        """Before and after, with 0 for what is undefined."""
        return class_scores(score, self.weights[0], 0.0), class_scores(score, self.weights[1], 0.0)

    @cached_property
    def largest_gain(self) -> float:
        """In any class's recall."""
        return float(-(np.subtract(*self.scores("recall")) * self.scored).min())

    def whole_rows(self) -> Paired | Unpaired:
        """All the rows as one class, whose recall is their accuracy. Unpaired, both have the candidate's class mix."""
        if isinstance(self.models, Paired) or self.baseline is None:
            return Paired(self.counts.as_one_class("baseline_right"), self.counts.as_one_class("right"))
        factors, in_both = np.zeros((2, int(self.codes.max()) + 1))
        factors[self.codes], in_both[self.codes] = self.models.mix[:-1], self.models.mix[:-1] > 0
        return self._models(
            self.baseline.as_one_class("right", factors), self.counts.as_one_class("right", in_both)
        )

    @cached_property
    def changes(self) -> dict[int, ClassChange]:
        columns: dict[str, Any] = {"label": self.names, "support": self.rows[1].support.astype(np.int64).tolist()}
        for score in FRACTIONS:
            for when, weights in zip(("before", "after"), self.weights, strict=True):
                columns[f"{score}_{when}"] = optional(class_scores(score, weights))
        columns["recall_change"] = np.subtract(*reversed(self.scores("recall"))).tolist()
        if isinstance(models := self.models, Paired):
            cells, every = models.after, range(len(self.names))
            for name, chosen in (("lost", models.lost), ("gained", models.gained)):
                columns[name] = cells.by_class(cells.label, cells.n * chosen).astype(np.int64).tolist()
            went = commonest_by_class(cells.label, cells.prediction, cells.n * models.lost, self.names)
            examples = self._lost_ids()
            columns["lost_to"] = [dict(went.get(at, ())) for at in every]
            columns["examples"] = [examples.get(code, ()) for code in self.codes.tolist()]
        changes = from_columns(ClassChange, columns)
        return {at: changes[at] for at in np.flatnonzero(self.scored).tolist()}

    def _lost_ids(self) -> dict[int, list[str]]:
        label = pl.col("label")
        lost = self.counts.cells.frame.filter(
            (label == pl.col("baseline_prediction")) & (label != pl.col("prediction"))
        )
        ends = pl.concat(lost.select("label", id=end) for end in ("first_id", "last_id"))
        ids = ends.drop_nulls().unique().sort("label", "id")
        first = ids.filter(label.ne_missing(label.shift(3)))
        return dict(first.group_by("label").agg(pl.col("id").cast(pl.String)).rows())
