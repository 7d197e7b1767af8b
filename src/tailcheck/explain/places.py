"""Where in a file the values are that a check complains of."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from tailcheck.count.evidence import ColumnFacts
from tailcheck.count.pipeline import OpenRows
from tailcheck.rows.table import first_rows


def places_of(rows: OpenRows, facts: ColumnFacts, chosen: Callable[[pl.Series], pl.Series]) -> list[str]:
    return first_rows(replace(rows.tables[facts.part].owner(facts.role), part=facts.part), facts.role, chosen)
