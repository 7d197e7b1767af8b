"""Numbers and users' text as they appear in messages."""

import bisect
import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Control characters, line separators, direction overrides and what XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")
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
SCORE_NAMES = {"f1": "F1", "roc_auc": "ROC AUC", "ece": "calibration error", "brier": "Brier score"}


def visible(text: str) -> str:
    """Spell out characters that would move a cursor, break a line or hide."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def masked(text: str) -> str:
    """Hide the secrets of any URL in the text, and any such as `api_token=…`."""
    text = _NAMED_SECRET.sub(r"\1***", text)
    text = _URL_TOKEN.sub(r"\1***@", _SPACED_PASSWORD.sub(r"\1***@", text))
    return _URL_SECRET.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", text))


def masked_tags(tags: Mapping[Any, Any]) -> dict[str, str]:
    return {
        str(key): "***" if _SECRET_NAME.search(str(key)) else masked(str(value)) for key, value in tags.items()
    }


def clipped(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def quoted(text: str) -> str:
    return f'"{clipped(text)}"'


def plural(count: float, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,.0f} {noun}{ending}"


def listed(items: Sequence[str], most: int = 5) -> str:
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def nearest(word: str, options: Iterable[str]) -> str:
    """A sentence that suggests the likeliest intended word, or nothing."""
    ordered = sorted(options)
    # difflib is slow, so among thousands of classes only alphabetical neighbours are tried.
    start = max(0, min(bisect.bisect(ordered, word) - 150, len(ordered) - 300))
    match = difflib.get_close_matches(word, ordered[start : start + 300], n=1)
    return f"Did you mean {quoted(match[0])}? " if match else ""


def told_apart(score: float, threshold: float) -> tuple[str, str]:
    """Both numbers, with as many digits as it takes to show that they differ."""
    digits = next((d for d in range(3, 10) if f"{score:.{d}f}" != f"{threshold:.{d}f}"), 3)
    return f"{score:.{digits}f}", f"{threshold:.{digits}f}"


def score_name(key: str) -> str:
    """`macro_f1` as "macro F1"."""
    for short, name in SCORE_NAMES.items():
        key = re.sub(rf"(?<![a-z]){short}$", name, key)
    return key.replace("_", " ").replace("hamming", "Hamming")


def account(scored: int, left_out: Mapping[str, int]) -> str:
    """What became of every row that was read."""
    if not left_out:
        return f"all {plural(scored, 'row')} scored"
    reasons = listed([f"{rows:,} {reason}" for reason, rows in left_out.items()], len(left_out))
    return f"{scored:,} of {plural(scored + sum(left_out.values()), 'row')} scored; left out: {reasons}"
