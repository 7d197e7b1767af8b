"""Proof that this very model passed, one policy for many models, and their status."""

import datetime
import json
import re
from pathlib import Path

import pytest

import tailcheck
from making import found, gate, table, write
from tailcheck.reports import junit, markdown

CONFIG = 'name = "m"\ndata.predictions = "p.csv"\ngate.macro_f1 = 0.8\n'
GOOD, BAD = "a>a*50 b>b*45 b>a*5", "a>a*50 b>b*10 b>a*40"


def checked(cells=GOOD, config=CONFIG, **options):
    table(cells).write_csv("p.csv")
    write("tailcheck.toml", config)
    write("model/weights", cells)
    return tailcheck.check(model="model", **options)


@pytest.mark.parametrize(
    "change",
    [
        lambda: write("model/weights", "two"),
        lambda: write("model/more", ""),
        lambda: Path("model/weights").rename("model/w"),
    ],
)
def test_only_the_very_model_that_passed_is_verified(cli, change):
    checked()
    assert cli("verify", "--model", "model").code == 0
    change()
    done = cli("verify", "--model", "model")
    assert (done.code, "tailcheck check" in done.text) == (2, True)


def test_a_models_latest_run_decides():
    checked()
    tailcheck.check(predictions=table(BAD), model="model")
    assert tailcheck.verify("model").code == 1


def test_a_damaged_latest_run_is_not_passed_over(cli):
    checked()
    write(f".tailcheck/m/runs/{tailcheck.check(predictions=table(BAD), model='model').run_id}.json", "{")
    assert cli("verify", "--model", "model").code == 2


def test_an_overridden_rule_shows_and_is_not_accepted(cli):
    result = checked(BAD, overrides={"gate.macro_f1": 0.1, "notify": "a/b"})
    assert (result.passed, result.overridden, tailcheck.verify("model").code) == (True, ["gate.macro_f1"], 2)
    texts = (
        result.headline(),
        cli("history").text,
        markdown.render([result]),
        junit.render([result]),
        cli("status").text,
    )
    assert all("overridden" in text.lower() for text in texts)


@pytest.mark.parametrize(
    ("more", "code"), [("gate.accuracy = 0.5", 2), ("regression = false", 2), ('schedule.cron = "0 3 * * *"', 0)]
)
def test_the_rules_must_be_those_of_today(more, code):
    checked()
    write("tailcheck.toml", CONFIG + more)
    assert tailcheck.verify("model").code == code


def test_paths_may_lie_elsewhere_on_the_deploying_machine(folder):
    table(GOOD).write_csv(write("a/p.csv", ""))
    table(GOOD).write_csv("a/old.csv")
    tailcheck.check(
        write("a/tailcheck.toml", CONFIG + 'regression.baseline = "old.csv"'), model=write("model", "one")
    )
    Path("a").rename("b")
    assert tailcheck.verify("model", config="b/tailcheck.toml")


def test_a_new_model_with_the_old_predictions_warns():
    checked()
    assert found(tailcheck.check(model=write("other", "two")), "warn") == {"model.distinct"}


def test_a_config_extends_a_policy_whose_paths_stay_its_own():
    write("policy.toml", 'store = "shared"\ngate = { macro_f1 = 0.99, accuracy = 0.99 }')
    config = write("models/a.toml", 'extends = "../policy.toml"\ndata.predictions = "p.csv"\ngate.macro_f1 = 0.5')
    table(GOOD).write_csv("models/p.csv")
    assert (found(tailcheck.check(config)), Path("shared/a/runs").is_dir()) == ({"gate.accuracy"}, True)


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        ("gate.macro_fl = 0.5", "set in b.toml"),
        ("gate.accuracy = 50", "set in b.toml"),
        ('extends = "a.toml"', "a.toml → b.toml → a.toml"),
    ],
)
def test_a_fault_of_a_policy_names_its_file(policy, says):
    write("b.toml", policy)
    assert says in tailcheck.check(write("a.toml", f'extends = "b.toml"\n{CONFIG}')).explanation()


def test_status_gives_the_worst_first_and_reads_no_table(cli):
    soon = datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(3)
    waiver = f'[[waiver]]\ncheck = "gate.accuracy"\nreason = "r"\nexpires = {soon}'
    for name, cells in (("good", GOOD), ("bad", BAD)):
        tailcheck.check(write(f"{name}.toml", f"gate.macro_f1 = 0.8\n{waiver}"), predictions=table(cells))
    done = cli("status", "good.toml", "bad.toml", "--json", "-", "--html", "site/index.html")
    assert (done.code, [(one["verdict"], len(one["waivers"])) for one in json.loads(done.out)]) == (
        1,
        [("blocked", 1), ("passed", 1)],
    )
    assert [
        Path("site", link).is_file() for link in re.findall('href="(.*?)"', Path("site/index.html").read_text())
    ] == [True] * 2
    assert cli("status", "good.toml", write("new.toml", "gate.macro_f1 = 0.8")).code == 2


def test_a_night_on_which_nothing_ran_is_overdue_and_a_rerun_hides_nothing():
    write("tailcheck.toml", "gate.macro_f1 = 0.8\n[schedule]")
    tailcheck.check(predictions=table(GOOD), date="2020-01-01")
    assert tailcheck.status()[0].overdue_since.date() == datetime.date(2020, 1, 2)
    tailcheck.check(predictions=table(BAD))
    tailcheck.check(predictions=table(GOOD), date="2020-01-01")
    assert [(one.code, one.overdue_since) for one in tailcheck.status()] == [(1, None)]


def test_markdown_for_thirty_models_is_short_with_failures_first():
    page = markdown.render(
        [gate(table(BAD if at % 10 == 9 else GOOD), gate={"macro_f1": 0.8}) for at in range(30)]
    )
    assert (len(page) < 5000, page.rindex("BLOCKED") < page.index("### Passed")) == (True, True)


def test_junit_names_are_unique():
    names = re.findall(
        r'<testcase [^>]* name="(.*?)"',
        junit.render(
            [
                tailcheck.check(
                    {"gate": {"macro_f1": 0.5}}, predictions=write("p.csv", "label,prediction\na,\n,b\n")
                )
            ]
        ),
    )
    assert len(names) == len(set(names)) > 1


def test_a_run_that_passed_by_an_override_replaces_the_baseline_only_by_force(cli):
    checked()
    tailcheck.promote()
    result = checked(BAD, overrides={"gate.macro_f1": 0.1, "regression": False}, promote=True)
    assert (result.passed, found(result, "warn"), cli("promote").code) == (True, {"promotion.allowed"}, 2)
    assert len(tailcheck.history().promotions) == 1
    assert tailcheck.promote(force=True, reason="accepted").forced


def test_nothing_is_overridden_after_init(cli):
    table(GOOD).write_csv("p.csv")
    cli("init", "p.csv")
    assert ((done := cli("status")).code, "OVERRIDDEN" in done.text) == (0, False)


def test_status_is_not_misled_by_a_shared_name_or_a_future_date():
    checked(date="2999-01-01")
    checked(BAD)
    tailcheck.check(predictions=table(GOOD), date="2020-01-01")
    assert tailcheck.status()[0].code == 1
    other = write("other.toml", CONFIG.replace("p.csv", "q.csv"))
    assert "share one name" in tailcheck.status("tailcheck.toml", other)[0].reason


def test_markdown_for_several_models_shows_what_was_waived():
    waiver = {"check": "gate.macro_f1", "reason": "relabelling", "expires": datetime.date(2999, 1, 1)}
    assert "relabelling" in markdown.render([gate(BAD, gate={"macro_f1": 0.8}, waiver=[waiver])] * 2)
