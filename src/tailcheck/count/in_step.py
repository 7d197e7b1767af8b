"""Counts both tables and their pairs in one pass, where the candidate has exactly the baseline's ids."""

from collections.abc import Mapping

import polars as pl

from tailcheck.count.account import confirm_usable
from tailcheck.count.counts import Counts
from tailcheck.count.inputs import Inputs
from tailcheck.count.labels import count_labels
from tailcheck.engine.join import BOTH
from tailcheck.engine.local import Engine
from tailcheck.engine.lockstep import (
    MOST_ROWS_HELD,
    RIGHT,
    OutOfStepError,
    Together,
    begin_alike,
    looked_up,
    side_by_side,
)
from tailcheck.engine.stream import Stream
from tailcheck.engine.unique import only_ids, read_unique
from tailcheck.rows.table import Part
from tailcheck.schemas.errors import InputError


def count_in_step(
    streams: Mapping[Part, Stream], inputs: Inputs, engine: Engine
) -> tuple[tuple[Counts, ...], Stream] | None:
    """The candidate's counts, the baseline's and the pairs'; and the partitioned ids, if leakage needs them.

    None leaves the work, and any fault, to the usual path.
    """
    if not (engine.is_local and inputs.pairing == "id" and "baseline" in streams):
        return None
    tables = inputs.tables["test"], inputs.tables["baseline"]
    sizes = [sum(shard.rows for shard in table.shards) for table in tables]
    if sizes[0] != sizes[1] and not any(shard.reader.is_text for table in tables for shard in table.shards):
        return None
    test, baseline = streams["test"], streams["baseline"]
    if any(name in rows for rows in (test, baseline) for name in ("split", "kept", "probabilities")):
        return None
    theirs = {RIGHT + name: name for name in baseline.schema if name != "id"}
    paired = {RIGHT + name: f"baseline_{name}" for name in ("label", "prediction", "weight") if name in baseline}

    def count(batch: pl.DataFrame) -> Together:
        pairs = batch.drop(theirs.keys() - paired.keys()).drop("day", strict=False).rename(paired)
        return Together(
            (
                count_labels(test.name, batch.drop(theirs)),
                count_labels(baseline.name, batch.select(list(theirs)).rename(theirs)),
                count_labels(test.name, pairs.with_columns(side=pl.lit(BOTH, pl.Int8))),
            )
        )

    keep = only_ids if inputs.compares_ids else None
    try:
        if begin_alike(*(table.owner("id").stream() for table in tables)):
            # Ids that equal the candidate's one for one are unique if the candidate's are.
            counts, ids = read_unique(engine, side_by_side(test, baseline), "", count, keep, lambda batch: batch)
        elif sizes[1] <= MOST_ROWS_HELD:
            counts, ids = engine.read(looked_up(test, baseline), count, keep)
        else:
            return None
        for table, own in zip(tables, counts.parts, strict=False):
            confirm_usable(table, own)
    except (OutOfStepError, InputError):
        return None
    return counts.parts, ids
