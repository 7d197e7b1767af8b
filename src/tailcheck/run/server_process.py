"""The process of a Prefect server of our own. Nothing here imports Prefect, so both can be importing it at once."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

# It listens once it is told a port, and ends when its standard input closes: not even a killed tailcheck leaves it behind.
_PROGRAM = """
import gc, os, sys, threading
gc.disable()
import uvicorn
from prefect.server.api.server import create_app
if port := sys.stdin.readline():
    server = uvicorn.Server(uvicorn.Config(
        create_app(), host="127.0.0.1", port=int(port), log_level="error", lifespan="on", timeout_graceful_shutdown=10))
    gc.freeze()
    gc.enable()
    threading.Thread(target=lambda: (sys.stdin.read(), setattr(server, "should_exit", True)), daemon=True).start()
    server.run()
os._exit(0)
"""
_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "120",
    "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "120",
}
TEMPORARY = {"PREFECT__SERVER_EPHEMERAL": "1", "PREFECT_UI_ENABLED": "0"}
SERVE_ADDRESS = "tailcheck-serve.url"


@dataclass(frozen=True)
class ServerProcess:
    process: "subprocess.Popen[bytes]"
    log: IO[str]

    def listen(self, port: int) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{port}\n".encode())
        self.process.stdin.flush()

    def stop(self, seconds: float) -> None:
        try:
            self.process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.log.close()


# The temporary server that `head_start` has begun, until it is used or found needless.
waiting: list[ServerProcess] = []


def start(settings: Mapping[str, str], mode: Mapping[str, str]) -> ServerProcess:
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115 - `stop` closes it
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env={**_DEFAULTS, **settings, **os.environ, **mode},
        start_new_session=True,
    )
    return ServerProcess(process, log)


def head_start() -> None:
    """Only a guess that a server is needed: Prefect's own settings decide, once they can be read."""
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    if not ("prefect" in sys.modules or os.environ.get("PREFECT_API_URL") or (home / SERVE_ADDRESS).exists()):
        waiting.append(start({}, TEMPORARY))
