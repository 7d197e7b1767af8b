import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tailcheck
from making import found, long_tailed, promoted, stream_of, table, write
from tailcheck.run import steps

OLD = "a>a*90 a>b*10 b>b*90 b>a*10 c>c*16 c>a*4"
FALLEN = "a>a*90 a>b*10 b>b*90 b>a*10 c>c*4 c>a*16"
REGRESSED = {"regression.recall:c", "regression.macro_f1"}


@pytest.fixture(autouse=True)
def config():
    write("tailcheck.toml", 'name = "m"\ndata.predictions = "p.csv"\n[regression]\n')


def check(cells, **options):
    table(cells).write_csv("p.csv")
    return tailcheck.check(predictions="p.csv", **options)


def launch(cells, **options):
    table(cells).write_csv("p.csv")
    return (
        promoted(overrides={"data.predictions": "p.csv"}, **options) if "date" in options else promoted(**options)
    )


def test_the_first_run_can_be_promoted_and_outlives_its_file(cli):
    first = check(OLD)
    done = cli("promote", "--reason", "launch")
    assert (first.verdict, done.code, first.run_id in done.out) == ("invalid", 0, True)
    result = check(FALLEN)
    assert (found(result), result.comparison.method) == (REGRESSED, "paired by id")
    [promotion] = tailcheck.history().promotions
    assert (promotion.run_id, promotion.reason, bool(promotion.who)) == (first.run_id, "launch", True)


def test_the_baseline_stays_put_while_later_runs_come_and_go(cli):
    launch(OLD)
    assert check(OLD.replace("c>c*16 c>a*4", "c>c*20")).passed
    assert not check(FALLEN, promote=True)
    refused = cli("promote")
    assert (refused.code, "--force" in refused.text) == (2, True)
    assert check(FALLEN).comparison.classes[0].recall_before == 0.8


def test_a_failed_rule_can_be_forced_with_a_reason_and_rolled_back(cli):
    first = launch(OLD)
    check(FALLEN)
    assert cli("promote", "--force").code == 2
    assert cli("promote", "--force", "--reason", "accepted").code == 0
    assert check(FALLEN).passed
    assert cli("promote", first.run_id[-10:]).code == 0
    assert found(check(FALLEN)) == REGRESSED
    assert [(p.forced, p.rollback) for p in tailcheck.history().promotions] == [
        (False, False),
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize(("cells", "overrides"), [("a>a b>", {}), (OLD, {"data.min_rows": 999})])
def test_untrustworthy_inputs_cannot_be_forced(cells, overrides):
    check(cells, overrides=overrides, promote=True)
    with pytest.raises(tailcheck.InputError, match="cannot be forced"):
        tailcheck.promote(force=True, reason="please")
    assert tailcheck.history().baseline is None


@pytest.mark.parametrize("change", ["overwritten", "ids swapped", "deleted"])
def test_a_run_whose_input_has_changed_is_refused(change):
    check(OLD)
    rows = {"overwritten": table(FALLEN), "ids swapped": table(OLD).with_columns(pl.col("id").reverse())}.get(
        change
    )
    Path("p.csv").unlink() if rows is None else rows.write_csv("p.csv")
    with pytest.raises(tailcheck.InputError, match="has changed"):
        tailcheck.promote()


def test_a_fresh_copy_of_the_input_is_not_a_change():
    run = check(OLD)
    os.utime("p.csv", (1, 1))
    assert tailcheck.promote().run_id == run.run_id


def test_a_run_on_a_data_frame_is_promoted_with_that_frame():
    run = tailcheck.check(predictions=table(OLD))
    with pytest.raises(tailcheck.InputError, match="promote=True"):
        tailcheck.promote(run)
    with pytest.raises(tailcheck.InputError, match="has changed"):
        tailcheck.promote(run, predictions=table(FALLEN))
    tailcheck.promote(run, predictions=table(OLD))
    assert found(check(FALLEN)) == REGRESSED


def test_a_baseline_keeps_its_classes_when_the_numbering_changes():
    def numbered(cells, classes):
        return table(cells).with_columns(
            pl.col("prediction").replace_strict({name: at for at, name in enumerate(classes)})
        )

    promoted(predictions=numbered(OLD, "abc"), overrides={"labels.classes": list("abc")})
    result = tailcheck.check(predictions=numbered(OLD, "cab"), overrides={"labels.classes": list("cab")})
    assert (result.verdict, result.comparison.change) == ("passed", 0)


def test_a_map_is_applied_to_the_baseline_once():
    swap = {"labels.map": {"a": "c", "c": "a"}}
    launch(OLD, overrides=swap)
    assert check(OLD, overrides=swap).passed


def test_no_save_keeps_a_trial_out_of_the_store(cli):
    table(OLD).write_csv("p.csv")
    cli("check", "--no-prefect", "--no-save")
    assert not Path(".tailcheck").exists()
    assert "cannot be promoted" in cli("check", "--no-prefect", "--no-save", "--promote").text
    assert cli("promote").code == 2


@pytest.mark.parametrize("name", ["../outside", "..", "a/b"])
def test_a_name_cannot_reach_outside_the_store(name, folder):
    check(OLD, overrides={"name": name})
    [saved] = folder.rglob("runs")
    assert saved.parent.parent == folder / ".tailcheck"


def test_history_follows_one_class(cli):
    for night, hits in enumerate([16, 17, 16, 16, 15, 16, 17, 16, 13, 11, 9, 6], 1):
        cells = f"a>a*100 b>b*100 c>c*{hits} c>a*{20 - hits}"
        (launch if night == 1 else check)(cells, date=f"2027-01-{night:02}", tags={"model": f"v{night}"})
    shown = cli("history", "--class", "c", "--last", "3")
    assert (shown.code, "0.300 20" in shown.text, "model=v12" in shown.text) == (
        0,
        True,
        True,
    )
    assert max(map(len, shown.out.splitlines() + cli("history").out.splitlines())) <= 80
    record = json.loads(cli("history", "--json", "-").out)
    assert ([trend["label"] for trend in record["trends"]], record["trends"][1]["values"][-1]) == (
        [None, "c"],
        0.3,
    )
    assert [run["verdict"] for run in record["runs"]][-2:] == ["blocked", "blocked"]
    assert cli("history", "--class", "cc").code == 2


WAIVERS = [
    {"check": check, "reason": "Relabelling", "expires": "2999-01-01"} | subject
    for check, subject in (("*", {"class": "c"}), ("regression.macro_f1", {}))
]


def test_a_waived_regression_becomes_the_norm_only_when_someone_promotes_it(cli):
    first = launch(OLD, reason="launch")
    waived = check(FALLEN, promote=True, overrides={"waiver": WAIVERS}, outputs={"html": "r.html"})
    assert (waived.passed, found(waived, "warn") >= {"promotion.allowed"}) == (True, True)
    assert "only because failures are waived" in Path("r.html").read_text("utf-8")
    assert [(p.run_id, p.reason) for p in tailcheck.history().promotions] == [(first.run_id, "launch")]
    assert found(check(FALLEN, save=False)) == REGRESSED
    assert "will not fail again: regression.macro_f1 and c" in cli("promote").text


def test_a_rerun_of_a_past_date_takes_its_place_in_the_history(cli):
    for cells, day in ((OLD, 1), (OLD, 2), (FALLEN, 3), (OLD, 1)):
        check(cells, date=f"2026-12-0{day}")
    history = tailcheck.history(label="c")
    assert [run.date.day for run in history.runs] == [1, 1, 2, 3]
    assert history.trends[0].values == [0.8, 0.8, 0.8, 0.2]
    assert "2026-12-01: macro F1" in cli("promote").text


def test_a_run_does_not_replace_a_baseline_that_it_was_never_compared_with(monkeypatch):
    launch(OLD)
    better, validate = [], steps.validate

    def overtaken(run):
        monkeypatch.setattr(steps, "validate", validate)
        better.append(tailcheck.check(predictions=table("a>a*100 b>b*100 c>c*20"), promote=True))
        return validate(run)

    monkeypatch.setattr(steps, "validate", overtaken)
    assert found(check(OLD, promote=True), "warn") == {"promotion.allowed"}
    assert tailcheck.history().baseline == better[0].run_id


@pytest.mark.parametrize("options", [[], ["--junit", "{name}.xml"]])
def test_two_models_of_one_name_share_neither_a_baseline_nor_a_report(cli, options):
    store = "" if options else 'store = "../store"'
    paths = [write(f"{model}/gate.toml", f'{store}\ndata.predictions = "p.csv"\n[regression]') for model in "ab"]
    done = cli("check", "--no-prefect", *paths, *options)
    assert (done.code, 'both named "gate"' in done.text) == (2, True)


@pytest.mark.parametrize(
    "secret",
    [
        "postgresql://ada:hunter2@db/x",
        "host=db password=hunter2",
        "password = 'a hunter2'",
        "https://hunter2@db/x",
        "postgresql:/ada:hunter2@db/x",
        "postgresql//ada:hunter2@db/x",
        "ada:hunter2@db",
        "api_token=hunter2",
    ],
)
def test_secret_in_a_tag_stays_out_of_the_store(secret):
    waiver = {"check": "regression.recall", "reason": secret, "expires": "2020-01-01"}
    launch(OLD, tags={"source": secret, "DB_PASSWORD": "hunter2"}, reason=secret, overrides={"waiver": [waiver]})
    assert not [path for path in Path(".tailcheck").rglob("*.*") if b"hunter2" in path.read_bytes()]


def test_tags_that_only_resemble_secrets_are_kept():
    tags = {"tokenizer": "bpe", "max_tokens": "512", "image": "model:v1@sha256:ab12", "author": "ml@example.com"}
    assert check(OLD, tags=tags).tags == tags


def test_a_run_that_did_not_pass_never_becomes_the_first_baseline():
    assert [found(check(FALLEN, promote=True)) for _ in range(2)] == [{"baseline.present"}] * 2


@pytest.mark.parametrize(("setting", "failures"), [("", REGRESSED), ("regression = false", set())])
def test_a_promoted_run_is_compared_with_unless_the_config_says_not_to(setting, failures):
    write("tailcheck.toml", f'{setting}\ndata.predictions = "p.csv"\ngate.macro_f1 = 0.1\n')
    assert check(OLD, promote=True).passed
    assert found(check(FALLEN, save=False)) == failures


def test_the_baseline_alone_survives_a_trip_through_git(folder, monkeypatch):
    launch(OLD)
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "core.autocrlf=true"]
    for command in ("init -q", "add .", "commit -qm baseline", "clone -q . clone"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    monkeypatch.chdir(folder / "clone")
    assert not list(Path(".tailcheck").glob("*/runs"))
    assert found(check(FALLEN)) == REGRESSED


def test_a_query_whose_ids_have_changed_is_refused():
    source = {"data.predictions": {"url": "sqlite:///p.db", "query": "select * from p"}}
    with closing(sqlite3.connect("p.db", isolation_level=None)) as database:
        database.execute("create table p (id, label, prediction)")
        database.executemany("insert into p values (?, ?, ?)", table(OLD).rows())
        config = {**source, "regression": {}}
        tailcheck.check(config)
        database.execute("update p set id = 'new' || id")
    with pytest.raises(tailcheck.InputError, match="has changed"):
        tailcheck.promote(config=config)
    assert promoted(config).run_id == tailcheck.history(config).baseline


def test_small_steps_that_each_pass_cannot_add_up():
    def release(wrong):
        return tailcheck.check(predictions=stream_of(range(20_000), wrong), promote=True)

    promoted(predictions=stream_of(range(20_000)))
    runs = [release(0.05 + 0.004 * step) for step in range(1, 8)]
    blocked = next(result for result in runs if not result)
    assert (runs[1].passed, found(blocked)) == (True, {"regression.erosion"})
    tailcheck.promote(
        blocked,
        predictions=stream_of(range(20_000), 0.05 + 0.004 * (runs.index(blocked) + 1)),
        force=True,
        reason="accepted",
    )
    assert release(0.05 + 0.004 * (runs.index(blocked) + 2)).passed


def test_equally_good_models_do_not_erode():
    def retrained(seed):
        rows = long_tailed(3000, 10)
        return rows.with_columns(
            prediction=pl.when(pl.Series(np.random.default_rng([1, seed]).random(3000) < 0.9))
            .then("label")
            .otherwise(pl.col("label").shift(1).fill_null("class_0"))
        )

    promoted(predictions=retrained(0))
    runs = [tailcheck.check(predictions=retrained(seed), promote=True) for seed in range(1, 21)]
    assert sum("regression.erosion" in found(run, "pass") for run in runs) >= 17
