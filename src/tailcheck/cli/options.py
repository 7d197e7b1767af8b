"""From command-line options to config keys."""

import os
from typing import Any

from tailcheck.cli.app import Options
from tailcheck.schemas.config_file import parse_settings
from tailcheck.schemas.errors import config_error

_KEYS = {
    "label": "columns.label",
    "prediction": "columns.prediction",
    "id": "columns.id",
    "time": "columns.time",
    "show": "columns.show",
    "where": "data.where",
    "truth": "data.truth",
    "train": "data.train",
    "exclude": "labels.exclude",
}


def settings_from(options: Options) -> dict[str, Any]:
    named = {key: value for option, key in _KEYS.items() if (value := getattr(options, option, None)) is not None}
    numbered = {
        key: int(value) for key, value in named.items() if key.startswith("columns.") and str(value).isdecimal()
    }
    return named | numbered | parse_settings(options.set)


def tags_from(options: Options) -> dict[str, str]:
    pairs = [tag.partition("=") for tag in options.tag or ()]
    if not all(key and equals for key, equals, _ in pairs):
        raise config_error("A tag needs a name and a value.", "Write --tag key=value.")
    return {key: value for key, _, value in pairs}


def quieten_prefect(*, verbose: bool) -> None:
    """Prefect reads this as it is imported. Its logs still reach the UI."""
    if not verbose:
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def sources_of(settings: dict[str, Any], table: str) -> dict[str, Any]:
    """The config holds these with their secrets masked."""
    return {key: value for key, value in settings.items() if key.startswith("data.")} | {"data.predictions": table}
