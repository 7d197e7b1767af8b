"""Columns that are a path into nested data, or a SQL expression. They become columns of the shard like any other."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice, product
from typing import Any, cast

import polars as pl

from tailcheck.rows.canonical import TRUTHS
from tailcheck.schemas.config import Column, Expression
from tailcheck.schemas.errors import InputError, config_error
from tailcheck.schemas.headings import columns_named
from tailcheck.sources.formats.shard import Computed, Shard, column
from tailcheck.sources.remote import scrubbed
from tailcheck.text.wording import listed, quoted

_STEP = re.compile(r"\.([^.\[\]]+)|\[(-?\d+)\]")
MOST_TEXT_COLUMNS_TO_TRY = 8
# How R, pandas and databases write a missing number.
NO_VALUE = ["", "NA", "NaN", "nan", "NULL", "null", "None", "\\N"]


def parsed(sql: str) -> pl.Expr:
    try:
        return pl.sql_expr(sql)
    except pl.exceptions.PolarsError as error:
        raise config_error(f"The expression {quoted(sql)} is not polars SQL: {scrubbed(error, '')}.") from None


def roots_of(name: Column | None) -> list[str]:
    """The headings that a path or an expression starts from."""
    if isinstance(name, Expression):
        return list(dict.fromkeys(parsed(name.sql).meta.root_names()))
    return [re.split(r"[.\[]", name)[0]] if isinstance(name, str) and re.search(r".[.\[]", name) else []


def computed(name: Column | None, shard: Shard) -> Computed | None:
    """None for a plain column, and where this table lacks what the path or the expression starts from."""
    found = {root: columns_named(root, "", shard.header) for root in roots_of(name)}
    if isinstance(name, Expression) and all(found.values()):
        return _expression(name.sql, {root: at[0] for root, at in found.items()}, shard)
    if isinstance(name, str) and found and all(found.values()) and not columns_named(name, "", shard.header):
        [(root, [index, *_])] = found.items()
        return None if "{class}" in name else _path(name, name.removeprefix(root), index, shard)
    return None


def decoded(index: int, shard: Shard, rows: int | None = 200) -> tuple[pl.Expr, pl.DataType]:
    """A column whose text is JSON, or a Python dict, as the lists and structs that it holds. Any other as it is."""
    values, dtype = column(index), shard.types[index]
    if dtype == pl.String and (texts := shard.sample([index], rows).to_series().drop_nulls()).len():
        for as_json in (values, values.str.replace_all("'", '"', literal=True)):
            with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
                if texts.str.contains(r"^\s*[\[{]").all():
                    inner = (
                        texts.to_frame()
                        .select(as_json)
                        .to_series()
                        .str.json_decode(infer_schema_length=None)
                        .dtype
                    )
                    return as_json.str.json_decode(inner), inner
    return values, dtype


def _path(heading: str, steps: str, index: int, shard: Shard) -> Computed:
    values, dtype = column(index), shard.types[index]
    for step in _STEP.finditer(steps):
        if dtype == pl.String:
            # Text need not be JSON on every row: an answer that is not gives null, like a request that failed.
            rest = [f'["{s[1]}"]' if s[1] else s[0] for s in _STEP.finditer(steps, step.start())]
            found = values.str.json_path_match(f"${''.join(rest)}")
            if shard.sample([index]).select(found.is_null().all()).item():
                # One step at a time is slower, and also enters JSON that is written as text within JSON.
                found = reduce(lambda text, step: text.str.json_path_match(f"${step}"), rest, values)
            return Computed(heading, pl.String(), found)
        if step[2] and isinstance(dtype, pl.List | pl.Array):
            members = values.list if dtype == pl.List else values.arr
            values, dtype = members.get(int(step[2]), null_on_oob=True), cast("pl.DataType", dtype.inner)
        elif isinstance(dtype, pl.Struct) and step[1] in (inner := dtype.to_schema()):
            values, dtype = values.struct.field(step[1]), cast("pl.DataType", inner[step[1]])
        else:
            reached = heading[: len(heading) - len(steps) + step.start()]
            raise InputError(
                "table.columns", f"{shard.name} has no {quoted(heading)}.", paths_within(reached, dtype)
            )
    return Computed(heading, dtype, values)


def paths_within(path: str, dtype: pl.DataType) -> str:
    def leaves(path: str, dtype: Any) -> Iterator[str]:
        if isinstance(dtype, pl.Struct):
            yield from (leaf for part in dtype.fields for leaf in leaves(f"{path}.{part.name}", part.dtype))
        else:
            yield from leaves(f"{path}[0]", dtype.inner) if isinstance(dtype, pl.List | pl.Array) else [path]

    return f"Give the path to one value: {listed(list(leaves(path, dtype)), 8)}."


def _expression(sql: str, roots: dict[str, int], shard: Shard) -> Computed:
    """Text has no types, so each text column is tried as text, as JSON and as a number until the expression runs."""
    expression, sample, failure = parsed(sql), shard.sample(sorted(set(roots.values())) or [0]), ""
    readings = [_readings(root, index, sql, shard, sample[f"#{index}"]) for root, index in roots.items()]
    # A value that does not fit its reading must stop the run later, and not choose another reading now.
    sample = sample.clear(1)
    for inputs in islice(product(*readings), 3**MOST_TEXT_COLUMNS_TO_TRY):
        try:
            return Computed(sql, sample.with_columns(inputs).select(expression).dtypes[0], expression, inputs)
        except pl.exceptions.PolarsError as error:
            failure = failure or scrubbed(error, "")
    raise InputError(
        "table.columns",
        f"{quoted(sql)} cannot be worked out on {shard.name}: {failure}.",
        "Correct the expression.",
    )


def _readings(root: str, index: int, sql: str, shard: Shard, sample: pl.Series) -> list[pl.Expr]:
    if sample.dtype != pl.String:
        return [column(index).alias(root)]
    text, nested = column(index).str.strip_chars(), decoded(index, shard)
    digits = text.str.replace(",", ".", literal=True) if shard.reader.decimal_marks(index)[0] == "," else text
    number = digits.replace(NO_VALUE, None).cast(pl.Float64)
    truth = text.str.to_lowercase().replace_strict(TRUTHS | dict.fromkeys(map(str.lower, NO_VALUE)))
    readings = [text, *([nested[0]] if nested[1].is_nested() else [number, truth])]
    # As text, "10" < "9", "1" + "2" is "12" and "True" is not true, with no error to tell.
    beside, name = list(_constants_beside(root, parsed(sql))), rf'"?\b{re.escape(root)}\b"?'
    is_calculated = re.search(
        rf"(?i){name}\s*[-+*/<>](?![>=]?\s*')|[-+*/<>]=?\s*{name}|(greatest|least)\s*\([^)]*{name}", sql
    )
    values = sample.drop_nulls().str.strip_chars().replace(NO_VALUE, None).drop_nulls()
    holds_numbers = 2 * values.str.contains(r"^[-+]?[\d.,]+([eE][-+]?\d+)?$").sum() >= len(values)
    is_flag = (
        re.fullmatch(rf"(?i)\s*{name}\s*|.*\bnot\s+{name}\s*(and\b.*|or\b.*|\).*)?", sql)
        and values.str.to_lowercase().is_in(["true", "false"]).all()
    )
    if pl.Boolean in beside or is_flag:
        readings.insert(0, truth)
    elif any(dtype.is_temporal() for dtype in beside):
        readings.insert(0, text.replace(NO_VALUE, None).str.to_datetime())
    elif any(dtype.is_numeric() for dtype in beside) or (is_calculated and holds_numbers):
        readings.insert(0, number)
    return [reading.alias(root) for reading in readings]


def _constants_beside(root: str, expression: pl.Expr) -> Iterator[pl.DataType]:
    """The types of what a column is directly compared or combined with."""
    parts = expression.meta.pop()
    if any(part.meta.is_column() and part.meta.output_name() == root for part in parts):
        for part in parts:
            with suppress(pl.exceptions.PolarsError):
                dtype = pl.select(part).dtypes[0]
                yield cast("pl.DataType", dtype.inner) if isinstance(dtype, pl.List) else dtype
    for part in parts:
        yield from _constants_beside(root, part)
