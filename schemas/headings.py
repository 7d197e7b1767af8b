"""Which of a table's headings a name in the config stands for."""

import re
import unicodedata
from collections.abc import Sequence

USUAL_NAMES = {
    "label": (
        *("label", "labels", "y_true", "true", "truth", "true_label", "true_labels", "true_class", "actual"),
        *("actual_label", "actual_class", "target", "gold", "gold_label", "ground_truth", "expected"),
    ),
    "prediction": (
        *("prediction", "predictions", "y_pred", "y_hat", "pred", "preds", "predicted", "predicted_label"),
        *("predicted_labels", "predicted_class", "pred_label", "pred_class"),
    ),
    "id": ("id",),
    "split": ("split",),
}


def plain(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", heading).strip("\ufeff").strip().casefold())


def class_in(heading: str, pattern: str) -> str:
    before, _, after = pattern.partition("{class}")
    found = re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", heading.strip(), re.IGNORECASE)
    return found[1] if found else ""


def columns_named(column: str | int | None, role: str, header: Sequence[str]) -> list[int]:
    """The positions that a name, a number or a pattern picks; with none of those, the role's usual names."""
    if isinstance(column, int):
        return [column - 1] if column <= len(header) else []
    if column and "{class}" in column:
        return [index for index, heading in enumerate(header) if class_in(heading, column)]
    names = [plain(column)] if column else USUAL_NAMES[role]
    exact = [index for index, heading in enumerate(header) if heading == column]
    return exact or [index for index, heading in enumerate(header) if plain(heading) in names]
