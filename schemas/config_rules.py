"""A run's rules: the keys of its config that can change a verdict."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from tailcheck.schemas.config import Config

_NO_RULES = ("data.predictions", "store", "notify", "schedule", "cluster")
# The rules that decide what is counted, and those that judge the counts.
READING_KEYS = (
    "data.where",
    "data.truth",
    "columns.label",
    "columns.prediction",
    "columns.score",
    "columns.threshold",
    "columns.probabilities",
    "columns.time",
    "columns.count",
    "labels",
    "split.test",
)
JUDGING_KEYS = ("gate", "rare", "regression", "monitor", "severity")
_PATHS = ("data.train", "data.truth", "regression.baseline", "regression.retrains")


def rules_of(recorded: Mapping[str, Any], folder: str | None = None) -> dict[str, Any]:
    """By dotted key. With the config's `folder`, paths are relative to it, and so the same on any machine."""

    def relative(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(relative, value))
        scheme, path = (
            (f"{value.partition(':')[0]}:///", value.partition(":///")[2]) if ":///" in str(value) else ("", value)
        )
        is_local = folder and isinstance(path, str) and path.startswith(os.sep)
        return scheme + os.path.relpath(path, folder) if is_local else value

    def flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        for name, value in table.items():
            if (key := prefix + name) in _NO_RULES:
                continue
            if isinstance(value, dict):
                yield from flat(value, f"{key}.")
            else:
                yield key, relative(value) if key.startswith(_PATHS) else value

    # Through the model, so that a key which an earlier version did not record has its default.
    return dict(flat(Config.model_validate(recorded).model_dump(mode="json")))


def changed_rules(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """A table that only one side has is named once, and not key by key."""
    keys = [key for key in sorted(before.keys() | after.keys()) if before.get(key, ...) != after.get(key, ...)]
    return {
        key: (before.get(key, "set"), after.get(key, "set"))
        if any(k.startswith(f"{key}.") for k in keys)
        else (before.get(key), after.get(key))
        for key in keys
        if not any(key.startswith(f"{other}.") for other in keys)
    }
