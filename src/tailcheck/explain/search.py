"""Where the harm lies: the one or two conditions that hold more of it than their classes explain."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tailcheck.explain.features import Feature
from tailcheck.metrics.cells import Floats, Mask, ratio

# A run may be searched twice: among its failing classes, and as a whole.
LEVEL = 0.025
FEWEST_ROWS, MOST_CAUSES, BEAM, STRATA = 20, 3, 3, 64
# On a large table anything is significant. A cause must hold this share of the harm, and of the first cause's.
LEAST_SHARE, LEAST_SHARE_OF_FIRST = 0.05, 0.15
# What a range with two ends must gain over one with one, as a squared z.
PRICE_OF_AN_END = 8


@dataclass(frozen=True)
class Condition:
    """Bins `first` to `last` of feature number `feature`."""

    feature: int
    first: int
    last: int

    def holds(self, rows: pl.DataFrame) -> pl.Series:
        bins = rows[str(self.feature)]
        return bins.list.contains(self.first) if bins.dtype == pl.List else bins.is_between(self.first, self.last)


@dataclass(frozen=True)
class Found:
    """`excess` is the harm beyond what the classes of its rows explain, and `strength` its squared z."""

    conditions: tuple[Condition, ...]
    excess: float
    strength: float
    is_significant: bool

    def holds(self, rows: pl.DataFrame) -> Mask:
        return np.asarray(np.logical_and.reduce([one.holds(rows).to_numpy() for one in self.conditions]))


def _surprise(excess: Floats, variance: Floats) -> Floats:
    """Minus the log of Bennett's bound. A normal tail would make three mistakes in twenty rows look certain."""
    spread = ratio(np.maximum(excess, 0), variance, 0.0)
    return np.asarray(variance * ((1 + spread) * np.log1p(spread) - spread))


class Search:
    """`batches` gives rows with a `class`, a `harm` of -1, 0 or 1, and each feature's bins under its number."""

    def __init__(
        self, features: Sequence[Feature], batches: Callable[[], Iterable[pl.DataFrame]], classes: int
    ) -> None:
        self.features, self.batches, self.classes = features, batches, classes
        self.spans = [feature.spans for feature in features]
        self.tries = sum(len(first) for first, _ in self.spans)
        self.found: list[Found] = []

    def causes(self) -> list[Found]:
        """Takes the strongest, removes its rows, and repeats."""
        least = 0.0
        while len(self.found) < MOST_CAUSES and self.tries:
            harm = self._learn_classes()
            least = least or LEAST_SHARE * max(harm, 1)
            singles = sorted(self._best(None, least), key=lambda one: -one.strength)
            choices = [one for one in singles if one.is_significant]
            for base in singles[:BEAM]:
                choices += [one for one in self._best(base, least) if one.is_significant]
            if not choices:
                break
            self.found.append(max(choices, key=lambda one: one.strength))
            least = max(least, LEAST_SHARE_OF_FIRST * self.found[0].excess)
        return self.found

    def _rows(self, within: Found | None = None) -> Iterator[pl.DataFrame]:
        for rows in self.batches():
            masks = [~earlier.holds(rows) for earlier in self.found] + ([within.holds(rows)] if within else [])
            yield rows.filter(np.logical_and.reduce(masks)) if masks else rows

    def _learn_classes(self) -> float:
        """Each class's mean harm. Classes with like means share a stratum, so that their number costs nothing."""
        rows, harm, squares = np.zeros((3, self.classes))
        by_group = np.zeros((256, self.classes if self.classes <= 1000 else 1, 2))
        for batch in self._rows():
            codes, own = batch["class"].to_numpy(), batch["harm"].to_numpy()
            for total, amounts in ((rows, None), (harm, own), (squares, own * own)):
                total += np.bincount(codes, amounts, self.classes)
            if "group" in batch.columns:
                np.add.at(
                    by_group, (batch["group"].to_numpy(), codes % by_group.shape[1]), np.c_[np.ones(len(own)), own]
                )
        self.means = ratio(harm, rows, 0.0)
        ranks = np.argsort(np.argsort(self.means + (rows == 0), kind="stable"))
        self.strata = np.minimum(ranks * min(1, STRATA / max(1, int(np.count_nonzero(rows)))), STRATA - 1).astype(
            np.int64
        )
        self.width = int(self.strata[rows > 0].max(initial=0)) + 1
        self.rows, spread = (
            np.bincount(self.strata, part, STRATA)[: self.width].astype(np.float64)
            for part in (rows, squares - harm * self.means)
        )
        # Rows of one group fail together, which makes them fewer than they look.
        usual = ratio(by_group[..., 1].sum(axis=0), by_group[..., 0].sum(axis=0), 0.0)
        between = ((by_group[..., 1] - by_group[..., 0] * usual).sum(axis=1) ** 2).sum()
        self.variance, self.inflation = ratio(spread, self.rows, 0.0), max(1.0, between / max(spread.sum(), 1e-9))
        return float(harm.sum())

    def _best(self, base: Found | None, least: float) -> Iterator[Found]:
        """Each feature's strongest condition, alone or together with `base`."""
        sizes = [np.zeros((feature.bins, self.width)) for feature in self.features]
        excesses = [np.zeros(feature.bins) for feature in self.features]
        rows, excess, squares = np.zeros((3, self.width))
        for batch in self._rows(base):
            codes = batch["class"].to_numpy()
            strata, left = self.strata[codes], batch["harm"].to_numpy() - self.means[codes]
            for total, amounts in ((rows, None), (excess, left), (squares, left * left)):
                total += np.bincount(strata, amounts, self.width)
            for at, feature in enumerate(self.features):
                column, owners = batch[str(at)], slice(None)
                if column.dtype == pl.List:
                    owners = np.repeat(np.arange(len(column)), column.list.len().to_numpy())  # type: ignore[assignment]
                    column = column.explode(empty_as_null=False)
                bins = column.to_numpy().astype(np.int64)
                sizes[at] += np.bincount(bins * self.width + strata[owners], None, sizes[at].size).reshape(
                    -1, self.width
                )
                excesses[at] += np.bincount(bins, left[owners], feature.bins)
        means = ratio(excess, rows, 0.0)
        within = np.maximum(ratio(squares, rows, 0.0) - means**2, 0)
        needed = math.log(self.tries / LEVEL) * self.inflation
        for at, (first, last) in enumerate(self.spans):
            size, gain = (
                np.cumsum(part, axis=0)[last] - np.cumsum(part, axis=0)[first] + part[first]
                for part in (sizes[at], excesses[at])
            )
            variance = (size * (1 - ratio(size, np.broadcast_to(self.rows, size.shape), 0.0))) @ self.variance
            strength = ratio(gain**2, variance, 0.0) - PRICE_OF_AN_END * self.features[at].complexity()
            is_allowed = (size.sum(axis=1) >= FEWEST_ROWS) & (gain >= least) & (variance > 1e-9)
            is_sure = _surprise(gain, variance) > needed + (math.log(self.tries) * self.inflation if base else 0)
            if base:
                # The second condition must add beyond chance.
                own = (size * (1 - ratio(size, np.broadcast_to(rows, size.shape), 0.0))) @ within
                is_sure &= _surprise(gain - size @ means, own) > needed
            if is_allowed.any():
                best = int(
                    np.argmax(
                        np.where(
                            is_allowed & is_sure if (is_allowed & is_sure).any() else is_allowed, strength, -np.inf
                        )
                    )
                )
                conditions = (*(base.conditions if base else ()), Condition(at, int(first[best]), int(last[best])))
                yield Found(conditions, float(gain[best]), float(strength[best]), bool(is_sure[best]))
