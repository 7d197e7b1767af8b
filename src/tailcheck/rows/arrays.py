"""Python objects as tables: lists, NumPy arrays, and pandas or polars data."""

import sys
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from tailcheck.schemas.errors import InputError
from tailcheck.sources.source import Frame
from tailcheck.sources.spelling import python_column, texts


@dataclass(frozen=True)
class Arrays:
    """The arguments of `tailcheck.score(y_true, y_pred)`."""

    labels: Any
    predictions: Any
    weights: Any
    probabilities: Any
    classes: Sequence[str] | None

    def as_table(self) -> tuple[pl.DataFrame, dict[str, Any]]:
        """The table, and the config keys that describe it."""
        given = {
            "label": self.labels,
            "prediction": self.predictions,
            "weight": self.weights,
            "probabilities": self.probabilities,
        }
        if self.predictions is None and self.probabilities is None:
            remedy = 'For a table, set overrides={"columns.weight": …}.'
            raise InputError("table.columns", "sample_weight is for two sequences.", remedy)
        parts = {
            name: _as_columns(name, values, self.classes) for name, values in given.items() if values is not None
        }
        if "prediction" in parts:
            parts["label"], parts["prediction"] = self._alike(parts["label"], parts["prediction"])
        settings: dict[str, Any] = {
            f"columns.{name}": name if len(part) == 1 else f"{name}:{{class}}" for name, part in parts.items()
        }
        if len(parts.get("probabilities", ())) == 1 and parts["label"][0].dtype != pl.List:
            positive = self.classes[-1] if self.classes else _last_class(parts["label"][0])
            settings["columns.score"] = {"column": settings.pop("columns.probabilities"), "positive": positive}
        return side_by_side([column for part in parts.values() for column in part]), settings

    def _alike(self, *sides: list[pl.Series]) -> list[list[pl.Series]]:
        """The labels and the predictions, once they are known to be the same kind of thing."""
        firsts = [side[0] for side in sides]
        sets = [first.dtype == pl.List for first in firsts]
        if (len(sides[0]) == 1) != (len(sides[1]) == 1) and not any(sets):
            remedy = "Pass a matrix of probabilities as probabilities=."
            raise InputError("table.columns", "Only one of the labels and the predictions is a matrix.", remedy)
        if all(sets) and isinstance(self.labels, list) and hasattr(self.labels[0], "ndim"):
            sizes = [first.list.len() for first in firsts]
            if sizes[0].equals(sizes[1]) and sizes[0][0] > 1 and sizes[0][:-1].n_unique() <= 1:
                remedy = "Concatenate them or, if each is one row's labels, pass Python sets."
                raise InputError("table.columns", "The labels and the predictions look like batches.", remedy)
        if any(first.dtype.is_numeric() for first in firsts):
            # As in `score(y, probability > 0.5)`.
            return [[part.cast(pl.Int8) if part.dtype == pl.Boolean else part for part in side] for side in sides]
        return list(sides)


def _last_class(labels: pl.Series) -> Any:
    # An Enum would sort in the order of its declaration.
    ordered = (labels if labels.dtype.is_numeric() else texts(labels)).drop_nulls().sort()
    return texts(ordered.tail(1)).first()


def _is_pandas(value: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], kind))


def as_frame(table: Any) -> Frame:
    if isinstance(table, Frame):
        return table
    table = table.read_all() if hasattr(type(table), "read_all") else table
    if _is_pandas(table, "DataFrame"):
        levels = [name for name in table.index.names if name is not None and name not in table.columns]
        table = table.reset_index(levels) if levels else table
    elif names := getattr(table, "column_names", None) or getattr(getattr(table, "dtype", None), "names", None):
        table = {name: table[name] for name in names}
    elif isinstance(table, list | tuple) and table and all(isinstance(row, Mapping) for row in table):
        table = {key: [row.get(key) for row in table] for key in dict.fromkeys(chain.from_iterable(table))}
    elif not isinstance(table, Mapping):
        raise InputError(
            "table.readable", f"A {type(table).__name__} is not a table.", "Give a path or a data frame."
        )
    return side_by_side([_column(str(name), values) for name, values in table.items()])


def side_by_side(columns: Sequence[pl.Series]) -> pl.DataFrame:
    lengths = {len(column): column.name for column in reversed(columns)}
    if len(lengths) > 1:
        sizes = " and ".join(f"{name} has {length:,}" for length, name in reversed(lengths.items()))
        raise InputError("ids.matched", f"The columns differ in length: {sizes}.", "Give one value for each row.")
    if len({column.name for column in columns}) < len(columns):
        raise InputError("table.columns", "Two columns of the table have the same name.", "Rename one.")
    return pl.DataFrame(columns)


def _as_columns(name: str, values: Any, classes: Sequence[Any] | None = None) -> list[pl.Series]:
    """One column called `name` or, for a matrix, one called `name:class` for each class."""
    values = as_frame(values) if hasattr(values, "column_names") else values
    if _is_pandas(values, "DataFrame") or isinstance(values, pl.DataFrame):
        headings = [str(heading) for heading in values.columns]
        # Columns that are named after the classes go by name, in whatever order.
        classes, values = headings if not classes or set(headings) == set(classes) else classes, values.to_numpy()
    matrix = values.toarray() if hasattr(values, "toarray") else _as_matrix(name, values)
    if matrix is None or matrix.shape[1] == 1:
        return [_column(name, values if matrix is None else matrix[:, 0])]
    classes = range(matrix.shape[1]) if classes is None else classes
    if len(classes) != matrix.shape[1]:
        message = f"{name} has {matrix.shape[1]} columns, and {len(classes)} classes are named."
        raise InputError("table.columns", message, "Name one class for each column.")
    return [
        _column(f"{name}:{label}", column)
        for label, column in zip(classes, np.ascontiguousarray(matrix.T), strict=True)
    ]


def _as_matrix(name: str, values: Any) -> np.ndarray | None:
    if getattr(values, "ndim", 1) > 2:
        raise InputError(
            "table.columns", f"{name} has {values.ndim} dimensions.", "Flatten it to one value a row."
        )
    if getattr(values, "ndim", 1) == 2:
        return np.asarray(values)
    is_grid = isinstance(values, list | tuple) and values and isinstance(values[0], list | tuple | np.ndarray)
    if (
        not is_grid
        or len({len(row) if hasattr(row, "__len__") else None for row in values}) > 1
        or len(values[0]) < 2
    ):
        return None
    # As in scikit-learn, even rows of 0 and 1 are indicators. Other rows are sets of labels.
    grid = np.asarray(values)
    return grid if name == "probabilities" or (grid.dtype.kind in "biuf" and np.isin(grid, (0, 1)).all()) else None


def _column(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "__arrow_c_stream__") and not _is_pandas(values, "Series"):
        return pl.Series(name, values)
    if hasattr(values, "filled"):  # A masked array, whose hidden values are missing.
        return python_column(name, values.tolist())
    if isinstance(getattr(values, "dtype", None), np.dtype) or hasattr(values, "detach"):
        values = np.asarray(values)
        if values.dtype.kind in "biuf":
            return pl.Series(name, values)
    elif hasattr(values, "factorize") and values.dtype.kind in "biufOU":
        try:
            codes, distinct = values.factorize()
            return python_column(name, [*distinct.tolist(), None]).gather(codes % (len(distinct) + 1))
        except (TypeError, NotImplementedError):  # Lists cannot be factorized.
            pass
    if isinstance(values, str | bytes | Set | Mapping) or not hasattr(values, "__iter__"):
        raise InputError(
            "table.columns", f"{name} is a {type(values).__name__}.", "Give one value for each row, in order."
        )
    return python_column(name, values.tolist() if hasattr(values, "tolist") else list(values))
