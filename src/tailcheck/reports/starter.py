"""The commented config that `tailcheck init` writes."""

import json
import re
from typing import Any

from tailcheck.gate.advice import Advice
from tailcheck.schemas.result import Result
from tailcheck.schemas.wording import masked, plural

_HINTS = {
    "data": ['# max_age = "36h"  # a stale file fails'],
    "regression": [
        "# Uncomment to block models that are worse than the promoted run; see `tailcheck promote`.",
        "# [regression]",
    ],
    "waiver": [
        "# To accept one class's failures for a while:",
        "# [[waiver]]",
        '# check = "*"',
        '# class = "…"',
        '# reason = "…"',
        "# expires = YYYY-MM-DD",
    ],
}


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
    assert result.scores
    classes = {entry.label: entry for entry in result.classes}
    tables = {name: dict(table) for name, table in chosen.items() if isinstance(table, dict)}
    lines = [
        "# Paths are relative to this file.",
        *_lines({"name": result.name} | {k: v for k, v in chosen.items() if k not in tables}, {}),
    ]
    data = tables.pop("data")
    lines += [
        "",
        "[data]",
        *_lines(
            {**data, "min_rows": data.get("min_rows", advice.min_rows)},
            {"min_rows": f"a cut-off export fails; today {result.rows:,}"},
        ),
    ]
    lines += ['# train = "train.csv"  # tells which classes are rare, and checks the split'] * (
        "train" not in data
    ) + _HINTS["data"]
    gate: dict[str, Any] = {"macro_f1": advice.macro_f1, "rare_recall": advice.rare_recall} | tables.pop(
        "gate", {}
    )
    own = {name: {"recall": floor} for name, floor in advice.weak.items()} | gate.pop("classes", {})
    rare = sum(entry.rare for entry in result.classes)
    covers = f"each of {plural(rare, 'rare class')}" if rare else "every class, since none is rare"
    lines += [
        "",
        f"# About {advice.false_blocks:.1%} of fresh samples of {plural(result.rows, 'row')} would miss one of these floors.",
        "[gate]",
    ]
    lines += _lines(gate, {"macro_f1": f"today {result.scores.macro.f1:.3f}", "rare_recall": covers})
    if own:
        today = {
            name: f"today {classes[name].hits:,} of {classes[name].support:,}" for name in own if name in classes
        }
        lines += [
            "",
            "# These classes would miss rare_recall too often, so each has a floor of its own.",
            *["# A floor of 0 guards nothing: add test rows, then raise it."] * (0 in advice.weak.values()),
            "[gate.classes]",
            *_lines(own, today),
        ]
    if untested := sum(entry.rare and not entry.support for entry in result.classes):
        tables["rare"] = {"min_support": 1} | tables.get("rare", {})
    for name, table in tables.items():
        lines += [
            "",
            f"[{name}]",
            *_lines(table, {"min_support": f"{plural(untested, 'rare class')} with no test rows will warn"}),
        ]
    lines += ["", *_HINTS["regression"]] * ("regression" not in tables)
    lines += ["", *_HINTS["waiver"]]
    failed = sorted({check.id for check in result.with_status("fail")} | {"split.stratified"})
    lines += [
        "",
        "# If the split is uneven by design, as a balanced test set is:",
        *["# [severity]"] * ("severity" not in tables),
    ]
    return "\n".join([*lines, *(f'# "{check}" = "warn"' for check in failed)]) + "\n"
