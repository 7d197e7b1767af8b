"""Tables that hold training and test rows together."""

import polars as pl

from tailcheck.schemas.config import Config, Split
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.wording import listed, plural, quoted
from tailcheck.tables.counting import tallied
from tailcheck.tables.counts import Counts
from tailcheck.tables.dataset import Dataset
from tailcheck.tables.engine import Engine
from tailcheck.tables.loaded import Origin
from tailcheck.tables.table import Table


def part_of(engine: Engine, table: Table, config: Config, part: str) -> Table:
    """The "train" or "test" rows of a table that has a split column; all the rows of one that has none."""
    if "split" not in table:
        return table
    value = config.split.value_of(part)
    return engine.map(table, lambda batch: batch.filter(pl.col("split") == value).drop("split"))


def survey_splits(
    engine: Engine, dataset: Dataset, rows: Table, training: Dataset | None
) -> tuple[bool, dict[str, int]]:
    """Whether the table has training rows, and how many rows are left out for being in another split."""
    settings = dataset.main.config.split
    test, train = settings.value_of("test"), settings.value_of("train")
    if "split" not in rows:
        if test != Split().test or (train != Split().train and "split" not in (training or ())):
            message = f"The config names a value of the split column, and {rows.name} has no such column."
            raise InputError("table.columns", message, "Name it with columns.split.")
        return False, {}
    origin = Origin(dataset.owner("split"), "split")
    splits = _rows_by_split(engine, rows, origin)
    for key, value in (("test", test), ("train", train)):
        is_needed = key == "test" or (value != Split().train and not training and len(splits) > 1)
        if splits and value not in splits and is_needed:
            message = f"No row has {quoted(value)} in {origin}, which holds {listed([quoted(s) for s in splits])}."
            raise InputError("table.rows", message, f"Set split.{key} to one of those, or columns.split = false.")
    unused = splits.keys() - {test}
    return train in splits, {f"in split {quoted(value)}": splits[value] for value in sorted(unused)}


def _rows_by_split(engine: Engine, rows: Table, origin: Origin) -> dict[str, int]:
    counts = engine.read(rows.needing("split", "n"), lambda batch: Counts({"splits": tallied(batch, ["split"])}))[
        0
    ]
    splits = dict(counts["splits"].select("split", "n").sort("split").rows())
    if blank := splits.get(None):
        examples = listed(origin.rows_where(lambda values: values.is_null()))
        message = f"The split is blank on {plural(blank, 'row')} in {origin}{f': {examples}' * bool(examples)}."
        raise InputError("values.valid", message, "Say of every row whether it is for training or testing.")
    return splits
