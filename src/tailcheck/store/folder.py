"""Write-once files in a local folder or a bucket."""

import os
import shutil
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from tailcheck.sources.remote import file_system, is_url, reaching, with_environment


class Folder:
    def __init__(self, root: str) -> None:
        self.root = root

    def sizes(self, part: str) -> dict[str, int]:
        """The files in a subfolder."""
        try:
            with os.scandir(f"{self.root}/{part}") as entries:
                return {entry.name: entry.stat().st_size for entry in entries if not entry.name.startswith(".")}
        except FileNotFoundError:
            return {}

    def names(self, part: str) -> Iterable[str]:
        with suppress(FileNotFoundError):
            return [name for name in os.listdir(f"{self.root}/{part}") if not name.startswith(".")]  # noqa: PTH208
        return []

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        """None for a file that is not there."""
        contents: list[bytes | None] = []
        for name in names:
            try:
                with open(f"{self.root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 - thousands of these
                    contents.append(file.read())
            except FileNotFoundError:
                contents.append(None)
        return contents

    def fetch(self, name: str, scratch: Path) -> Path:
        """A local path with the file's content, which may not exist."""
        return Path(self.root, name)

    def write(self, name: str, content: bytes | Path) -> None:
        write_whole(Path(self.root, name), content)

    def create(self, name: str, content: bytes) -> None:
        """Raises FileExistsError if the file is there, even when another process made it this instant."""
        write_whole(Path(self.root, name), content, exclusive=True)


class Bucket(Folder):
    """An object appears whole or not at all, so writing needs no more than a put."""

    def __init__(self, url: str, configured: str) -> None:
        super().__init__(url)
        self._system, self._path = file_system(url)
        self._configured = configured

    def sizes(self, part: str) -> dict[str, int]:
        with reaching(self._configured):
            try:
                entries = self._system.ls(f"{self._path}/{part}", detail=True)
            except FileNotFoundError as error:
                if "bucket does not exist" in str(error):
                    raise
                return {}
        return {entry["name"].rpartition("/")[2]: entry["size"] for entry in entries}

    def names(self, part: str) -> Iterable[str]:
        return self.sizes(part)

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        paths = [f"{self._path}/{name}" for name in names]
        with reaching(self._configured):
            contents = self._system.cat_ranges(paths, None, None, on_error="return") if paths else []
            for content in contents:
                if isinstance(content, Exception) and not isinstance(content, FileNotFoundError):
                    raise content
        return [content if isinstance(content, bytes) else None for content in contents]

    def fetch(self, name: str, scratch: Path) -> Path:
        with reaching(self._configured):
            if self._system.exists(f"{self._path}/{name}"):
                self._system.get_file(f"{self._path}/{name}", str(scratch))
        return scratch

    def write(self, name: str, content: bytes | Path) -> None:
        with reaching(self._configured):
            if isinstance(content, Path):
                self._system.put_file(str(content), f"{self._path}/{name}")
            else:
                self._system.pipe_file(f"{self._path}/{name}", content)

    def create(self, name: str, content: bytes) -> None:
        with reaching(self._configured), suppress(FileExistsError):
            self._system.pipe_file(f"{self._path}/{name}", content, mode="create")
            return
        raise FileExistsError(name)


def open_folder(location: str, name: str) -> Folder:
    root = f"{with_environment(location).rstrip('/')}/{name}"
    return Bucket(root, location) if is_url(root) else Folder(root)


def write_whole(path: Path, content: bytes | Path, *, exclusive: bool = False) -> None:
    """After a kill, a full disk or a power cut, the path holds what it held before or all of `content`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            if isinstance(content, Path):
                with content.open("rb") as source:
                    shutil.copyfileobj(source, file, 1 << 20)
            else:
                file.write(content)
            file.flush()
            os.fsync(file.fileno())
        # A link is refused where the path exists, and a rename is not.
        (partial(os.link, draft) if exclusive else draft.replace)(path)
    finally:
        draft.unlink(missing_ok=True)
    # The file is in place, so failing now would misreport what has happened. Windows cannot sync a folder.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
