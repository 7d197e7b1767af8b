"""The test, training and baseline rows of a run, and which kinds of them go together."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

import polars as pl

from tailcheck.schemas.errors import InputError, config_error
from tailcheck.tables.baseline import BASELINE_COLUMNS, BaselineError, Recorded, blaming_baseline
from tailcheck.tables.counting import slice_columns
from tailcheck.tables.counting_probabilities import MOST_CLASSES
from tailcheck.tables.counts import Counts
from tailcheck.tables.dataset import Dataset
from tailcheck.tables.engine import Transform
from tailcheck.tables.table import Table

_COLUMNS = {
    "test": {"label": "label", "prediction": "prediction"},
    "train": {"label": "train"},
    "baseline": BASELINE_COLUMNS,
}


@dataclass
class Side:
    """The "test", "train" or "baseline" rows, and what has been learned of them."""

    name: str
    dataset: Dataset
    table: Table
    counts: Counts = field(default_factory=Counts)
    keyed: Table = field(init=False)

    @property
    def columns(self) -> dict[str, str]:
        """What the vocabulary calls this table's label and prediction."""
        return _COLUMNS[self.name]

    def blame(self) -> AbstractContextManager[None]:
        return blaming_baseline() if self.name == "baseline" else nullcontext()


def for_pairing(name: str, key: str) -> Transform:
    """The columns that a side brings to the join, with `key` as the id."""

    def keep(batch: pl.DataFrame) -> pl.DataFrame:
        if name == "baseline":
            names = (name for name in ("label", "prediction", "weight") if name in batch.columns)
            return batch.select(pl.col(key).alias("id"), pl.col(*names).name.prefix("baseline_"))
        others = [*slice_columns(batch.columns), *{"weight"} & set(batch.columns)]
        return batch.select("label", "prediction", *others, id=key)

    return keep


def refuse_mixed_kinds(candidate: Side, train: Side | None, baseline: Side | None, stored: object) -> None:
    """Combinations that cannot be counted are refused by name."""
    multi_label, sides = candidate.table.is_multi_label, [side for side in (candidate, train, baseline) if side]
    test, kinds = candidate.table, ("single-label", "multi-label")
    recorded = stored.result.multi_label if isinstance(stored, Recorded) else multi_label
    if (baseline.table.is_multi_label if baseline else recorded) != multi_label:
        message = f"The predictions are {kinds[multi_label]} and the baseline is {kinds[not multi_label]}."
        raise BaselineError("baseline.present", message, "Compare like with like.")
    if train and train.table.is_multi_label and not multi_label:
        raise InputError(
            "table.columns",
            f"{train.table.name} is multi-label and {test.name} is not.",
            "Set labels.separator.",
        )
    if multi_label and "probabilities" in test:
        raise config_error(
            "Multi-label tables cannot be combined with probabilities.",
            "Threshold them into label sets first.",
        )
    if multi_label and any(side.dataset.is_precounted for side in sides):
        raise config_error(
            "Multi-label tables cannot be combined with columns.count.", "Give one row for each example."
        )
    if len(candidate.dataset.main.probability_classes) > MOST_CLASSES:
        message = f"{test.name} has probabilities for over {MOST_CLASSES:,} classes, the limit."
        raise InputError("table.columns", message, "Write the likeliest class in a prediction column instead.")
