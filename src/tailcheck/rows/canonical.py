"""Expressions that turn any table's columns into the same few, whatever their format and type."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from tailcheck.rows.scan import ID_TEXT
from tailcheck.rows.times import clock_of
from tailcheck.schemas.config import Config
from tailcheck.sources.formats.repair.layout import THOUSANDS
from tailcheck.sources.formats.shard import Shard, column
from tailcheck.sources.spelling import natural_order, spelled, spelled_id, trimmed_text, whole_id

SLICE, KEY, SHOWN = "slice:", "key:", "show:"
# A column that the predictions and the labels both have, and on which they must agree.
SHARED = "shared:"
# The time of a row, where the predictions and the labels both have it.
INSTANT = "time in both"
# For each role, its columns by position. A pattern's are keyed by class, and a single column by "".
Binding = dict[str, dict[str, int]]
# The prediction of a score under its threshold. The vocabulary knows which class that is.
NEGATIVE = "\0negative"
_WRITTEN_OUT = r"""(?s)^\s*(\[.*\]|\{.*\}|(set)?\(\)|\((['"].*['"],?|\d+,[\d, ]*)\))\s*$"""
TRUTHS = {
    "1": True,
    "1.0": True,
    "1,0": True,
    "true": True,
    "0": False,
    "0.0": False,
    "0,0": False,
    "false": False,
}


def as_number(shard: Shard, index: int) -> pl.Expr:
    """Null for what is not a number."""
    values, dtype = column(index), shard.types[index]
    if dtype.is_numeric() or dtype == pl.Boolean:
        return values.cast(pl.Float64)
    text = values.cast(pl.String).str.strip_chars()
    if "," in shard.reader.decimal_marks(index):
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def _weight(shard: Shard, index: int) -> pl.Expr:
    """Null too for "1.250" among decimal commas, and "1,250" among points: that mark groups thousands."""
    number, marks = as_number(shard, index), shard.reader.decimal_marks(index)
    if len(marks) == 1:
        return number
    text = column(index).str.strip_chars()
    return pl.when(~(text.str.contains(f"^{THOUSANDS}$") & text.str.contains(marks[1], literal=True))).then(number)


def _count(shard: Shard, index: int) -> pl.Expr:
    number = as_number(shard, index)
    whole = number == number.floor()
    if not shard.types[index].is_numeric():
        # "1.000" is one or a thousand, depending on the country.
        whole &= ~column(index).cast(pl.String).str.contains(r"^\s*\d{1,3}[.,]\d{3}\s*$")
    return pl.when(whole).then(number).cast(pl.Int64, strict=False)


def _squashed(margin: pl.Expr) -> pl.Expr:
    """Any real number as one from 0 to 1, in the same order. Margins then rank as probabilities do."""
    return 1 / (1 + (-margin.cast(pl.Float64).arcsinh()).exp())


def _indicator(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.Boolean:
        return values
    if dtype.is_numeric():
        return pl.when((values == 0) | (values == 1)).then(values == 1)
    text = values.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)


def _split_text(text: pl.Expr, separator: str) -> pl.Expr:
    """Sets from text. A list, set or array that pandas has written out, such as "['a', 'b']", loses its punctuation."""
    text = text.fill_null("")
    if separator.strip() == ",":
        members = text.str.replace(r"^\s*(set\(|[\[{(])", "").str.replace(r",?[\]})]\s*$", "").str.strip_chars()
        # NumPy puts spaces where Python puts commas.
        members = members.str.replace_all(r"""['"]\s*[,\s]\s*['"]""", ",").str.replace_all(r"""^['"]|['"]$""", "")
        members = (
            pl.when(members.str.contains(r"^[\d\s]+$"))
            .then(members.str.replace_all(r"\s+", ","))
            .otherwise(members)
        )
        text = pl.when(text.str.contains(_WRITTEN_OUT)).then(members).otherwise(text)
    return text.str.split(separator.strip() or separator)


@dataclass(frozen=True)
class Canonical:
    """`as_text` names the roles whose type differs between shards, which therefore become text."""

    config: Config
    as_text: frozenset[str]
    has_label_sets: bool = False

    def columns(self, shard: Shard, binding: Binding) -> list[pl.Expr]:
        named = {
            "probabilities" if role == "score" else role: self._read(role, shard, at)
            for role, at in binding.items()
            if role != "time"
        }
        named |= {"day": shard.period.day} if shard.period and self.config.data.window else {}
        for index in binding.get("id", {}).values() if "id" not in self.as_text else ():
            if shard.types[index] == pl.String:
                named[ID_TEXT] = pl.when(named["id"].is_null()).then(column(index))
        return [values.alias(name) for name, values in named.items()]

    def derived(self, binding: Binding) -> list[pl.Expr]:
        """The prediction, for a table that has only probabilities."""
        classes, score = probability_classes(binding, self.config), self.config.columns.score
        if "prediction" in binding or not classes:
            return []
        probabilities = pl.col("probabilities").arr
        stated = self.config.columns.stated_threshold
        threshold: Any = 0.5 if stated is None else _squashed(pl.lit(stated)) if score and score.margin else stated
        if self.has_label_sets:
            flags = (
                (probabilities.get(at) >= threshold).fill_null(False).alias(name)
                for at, name in enumerate(classes)
            )
            return [pl.struct(flags).alias("prediction")]
        chosen = (probabilities.get(1) >= threshold).cast(pl.UInt32) if score else probabilities.arg_max()
        return [pl.lit(pl.Series(classes)).cast(pl.Categorical).gather(chosen).alias("prediction")]

    def _read(self, role: str, shard: Shard, at: dict[str, int]) -> pl.Expr:
        ordered = [(name, at[name]) for name in sorted(at, key=natural_order)]
        if role == "probabilities" and shard.types[ordered[0][1]] == pl.Array:
            return column(ordered[0][1])
        if role == "probabilities":
            return pl.concat_arr([as_number(shard, index) for _, index in ordered])
        if "" not in at:
            return pl.struct(_indicator(column(i), shard.types[i]).alias(name) for name, i in ordered)
        index = at[""]
        values, dtype = column(index), shard.types[index]
        if role.startswith(SHOWN):
            return spelled(values, dtype)
        if role == INSTANT:
            return clock_of(shard, index, self.config.schedule.timezone).local
        if role == "kept":
            return values.fill_null(False)
        if role == "score" and self.config.columns.score and self.config.columns.score.margin:
            return pl.concat_arr([_squashed(-as_number(shard, index)), _squashed(as_number(shard, index))])
        if role == "score":
            return pl.concat_arr([1 - as_number(shard, index), as_number(shard, index)])
        if role in ("n", "weight"):
            return _count(shard, index) if role == "n" else _weight(shard, index)
        if role == "id":
            return spelled_id(values, dtype) if role in self.as_text else whole_id(values, dtype)
        if role == "split":
            return trimmed_text(values, dtype).str.to_lowercase()
        if role == "group" and dtype.is_integer() and role not in self.as_text:
            return values
        if role.startswith((KEY, SHARED, "group")):
            return spelled_id(values, dtype)
        if isinstance(dtype, pl.List | pl.Array):
            members = values.cast(pl.List(dtype.inner))
            return members if dtype.inner == pl.String else members.list.eval(spelled(pl.element(), dtype.inner))  # type: ignore[arg-type]
        if self.config.labels.separator and role in ("label", "prediction"):
            return _split_text(spelled(values, dtype), self.config.labels.separator)
        if role not in self.as_text and (dtype.is_integer() or dtype == pl.Boolean or dtype.is_float()):
            return values.fill_nan(None) if dtype.is_float() else values
        return spelled(values, dtype).cast(pl.Categorical)


def probability_classes(binding: Binding, config: Config) -> list[str]:
    if "score" in binding and config.columns.score:
        return [NEGATIVE, config.columns.score.positive]
    return sorted(binding.get("probabilities", {}), key=natural_order)
