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
from tailcheck.metrics.cells import NO_CLASS
from tailcheck.metrics.ranking import COARSENESS_BY_BUCKET, binned, odds_bits
from tailcheck.rows.table import Part

# One confident mistake must not decide the comparison.
LEAST_PROBABILITY = 1e-4
_NO_CELLS = CellCounts(pl.DataFrame(schema={"n": pl.Int64}))


def _with_buckets(batch: pl.DataFrame) -> pl.DataFrame:
    key = next(name for name in ("bucket", "group", "id", "row") if name in batch.columns)
    return batch if key == "bucket" else batch.with_columns(buckets_of(batch[key], BUCKETS))


@dataclass(frozen=True)
class ScoresByBucket:
    """`spellings` names the classes of each model's probabilities."""

    vocabulary: Vocabulary
    spellings: Mapping[Part, list[str]]
    has_sets: bool

    def of_pairs(self, batch: pl.DataFrame) -> Counts:
        """Both models on the rows that they share, with the candidate's labels and weights."""
        shared = _with_buckets(batch.filter(side=BOTH))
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
        buckets = _with_buckets(batch)["bucket"].to_numpy()
        weights = batch.with_columns(w=row_weights(batch.columns).cast(pl.Float64))["w"].to_numpy()
        losses = log_losses((probabilities * is_own).sum(axis=0), LEAST_PROBABILITY)
        if len(classes) == 2 and not self.has_sets:
            # The bins of the first class would be those of the second, in reverse.
            mirrored, keys = int(classes[0]), odds_bits(probabilities[1:], probabilities[:1])
            classes, is_own = classes[1:], is_own[1:]
        else:
            mirrored, keys = NO_CLASS, odds_bits(probabilities, 1 - probabilities)
        ranks = []
        for bucket in np.flatnonzero(np.bincount(buckets)).tolist():
            rows, most = np.flatnonzero(buckets == bucket), MOST_BINS // (2 * BUCKETS)
            bins = binned(keys.take(rows, 1), is_own.take(rows, 1), weights[rows], most, COARSENESS_BY_BUCKET)
            columns = {
                "class": classes[bins.classes],
                "bin": bins.numbers,
                "positives": bins.positives,
                "negatives": bins.negatives,
            }
            same = {"is_baseline": part == "baseline", "bucket": bucket, "mirrored": mirrored}
            frame = pl.DataFrame(
                columns | {name: np.full(len(bins.numbers), value) for name, value in same.items()}
            )
            ranks.append(Ranks(frame, (*same, "class", "bin"), bins.coarseness, COARSENESS_BY_BUCKET))
        sums = {
            "w": np.bincount(buckets, weights, BUCKETS),
            "loss": np.bincount(buckets, weights * losses, BUCKETS),
        }
        frame = pl.DataFrame({"bucket": range(BUCKETS), **sums}).with_columns(is_baseline=part == "baseline")
        return Counts(
            _NO_CELLS, ranks_by_bucket=add(ranks), losses_by_bucket=Tally(frame, ("is_baseline", "bucket"))
        )
