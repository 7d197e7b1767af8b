"""Numbers and users' text as they appear in messages."""

import bisect
import difflib
import re
from collections.abc import Iterable, Mapping, Sequence

# Control characters, line separators, direction overrides and what XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


def visible(text: str) -> str:
    """Spell out characters that would move a cursor, break a line or hide."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clipped(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def class_name(label: str) -> str:
    """Among counts, a bare 0 or 1 would not read as a class."""
    return f"class {label}" if re.fullmatch(r"-?[\d.]+|true|false", label) else clipped(label)


def shares_of(parts: Sequence[tuple[str, int]], total: float) -> str:
    """Where some rows went, so that the numbers add up to their total."""
    rest = total - sum(rows for _, rows in parts)
    named = [f"{class_name(name)} ({rows:,})" for name, rows in parts] + [f"others ({rest:,.0f})"] * bool(rest > 0)
    return listed(named, len(named))


def quoted(text: str) -> str:
    return f'"{clipped(text)}"'


def plural(count: float, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,.0f} {noun}{ending}"


def compact(count: int) -> str:
    """In at most four characters and a unit."""
    if count < 10_000:
        return str(count)
    rounded = float(f"{count:.3g}")
    power = min(4, (len(f"{rounded:.0f}") - 1) // 3)
    return f"{rounded / 1000**power:.3g}{' kMBT'[power]}"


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


def account(scored: int, left_out: Mapping[str, int]) -> str:
    """What became of every row that was read."""
    if not left_out:
        return f"all {plural(scored, 'row')} scored"
    reasons = listed([f"{rows:,} {reason}" for reason, rows in left_out.items()], len(left_out))
    return f"{scored:,} of {plural(scored + sum(left_out.values()), 'row')} scored; left out: {reasons}"
