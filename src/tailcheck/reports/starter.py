"""The commented config that `tailcheck init` writes."""

import json
import re
from typing import Any

from tailcheck.gate.advice import Advice
from tailcheck.schemas.result import Result
from tailcheck.schemas.wording import masked, plural

_REGRESSION = """
# A [regression] table blocks models that are worse than the promoted run; see `tailcheck promote`.
# [regression]"""
_WAIVER = """
# To accept one class's failures for a while:
# [[waiver]]
# check = "*"
# class = "…"
# reason = "…"
# expires = YYYY-MM-DD"""


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_toml(inner)}' for key, inner in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(masked(value) if isinstance(value, str) else value, ensure_ascii=False).replace(
        "\x7f", "\\u007f"
    )


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _lines(table: dict[str, Any], comments: dict[str, str]) -> list[str]:
    return [
        f"{_key(key)} = {_toml(value)}{f'  # {comments[key]}' if key in comments else ''}"
        for key, value in table.items()
    ]


def render_config(result: Result, advice: Advice, chosen: dict[str, Any]) -> str:
    """`chosen` holds the keys that the user has set, which win over the advice."""
    tables = {name: dict(table) for name, table in chosen.items() if isinstance(table, dict)}
    top = {"name": result.name} | {key: value for key, value in chosen.items() if key not in tables}
    lines = ["# Paths are relative to this file.", *_lines(top, {})]
    lines += _data(result, advice, tables.pop("data")) + _gate(result, advice, tables.pop("gate", {}))
    if untested := sum(entry.rare and not entry.support for entry in result.classes):
        tables["rare"] = {"min_support": 1} | tables.get("rare", {})
    comments = {"min_support": f"{plural(untested, 'rare class')} with no test rows will warn"}
    for name, table in tables.items():
        lines += ["", f"[{name}]", *_lines(table, comments)]
    lines += [_WAIVER] if "regression" in tables else [_REGRESSION, _WAIVER]
    lines += ["", "# If the split is uneven by design, as a balanced test set is:"]
    lines += [] if "severity" in tables else ["# [severity]"]
    failed = sorted({check.id for check in result.with_status("fail")} | {"split.stratified"})
    return "\n".join([*lines, *(f'# "{check}" = "warn"' for check in failed)]) + "\n"


def _data(result: Result, advice: Advice, data: dict[str, Any]) -> list[str]:
    keys = data | {"min_rows": data.get("min_rows", advice.min_rows)}
    lines = ["", "[data]", *_lines(keys, {"min_rows": f"a cut-off export fails; today {result.rows:,}"})]
    lines += (
        [] if "train" in data else ['# train = "train.csv"  # tells which classes are rare, and checks the split']
    )
    return [*lines, '# max_age = "36h"  # a stale file fails']


def _gate(result: Result, advice: Advice, chosen: dict[str, Any]) -> list[str]:
    assert result.scores
    gate: dict[str, Any] = {"macro_f1": advice.macro_f1, "rare_recall": advice.rare_recall} | chosen
    own = {name: {"recall": floor} for name, floor in advice.weak.items()} | gate.pop("classes", {})
    rare = sum(entry.rare for entry in result.classes)
    covers = f"each of {plural(rare, 'rare class')}" if rare else "every class, since none is rare"
    samples = f"{advice.false_blocks:.1%} of fresh samples of {plural(result.rows, 'row')}"
    lines = ["", f"# About {samples} would miss one of these floors.", "[gate]"]
    lines += _lines(gate, {"macro_f1": f"today {result.scores.macro.f1:.3f}", "rare_recall": covers})
    if not own:
        return lines
    lines += ["", "# These classes would miss rare_recall too often, so each has a floor of its own."]
    lines += ["# A floor of 0 guards nothing: add test rows, then raise it."] if 0 in advice.weak.values() else []
    today = {entry.label: f"today {entry.hits:,} of {entry.support:,}" for entry in result.classes}
    return [*lines, "[gate.classes]", *_lines(own, today)]
