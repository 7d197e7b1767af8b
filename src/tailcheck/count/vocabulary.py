"""From spellings to classes, decided once on the distinct spellings of every table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from tailcheck.metrics.cells import NO_CLASS, Ints, Mask
from tailcheck.rows.canonical import NEGATIVE
from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import InputError
from tailcheck.sources.spelling import natural_order, texts
from tailcheck.text.wording import listed, nearest, quoted

UNLABELLED = -2
# The rows of each spelling in one column; None is a missing value.
Spellings = dict[str | None, int]
# The columns that spell classes are these, and "label", "train" and "baseline_label".
PREDICTED = ("prediction", "baseline_prediction")
SCORED = ("probabilities", "baseline_probabilities")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)(?:[.,]0+)?")
# How numpy.savetxt writes any number.
_SAVETXT = re.compile(r"-?\d\.\d{18}e[+-]\d\d")


def clean(spelling: str) -> str:
    name = unicodedata.normalize("NFC", spelling.strip())
    return repr(float(name)) if len(name) > 23 and _SAVETXT.fullmatch(name) else name


def as_whole(name: str) -> str:
    found = _WHOLE.fullmatch(name)
    return found[1] if found else name


def _is_truth(name: str) -> bool:
    return name.lower() in ("true", "false")


def _numbers(categories: pl.Series) -> Ints:
    """0 stands for null."""
    return (categories.to_physical() + 1).fill_null(0).to_numpy()


def _lookup(codes: dict[str | None, int]) -> tuple[Ints, pl.Series]:
    """Class numbers by category number, with a last place for the rest; and the series that keeps those alive."""
    categories = pl.Series(list(codes), dtype=pl.String).cast(pl.Categorical)
    numbers = _numbers(categories)
    table = np.full(numbers.max(initial=0) + 2, NO_CLASS)
    table[numbers] = list(codes.values())
    return table, categories


class Vocabulary:
    """`classes` holds the known ones, then stray predictions, then those that only the baseline has."""

    def __init__(
        self, spellings: Mapping[str, Spellings], config: Config, baseline_map: Mapping[str, str]
    ) -> None:
        """`baseline_map` is the part of `labels.map` that a stored baseline has been through already."""
        self.spellings, self._settings = spellings, config.labels
        self._map = {self._folded(clean(old)): clean(new) for old, new in config.labels.map.items()}
        done = {(self._folded(clean(old)), clean(new)) for old, new in baseline_map.items()}
        self._baseline_map = dict(self._map.items() - done)
        self._declared = [
            self._map.get(self._folded(name), name) for name in map(clean, config.labels.classes or [])
        ]
        self._unlabelled = {self._folded(clean(name)) for name in config.labels.unlabelled}
        self._unlabelled |= {old for old, new in self._map.items() if self._folded(new) in self._unlabelled}
        self._markers: dict[str, set[str | None]] = defaultdict(set)
        renamed = {column: self._renamed(column, values) for column, values in spellings.items()}
        self._unify = self._unifier(renamed)
        # For each column, spelling → class. Missing values and marks of unlabelled rows are left out.
        self.names = {
            column: {s: self._unify(name) for s, name in names.items()} for column, names in renamed.items()
        }
        self.declared = list(dict.fromkeys(map(self._unify, self._declared)))
        self.retired = {self.name_of(name) for name in config.labels.exclude}
        labelled = self.used_in("label", "train")
        self.known = (
            set(self.declared) | (self.retired & self.used_in("label", "train", "prediction"))
            if self.declared
            else labelled
        )
        if not (self.declared or config.columns.score):
            # A class that has a probability column is one of the model's, although no test row has it.
            self.known |= self.used_in("probabilities") & self.used_in("prediction")
        if config.columns.score:
            self._name_negative(config.columns.score.positive)
        strays = self.used_in("label", "train") | (set() if config.labels.abstain else self.used_in("prediction"))
        own = [*self.declared, *sorted((self.known | strays) - set(self.declared), key=natural_order)]
        others = self.used_in("baseline_label", "probabilities") - set(own)
        self.classes, self.listed = [*own, *sorted(others, key=natural_order)], len(own)
        self.index = {name: code for code, name in enumerate(self.classes)}
        self.excluded = self.mask(self.retired)
        # Rows of an excluded class still count against other classes, so only a class that has left may be missed.
        self.gone = self.mask(self.retired - self.used_in("label"))
        self._codes = {column: self._codes_of(column) for column in spellings}
        self._lookups: dict[str, tuple[Ints, pl.Series]] = {}

    def name_of(self, spelling: str) -> str:
        """The class that a name in the config stands for."""
        return self._unify(clean(spelling))

    def mask(self, names: set[str]) -> Mask:
        return np.array([name in names for name in self.classes], dtype=bool)

    def used_in(self, *columns: str) -> set[str]:
        return {name for column in columns for name in self.names.get(column, {}).values()}

    def is_marker(self, column: str, spelling: str | None) -> bool:
        return spelling in self._markers[column]

    def encode(self, column: str, values: pl.Series) -> Ints:
        """Each value's class number; NO_CLASS for a missing value or an abstention, or else UNLABELLED."""
        if column not in self._lookups:
            self._lookups[column] = _lookup(self._codes[column])
        if values.dtype.is_integer() and len(values) > 10_000 and not values.has_nulls():
            numbers = values.to_numpy()
            if 0 <= numbers.min() <= numbers.max() < 10_000:
                # Spelling each number once is several times faster than spelling each row.
                return self.encode(column, pl.Series(np.arange(int(numbers.max()) + 1))).take(numbers)
        categories = values if values.dtype == pl.Categorical else texts(values).cast(pl.Categorical)
        return self._lookups[column][0].take(_numbers(categories), mode="clip")

    def __getstate__(self) -> dict[str, object]:
        # Category numbers mean nothing in another process.
        return {**self.__dict__, "_lookups": {}}

    def _codes_of(self, column: str) -> dict[str | None, int]:
        abstains = column in PREDICTED and self._settings.abstain
        names = {s: name for s, name in self.names[column].items() if not abstains or name in self.known}
        codes: dict[str | None, int] = {
            spelling: self.index.get(name, NO_CLASS) for spelling, name in names.items()
        }
        return codes | dict.fromkeys(self._markers[column], UNLABELLED)

    def _folded(self, name: str) -> str:
        return name.casefold() if self._settings.ignore_case or _is_truth(name) else name

    def _renamed(self, column: str, values: Spellings) -> dict[str, str]:
        names = {s: name for s in values if s is not None and s != NEGATIVE and (name := clean(s))}
        if self._unlabelled and column not in (*PREDICTED, *SCORED):
            marks: set[str | None] = {
                s for s in values if s is not None and as_whole(self._folded(clean(s))) in self._unlabelled
            }
            self._markers[column] = marks | ({None} & values.keys() if "" in self._unlabelled else set())
            names = {s: name for s, name in names.items() if s not in marks}
        renames = self._baseline_map if column.startswith("baseline") else self._map
        spelled = set(names.values()) if renames or self._declared else set()
        if self._settings.abstain and column in PREDICTED and spelled.isdisjoint([*self._declared, *renames]):
            spelled = set(filter(_WHOLE.fullmatch, spelled))
        if spelled and all(map(_WHOLE.fullmatch, spelled)):
            numbered = {} if any(map(_WHOLE.fullmatch, self._declared)) else dict(enumerate(self._declared))
            by_number = {str(number): name for number, name in numbered.items()} | renames
            return {s: by_number.get(name, by_number.get(as_whole(name), name)) for s, name in names.items()}
        return {s: renames.get(self._folded(name), name) for s, name in names.items()} if renames else names

    def _unifier(self, renamed: dict[str, dict[str, str]]) -> Callable[[str], str]:
        """Which spellings are one class: whole numbers, true and false, or any case on request."""
        columns = [set(names.values()) for names in renamed.values()]
        if self._settings.abstain:
            # A refusal is no class, so it has no say in how classes are spelled.
            columns = [
                {name for name in names if column not in PREDICTED or _WHOLE.fullmatch(name) or _is_truth(name)}
                for column, names in zip(renamed, columns, strict=True)
            ]
        if all(_WHOLE.fullmatch(name) for names in columns for name in names):
            one_spelling_each = all(len({as_whole(name) for name in names}) == len(names) for names in columns)
            return as_whole if one_spelling_each else str
        if all(_is_truth(name) for names in columns for name in names):
            return lambda name: name.lower() if _is_truth(name) else name
        if not self._settings.ignore_case:
            return str
        rows = [
            (column != "label", -self.spellings[column][s], name)
            for column in renamed
            for s, name in renamed[column].items()
        ]
        preferred = {
            name.casefold(): name for name in reversed([*self._declared, *(name for *_, name in sorted(rows))])
        }
        return lambda name: preferred.get(name.casefold(), name)

    def _name_negative(self, positive: str) -> None:
        name = self.names["probabilities"][positive]
        others = sorted(self.known - {name})
        if (name not in self.known and len(others) != 1) or len(others) > 1:
            message = f"columns.score is for two classes, one of them {quoted(positive)}; the labels are {listed(sorted(self.known))}."
            raise InputError(
                "labels.unknown", message, f"{nearest(name, others)}For more, use columns.probabilities."
            )
        for column in (*PREDICTED, *SCORED):
            if NEGATIVE in self.spellings.get(column, {}):
                self.names[column][NEGATIVE] = others[0] if others else f"not {name}"
