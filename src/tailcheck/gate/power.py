"""The `baseline.power` check: what the test set is too small to show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist

import numpy as np

from tailcheck.gate.case import Case, judge_of_change
from tailcheck.gate.regression import beyond_tolerance, can_collapse, family_level, recall_tests, tolerances
from tailcheck.metrics.cells import NO_CLASS, Floats, effective_rows, ratio
from tailcheck.metrics.changes import Paired
from tailcheck.metrics.exact import tarone_count
from tailcheck.metrics.power import NINE_IN_TEN, RowsNeeded, paired_rows, smallest_falls, unpaired_rows
from tailcheck.schemas.result import Check, Comparison
from tailcheck.schemas.rule import SLACK, Rule
from tailcheck.scoring.change import Change
from tailcheck.scoring.scorecard import optional
from tailcheck.text.wording import clipped, listed, plural

BASELINE_POWER = Rule("baseline.power", adjustable=True, forceable=True)


@dataclass(frozen=True)
class Power:
    """For each class: its rows as independent ones, the least fall that they show (NaN if none), and its tolerance."""

    rows: Floats
    smallest: Floats
    tolerance: Floats
    rows_needed: RowsNeeded


def power_of(case: Case, change: Change) -> Power:
    whole, models = change.whole, change.whole.models
    recall, stated = whole.scores("recall")[0], tolerances(case, whole, "recall_drop")
    # The class that falls is one more test that could reject.
    level = family_level(whole) / (tarone_count(recall_tests(case, whole).least_p, family_level(whole)) + 1)
    z, after = NormalDist().inv_cdf(1 - level), models.after
    if isinstance(models, Paired):
        rows = effective_rows(whole.weights[1].support, after.tally(after.w2).support) / models.effects
        lost, gained = (after.by_class(after.label, after.n * side) for side in (models.lost, models.gained))
        usual = 2 * min(lost.sum(), gained.sum()) / whole.rows[1].support.sum()
        needed: RowsNeeded = partial(
            paired_rows,
            stated,
            np.maximum(usual, ratio(2 * np.minimum(lost, gained), whole.rows[1].support, 0.0)),
            z,
        )
    else:
        sizes = [rows for _, rows in models.hits_and_rows]
        rows, needed = (
            ratio(2 * sizes[0] * sizes[1], sizes[0] + sizes[1], 0.0),
            partial(unpaired_rows, stated, recall, z),
        )
    tolerance, noise = beyond_tolerance(case, whole, "recall")[0], case.past.retrains.recall_noise(whole.names)[1]
    if not case.config.regression_rules.statistical:
        return Power(rows, np.where(recall > tolerance, tolerance, np.nan), tolerance, needed)
    # The formula is too cautious for tiny classes, so the rules themselves say whether a total loss would show.
    nothing_found = replace(models, after=replace(after, prediction=np.full_like(after.prediction, NO_CLASS)))
    is_caught = (nothing_found.recall_fell(stated).p <= level) & (recall > tolerance)
    is_seen = is_caught | (can_collapse(whole) & (whole.baseline is None))
    smallest = np.minimum(
        np.maximum(smallest_falls(needed, rows, recall), tolerance + NINE_IN_TEN * noise), recall
    )
    return Power(rows, np.where(is_seen, smallest, np.nan), tolerance, needed)


def with_power(case: Case, change: Change) -> Comparison:
    power, place = power_of(case, change), {name: at for at, name in enumerate(change.whole.names)}
    smallest, tolerance = optional(power.smallest), power.tolerance.tolist()
    classes = [
        one.replaced(smallest_drop=smallest[place[one.label]], tolerance=tolerance[place[one.label]])
        for one in change.record.classes
    ]
    return change.record.replaced(
        classes=classes, blind=sorted(one.label for one in classes if one.smallest_drop is None)
    )


@judge_of_change
def power(case: Case, change: Change) -> Iterator[Check]:
    whole, found, wanted = change.whole, power_of(case, change), case.config.regression_rules.must_detect
    weak = np.flatnonzero(whole.scored & ~(found.smallest <= (wanted or 1) + SLACK)).tolist()
    if not weak:
        yield BASELINE_POWER.passed(
            f"Every class has the rows to show {f'a fall of {wanted:g}' if wanted else 'its total loss'}."
        )
    elif wanted is None:
        names = listed(
            [
                f"{clipped(whole.names[at])} ({whole.rows[0].hits[at]:,.0f} of {whole.rows[0].support[at]:,.0f} found)"
                for at in weak
            ]
        )
        yield BASELINE_POWER.warned(
            f"Even the total loss of these classes would pass for chance: {names}.",
            "Label more rows of them.",
            observed=len(weak),
        )
    else:
        more = (
            found.rows_needed(np.full(len(found.rows), wanted)) / np.maximum(found.rows, 1e-9) - 1
        ) * whole.rows[1].support
        for at in weak:
            message = f"{clipped(whole.names[at])}: {plural(whole.rows[1].support[at], 'row')} cannot show a fall of {wanted:g} in recall."
            remedy = (
                f"Label about {math.ceil(more[at]):,} more."
                if 0 < more[at] < 1e9
                else "Its tolerance is wider than that."
            )
            yield BASELINE_POWER.failed(
                message,
                remedy,
                class_=whole.names[at],
                observed=optional(found.smallest[at : at + 1])[0],
                threshold=wanted,
            )
