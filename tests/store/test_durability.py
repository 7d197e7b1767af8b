import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tailcheck
from making import COMMAND, ROOT, found, promoted, table, write

OLD = "a>a*90 a>b*10 b>b*90 b>a*10 c>c*16 c>a*4"
BETTER = "a>a*90 a>b*10 b>b*90 b>a*10 c>c*20"
STORE = Path(".tailcheck/m")
WRITES = 6


@pytest.fixture
def first():
    write("tailcheck.toml", 'name = "m"\ndata.predictions = "p.csv"\n[regression]\n')
    table(BETTER).write_csv("p.csv")
    return promoted(predictions=table(OLD))


def records():
    return {path: path.read_bytes() for path in STORE.rglob("[!.]*.*")}


def assert_whole(earlier):
    assert records().items() >= earlier.items()
    assert tailcheck.history().damaged == []
    assert tailcheck.check(save=False).comparison.classes[-1].recall_before in (0.8, 1.0)


DAMAGE = {
    "cut short": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "one bit": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("part", ["promotions", "baselines"])
def test_a_damaged_baseline_is_named_and_no_older_one_takes_its_place(first, part, damage):
    tailcheck.check(promote=True)
    newest = max((STORE / part).iterdir())
    newest.write_bytes(DAMAGE[damage](newest.read_bytes()))
    result = tailcheck.check(promote=True)
    assert (found(result), newest.name in result.explanation()) == ({"baseline.present"}, True)
    assert not tailcheck.check()
    tailcheck.promote(first)
    assert tailcheck.check().passed


@pytest.mark.parametrize("part", ["promotions", "baselines"])
def test_a_deleted_baseline_is_no_pass(first, part):
    tailcheck.check(promote=True)
    max((STORE / part).iterdir()).unlink()
    assert found(tailcheck.check()) == {"baseline.present"}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_run_is_named_and_never_counts_as_a_pass(first, damage, cli):
    path = STORE / "runs" / f"{tailcheck.check().run_id}.json"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    shown, promoted = cli("history"), cli("promote")
    assert (shown.code, path.name in shown.text.replace(" ", ""), promoted.code, path.name in promoted.text) == (
        2,
        True,
        2,
        True,
    )
    assert [run.verdict for run in tailcheck.history().runs] == ["invalid", "damaged"]


def test_a_lost_or_damaged_summary_loses_nothing(first):
    runs = tailcheck.history().runs
    [summary] = (STORE / "summaries").iterdir()
    summary.write_text("{}")
    assert (tailcheck.history().runs, len(tailcheck.history().damaged)) == (runs, 1)
    summary.unlink()
    assert (tailcheck.history().runs, tailcheck.history().damaged) == (runs, [])


def test_a_record_from_a_newer_format_is_refused_by_name(first):
    for path in (*STORE.glob("promotions/*"), *STORE.glob("runs/*")):
        path.write_bytes(path.read_bytes().replace(b'"format":1', b'"format":2'))
    assert "is in format 2" in tailcheck.check(save=False).explanation()
    assert "is in format 2" in tailcheck.check(baseline=next(STORE.glob("runs/*")), save=False).explanation()
    assert ["is in format 2" in problem for problem in tailcheck.history().damaged] == [True, True]


@pytest.mark.parametrize("failing", range(2 * WRITES + 2))
def test_a_full_disk_at_any_write_moves_the_baseline_only_if_the_run_finishes(first, failing, cli, monkeypatch):
    earlier, calls, sync = records(), iter(range(99)), os.fsync

    def fill_up(descriptor):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    write("old.json", '{"verdict": "passed"}')
    monkeypatch.setattr(os, "fsync", fill_up)
    done = cli("check", "--no-prefect", "--promote", "--json", "old.json")
    outcome = (
        done.code,
        "No space left" in done.text,
        Path("old.json").exists(),
        len(tailcheck.history().promotions),
    )
    # A folder that cannot be synced, or a witness that cannot be written, does not undo what is in place.
    assert outcome == ((3, True, False, 1) if failing < 2 * WRITES and failing % 2 == 0 else (0, False, True, 2))
    assert_whole(earlier)


# Forks once for each write, so that polars' import is paid for once and its threads start after the fork.
KILLED_AT_EACH_WRITE = f"""
import os, signal, tailcheck.api
for victim in range({2 * WRITES}):
    if os.fork() == 0:
        calls = iter(range(99))
        os.fsync = lambda descriptor: next(calls) == victim and os.kill(os.getpid(), signal.SIGKILL)
        tailcheck.check(promote=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_a_kill_at_any_write_loses_nothing(first):
    earlier = records()
    done = subprocess.run(
        [sys.executable, "-c", KILLED_AT_EACH_WRITE], capture_output=True, text=True, check=True, timeout=240
    )
    assert done.stdout.split() == [str(-signal.SIGKILL)] * 2 * WRITES
    assert_whole(earlier)


def test_eight_overlapping_runs_all_land(first):
    earlier = records()
    runs = [
        subprocess.Popen([*COMMAND, "check", "--no-prefect", "--promote"], stdout=subprocess.DEVNULL)
        for _ in range(8)
    ]
    assert [run.wait() for run in runs] == [0] * 8
    history = tailcheck.history()
    held_back = sum("promotion.allowed" in path.read_text() for path in STORE.glob("runs/*"))
    assert (history.total_runs, len(history.promotions) + held_back) == (9, 9)
    assert_whole(earlier)


@pytest.mark.parametrize("fixture", sorted((ROOT / "tests/store/released").iterdir()), ids=lambda path: path.name)
def test_a_store_from_a_released_format_opens_whole(fixture):
    shutil.copytree(fixture, ".tailcheck")
    config = {"name": "m", "regression": {}, "columns": {"slices": ["region"], "weight": "w"}}
    history = tailcheck.history(config)
    assert ([run.verdict for run in history.runs], history.damaged) == (["invalid", "passed", "blocked"], [])
    assert (history.baseline, history.runs[0].tags) == (history.runs[1].run_id, {"model": "v1"})
    rows = table(OLD).with_columns(region=1, w=2)
    assert tailcheck.check(config, predictions=rows).comparison.classes[0].lost == 4
    tailcheck.promote(history.runs[0].run_id, config=config)
    assert tailcheck.check(config, predictions=rows).comparison.change == 0
    stored = STORE / "runs" / f"{history.runs[0].run_id}.json"
    assert tailcheck.check(config, predictions=rows, baseline=stored).comparison.change == 0
