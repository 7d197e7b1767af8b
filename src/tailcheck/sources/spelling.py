"""How a value is spelled as text, whether it comes from a file, a frame or a database."""

import datetime
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any

import polars as pl


def spelled(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Values as text. A typed float has no spelling of its own, so a whole one reads as an integer."""
    if isinstance(dtype, pl.Duration):
        return values.dt.to_string()
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.cast_time_unit("us").cast(pl.String)
    if not dtype.is_float():
        return values.cast(pl.String)
    return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def texts(values: pl.Series) -> pl.Series:
    return values.to_frame("text").select(spelled(pl.first(), values.dtype)).to_series()


def natural_order(name: str) -> tuple[bool, float, str]:
    is_number = bool(re.fullmatch(r"-?\d+(\.\d+)?", name))
    return not is_number, float(name) if is_number else 0, name


def trimmed_text(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    text = spelled(values, dtype)
    return text if dtype.is_numeric() else pl.when((text := text.str.strip_chars()) != "").then(text)


def _decoded(values: pl.Expr) -> pl.Expr:
    """Bytes that are ASCII as text, since old writers of Parquet leave it so; others, such as UUIDs, in hex."""
    digits = values.bin.encode("hex")
    return (
        pl.when(digits.str.contains("^([0-7].)*$")).then(values).otherwise(digits.cast(pl.Binary)).cast(pl.String)
    )


def spelled_id(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """An id as text. pandas writes 17 as "17.0" once a column has had a gap, and R writes 100000 as "1e+05"."""
    if dtype == pl.Binary:
        values, dtype = _decoded(values), pl.String()
    text, trimmed = spelled(values, dtype), trimmed_text(values, dtype)
    if dtype.is_integer() or dtype.is_float():
        return text
    rounded = trimmed.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
    is_rounded = trimmed.str.contains(r"^\d(\.\d+)?e\+(0[5-9]|1[0-5])$")
    tidied = pl.when(is_rounded).then(rounded).otherwise(trimmed.str.replace(r"^(-?\d+)\.0+$", "$1"))
    # polars skips a branch on a run of rows that never takes it, so tidy ids pay only for this test.
    may_be_untidy = (text < "!") | (text > "\x7f") | text.str.contains(r"(\s|\.0+|e\+\d\d)$")
    return pl.when(may_be_untidy).then(tidied).otherwise(text)


def whole_id(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Null for text that the number would not give back, such as "007"."""
    if dtype != pl.String:
        return values.cast(pl.Int64)
    return pl.when((values >= "1") | (values == "0")).then(values.cast(pl.Int64, strict=False))


def spell(value: Any) -> str | None:
    """A Python value as label text; `spelled` does the same for a column."""
    # NaN differs from itself, and pandas.NA will not say.
    if value is None or (value == value) is not True:
        return None
    value = value.value if isinstance(value, Enum) and isinstance(value, str | int) else value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def python_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Values of mixed types become text: polars would guess a type and lose the rest."""
    types = set(map(type, values)) - {type(None)}
    if len(types) <= 1 and types <= {str, int, float, bool, datetime.datetime, datetime.date}:
        with suppress(OverflowError, TypeError):  # An integer may be too wide for any column.
            return pl.Series(name, values)
    plain = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if any(isinstance(value, list) and value and isinstance(value[0], dict | list) for value in plain):
        return pl.Series(
            name, [None if value is None else json.dumps(value, default=str) for value in plain], pl.String
        )
    if not any(isinstance(value, list | tuple | set | frozenset) for value in plain):
        return pl.Series(name, [spell(value) for value in plain], pl.String)
    sets = [
        value if isinstance(value, list | tuple | set | frozenset) else spell(value) and [value] for value in plain
    ]
    return pl.Series(name, [None if row is None else [spell(v) for v in row] for row in sets], pl.List(pl.String))
