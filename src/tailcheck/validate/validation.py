"""The validate step: can these tables be trusted?"""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tailcheck.count.evidence import Evidence
from tailcheck.schemas.config import Config, duration
from tailcheck.schemas.result import Check
from tailcheck.schemas.rule import rule_of
from tailcheck.text.wording import account, listed, plural
from tailcheck.validate.baseline import check_baseline
from tailcheck.validate.labels import check_labels
from tailcheck.validate.pairing import Match
from tailcheck.validate.rules import (
    CONFIG_VALID,
    IDS_MATCHED,
    IDS_UNIQUE,
    TABLE_COLUMNS,
    TABLE_FRESH,
    TABLE_READABLE,
    TABLE_ROWS,
    Locate,
)
from tailcheck.validate.split import check_split
from tailcheck.validate.values import check_values


@dataclass(frozen=True)
class Validation:
    """`can_be_scored`: scores of this table would mean something. `match`: the rows to compare with the baseline."""

    checks: list[Check]
    can_be_scored: bool = False
    match: Match | None = None


def validate_evidence(
    evidence: Evidence, config: Config, locate: Locate, *, gating: bool, as_of: datetime.datetime
) -> Validation:
    """`gating` is false for a bare score."""
    found = [
        *check_labels(evidence, config, locate),
        *check_values(evidence, config, locate),
        *_check_kind(evidence, config),
    ]
    if evidence.train and not evidence.train.row_count:
        found.append(TABLE_ROWS.failed("No training row has a label.", "Check labels.unlabelled."))
    failed = [rule_of(check) for check in found if check.status == "fail"]
    checks = [*(check for check in _what_reading_showed(evidence) if rule_of(check) not in failed), *found]
    # Only the baseline's faults can be forced, and they leave the candidate's scores sound.
    if not all(rule.forceable for rule in failed):
        return Validation(checks)
    classes = int(np.count_nonzero(evidence.test.support(len(evidence.vocabulary.classes))))
    checks += [_check_rows(evidence, config, classes, gating), *_check_age(evidence, config, as_of)]
    if not classes:
        return Validation(checks)
    about_baseline, match = ([], None) if failed else check_baseline(evidence, config, gating=gating)
    return Validation([*checks, *about_baseline, *check_split(evidence, config)], True, match)


def _what_reading_showed(evidence: Evidence) -> Iterator[Check]:
    """Any fault of these kinds would have ended the count."""
    yield TABLE_READABLE.passed(
        f"{evidence.name} was read whole: {account(evidence.test.row_count, evidence.left_out)}."
    )
    yield TABLE_COLUMNS.passed("Every column that is needed is there.")
    if evidence.has_ids:
        yield IDS_UNIQUE.passed("No id is missing or repeated.")
    if evidence.has_truth:
        yield IDS_MATCHED.passed("Predictions and labels match.")


def _check_kind(evidence: Evidence, config: Config) -> Iterator[Check]:
    lacks, kind = ("single labels", "single-label") if evidence.multi_label else ("label sets", "multi-label")
    for key in sorted(key for key, needs in config.floor_keys().items() if needs == lacks):
        message = f"gate.{key} is for {kind} tables, and {evidence.name} is not one."
        yield CONFIG_VALID.failed(message, "Remove it, or check labels.separator.")


def _check_rows(evidence: Evidence, config: Config, classes: int, gating: bool) -> Check:
    rows, least, name = evidence.test.row_count, config.data.min_rows or 1, evidence.name
    figures = {"observed": rows, "threshold": least}
    labelled = set(map(str, evidence.test.rows["day"].unique() if len(evidence.days) > 1 else evidence.days))
    if empty := [str(day) for day in evidence.days if str(day) not in labelled]:
        remedy = "Every day needs labelled rows. Wait for them, or raise data.lag."
        return TABLE_ROWS.failed(f"{name} has no labelled row for {listed(empty, 14)}.", remedy)
    if not classes:
        message, remedy = f"{name} has no labelled rows.", "Check the export, and labels.unlabelled."
    elif rows < least:
        message = f"{name} has {plural(rows, 'row')} to score, under data.min_rows = {least:,}."
        remedy = "Check that the export is complete."
    elif gating and classes < 2:
        message, remedy = (
            f"Every row of {name} has the same label, which proves nothing.",
            "Test on at least two classes.",
        )
    else:
        return TABLE_ROWS.passed(f"{plural(rows, 'row')} of {plural(classes, 'class')}.", **figures)
    return TABLE_ROWS.failed(message, remedy, fatal=True, **figures)


def _check_age(evidence: Evidence, config: Config, as_of: datetime.datetime) -> list[Check]:
    limit, modified = config.data.max_age, evidence.inputs["predictions"].modified
    if limit is None:
        return []
    if modified is None and evidence.is_stored:
        return [
            TABLE_FRESH.failed(
                f"The age of {evidence.name} cannot be known.", "Set columns.time, or remove data.max_age."
            )
        ]
    if modified is None:
        return [TABLE_FRESH.skipped(f"data.max_age does not apply to {evidence.name}.")]
    hours, most = (span / datetime.timedelta(hours=1) for span in (as_of - modified, duration(limit)))
    event = "has its newest row at" if config.columns.time else "was written at"
    message = f"{evidence.name} {event} {modified:%Y-%m-%d %H:%M} UTC"
    if modified > datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1):
        return [TABLE_FRESH.failed(f"{message}, which is in the future.", "Correct the clock of what writes it.")]
    if hours > most:
        message += f": {hours:,.1f} hours old, over data.max_age = {limit}."
        return [
            TABLE_FRESH.failed(
                message, "Check that the job that writes it still runs.", observed=hours, threshold=most
            )
        ]
    return [TABLE_FRESH.passed(f"{message}.", observed=max(hours, 0), threshold=most)]
