"""NumPy's .npy and .npz. Nothing is ever unpickled."""

import zipfile
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.shard import Shard, in_memory
from tailcheck.text.wording import listed


def is_archive_of_arrays(path: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(member.endswith(".npy") for member in archive.namelist())


def open_arrays(name: str, path: str) -> Shard:
    try:
        loaded = np.load(path, allow_pickle=False)
        arrays = (
            {key: array for key, array in loaded.items() if array.ndim}
            if isinstance(loaded, Mapping)
            else {"": loaded}
        )
    except (ValueError, zipfile.BadZipFile) as error:
        remedy = "If it holds Python objects, save them as text or numbers, as with array.astype(str)."
        raise unreadable(name, f"cannot be read: {error}", remedy) from None
    columns = [pair for key, array in arrays.items() for pair in _columns(name, key, array)]
    if len({len(values) for _, values in columns}) != 1:
        sizes = listed([f"{key} has {len(values):,}" for key, values in columns])
        raise unreadable(
            name, f"holds arrays of different lengths: {sizes}", "Save only those with one entry a row."
        )
    shard = in_memory(name, pl.DataFrame([pl.Series(str(at), values) for at, (_, values) in enumerate(columns)]))
    return replace(shard, reader=replace(shard.reader, header=tuple(key for key, _ in columns)))


def _columns(name: str, key: str, array: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """A matrix is a column of lists in an archive, and on its own a table with no header."""
    if array.dtype.names:
        return [pair for part in array.dtype.names for pair in _columns(name, part, array[part])]
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufUSM":
        raise unreadable(
            name, f"holds an array of {array.dtype} in {array.ndim} dimensions", "Save one value or vector a row."
        )
    array = array.astype(str if array.dtype.kind == "S" else array.dtype.newbyteorder("="), copy=False)
    return (
        [(key, values) for values in array.T]
        if array.ndim == 2 and (not key or array.shape[1] == 1)
        else [(key, array)]
    )
