"""The counted form of a table, and the per-class sums that every score reads."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NO_CLASS = -1


@dataclass(frozen=True)
class Tallies:
    """Each class's true positives, labelled rows and predicted rows."""

    hits: Floats
    support: Floats
    predicted: Floats

    def __getitem__(self, classes: Ints | Mask) -> "Tallies":
        return Tallies(self.hits[classes], self.support[classes], self.predicted[classes])

    def __sub__(self, other: "Tallies") -> "Tallies":
        return Tallies(self.hits - other.hits, self.support - other.support, self.predicted - other.predicted)

    def pooled(self) -> "Tallies":
        """All classes as one, which is what a micro average scores."""
        return Tallies(*(part.sum(keepdims=True) for part in (self.hits, self.support, self.predicted)))


@dataclass(frozen=True)
class Cells:
    """A sparse confusion matrix: each cell has its rows `n`, their weight `w` and squared weights `w2`.

    A multi-label table has a cell for each class and `bucket` of rows, with `label` and `prediction`
    either that class or NO_CLASS. An abstention also predicts NO_CLASS. In a `grouped` table, rows
    that are not independent of each other share a bucket.
    """

    classes: int
    label: Ints
    prediction: Ints
    n: Floats
    w: Floats
    w2: Floats
    bucket: Ints | None = None
    grouped: bool = False

    @property
    def heaviest(self) -> float:
        return float(ratio(self.w2, self.w, 0.0).max(initial=0))

    @property
    def right(self) -> Mask:
        return np.asarray((self.label == self.prediction) & (self.label != NO_CLASS))

    def occurring(self) -> Ints:
        return np.flatnonzero(self.by_class(self.label, self.n) + self.by_class(self.prediction, self.n))

    def among(self, codes: Ints) -> "Cells":
        """Renumbered by position in `codes`, so that a small slice of many classes stays small."""
        position = np.full(self.classes + 1, NO_CLASS)
        position[codes] = np.arange(len(codes))
        return replace(self, classes=len(codes), label=position[self.label], prediction=position[self.prediction])

    def by_class(self, codes: Ints, amounts: Floats) -> Floats:
        return np.bincount(codes + 1, amounts, self.classes + 1)[1:].astype(np.float64)

    def tally(self, amounts: Floats) -> Tallies:
        """Sum `n`, `w` or `w2` by class."""
        return Tallies(
            hits=self.by_class(self.label, amounts * self.right),
            support=self.by_class(self.label, amounts),
            predicted=self.by_class(self.prediction, amounts),
        )


def ratio(top: Floats, bottom: Floats, undefined: float = np.nan) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.full(np.shape(bottom), undefined), where=bottom > 0))


def effective_rows(w: Floats, w2: Floats) -> Floats:
    """The number of equally weighted rows that would carry as much information."""
    return ratio(w, w2, 0.0) * w


def rows_behind(
    top: Floats, bottom: Floats, top_squares: Floats, bottom_squares: Floats, heaviest: float = 0
) -> Floats:
    """`effective_rows` for the share `top / bottom`, where the weights may depend on the outcome.

    Where no miss was seen, the next could be as heavy as the `heaviest` row.
    """
    unseen = heaviest * (bottom - top <= 1e-12 * bottom)
    total, miss_squares = bottom + unseen, np.maximum(bottom_squares - top_squares, 0) + unseen**2
    share = ratio(top, total, 0.0)
    variance = (1 - share) ** 2 * top_squares + share**2 * miss_squares
    rows = ratio(share * (1 - share) * total**2, variance * (variance > 1e-12 * bottom_squares), np.inf)
    return np.minimum(effective_rows(bottom, bottom_squares), rows * (1 + 1e-12))
