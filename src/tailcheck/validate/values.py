"""The `values.valid` check, on the extremes of each numeric column."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandera.polars as pa
import polars as pl

from tailcheck.count.counts import MISSING_SLICE
from tailcheck.count.evidence import Evidence
from tailcheck.count.parts import Span
from tailcheck.rows.canonical import SLICE
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.tables import RANGES, number_column, range_of_sum, violations
from tailcheck.text.wording import clipped, plural
from tailcheck.validate.rules import BASELINE_ROWS, VALUES_VALID, Locate, about

FEWEST_TO_CONTRADICT = 5
FEWEST_GROUPS = 10
_NO_THOUSANDS = "from 0 up, with no thousands separator."
_KINDS = {
    "n": ("count", f"Counts are whole numbers {_NO_THOUSANDS}"),
    "weight": ("weight", f"Weights are finite numbers {_NO_THOUSANDS}"),
    "probabilities": (
        "probability",
        "Probabilities lie from 0 to 1. If these are logits, apply softmax first or, for one score, set margin = true.",
    ),
    "sum": (
        "sum of probabilities",
        "Each row's probabilities must sum to 1. Check that every class has its column, and that these are not logits.",
    ),
}


def check_values(evidence: Evidence, config: Config, locate: Locate) -> list[Check]:
    faults = {name: check for name in evidence.columns if (check := _fault_of(name, evidence, locate))}
    # Probabilities that are out of range also have the wrong sum, which is no news.
    checks = [
        check
        for name, check in faults.items()
        if not name.endswith("sum") or name.replace("sum", "probabilities") not in faults
    ]
    counts = [evidence.test, *([evidence.baseline.counts] if evidence.baseline else [])]
    if not checks and any(own.row_count and not min(own.totals) > 0 for own in counts):
        checks.append(VALUES_VALID.failed("Every weight is zero.", "Give at least one row a weight above zero."))
    checks += [*_blank_slices(evidence, config), *_check_groups(evidence, config)]
    checks = checks or list(_contradictions(evidence, config))
    return checks or [VALUES_VALID.passed("Every count, weight and probability is present, finite and in range.")]


def _fault_of(name: str, evidence: Evidence, locate: Locate) -> Check | None:
    facts = evidence.columns[name]
    if (span := facts.span) is None:
        return None
    noun, remedy = _KINDS.get(name.rpartition("_")[2], ("indicator", "Indicators are 0 or 1, or true or false."))
    least, most = RANGES.get(noun) or range_of_sum(len(evidence.vocabulary.spellings.get("probabilities", ())))
    seen = [*((span.low, span.high) if span.low <= span.high else ()), *([None] if span.missing else [])]
    if not violations(
        pa.DataFrameSchema({noun: number_column(least, most)}), pl.DataFrame({noun: seen}, {noun: pl.Float64})
    ):
        return None
    fault = f"runs from {span.low:g} to {span.high:g}"
    if span.missing:
        fault = f"is missing or not {'0 or 1' if noun == 'indicator' else 'a plain number'} on {plural(span.missing, 'row')}"
    examples = ", ".join(locate(facts, partial(_outside, least, most, name.endswith("sum"))))
    where = facts.table if facts.role == "probabilities" else facts.heading
    message = f"The {noun} {fault} in {where}{f' ({examples})' if examples else ''}."
    return about(facts, VALUES_VALID.failed(message, remedy), BASELINE_ROWS)


def _outside(least: float, most: float, is_summed: bool, values: pl.Series) -> pl.Series:
    table = values.struct.unnest().cast(pl.Float64) if isinstance(values.dtype, pl.Struct) else values
    numbers = np.asarray(table.to_numpy(), dtype=np.float64)
    numbers = (
        numbers[:, None] if numbers.ndim == 1 else numbers.sum(axis=1, keepdims=True) if is_summed else numbers
    )
    return pl.Series(np.asarray(~((numbers >= least) & (numbers <= most)).all(axis=1)))


def _contradictions(evidence: Evidence, config: Config) -> Iterator[Check]:
    """A class must be likelier where it is predicted than elsewhere, whatever threshold made the predictions."""
    if not evidence.test.backing or evidence.columns["prediction"].role != "prediction":
        return
    others, facts = pl.col("rows") - pl.col("predicted"), evidence.columns["probabilities"]
    means = evidence.test.backing.frame.filter(
        pl.col("predicted") >= FEWEST_TO_CONTRADICT, others >= FEWEST_TO_CONTRADICT
    )
    means = means.select(
        "class", here=pl.col("own") / pl.col("predicted"), elsewhere=(pl.col("all") - pl.col("own")) / others
    )
    for code, here, elsewhere in means.sort("class").rows():
        message = f"The probabilities contradict the predictions: {clipped(evidence.vocabulary.classes[code])} averages {here:.2f} where it is predicted, and {elsewhere:.2f} elsewhere."
        score, span = config.columns.score, facts.span or Span()
        if score and not score.margin and span.low >= 0.5 and abs(here - elsewhere) < (span.high - span.low) / 4:
            remedy = f"{facts.heading} is never under 0.5, so it looks like the confidence in the predicted class. Turn it into one class's score with a SQL expression."
            yield VALUES_VALID.failed(message, remedy)
            return
        if here < elsewhere / 2 or (score and here < elsewhere - 0.1):
            yield VALUES_VALID.failed(
                message,
                "Check which class each column is for: its name, columns.score.positive, or the order of labels.classes.",
            )
            return


def _check_groups(evidence: Evidence, config: Config) -> Iterator[Check]:
    """Rows that all count as one group could show no regression."""
    counts = evidence.test
    if not (config.columns.group and counts.row_count):
        return
    if missing := counts.count_of(pl.col("group").is_null()):
        message = f"{config.columns.group} is blank on {plural(missing, 'row')} of {evidence.name}."
        yield VALUES_VALID.failed(message, "Give each row its group. A row that is in none can have its own id.")
    elif counts.rows["group"].n_unique() < min(FEWEST_GROUPS, counts.row_count / 2):
        message = (
            f"{config.columns.group} has fewer than {FEWEST_GROUPS} values, too few to tell a change from chance."
        )
        yield VALUES_VALID.failed(message, "Make it a slice, and remove columns.group.")


def _blank_slices(evidence: Evidence, config: Config) -> Iterator[Check]:
    """One slice of all the rows meets floors that its parts would miss."""
    for column in config.gate.slices:
        if set(evidence.test.rows[SLICE + column].unique()) == {MISSING_SLICE}:
            message = f"{column} is blank on every row of {evidence.name}, so its slices cannot be judged."
            yield VALUES_VALID.failed(message, f"Fill the column, or remove gate.slices.{column}.")
