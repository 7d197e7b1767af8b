"""A real Prefect server, shared by the tests, and a listener for notifications."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from making import COMMAND, TICKETS, table, write
from tailcheck.flows.internals import send_what_is_queued
from tailcheck.flows.server import own_server

PATIENCE = int(os.environ.get("TAILCHECK_TEST_PATIENCE", "240"))
ENDED = ("COMPLETED", "FAILED", "CRASHED")


def _eventually(ask):
    deadline = time.monotonic() + PATIENCE
    while not (answer := ask()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.2)
    return answer


class Api:
    """What a server has on record, read as its UI reads it."""

    def __init__(self, url, auth=None):
        self.url, self.auth = url, auth

    def post(self, path, **body):
        def ask():
            response = httpx.post(
                f"{self.url}/{path}", json=body, auth=self.auth, timeout=PATIENCE, trust_env=False
            )
            # The server says 503 while SQLite is locked, and Prefect's own client tries again too.
            return response.status_code != 503 and response

        return _eventually(ask).raise_for_status().json()

    def runs(self, tag):
        return self.post("flow_runs/filter", flow_runs={"tags": {"all_": [tag]}}, sort="EXPECTED_START_TIME_ASC")

    def finished(self, tag, count=1):
        def ask():
            runs = [run for run in self.runs(tag) if run["state_type"] in ENDED]
            return runs if len(runs) >= count else None

        return _eventually(ask)

    def ended_tasks(self, run, count=5):
        """The server records tasks from events, a little late, and a task may show before its state does."""

        def ask():
            found = self.post("task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
            ended = [task for task in found if task["state"] and task["state"]["type"] in ENDED]
            ended.sort(key=lambda task: task["expected_start_time"])
            return len(ended) >= count and {task["name"]: task["state"] for task in ended}

        return _eventually(ask)

    def log(self, run):
        def ask():
            lines = self.post("logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
            ended = any(re.search(r"Finished in state|\nRun \d{8}", line["message"]) for line in lines)
            return ended and "\n".join(line["message"] for line in lines)

        return _eventually(ask)

    def artifacts(self, run):
        found = self.post("artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}})
        return {artifact["key"].rpartition("-")[2]: artifact for artifact in found}

    def events(self, name):
        wanted = {"resource": {"id": [f"tailcheck.model.{name}"]}}
        return _eventually(lambda: self.post("events/filter", filter=wanted)["events"])

    def start(self, deployment, **parameters):
        [found] = self.post("deployments/filter", deployments={"name": {"any_": [deployment]}})
        return self.post(f"deployments/{found['id']}/create_flow_run", parameters=parameters)


@pytest.fixture(scope="session")
def api_at():
    return Api


@pytest.fixture(scope="session")
def eventually():
    return _eventually


@pytest.fixture(scope="session")
def shared_server():
    with own_server(ui_port=None) as address:
        yield f"{address}/api"
        send_what_is_queued()


@pytest.fixture
def api(shared_server, monkeypatch):
    monkeypatch.setattr("tailcheck.flows.server.SECONDS_TO_ANSWER", PATIENCE)
    with temporary_settings({PREFECT_API_URL: shared_server}):
        yield Api(shared_server)


@pytest.fixture
def free_port():
    def choose():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return choose


@pytest.fixture
def model():
    """Writes a config under a name that no other test has. Its model's macro F1 is 0.664."""

    def make(floor=0.6, cells=TICKETS, top="", more="", predictions=None):
        name = f"m{uuid.uuid4().hex[:8]}"
        (table(cells) if isinstance(cells, str) else cells).write_csv(f"{name}.csv")
        source = predictions or f"{name}.csv"
        text = f'{top}\n[data]\npredictions = "{source}"\n[gate]\nmacro_f1 = {floor}\n{more}\n'
        return SimpleNamespace(name=name, path=write(f"{name}.toml", text))

    return make


@pytest.fixture
def inbox():
    """`save` makes a notification block that posts to this listener, and `told` holds what arrived."""
    told, name = [], f"inbox-{uuid.uuid4().hex[:8]}"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    def save(url=None):
        block = CustomWebhookNotificationBlock(name=name, url=address, json_data={"body": "{{body}}"})
        with temporary_settings({PREFECT_API_URL: url or get_current_settings().api.url}):
            block.save(name)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        address = f"http://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        setting = f'notify = "custom-webhook/{name}"'
        yield SimpleNamespace(told=told, name=name, address=address, save=save, setting=setting)
        listener.shutdown()


@pytest.fixture
def launch(folder):
    """Starts a process on this test's own Prefect home, and stops it afterwards. `output()` is all it printed."""
    started = []

    def start(*command, cwd=None, user=None, **environment):
        log = Path(folder, f"process-{len(started)}.log")
        settings = {**os.environ, "PREFECT_HOME": str(folder / "prefect"), "PYTHONUNBUFFERED": "1", **environment}
        with log.open("w") as file:
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=file,
                stderr=file,
                env=settings,
                cwd=cwd,
                user=user,
                process_group=0,
            )
        process.output = lambda: log.read_text("utf-8")
        started.append(process)
        return process

    yield start
    for process in reversed(started):
        process.terminate()
        try:
            process.wait(90)
        except subprocess.TimeoutExpired:
            process.kill()


@pytest.fixture(scope="session")
def program():
    def find(name, *folders):
        path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
        assert path, f"This test needs {name} on PATH."
        return path

    return find


@pytest.fixture
def serve(launch, free_port, eventually, api_at):
    """Starts `tailcheck serve` with a server of its own."""

    def start(*paths, **environment):
        port = free_port()
        process = launch(
            *COMMAND, "serve", *paths, "--port", port, PREFECT_RUNNER_POLL_FREQUENCY="1", **environment
        )
        eventually(lambda: "stops serving" in process.output() or process.poll() is not None)
        assert f"Prefect UI: http://127.0.0.1:{port}" in process.output()
        return process, api_at(f"http://127.0.0.1:{port}/api"), port

    return start
