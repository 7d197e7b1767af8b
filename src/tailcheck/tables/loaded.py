"""All that reading yields. Nothing after this needs the rows, except to show or save some of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import Input
from tailcheck.tables.coded import Coded
from tailcheck.tables.dataset import Dataset
from tailcheck.tables.engine import Engine
from tailcheck.tables.ids import Overlap
from tailcheck.tables.table import WHERE, Bound, Table
from tailcheck.tables.vocabulary import Vocabulary

Pairing = Literal["id", "position"]


@dataclass(frozen=True)
class Origin:
    """Where a column of the counts came from. `part` is the split that was read."""

    bound: Bound
    role: str
    part: str = "test"

    def __str__(self) -> str:
        return self.bound.heading(self.role)

    def rows_where(self, chosen: Callable[[pl.Series], pl.Series], most: int = 3) -> list[str]:
        """Read again, as far as the first few such rows."""
        found: list[str] = []
        if self.bound.source.database:
            return found
        column = "probabilities" if self.role == "score" else self.role
        for piece in self.bound.table(text_ids=True, located=True).pieces:
            for batch in piece():
                if "split" in batch.columns and column != "split":
                    batch = batch.filter(pl.col("split") == self.bound.config.split.value_of(self.part))
                found += batch[WHERE].filter(chosen(batch[column])).head(most - len(found)).to_list()
                if len(found) == most:
                    return found
        return found


@dataclass(frozen=True)
class LoadedBaseline:
    """`pairs` counts the join of both tables; it is absent where their rows cannot be matched."""

    name: str
    counts: Coded
    weighted: bool
    # A promoted run or a result, whose size was judged when it ran.
    stored: bool
    pairing: Pairing | None = None
    pairs: Coded | None = None
    table: Table | None = None
    # It is read from where the predictions are.
    is_candidate: bool = False
    # The predictions are chosen by {date}, and the baseline is not of that date.
    is_of_another_day: bool = False


@dataclass(frozen=True)
class Loaded:
    vocabulary: Vocabulary
    test: Coded
    train: Coded | None
    baseline: LoadedBaseline | None
    baseline_problem: InputError | None
    # By table and role, such as "baseline_label": the extremes of numbers and of sets, and each origin.
    extremes: pl.DataFrame
    set_sizes: dict[str, tuple[int, int]]
    origins: dict[str, Origin]
    overlaps: dict[str, Overlap]
    left_out: dict[str, int]
    inputs: dict[str, Input]
    notes: list[str]
    dataset: Dataset
    table: Table
    engine: Engine = field(repr=False)
    text_ids: bool = True
    # The days of a window that have no labelled row.
    unlabelled_days: tuple[str, ...] = ()
