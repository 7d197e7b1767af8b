"""The `split.*` checks: class shares, coverage and leakage."""

import numpy as np
import polars as pl

from tailcheck.gate.outcomes import failed, passed, skipped
from tailcheck.metrics.cells import Floats, Mask
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.rules import Violations, violations
from tailcheck.schemas.split import LEAKAGE, SHARES
from tailcheck.schemas.wording import listed, plural, quoted
from tailcheck.tables.loaded import Loaded

_NO_TRAINING = "The split was not checked: there are no training rows.", "Set data.train or split.shares."


def check_split(loaded: Loaded, config: Config) -> list[Check]:
    if loaded.train is None and config.split.shares is None:
        return [skipped(f"split.{name}", *_NO_TRAINING) for name in ("stratified", "coverage", "leakage")]
    return _check_shares(loaded, config) + _check_leakage(loaded, config)


def _judge(
    test: Floats, rows: Floats, share: Floats | float, train: Floats | None, tolerance: float
) -> Violations:
    from tailcheck.metrics.shares import chance_of_share  # SciPy is slow to import, and `score` seldom needs it.

    columns = {"test": test, "expected": rows * share, "chance": chance_of_share(test, rows, share, 1 + tolerance)}
    table = pl.DataFrame(columns).with_row_index("class").with_columns(leeway=1 + tolerance, rows=rows)
    table = table.with_columns(train=pl.lit(None, pl.Float64) if train is None else train)
    return violations(SHARES, table.filter(pl.col("test") + pl.col("expected") > 0))


def mixes_differ(first: Floats, second: Floats, among: Mask, tolerance: float) -> bool:
    """Whether two tables' class counts would fail `split.stratified` against each other."""
    first, second = first[among], second[among]
    return "plausible" in _judge(second, first + second, second.sum() / (first + second).sum(), first, tolerance)


def _check_shares(loaded: Loaded, config: Config) -> list[Check]:
    vocabulary, split = loaded.vocabulary, config.split
    names, test = list(vocabulary.classes), loaded.test.support(len(vocabulary.classes))
    if loaded.train is not None:
        train = loaded.train.support(len(names))
        share = loaded.test.row_count / (loaded.test.row_count + loaded.train.row_count)
        broken = _judge(test, test + train, share, train, split.tolerance)
    else:
        stated = {vocabulary.name_of(name): share for name, share in (split.shares or {}).items()}
        if not loaded.test.is_multi_label and abs(sum(stated.values()) - 1) > 0.02:
            return [
                failed(
                    "config.valid",
                    f"split.shares sum to {sum(stated.values()):g}, not 1.",
                    "State every class's share.",
                )
            ]
        names += sorted(stated.keys() - vocabulary.index.keys())
        test, rows = np.pad(test, (0, len(names) - len(test))), np.full(len(names), float(loaded.test.row_count))
        broken = _judge(test, rows, np.array([stated.get(name, 0.0) for name in names]), None, split.tolerance)
    # A retired class is meant to have no test rows.
    retired = pl.col("class").is_in(np.flatnonzero(vocabulary.gone).tolist())
    rows_of = {
        rule: {row["class"]: row for row in table.filter(~retired).to_dicts()} for rule, table in broken.items()
    }
    coverage = [
        failed(
            "split.coverage",
            f"{names[code]}: no {side} rows, where a stratified split gives {row['expected'] if rule == 'tested' else row['rows'] - row['expected']:,.1f}.",
            "Split again, stratified by label.",
            class_=names[code],
        )
        for rule, side in (("tested", "test"), ("trained", "training"))
        for code, row in rows_of.get(rule, {}).items()
    ]
    # Where a class is missing, that chance could explain its share is no news.
    uneven = {code: row for code, row in rows_of.get("even", {}).items() if code not in rows_of.get("tested", {})}
    uneven |= rows_of.get("plausible", {})
    stratified = [
        _uneven(names[code], row, by_chance=code not in rows_of.get("plausible", {}), strict=not split.statistical)
        for code, row in sorted(uneven.items(), key=lambda item: item[1]["chance"])
    ]
    return (stratified or [passed("split.stratified", "Every class has its share of the test rows.")]) + (
        coverage or [passed("split.coverage", "No class is missing from either side.")]
    )


def _uneven(name: str, row: dict[str, float], *, by_chance: bool, strict: bool) -> Check:
    message = f"{name}: {plural(row['test'], 'test row')} where a stratified split gives {row['expected']:,.1f}"
    remedy = (
        'Split with stratify=labels. If it is uneven by design, set "split.stratified" = "warn" under [severity].'
    )
    message += "; chance could explain it." if by_chance else "."
    return failed(
        "split.stratified",
        message,
        remedy,
        fatal=strict or not by_chance,
        class_=name,
        observed=row["test"],
        threshold=row["expected"],
    )


def _check_leakage(loaded: Loaded, config: Config) -> list[Check]:
    overlaps, limit = loaded.overlaps, config.split.max_overlap
    if not overlaps:
        return [
            skipped(
                "split.leakage",
                "Leakage was not checked: no key is in both the training and the test rows.",
                "Set split.keys.",
            )
        ]
    columns = {
        "key": list(overlaps),
        "leaked": [o.leaked for o in overlaps.values()],
        # Unlabelled rows are not scored, and must not dilute the share.
        "rows": [min(o.rows, loaded.test.row_count) for o in overlaps.values()],
    }
    broken = violations(LEAKAGE, pl.DataFrame(columns).with_columns(max_overlap=limit))
    checks = [
        failed(
            "split.leakage",
            f"The {key} is empty on every test row or every training row.",
            "Fill it, or remove it from split.keys.",
        )
        for key, found in overlaps.items()
        if found.is_blank and config.split.keys
    ]
    for key in broken["apart"]["key"] if broken else ():
        found = overlaps[key]
        message = f"The {key} of {found.leaked:,} of {plural(found.rows, 'test row')} is in the training rows too, such as {listed([quoted(e) for e in found.examples])}."
        remedy = "Remove those rows from one side, or allow a share of them with split.max_overlap."
        if harmless := found.row_numbers and config.split.keys is None:
            remedy = "Both look like row numbers, which is no leak. Name real keys in split.keys, or set it to []."
        checks.append(
            failed(
                "split.leakage",
                message,
                remedy,
                fatal=not harmless,
                observed=found.leaked / found.rows,
                threshold=limit,
            )
        )
    leaked = max(found.leaked for found in overlaps.values())
    return checks or [
        passed(
            "split.leakage", f"{plural(leaked, 'test row')} share {listed(list(overlaps))} with the training rows."
        )
    ]
