"""A table's shards, and what identifies it."""

import datetime
import os
import stat
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from tailcheck.schemas.config import Config, Location, Query, duration
from tailcheck.schemas.conflicts import is_dated
from tailcheck.schemas.result import Input
from tailcheck.sources.database import Database
from tailcheck.sources.files import File, digest, find_files, shown, unreadable
from tailcheck.sources.formats.detect import open_file
from tailcheck.sources.formats.shard import DAY, Hints, Shard, in_memory
from tailcheck.sources.parts import confirm_headless, confirm_whole, is_empty_partition
from tailcheck.sources.remote import is_url
from tailcheck.sources.workspace import Workspace
from tailcheck.text.secrets import masked
from tailcheck.text.wording import listed

Frame = pl.DataFrame | pl.LazyFrame
IN_MEMORY = "the table in memory"
STANDARD_INPUT = "standard input"


@dataclass(frozen=True)
class Source:
    """For a database, `shards` holds only a sample until its rows or counts are asked for."""

    name: str
    shards: list[Shard]
    patterns: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    database: Database | None = None
    # Of the newest file that has rows, on the last day: an empty part or a rewritten past day makes nothing fresh.
    written: float | None = None

    def identity(self, *, with_digest: bool) -> Input:
        return Input(
            location=self.name,
            files=len(self.files),
            bytes=sum(file.size for file in self.files),
            modified=datetime.datetime.fromtimestamp(self.written, datetime.UTC) if self.written else None,
            digest=digest(self.files) if with_digest and self.files else None,
        )

    @property
    def address(self) -> tuple[str, ...]:
        """The same for every way of naming the same files or query, and empty for a table in memory."""
        if self.database:
            return self.database.address
        return tuple(
            sorted(file.path if is_url(file.path) else os.path.realpath(file.path) for file in self.files)
        )

    def confirm_unchanged(self) -> None:
        now = [file for pattern in self.patterns for file in find_files(pattern)]
        if changed := sorted({file.name for file in set(now) ^ set(self.files)}):
            remedy = "Run again when the writer has finished; have it write elsewhere and then rename."
            raise unreadable(listed(changed), "changed while it was being read", remedy)


def days_to(date: datetime.date, config: Config) -> list[datetime.date]:
    """The days of `data.window`, oldest first."""
    return [date - datetime.timedelta(back) for back in reversed(range(duration(config.data.window or "1d").days))]


def on_day(text: str, day: datetime.date) -> str:
    return text.replace("{date}", day.isoformat())


def open_source(
    place: Location | Frame, days: Sequence[datetime.date], hints: Hints, workspace: Workspace
) -> Source:
    """`days` fill `{date}`, oldest first; a location without it is read once."""
    if isinstance(place, Frame):
        return Source(IN_MEMORY, [in_memory(IN_MEMORY, place)])
    days = days if is_dated(place) else days[-1:]
    if isinstance(place, Query):
        return _open_query(place, days, workspace)
    if place == "-" or (not is_url(place) and Path(place).parent.is_dir() and _is_pipe(place)):
        name, copy = STANDARD_INPUT if place == "-" else place, workspace.spooled(place)
        return Source(name, [replace(open_file(File(str(copy), 0, None), name, hints, workspace), private=True)])
    return _open_files(place, days, hints, workspace)


def _is_pipe(path: str) -> bool:
    try:
        return stat.S_ISFIFO(Path(path).stat().st_mode)
    except OSError:
        return False


def _open_files(place: str, days: Sequence[datetime.date], hints: Hints, workspace: Workspace) -> Source:
    patterns = [on_day(place, day) for day in days]
    name = shown(patterns[0] if len(days) == 1 else place)
    by_day = [find_files(pattern) for pattern in patterns]
    if len(days) == 1 and not by_day[0]:
        raise unreadable(name, "does not exist or matches no file", "Check the path, and that the export has run.")
    for found in by_day:
        confirm_whole(found)
    files = [file for found in by_day for file in found]
    day_of = {file: day for day, found in zip(days, by_day, strict=True) for file in found}
    filled = [file for file in files if not is_empty_partition(file)]
    with ThreadPoolExecutor(8 if is_url(place) else 1) as pool:
        shards = list(pool.map(lambda file: open_file(file, file.name, hints, workspace), filled))
    for empty in set(files) - set(filled):
        confirm_headless(empty, shards)
    rows = {file: shard.rows for file, shard in zip(filled, shards, strict=True)}
    if len(days) > 1:
        _refuse_gaps(name, [day for day, found in zip(days, by_day, strict=True) if not any(map(rows.get, found))])
        shards = [
            replace(shard, constants=(*shard.constants, (DAY, str(day_of[file]))))
            for file, shard in zip(filled, shards, strict=True)
        ]
    latest = [file for file in by_day[-1] if rows.get(file)] or by_day[-1]
    written = max((file.modified for file in latest if file.modified), default=None)
    return Source(name, shards, patterns, files, written=written)


def _open_query(place: Query, days: Sequence[datetime.date], workspace: Workspace) -> Source:
    if len(days) > 1 and "{date}" in place.url:
        raise unreadable(
            masked(place.url), "is another database each day", "For data.window, put {date} in the query."
        )
    database = Database(on_day(place.url, days[-1]), {day: on_day(place.query, day) for day in days}, workspace)
    if len(days) > 1:
        _refuse_gaps(database.name, [days[at] for at in database.empty_parts()])
    return Source(database.name, [database.sample], database=database)


def _refuse_gaps(name: str, missing: list[datetime.date]) -> None:
    if missing:
        cause = f"has no rows for {listed([day.isoformat() for day in missing], 14)}"
        raise unreadable(name, cause, "Every day of data.window must be there. Export those days, or shorten it.")
