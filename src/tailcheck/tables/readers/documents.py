"""JSON Lines, JSON arrays, and the other shapes in which a table is saved as JSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from tailcheck.tables.files import unreadable
from tailcheck.tables.readers.base import (
    POSITION,
    Hints,
    Prepare,
    Reader,
    Shard,
    UntidyError,
    in_memory,
    numerals_in,
    python_column,
)
from tailcheck.tables.readers.streaming import stream
from tailcheck.tables.readers.text import estimated_rows, open_bytes, open_text

_SPACE = re.compile(r"[\s\ufeff]*")
# Columns that are used if they are there, so that overlooking one would change the result.
_OPTIONAL = [case(name) for name in ("id", "split") for case in (str.lower, str.title, str.upper)]


@dataclass(frozen=True)
class JsonLines(Reader):
    """The header holds the keys of the first lines. One that matters and turns up later needs the slow reader."""

    can_be_untidy = True

    def batches(self, paths: list[str], prepare: Prepare, size: int, numbered: bool) -> Iterator[pl.DataFrame]:
        late = [name for name in _OPTIONAL if name.lower() not in map(str.lower, self.header)]
        schema = dict(zip(self.header, self.types, strict=True)) | dict.fromkeys(late, pl.String())
        # scan_ndjson always expands patterns.
        rows = pl.scan_ndjson([re.sub(r"[*?[]", r"[\g<0>]", path) for path in paths], schema=schema)
        columns = (pl.nth(index).alias(f"c{index}") for index in range(len(self.header)))
        rows = rows.select(
            *columns, _late=pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in late))
        )
        for batch in stream(prepare(rows.with_row_index(POSITION, 1) if numbered else rows), size):
            if batch["_late"].any():
                raise UntidyError(paths)
            yield batch.drop("_late")


def open_json(name: str, path: str, head: str, hints: Hints) -> Shard:
    """Raises UntidyError for what only Python's parser can read, such as NaN or an object of columns."""
    try:
        if head.lstrip().startswith("["):
            with open_bytes(path) as content:
                return in_memory(name, pl.read_json(content.read(), infer_schema_length=None))
        records = [json.loads(line) for line in head.split("\n") if line.strip()]
    except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise UntidyError([path]) from None
    if len(records) < 2 or not all(isinstance(record, dict) for record in records):
        raise UntidyError([path])
    header = tuple(dict.fromkeys(key for record in records for key in record))
    if not hints.suffices(header) and "split" in map(str.lower, header):
        # Training rows may come first, and have no prediction.
        raise UntidyError([path])
    lists = {key for record in records for key, value in record.items() if isinstance(value, list)}
    types = tuple(pl.List(pl.String) if key in lists else pl.String() for key in header)
    numerals = numerals_in([[record.get(key) for key in header] for record in records[:50]])
    return Shard(name, path, JsonLines(header, types), estimated_rows(path, head), numerals=numerals)


def open_untidy_json(name: str, path: str, encoding: str) -> Shard:
    with open_text(path, encoding) as text:
        try:
            documents = list(_documents(text.read()))
        except json.JSONDecodeError as error:
            cause = f"is not valid JSON on line {error.lineno}, column {error.colno}: {error.msg}"
            raise unreadable(name, cause, "If the file is truncated, export it again.") from None
    is_lines = re.search(r"\.(jsonl|ndjson)(\.gz)?$", name) and isinstance(documents[0], dict)
    records = _records(documents[0]) if len(documents) == 1 and not is_lines else documents
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise unreadable(
            name, "is JSON but not a table", "Write one object for each row, in an array or one a line."
        )
    keys = dict.fromkeys(key for record in records for key in record)
    return in_memory(name, pl.DataFrame([python_column(key, [row.get(key) for row in records]) for key in keys]))


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        document, end = decoder.raw_decode(text, start)
        yield document


def _records(document: Any) -> Any:
    """Rows from an array, from an object that wraps one, or from an object of columns as pandas writes."""
    if not isinstance(document, dict):
        return document
    parts = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names, rows = document["columns"], document["data"]
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    if (
        len(tables := [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)])
        == 1
    ):
        return tables[0]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return [{key: part[index] for key, part in document.items()} for index in parts[0]]
    return None
