"""Servers for the tests, each on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest


def _free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture
def dead_port():
    """A port that is held, so that nobody else can answer on it, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """An empty bucket: its `url`, and `put` to copy local files and folders there under the same names."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    client, name = boto3.client("s3", endpoint_url=s3_endpoint), f"b{uuid.uuid4().hex}"
    client.create_bucket(Bucket=name)

    class Bucket:
        url = f"s3://{name}"

        def put(self, path):
            for file in [Path(path), *Path(path).rglob("*")]:
                if file.is_file():
                    client.put_object(Bucket=name, Key=file.as_posix(), Body=file.read_bytes())
            return f"{self.url}/{path}"

    return Bucket()


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a new PostgreSQL server, without a database's name."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.fail("These tests need PostgreSQL's initdb, on PATH or in /usr/lib/postgresql.")
    programs, port = Path(found).resolve().parent, _free_port()
    # PostgreSQL will not run as root, and its user cannot enter pytest's own folders.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="tailcheck-postgres-") as home:

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=home, user=user, check=True)

        Path(home, "password").write_text("hunter2secret")
        if user:
            shutil.chown(home, user)
            shutil.chown(Path(home, "password"), user)
        run("initdb", "-U", "ml", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "-N")
        options = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://ml:hunter2secret@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
