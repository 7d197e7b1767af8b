"""Parquet, Arrow and Delta, which carry their own types."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tailcheck.sources.extras import require
from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.shard import Reader, Shard, in_memory, without_extension_types
from tailcheck.sources.remote import is_url

# Without this, polars panics at any column whose time zone is an offset such as +05:30, used or not.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


@dataclass(frozen=True)
class Parquet(Reader):
    slices_cheaply = True

    def scan(self, paths: list[str]) -> pl.LazyFrame:
        return pl.scan_parquet(paths, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class Arrow(Reader):
    def scan(self, paths: list[str]) -> pl.LazyFrame:
        return pl.scan_ipc(paths, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class Delta(Reader):
    def scan(self, paths: list[str]) -> pl.LazyFrame:
        require("deltalake", "delta", "A Delta table")
        # Unlike the other S3 clients, deltalake needs telling twice that an endpoint is plain HTTP.
        is_plain = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
        options = {"allow_http": "true"} if is_plain and is_url(paths[0]) else None
        return pl.concat([pl.scan_delta(path, storage_options=options) for path in paths])


def open_arrow_stream(name: str, path: str) -> Shard:
    content = Path(path).read_bytes()
    # A stream whose writer died between two batches is otherwise valid.
    if not content.endswith(_END_OF_STREAM):
        raise unreadable(
            name, "looks truncated: the Arrow stream has no end", "Export it again, and close the writer."
        )
    return in_memory(name, pl.read_ipc_stream(content))


def open_columnar(kind: type[Reader], name: str, path: str) -> Shard:
    rows = kind((), ()).scan([path])
    schema = without_extension_types(rows).collect_schema()
    return Shard(name, path, kind(tuple(schema), tuple(schema.dtypes())), rows.select(pl.len()).collect().item())
