"""The `split.*` checks of class shares and coverage."""

from collections import defaultdict

import numpy as np
import polars as pl

from tailcheck.gate.leakage import check_leakage
from tailcheck.gate.outcomes import failed, passed, skipped
from tailcheck.metrics.cells import Floats, Mask
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.rules import Violations, violations
from tailcheck.schemas.split import ROUNDING, SHARES
from tailcheck.schemas.wording import plural
from tailcheck.tables.loaded import Loaded

_NO_TRAINING = "The split was not checked: there are no training rows.", "Set data.train or split.shares."
# For each rule of the schema, the row of each class that breaks it.
_Faults = dict[str, dict[str, dict[str, float]]]


def check_split(loaded: Loaded, config: Config) -> list[Check]:
    if loaded.train is None and config.split.shares is None:
        return [skipped(f"split.{name}", *_NO_TRAINING) for name in ("stratified", "coverage", "leakage")]
    return _check_shares(loaded, config) + check_leakage(loaded, config)


def _judge(
    test: Floats, rows: Floats, share: Floats | float, train: Floats | None, tolerance: float
) -> Violations:
    columns = {"test": test, "expected": rows * share, "chance": np.ones(len(test))}
    if (abs(test - rows * share) > ROUNDING).any():
        # SciPy is slow to import, and a stratified split does not need it.
        from tailcheck.metrics.shares import chance_of_share

        columns["chance"] = chance_of_share(test, rows, share, 1 + tolerance)
    table = pl.DataFrame(columns).with_row_index("class").with_columns(leeway=1 + tolerance, rows=rows)
    table = table.with_columns(train=pl.lit(None, pl.Float64) if train is None else train)
    return violations(SHARES, table.filter(pl.col("test") + pl.col("expected") > 0))


def mixes_differ(first: Floats, second: Floats, among: Mask, tolerance: float) -> bool:
    """Whether two tables' class counts would fail `split.stratified` against each other."""
    first, second = first[among], second[among]
    return "plausible" in _judge(second, first + second, second.sum() / (first + second).sum(), first, tolerance)


def _check_shares(loaded: Loaded, config: Config) -> list[Check]:
    vocabulary, split, rows = loaded.vocabulary, config.split, loaded.test.row_count
    names, test = list(vocabulary.classes), loaded.test.support(len(vocabulary.classes))
    if loaded.train is not None and split.shares is None:
        train = loaded.train.support(len(names))
        broken = _judge(test, test + train, rows / (rows + loaded.train.row_count), train, split.tolerance)
    else:
        stated = {vocabulary.name_of(name): share for name, share in (split.shares or {}).items()}
        if not loaded.test.is_multi_label and abs(sum(stated.values()) - 1) > 0.02:
            message = f"split.shares sum to {sum(stated.values()):g}, not 1."
            return [failed("config.valid", message, "State every class's share.")]
        names += sorted(stated.keys() - vocabulary.index.keys())
        test, shares = np.pad(test, (0, len(names) - len(test))), np.array([stated.get(n, 0.0) for n in names])
        broken = _judge(test, np.full(len(names), float(rows)), shares, None, split.tolerance)
    # A retired class is meant to have no test rows.
    retired = pl.col("class").is_in(np.flatnonzero(vocabulary.gone).tolist())
    found: _Faults = defaultdict(dict)
    for rule, table in broken.items():
        found[rule] = {names[row["class"]]: row for row in table.filter(~retired).to_dicts()}
    return _stratification(found, strict=not split.statistical) + _coverage(found)


def _stratification(found: _Faults, *, strict: bool) -> list[Check]:
    # Where a class is missing, that chance could explain its share is no news.
    uneven = {name: row for name, row in found["even"].items() if name not in found["tested"]} | found["plausible"]
    return [
        _uneven(name, row, by_chance=name not in found["plausible"], strict=strict)
        for name, row in sorted(uneven.items(), key=lambda item: item[1]["chance"])
    ] or [passed("split.stratified", "Every class has its share of the test rows.")]


def _coverage(found: _Faults) -> list[Check]:
    missing = [(name, "test", row["expected"]) for name, row in found["tested"].items()]
    missing += [(name, "training", row["rows"] - row["expected"]) for name, row in found["trained"].items()]
    return [
        failed(
            "split.coverage",
            f"{name}: no {side} rows, where a stratified split gives {due:,.1f}.",
            "Split again, stratified by label.",
            class_=name,
        )
        for name, side, due in missing
    ] or [passed("split.coverage", "No class is missing from either side.")]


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
