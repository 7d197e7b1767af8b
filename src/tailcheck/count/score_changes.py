"""Count two models' scores by bucket of rows, so that the jackknife can tell a change from noise."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.count.counts import Counts
from tailcheck.count.labels import BUCKETS, buckets_of, row_weights
from tailcheck.count.parts import MOST_BINS, CellCounts, Ranks
from tailcheck.count.probabilities import by_class
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.engine.join import BOTH
from tailcheck.engine.tally import Tally, add
from tailcheck.metrics.calibration import log_losses
from tailcheck.metrics.ranking import COARSENESS_BY_BUCKET, binned, odds_bits
from tailcheck.rows.table import Part

# One confident mistake must not decide the comparison.
LEAST_PROBABILITY = 1e-4
_NO_CELLS = CellCounts(pl.DataFrame(schema={"n": pl.Int64}))


@dataclass(frozen=True)
class ScoresByBucket:
    """`spellings` names the classes of each model's probabilities."""

    vocabulary: Vocabulary
    spellings: Mapping[Part, list[str]]
    has_sets: bool

    def of_pairs(self, batch: pl.DataFrame) -> Counts:
        """Both models on the rows that they share, with the candidate's labels and weights."""
        shared = batch.filter(side=BOTH)
        return add(
            self.of(part, "label", shared.with_columns(probabilities=f"{part} scores")) for part in self.spellings
        )

    def of(self, part: Part, labels: str, batch: pl.DataFrame) -> Counts:
        scores = "probabilities" if part == "test" else "baseline_probabilities"
        if (
            found := by_class(batch, self.vocabulary, labels, scores, self.spellings[part], every_row=True)
        ) is None:
            return Counts(_NO_CELLS)
        batch, classes, probabilities, is_own = found
        key = next(name for name in ("group", "id", "row") if name in batch.columns)
        buckets = buckets_of(batch[key], BUCKETS).to_numpy()
        weights = batch.with_columns(w=row_weights(batch.columns).cast(pl.Float64))["w"].to_numpy()
        is_two_sided = len(classes) == 2 and not self.has_sets
        ranks = []
        for bucket in np.unique(buckets).tolist():
            rows = np.flatnonzero(buckets == bucket)
            own = probabilities[:, rows]
            keys = odds_bits(own, own[::-1] if is_two_sided else 1 - own)
            bins = binned(keys, is_own[:, rows], weights[rows], MOST_BINS // (2 * BUCKETS), COARSENESS_BY_BUCKET)
            columns = {
                "class": classes[bins.classes],
                "bin": bins.numbers,
                "positives": bins.positives,
                "negatives": bins.negatives,
            }
            frame = pl.DataFrame(columns).with_columns(is_baseline=part == "baseline", bucket=bucket)
            ranks.append(
                Ranks(frame, ("is_baseline", "bucket", "class", "bin"), bins.coarseness, COARSENESS_BY_BUCKET)
            )
        losses = log_losses((probabilities * is_own).sum(axis=0), LEAST_PROBABILITY)
        sums = {
            "w": np.bincount(buckets, weights, BUCKETS),
            "loss": np.bincount(buckets, weights * losses, BUCKETS),
        }
        frame = pl.DataFrame({"bucket": range(BUCKETS), **sums}).with_columns(is_baseline=part == "baseline")
        return Counts(
            _NO_CELLS, ranks_by_bucket=add(ranks), losses_by_bucket=Tally(frame, ("is_baseline", "bucket"))
        )
