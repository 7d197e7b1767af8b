"""A compact copy of a run's rows, so that comparisons stay paired after its input is gone."""

from collections import defaultdict
from pathlib import Path

import polars as pl

from tailcheck.count.counts import slice_keys
from tailcheck.count.pipeline import OpenRows
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.rows.baseline import PROBABILITY
from tailcheck.sources.spelling import spelled
from tailcheck.sources.workspace import Workspace


def write_snapshot(rows: OpenRows, vocabulary: Vocabulary, workspace: Workspace) -> Path:
    """Labels are saved as class names, which stay right when a model's class numbers change."""
    schema = rows.streams["test"].schema
    columns = [pl.col(name) for name in ("id", "row", "n", "weight", "group") if name in schema]
    columns += [spelled(pl.col(name), schema[name]) for name in slice_keys(schema)]
    for side in ("label", "prediction"):
        columns += _named(side, schema[side], vocabulary.names[side])
    places = defaultdict(list)
    for at, spelling in enumerate(rows.tables["test"].probability_classes):
        places[vocabulary.names["probabilities"][spelling]].append(pl.col("probabilities").arr.get(at))
    columns += [pl.sum_horizontal(own).cast(pl.Float32).alias(PROBABILITY + name) for name, own in places.items()]
    parts = []
    for batch in rows.engine.batches(rows.engine.map(rows.streams["test"], lambda batch: batch.select(columns))):
        parts.append(workspace.new_file())
        batch.write_ipc(parts[-1], compression="lz4")
    path = workspace.new_file(".parquet")
    pl.concat([pl.scan_ipc(part, glob=False) for part in parts], how="vertical_relaxed").sink_parquet(path)
    for table in rows.tables["test"].inputs:
        table.source.confirm_unchanged()
    return path


def _named(side: str, dtype: pl.DataType, names: dict[str, str]) -> list[pl.Expr]:
    if isinstance(dtype, pl.Struct):
        flags = defaultdict(list)
        for index, part in enumerate(dtype.fields):
            flags[names.get(part.name, part.name)].append(pl.col(side).struct[index])
        return [pl.any_horizontal(parts).alias(f"{side}:{name}") for name, parts in flags.items()]
    renames = {spelling: name for spelling, name in names.items() if spelling != name}
    if dtype == pl.List:
        return [pl.col(side).list.eval(pl.element().replace(renames))]
    return [spelled(pl.col(side), dtype).replace(renames)]
