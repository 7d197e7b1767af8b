"""Which test rows have a key that a training row has too."""

from functools import partial

import numpy as np
import polars as pl

from tailcheck.metrics.agreement import agree_beyond_chance
from tailcheck.tables.counting import tallied
from tailcheck.tables.counting_sets import MultiLabel
from tailcheck.tables.counts import Counts
from tailcheck.tables.engine import Engine
from tailcheck.tables.ids import BOTH, Overlap, join, overlap
from tailcheck.tables.roles import KEY
from tailcheck.tables.table import Table
from tailcheck.tables.vocabulary import Vocabulary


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


def labels_agree(engine: Engine, test: Table, train: Table, vocabulary: Vocabulary) -> bool:
    """Whether every id that both tables have has one label in both, beyond chance."""

    def keep(column: str, batch: pl.DataFrame) -> pl.DataFrame:
        rows, codes = MultiLabel(vocabulary, {"label": column}).members(batch)["label"]
        # One number for each row's class, or for its set of classes.
        label = np.bincount(rows, (codes + 3) ** 2 * 2654435761 % 2**31, batch.height).astype(np.int64)
        return batch.select("id").with_columns(pl.Series(column, label))

    sides = [
        engine.read(table, keep=partial(keep, name))[1] for name, table in (("label", test), ("train", train))
    ]
    shared = engine.read(
        join(engine, *sides), lambda rows: Counts({"cells": tallied(rows.filter(side=BOTH), ["label", "train"])})
    )
    label, other, rows = (values.to_numpy() for values in shared[0]["cells"])
    return bool((label == other).all()) and agree_beyond_chance(label, other, rows)
