"""Choose a table's rows by their time, in a way that a Parquet reader or a database can act on."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast
from zoneinfo import ZoneInfo

import polars as pl

from tailcheck.schemas.errors import InputError
from tailcheck.sources.database import Database
from tailcheck.sources.formats.detect import read_failure
from tailcheck.sources.formats.shard import POSITION, READ_ERRORS, Period, Shard, column
from tailcheck.sources.source import Source
from tailcheck.text.wording import listed, plural, quoted

# Seconds from 1970 to 1990 and to 2100. Within them, a number's size tells its unit.
_EARLIEST, _LATEST = 631_152_000, 4_102_444_800
_DAY = datetime.timedelta(days=1)
_ISO = (
    r"^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
)
_SPELLINGS = "Give every row a date, a timestamp, ISO text such as 2027-01-31T09:30:00Z, or an epoch number."


@dataclass(frozen=True)
class Clock:
    """`local` is each row's time on the clocks of `zone`, and null where it cannot be read."""

    values: pl.Expr
    dtype: pl.DataType
    zone: str
    # Of epoch numbers.
    per_second: int | None

    @property
    def local(self) -> pl.Expr:
        values, dtype = self.values, self.dtype
        if self.per_second:
            seconds = values.cast(pl.Float64, strict=False) / self.per_second
            micros = pl.when(seconds.is_between(_EARLIEST, _LATEST)).then(seconds * 1e6).cast(pl.Int64)
            return self._converted(micros.cast(pl.Datetime("us", "UTC")))
        if isinstance(dtype, pl.Datetime):
            return self._converted(values) if dtype.time_zone else values.cast(pl.Datetime("us"))
        # A day alone counts as lasting until its end.
        end_of_day = pl.duration(days=1, microseconds=-1)
        if dtype == pl.Date:
            return values.cast(pl.Datetime("us")) + end_of_day
        text = values.cast(pl.String).str.strip_chars().str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
        parts = text.str.extract_groups(_ISO).struct
        day = pl.concat_str([parts.field(name) for name in "123"], separator="-").str.to_date("%F", strict=False)
        hours, minutes, seconds = (parts.field(name).cast(pl.Int64) for name in "456")
        since_midnight = pl.duration(hours=hours, minutes=minutes, seconds=seconds.fill_null(0))
        written = day.cast(pl.Datetime("us")) + since_midnight.fill_null(end_of_day)
        offset = (
            parts.field("7").str.replace("Z|UTC", "+00").str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64)
        )
        ahead = pl.duration(minutes=offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100))
        return pl.coalesce(self._converted((written - ahead).dt.replace_time_zone("UTC")), written)

    def _converted(self, instants: pl.Expr) -> pl.Expr:
        return instants.dt.convert_time_zone(self.zone).dt.replace_time_zone(None).cast(pl.Datetime("us"))

    def within(self, first: datetime.date, last: datetime.date) -> pl.Expr:
        """True too where the time cannot be read. Typed columns are compared as they are, so that statistics apply."""
        values, dtype = self.values, self.dtype
        start, end = (
            datetime.datetime.combine(day, datetime.time(), ZoneInfo(self.zone)) for day in (first, last + _DAY)
        )
        if dtype == pl.Date:
            return values.is_between(first, last) | values.is_null()
        if isinstance(dtype, pl.Datetime):
            low, high = (
                pl.lit(
                    time.astimezone(ZoneInfo(dtype.time_zone)) if dtype.time_zone else time.replace(tzinfo=None),
                    dtype,
                )
                for time in (start, end)
            )
            return ((values >= low) & (values < high)) | values.is_null()
        if self.per_second and dtype.is_numeric():
            bounds = [int(n) * self.per_second for n in (start.timestamp(), end.timestamp(), _EARLIEST, _LATEST)]
            is_odd = (values < bounds[2]) | (values > bounds[3]) | values.is_null()
            return ((values >= bounds[0]) & (values < bounds[1])) | is_odd
        return self.local.dt.date().is_between(first, last).fill_null(True)


def clock_of(shard: Shard, index: int, zone: str) -> Clock:
    dtype, per_second = shard.types[index], None
    if not dtype.is_temporal():
        size = shard.sample([index]).to_series().cast(pl.String).cast(pl.Float64, strict=False).median()
        units = [
            unit for unit in (1, 10**3, 10**6, 10**9) if _EARLIEST <= cast("float", size or 0) / unit <= _LATEST
        ]
        per_second = units[0] if units else None
    return Clock(column(index), dtype, zone, per_second)


def on_days(source: Source, places: Sequence[int | None], days: Sequence[datetime.date], zone: str) -> Source:
    """Reads the time column alone. `places` has its position in each shard that has rows."""
    shards, newest, seen = [], list[datetime.datetime](), set[datetime.date]()
    for shard, index in zip(source.shards, places, strict=True):
        if index is None:
            continue
        clock = clock_of(shard, index, zone)
        period = Period(clock.within(days[0], days[-1]), clock.local.dt.date())
        found = _days_in(shard, index, clock, period.keeps)
        others = (
            int(found.filter(~pl.col("kept"))["n"].sum())
            if shard.reader.is_text
            else shard.rows - int(found["n"].sum())
        )
        found = found.filter("kept")
        shards.append(replace(shard, rows=int(found["n"].sum()), period=period, other_days=others))
        newest.extend(found["newest"])
        seen.update(found["day"])
    if missing := [str(day) for day in days if day not in seen]:
        message = f"{source.name} has no rows for {listed(missing, 14)} ({zone})."
        raise InputError("table.rows", message, "Check the export. If rows arrive later, raise data.lag.")
    return replace(source, shards=shards, written=max(newest).replace(tzinfo=ZoneInfo(zone)).timestamp())


def every_day(source: Source, places: Sequence[int | None], zone: str) -> list[datetime.date]:
    known = [(shard, index) for shard, index in zip(source.shards, places, strict=True) if index is not None]
    frames = [_days_in(shard, index, clock_of(shard, index, zone), pl.lit(True)) for shard, index in known]
    return sorted({day for frame in frames for day in frame["day"]})


def _days_in(shard: Shard, index: int, clock: Clock, keeps: pl.Expr) -> pl.DataFrame:
    """Each day's rows and its newest time. Raises `values.valid` unless every time can be read."""

    def prepare(rows: pl.LazyFrame, *extra: pl.Expr) -> pl.LazyFrame:
        # Text is parsed whole in any case, and a broken row must show wherever it is.
        rows = shard.with_every_column(rows).filter(shard.reader.is_text or keeps)
        return rows.select(*extra, pl.col("^!.*$"), time=clock.local, kept=keeps | clock.values.is_null())

    def by_day(batch: pl.DataFrame) -> pl.DataFrame:
        days = batch.lazy().group_by("kept", day=pl.col("time").dt.date())
        return days.agg(n=pl.len().cast(pl.Int64), newest=pl.max("time")).collect(engine="streaming")

    empty = pl.DataFrame(schema={"kept": pl.Boolean, "time": pl.Datetime("us")})
    try:
        found = pl.concat([by_day(empty), *map(by_day, shard.reader.batches([shard], prepare, 1 << 20))])
    except READ_ERRORS as error:
        raise read_failure(shard.name, shard.path, error) from None
    if unread := int(found.filter(pl.col("day").is_null())["n"].sum()):
        batches = shard.reader.batches(
            [shard], lambda rows: prepare(rows, pl.col(POSITION), clock.values), 1 << 20
        )
        first = next(odd for batch in batches if len(odd := batch.filter(pl.col("time").is_null())))
        value = "nothing" if first[0, 1] in (None, "") else quoted(str(first[0, 1]))
        message = f"The time is missing or ambiguous on {plural(unread, 'row')} in column {quoted(shard.header[index])} of {shard.name}: row {first[0, 0]} has {value}."
        raise InputError("values.valid", message, _SPELLINGS)
    return found


def narrow(database: Database, index: int, days: Sequence[datetime.date], zone: str) -> None:
    """Leaves in the database what no time zone could bring into these days. The rest is chosen as a file's rows are."""
    clock, first, last = clock_of(database.sample, index, zone), days[0] - 2 * _DAY, days[-1] + 3 * _DAY
    sample = database.sample.sample([index]).to_series().drop_nulls()
    if clock.per_second and clock.dtype.is_numeric():
        low, high = ((day - datetime.date(1970, 1, 1)).days * 86_400 * clock.per_second for day in (first, last))
        least, most = _EARLIEST * clock.per_second, _LATEST * clock.per_second
        database.keep(index, f"({{0}} >= {low} AND {{0}} < {high}) OR {{0}} < {least} OR {{0}} > {most}")
    elif clock.dtype.is_temporal():
        database.keep(index, f"{{0}} >= '{first}' AND {{0}} < '{last}'")
    elif clock.dtype == pl.String and len(sample) and sample.str.contains(r"^\d{4}-").all():
        database.keep(index, f"({{0}} >= '{first}' AND {{0}} < '{last}') OR {{0}} NOT LIKE '____-__-__%'")
