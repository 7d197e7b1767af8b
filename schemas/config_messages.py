"""What is wrong with a config, in the words of the person who wrote it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tailcheck.text.secrets import masked
from tailcheck.text.wording import clipped

_SOURCES = ("predictions", "train", "truth", "baseline")
_SLIPS = {
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"^\s*\[[^\[]*\]\s*(#|$)": "Each table is opened once. Move these keys under its first heading.",
    r"^\s*[\w-]+\s*:": "This looks like YAML. Write key = value.",
    r"[“”‘’]": "Text needs straight quotes.",
    r"\\": "Write a path with backslashes in 'single quotes'.",
    r"=\s*(\d*,\d+|\.\d+|[\d.]+\s*%)": "Write a number as in 0.5.",
}


def syntax_remedy(error: ValueError, text: str) -> str:
    number = re.search(r"at line (\d+)", str(error))
    lines = text.rstrip().split("\n")
    line = lines[min(int(number[1]), len(lines)) - 1 if number else -1].strip()
    usual = "Each key is set once, and text needs quotes."
    remedy = next((remedy for slip, remedy in _SLIPS.items() if re.search(slip, line)), usual)
    # The rest of a broken line may hold a secret that no pattern would know.
    return f"See the line that starts {clipped(masked(line.partition('=')[0].strip()), 30)}. {remedy}"


def faults_of(error: ValidationError, table: Mapping[str, Any]) -> list[str]:
    faults: dict[str, str] = {}
    for fault in error.errors():
        key = _key_of(fault["loc"], table, missing=fault["type"] == "missing")
        # A source that is a table is a query, and a column an expression. Each has a more telling fault than not being text.
        is_table = isinstance(fault["input"], dict) and key.startswith(
            ("data.", "columns.", "regression.", "split.keys")
        )
        if not (
            is_table and fault["type"] in ("string_type", "int_type", "literal_error") and len(error.errors()) > 1
        ):
            faults.setdefault(key, f"{key or 'the top level'} {_complaint(key, fault).strip()}")
    return [fault if fault.endswith((".", "?")) else f"{fault}." for fault in faults.values()]


def _complaint(key: str, fault: ErrorDetails) -> str:
    kind, value = fault["type"], fault["input"]
    if kind == "less_than_equal" and fault["ctx"]["le"] == 1:
        return f"is {value}, and should lie between 0 and 1" + (f": write {value / 100:g}" if value <= 100 else "")
    if kind == "string_pattern_mismatch":
        return 'should read "block-type/block-name"' if key == "notify" else "should not be blank"
    if key.endswith(_SOURCES) and isinstance(value, list):
        return "should be one path: give a folder or a glob for several files"
    if kind in ("model_type", "dict_type"):
        return (
            "should be a table, as in { recall = 0.5 }"
            if re.match(r"gate\.(.*\.)?classes\.", key)
            else "should be a table"
        )
    if key == "waiver":
        return "needs double brackets: [[waiver]]"
    plain = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
    return "is required" if kind == "missing" else plain


def _key_of(location: tuple[int | str, ...], table: Any, *, missing: bool) -> str:
    """pydantic's location holds the names of union members too; keep only the parts that the user wrote."""
    parts = []
    for part in location:
        if (isinstance(table, Mapping) and part in table) or (isinstance(table, list) and isinstance(part, int)):
            parts.append(f"[{part + 1}]" if isinstance(part, int) else f".{part}")
            table = table[part]  # type: ignore[index]
    return "".join([*parts, f".{location[-1]}" if missing else ""]).lstrip(".")


def with_origins(fault: str, layers: Sequence[tuple[str, Mapping[str, Any]]], own: str) -> str:
    """Names the file that set each key of a fault, where that is one which the config extends."""

    def has(table: Any, key: str) -> bool:
        head, _, rest = key.partition(".")
        return isinstance(table, Mapping) and head in table and (not rest or has(table[head], rest))

    unknown = re.match(r'(?:the top level|([\w.]+)) has no key "(.*?)"', fault)
    keys = (
        [".".join(filter(None, unknown.groups()))]
        if unknown
        else re.findall(r"^\w+(?:\.\w+)*|\w+(?:\.\w+)+", fault)
    )
    origins = {key: next((name for name, table in reversed(layers) if has(table, key)), own) for key in keys}
    return fault + "".join(f" {key} is set in {name}." for key, name in origins.items() if name != own)
