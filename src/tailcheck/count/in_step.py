"""Counts both tables and their pairs in one pass, where a candidate keeps the baseline's order."""

from collections.abc import Mapping

import polars as pl

from tailcheck.count.account import confirm_usable
from tailcheck.count.counts import Counts
from tailcheck.count.inputs import Inputs
from tailcheck.count.labels import count_labels
from tailcheck.engine.join import BOTH
from tailcheck.engine.local import Engine
from tailcheck.engine.lockstep import RIGHT, OutOfStepError, Together, side_by_side
from tailcheck.engine.stream import Stream
from tailcheck.engine.unique import read_unique
from tailcheck.rows.table import Part
from tailcheck.schemas.errors import InputError


def count_in_step(streams: Mapping[Part, Stream], inputs: Inputs, engine: Engine) -> tuple[Counts, ...] | None:
    """The candidate's counts, the baseline's and the pairs'. None leaves the work, and any fault, to the usual path."""
    if not (engine.is_local and inputs.pairing == "id" and "baseline" in streams) or inputs.compares_ids:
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

    try:
        # Ids that equal the candidate's one for one are unique if the candidate's are.
        counts = read_unique(engine, side_by_side(test, baseline), "", count, None, lambda batch: batch)[0].parts
        confirm_usable(inputs.tables["test"], counts[0])
        confirm_usable(inputs.tables["baseline"], counts[1])
    except (OutOfStepError, InputError):
        return None
    return counts
