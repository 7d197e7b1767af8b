"""Signs that a set of files is not the whole table, or is not the table at all."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tailcheck.sources.files import DELTA_LOG, File, shown, unreadable
from tailcheck.sources.formats.shard import Shard
from tailcheck.sources.remote import file_system, is_url, reaching, without_environment
from tailcheck.text.wording import plural

_WRITE_AGAIN = "Wait for the job that writes it to finish, or run that job again."
_NUMBERED = re.compile(r"(.*?)(\d+)-of-(\d+)(\D.*)?")


def confirm_whole(files: Sequence[File]) -> None:
    """Raises `table.readable` if the files lie in a Delta table, or their writer has not committed them all."""
    files = [file for file in files if not file.path.startswith(("http://", "https://"))]
    folders = {_parent(file.path): file for file in files}
    above = {outer: file for folder, file in folders.items() for outer in _folders_from(folder)}
    for folder, file in above.items():
        with reaching(file.location):
            if _exists(f"{folder}/{DELTA_LOG}"):
                cause = "is inside a Delta table, whose folders also hold rows that were deleted"
                raise unreadable(shown(file.location), cause, f"Read the table itself: {_named(folder, file)}")
    several = [file for file in files if file.is_part]
    for folder, file in {_job_folder(file.path): file for file in several}.items():
        with reaching(file.location):
            if leftover := _uncommitted(folder):
                raise unreadable(_named(folder, file), f"is not fully written: it holds {leftover}", _WRITE_AGAIN)
    _confirm_numbers(several)


def is_empty_partition(file: File) -> bool:
    """Spark writes its first part even with no rows. A later part of no bytes has lost them."""
    is_first_text = re.search(r"/part-0+\b[^/]*\.(csv|json|txt)$", file.path.replace(os.sep, "/"))
    return bool(file.is_part and not file.size and is_first_text) and _exists(f"{_parent(file.path)}/_SUCCESS")


def confirm_headless(empty: File, shards: Sequence[Shard]) -> None:
    """A job that writes headers writes one into a part with no rows too."""
    if not shards or (empty.path.endswith(".csv") and any(any(shard.reader.header) for shard in shards)):
        raise unreadable(empty.name, "is empty", _WRITE_AGAIN)


def _parent(path: str) -> str:
    return path.rpartition("/")[0] if is_url(path) else str(Path(path).resolve().parent)


def _folders_from(folder: str) -> list[str]:
    if not is_url(folder):
        return [folder, *map(str, Path(folder).parents)]
    parts = folder.split("/")
    return ["/".join(parts[:end]) for end in range(3, len(parts) + 1)]


def _job_folder(path: str) -> str:
    """A job keeps its markers above any Hive folders such as `language=de`."""
    return re.sub(r"([/\\][^/\\=]+=[^/\\]*)+$", "", _parent(path))


def _named(folder: str, file: File) -> str:
    return shown(without_environment(folder, file.location) if is_url(folder) else folder)


def _exists(path: str) -> bool:
    if not is_url(path):
        return os.path.exists(path)  # noqa: PTH110 - pathlib raises on a folder that cannot be entered.
    system, inner = file_system(path)
    try:
        return bool(system.exists(inner))
    except PermissionError:  # Access may be granted to one prefix of a bucket only.
        return False


def _uncommitted(folder: str) -> str | None:
    if is_url(folder):
        system, inner = file_system(folder)
        names = {name.rstrip("/").rpartition("/")[2] for name in system.ls(inner, detail=False)}
    else:
        names = {child.name for child in Path(folder).iterdir()}
    for name in sorted(names):
        is_open = name.startswith("_started_") and name.replace("_started_", "_committed_") not in names
        if is_open or name == "_temporary" or name.startswith(".spark-staging") or ".inprogress" in name:
            return str(name)
    return None


def _confirm_numbers(files: Sequence[File]) -> None:
    """Names such as `part-00002-of-00008` say how many parts there are."""
    found = defaultdict(list)
    for file in files:
        if named := _NUMBERED.fullmatch(file.path):
            found[named[1], int(named[3])].append(file)
    for (_, total), parts in found.items():
        if len(parts) < total:
            cause = f"is one of {plural(total, 'part')}, and only {len(parts):,} of them can be found"
            raise unreadable(parts[0].name, cause, _WRITE_AGAIN)
