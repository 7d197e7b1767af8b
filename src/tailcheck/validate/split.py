"""The `split.*` checks of class shares and coverage."""

from collections import defaultdict

import numpy as np
import polars as pl

from tailcheck.count.evidence import Evidence
from tailcheck.metrics.cells import Floats, Mask
from tailcheck.metrics.shares import chance_of_share
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.schemas.split import ROUNDING, SHARES
from tailcheck.schemas.tables import Violations, violations
from tailcheck.text.wording import plural
from tailcheck.validate.leakage import check_leakage
from tailcheck.validate.rules import CONFIG_VALID, SPLIT_COVERAGE, SPLIT_LEAKAGE, SPLIT_STRATIFIED

_NO_TRAINING = "The split was not checked: there are no training rows.", "Set data.train or split.shares."
# For each rule of the schema, the row of each class that breaks it.
_Faults = dict[str, dict[str, dict[str, float]]]


def check_split(evidence: Evidence, config: Config) -> list[Check]:
    if evidence.train is None and config.split.shares is None:
        return [rule.skipped(*_NO_TRAINING) for rule in (SPLIT_STRATIFIED, SPLIT_COVERAGE, SPLIT_LEAKAGE)]
    return _check_shares(evidence, config) + check_leakage(evidence, config)


def _judge(
    test: Floats, rows: Floats, share: Floats | float, train: Floats | None, tolerance: float
) -> Violations:
    columns = {"test": test, "expected": rows * share, "chance": np.ones(len(test))}
    if (abs(test - rows * share) > ROUNDING).any():
        columns["chance"] = chance_of_share(test, rows, share, 1 + tolerance)
    table = pl.DataFrame(columns).with_row_index("class").with_columns(leeway=1 + tolerance, rows=rows)
    table = table.with_columns(train=pl.lit(None, pl.Float64) if train is None else train)
    return violations(SHARES, table.filter(pl.col("test") + pl.col("expected") > 0))


def mixes_differ(first: Floats, second: Floats, among: Mask, tolerance: float) -> bool:
    """Whether two tables' class counts would fail `split.stratified` against each other."""
    first, second = first[among], second[among]
    return "plausible" in _judge(second, first + second, second.sum() / (first + second).sum(), first, tolerance)


def _check_shares(evidence: Evidence, config: Config) -> list[Check]:
    vocabulary, split, rows = evidence.vocabulary, config.split, evidence.test.row_count
    names, test = list(vocabulary.classes), evidence.test.support(len(vocabulary.classes))
    if evidence.train is not None and split.shares is None:
        train = evidence.train.support(len(names))
        broken = _judge(test, test + train, rows / (rows + evidence.train.row_count), train, split.tolerance)
    else:
        stated = {vocabulary.name_of(name): share for name, share in (split.shares or {}).items()}
        # Shares sum to 1 only where each row has one label.
        if test.sum() == rows and abs(sum(stated.values()) - 1) > 0.02:
            message = f"split.shares sum to {sum(stated.values()):g}, not 1."
            return [CONFIG_VALID.failed(message, "State every class's share.")]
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
    ] or [SPLIT_STRATIFIED.passed("Every class has its share of the test rows.")]


def _coverage(found: _Faults) -> list[Check]:
    missing = [(name, "test", row["expected"]) for name, row in found["tested"].items()]
    missing += [(name, "training", row["rows"] - row["expected"]) for name, row in found["trained"].items()]
    return [
        SPLIT_COVERAGE.failed(
            f"{name}: no {side} rows, where a stratified split gives {due:,.1f}.",
            "Split again, stratified by label.",
            class_=name,
        )
        for name, side, due in missing
    ] or [SPLIT_COVERAGE.passed("No class is missing from either side.")]


def _uneven(name: str, row: dict[str, float], *, by_chance: bool, strict: bool) -> Check:
    message = f"{name}: {plural(row['test'], 'test row')} where a stratified split gives {row['expected']:,.1f}"
    remedy = (
        'Split with stratify=labels. If it is uneven by design, set "split.stratified" = "warn" under [severity].'
    )
    message += "; chance could explain it." if by_chance else "."
    return SPLIT_STRATIFIED.failed(
        message,
        remedy,
        fatal=strict or not by_chance,
        class_=name,
        observed=row["test"],
        threshold=row["expected"],
    )
