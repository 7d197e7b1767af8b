"""A few corrected labels or weights are normal. But a person must confirm them if they decide the verdict."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from tailcheck.count.counts import Counts
from tailcheck.engine.join import BOTH, ONLY_RIGHT
from tailcheck.gate.case import Case, make_case
from tailcheck.schemas.result import Check
from tailcheck.text.wording import listed
from tailcheck.validate.pairing import CONFIRM, reweighted_rows
from tailcheck.validate.rules import BASELINE_ROWS


def check_edits(case: Case, failures_of: Callable[[Case], set[str]]) -> Iterator[Check]:
    """For a run that would otherwise pass. `failures_of` applies every rule, severity and waiver."""
    baseline, match = case.evidence.baseline, case.match
    if not (baseline and baseline.pairs and match and match.shared):
        return
    has_new_weights = bool(case.config.columns.weight) and not baseline.weighted
    if not (has_new_weights or reweighted_rows(baseline.pairs) or match.shared.count_of("relabelled")):
        return

    def failures_on(pairs: Counts) -> set[str]:
        own = replace(pairs.where(pl.col("side") != ONLY_RIGHT), sets=case.evidence.test.sets)
        shared = replace(match, shared=pairs.where(pl.col("side") == BOTH))
        return failures_of(make_case(replace(case.evidence, test=own), shared, case.config, case.past))

    # Paired counts hold no probabilities, so the rules on those fail alike both times.
    if hidden := failures_on(_as_the_baseline_had_it(baseline.pairs)) - failures_on(baseline.pairs):
        message = f"With the baseline's labels and weights, the candidate would fail {listed(sorted(hidden), 3)}."
        yield BASELINE_ROWS.failed(message, f"Review the rows that changed. {CONFIRM}")


def _as_the_baseline_had_it(pairs: Counts) -> Counts:
    """The shared rows get their earlier labels and weights. New rows keep their own, in the baseline's unit."""
    cells, is_shared = pairs.cells.frame, pl.col("side") == BOTH
    earlier = {"label": pl.when(is_shared).then("baseline_label").otherwise("label")}
    if "baseline_w" in cells.columns:
        factor = cells.filter(is_shared).select(pl.sum("baseline_w") / pl.sum("w")).fill_nan(1).item()
        for name, power in (("w", 1), ("w2", 2)):
            earlier[name] = pl.when(is_shared).then(f"baseline_{name}").otherwise(pl.col(name) * factor**power)
    elif "w" in cells.columns:
        earlier |= dict.fromkeys(("w", "w2"), pl.when(True).then(pl.col("n").cast(pl.Float64)))
    return replace(pairs, cells=replace(pairs.cells, frame=cells.with_columns(**earlier)))
