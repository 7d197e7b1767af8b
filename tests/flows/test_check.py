"""The flow against a real server."""

import json
import runpy
from pathlib import Path

import polars as pl
import pytest
from prefect import allow_failure, flow, get_client
from prefect.blocks.notifications import CustomWebhookNotificationBlock, MattermostWebhook

import tailcheck
from making import ROOT, TICKETS, findings_of, table, write
from tailcheck import flows
from tailcheck.flows import model_check
from tailcheck.flows.serving import _switch_on, schedule
from tailcheck.run import steps
from tailcheck.schemas.errors import BlockedError, InvalidError, UnavailableError
from tailcheck.schemas.result import Result

TASKS = ["load", "validate", "metrics", "publish", "gate"]


def test_passing_model_completes_five_tasks_and_gives_the_result_of_a_direct_call(api, cli, model, inbox):
    good = model(top=inbox.setting)
    inbox.save()
    assert cli("check", good.path, "--json", "flow.json", "--tag", "commit=abc").code == 0
    [run] = api.runs(good.name)
    result = Result.model_validate_json(Path("flow.json").read_bytes())
    assert findings_of(result) == findings_of(tailcheck.check(good.path, save=False))
    assert (run["name"], run["state_name"]) == (f"PASSED {good.name} {result.date}", "Completed")
    assert set(run["tags"]) == {"tailcheck", good.name, "commit=abc", "passed"}
    assert [(name, state["name"]) for name, state in api.ended_tasks(run).items()] == [
        (name, "Completed") for name in TASKS
    ]
    assert set(api.artifacts(run)) == {"verdict", "classes", "confusion"}
    [event] = api.events(good.name)
    assert (event["event"], event["payload"]["run_id"]) == ("tailcheck.passed", result.run_id)
    assert event["payload"]["scores"]["macro_f1"] == pytest.approx(0.6644, abs=1e-4)
    assert inbox.told == []


def test_blocked_model_fails_the_gate_and_the_run_with_the_cause_and_is_not_retried(api, cli, model, inbox):
    bad = model(top=inbox.setting, more="classes.account = { recall = 0.5 }")
    inbox.save()
    done = cli("check", bad.path)
    assert done.code == 1
    assert "Traceback" not in done.text
    [run] = api.runs(bad.name)
    tasks = api.ended_tasks(run)
    assert [state["name"] for state in tasks.values()] == [*["Completed"] * 4, "Failed"]
    assert (run["state_name"], run["run_count"]) == ("Failed", 1)
    assert all("recall under its floor (account)" in state["message"] for state in (run["state"], tasks["gate"]))
    log = api.log(run)
    assert "recall 0.300 is below 0.500" in log
    assert log.splitlines()[1].startswith("BLOCKED")
    assert not [noise for noise in ("Traceback", "NoneType") if noise in log]
    assert all(artifact["description"].startswith("BLOCKED") for artifact in api.artifacts(run).values())
    assert [event["event"] for event in api.events(bad.name)] == ["tailcheck.blocked"]
    [told] = inbox.told
    assert "recall 0.300 is below 0.500" in told["body"]
    assert told["body"].endswith(f"/runs/flow-run/{run['id']}")


def test_broken_config_among_several_is_invalid_and_the_others_still_run(api, cli, model, inbox):
    broken, good = model(top=inbox.setting, more="[[["), model()
    inbox.save()
    assert cli("check", broken.path, good.path, "--json", "all.json").code == 2
    assert [result["verdict"] for result in json.loads(Path("all.json").read_bytes())] == ["invalid", "passed"]
    [run] = api.runs(broken.name)
    assert (run["state_name"], api.runs(good.name)[0]["state_name"]) == ("Failed", "Completed")
    assert "not valid TOML" in api.artifacts(run)["verdict"]["data"]
    assert [event["event"] for event in api.events(broken.name)] == ["tailcheck.invalid"]
    assert ["not valid TOML" in told["body"] for told in inbox.told] == [True]


def test_artifacts_show_the_change_from_the_baseline_and_the_trend(api, model):
    good = model()
    baseline = tailcheck.check(good.path)
    assert model_check(good.path, baseline=baseline).passed
    assert set(api.artifacts(api.runs(good.name)[0])) == {"verdict", "classes", "confusion", "changes", "trend"}


def test_invalid_subflow_stops_its_parent(api, model):
    reached = []

    @flow
    def parent():
        model_check(model().path, predictions=table(TICKETS).drop("label"))
        reached.append("deploy")

    with pytest.raises(InvalidError, match=r"table\.columns"):
        parent()
    assert reached == []


def test_example_deploys_a_model_that_passes_and_never_one_that_is_blocked(api):
    train_and_deploy = runpy.run_path(str(ROOT / "examples/train_and_deploy.py"))["train_and_deploy"]
    state = train_and_deploy(5, return_state=True)
    assert state.is_failed()
    assert isinstance(state.result(raise_on_failure=False), BlockedError)
    assert not Path("deployed.npy").exists()
    train_and_deploy()
    assert Path("deployed.npy").exists()


def test_neither_rows_nor_secrets_reach_the_server(api, model, monkeypatch):
    url, good = "postgresql://ada:hunter2@127.0.0.1/models", model()

    def crash(*_):
        raise RuntimeError(f"no route to {url}")

    monkeypatch.setattr(steps, "metrics", crash)
    state = model_check(
        good.path,
        predictions=table(TICKETS, ids="customer-"),
        overrides={"data.predictions": {"url": url, "query": "select 1"}},
        tags={"source": url},
        return_state=True,
    )
    assert state.is_failed()
    [run] = api.runs(good.name)
    assert run["parameters"]["predictions"] == "<DataFrame>"
    recorded = json.dumps([run, api.ended_tasks(run, 3), api.log(run)])
    assert "no route to postgresql://ada:***@" in recorded
    assert "hunter2" not in recorded
    assert "customer-" not in recorded


@pytest.mark.parametrize(
    ("error", "failures", "attempts", "code"),
    [(UnavailableError, 2, 3, 0), (UnavailableError, 9, 4, 3), (RuntimeError, 9, 1, 3)],
)
def test_only_an_outage_is_retried(api, cli, model, monkeypatch, error, failures, attempts, code):
    tries, load = [], steps.load

    def flaky(run):
        tries.append(run)
        if len(tries) <= failures:
            raise error("The source did not answer.")
        return load(run)

    monkeypatch.setattr(flows.load, "retry_delay_seconds", 0.01)
    monkeypatch.setattr(steps, "load", flaky)
    assert (cli("check", model().path).code, len(tries)) == (code, attempts)


def test_notification_block_that_is_missing_is_logged_and_keeps_the_verdict(api, cli, model):
    bad = model(0.9, top='notify = "slack-webhook/nobody"')
    assert cli("check", bad.path).code == 1
    assert "slack-webhook/nobody was not told" in api.log(api.runs(bad.name)[0])


def test_config_in_utf_16_notifies_too(api, cli, model, inbox):
    bad = model(0.9, top=inbox.setting)
    write(bad.path, Path(bad.path).read_text(), "utf-16")
    inbox.save()
    assert (cli("check", bad.path).code, len(inbox.told)) == (1, 1)


def test_labels_stay_text_in_artifacts_and_chat_notifications(api, cli, model, inbox):
    labels = ["<unk>", "a|b", "<img src=x>", "@channel", "bell\x07"]
    rows = table("x>x*5").with_columns(label=pl.Series(labels), prediction=pl.Series(labels[1:] + labels[:1]))
    port = int(inbox.address.rpartition(":")[2])
    MattermostWebhook(hostname="127.0.0.1", port=port, token="a" * 26).save(inbox.name)
    floors = "\n".join(f"classes.{json.dumps(label)} = {{ recall = 0.5 }}" for label in labels)
    bad = model(0, rows, top=f'notify = "mattermost-webhook/{inbox.name}"', more=floors)
    assert cli("check", bad.path).code == 1
    artifacts = api.artifacts(api.runs(bad.name)[0])
    for text in ("&lt;unk&gt;", r"a\|b", "&lt;img src=x&gt;", r"bell\\x07"):
        assert text in artifacts["classes"]["data"]
    shown = "".join(artifact["data"] + artifact["description"] for artifact in artifacts.values())
    [told] = inbox.told
    assert "<unk>" in told["text"].replace("\u200b", "")
    assert not [raw for raw in ("<unk>", "<img", "\x07") if raw in shown + told["text"]]
    assert "@channel" not in told["text"]


@pytest.mark.parametrize(
    ("options", "states"),
    [
        ({"predictions": "absent.csv"}, {"load": "Failed", "publish": "Completed"}),
        ({"cells": "a>a b>"}, {"load": "Completed", "validate": "Failed", "publish": "Completed"}),
        (
            {"more": "[regression]"},
            {"load": "Completed", "validate": "Failed", "metrics": "Completed", "publish": "Completed"},
        ),
    ],
)
def test_the_task_that_found_the_fault_fails_and_the_outputs_are_still_published(api, cli, model, options, states):
    made = model(**options)
    assert cli("check", made.path, "--json", "result.json").code == 2
    [run] = api.runs(made.name)
    assert {name: state["name"] for name, state in api.ended_tasks(run, len(states)).items()} == states
    assert (run["state_name"], json.loads(Path("result.json").read_bytes())["verdict"]) == ("Failed", "invalid")
    assert ("verdict" in api.artifacts(run), "Traceback" in api.log(run)) == (True, False)
    tasks = api.post("task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
    assert sorted(task["name"] for task in tasks if any(task["task_inputs"].values())) == sorted(
        states.keys() - {"load"}
    )


def test_the_tasks_make_a_flow_of_ones_own(api, model):
    @flow
    def own(path):
        return flows.gate(flows.publish(flows.metrics(flows.validate(flows.load(path, tags={"by": "me"}))))).tags

    @flow
    def thorough(path):
        loaded = flows.load(path, outputs={"json": "result.json"}, return_state=True)
        return flows.gate(flows.publish(allow_failure(loaded)))

    assert own(model().path) == {"by": "me"}
    with pytest.raises(BlockedError):
        own(model(0.9).path)
    for one in (own, thorough):
        with pytest.raises(InvalidError, match="does not exist"):
            one(model(predictions="absent.csv").path)
    assert Path("result.json").exists()


def test_a_webhook_with_only_a_url_is_sent_the_message(api, cli, model, inbox):
    CustomWebhookNotificationBlock(name=inbox.name, url=inbox.address).save(inbox.name)
    assert cli("check", model(0.9, top=inbox.setting).path, "--tag", "commit=abc").code == 1
    assert "commit=abc" in inbox.told[0]["text"]


def test_serving_switches_a_schedule_on_again(api, model):
    check = schedule(Path(model().path))
    deployment = check.deployment.apply()
    with get_client(sync_client=True) as client:
        client.update_deployment_schedule(
            deployment, client.read_deployment_schedules(deployment)[0].id, active=False
        )
        _switch_on(check)
        check.deployment.apply()
        assert [own.active for own in client.read_deployment_schedules(deployment)] == [True]
        client.delete_deployment(deployment)
