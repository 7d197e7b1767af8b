"""`tailcheck serve`."""

import os
import re
import signal
import socket
from pathlib import Path

import pytest

from making import TICKETS, table, write
from tailcheck.flows.serving import schedule

EVERY_MINUTE, NEVER_SOON = '[schedule]\ncron = "* * * * *"', '[schedule]\ncron = "0 0 29 2 *"'
# Python reads this as each process starts. One file gets its reader killed, as lack of memory would; one hangs it.
TRAPS = """
import os, signal, sys, time

def spring(event, arguments):
    if event == "open" and str(arguments[0]).endswith("fatal.csv"):
        os.kill(os.getpid(), signal.SIGKILL)
    if event == "open" and str(arguments[0]).endswith("slow.csv"):
        os.symlink(str(os.getpid()), str(arguments[0]) + ".reader")
        time.sleep(600)

sys.addaudithook(spring)
"""


def test_next_runs_follow_the_cron_in_its_time_zone(model):
    found = schedule(Path(model(more='[schedule]\ncron = "30 4 * * *"\ntimezone = "Asia/Tokyo"').path))
    assert [f"{time:%H:%M%z}" for time in found.next_runs] == ["04:30+0900"] * 2


def test_serve_with_no_usable_config_names_each_fault_and_exits_2(cli, model):
    done = cli("serve", model(more='[schedule]\ncron = "nightly"').path, "absent.toml")
    assert done.code == 2
    assert "schedule.cron" in done.text
    assert "absent.toml" in done.text


def test_serve_on_a_taken_port_exits_3_and_names_the_option(cli, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", model().path, "--port", taken.getsockname()[1])
    assert done.code == 3
    assert "--port" in done.text


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.services
def test_schedules_fire_beside_a_broken_config_and_each_failure_notifies_once(serve, model, inbox, eventually):
    good, broken = model(top=inbox.setting, more=EVERY_MINUTE), model(more="[[[")
    bad = model(0.9, top=inbox.setting, more=EVERY_MINUTE)
    process, api, port = serve(broken.path, good.path, bad.path)
    inbox.save(api.url)
    assert f"{broken.path} is not valid TOML" in process.output()
    assert re.search(rf"{good.name}: next at \d{{4}}-\d\d-\d\d \d\d:\d\d", process.output())
    assert api.finished(good.name)[0]["state_name"] == "Completed"
    assert api.finished(bad.name)[0]["state_name"] == "Failed"
    eventually(lambda: inbox.told)
    process.send_signal(signal.SIGTERM)
    assert process.wait(120) == 2
    links = [told["body"].splitlines()[-1] for told in inbox.told]
    assert len(set(links)) == len(links)
    assert links[0].startswith(f"http://127.0.0.1:{port}/runs/flow-run/")
    assert inbox.told[0]["body"].startswith(f"BLOCKED {bad.name}: macro F1 under its floor\nDate: ")
    assert "unexpected exception" not in process.output()
    assert f"PASSED {good.name}" in process.output()
    assert "Traceback" not in process.output()
    assert is_closed(port)


@pytest.mark.services
def test_past_date_reruns_and_a_killed_run_and_a_spoilt_config_each_notify_once(
    serve, model, inbox, eventually, folder
):
    dated = model(top=inbox.setting, more=NEVER_SOON, predictions="{date}.csv")
    killed = model(top=inbox.setting, more=NEVER_SOON, predictions="fatal.csv")
    spoilt = model(top=inbox.setting, more=NEVER_SOON)
    for name in ("2026-03-04.csv", "fatal.csv"):
        table(TICKETS).write_csv(name)
    write("site/sitecustomize.py", TRAPS)
    process, api, port = serve(dated.path, killed.path, spoilt.path, PYTHONPATH=str(folder / "site"))
    inbox.save(api.url)
    write(spoilt.path, "<<<<<<< HEAD")
    api.start(dated.name, date="2026-03-04")
    failures = [api.start(one.name)["id"] for one in (killed, spoilt)]
    [rerun] = api.finished(dated.name)
    assert (rerun["name"], rerun["state_name"]) == (f"PASSED {dated.name} 2026-03-04", "Completed")
    assert [api.finished(one.name)[0]["state_name"] for one in (killed, spoilt)] == ["Crashed", "Failed"]
    eventually(lambda: len(inbox.told) >= 2)
    assert ("Traceback" in api.log(api.finished(spoilt.name)[0]), "COULD NOT FINISH" in process.output()) == (
        False,
        True,
    )
    assert f"there is no block custom-webhook/{inbox.name}" in " ".join(process.output().split())
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == 0
    [crash], [fault] = ([told["body"] for told in inbox.told if run in told["body"]] for run in failures)
    assert crash.startswith(f"COULD NOT FINISH {killed.name}")
    assert "not valid TOML" in fault
    assert "Traceback" not in process.output()
    assert is_closed(port)


@pytest.mark.services
@pytest.mark.parametrize(
    ("send", "stop"),
    [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT), (os.killpg, signal.SIGHUP)],
    ids=["kill", "Ctrl+C", "closed terminal"],
)
def test_stopping_ends_a_run_under_way_and_tells_of_it(serve, model, inbox, eventually, folder, send, stop):
    slow = model(top=inbox.setting, more=NEVER_SOON, predictions="slow.csv")
    table(TICKETS).write_csv("slow.csv")
    write("site/sitecustomize.py", TRAPS)
    process, api, port = serve(slow.path, PYTHONPATH=str(folder / "site"))
    inbox.save(api.url)
    api.start(slow.name)
    eventually(Path("slow.csv.reader").is_symlink)
    send(process.pid, stop)
    assert process.wait(120) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(int(str(Path("slow.csv.reader").readlink())), 0)
    assert [told["body"].startswith(f"COULD NOT FINISH {slow.name}") for told in inbox.told] == [True]
    assert "Traceback" not in process.output()
    assert is_closed(port)
