"""Count a batch's probabilities into bins for ranking scores, and into sums for losses and calibration."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.metrics import calibration
from tailcheck.metrics.cells import Floats, Ints
from tailcheck.metrics.ranking import exact_bins
from tailcheck.tables.canonical import NEGATIVE
from tailcheck.tables.counting import SingleLabel, row_weights, slice_columns, tallied
from tailcheck.tables.counts import Counts
from tailcheck.tables.vocabulary import Vocabulary

MOST_CLASSES = 1_000


@dataclass(frozen=True)
class WithProbabilities:
    """`spellings` names the class of each probability; log loss clips at `epsilon`."""

    vocabulary: Vocabulary
    spellings: list[str]
    epsilon: float

    def __call__(self, batch: pl.DataFrame) -> Counts:
        frames = SingleLabel()(batch).frames
        classes, owner = np.unique(
            self.vocabulary.encode("probabilities", pl.Series(self.spellings)), return_inverse=True
        )
        labels = self.vocabulary.encode("label", batch["label"])
        usable = np.isin(labels, classes)
        if not usable.any():
            return Counts(frames)
        batch, label = batch.filter(usable), np.searchsorted(classes, labels[usable])
        probabilities = np.zeros((len(classes), batch.height))
        for place, values in zip(owner, batch["probabilities"].to_numpy().T, strict=True):
            probabilities[place] += values
        # Values out of range fail `values.valid`; until then they must not upset the arithmetic.
        probabilities = np.clip(np.nan_to_num(probabilities, copy=False), 0, 1, out=probabilities)
        positive = int(owner[1]) if self.spellings[0] == NEGATIVE else None
        rows = batch.select(*slice_columns(batch.columns), *{"n", "weight"} & set(batch.columns), "label")
        frames["losses"] = self._losses(rows, probabilities, label, positive)
        frames["ranks"] = _ranks(rows, probabilities, label, classes, two_sided=positive is not None)
        return Counts(frames)

    def _losses(
        self, rows: pl.DataFrame, probabilities: Floats, label: Ints, positive: int | None
    ) -> pl.DataFrame:
        own = probabilities[label, np.arange(len(label))]
        if positive is None:
            confidence, came_true = calibration.top_class(probabilities, label)
        else:
            confidence, came_true = probabilities[positive], label == positive
        losses = {
            "log_loss": calibration.log_losses(own, self.epsilon),
            "brier": calibration.brier_scores(probabilities, own),
            "confidence": confidence,
            "came_true": came_true.astype(np.float64),
        }
        sums = [(pl.col(name) * row_weights(rows.columns)).sum() for name in losses]
        rows = rows.with_columns(**losses, bin=calibration.confidence_bins(confidence))
        return tallied(rows, [*slice_columns(rows.columns), "bin"], *sums)


def _ranks(
    rows: pl.DataFrame, probabilities: Floats, label: Ints, classes: Ints, *, two_sided: bool
) -> pl.DataFrame:
    """One row for each probability. Adding counts is what bins them."""
    # 1 - (1 - p) would round small scores to zero.
    bins = exact_bins(probabilities, probabilities[::-1] if two_sided else 1 - probabilities)
    weights = rows.with_columns(w=row_weights(rows.columns).cast(pl.Float64))["w"].to_numpy()
    positives = (label == np.arange(len(classes))[:, None]) * weights
    ranks = pl.DataFrame(
        {
            "class": np.repeat(classes.astype(np.int32), len(label)),
            "bin": bins.ravel(),
            "positives": positives.ravel(),
            "negatives": (weights - positives).ravel(),
        }
    )
    return ranks.with_columns(pl.concat([rows[name]] * len(classes)) for name in slice_columns(rows.columns))
