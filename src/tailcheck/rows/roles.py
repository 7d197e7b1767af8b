"""Which of a table's columns is the label, the prediction, the id and so on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from tailcheck.schemas.config import Column, Config
from tailcheck.schemas.errors import InputError
from tailcheck.schemas.headings import USUAL_NAMES, class_in, columns_named, plain
from tailcheck.sources.formats.shard import DAY, Hints, Shard
from tailcheck.text.wording import listed, nearest, quoted

SLICE, KEY = "slice:", "key:"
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


# For each role, its columns by position. A pattern's are keyed by class, and a single column by "".
Binding = dict[str, dict[str, int]]


def roles_of(config: Config) -> dict[str, Role]:
    """Everything that the config asks of the predictions."""
    columns = config.columns
    roles = [Role("label", "columns.label", columns.label, True)]
    if not (columns.score and columns.score.threshold is not None):
        needed = bool(columns.prediction) or not columns.has_probabilities
        roles.append(Role("prediction", "columns.prediction", columns.prediction, needed))
    for name, column in (("id", columns.id), ("split", columns.split)):
        roles += [] if column is False else [Role(name, f"columns.{name}", column, column is not None)]
    for name, key, column in (
        ("n", "count", columns.count),
        ("weight", "weight", columns.weight),
        ("probabilities", "probabilities", columns.probabilities),
        ("score", "score.column", columns.score.column if columns.score else None),
    ):
        roles += [Role(name, f"columns.{key}", column, True)] if column else []
    roles += [Role(f"{SLICE}{column}", "columns.slices", column, True) for column in columns.slices]
    roles += [Role(f"{KEY}{column}", "split.keys", column, True) for column in config.split.keys or []]
    roles += [Role("day", "data.window", DAY, False)] if config.data.window else []
    return {role.name: role for role in roles}


def hints_for(roles: Collection[Role], config: Config) -> Hints:
    def is_heading(cell: str) -> bool:
        return plain(cell) in names or any(class_in(cell, pattern) for pattern in patterns)

    patterns = [str(role.column) for role in roles if role.is_pattern and role.column != "{class}"]
    configured = {plain(role.column) for role in roles if isinstance(role.column, str)}
    names = configured.union(*USUAL_NAMES.values())
    needed = [role for role in roles if role.required]
    may_be_empty = {"prediction": config.labels.abstain, "label": "" in config.labels.unlabelled}
    return Hints(
        is_heading,
        is_configured=lambda name: plain(name) in configured,
        suffices=lambda header: all(matches(role, header) for role in needed),
        numbered=any(isinstance(role.column, int) for role in needed),
        one_column=len(needed) == 1,
        encoding=config.data.encoding,
        sheet=config.data.sheet,
        empty_is_value=bool(config.labels.separator) or any(may_be_empty.get(role.name) for role in needed),
    )


def matches(role: Role, header: Sequence[str]) -> list[int]:
    if tuple(header) == ("",):
        return [0] if role.required and role.name in ("label", "prediction") else []
    return columns_named(role.column, role.name, header)


def bind(shard: Shard, roles: Collection[Role]) -> Binding:
    """Raises `table.columns` unless each role has exactly the columns that it needs."""
    header = shard.header if shard.reader.header != ("",) else ("",)
    found = {role.name: matches(role, shard.header if role.column == DAY else header) for role in roles}
    _settle_usual_names(found, roles, header)
    binding: Binding = {}
    single = {index for role in roles if not role.is_pattern for index in found[role.name]}
    for role in roles:
        if role.is_pattern:
            found[role.name] = [index for index in found[role.name] if index not in single]
        classes = [class_in(header[i], str(role.column)) if role.is_pattern else "" for i in found[role.name]]
        binding[role.name] = dict(zip(classes, found[role.name], strict=True))
    for role in roles:
        _confirm_found(role, shard, found[role.name], len(binding[role.name]))
    if binding.get("label") and binding["label"] == binding.get("prediction"):
        message = f"The label and the prediction are the same column of {shard.name}."
        raise InputError("table.columns", message, "Correct columns.label or columns.prediction.")
    return {name: columns for name, columns in binding.items() if columns}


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
    if isinstance(dtype, pl.List | pl.Array) and role.name in ("label", "prediction") and not role.is_pattern:
        return not dtype.inner.is_nested()
    return not dtype.is_nested() and dtype != pl.Object


def _confirm_found(role: Role, shard: Shard, found: list[int], distinct: int) -> None:
    """A pattern has many columns, and is ambiguous only when two of them are for one class."""
    flag = f" or --{role.name}" if role.name in ("label", "prediction") else ""
    names = listed([quoted(shard.header[index]) for index in found])
    if role.required and not found:
        wanted = f"column {quoted(role.column) if isinstance(role.column, str) else role.column}"
        has = (
            f"Its columns are {listed([quoted(name) for name in shard.header], 12)}." if any(shard.header) else ""
        )
        message = f"{shard.name} has no {wanted if role.column else f'{role.name} column'}. {has}".strip()
        remedy = f"{nearest(str(role.column or role.name), shard.header)}Name it with {role.key}{flag}; in a file with no header, give its number."
    elif len(found) > distinct:
        message = f"{shard.name} has several columns that could be {role.key}: {names}."
        remedy = f"Keep one, or choose one by name or number with {role.key}{flag}."
    elif not all(_is_usable(role, shard.types[index]) for index in found):
        message = f"Column {names} of {shard.name} holds {shard.types[found[0]]}, which cannot be {role.key}."
        remedy = "Write one plain value in each cell."
    else:
        return
    raise InputError("table.columns", message, remedy)
