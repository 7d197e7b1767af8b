"""The commented config that `tailcheck init` writes."""

import datetime
import json
from typing import Any

import tomlkit
from tomlkit.items import Table

from tailcheck.gate.advice import Advice
from tailcheck.schemas.result import Result
from tailcheck.text.secrets import without_secrets
from tailcheck.text.wording import plural

DAYS_OF_GRACE = 90
_WAIVER = """To accept one class's failures for a while:
[[waiver]]
check = "*"
class = "…"
reason = "…"
expires = YYYY-MM-DD"""


def _table(keys: dict[str, Any], comments: dict[str, str] | None = None, remarks: str = "") -> Table:
    table = tomlkit.table()
    for line in remarks.splitlines():
        table.add(tomlkit.comment(line))
    for key, value in keys.items():
        item = tomlkit.item({key: value}, _parent=tomlkit.array())[key]
        if isinstance(value, list):
            item.multiline(len(item.as_string()) > 80)
        if comment := (comments or {}).get(key):
            item.comment(comment)
        table.add(key, item)
    return table


def render_config(result: Result, advice: Advice, chosen: dict[str, Any], text_column: str | None) -> str:
    """`chosen` holds the keys that the user has set, which win over the advice."""
    chosen = {
        "name": result.name,
        **({} if "monitor" in chosen else {"regression": {}}),
        **without_secrets(chosen),
    }
    own = {name: dict(table) for name, table in chosen.items() if isinstance(table, dict)}
    waivers = chosen.pop("waiver", []) + _waivers(result, advice)
    document = tomlkit.document().add(tomlkit.comment("Paths are relative to this file."))
    document.update({key: value for key, value in chosen.items() if key not in own})
    document["data"] = _data(result, advice, own.pop("data"))
    document["gate"] = _gate(result, advice, own.pop("gate", {}))
    if advice.min_support:
        why = {"min_support": "a class with fewer test rows cannot be given a floor, and only warns"}
        document["rare"] = _table({"min_support": advice.min_support} | own.pop("rare", {}), why)
    if "regression" in own:
        remark = "Blocks a model that is worse than the promoted run, or that lacks its rows."
        document["regression"] = _table(own.pop("regression"), remarks=remark)
    if "monitor" in own:
        remark = "Blocks while a class's recall stays under that of the first nights in the store."
        document["monitor"] = _table(own.pop("monitor"), remarks=remark)
    failed = sorted({check.id for check in result.with_status("fail")} | {"split.stratified"})
    remarks = [
        "If the split is uneven by design, as a balanced test set is:",
        *(f'"{key}" = "warn"' for key in failed),
    ]
    document["severity"] = _table(own.pop("severity", {}), remarks="\n".join(remarks))
    labels = {"classes": [entry.label for entry in result.classes]} | own.pop("labels", {})
    if text_column and "show" not in own.get("columns", {}):
        remark = f"To see this column in example rows, in every report and in the store:\nshow = [{json.dumps(text_column)}]"
        document["columns"] = _table(own.pop("columns", {}), remarks=remark)
    document.update({name: _table(keys) for name, keys in own.items()})
    document["labels"] = _table(labels, {"classes": "any other label or prediction is invalid"})
    document.update({"waiver": waivers} if waivers else {})
    return tomlkit.dumps(document) + "".join(f"\n# {line}" for line in _WAIVER.splitlines()) + "\n"


def _waivers(result: Result, advice: Advice) -> list[dict[str, Any]]:
    expires = result.created.date() + datetime.timedelta(DAYS_OF_GRACE)
    waiver = {"check": "gate.rare_recall", "reason": "The first model never found this class", "expires": expires}
    return [{"class": name, **waiver} for name in advice.never_found]


def _data(result: Result, advice: Advice, data: dict[str, Any]) -> Table:
    remarks = (
        "" if "train" in data else 'train = "train.csv"  # tells which classes are rare, and checks the split\n'
    )
    stale = (
        '"36h"  # a stale file fails'
        if advice.false_blocks is not None
        else '"6h"  # a day whose rows stop early fails'
    )
    return _table(
        data | {"min_rows": data.get("min_rows", advice.min_rows)},
        {"min_rows": f"a cut-off export fails; today {result.rows:,}"},
        f"{remarks}max_age = {stale}",
    )


def _gate(result: Result, advice: Advice, chosen: dict[str, Any]) -> Table:
    assert result.scores
    keys: dict[str, Any] = {"macro_f1": advice.macro_f1, "rare_recall": advice.rare_recall} | chosen
    own = {name: {"recall": floor} for name, floor in advice.weak.items()} | keys.pop("classes", {})
    rare = sum(entry.rare for entry in result.classes)
    covers = f"each of {plural(rare, 'rare class')}" if rare else "every class, since none is rare"
    samples = (
        f"About {advice.false_blocks:.1%} of fresh samples of {plural(result.rows, 'row')} would miss a floor."
        if advice.false_blocks is not None
        else "Low enough for any ordinary night. They catch a crash, and the monitor a slide."
    )
    gate = _table(keys, {"macro_f1": f"today {result.scores.macro.f1:.3f}", "rare_recall": covers}, samples)
    if own:
        today = {entry.label: f"today {entry.hits:,} of {entry.support:,}" for entry in result.classes}
        gate["classes"] = _table(
            own, today, "These weak or small classes have their own floor, in place of rare_recall."
        )
    return gate
