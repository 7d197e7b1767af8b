"""The rules on a run's inputs. A failure of any makes the run invalid."""

from collections.abc import Callable

import polars as pl

from tailcheck.count.evidence import ColumnFacts
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import Rule

CONFIG_VALID = Rule("config.valid")
TABLE_READABLE = Rule("table.readable")
TABLE_COLUMNS = Rule("table.columns")
TABLE_ROWS = Rule("table.rows")
TABLE_FRESH = Rule("table.fresh")
IDS_UNIQUE = Rule("ids.unique")
IDS_MATCHED = Rule("ids.matched")
LABELS_MISSING = Rule("labels.missing")
LABELS_UNKNOWN = Rule("labels.unknown")
LABELS_AMBIGUOUS = Rule("labels.ambiguous")
VALUES_VALID = Rule("values.valid")
SPLIT_STRATIFIED = Rule("split.stratified", adjustable=True)
SPLIT_COVERAGE = Rule("split.coverage", adjustable=True)
SPLIT_LEAKAGE = Rule("split.leakage", adjustable=True)
BASELINE_PRESENT = Rule("baseline.present", forceable=True)
BASELINE_ROWS = Rule("baseline.rows", forceable=True)
BASELINE_CLASSES = Rule("baseline.classes", forceable=True)
BASELINE_PLAUSIBLE = Rule("baseline.plausible", forceable=True)
BASELINE_SLICES = Rule("baseline.slices", adjustable=True, forceable=True)

# Gives the places in the file of a column's first few chosen values.
Locate = Callable[[ColumnFacts, Callable[[pl.Series], pl.Series]], list[str]]


def about(facts: ColumnFacts | None, check: Check, in_baseline: Rule) -> Check:
    """A fault of the baseline goes under its own rule: the candidate can still be scored, and promoted by force."""
    if facts and facts.part != "baseline":
        return check
    return check.replaced(id=in_baseline.id, message=f"The baseline: {check.message}")
