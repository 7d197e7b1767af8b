"""Which of a table's columns is the label, the prediction, the id and so on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from tailcheck.rows.canonical import KEY, SHOWN, SLICE, Binding
from tailcheck.rows.expressions import computed, paths_within, roots_of
from tailcheck.rows.probabilities import in_one_column, those_that_sum_to_one
from tailcheck.schemas.config import Column, Config, Expression
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.headings import USUAL_NAMES, class_in, columns_named, plain
from tailcheck.sources.formats.shard import DAY, Computed, Hints, Shard
from tailcheck.sources.source import Source
from tailcheck.sources.spelling import texts
from tailcheck.text.wording import listed, nearest, quoted

_DECISION = re.compile(r"\.?pred(ict(ed|ions?)?)?(_.+|label|class)?")
COUNT_NAMES = ("count", "counts", "count(*)", "count(1)", "count_star()", "cnt", "n", "len", "freq", "frequency")


@dataclass(frozen=True)
class Role:
    """Something that a table supplies. `name` is its column once read, and `key` is what configures it."""

    name: str
    key: str
    column: Column | None
    required: bool

    @property
    def is_pattern(self) -> bool:
        return isinstance(self.column, str) and "{class}" in self.column

    def optional(self) -> "Role":
        return replace(self, required=False)


def roles_of(config: Config) -> dict[str, Role]:
    """Everything that the config asks of the predictions."""
    columns = config.columns
    roles = [Role("label", "columns.label", columns.label, True)]
    if columns.stated_threshold is None:
        needed = bool(columns.prediction) or not columns.has_probabilities
        roles.append(Role("prediction", "columns.prediction", columns.prediction, needed))
    for name, column in (("id", columns.id), ("split", columns.split)):
        roles += [] if column is False else [Role(name, f"columns.{name}", column, column is not None)]
    for name, key, column in (
        ("n", "count", columns.count),
        ("weight", "weight", columns.weight),
        ("group", "group", columns.group),
        ("time", "time", columns.time),
        ("probabilities", "probabilities", columns.probabilities),
        ("score", "score.column", columns.score.column if columns.score else None),
    ):
        roles += [Role(name, f"columns.{key}", column, True)] if column else []
    roles += [Role(f"{SLICE}{column}", "columns.slices", column, True) for column in columns.slices]
    roles += [Role(f"{SHOWN}{column}", "columns.show", column, True) for column in columns.show]
    roles += [Role(f"{KEY}{column}", "split.keys", column, True) for column in config.split.keys or []]
    if columns.group and config.split.keys is None:
        roles.append(Role(f"{KEY}{columns.group}", "columns.group", columns.group, False))
    roles += [Role("day", "data.window", DAY, False)] if config.data.window and not columns.time else []
    roles += [Role("kept", "data.where", Expression(sql=config.data.where), True)] if config.data.where else []
    return {role.name: role for role in roles}


def hints_for(roles: Collection[Role], config: Config) -> Hints:
    def is_heading(cell: str) -> bool:
        return plain(cell) in names or any(class_in(cell, pattern) for pattern in patterns)

    def has_roots(role: Role, header: Sequence[str]) -> bool:
        return any(columns_named(root, "", header) for root in roots_of(role.column))

    patterns = [str(role.column) for role in roles if role.is_pattern and role.column != "{class}"]
    configured = {plain(role.column) for role in roles if isinstance(role.column, str)}
    configured |= {plain(root) for role in roles for root in roots_of(role.column)}
    names = configured.union(*USUAL_NAMES.values())
    needed = [role for role in roles if role.required]
    may_be_empty = {"prediction": config.labels.abstain, "label": "" in config.labels.unlabelled}
    return Hints(
        is_heading,
        is_configured=lambda name: plain(name) in configured,
        suffices=lambda header: all(matches(role, header) or has_roots(role, header) for role in needed),
        numbered=any(isinstance(role.column, int) for role in needed),
        one_column=len(needed) == 1 and not needed[0].is_pattern,
        matrix=any(role.column == "{class}" for role in roles),
        has_numbers=config.columns.has_probabilities or bool(config.columns.weight),
        encoding=config.data.encoding,
        sheet=config.data.sheet,
        empty_is_value=bool(config.labels.separator) or any(may_be_empty.get(role.name) for role in needed),
    )


def matches(role: Role, header: Sequence[str]) -> list[int]:
    if isinstance(role.column, Expression):
        return [index for index, heading in enumerate(header) if heading == role.column.sql][-1:]
    if tuple(header) == ("",):
        return [0] if role.required and (role.name in ("label", "prediction") or role.column == 1) else []
    return columns_named(role.column, role.name, header)


def with_computed_columns(source: Source, roles: Collection[Role]) -> Source:
    """Shards of one layout share them, so that they can still be scanned together."""
    known: dict[object, tuple[Computed, ...]] = {}
    for first in source.shards:
        if (layout := (first.header, first.types)) in known and (known[layout] or not first.rows):
            continue
        shard = first
        for role in roles:
            if found := computed(role.column, shard):
                shard = replace(shard, computed=(*shard.computed, found))
            if (
                role.name == "probabilities"
                and not role.is_pattern
                and shard.rows
                and (at := matches(role, shard.header))
            ):
                shard = replace(shard, computed=(*shard.computed, in_one_column(at[0], shard)))
        known[layout] = shard.computed
    if not any(known.values()):
        return source
    return replace(
        source, shards=[replace(shard, computed=known[shard.header, shard.types]) for shard in source.shards]
    )


def bind(shard: Shard, roles: Collection[Role], *, has_label_sets: bool = False) -> Binding:
    """Raises `table.columns` unless each role has exactly the columns that it needs."""
    header = shard.header if shard.reader.header != ("",) else ("",)
    if (
        shard.reader.header != ("",)
        and not any(shard.reader.header)
        and any(role.column == "{class}" for role in roles)
    ):
        header = _numbered_classes(shard, roles)
    found = {role.name: matches(role, shard.header if role.column == DAY else header) for role in roles}
    _settle_usual_names(found, roles, header)
    if any(role.name == "prediction" and role.column is None for role in roles) and not found["prediction"]:
        found["prediction"] = _own_decisions(shard, found, roles)
    binding: Binding = {}
    single = {index for role in roles if not role.is_pattern for index in found[role.name]}
    for role in roles:
        if role.is_pattern:
            found[role.name] = [index for index in found[role.name] if index not in single]
        if role.is_pattern and role.name == "probabilities":
            others = [index for index in found[role.name] if index not in found.get("label", ())]
            found[role.name] = those_that_sum_to_one(others, shard, must_sum=not has_label_sets)
        classes = [class_in(header[i], str(role.column)) if role.is_pattern else "" for i in found[role.name]]
        binding[role.name] = dict(zip(classes, found[role.name], strict=True))
    for role in roles:
        _confirm_found(role, shard, found[role.name], len(binding[role.name]))
    for at, one in enumerate(shard.computed, len(shard.header) - len(shard.computed)):
        binding |= {"probabilities": dict.fromkeys(one.classes, at)} if one.classes else {}
    if binding.get("label") and binding["label"] == binding.get("prediction"):
        message = f"The label and the prediction are the same column of {shard.name}."
        raise InputError("table.columns", message, "Correct columns.label or columns.prediction.")
    return {name: columns for name, columns in binding.items() if columns}


def _numbered_classes(shard: Shard, roles: Collection[Role]) -> tuple[str, ...]:
    """In a matrix with no header, the columns that have no other role are classes 0, 1 and so on."""
    taken, numbers = {role.column for role in roles}, iter(range(len(shard.reader.header)))
    own = ["" if at + 1 in taken else str(next(numbers)) for at in range(len(shard.reader.header))]
    return (*own, *shard.header[len(own) :])


def _own_decisions(shard: Shard, found: dict[str, list[int]], roles: Collection[Role]) -> list[int]:
    """Columns such as `predict` or `predicted_species` that hold classes, and not scores."""
    taken = {index for role in roles if role.column != "{class}" for index in found[role.name]}
    taken -= {
        index
        for role in roles
        if role.is_pattern
        for index in found[role.name]
        if plain(shard.header[index]) == "predict"
    }
    named = [
        at for at, heading in enumerate(shard.header) if _DECISION.fullmatch(plain(heading)) and at not in taken
    ]
    named = [
        at
        for at in named
        if not shard.types[at].is_nested()
        and not re.search("prob|score|conf|time|date|_at$|_id$", plain(shard.header[at]))
    ]
    sample = shard.sample(named) if named else ()
    return [
        at
        for at, values in zip(named, sample, strict=True)
        if not texts(values).str.contains(r"^\s*(-?\d*[.,]\d*[1-9]|[\[{])").any()
    ]


def _settle_usual_names(found: dict[str, list[int]], roles: Collection[Role], header: Sequence[str]) -> None:
    """A column that the config names is no default for the other side, and label and prediction outrank aliases."""
    sides = [role for role in roles if role.name in ("label", "prediction")]
    named = {index for role in sides if role.column for index in found[role.name]}
    unnamed = [role.name for role in sides if not role.column]
    proper = {name: [index for index in found[name] if plain(header[index]) == name] for name in unnamed}
    for name in unnamed:
        choices = proper[name] if all(proper[other] or not found[other] for other in unnamed) else found[name]
        found[name] = [index for index in choices or found[name] if index not in named] or choices


def _is_usable(role: Role, dtype: pl.DataType) -> bool:
    if role.name == "kept" or (role.name == "probabilities" and not role.is_pattern):
        return role.name != "kept" or dtype == pl.Boolean
    if isinstance(dtype, pl.List | pl.Array) and role.name in ("label", "prediction") and not role.is_pattern:
        return not dtype.inner.is_nested()
    return not dtype.is_nested() and dtype != pl.Object


def _confirm_found(role: Role, shard: Shard, found: list[int], distinct: int) -> None:
    """A pattern has many columns, and is ambiguous only when two of them are for one class."""
    flag = f" or --{role.name}" if role.name in ("label", "prediction") else ""
    names = listed([quoted(shard.header[index]) for index in found])
    if role.required and not found and isinstance(role.column, Expression):
        lacking = [quoted(root) for root in roots_of(role.column) if not columns_named(root, "", shard.header)]
        message = f"{shard.name} has no column {listed(lacking)} for {role.key}."
        remedy = (
            f"Its columns are {listed(list(map(quoted, shard.header)), 12)}. In SQL, text needs 'single quotes'."
        )
    elif role.required and not found:
        wanted = f"column {quoted(role.column) if isinstance(role.column, str) else role.column}"
        has = (
            f"Its columns are {listed([quoted(name) for name in shard.header], 12)}." if any(shard.header) else ""
        )
        message = f"{shard.name} has no {wanted if role.column else f'{role.name} column'}. {has}".strip()
        remedy = f"{nearest(str(role.column or role.name), shard.header)}Name it with {role.key}{flag}; in a file with no header, give its number."
        if role.name == "prediction":
            remedy += ' If it has only scores, set columns.score or columns.probabilities = "{class}".'
    elif len(found) > distinct:
        message = f"{shard.name} has several columns that could be {role.key}: {names}."
        remedy = f"Keep one, or choose one by name or number with {role.key}{flag}."
    elif not all(_is_usable(role, shard.types[index]) for index in found):
        message = f"Column {names} of {shard.name} holds {shard.types[found[0]]}, which cannot be {role.key}."
        dtype = shard.types[found[0]]
        remedy = paths_within(shard.header[found[0]], dtype) if dtype.is_nested() else "It must be true or false."
    else:
        return
    raise InputError("table.columns", message, remedy)
