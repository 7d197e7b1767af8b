"""The `split.leakage` check."""

import polars as pl

from tailcheck.gate.outcomes import failed, passed, skipped
from tailcheck.schemas.config import Config, Split
from tailcheck.schemas.result import Check
from tailcheck.schemas.rules import violations
from tailcheck.schemas.split import LEAKAGE
from tailcheck.schemas.wording import listed, plural, quoted
from tailcheck.tables.ids import Overlap
from tailcheck.tables.loaded import Loaded

_ID = "split.leakage"


def check_leakage(loaded: Loaded, config: Config) -> list[Check]:
    overlaps = loaded.overlaps
    if not overlaps:
        message = "Leakage was not checked: no key is in both the training and the test rows."
        return [skipped(_ID, message, "Set split.keys.")]
    # Unlabelled rows are not scored, and must not dilute the share.
    counts = [(key, found.leaked, min(found.rows, loaded.test.row_count)) for key, found in overlaps.items()]
    table = pl.DataFrame(counts, ["key", "leaked", "rows"], orient="row")
    broken = violations(LEAKAGE, table.with_columns(max_overlap=config.split.max_overlap))
    checks = [_leak(key, overlaps[key], config.split) for key in (broken["apart"]["key"] if broken else ())]
    checks += [
        failed(
            _ID, f"The {key} is empty on every test row or every training row.", "Fill it, or name another key."
        )
        for key, found in overlaps.items()
        if found.is_blank and config.split.keys
    ]
    leaked = max(found.leaked for found in overlaps.values())
    return checks or [
        passed(_ID, f"{plural(leaked, 'test row')} share {listed(list(overlaps))} with the training rows.")
    ]


def _leak(key: str, found: Overlap, split: Split) -> Check:
    rows, examples = (
        f"{found.leaked:,} of {plural(found.rows, 'test row')}",
        listed(list(map(quoted, found.examples))),
    )
    message = f"The {key} of {rows} is in the training rows too, such as {examples}."
    remedy = "Remove those rows from one side, or allow a share of them with split.max_overlap."
    if found.same_rows:
        remedy = "Their labels agree too, so these are the same rows. Test on rows that the model has not seen."
    if harmless := found.row_numbers and split.keys is None and not found.same_rows:
        remedy = "Both look like row numbers, which is no leak. Name real keys in split.keys, or set it to []."
    share = found.leaked / found.rows
    return failed(_ID, message, remedy, fatal=not harmless, observed=share, threshold=split.max_overlap)
