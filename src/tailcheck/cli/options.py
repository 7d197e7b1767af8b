"""From command-line options to config keys."""

import os
from argparse import Namespace
from typing import Any

from tailcheck.configure import parse_settings

_KEYS = {
    "label": "columns.label",
    "prediction": "columns.prediction",
    "id": "columns.id",
    "truth": "data.truth",
    "train": "data.train",
    "exclude": "labels.exclude",
}


def settings_from(options: Namespace) -> dict[str, Any]:
    named = {key: value for option, key in _KEYS.items() if (value := getattr(options, option, None)) is not None}
    return named | parse_settings(options.set)


def quieten_prefect(*, verbose: bool) -> None:
    """Prefect reads this as it is imported. Its logs still reach the UI."""
    if not verbose:
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
