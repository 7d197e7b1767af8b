"""Tell a file's format from its first bytes, and open it."""

import re
from dataclasses import replace
from pathlib import Path

from tailcheck.schemas.errors import TailcheckError
from tailcheck.sources.files import File, unreadable
from tailcheck.sources.formats.arrays import is_archive_of_arrays, open_arrays
from tailcheck.sources.formats.columnar import Arrow, Delta, Parquet, open_arrow_stream, open_columnar
from tailcheck.sources.formats.delimited import open_delimited, open_repaired
from tailcheck.sources.formats.documents import open_json, open_parsed_json
from tailcheck.sources.formats.head import FORMATS, read_text, tidy_head
from tailcheck.sources.formats.shard import READ_ERRORS, Hints, Shard
from tailcheck.sources.formats.workbook import open_workbook
from tailcheck.sources.remote import is_url, remote_failure, scrubbed
from tailcheck.sources.workspace import Workspace

_OTHER_TEXT = {
    r"\A(\s|%.*\n)*@relation\s": ("an ARFF file", "Convert it with Weka's CSVSaver."),
    r"^=== Predictions (on|under) .*===\s*\n\s*inst#  ": (
        "Weka's plain text",
        "Choose CSV under Output predictions.",
    ),
}


def read_failure(name: str, path: str, error: BaseException) -> TailcheckError:
    if is_url(path) and isinstance(error, OSError):
        return remote_failure(name, error)
    if isinstance(error, PermissionError):
        return unreadable(name, "cannot be read: permission denied", "Give this user read access to it.")
    return unreadable(
        name, f"cannot be read whole: {scrubbed(error, name)}", "It may be truncated. Export it again."
    )


def open_file(file: File, name: str, hints: Hints, workspace: Workspace) -> Shard:
    try:
        if file.delta:
            return _open_delta(name, file.path)
        # A web server need not serve ranges of a file, as an object store does.
        if is_url(file.path) and file.path.endswith(".parquet") and not file.path.startswith("http"):
            shard = open_columnar(Parquet, name, file.path)
        else:
            shard = _open_local(name, workspace.local_copy(file), hints, workspace)
    except READ_ERRORS as error:
        raise read_failure(name, file.path, error) from None
    taken = {heading.strip().lower() for heading in shard.header}
    values = file.partition_values(hints.is_configured)
    constants = tuple((key, value) for key, value in values.items() if key.lower() not in taken)
    return replace(shard, constants=constants, private=shard.path != file.path)


def _open_delta(name: str, path: str) -> Shard:
    try:
        return open_columnar(Delta, name, path)
    except TailcheckError:
        raise
    except Exception as error:  # deltalake's errors share no base class.
        if re.search("(?i)feature|reader version|column.?mapping", str(error)):
            remedy = "Copy its rows to a Delta table without that feature, or read it through a SQL query."
            raise unreadable(
                name, f"uses a Delta feature that deltalake cannot read: {scrubbed(error, name)}", remedy
            ) from None
        raise read_failure(name, path, error) from None


def _open_local(name: str, path: str, hints: Hints, workspace: Workspace) -> Shard:
    with Path(path).open("rb") as content:
        magic = content.read(8)
    if magic.startswith(b"PAR1"):
        return open_columnar(Parquet, name, path)
    if magic.startswith(b"ARROW1"):
        return open_columnar(Arrow, name, path)
    if magic.startswith(b"\xff\xff\xff\xff"):
        return open_arrow_stream(name, path)
    if magic.startswith(b"\x93NUMPY") or (magic.startswith(b"PK\x03\x04") and is_archive_of_arrays(path)):
        return open_arrays(name, path)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(name, path, hints)
    if magic.startswith(b"SQLite f"):
        raise unreadable(name, "is a database", 'Write the source as { url = "sqlite:///…", query = "…" }.')
    head = None if hints.encoding else tidy_head(path)
    for mark, (kind, remedy) in _OTHER_TEXT.items():
        if re.search(mark, (head or "")[:4096], re.IGNORECASE | re.MULTILINE):
            raise unreadable(name, f"is {kind}, which tailcheck does not read", remedy)
    shard = head and (open_json if _is_json(name, head) else open_delimited)(name, path, head, hints)
    return shard or _open_slowly(name, path, hints, workspace)


def _is_json(name: str, head: str) -> bool:
    return bool(re.match(r'\s*(\{\s*"|\[\s*[{\]])', head) or re.search(r"\.(nd)?jsonl?(\.gz)?$", name.lower()))


def _open_slowly(name: str, path: str, hints: Hints, workspace: Workspace) -> Shard:
    text, encoding = read_text(name, path, hints.encoding)
    start = text[:4096]
    if not start.strip():
        raise unreadable(name, "is empty", "Export it again.")
    if "\0" in start.partition("\n")[0]:
        raise unreadable(name, "is not a table", FORMATS)
    shard = (
        open_parsed_json(name, text)
        if _is_json(name, start)
        else open_repaired(name, text, hints, workspace.new_file())
    )
    if hints.encoding or encoding.lower().startswith(("utf", "ascii")):
        return shard
    return replace(shard, note=f"{name} was read as {encoding}. If names look wrong, set data.encoding.")
