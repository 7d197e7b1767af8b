"""Probabilities in the shapes that tools write them, recognised by what they hold."""

from collections.abc import Iterable
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from tailcheck.rows.canonical import as_number
from tailcheck.rows.expressions import decoded
from tailcheck.schemas.errors import InputError
from tailcheck.sources.formats.shard import Computed, Shard
from tailcheck.sources.spelling import natural_order
from tailcheck.text.wording import quoted

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def in_one_column(index: int, shard: Shard) -> Computed:
    """A list, a Spark vector, a struct, a map or a list of pairs, as one array with a member for each class."""
    values, dtype = decoded(index, shard)
    heading = shard.header[index]
    if dtype == pl.String:
        # NumPy prints a list without commas.
        values, dtype = values.str.extract_all(_NUMBER), pl.List(pl.String)
    if isinstance(dtype, pl.Map):
        values, dtype = values.map.entries(), pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))

    def sampled(expression: pl.Expr, rows: int | None = 200) -> pl.Series:
        return shard.sample([index], rows).select(expression).to_series().drop_nulls()

    def array(members: pl.Expr, classes: Iterable[object]) -> Computed:
        names = tuple(map(str, classes))
        if len(names) < 2:
            message = f"Column {quoted(heading)} of {shard.name} does not hold a probability for each class."
            raise InputError(
                "table.columns",
                message,
                'For one score use columns.score; for a column a class, a pattern such as "p_{class}".',
            )
        return Computed(f"{heading}[…]", pl.Array(pl.Float64, len(names)), members, classes=names)

    def scattered(keys: pl.Expr, numbers: pl.Expr, classes: list[str]) -> Computed:
        pairs = pl.struct(
            keys=keys.cast(pl.List(pl.String)), numbers=numbers.cast(pl.List(pl.Float64), strict=False)
        )
        return array(
            pairs.map_batches(
                partial(_scatter, classes), pl.Array(pl.Float64, max(len(classes), 1)), is_elementwise=True
            ),
            classes,
        )

    parts = dtype.to_schema() if isinstance(dtype, pl.Struct) else {}
    if {"type", "values"} <= parts.keys():
        numbers, size = (
            values.struct.field("values"),
            values.struct.field("size").cast(pl.Int64) if "size" in parts else None,
        )
        keys = pl.int_ranges(numbers.list.len())
        if "indices" in parts:
            keys = (
                pl.when(values.struct.field("type") == 0)
                .then(values.struct.field("indices").cast(pl.List(pl.Int64)))
                .otherwise(keys)
            )
        return scattered(
            keys,
            numbers,
            list(map(str, range(cast("int", sampled(pl.coalesce(size, numbers.list.len())).max() or 0)))),
        )
    if len(parts) > 1 and (
        lists := {name: part.inner for name, part in parts.items() if isinstance(part, pl.List)}
    ):
        # A list of names beside a list of scores.
        names = max(lists, key=lambda name: (lists[name] == pl.String, "name" in name.lower()))
        keys, numbers = (
            values.struct.field(names),
            values.struct.field(max(lists, key=lambda n: lists[n].is_float())),
        )
        return scattered(
            keys, numbers, sorted(map(str, sampled(keys.explode().unique(), None)), key=natural_order)
        )
    if parts:
        classes = sorted(parts, key=natural_order)
        return array(
            pl.concat_arr(
                [values.struct.field(name).cast(pl.Float64, strict=False).fill_null(0) for name in classes]
            ),
            classes,
        )
    if isinstance(dtype, pl.Array):
        return array(values.cast(pl.Array(pl.Float64, dtype.size), strict=False), range(dtype.size))
    if not isinstance(dtype, pl.List):
        return array(values, ())
    if not dtype.inner.is_nested():
        length = cast("int", sampled(values.list.len()).max() or 0)
        numbers = pl.when(values.list.len() == length).then(values.cast(pl.List(pl.Float64), strict=False))
        is_ranked = (numbers == numbers.list.sort(descending=True)).all() & (numbers.list.first().n_unique() > 20)
        if length > 2 and sampled(is_ranked).all() and sampled(is_ranked, None).all():
            message = (
                f"Column {quoted(heading)} of {shard.name} is sorted on every row, so its places are not classes."
            )
            raise InputError("table.columns", message, "Give the column that holds the names beside the scores.")
        return array(numbers.list.to_array(max(length, 1)), range(length))
    key, number = _members_of_a_pair(cast("pl.DataType", dtype.inner))
    keys = values.list.eval(key.cast(pl.String))
    # A list of the likeliest few names other classes on each row.
    classes = sorted(sampled(keys.explode().unique(), None), key=natural_order)
    return scattered(keys, values.list.eval(number), classes)


def _members_of_a_pair(pair: pl.DataType) -> tuple[pl.Expr, pl.Expr]:
    if not isinstance(pair, pl.Struct):
        return pl.element().list.first(), pl.element().list.last()
    number = max(pair.fields, key=lambda part: part.dtype.is_float())
    name = max(
        (part for part in pair.fields if part is not number),
        key=lambda part: part.dtype == pl.String,
        default=number,
    )
    return pl.element().struct.field(name.name), pl.element().struct.field(number.name)


def _scatter(classes: list[str], pairs: pl.Series) -> pl.Series:
    keys, numbers = pairs.struct.field("keys"), pairs.struct.field("numbers")
    rows, matrix = (
        np.repeat(np.arange(len(pairs)), numbers.list.len().fill_null(0).to_numpy()),
        np.zeros((len(pairs), len(classes))),
    )
    members = [side.explode(empty_as_null=False, keep_nulls=False) for side in (keys, numbers)]
    places = members[0].cast(pl.Enum(classes), strict=False).to_physical()
    matrix[rows, places.fill_null(0).to_numpy()] = np.where(places.is_null(), np.nan, members[1].to_numpy())
    matrix[numbers.is_null().to_numpy()] = np.nan
    return pl.Series(matrix)


def those_that_sum_to_one(candidates: list[int], shard: Shard, *, must_sum: bool) -> list[int]:
    """A pattern such as `p{class}` also catches `petal`. Where no choice of columns sums to 1, all are kept."""
    if not 2 < len(candidates) <= 200 or not shard.rows:
        return candidates
    plain_columns = [index for index in candidates if not shard.types[index].is_nested()]
    numbers = shard.sample(plain_columns).select(as_number(shard, index) for index in plain_columns).to_numpy()
    numbers = numbers[np.isfinite(numbers).sum(axis=1) >= 2]
    fits = ((numbers >= -0.01) & (numbers <= 1.01)).all(axis=0) & ~(numbers == 1).all(axis=0)
    if fits.sum() < 2 or not must_sum or not len(numbers):
        return candidates
    shares = np.linalg.lstsq(numbers[:, fits], np.ones(len(numbers)))[0]
    without_features = fits.copy()
    without_features[fits] = (shares > 0.5) | ~numbers[:, fits].any(axis=0)
    for chosen in (fits, without_features):
        if (abs(numbers[:, chosen].sum(axis=1) - 1) <= 0.005 * chosen.sum() + 1e-6).all():
            return [index for index, is_chosen in zip(plain_columns, chosen, strict=True) if is_chosen]
    return candidates
