"""The `split.leakage` check."""

import polars as pl

from tailcheck.count.evidence import Evidence
from tailcheck.count.leakage import Overlap
from tailcheck.schemas.config import Config, Split
from tailcheck.schemas.result import Check
from tailcheck.schemas.split import leakage_schema
from tailcheck.schemas.tables import violations
from tailcheck.text.wording import listed, plural, quoted
from tailcheck.validate.rules import SPLIT_LEAKAGE


def check_leakage(evidence: Evidence, config: Config) -> list[Check]:
    overlaps = evidence.overlaps
    if not overlaps:
        message = "Leakage was not checked: no key is in both the training and the test rows."
        return [SPLIT_LEAKAGE.skipped(message, "Set split.keys.")]
    # Unlabelled rows are not scored, and must not dilute the share.
    shares = [found.leaked / max(1, min(found.rows, evidence.test.row_count)) for found in overlaps.values()]
    broken = violations(
        leakage_schema(config.split.max_overlap), pl.DataFrame({"key": list(overlaps), "share": shares})
    )
    checks = [_leak(key, overlaps[key], config.split) for key in (broken["apart"]["key"] if broken else ())]
    checks += [
        SPLIT_LEAKAGE.failed(
            f"The {key} is empty on every test row or every training row.", "Fill it, or name another key."
        )
        for key, found in overlaps.items()
        if found.is_blank and config.split.keys
    ]
    leaked = max(found.leaked for found in overlaps.values())
    return checks or [
        SPLIT_LEAKAGE.passed(
            f"{plural(leaked, 'test row')} share {listed(list(overlaps))} with the training rows."
        )
    ]


def _leak(key: str, found: Overlap, split: Split) -> Check:
    rows, examples = (
        f"{found.leaked:,} of {plural(found.rows, 'test row')}",
        listed(list(map(quoted, found.examples))),
    )
    message = f"The {key} of {rows} is in the training rows too, such as {examples}."
    remedy = "Remove those rows from one side, or allow a share of them with split.max_overlap. split.keys chooses what is compared."
    if found.same_rows:
        remedy = "Their labels agree too, so these are the same rows. Test on rows that the model has not seen."
    if harmless := found.row_numbers and key == "id" and split.keys is None and not found.same_rows:
        remedy = "Both look like row numbers, which is no leak. Name real keys in split.keys, or set it to []."
    share = found.leaked / found.rows
    return SPLIT_LEAKAGE.failed(message, remedy, fatal=not harmless, observed=share, threshold=split.max_overlap)
