"""The classes that the config names: each must be one that the tables know, and be named once."""

import re
from collections import defaultdict

from tailcheck.count.vocabulary import Vocabulary
from tailcheck.schemas.config import Config
from tailcheck.schemas.result import Check
from tailcheck.text.wording import listed, nearest, quoted
from tailcheck.validate.rules import CONFIG_VALID, LABELS_UNKNOWN

_HEADING = re.compile(r"label(_?name)?s?|class(es|_?names?)?|names?", re.IGNORECASE)


def check_named_classes(vocabulary: Vocabulary, config: Config) -> list[Check]:
    checks, known = _named_twice(vocabulary, config) + _header_among_classes(vocabulary), vocabulary.known
    for name, key in config.named_classes().items():
        if vocabulary.name_of(name) not in known:
            message = f"{key} names {quoted(name)}, which is not a known class."
            remedy = f"{nearest(name, known)}The classes are {listed(sorted(known), 8)}."
            if name in config.labels.map:
                remedy = f"Use its new name, {quoted(config.labels.map[name])}."
            checks.append(LABELS_UNKNOWN.failed(message, remedy, class_=name))
    for name in sorted(vocabulary.retired - vocabulary.used_in(*vocabulary.names) - known):
        message = f"labels.exclude names {quoted(name)}, which occurs nowhere."
        checks.append(LABELS_UNKNOWN.warned(message, nearest(name, known).strip()))
    return checks


def _header_among_classes(vocabulary: Vocabulary) -> list[Check]:
    """Taken for class 0, a file's header would shift the name of every class number by one."""
    declared = vocabulary.declared
    if not (declared and _HEADING.fullmatch(declared[0])):
        return []
    is_numbered = any(spelling.strip()[:1].isdigit() for spelling in vocabulary.names["label"])
    if not is_numbered or declared[-1] in vocabulary.used_in(*vocabulary.names):
        return []
    message = f"labels.classes starts with {quoted(declared[0])}, which looks like a header, and its last class has no number."
    return [
        LABELS_UNKNOWN.failed(message, "Delete that line or, if it is class 0, name the numbers in labels.map.")
    ]


def _named_twice(vocabulary: Vocabulary, config: Config) -> list[Check]:
    """One spelling's rules would replace the other's."""
    checks = []
    tables = [list(floors.classes) for floors in config.all_floors()]
    for table in (*tables, list(config.regression.classes if config.regression else ())):
        spellings = defaultdict(list)
        for spelling in table:
            spellings[vocabulary.name_of(spelling)].append(quoted(spelling))
        checks += [
            CONFIG_VALID.failed(f"{listed(same)} are one class.", "Put its rules under one name.", class_=name)
            for name, same in spellings.items()
            if len(same) > 1
        ]
    return checks
