"""Whatever stops a run, its exit code is never that of a verdict."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from making import COMMAND, write
from tailcheck.run import steps

TASKS = ["load", "validate", "metrics", "publish", "gate"]
CRASHES = {
    "error": lambda: 1 / 0,
    "exit": lambda: sys.exit(0),
    "interrupt": lambda: signal.raise_signal(signal.SIGINT),
    "terminate": lambda: signal.raise_signal(signal.SIGTERM),
}


@pytest.fixture
def signals_as_in_the_command():
    before = {kind: signal.signal(kind, signal.default_int_handler) for kind in (signal.SIGINT, signal.SIGTERM)}
    yield
    for kind, handler in before.items():
        signal.signal(kind, handler)


@pytest.mark.usefixtures("signals_as_in_the_command")
@pytest.mark.parametrize("crash", CRASHES)
@pytest.mark.parametrize("task", TASKS)
def test_crash_in_any_task_exits_3_and_notifies_once(api, cli, model, inbox, monkeypatch, task, crash):
    good = model(top=inbox.setting)
    inbox.save()
    monkeypatch.setattr(steps, task, lambda *_: CRASHES[crash]())
    assert cli("check", good.path).code == 3
    assert api.runs(good.name)[0]["state_name"] == ("Failed" if crash == "error" else "Crashed")
    assert [told["body"].startswith(f"COULD NOT FINISH {good.name}") for told in inbox.told] == [True]


def test_interrupted_call_with_several_configs_leaves_no_earlier_report(cli, model, monkeypatch):
    write("all.xml", "yesterday's pass")
    monkeypatch.setattr("tailcheck.run.steps.validate", lambda *_: sys.exit(0))
    assert cli("check", model().path, model().path, "--no-prefect", "--junit", "all.xml").code == 3
    assert not Path("all.xml").exists()


def seconds_kept_from_a_core(process):
    """By other work on a busy machine. Only Linux tells."""
    counters = Path(f"/proc/{process.pid}/schedstat")
    return int(counters.read_text().split()[1]) / 1e9 if counters.exists() else 0


@pytest.mark.parametrize("listening", [False, True], ids=["refuses", "never answers"])
def test_unreachable_api_exits_3_within_10_seconds_and_names_the_way_round(model, monkeypatch, listening):
    write("out.xml", "yesterday's pass")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        monkeypatch.setenv("PREFECT_API_URL", f"http://ada:hunter2@127.0.0.1:{dead.getsockname()[1]}/api")
        start = time.monotonic()
        command = [*COMMAND, "check", model().path, "--junit", "out.xml"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            said = process.stderr.read()
            seconds = time.monotonic() - start - seconds_kept_from_a_core(process)
    assert process.returncode == 3
    assert seconds < 10
    assert "--no-prefect" in said
    assert not [word for word in ("Traceback", "hunter2") if word in said]
    assert not Path("out.xml").exists()


@pytest.mark.services
def test_a_server_that_dies_ends_the_check_and_moves_no_baseline(model, launch, serve, folder):
    server, api, _ = serve(model().path)
    os.mkfifo("pipe")
    made = model(predictions="pipe")
    process = launch(*COMMAND, "check", made.path, "--promote", PREFECT_API_URL=api.url)
    with Path("pipe").open("w") as pipe:
        [child] = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        os.kill(int(child), signal.SIGKILL)
        pipe.write(Path(f"{made.name}.csv").read_text())
    assert (process.wait(120), server.wait(120)) == (3, 3)
    assert [
        "stopped answering" in one.output() and "Traceback" not in one.output() for one in (process, server)
    ] == [True] * 2
    assert not list(folder.glob(".tailcheck/*/promotions/*"))
