"""One input with its roles."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, islice
from typing import Literal

import polars as pl

from tailcheck.engine.stream import Stream
from tailcheck.rows.canonical import INSTANT, KEY, SHARED, SHOWN, SLICE, Binding, Canonical, probability_classes
from tailcheck.rows.roles import Role, bind, matches
from tailcheck.rows.scan import Scan
from tailcheck.schemas.config import Config
from tailcheck.schemas.errors import InputError
from tailcheck.sources.formats.shard import DAY, POSITION, Shard, column, holdable
from tailcheck.sources.source import Source
from tailcheck.sources.spelling import spelled
from tailcheck.text.wording import listed, quoted

RAW = "raw:"
WHERE, LINE = "where", "line"
Raw = Literal["all", "spare"]
MOST_SPARE_COLUMNS = 100
VALUES_PER_BATCH = 2_000_000
# A list, or an id of text, takes the room of this many plain values.
WIDE = 10
Part = Literal["test", "train", "baseline"]
# What the vocabulary calls each table's label and prediction.
CLASS_COLUMNS: dict[Part, dict[str, str]] = {
    "test": {"label": "label", "prediction": "prediction"},
    "train": {"label": "train"},
    "baseline": {"label": "baseline_label", "prediction": "baseline_prediction"},
}


@dataclass(frozen=True)
class Table:
    """`truth` holds the labels, where they are kept apart. Making a Table raises `table.columns` if a role is not met."""

    source: Source
    roles: Sequence[Role]
    config: Config
    part: Part = "test"
    truth: "Table | None" = None
    # The database has counted its rows and checked its ids.
    is_counted_by_database: bool = False
    # Said of predictions whose labels are kept apart.
    truth_has_sets: bool = False

    def __post_init__(self) -> None:
        def supplied(shard: Shard) -> set[str]:
            return {f"{role} {name}".strip() for role, at in self._bindings[shard.header].items() for name in at}

        for shard in {shard.header: shard for shard in self.shards}.values():
            if differing := sorted(supplied(shard) ^ supplied(self.shards[0])):
                message = (
                    f"Only one of {self.shards[0].name} and {shard.name} has a column for {listed(differing)}."
                )
                raise InputError("table.columns", message, "Give every part the same columns.")
        # The only line of a text file must be a header, or it is a row that would be lost.
        for shard in self.source.shards:
            if not shard.rows and shard.reader.is_text:
                bind(shard, self.roles)

    @cached_property
    def shards(self) -> list[Shard]:
        """A part with no rows has no say on types, and may lack columns altogether."""
        return [shard for shard in self.source.shards if shard.rows] or self.source.shards[:1]

    @cached_property
    def _bindings(self) -> dict[tuple[str, ...], Binding]:
        distinct = {(shard.header, shard.types): shard for shard in self.shards}
        return {
            shard.header: bind(shard, self.roles, has_label_sets=self._has_label_sets(shard))
            for shard in distinct.values()
        }

    def _has_label_sets(self, shard: Shard) -> bool:
        label = next((role for role in self.roles if role.name == "label"), None)
        is_list = label is not None and any(shard.types[at].is_nested() for at in matches(label, shard.header))
        return (
            is_list
            or self.truth_has_sets
            or bool(self.config.labels.separator)
            or "{class}" in str(self.config.columns.label)
        )

    @property
    def binding(self) -> Binding:
        return self._bindings[self.shards[0].header]

    @property
    def inputs(self) -> list["Table"]:
        return [self, self.truth] if self.truth else [self]

    def __contains__(self, role: str) -> bool:
        return any(role in table.binding for table in self.inputs)

    def owner(self, role: str) -> "Table":
        return next(table for table in self.inputs if role in table.binding)

    def heading(self, role: str) -> str:
        owner = self.owner(role)
        index = next(iter(owner.binding[role].values()))
        heading = owner.shards[0].header[index].strip()
        return f"column {quoted(heading) if heading else index + 1} of {owner.source.name}"

    @property
    def used(self) -> set[int]:
        """The positions of the columns that have a role."""
        return {index for at in self.binding.values() for index in at.values()}

    def places(self, role: str) -> list[int | None]:
        """A single column's position in each of the source's shards, and None in one that has no rows."""
        return [self._bindings[shard.header][role][""] if shard.rows else None for shard in self.source.shards]

    def types(self, role: str) -> set[pl.DataType]:
        return {
            shard.types[at] for shard in self.shards for at in self._bindings[shard.header].get(role, {}).values()
        }

    @property
    def is_precounted(self) -> bool:
        return "n" in self and not self.is_counted_by_database

    @cached_property
    def is_multi_label(self) -> bool:
        schemas = [table.stream().schema for table in self.inputs]
        return any(
            schema[side].is_nested() for schema in schemas for side in ("label", "prediction") if side in schema
        )

    @cached_property
    def probability_classes(self) -> list[str]:
        return probability_classes(self.binding, self.config)

    @property
    def size(self) -> int:
        """An estimate of the rows, counting a wide row as several."""
        return sum(shard.rows for shard in self.shards) * max(1, self._width // 3)

    @cached_property
    def _has_whole_ids(self) -> bool:
        """Whether ids start as 64-bit integers, which are several times faster to check and to join than text."""
        return all(
            at in shard.numerals
            or (shard.types[at].is_integer() and shard.types[at] not in (pl.UInt64, pl.Int128))
            for shard in self.shards
            for at in self._bindings[shard.header].get("id", {}).values()
        )

    @cached_property
    def _width(self) -> int:
        wide = [
            role
            for role in self.binding
            if role != "probabilities" and any(dtype.is_nested() for dtype in self.types(role))
        ]
        wide += [] if self._has_whole_ids else ["id"]
        return sum(WIDE if role in wide else len(at) for role, at in self.binding.items())

    def stream(self, *, located: bool = False, raw: Raw | None = None) -> Stream:
        """This input's own rows. `located` adds where each row is.

        `raw` adds its own columns: "all" as text, or the "spare" ones as they are, with those that are shown.
        """
        mixed = {role for role in self.binding if len(self.types(role)) > 1} - {"id"}
        canonical = Canonical(
            self.config,
            frozenset(mixed if self._has_whole_ids else mixed | {"id"}),
            self._has_label_sets(self.shards[0]),
        )
        headings = (
            list(dict.fromkeys(chain.from_iterable(map(_own_headings, self.shards)))) if raw == "all" else []
        )
        spare = self._spare_columns() if raw == "spare" else {}
        scans = []
        for shards in self._alike(apart=located or bool(raw)):
            first, binding = shards[0], self._bindings[shards[0].header]
            own = {heading: index for index, heading in enumerate(_own_headings(first))} if raw else {}
            columns = canonical.columns(
                first, {k: at for k, at in binding.items() if raw == "spare" or not k.startswith(SHOWN)}
            )
            columns += [_raw(first, own.get(heading)).alias(RAW + heading) for heading in headings]
            columns += [
                (column(own[heading]) if heading in own else pl.lit(None)).cast(dtype).alias(RAW + heading)
                for heading, dtype in spare.items()
            ]
            if raw == "spare" and "id" not in self and len(self.shards) == 1 and not self.source.database:
                columns.append(pl.col(POSITION).alias(LINE))
            if located:
                columns.append(pl.format("{} row {}", pl.lit(first.name), POSITION).alias(WHERE))
            width = max(
                self._width + len(headings) + len(spare), 2 * len(first.header) if first.reader.is_text else 0
            )
            # Each batch costs something for each column, so batches must not shrink as a table widens.
            fewest = 10_000 if headings else 1000
            scans.append(Scan(shards, columns, canonical.derived(binding), max(VALUES_PER_BATCH // width, fewest)))
        schemas = [scan.schema() for scan in {scan.shards[0].types: scan for scan in scans}.values()]
        if differing := [name for name in schemas[0] if any(other[name] != schemas[0][name] for other in schemas)]:
            message = f"Some parts of {self.source.name} hold lists in the {differing[0]} column, and some do not."
            raise InputError("table.columns", message, "Write every part the same way.")
        return Stream(self.source.name, list(scans), schemas[0])

    def _spare_columns(self) -> dict[str, pl.DataType]:
        """Those that describe a row, and are not about its identity, its label or the model's answer."""
        types = defaultdict[str, set[pl.DataType]](set)
        for shard in {(shard.header, shard.types): shard for shard in self.shards}.values():
            roles = self._bindings[shard.header].items()
            taken = {
                at for role, own in roles for at in own.values() if not role.startswith((SLICE, SHOWN, "time"))
            }
            for at, heading in enumerate(_own_headings(shard)):
                dtype = holdable(shard.types[at])
                is_plain = not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration, pl.Null)
                if is_plain and at not in taken and heading == shard.header[at] != DAY:
                    types[heading].add(dtype)
        return {
            name: own.pop() if len(own) == 1 else pl.String()
            for name, own in islice(types.items(), MOST_SPARE_COLUMNS)
        }

    def chosen(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The rows of this table's own split that `data.where` keeps."""
        if "split" not in batch.columns and "kept" not in batch.columns:
            return batch
        return batch.filter(self.is_chosen(batch.columns)).drop("split", "kept", strict=False)

    def is_chosen(self, names: Collection[str]) -> pl.Expr:
        tests = {"split": pl.col("split") == self.config.split.value_of(self.part), "kept": pl.col("kept")}
        return pl.all_horizontal(True, *(test for name, test in tests.items() if name in names))

    def read_as(self) -> dict[str, str]:
        """The column or the expression behind each role, and the decisions that were made for the user."""
        found: dict[str, str] = {}
        for table in self.inputs:
            for role in table.roles:
                headings = [
                    table.shards[0].header[at].strip() or f"column {at + 1}"
                    for at in table.binding.get(role.name, {}).values()
                ]
                if (
                    headings
                    and not role.name.startswith((SHARED, KEY, SHOWN, INSTANT, "day"))
                    and not (role.name == "n" and table.is_counted_by_database)
                ):
                    name = {"n": "count", "kept": "where"}.get(role.name, role.name.replace(":", " "))
                    found.setdefault(name, listed(list(dict.fromkeys(headings)), 3))
        score, threshold = self.config.columns.score, self.config.columns.stated_threshold
        if "prediction" not in self and (score or self.is_multi_label):
            at_least = f"a score of {(0 if score and score.margin else 0.5) if threshold is None else threshold:g} or more"
            found["prediction"] = f"{score.positive} for {at_least}" if score else f"each class with {at_least}"
        elif "prediction" not in self:
            found["prediction"] = "the likeliest class"
        if self.truth:
            found["join"] = f"on {found['id']}" if "id" in self.binding and "id" in self.truth else "by position"
        return dict(sorted(found.items(), key=lambda item: (item[0] != "label", item[0] != "prediction")))

    def _alike(self, *, apart: bool) -> list[tuple[Shard, ...]]:
        """Runs of neighbouring shards that one scan can read, which keeps the rows in order."""

        def layout(shard: Shard) -> object:
            used = {index for at in self._bindings[shard.header].values() for index in at.values()}
            used |= set(range(len(shard.header))) if shard.computed else set()
            constants = [pair for at, pair in enumerate(shard.constants, len(shard.reader.header)) if at in used]
            return (
                shard.reader,
                shard.header,
                constants,
                shard.period and str(shard.period.keeps),
                shard.private,
                apart and id(shard),
            )

        return [tuple(shards) for _, shards in groupby(self.shards, layout)]


def _own_headings(shard: Shard) -> list[str]:
    """Those that are blank or repeated get their number."""
    header = shard.header[: len(shard.header) - len(shard.computed)]
    first = {name: at for at, name in reversed(list(enumerate(header)))}
    return [name if name and first[name] == at else f"{name} ({at + 1})".strip() for at, name in enumerate(header)]


def _raw(shard: Shard, index: int | None) -> pl.Expr:
    if index is None or holdable(shard.types[index]) == pl.Null:
        return pl.lit(None, pl.String)
    values, dtype = column(index), shard.types[index]
    if dtype.is_nested():
        return pl.struct(v=values).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    if dtype == pl.Binary:
        return values.bin.encode("base64")
    return spelled(values, dtype) if dtype == pl.Duration else values.cast(pl.String)


def first_rows(table: Table, role: str, chosen: Callable[[pl.Series], pl.Series], most: int = 3) -> list[str]:
    """Where the first few such values are, as in "p.csv row 7". A query's rows have no place."""
    found: list[str] = []
    for piece in [] if table.source.database else table.stream(located=True).pieces:
        for batch in piece():
            batch = batch if role == "split" else table.chosen(batch)
            found += (
                batch[WHERE]
                .filter(chosen(batch["probabilities" if role == "score" else role]))
                .head(most)
                .to_list()
            )
            if len(found) >= most:
                return found[:most]
    return found
