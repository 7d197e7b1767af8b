"""A compact copy of a run's rows, so that comparisons stay paired after its input is gone."""

from collections import defaultdict
from pathlib import Path

import polars as pl

from tailcheck.tables.canonical import spelled
from tailcheck.tables.counting import slice_columns
from tailcheck.tables.loaded import Loaded
from tailcheck.tables.workspace import Workspace


def write_snapshot(loaded: Loaded, workspace: Workspace) -> Path:
    """Labels are saved as class names, which stay right when a model's class numbers change."""
    schema = loaded.table.schema
    columns = [pl.col(name) for name in ("id", "row", "n", "weight") if name in schema]
    columns += [spelled(pl.col(name), schema[name]) for name in slice_columns(schema.names())]
    for side in ("label", "prediction"):
        columns += _named(side, schema[side], loaded.vocabulary.names[side])
    parts = []
    for batch in loaded.engine.batches(loaded.engine.map(loaded.table, lambda batch: batch.select(columns))):
        parts.append(workspace.new_file())
        batch.write_ipc(parts[-1], compression="lz4")
    path = workspace.new_file(".parquet")
    pl.scan_ipc(parts, glob=False).sink_parquet(path)
    for part in loaded.dataset.parts:
        part.source.confirm_unchanged()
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
