"""Environments, tables, servers and a stopwatch. Imports nothing heavy: a child's peak memory starts at ours."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("TAILCHECK_BENCHMARK_FOLDER", HERE / ".work"))
ENVIRONMENTS = {
    # tailcheck with its own dependencies alone, and with the extras that sources and clusters need.
    "own": ["-c", HERE.parent / "constraints.txt", "-e", HERE.parent],
    "extras": ["-c", HERE.parent / "constraints.txt", "-e", f"{HERE.parent}[test]"],
    "peers": ["-r", HERE / "peers.txt"],
}
SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_HOME": str(WORK / "prefect"),
    # The system's own may be in memory, which would flatter a join that spills.
    "TMPDIR": str(WORK),
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "benchmark",
    "AWS_SECRET_ACCESS_KEY": "benchmark",
    "AWS_REGION": "us-east-1",
}


@cache
def program(environment: str, name: str = "python") -> str:
    folder = WORK / environment
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [folder / "bin/python", "-m", "pip", "install", "-q", *ENVIRONMENTS[environment]], check=True
        )
    return str(folder / "bin" / name)


def table(name: str) -> str:
    path = WORK / "tables" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([program("extras"), HERE / "tables.py", path], check=True)
    # Read once, so that whoever goes first does not pay for the disk.
    subprocess.run(["find", path, "-type", "f", "-exec", "cat", "{}", "+"], stdout=subprocess.DEVNULL, check=True)
    return str(path)


def tailcheck(*arguments: str, environment: str = "own") -> list[str]:
    return [program(environment, "tailcheck"), *arguments]


def peer(name: str, *arguments: str, environment: str = "peers") -> list[str]:
    return [program(environment), str(HERE / "peers.py"), name, *arguments]


@dataclass(frozen=True)
class Lap:
    seconds: float
    mebibytes: float
    figures: dict[str, float]

    def __str__(self) -> str:
        return f"{self.seconds:.{3 if self.seconds < 0.2 else 2}f} s, {self.mebibytes:,.0f} MiB"


def _lap(command: list[str], settings: dict[str, str]) -> Lap:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, stderr=err, cwd=WORK, env=os.environ | SETTINGS | settings)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0), err.seek(0)
        text = out.read(4000)
        if process.returncode and not (
            "tailcheck" in Path(command[0]).name and str(process.returncode) in settings.get("EXITS", "")
        ):
            sys.exit(f"{command} exited {process.returncode}:\n{text}\n{err.read()[-2000:]}")
    figures = _figures(text)
    return Lap(figures.pop("seconds", seconds), usage.ru_maxrss / 1024, figures)


def _figures(text: str) -> dict[str, float]:
    """From a peer's JSON, or from the start of tailcheck's."""
    if '"scores":' not in text:
        return json.loads(text) if text.startswith("{") and '"format"' not in text else {}
    scores = json.JSONDecoder().raw_decode(text.partition('"scores":')[2])[0] or {}
    averages = {
        f"{scheme}_{key}": value
        for scheme, part in scores.items()
        if isinstance(part, dict)
        for key, value in part.items()
    }
    return scores | averages


def race(*commands: list[str], laps: int = 5, **settings: str) -> list[Lap]:
    """The best of some interleaved laps of each; a slow command runs fewer. Their figures must agree."""
    runs: list[list[Lap]] = [[] for _ in commands]
    for _ in range(laps):
        for command, done in zip(commands, runs, strict=True):
            if sum(lap.seconds for lap in done) < 5:
                done.append(_lap(command, settings))
    best = [min(done, key=lambda lap: lap.seconds) for done in runs]
    for other in best[1:]:
        for key, value in other.figures.items():
            if isinstance(value, float) and abs(best[0].figures[key] - value) > (
                1e-4 if key.endswith(("auc", "average_precision")) else 1e-9
            ):
                sys.exit(f"{commands[0]} gives {key} {best[0].figures[key]}, and its peer {value}.")
    return best


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(
    command: list[str], port: int | None = None, user: str | None = None, **settings: str
) -> Iterator[None]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd="/", env=os.environ | SETTINGS | settings, user=user, **quiet) as process:
        try:
            while port and process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield
        finally:
            process.terminate()
