"""A SQL query as a table. Where counts are enough, the database does the counting."""

import datetime
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from tailcheck.schemas.errors import UnavailableError, config_error
from tailcheck.sources.extras import require
from tailcheck.sources.files import unreadable
from tailcheck.sources.formats.columnar import Arrow, open_columnar
from tailcheck.sources.formats.shard import DAY, Shard, in_memory
from tailcheck.sources.remote import scrubbed, with_environment
from tailcheck.sources.spelling import python_column
from tailcheck.sources.workspace import Workspace
from tailcheck.text.secrets import masked

# Byte-for-byte comparison. A database that is not here may fold case in a GROUP BY, so its rows are fetched.
_EXACT = {"postgresql": 'CAST({} AS TEXT) COLLATE "C"', "sqlite": "{} COLLATE BINARY"}
# Ids of these characters are spelled as they stand, so a database compares them as tailcheck does.
_PLAIN_ID = {"postgresql": "{} ~ '^[A-Za-z0-9_-]+$'", "sqlite": "{0} <> '' AND {0} NOT GLOB '*[^A-Za-z0-9_-]*'"}
# PostgreSQL's bytea, json and jsonb, which cannot be grouped; and its integers and uuid, which are always plain.
_NOT_TEXT, _ALWAYS_PLAIN = (17, 114, 3802), (20, 21, 23, 2950)
_ROWS_PER_FETCH = 200_000
# SQLSTATE classes that mean an outage: connection, rollback, resources, operator intervention.
_OUTAGES = ("08", "40", "53", "57")


def limited(dialect: Any, rows: int) -> str:
    """A query for the first rows of `{table}`. Not every database has LIMIT."""
    import sqlalchemy

    query: Any = sqlalchemy.select(sqlalchemy.text("*")).select_from(sqlalchemy.text("{table}")).limit(rows)
    return str(query.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))


def _allow_infinite_times(connection: Any) -> None:
    """Python has no date for PostgreSQL's 'infinity', which is often in a column that nothing uses."""
    from psycopg.adapt import Loader

    adapters = connection.adapters
    strict = {
        (oid := adapters.types[kind].oid): adapters.get_loader(oid, 0)
        for kind in ("date", "timestamp", "timestamptz")
    }

    class Lenient(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            self.strict = strict[oid](oid, context)

        def load(self, data: Any) -> Any:
            return bytes(data).decode() if bytes(data).endswith(b"infinity") else self.strict.load(data)

    for oid in strict:
        adapters.register_loader(oid, Lenient)


class Database:
    """One read-only transaction, so that the counts, the id check and the rows all see the same data."""

    def __init__(self, url: str, by_day: Mapping[datetime.date, str], workspace: Workspace) -> None:
        require("sqlalchemy", "sql", "A SQL source")
        self.name = f"the query on {masked(url)}"
        self._url, self._workspace = url, workspace
        queries = [re.sub(r";[;\s]*(--[^\n']*+\s*+)*+$", "", query).strip() for query in by_day.values()]
        self.address = url, *(" ".join(query.split()) for query in queries)
        self._parts = [f"(\n{query}\n) part" for query in queries]
        dated = zip(by_day, self._parts, strict=True)
        union = " UNION ALL ".join(f"SELECT part.*, '{day}' AS \"{DAY}\" FROM {part}" for day, part in dated)
        self._from = self._parts[0] if len(queries) == 1 else f"({union}) parts"
        with self._answering():
            self._connection = self._connect()
            first = self._first_rows(self._from, 100)
            self._header, self._type_codes = (
                tuple(first.keys()),
                [column[1] for column in first.cursor.description],
            )
            if self._connection.dialect.name == "sqlite":
                # SQLite renames a second `prediction` to `prediction:1`, which would hide that there are two.
                plain = [re.sub(r":\d+$", "", name) for name in self._header]
                self._header = tuple(
                    p if p in self._header else n for p, n in zip(plain, self._header, strict=True)
                )
            self.sample = self._shard(first.fetchall(), self._header)

    def keep(self, index: int, condition: str) -> None:
        """From now on, only the rows where a column is null or meets the condition, which calls it `{0}`."""
        where = f"({condition}) OR {{0}} IS NULL".format(self._quoted(index))
        self._from = f"(SELECT * FROM {self._from} WHERE {where}) kept"

    def can_count(self, columns: Collection[int]) -> bool:
        return self._connection.dialect.name in _EXACT and all(
            self._type_codes[at] not in _NOT_TEXT for at in columns
        )

    def empty_parts(self) -> list[int]:
        with self._answering():
            return [at for at, part in enumerate(self._parts) if not self._first_rows(part, 1).all()]

    def rows(self) -> list[Shard]:
        return self._fetch(f"SELECT * FROM {self._from}", self._header)

    def counts(self, columns: Collection[int]) -> list[Shard]:
        """The distinct values of these columns, the others null, and the number of rows in a last column."""
        # The values travel in their own types, so that they are spelled as fetched rows are.
        names = {index: self._quoted(index) for index in columns}
        selected = ", ".join(names.get(index, "NULL") for index in range(len(self._header)))
        exact = _EXACT[self._connection.dialect.name]
        keys = [key for at, name in names.items() for key in (name, exact.format(name))[: 2 - self._is_plain(at)]]
        sql = f"SELECT {selected}, COUNT(*) FROM {self._from} GROUP BY {', '.join(keys)}"
        return self._fetch(sql, (*self._header, ""))

    def _fetch(self, sql: str, header: tuple[str, ...]) -> list[Shard]:
        with self._answering():
            parts = self._run(sql).partitions(_ROWS_PER_FETCH)
            return [self._shard(part, header) for part in parts] or [self._shard([], header)]

    def has_plain_unique_ids(self, index: int) -> bool:
        """If not, the rows are fetched, and their ids are judged as a file's are."""
        dialect, key = self._connection.dialect.name, self._quoted(index)
        if not self._is_plain(index):
            text = _EXACT[dialect].format(f"CAST({key} AS TEXT)")
            key = f"CASE WHEN {_PLAIN_ID[dialect].format(text)} AND {text} <> 'NaN' THEN {text} END"
        with self._answering():
            return not self._run(f"SELECT COUNT(*) - COUNT(DISTINCT {key}) FROM {self._from}").scalar()

    def _is_plain(self, index: int) -> bool:
        return self._type_codes[index] in _ALWAYS_PLAIN

    def _quoted(self, index: int) -> str:
        name = self._connection.dialect.identifier_preparer.quote_identifier(self._header[index])
        return str(name).replace("%%", "%")

    def _shard(self, rows: Sequence[Sequence[Any]], header: tuple[str, ...]) -> Shard:
        frame = pl.DataFrame([python_column(f"#{i}", [row[i] for row in rows]) for i in range(len(header))])
        shard = in_memory(self.name, frame)
        if len(rows) >= _ROWS_PER_FETCH:
            frame.write_ipc(path := self._workspace.new_file())
            shard = open_columnar(Arrow, self.name, str(path))
        return replace(shard, reader=replace(shard.reader, header=header), private=True)

    def _first_rows(self, table: str, rows: int) -> Any:
        return self._run(limited(self._connection.dialect, rows).replace("{table}", table))

    def _run(self, sql: str) -> Any:
        return self._connection.exec_driver_sql(
            sql, execution_options={"no_parameters": True, "stream_results": True}
        )

    def _connect(self) -> Any:
        import sqlalchemy

        url = sqlalchemy.make_url(re.sub("^postgres://", "postgresql://", with_environment(self._url)))
        backend, arguments = url.get_backend_name(), dict[str, Any]()
        if url.drivername == "postgresql":
            require("psycopg", "sql", "PostgreSQL")
        is_file = backend == "sqlite" or (backend == "duckdb" and ":" not in (url.database or ":"))
        if is_file and not Path(url.database or "").is_file():
            raise unreadable(masked(self._url), "does not exist", "Check the path.")
        if backend == "sqlite":
            url = url.set(database=f"file:{quote(url.database or '')}", query={"mode": "ro", "uri": "true"})
            arguments = {"check_same_thread": False}
        elif backend == "postgresql" and "connect_timeout" not in url.query:
            arguments = {"connect_timeout": 10}
        try:
            connection = sqlalchemy.create_engine(
                url, connect_args=arguments, poolclass=sqlalchemy.NullPool
            ).connect()
        except sqlalchemy.exc.DBAPIError as error:
            cause = scrubbed(error.orig or error, self._url)
            if "does not exist" in cause:
                raise unreadable(masked(self._url), f"cannot be opened: {cause}", "Check the URL.") from None
            raise UnavailableError(f"{masked(self._url)} did not answer: {cause}.") from None
        self._workspace.enter_context(connection)
        if connection.dialect.driver == "psycopg":
            _allow_infinite_times(connection.connection.driver_connection)
        if backend == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            # A cursor is otherwise planned to give its first rows soon, not all of them.
            connection.exec_driver_sql("SET LOCAL cursor_tuple_fraction = 1")
        elif backend == "sqlite":
            connection.exec_driver_sql("BEGIN")
        return connection

    @contextmanager
    def _answering(self) -> Iterator[None]:
        import sqlalchemy

        try:
            yield
        except sqlalchemy.exc.DBAPIError as error:
            cause = scrubbed(error.orig or error, self._url)
            if (
                error.connection_invalidated
                or "is locked" in cause
                or str(getattr(error.orig, "sqlstate", "")).startswith(_OUTAGES)
            ):
                raise UnavailableError(f"{masked(self._url)} did not answer: {cause}.") from None
            raise unreadable(self.name, f"failed: {cause}", "Correct the query.") from None
        except (sqlalchemy.exc.ArgumentError, ImportError, ValueError) as error:
            remedy = "Write a SQLAlchemy URL, such as postgresql://user@host/database, and install its driver."
            raise config_error(
                f"{masked(self._url)} cannot be opened: {scrubbed(error, self._url)}.", remedy
            ) from None
