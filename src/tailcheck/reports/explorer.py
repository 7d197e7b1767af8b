"""What the page's script needs to show any one class. It is by column, which keeps it small."""

from typing import Any

from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result
from tailcheck.text.wording import visible

_SCORES = (
    "support",
    "predicted",
    "rare",
    "excluded",
    "precision",
    "recall",
    "f1",
    "recall_floor",
    "roc_auc",
    "average_precision",
)
_CHANGES = ("recall_before", "tolerance", "smallest_drop", "lost", "gained")


def _column(values: list[Any]) -> list[Any] | None:
    rounded = [round(v, 3) if type(v) is float else int(v) if type(v) is bool else v for v in values]
    return rounded if any(value is not None for value in values) else None


def class_data(result: Result, history: History | None) -> dict[str, Any]:
    entries = result.classes
    numbers: dict[str | None, int] = {entry.label: at for at, entry in enumerate(entries)}
    changes = {change.label: change for change in result.comparison.classes} if result.comparison else {}
    own = [changes.get(entry.label) for entry in entries]
    wrong = [cell for cell in result.confusion if cell["label"] != cell["prediction"]]
    findings: dict[int, list[str]] = {}
    for finding in result.findings():
        if finding.class_ in numbers:
            findings.setdefault(numbers[finding.class_], []).append(
                visible(f"{finding.status.upper()} {finding.message}")
            )
    return {
        "names": [visible(entry.label) for entry in entries],
        **{key: _column([getattr(entry, key) for entry in entries]) for key in _SCORES},
        **{
            end: _column([e.recall_interval and e.recall_interval[at] for e in entries])
            for at, end in enumerate(("low", "high"))
        },
        **{key: _column([change and getattr(change, key) for change in own]) for key in _CHANGES},
        "mistakes": [[numbers.get(cell[side], -1) for cell in wrong] for side in ("label", "prediction")]
        + [[cell["count"] for cell in wrong]],
        "sets": result.multi_label,
        "findings": findings,
        "examples": {numbers[name]: [visible(str(one)) for one in rows] for name, rows in result.examples.items()},
        "dates": [str(run.date) for run in history.runs] if history else [],
        "history": [_column(history.recalls.get(entry.label, [])) for entry in entries]
        if history and history.recalls
        else None,
    }
