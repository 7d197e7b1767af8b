"""Which test rows have a key that a training row has too."""

from functools import partial

import polars as pl

from tailcheck.tables.engine import Engine
from tailcheck.tables.ids import Overlap, overlap
from tailcheck.tables.roles import KEY
from tailcheck.tables.table import Table


def _keys(name: str, exact: bool, shown: bool, batch: pl.DataFrame) -> pl.DataFrame:
    key = pl.col(name)
    compared = key if exact else key.str.normalize("NFC").str.to_lowercase().str.replace_all(r"\s+", " ")
    return batch.select(compared.alias("id"), *([key.alias("shown")] if shown else []))


def key_overlaps(engine: Engine, test: Table, train: Table, id_keys: set[str]) -> dict[str, Overlap]:
    """One entry for each of `split.keys`. Ids are compared exactly, and other text ignoring case and spacing."""
    found = {}
    for name in (name for name in test.schema if name.startswith(KEY)):
        sides = [
            engine.read(table.needing(name), keep=partial(_keys, name, name in id_keys, table is test))[1]
            for table in (test, train)
        ]
        found[name.removeprefix(KEY)] = overlap(engine, *sides)
    return found
