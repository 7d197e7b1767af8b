"""One model's predictions with their labels: opened, joined to labels kept apart, and split."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from tailcheck.schemas.config import Config, Location
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.wording import quoted
from tailcheck.tables.counts import Counts
from tailcheck.tables.engine import Count, Engine, Transform
from tailcheck.tables.ids import read_unique
from tailcheck.tables.roles import COUNT_NAMES, Role, hints_for, plain
from tailcheck.tables.source import Frame, Source, open_source
from tailcheck.tables.table import Bound, Table
from tailcheck.tables.truth import Unmatched, join_truth
from tailcheck.tables.workspace import Workspace

Place = Location | Frame
_OWN_ROLES = ("prediction", "probabilities", "score")


@dataclass(frozen=True)
class Opener:
    """`days` fill `{date}`, oldest first."""

    config: Config
    days: Sequence[datetime.date]
    workspace: Workspace

    def source(self, place: Place, roles: Collection[Role]) -> Source:
        return open_source(place, self.days, hints_for(roles, self.config), self.workspace)

    def dataset(self, place: Place, roles: dict[str, Role]) -> "Dataset":
        if (truth_place := self.config.data.truth) is None:
            return Dataset(Bound(self.source(place, roles.values()), roles.values(), self.config))
        # Any column but the prediction and the label may be in either table.
        own = [
            role if role.name in _OWN_ROLES else role.optional() for role in roles.values() if role.name != "label"
        ]
        predictions = Bound(self.source(place, own), own, self.config)
        rest = [
            role
            for role in roles.values()
            if role.name not in (*_OWN_ROLES, "id") and role.name not in predictions
        ]
        rest += [roles["id"]] if "id" in roles else []
        truth = Bound(self.source(truth_place, rest), rest, self.config)
        is_one_file = truth.source.files and truth.source.files == predictions.source.files
        if is_one_file and truth.shards[0].header == predictions.shards[0].header:
            # Binding every role at once refuses a column that would be both the label and the prediction.
            Bound(truth.source, roles.values(), self.config)
        return Dataset(predictions, truth)


@dataclass
class Dataset:
    main: Bound
    truth: Bound | None = None
    counted_by_database: bool = False
    ids_checked: bool = False
    # What the join with the labels left over, known once the rows are joined.
    unmatched: Unmatched = field(default_factory=Unmatched)

    @property
    def parts(self) -> list[Bound]:
        return [self.main, *([self.truth] if self.truth else [])]

    def __contains__(self, role: str) -> bool:
        return any(role in part for part in self.parts)

    def owner(self, role: str) -> Bound:
        return next(part for part in self.parts if role in part)

    @property
    def is_precounted(self) -> bool:
        return "n" in self and not self.counted_by_database

    def fetch(self, *, rows: bool, unique_ids: bool = True) -> None:
        """Replace the sample of a database's table with its counts or, where they will not do, its rows."""
        main, database = self.main, self.main.source.database
        needs_rows = rows or self.truth or any(role in main for role in ("n", "probabilities", "score"))
        if (
            database
            and database.can_count(main.used)
            and not needs_rows
            and not main.table(text_ids=True).is_multi_label
            and not ("id" in main and unique_ids and not database.has_plain_unique_ids(main.binding["id"][""]))
        ):
            self.ids_checked = "id" in main and unique_ids
            roles = [role for role in main.roles if role.name != "id"]
            shards = database.counts(
                {index for role in roles for index in main.binding.get(role.name, {}).values()}
            )
            roles.append(Role("n", "columns.count", len(shards[0].header), True))
            self.main, self.counted_by_database = (
                Bound(replace(main.source, shards=shards), roles, main.config),
                True,
            )
            return
        self.main = _with_rows(main)
        self.truth = self.truth and _with_rows(self.truth)

    def rows(self, engine: Engine, *, text_ids: bool, raw: bool = False) -> Table:
        """Every row that has a label, of every split."""
        tables = [engine.sharded(part.table(text_ids=text_ids, raw=raw)) for part in self.parts]
        if self.truth is None:
            return tables[0]
        joined, self.unmatched = join_truth(engine, self.main, self.truth, *tables)
        return joined

    def read(self, engine: Engine, table: Table, count: Count, keep: Transform | None) -> tuple[Counts, Table]:
        """Count the table and make sure of its ids, in one pass."""
        if "id" not in table:
            return engine.read(table, count, keep)
        found = read_unique(engine, table, self.owner("id").heading("id"), count, keep)
        self.ids_checked = True
        return found

    def refuse_if_counted_elsewhere(self, cells: pl.DataFrame) -> None:
        """A table of counts read as rows would give every cell of its confusion matrix the same weight."""
        main = self.main
        if self.is_precounted or main.config.columns.count is False or cells["n"].max() != 1:
            return
        if main.config.columns.count and "id" not in self and cells.height > 1:
            message = (
                f"{main.source.name} looks counted, as no row repeats, and lacks the column of columns.count."
            )
            raise InputError(
                "table.columns", message, f"Name its counts {quoted(str(main.config.columns.count))} too."
            )
        names = COUNT_NAMES[:1] if "id" in self else COUNT_NAMES
        for index, heading in enumerate(main.shards[0].header):
            if plain(heading) in names and index not in main.used:
                message = f"{main.source.name} looks counted already: it has a column {quoted(heading)}, and no row repeats."
                raise InputError(
                    "table.columns", message, f"Set columns.count = {quoted(heading)}, or false if it is no count."
                )


def _with_rows(bound: Bound) -> Bound:
    database = bound.source.database
    return Bound(replace(bound.source, shards=database.rows()), bound.roles, bound.config) if database else bound
