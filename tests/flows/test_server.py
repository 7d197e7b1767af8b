"""The server that `tailcheck check` starts when no API is configured."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from making import COMMAND

pytestmark = pytest.mark.services


def test_checks_that_start_together_on_a_fresh_home_lose_no_state(model, launch, folder):
    models = [model(floor) for floor in (0.6, 0.9, 0.6, 0.9)]
    checks = [launch(*COMMAND, "check", one.path) for one in models]
    assert [check.wait(600) for check in checks] == [0, 1, 0, 1], [check.output() for check in checks]
    assert not [check.output() for check in checks if "Traceback" in check.output()]
    with closing(sqlite3.connect(folder / "prefect/prefect.db")) as database:
        states = Counter(database.execute("select name, state_name from task_run"))
    expected = {(name, "Completed"): 4 for name in ("load", "validate", "metrics", "publish")}
    assert states == expected | {("gate", "Completed"): 2, ("gate", "Failed"): 2}


@pytest.mark.services
def test_our_own_server_is_reached_past_a_proxy(launch, model, dead_port):
    assert (
        launch(
            *COMMAND, "check", model().path, HTTP_PROXY=f"http://127.0.0.1:{dead_port}", NO_PROXY="", no_proxy=""
        ).wait(240)
        == 0
    )
