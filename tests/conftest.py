import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest_plugins = ["servers"]

# Before anything imports Prefect or an AWS library: no telemetry, no metadata look-ups, nobody's real settings.
for name in [
    name for name in os.environ if name.startswith(("PREFECT_", "AWS_", "GITHUB_", "GITLAB_", "MLFLOW_"))
]:
    del os.environ[name]
_prefect_home = tempfile.TemporaryDirectory(prefix="tailcheck-tests-")
os.environ |= {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_HOME": _prefect_home.name,
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing-secret",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "COLUMNS": "80",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch) -> Path:
    """Every test works in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(capfd):
    """Run a command in this process. `text` is all that it printed, with lines joined."""
    from tailcheck.cli.main import main

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, text=" ".join((out + err).split()))

    return run
