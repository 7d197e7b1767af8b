"""The validate step: can these tables be trusted?"""

import datetime
from collections.abc import Iterator

from tailcheck.gate.labels import check_labels
from tailcheck.gate.outcomes import failed, passed, skipped
from tailcheck.gate.split import check_split
from tailcheck.gate.values import check_values
from tailcheck.schemas.config import Config, duration
from tailcheck.schemas.result import Check
from tailcheck.schemas.wording import account, listed, plural
from tailcheck.tables.coded import MISSING_SLICE
from tailcheck.tables.loaded import Loaded

_MULTI_LABEL_KEYS = ("samples_", "max_hamming_loss")


def validate(
    loaded: Loaded, config: Config, *, gating: bool, as_of: datetime.datetime
) -> tuple[list[Check], bool]:
    """The checks, and whether scores of this table would mean anything. `gating` is false for a bare score."""
    checks = [
        passed(
            "table.readable",
            f"{loaded.table.name} was read whole: {account(loaded.test.row_count, loaded.left_out)}.",
        ),
        passed("table.columns", "Every column that is needed is there."),
    ]
    checks += [passed("ids.unique", "No id is missing or repeated.")] if loaded.dataset.ids_checked else []
    checks += [passed("ids.matched", "Predictions and labels match.")] if loaded.dataset.truth else []
    checks += check_labels(loaded, config) + check_values(loaded) + _check_kind(loaded, config)
    if any(check.id == "table.columns" and check.status == "fail" for check in checks):
        del checks[1]
    if loaded.train and not loaded.train.row_count:
        checks.append(failed("table.rows", "No training row has a label.", "Check labels.unlabelled."))
    if any(check.status == "fail" and not check.id.startswith("baseline.") for check in checks):
        return checks, False
    classes = int((loaded.test.support(len(loaded.vocabulary.classes)) > 0).sum())
    checks += [
        _check_rows(loaded, config, classes, gating),
        *_blank_slices(loaded, config),
        *_check_age(loaded, config, as_of),
    ]
    return (checks + check_split(loaded, config), True) if classes else (checks, False)


def _check_kind(loaded: Loaded, config: Config) -> list[Check]:
    keys = (
        []
        if loaded.test.is_multi_label
        else sorted(key for key in config.floor_keys() if key.startswith(_MULTI_LABEL_KEYS))
    )
    return [
        failed(
            "config.valid",
            f"gate.{key} is for multi-label tables, and {loaded.table.name} is not one.",
            "Remove it, or set labels.separator.",
        )
        for key in keys
    ]


def _blank_slices(loaded: Loaded, config: Config) -> Iterator[Check]:
    """One slice of all the rows meets floors that its parts would miss."""
    for column, name, counts in loaded.test.slices() if config.gate.slices else ():
        is_blank = name == f"{column}={MISSING_SLICE}" and counts.row_count == loaded.test.row_count
        if is_blank and column in config.gate.slices:
            message = f"{column} is blank on every row of {loaded.table.name}, so its slices cannot be judged."
            yield failed("values.valid", message, f"Fill the column, or remove gate.slices.{column}.")


def _check_rows(loaded: Loaded, config: Config, classes: int, gating: bool) -> Check:
    rows, least, name = loaded.test.row_count, config.data.min_rows or 1, loaded.table.name
    if loaded.unlabelled_days:
        message = f"{name} has no labelled row for {listed(loaded.unlabelled_days, 14)}."
        return failed(
            "table.rows", message, "Every day of data.window needs labels. Wait for them, or raise data.lag."
        )
    if not classes:
        return failed(
            "table.rows",
            f"{name} has no labelled rows.",
            "Check the export, and labels.unlabelled.",
            observed=0,
            threshold=least,
        )
    if rows < least:
        message = f"{name} has {plural(rows, 'row')} to score, under data.min_rows = {least:,}."
        return failed("table.rows", message, "Check that the export is complete.", observed=rows, threshold=least)
    if gating and classes < 2:
        return failed(
            "table.rows",
            f"Every row of {name} has the same label, which proves nothing.",
            "Test on at least two classes.",
        )
    return passed(
        "table.rows", f"{plural(rows, 'row')} of {plural(classes, 'class')}.", observed=rows, threshold=least
    )


def _check_age(loaded: Loaded, config: Config, as_of: datetime.datetime) -> list[Check]:
    limit, source, modified = (
        config.data.max_age,
        loaded.dataset.main.source,
        loaded.inputs["predictions"].modified,
    )
    if limit is None:
        return []
    if modified is None and (source.database or source.files):
        return [
            failed(
                "table.fresh",
                f"The age of {source.name} cannot be known.",
                "Select by {date}, and remove data.max_age.",
            )
        ]
    if modified is None:
        return [skipped("table.fresh", f"data.max_age does not apply to {source.name}.")]
    hours, most = (span / datetime.timedelta(hours=1) for span in (as_of - modified, duration(limit)))
    message = f"{source.name} was written at {modified:%Y-%m-%d %H:%M} UTC"
    if modified > datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1):
        return [
            failed("table.fresh", f"{message}, which is in the future.", "Correct the clock of what writes it.")
        ]
    if hours > most:
        message += f": {hours:,.1f} hours old, over data.max_age = {limit}."
        return [
            failed(
                "table.fresh",
                message,
                "Check that the job that writes it still runs.",
                observed=hours,
                threshold=most,
            )
        ]
    return [passed("table.fresh", f"{message}.", observed=max(hours, 0), threshold=most)]
