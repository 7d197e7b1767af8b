"""All that counting yields. It is plain data: it holds no engine and opens no file."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tailcheck.count.counts import Counts
from tailcheck.count.leakage import Overlap
from tailcheck.count.parts import Span
from tailcheck.count.vocabulary import Vocabulary
from tailcheck.rows.table import Part
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.result import Input

Pairing = Literal["id", "position"]


@dataclass(frozen=True)
class ColumnFacts:
    """Where a column of the counts came from, and the span of its numbers or of the sizes of its sets."""

    part: Part
    role: str
    heading: str
    table: str
    has_column_for_each_class: bool
    span: Span | None = None
    set_sizes: Span | None = None


@dataclass(frozen=True)
class BaselineEvidence:
    """`pairs` counts the join of both tables; it is absent where their rows cannot be matched."""

    name: str
    counts: Counts
    weighted: bool
    # A promoted run or a result, whose size was judged when it ran.
    stored: bool
    pairing: Pairing | None = None
    pairs: Counts | None = None
    # It is read from where the predictions are.
    is_candidate: bool = False
    # The predictions are chosen by date, and the baseline is not of that date.
    is_of_another_day: bool = False
    # Both models' scores on their own rows, where the comparison may turn out unpaired.
    scores_apart: Counts | None = None


@dataclass(frozen=True)
class Evidence:
    """`columns` goes by the vocabulary's names, such as "baseline_label", and by numbers' such as "weight"."""

    name: str
    vocabulary: Vocabulary
    test: Counts
    train: Counts | None
    baseline: BaselineEvidence | None
    baseline_problem: InputError | None
    columns: Mapping[str, ColumnFacts]
    overlaps: Mapping[str, Overlap]
    left_out: dict[str, int]
    read_as: dict[str, str]
    inputs: dict[str, Input]
    notes: list[str]
    # The run's day, or all those of its window that the rows should cover.
    days: Sequence[datetime.date]
    has_ids: bool
    has_truth: bool
    # A frame or a pipe has no age, whereas a query has one that cannot be known.
    is_stored: bool
    multi_label: bool
