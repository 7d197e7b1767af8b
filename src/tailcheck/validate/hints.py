"""What a column of unknown predictions probably holds instead of classes."""

import re

from tailcheck.text.wording import listed, quoted

_FRACTION = re.compile(r"-?\d*[.,]\d+(e-?\d+)?|\d+e-\d+", re.IGNORECASE)


def likely_mistake(strays: list[str], known: list[str], none_known: bool) -> tuple[str, bool]:
    """A remedy for a column that holds the wrong kind of thing, and whether that is certain."""

    def share(names: list[str], test: re.Pattern[str]) -> float:
        return sum(bool(test.fullmatch(name)) for name in names) / max(len(names), 1)

    number = re.compile(r"-?\d+([.,]0+)?")
    fractional = share(strays, _FRACTION) > 0.5 > share(strays, number) and share(known, _FRACTION) <= share(
        known, number
    )
    if fractional and (none_known or len(strays) > len(known)):
        return (
            "These look like probabilities. Name the column in columns.score, or choose the column of classes.",
            True,
        )
    if none_known and {"true", "false"} & {name.lower() for name in (*strays, *known)}:
        return 'If one side has true and false for 1 and 0, set labels.map = { true = "1", false = "0" }.', True
    if none_known and {share(strays, number), share(known, number)} == {0, 1}:
        return (
            "One side has class numbers and the other class names. List the names in order in labels.classes, or use labels.map.",
            True,
        )
    if share(strays, re.compile(r"(?s)\{.*:.*\}")) > 0.5:
        keys = listed([f".{key}" for key in re.findall(r'"([^"]+)"\s*:', strays[0])][:5])
        return (
            f"These look like JSON objects. Add the path to the class to the column's name: it has {keys}.",
            none_known,
        )
    if (
        none_known
        and (odd := [name for name in (*strays, *known) if not number.fullmatch(name)])
        and ({name.removesuffix(".0") for name in strays} & {name.removesuffix(".0") for name in known})
    ):
        return (
            f'"1" and "1.0" are one class only if every value is a whole number, and {quoted(odd[0])} is not.',
            True,
        )
    if share(strays, re.compile(r"(?s)(\S+\s+){3,}\S+")) > 0.5:
        return (
            "This looks like free text. Extract the class with columns.prediction.sql, or set labels.abstain = true to count it as a miss.",
            False,
        )
    return "", False
