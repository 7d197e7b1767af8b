"""Tell a file's format from its first bytes, and open it."""

import re
import zlib
from dataclasses import replace
from pathlib import Path

import polars as pl

from tailcheck.schemas.errors import TailcheckError
from tailcheck.tables.files import File, unreadable
from tailcheck.tables.readers.base import Hints, Shard, UntidyError
from tailcheck.tables.readers.columnar import Arrow, Delta, Parquet, open_arrow_stream, open_columnar
from tailcheck.tables.readers.delimited import open_delimited
from tailcheck.tables.readers.documents import open_json, open_untidy_json
from tailcheck.tables.readers.text import as_utf8, guess_encoding, open_text, read_head
from tailcheck.tables.readers.untidy import open_untidy
from tailcheck.tables.readers.workbook import open_workbook
from tailcheck.tables.remote import is_url, remote_failure, scrubbed
from tailcheck.tables.workspace import Workspace

READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, EOFError, zlib.error)
_FORMATS = "tailcheck reads CSV, TSV, JSON (each also gzipped), Parquet, Arrow, Excel, Delta and SQL."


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
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(name, path, hints)
    if magic.startswith(b"SQLite f"):
        raise unreadable(name, "is a database", 'Write the source as { url = "sqlite:///…", query = "…" }.')
    head = as_utf8(read_head(path))
    try:
        if head and head.strip() and path not in workspace.untidy and not hints.encoding:
            return (open_json if _is_json(name, head) else open_delimited)(name, path, head, hints)
    except UntidyError:
        pass
    return _open_slowly(name, path, hints, workspace)


def _is_json(name: str, head: str) -> bool:
    return bool(re.match(r'\s*(\{\s*"|\[\s*[{\]])', head) or re.search(r"\.(nd)?jsonl?(\.gz)?$", name.lower()))


def _open_slowly(name: str, path: str, hints: Hints, workspace: Workspace) -> Shard:
    encoding = hints.encoding or guess_encoding(path)
    if encoding is None:
        raise unreadable(name, "is not a table", _FORMATS)
    try:
        with open_text(path, encoding) as text:
            start = text.read(4096)
        if not start.strip() or "\0" in start.partition("\n")[0]:
            raise unreadable(
                name, *(("is not a table", _FORMATS) if start.strip() else ("is empty", "Export it again."))
            )
        if _is_json(name, start):
            shard = open_untidy_json(name, path, encoding)
        else:
            shard = open_untidy(name, path, encoding, hints, workspace.new_file())
    except UnicodeError as error:
        remedy = "Save it as UTF-8, or name its encoding with data.encoding."
        raise unreadable(name, f"is not {encoding} text throughout ({error})", remedy) from None
    guessed = not hints.encoding and not encoding.lower().startswith(("utf", "ascii"))
    return replace(shard, note=f"{name} was read as {encoding}. If names look wrong, set data.encoding." * guessed)
