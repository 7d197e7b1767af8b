"""From a file's bytes to its text."""

import codecs
import gzip
import io
from itertools import islice
from pathlib import Path
from typing import IO, cast

from tailcheck.configure import encoding_of
from tailcheck.schemas.errors import config_error

HEAD_BYTES = 1 << 16
GZIP = b"\x1f\x8b"


def open_bytes(path: str) -> IO[bytes]:
    with Path(path).open("rb") as raw:
        zipped = raw.read(2) == GZIP
    return cast("IO[bytes]", gzip.open(path)) if zipped else Path(path).open("rb")


def read_head(path: str) -> bytes:
    with open_bytes(path) as content:
        head = content.read(HEAD_BYTES)
        # Whole lines only, and two at least, however wide the table.
        return head + content.readline(1 << 24) + content.readline(1 << 24) if not _is_wide(head) else head


def _is_wide(head: bytes) -> bool:
    """UTF-16 and UTF-32 have a zero byte by the end of the first line. A later one is a stray character."""
    return b"\0" in head[: head.find(b"\n") + 2 if b"\n" in head else None]


def as_utf8(head: bytes) -> str | None:
    """The text, if polars can take these bytes as they are."""
    try:
        text = head.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if _is_wide(head) or text.count("\r") != text.count("\r\n") else text


def guess_encoding(path: str) -> str | None:
    """None for what is not text."""
    sample = read_head(path)
    if not _is_wide(sample) and not sample.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with open_bytes(path) as content:
            sample = b"".join(islice((line for line in content if not line.isascii()), 2000)).replace(b"\0", b"")
    return encoding_of(sample)


def open_text(path: str, encoding: str) -> IO[str]:
    try:
        codec = codecs.lookup(encoding).name
        return io.TextIOWrapper(open_bytes(path), "utf-8-sig" if codec == "utf-8" else codec)
    except LookupError:
        raise config_error(
            f'data.encoding "{encoding}" is not an encoding.', 'Try "cp1252" or "utf-16".'
        ) from None


def estimated_rows(path: str, head: str) -> int:
    size = Path(path).stat().st_size * (5 if path.endswith(".gz") else 1)
    return max(1, size * head.count("\n") // max(len(head), 1))
