"""Count a batch's probabilities into bins for ranking scores, and into sums for losses and calibration."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from tailcheck.count import parts
from tailcheck.count.counts import Counts, slice_keys
from tailcheck.count.label_sets import MultiLabel
from tailcheck.count.labels import row_weights, weighed
from tailcheck.count.parts import Ranks
from tailcheck.count.vocabulary import UNLABELLED, Vocabulary
from tailcheck.engine.tally import Tally, add
from tailcheck.metrics import calibration
from tailcheck.metrics.cells import NO_CLASS, Floats, Ints, Mask
from tailcheck.metrics.ranking import COARSENESS, Edges, binned, edges_around, odds_bits
from tailcheck.rows.canonical import NEGATIVE

MOST_CLASSES = 1_000
# About as many of the widest bins as one class's probabilities fill.
_BINS_OF_A_CLASS = 40_000


@dataclass(frozen=True)
class WithProbabilities:
    """Adds to what `decisions` counts. `spellings` names the class of each probability.

    Log loss clips at `epsilon`, which is None for scores that have no losses: margins, and those of label sets.
    """

    decisions: Callable[[pl.DataFrame], Counts]
    vocabulary: Vocabulary
    spellings: list[str]
    epsilon: float | None
    edges: Edges | None = None

    def for_rows(self, rows: int, count: Callable[[Callable[[pl.DataFrame], Ranks]], Ranks]) -> Self:
        """Many classes have too many bins to keep. A pass of `count` then finds the few edges that matter."""
        classes = len(np.unique(self.vocabulary.encode("probabilities", pl.Series(self.spellings))))
        if classes * min(rows, _BINS_OF_A_CLASS) <= parts.MOST_BINS or self.spellings[0] == NEGATIVE:
            return self
        own = count(self._bins_of_own_rows)
        places, numbers = own.frame.sort("class").to_numpy().T
        by_place = np.split(numbers, np.searchsorted(places, np.arange(1, classes)))
        return replace(self, edges=Edges(own.coarseness, list(map(edges_around, by_place))))

    def _by_class(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, Ints, Floats, Mask] | None:
        has_sets = isinstance(self.decisions, MultiLabel)
        return by_class(batch, self.vocabulary, "label", "probabilities", self.spellings, every_row=has_sets)

    def _bins_of_own_rows(self, batch: pl.DataFrame) -> Ranks:
        """`class` is here a place among the classes that have a score."""
        *_, probabilities, is_own = self._by_class(batch) or (np.zeros((0, 0)), np.zeros((0, 0), bool))
        own = probabilities[where := np.nonzero(is_own)]
        bins = pl.DataFrame({"class": where[0], "bin": odds_bits(own, 1 - own) >> COARSENESS[0]})
        return Ranks(bins.unique(), ("class", "bin"), COARSENESS[0])

    def __call__(self, batch: pl.DataFrame) -> Counts:
        counts, encode = self.decisions(batch), self.vocabulary.encode
        if (found := self._by_class(batch)) is None:
            return counts
        batch, classes, probabilities, is_own = found
        positive = None
        if self.spellings[0] == NEGATIVE:
            positive = int(np.searchsorted(classes, encode("probabilities", pl.Series(self.spellings[1:]))[0]))
        keys = batch.select(*slice_keys(batch.columns), *{"n", "weight"} & set(batch.columns), "label")
        counts = replace(counts, ranks=add(self._ranks(keys, probabilities, is_own, classes, positive)))
        if not counts.sets:
            counts = replace(
                counts, backing=_backing(probabilities, classes, encode("prediction", batch["prediction"]))
            )
        if self.epsilon is None:
            return counts
        return replace(counts, losses=self._losses(keys, probabilities, is_own.argmax(axis=0), positive))

    def _ranks(
        self, rows: pl.DataFrame, probabilities: Floats, is_own: Mask, classes: Ints, positive: int | None
    ) -> Iterator[Ranks]:
        """The bins of each combination of slices."""
        weights = rows.with_columns(w=row_weights(rows.columns).cast(pl.Float64))["w"].to_numpy()
        if positive is None or len(classes) != 2:
            keys, mirrored = odds_bits(probabilities, 1 - probabilities), None
        else:
            own, mirrored = slice(positive, positive + 1), int(classes[1 - positive])
            keys = odds_bits(probabilities[own], probabilities[1 - positive])
            is_own, classes = is_own[own], classes[own]
        slices = slice_keys(rows.columns)
        for part in rows.with_row_index().partition_by(slices) if slices else [rows]:
            chosen = part["index"].to_numpy() if slices else slice(None)
            bins = binned(
                keys[:, chosen], is_own[:, chosen], weights[chosen], parts.MOST_BINS, self.edges or COARSENESS
            )
            columns = {"bin": bins.numbers, "positives": bins.positives, "negatives": bins.negatives}
            frame = pl.DataFrame({"class": classes.astype(np.int32)[bins.classes], **columns})
            frame = frame.with_columns(part[name].new_from_index(0, frame.height) for name in slices)
            yield Ranks(frame, ("class", "bin", *slices), bins.coarseness, mirrored=mirrored)

    def _losses(self, rows: pl.DataFrame, probabilities: Floats, label: Ints, positive: int | None) -> Tally:
        own = probabilities[label, np.arange(len(label))]
        if positive is None:
            confidence, came_true = calibration.top_class(probabilities, label)
        else:
            confidence, came_true = probabilities[positive], label == positive
        losses = {
            "log_loss": calibration.log_losses(own, self.epsilon or 0),
            "brier": calibration.brier_scores(probabilities, own),
            "confidence": confidence,
            "came_true": came_true.astype(np.float64),
        }
        sums = [(pl.col(name) * row_weights(rows.columns)).sum() for name in losses]
        rows = rows.with_columns(**losses, bin=calibration.confidence_bins(confidence))
        keys = (*slice_keys(rows.columns), "bin")
        return Tally(weighed(rows, keys, *sums), keys)


def by_class(
    batch: pl.DataFrame, vocabulary: Vocabulary, labels: str, scores: str, spellings: list[str], *, every_row: bool
) -> tuple[pl.DataFrame, Ints, Floats, Mask] | None:
    """The labelled rows; the classes that have a score; each one's scores; and which rows are its own.

    `labels` and `scores` are the vocabulary's names. Unless `every_row`, a row whose class has no score is left out.
    """
    classes, owner = np.unique(vocabulary.encode(scores, pl.Series(spellings)), return_inverse=True)
    rows, codes = MultiLabel(vocabulary, {"label": labels}).members(batch)["label"]
    is_own, usable = np.zeros((len(classes), batch.height), bool), np.ones(batch.height, bool)
    has_column = np.isin(codes, classes[classes != NO_CLASS])
    is_own[np.searchsorted(classes, codes[has_column]), rows[has_column]] = True
    usable[rows[codes == UNLABELLED if every_row else ~has_column]] = False
    if not usable.any():
        return None
    batch, is_own = (batch, is_own) if usable.all() else (batch.filter(usable), is_own[:, usable])
    # Values out of range fail `values.valid`; until then they must not upset the arithmetic.
    probabilities = np.fmax(batch["probabilities"].to_numpy().T, 0, dtype=np.float64, order="C")
    if (np.diff(owner) != 1).any():
        columns, probabilities = probabilities, np.zeros((len(classes), batch.height))
        for place, values in zip(owner, columns, strict=True):
            probabilities[place] += values
    return batch, classes, np.minimum(probabilities, 1, out=probabilities), is_own


def _backing(probabilities: Floats, classes: Ints, predicted: Ints) -> Tally:
    rows = np.flatnonzero(np.isin(predicted, classes))
    place = np.searchsorted(classes, predicted[rows])
    sums = {
        "predicted": np.bincount(place, None, len(classes)),
        "own": np.bincount(place, probabilities[place, rows], len(classes)),
    }
    return Tally(
        pl.DataFrame({"class": classes, **sums, "all": probabilities.sum(axis=1), "rows": len(predicted)}).cast(
            {"rows": pl.Int64}
        ),
        ("class",),
    )
