"""From a place to a Table."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tailcheck.rows.canonical import INSTANT, KEY
from tailcheck.rows.roles import Role, bind, hints_for, roles_of, with_computed_columns
from tailcheck.rows.table import Part, Table
from tailcheck.rows.times import every_day, narrow, on_days
from tailcheck.rows.truth import with_join_key
from tailcheck.schemas.config import Config, Location
from tailcheck.schemas.conflicts import is_dated
from tailcheck.sources.source import Frame, open_source
from tailcheck.sources.workspace import Workspace

Place = Location | Frame
_OWN_ROLES = ("prediction", "probabilities", "score", "time")


@dataclass(frozen=True)
class Opener:
    """`days` fill `{date}`, oldest first."""

    config: Config
    days: Sequence[datetime.date]
    workspace: Workspace

    def predictions(self, place: Place, roles: dict[str, Role], part: Part = "test") -> Table:
        if (truth_place := self.config.data.truth) is None:
            return self._table(place, list(roles.values()), part)
        # Any column but the prediction and the label may be in either table.
        own = [
            role if role.name in _OWN_ROLES else role.optional() for role in roles.values() if role.name != "label"
        ]
        main = self._table(place, own, part)
        rest = [
            role
            for role in roles.values()
            if role.name not in _OWN_ROLES and (role.name == "id" or role.name not in main)
        ]
        truth = self._table(truth_place, rest, part)
        main, truth = with_join_key(replace(main, truth_has_sets=truth.is_multi_label), truth)
        if (
            truth.source.files
            and truth.source.files == main.source.files
            and truth.shards[0].header == main.shards[0].header
        ):
            # Binding every role at once refuses a column that would be both the label and the prediction.
            bind(truth.shards[0], list(roles.values()))
        main, truth = self._with_instants(main, truth)
        return replace(main, truth=truth)

    def _with_instants(self, main: Table, truth: Table) -> tuple[Table, Table]:
        """Labels that have the time column too may tell which of them belong to the run's days."""
        data = self.config.data
        if "time" not in main or data.extra_labels is not None or is_dated(data.truth):
            return main, truth
        name = main.shards[0].header[main.binding["time"][""]]
        if not all(name in shard.reader.header for table in (main, truth) for shard in table.shards):
            return main, truth
        role = Role(INSTANT, "columns.time", name, True)
        return replace(main, roles=[*main.roles, role]), replace(truth, roles=[*truth.roles, role])

    def training(self) -> Table | None:
        if self.config.data.train is None:
            return None
        roles = roles_of(self.config)
        chosen = [role for name, role in roles.items() if name == "label" or name.startswith(KEY)]
        chosen += [roles[name].optional() for name in ("id", "split", "n") if name in roles]
        return replace(self, days=self.days[-1:])._table(self.config.data.train, chosen, "train")

    def _table(self, place: Place, roles: list[Role], part: Part) -> Table:
        source = open_source(place, self.days, hints_for(roles, self.config), self.workspace)
        table = Table(with_computed_columns(source, roles), roles, self.config, part)
        if "time" not in table:
            return table
        zone, index = self.config.schedule.timezone, table.binding["time"][""]
        if source.database and index < len(source.database.sample.header):
            narrow(source.database, index, self.days, zone)
        table = fetched(table, needs_rows=True)
        return replace(table, source=on_days(table.source, table.places("time"), self.days, zone))

    def days_with_rows(self, place: Place) -> list[datetime.date]:
        roles = [roles_of(self.config)["time"]]
        source = open_source(
            place, self.days, hints_for(roles_of(self.config).values(), self.config), self.workspace
        )
        table = fetched(Table(with_computed_columns(source, roles), roles, self.config), needs_rows=True)
        return every_day(table.source, table.places("time"), self.config.schedule.timezone)


def fetched(table: Table, *, needs_rows: bool) -> Table:
    """A database's table starts as a sample. This gives its counts or, where they will not do, its rows."""
    database, truth = table.source.database, table.truth and fetched(table.truth, needs_rows=True)
    if database is None or table.shards[0].period:
        return replace(table, truth=truth) if truth else table
    needs_rows = (
        needs_rows or any(role in table for role in ("n", "probabilities", "score")) or table.is_multi_label
    )
    needs_rows = needs_rows or bool(table.shards[0].computed or table.config.columns.show)
    ids = [] if table.part == "train" else list(table.binding.get("id", {}).values())
    if (
        needs_rows
        or truth
        or not database.can_count(table.used)
        or not all(map(database.has_plain_unique_ids, ids))
    ):
        return replace(
            table,
            source=with_computed_columns(replace(table.source, shards=database.rows()), table.roles),
            truth=truth,
        )
    roles = [role for role in table.roles if role.name != "id"]
    shards = database.counts({index for role in roles for index in table.binding.get(role.name, {}).values()})
    roles.append(Role("n", "columns.count", len(shards[0].header), True))
    return replace(table, source=replace(table.source, shards=shards), roles=roles, is_counted_by_database=True)
