"""The files in deploy/. No container runs here: the compose file's commands run as plain processes."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest
import yaml
from prefect.settings import PREFECT_API_AUTH_STRING, temporary_settings

from making import ROOT, table, write

DEPLOY = ROOT / "deploy"
SETTINGS = {"POSTGRES_PASSWORD": "k7Qp2xw", "PREFECT_AUTH": "team:open-sesame", "CHECKS": "/srv/checks"}


@pytest.fixture
def compose(program):
    def config(settings):
        command = [program("docker-compose"), "--file", DEPLOY / "compose.yaml", "--env-file", write("none", "")]
        environment = {"PATH": os.environ["PATH"], "HOME": str(Path.cwd()), **settings}
        return subprocess.run(
            [*command, "config", "--format", "json"], env=environment, capture_output=True, text=True, check=False
        )

    return config


@pytest.fixture
def postgresql(launch, program, free_port, eventually):
    """The port of a database that has the compose file's user and password."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)
        password = write(f"{home}/password", SETTINGS["POSTGRES_PASSWORD"])
        options = ["-D", f"{home}/data", "-U", "prefect", "-E", "UTF8", "-A", "scram-sha-256", "--no-sync"]
        init = launch(program("initdb", *folders), *options, "--pwfile", password, cwd=home, user=user)
        assert init.wait(240) == 0, init.output()
        options = ["-D", f"{home}/data", "-p", port, "-h", "127.0.0.1", "-k", home, "-F"]
        server = launch(program("postgres", *folders), *options, cwd=home, user=user)
        eventually(lambda: "ready to accept" in server.output())
        options = ["-h", "127.0.0.1", "-p", port, "-U", "prefect", "prefect"]
        create = launch(program("createdb", *folders), *options, PGPASSWORD=SETTINGS["POSTGRES_PASSWORD"])
        assert create.wait(240) == 0, create.output()
        yield port
        server.send_signal(signal.SIGINT)
        server.wait(120)


@pytest.mark.services
def test_compose_file_publishes_only_the_server_and_only_on_loopback(compose):
    services = json.loads(compose(SETTINGS).stdout)["services"]
    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert ports == [("server", "127.0.0.1")]
    assert Path(services["worker"]["build"]["context"], services["worker"]["build"]["dockerfile"]).is_file()


@pytest.mark.services
@pytest.mark.parametrize("secret", ["POSTGRES_PASSWORD", "PREFECT_AUTH"])
def test_compose_file_has_no_default_password(compose, secret):
    done = compose(SETTINGS | {secret: ""})
    assert done.returncode != 0
    assert f"Set {secret}" in done.stderr


@pytest.mark.services
def test_worker_runs_the_deployment_from_a_server_on_postgresql_that_needs_a_password(
    compose, postgresql, launch, free_port, eventually, api_at, model, inbox, folder, monkeypatch
):
    port, services = free_port(), json.loads(compose(SETTINGS).stdout)["services"]
    bad = model(0.9, top=inbox.setting)
    write(
        "prefect.yaml",
        (DEPLOY / "prefect.yaml").read_text().replace("/checks/tailcheck.toml", str(folder / bad.path)),
    )
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def local(text):
        text = re.sub(r"0\.0\.0\.0|(?<=//)server", "127.0.0.1", text).replace("4200", str(port))
        return text.replace("database:5432", f"127.0.0.1:{postgresql}")

    def start(name):
        environment = {key: local(value) for key, value in services[name]["environment"].items()}
        return launch(*map(local, services[name]["command"]), **environment)

    server, health = start("server"), [local(part) for part in services["server"]["healthcheck"]["test"][1:]]
    eventually(
        lambda: (
            server.poll() is not None or not subprocess.run(health, capture_output=True, check=False).returncode
        )
    )
    assert server.poll() is None, server.output()
    url = f"http://127.0.0.1:{port}/api"
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        api_at(url).runs("tailcheck")
    register = start("register")
    assert register.wait(240) == 0, register.output()
    worker, api = start("worker"), api_at(url, tuple(SETTINGS["PREFECT_AUTH"].split(":")))
    with temporary_settings({PREFECT_API_AUTH_STRING: SETTINGS["PREFECT_AUTH"]}):
        inbox.save(url)
    started = api.start("tickets")
    run = next(run for run in api.finished("tailcheck") if run["id"] == started["id"])
    assert run["state"]["message"].startswith(f"BLOCKED {bad.name}"), worker.output()
    assert api.ended_tasks(run)["gate"]["name"] == "Failed"
    assert eventually(lambda: inbox.told)[0]["body"].endswith(f"127.0.0.1:{port}/runs/flow-run/{run['id']}")
    for process in (worker, server):
        process.terminate()
        process.wait(120)


@pytest.mark.services
def test_github_workflow_passes_actionlint(program):
    command = [program("actionlint"), DEPLOY / "github-actions.yml"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("file", ["github-actions.yml", "gitlab-ci.yml"])
def test_a_template_deploys_only_a_model_that_passed(cli, folder, monkeypatch, file):
    text = (DEPLOY / file).read_text()
    assert ("cache" in text, bool(yaml.safe_load(text))) == (False, True)
    check, verify = (
        shlex.split(line.replace("$MODEL", "model"))
        for line in re.findall("tailcheck ((?:check|verify) .*)", text)
    )
    table(good := "a>a*190 a>b*10 b>b*90 b>a*10").write_csv("p.csv")
    assert cli("init", "p.csv").code == 0

    def deploys(change, cells, *, has_store=True, swapped=False):
        for job in ("check", "deploy"):
            ignored = shutil.ignore_patterns("runs", "reports", "summaries")
            (folder / change / job).mkdir(parents=True)
            shutil.copy(folder / "tailcheck.toml", folder / change / job)
            if has_store:
                shutil.copytree(folder / ".tailcheck", folder / change / job / ".tailcheck", ignore=ignored)
        monkeypatch.chdir(folder / change / "check")
        table(cells).write_csv("p.csv")
        write("model/weights", change)
        if cli(*check).code:
            return False
        for artifact in ("model", ".tailcheck"):
            shutil.copytree(artifact, f"../deploy/{artifact}", dirs_exist_ok=True)
        monkeypatch.chdir("../deploy")
        write("model/weights", "other" if swapped else change)
        return cli(*verify).code == 0

    assert [deploys("first", good), deploys("good", "a>a*195 a>b*5 b>b*92 b>a*8")] == [True, True]
    assert not deploys("bad", "a>a*190 a>b*10 b>b*40 b>a*60")
    assert not deploys("swapped", good, swapped=True)
    assert not deploys("lost", good, has_store=False)
