"""The start of a text file, which tells whether polars can read it as it is; and the whole text, for repair."""

import codecs
import gzip
import re
from pathlib import Path
from typing import IO, cast

from tailcheck.schemas.errors import config_error
from tailcheck.sources.files import unreadable
from tailcheck.text.decoding import encoding_of

HEAD_BYTES = 1 << 16
GZIP = b"\x1f\x8b"
FORMATS = "tailcheck reads CSV, TSV, JSON (each also gzipped), Parquet, Arrow, NumPy, Excel, Delta and SQL."


def open_bytes(path: str) -> IO[bytes]:
    with Path(path).open("rb") as raw:
        zipped = raw.read(2) == GZIP
    return cast("IO[bytes]", gzip.open(path)) if zipped else Path(path).open("rb")


def tidy_head(path: str) -> str | None:
    """The first lines, two at least, if they are UTF-8 with line ends that polars knows."""
    with open_bytes(path) as content:
        head = content.read(HEAD_BYTES) + content.readline(1 << 24) + content.readline(1 << 24)
    text = head.decode("utf-8-sig", "replace")
    is_tidy = "\ufffd" not in text and "\0" not in text and text.count("\r") == text.count("\r\n")
    return text if is_tidy and text.strip() else None


def read_text(name: str, path: str, encoding: str | None = None) -> tuple[str, str]:
    """The whole text with plain line ends, and its encoding."""
    with open_bytes(path) as file:
        content = file.read()
    codec = (detected := encoding or encoding_of(content)) or "utf-8"
    try:
        if not (encoding or codec.startswith("utf")):
            _refuse_mixed_encodings(content)
        return re.sub("\r\n?", "\n", codecs.decode(content, codec).removeprefix("\ufeff")), codec
    except UnicodeDecodeError as error:
        if not detected:
            raise unreadable(name, "is not a table", FORMATS) from None
        line = content.count(b"\n", 0, error.start) + 1
        remedy = "Save it as UTF-8, or name its encoding with data.encoding."
        raise unreadable(name, f"is not {error.encoding} text on line {line:,}", remedy) from None
    except (LookupError, ValueError, TypeError):
        raise config_error(
            f'data.encoding "{encoding}" is not an encoding.', 'Try "cp1252" or "utf-16".'
        ) from None


def _refuse_mixed_encodings(content: bytes) -> None:
    """Read as a code page, the UTF-8 lines above one stray byte would spell their classes differently."""
    try:
        content.decode()
    except UnicodeDecodeError as error:
        if not content[: error.start].rpartition(b"\n")[0].isascii():
            raise


def estimated_rows(path: str, head: str) -> int:
    size = Path(path).stat().st_size * (5 if path.endswith(".gz") else 1)
    return max(1, size * head.count("\n") // max(len(head), 1))
