"""Passwords and tokens, which no message, record or page may hold."""

import re
from collections.abc import Mapping
from typing import Any

# Any `user:password@`, since a mistyped URL has lost its `://`. An image such as `model:v1@sha256:…` is not one.
_URL_PASSWORD = re.compile(r"((?:://[^:/@\s]*:)|(?<=\w):(?![/\\]))(?!\$\{\w+\}@)\S*@(?!sha\d+:)")
_SECRET_WORDS = "password|passwd|pwd|secret|token|credentials?|authorization|(?:api|access|secret|private)[_-]?key"
_SECRET_NAME = re.compile(rf"(?i)(?<![a-z])(?:{_SECRET_WORDS})$")
_NAMED_SECRET = re.compile(rf"(?i)((?<![a-z])(?:{_SECRET_WORDS})=)(?!\$\{{)(?:'[^']*'|[^&;\s]+)")
_URL_SECRET = re.compile(
    r"(?i)((?:[?&;][\w-]*(?:password|pwd|secret|token|sig|signature|credential|key)|\bpassword ?)= ?)(?!\$\{)(?:'[^']*'|[^&;\s]+)"
)
_URL_TOKEN = re.compile(r"(https?://)(?!\$\{\w+\}@)[^:/@\s]+@")
_SPACED_PASSWORD = re.compile(r"^([\w+]+://[^:/@\s]*:)(?!\$\{\w+\}@).*@")


def masked(text: str) -> str:
    """Hide the secrets of any URL in the text, and any such as `api_token=…`."""
    text = _NAMED_SECRET.sub(r"\1***", text)
    text = _URL_TOKEN.sub(r"\1***@", _SPACED_PASSWORD.sub(r"\1***@", text))
    return _URL_SECRET.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", text))


def masked_tags(tags: Mapping[Any, Any]) -> dict[str, str]:
    return {
        str(key): "***" if _SECRET_NAME.search(str(key)) else masked(str(value)) for key, value in tags.items()
    }


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    def mask(value: Any) -> Any:
        if isinstance(value, Mapping):
            return without_secrets(value)
        if isinstance(value, list):
            return [mask(item) if isinstance(item, Mapping) else item for item in value]
        return masked(value) if isinstance(value, str) else value

    return {key: mask(value) for key, value in settings.items()}
