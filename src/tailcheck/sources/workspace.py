"""Temporary files that last as long as one run."""

import shutil
import sys
import tempfile
import threading
import uuid
from concurrent.futures import Future, wait
from contextlib import ExitStack, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from tailcheck.sources.files import File
from tailcheck.sources.remote import file_system, is_url, reaching


def _copy(stream: str, path: Path, copied: Future[None]) -> None:
    try:
        # Unbuffered, because Python cannot shut down while a thread waits on a buffered standard input.
        standard: Any = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if stream == "-" else None
        with nullcontext(standard) if standard else Path(stream).open("rb") as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
        copied.set_result(None)
    except Exception as error:
        copied.set_exception(error)


class Workspace(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._streams: dict[str, Path] = {}
        self._downloads: dict[File, Path] = {}

    @cached_property
    def _folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tailcheck-")))

    def new_file(self, suffix: str = "") -> Path:
        return self._folder / f"{uuid.uuid4().hex}{suffix}"

    def spooled(self, stream: str) -> Path:
        """A copy of standard input (`-`) or of a pipe, which cannot be read twice."""
        if stream not in self._streams:
            self._streams[stream] = self.new_file()
            copied = Future[None]()
            # polars makes a blocked read resume after Ctrl+C, so this thread must not be the one that waits.
            threading.Thread(target=_copy, args=(stream, self._streams[stream], copied), daemon=True).start()
            while not wait([copied], 0.1).done:
                pass
            copied.result()
        return self._streams[stream]

    def local_copy(self, file: File) -> str:
        if not is_url(file.path):
            return file.path
        if file not in self._downloads:
            copy = self.new_file(Path(file.path.partition("?")[0]).suffix)
            with reaching(file.name):
                system, path = file_system(file.path)
                system.get_file(path, str(copy))
            self._downloads[file] = copy
        return str(self._downloads[file])
