"""JSON Lines, JSON arrays, and the other shapes in which a table is saved as JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from tailcheck.schemas.errors import InputError
from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.head import estimated_rows, open_bytes, read_text
from tailcheck.sources.formats.shard import (
    POSITION,
    READ_ERRORS,
    Hints,
    Prepare,
    Reader,
    Shard,
    after,
    in_memory,
    numerals_in,
)
from tailcheck.sources.formats.streaming import stream
from tailcheck.sources.spelling import python_column, texts

_SPACE = re.compile(r"[\s\ufeff]*")
# Columns that are used if they are there, so that overlooking one would change the result.
_OPTIONAL = {"id": "ids.unique", "split": "values.valid"}


@dataclass(frozen=True)
class JsonLines(Reader):
    """The header holds the keys of the first lines."""

    is_text = True

    def batches(self, shards: Sequence[Shard], prepare: Prepare, size: int) -> Iterator[pl.DataFrame]:
        """From the first batch that polars cannot parse, such as one with NaN, Python's parser gives the rest."""
        absent = [name for name in _OPTIONAL if name not in map(str.lower, self.header)]
        late = {case(name): pl.String() for name in absent for case in (str.lower, str.title, str.upper)}
        schema, read = dict(zip(self.header, self.types, strict=True)) | late, 0

        def parsed(rows: pl.LazyFrame) -> Iterator[pl.DataFrame]:
            columns = (pl.nth(index).alias(f"#{index}") for index in range(len(self.header)))
            found = pl.coalesce(
                pl.lit(None, pl.String), *(pl.when(pl.col(key).is_not_null()).then(pl.lit(key)) for key in late)
            )
            for batch in stream(
                prepare(rows.select(*columns, found.alias("!late")).with_row_index(POSITION, 1)), size
            ):
                for key in batch["!late"].drop_nulls().head(1):
                    message = f'In {shards[0].name}, the first rows have no "{key}" and later ones do.'
                    raise InputError(
                        _OPTIONAL[key.lower()],
                        message,
                        f"Give every row one, or set columns.{key.lower()} = false.",
                    )
                yield batch.drop("!late")

        with suppress(*READ_ERRORS):
            # scan_ndjson always expands patterns.
            for batch in parsed(
                pl.scan_ndjson([re.sub(r"[*?[]", r"[\g<0>]", s.path) for s in shards], schema=schema)
            ):
                read += batch.height
                yield batch
            return
        records = [row for shard in shards for row in _parse(shard.name, read_text(shard.name, shard.path)[0])]
        columns = [python_column(key, [row.get(key) for row in records]) for key in schema]
        frame = pl.DataFrame(
            [part if part.dtype.is_nested() else texts(part).alias(part.name) for part in columns]
        )
        yield from after(read, parsed(frame.lazy().cast(pl.Schema(schema))))


def open_json(name: str, path: str, head: str, hints: Hints) -> Shard | None:
    """None for what only Python's parser can read, such as NaN or an object of columns."""
    try:
        if head.lstrip().startswith("["):
            with open_bytes(path) as content:
                return in_memory(name, pl.read_json(content.read(), infer_schema_length=None))
        records = [json.loads(line) for line in head.split("\n") if line.strip()]
    except (ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    if len(records) < 2 or not all(isinstance(record, dict) for record in records):
        return None
    header = tuple(dict.fromkeys(key for record in records for key in record))
    if not hints.suffices(header) and "split" in map(str.lower, header):
        # Training rows may come first, and have no prediction.
        return None
    lists = {key for record in records for key, value in record.items() if isinstance(value, list)}
    # Whatever is nested more deeply stays JSON text, for a path or an expression to look into.
    lists -= {
        key
        for record in records
        for key in lists
        if isinstance(record.get(key), list) and any(isinstance(m, dict | list) for m in record[key])
    }
    types = tuple(pl.List(pl.String) if key in lists else pl.String() for key in header)
    numerals = numerals_in([[record.get(key) for key in header] for record in records[:50]])
    return Shard(name, path, JsonLines(header, types), estimated_rows(path, head), numerals=numerals)


def open_parsed_json(name: str, text: str) -> Shard:
    records = _parse(name, text)
    keys = dict.fromkeys(key for record in records for key in record)
    return in_memory(name, pl.DataFrame([python_column(key, [row.get(key) for row in records]) for key in keys]))


def _parse(name: str, text: str) -> list[dict[str, Any]]:
    try:
        documents = list(_documents(text))
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON on line {error.lineno}, column {error.colno}: {error.msg}"
        raise unreadable(name, cause, "If the file is truncated, export it again.") from None
    is_lines = re.search(r"\.(jsonl|ndjson)(\.gz)?$", name) and isinstance(documents[0], dict)
    records = _records(documents[0]) if len(documents) == 1 and not is_lines else documents
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise unreadable(
            name, "is JSON but not a table", "Write one object for each row, in an array or one a line."
        )
    return records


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
