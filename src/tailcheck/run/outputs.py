"""The files that a run was asked to write."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from tailcheck.run.request import Plan
from tailcheck.schemas.config_file import ConfigLike
from tailcheck.schemas.errors import InputError, config_error
from tailcheck.schemas.records import History
from tailcheck.schemas.result import Result
from tailcheck.sources.files import find_files
from tailcheck.sources.remote import is_url
from tailcheck.sources.source import on_day
from tailcheck.store.folder import write_whole

REPORTS = ("json", "junit", "markdown", "html")


class Renderings(dict[str, str]):
    """Each report is rendered when first asked for, and once."""

    def __init__(self, results: Sequence[Result], history: History | None = None) -> None:
        super().__init__()
        self.results, self.history = results, history

    @cached_property
    def compact_json(self) -> bytes:
        documents = [result.model_dump_json().encode() for result in self.results]
        return documents[0] if len(documents) == 1 else b"[" + b",".join(documents) + b"]"

    def __missing__(self, kind: str) -> str:
        if kind == "json":
            return self.compact_json.decode() + "\n"
        self[kind] = import_module(f"tailcheck.reports.{kind}").render(self.results, self.history)
        return self[kind]


class Destinations:
    """For each kind of output, a path that may hold `{name}`, or `-` for standard output."""

    def __init__(self, paths: Mapping[str, str | os.PathLike[str]]) -> None:
        self._paths = {kind: os.fspath(path) for kind, path in paths.items()}
        self._checked = False

    def wants(self, kind: str) -> bool:
        return kind in self._paths

    def protect(self, config: ConfigLike, plan: Plan | None, name: str) -> None:
        """Drops and refuses any output that would overwrite an input or another output."""
        if not self._paths:
            return
        taken = {} if isinstance(config, Mapping) else {Path(config).resolve(): "the config"}
        taken |= dict.fromkeys(_input_files(plan) if plan else (), "an input")
        faults = []
        for kind in list(self._paths):
            path = self._path(kind, name)
            if kind not in (*REPORTS, "errors"):
                faults.append(f"There is no output called {kind}.")
            elif kind == "errors" and path.suffix in (".parquet", ".xlsx", ".json", ".jsonl"):
                faults.append(f"--errors writes CSV, not {path.suffix}.")
            elif path.is_dir() or path.resolve() in taken:
                faults.append(f"--{kind} {self._paths[kind]} is {taken.get(path.resolve(), 'a folder')}.")
            else:
                taken[path.resolve()] = f"the --{kind} output too"
                continue
            del self._paths[kind]
        self._checked = plan is not None
        if faults:
            raise config_error(" ".join(faults), "Give each output a file of its own.")

    def write(self, renderings: Renderings, name: str) -> None:
        for kind in filter(self.wants, REPORTS):
            self.put(kind, renderings[kind].encode(), name)

    def put(self, kind: str, content: bytes | Path, name: str) -> None:
        path = self._path(kind, name)
        if self._paths[kind] != "-" and not (path.is_symlink() or (path.exists() and not path.is_file())):
            write_whole(path, content)
            return
        # A rename would replace a link or a device such as /dev/stdout, not write to it.
        with open(os.dup(1), "wb") if self._paths[kind] == "-" else path.open("wb") as stream:  # noqa: PTH123
            sys.stdout.flush()
            if isinstance(content, Path):
                with content.open("rb") as source:
                    shutil.copyfileobj(source, stream)
            else:
                stream.write(content)

    @contextmanager
    def removed_on_error(self, name: str) -> Iterator[None]:
        """An earlier run's report must not be taken for the verdict of a run that crashed."""
        try:
            yield
        except BaseException:
            self.remove(name)
            raise

    def remove(self, name: str) -> None:
        for path in (self._path(kind, name) for kind in REPORTS if self._checked and self.wants(kind)):
            with suppress(OSError):
                if path.is_file() and not path.is_symlink():
                    path.unlink()

    def _path(self, kind: str, name: str) -> Path:
        return Path(self._paths[kind].replace("{name}", quote(name, safe=" ")))


def _input_files(plan: Plan) -> Iterator[Path]:
    for place in (plan.predictions, plan.baseline, plan.config.data.train, plan.config.data.truth):
        for day in plan.days if isinstance(place, str) and not is_url(place) and "${" not in place else ():
            with suppress(InputError):
                yield from (Path(file.path).resolve() for file in find_files(on_day(str(place), day)))
