"""Which files a location stands for, and whether they are still the same ones."""

import datetime
import glob
import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tailcheck.schemas.errors import InputError
from tailcheck.sources.remote import file_system, is_url, reaching, with_environment, without_environment
from tailcheck.text.secrets import masked

DELTA_LOG = "_delta_log"
# Past this, reading everything a second time would cost more than the check itself.
MOST_BYTES_TO_HASH = 1 << 28


@dataclass(frozen=True)
class File:
    """A file, or a Delta table with the size of its log and the time at which it last gained rows."""

    path: str
    size: int
    modified: float | None
    version: str = ""
    delta: bool = False
    # What the config says, before patterns and variables are expanded.
    location: str = ""

    @property
    def name(self) -> str:
        return shown(without_environment(self.path, self.location) if is_url(self.path) else self.path)

    @property
    def is_part(self) -> bool:
        """Whether a folder or a pattern led to it, and not its own name."""
        return not self.delta and os.path.normpath(self.path) != os.path.normpath(with_environment(self.location))

    def partition_values(self, is_configured: Callable[[str], bool]) -> dict[str, str]:
        """What Hive-style folders such as `language=de` say about every row.

        A folder that the location spells out, such as `runs/id=7`, is a column only if the config names it.
        """
        given, path = (text.replace(os.sep, "/") for text in (with_environment(self.location), self.path))
        spelled_out = set((given if path.startswith(given) else re.split(r"[^/]*[*?[]", given)[0]).split("/"))
        values = {}
        for folder in path.split("/")[:-1]:
            key, equals, value = map(unquote, folder.partition("="))
            if key and equals and (folder not in spelled_out or is_configured(key)):
                values[key] = value.replace("__HIVE_DEFAULT_PARTITION__", "")
        return values


def shown(location: str) -> str:
    return masked(location).removeprefix(f"{Path.cwd()}{os.sep}")


def unreadable(name: str, cause: str, remedy: str) -> InputError:
    return InputError("table.readable", f"{name} {cause}.", remedy)


def find_files(location: str) -> list[File]:
    """The files of a path, folder, glob or URL in a stable order; none if nothing is there."""
    path = with_environment(location)
    if is_url(path):
        with reaching(location):
            return [replace(file, location=location) for file in _remote_files(path)]
    try:
        return [replace(file, location=location) for match in _matches(Path(path)) for file in _local_files(match)]
    except OSError as error:
        name = shown(error.filename or location)
        raise unreadable(
            name, f"cannot be read: {error.strerror}", "Check the path and its permissions."
        ) from None


def digest(files: list[File]) -> str:
    """Identifies small local files by content, so that a fresh checkout of them counts as unchanged."""
    by_content = sum(file.size for file in files) <= MOST_BYTES_TO_HASH
    total = hashlib.sha256()
    for file in files:
        if by_content and not (file.delta or is_url(file.path)):
            with Path(file.path).open("rb") as content:
                total.update(hashlib.file_digest(content, "sha256").digest())
        else:
            total.update(f"{file.size} {file.modified} {file.version}\n".encode())
    return total.hexdigest()


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.endswith("_$folder$") or (name.startswith("_") and "=" not in name)


def _matches(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    # Only what does not exist is a pattern, so `p[1].csv` and a project in `run[2]/` are plain names.
    root = next(folder for folder in path.parents if folder.exists())
    kept = set(_expanded(root, path.relative_to(root).parts))
    return sorted(match for match in kept if kept.isdisjoint(match.parents))


def _expanded(path: Path, pattern: tuple[str, ...]) -> Iterator[Path]:
    """Unlike `glob`, this raises at a folder that cannot be read, whose rows would otherwise go missing."""
    if not pattern:
        yield path
    elif path.is_dir():
        part, rest = pattern[0], pattern[1:]
        if not glob.has_magic(part):
            yield from _expanded(path / part, rest) if (path / part).exists() else ()
            return
        yield from _expanded(path, rest) if part == "**" else ()
        for child in path.iterdir():
            # A pattern that starts with an underscore asks for such names.
            if fnmatch(child.name, part) and (not _is_hidden(child.name) or _is_hidden(part)):
                yield from _expanded(child, pattern if part == "**" else rest)


def _local_files(path: Path) -> Iterator[File]:
    if not path.is_dir():
        status = path.stat()
        yield File(str(path), status.st_size, status.st_mtime)
    elif path / DELTA_LOG in (children := sorted(path.iterdir())):
        yield _delta_table(str(path), list(_local_files(path / DELTA_LOG)))
    else:
        yield from (file for child in children if not _is_hidden(child.name) for file in _local_files(child))


def _delta_table(path: str, log: list[File]) -> File:
    commits = sorted((file for file in log if re.search(r"\d{20}\.json$", file.path)), key=lambda file: file.path)
    written = next(filter(None, map(_rows_added_at, reversed(commits))), None)
    return File(path, sum(file.size for file in log), written, delta=True)


def _rows_added_at(commit: File) -> float | None:
    """Compacting a table, changing a property or appending no rows does not make its rows fresh."""
    if is_url(commit.path):
        system, inner = file_system(commit.path)
        content = system.cat_file(inner)
    else:
        content = Path(commit.path).read_bytes()
    try:
        added = [action["add"] for line in content.splitlines() if "add" in (action := json.loads(line or "{}"))]
        times = [
            add["modificationTime"] / 1000
            for add in added
            if add["dataChange"] and json.loads(add.get("stats") or "{}").get("numRecords") != 0
        ]
    except (ValueError, KeyError):
        raise unreadable(commit.name, "is a damaged Delta commit", "Restore the table's log.") from None
    return min(max(times), commit.modified or max(times)) if times else None


def _remote_files(url: str) -> list[File]:
    system, path = file_system(url)
    if url.startswith(("http://", "https://")):
        return [_remote_file(url, system.info(path))]
    root = path.rstrip("/")
    try:
        entries = system.find(root, detail=True) or (
            system.glob(path, detail=True) if glob.has_magic(path) else {}
        )
    except FileNotFoundError:
        return []
    deltas = sorted({name.partition(f"/{DELTA_LOG}/")[0] for name in entries if f"/{DELTA_LOG}/" in name})
    files, logs = [], defaultdict[str, list[File]](list)
    for name, entry in sorted(entries.items()):
        # A Delta table's folder also holds files that its log has deleted.
        table = next((folder for folder in deltas if name.startswith(f"{folder}/")), None)
        if any(_is_hidden(part) and part not in root.split("/") for part in (table or name).split("/")):
            continue
        address = system.unstrip_protocol(name)
        if table:
            logs[table] += [_remote_file(address, entry)] if name.startswith(f"{table}/{DELTA_LOG}/") else []
        elif entry["type"] == "directory":
            files += [] if name.rstrip("/") in (root, *deltas) else _remote_files(address)
        elif not name.endswith("/"):
            files.append(_remote_file(address, entry))
    files += [_delta_table(system.unstrip_protocol(table), log) for table, log in logs.items()]
    return list(dict.fromkeys(files))


def _remote_file(url: str, entry: dict[str, Any]) -> File:
    time = entry.get("LastModified") or entry.get("last_modified") or entry.get("mtime")
    modified = time.timestamp() if isinstance(time, datetime.datetime) else time
    return File(url, entry.get("size") or 0, modified, str(entry.get("ETag", "")))
