"""From a TOML file and overrides to a checked Config whose paths no longer depend on the working folder."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tailcheck.schemas.config import Config
from tailcheck.schemas.config_messages import faults_of, syntax_remedy, with_origins
from tailcheck.schemas.conflicts import conflicts
from tailcheck.schemas.errors import config_error
from tailcheck.text.decoding import encoding_of
from tailcheck.text.secrets import masked, without_secrets
from tailcheck.text.wording import quoted

DEFAULT_FILE = "tailcheck.toml"
Settings = Mapping[str, Any]
ConfigLike = str | os.PathLike[str] | Settings

_SOURCE_KEYS = [("data", "predictions"), ("data", "train"), ("data", "truth"), ("regression", "baseline")]
_PATH_KEYS = [*_SOURCE_KEYS, ("regression", "retrains"), ("labels", "classes"), ("store",)]
# Keys whose values are names, so that `--set name=1.10` or `columns.id=id` is never read as a number.
_TEXT_KEYS = {*(".".join(key) for key in _PATH_KEYS), "name", "labels.separator", "data.sheet"}


def read_config(config: ConfigLike, overrides: Settings | None = None, *, named: str = "model") -> Config:
    """Raises InputError, naming every faulty key."""
    if isinstance(config, Mapping):
        layers, where = _extended("The config", _nested(config), Path.cwd(), ()), "The config"
    else:
        layers, where, named = _read_file(Path(config), ()), str(config), default_name(Path(config))
    defaults = _anchored({"name": named, "store": ".tailcheck"}, folder_of(config))
    changes = _anchored(_nested(overrides or {}), Path.cwd())
    merged = reduce(_merged, [*(table for _, table in layers), changes], defaults)
    try:
        checked = Config.model_validate(_with_class_list(merged))
    except ValidationError as error:
        faults = faults_of(error, merged)
    else:
        if not (faults := list(conflicts(checked))):
            return checked
    raise config_error(
        f"{where}: {' '.join(with_origins(fault, [*layers, (where, changes)], where) for fault in faults)}"
    )


def folder_of(config: ConfigLike) -> Path:
    return Path.cwd() if isinstance(config, Mapping) else Path(config).absolute().parent


def default_name(path: Path) -> str:
    path = path.absolute()
    return (path.parent.resolve().name or "model") if path.name == DEFAULT_FILE else path.stem


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """`key=value` pairs as the command line gives them. A value is TOML, or else text."""
    settings = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise config_error(f"--set {quoted(masked(pair))} has no value.", "Write --set key=value.")
        try:
            plain = key in _TEXT_KEYS and not text.startswith(("[", "{", '"', "'"))
            settings[key] = text if plain else tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = float(text) if re.fullmatch(r"\.\d+", text) else text
    return settings


def as_recorded(config: Config) -> dict[str, Any]:
    return without_secrets(config.model_dump(mode="json", exclude_none=True))


def _read_text(path: Path, remedy: str) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise config_error(f"{path} cannot be read: {error.strerror}.", remedy) from None
    return content.decode(encoding_of(content) or "utf-8", "replace")


def _read_file(path: Path, within: tuple[Path, ...]) -> list[tuple[str, dict[str, Any]]]:
    """Its table, after those that it extends. `within` has the files that extend this one."""
    if path.resolve() in [other.resolve() for other in within]:
        raise config_error(
            f"Configs extend each other: {' → '.join(map(str, [*within, path]))}.", "Remove one extends."
        )
    remedy = f"Correct extends in {within[-1]}." if within else "`tailcheck init TABLE` writes a config."
    text = re.sub("\r\n?", "\n", _read_text(path, remedy))
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise config_error(f"{path} is not valid TOML: {error}.", syntax_remedy(error, text)) from None
    return _extended(str(path), table, path.parent, (*within, path))


def _extended(
    name: str, table: dict[str, Any], folder: Path, within: tuple[Path, ...]
) -> list[tuple[str, dict[str, Any]]]:
    policy = table.pop("extends", None)
    if not isinstance(policy, str | os.PathLike | None):
        raise config_error(f"{name}: extends should be the path of one config.")
    earlier = [] if policy is None else _read_file(folder / Path(policy).expanduser(), within)
    return [*earlier, (name, _anchored(table, folder.absolute()))]


def _nested(settings: Settings) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in settings.items():
        for part in reversed(re.findall(r'"[^"]*"|[^."]+', key) or [key]):
            value = {part.strip('"'): value}
        table = _merged(table, value)
    return table


def _merged(base: Settings, changes: Settings) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged


def _anchored(table: Settings, folder: Path) -> dict[str, Any]:
    anchored = copy.deepcopy(dict(table))
    for *sections, key in _PATH_KEYS:
        section = anchored.get(sections[0]) if sections else anchored
        value = section.get(key) if isinstance(section, dict) else None
        if isinstance(section, dict) and isinstance(value, str | os.PathLike):
            section[key] = _anchored_path(os.fspath(value), folder)
        elif isinstance(section, dict) and key == "retrains" and isinstance(value, list):
            section[key] = [
                _anchored_path(os.fspath(one), folder) if isinstance(one, str | os.PathLike) else one
                for one in value
            ]
        elif isinstance(value, dict) and (
            found := re.fullmatch("((?:sqlite|duckdb):///)([^:]+|.:[^:]+)", str(value.get("url")))
        ):
            value["url"] = found[1] + _anchored_path(found[2], folder)
    return anchored


def _anchored_path(path: str, folder: Path) -> str:
    if re.search("[\b\t\n\f\r]", path.strip()):
        message = f"The path {quoted(masked(path))} holds a control character."
        raise config_error(message, "In TOML, write a path with backslashes in 'single quotes'.")
    if path.startswith("${") and (name := path[2:].partition("}")[0]) in os.environ:
        is_anchored = "://" in os.environ[name] or Path(os.environ[name]).is_absolute()
        return path if is_anchored else str(folder / path)
    if path.strip() in ("-", "") or "://" in path:
        return path
    return str(folder / Path(path).expanduser())


def _with_class_list(table: dict[str, Any]) -> dict[str, Any]:
    labels = table.get("labels")
    if not isinstance(labels, dict) or not isinstance(labels.get("classes"), str):
        return table
    return _merged(table, {"labels": {"classes": _read_classes(Path(labels["classes"]))}})


def _read_classes(path: Path) -> list[Any]:
    text = _read_text(path, 'labels.classes is a list, as in ["cat", "dog"], or a file with one class a line.')
    if path.suffix == ".json":
        return _classes_in_json(path, text)
    return [line for line in re.split("\r\n?|\n", text) if line.strip()]


def _classes_in_json(path: Path, text: str) -> list[Any]:
    try:
        names = json.loads(text)
        names = names.get("id2label", names) if isinstance(names, dict) else names
        return names if isinstance(names, list) else [names[str(number)] for number in range(len(names))]
    except (ValueError, KeyError, TypeError):
        remedy = 'Write a list of names, or an object from class numbers to names, as in {"0": "cat"}.'
        raise config_error(f"{path} is no list of classes.", remedy) from None
