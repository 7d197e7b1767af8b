"""What every rule on the model is given, and the list of those rules."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tailcheck.count.evidence import Evidence
from tailcheck.gate.retrains import Retrains
from tailcheck.metrics.cells import Mask
from tailcheck.schemas.config import Config
from tailcheck.schemas.records import Drift
from tailcheck.schemas.result import Check, Night
from tailcheck.scoring.change import Change, change_of
from tailcheck.scoring.rare import rare_classes
from tailcheck.scoring.scorecard import Scorecard
from tailcheck.validate.pairing import Match


@dataclass(frozen=True)
class Past:
    """What a rule may know of earlier runs. `fresh_starts` has the days of the runs that a person promoted."""

    drift: Drift | None = None
    retrains: Retrains = field(default_factory=Retrains)
    nights: Mapping[datetime.date, Night] = field(default_factory=dict)
    fresh_starts: Sequence[datetime.date] = ()
    # What is wrong with any stored record, and the runs of which nothing can be read.
    unreadable: Sequence[str] = ()
    lost: Sequence[str] = ()


@dataclass(frozen=True)
class Case:
    """`slices` has each slice's column and scores. `change` is None where there is no baseline to compare with."""

    evidence: Evidence
    config: Config
    whole: Scorecard
    slices: list[tuple[str, Scorecard]]
    match: Match | None
    change: Change | None
    past: Past
    rare: Mask


Judge = Callable[[Case], Iterable[Check]]
JUDGES: list[Judge] = []


def judge(function: Judge) -> Judge:
    """The gate calls each function that has this decorator, on every run that is scored."""
    JUDGES.append(function)
    return function


def judge_of_change(function: Callable[[Case, Change], Iterable[Check]]) -> Judge:
    """Like `judge`, for a rule that needs a baseline."""
    return judge(lambda case: function(case, case.change) if case.change else ())


def make_case(evidence: Evidence, match: Match | None, config: Config, past: Past) -> Case:
    vocabulary = evidence.vocabulary
    rare = rare_classes(evidence.train or evidence.test, vocabulary, config.rare)
    slices = [(column, Scorecard(counts, vocabulary, rare, name)) for column, name, counts in evidence.test.slices]
    change = change_of(evidence, match, config) if match else None
    return Case(evidence, config, Scorecard(evidence.test, vocabulary, rare), slices, match, change, past, rare)
