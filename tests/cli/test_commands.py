import csv
import json
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tailcheck
from making import COMMAND, TICKETS, long_tailed, table, training, write
from tailcheck.run import steps


@pytest.fixture
def project():
    table(TICKETS).write_csv("p.csv")
    write("tailcheck.toml", 'data.predictions = "p.csv"\ngate = { macro_f1 = 0.6, rare_recall = 0.5 }\n')


def test_a_small_table_shows_every_average_class_and_cell(cli, project):
    done = cli("score", "p.csv")
    assert (done.code, done.out.splitlines()[-1]) == (0, "SCORED p: macro F1 0.664 on 200 rows")
    for text in (
        "account rare 20 0.500 0.300 0.15–0.52 0.375",
        "technical 3 21 56",
        "weighted 0.773 0.785 0.772",
        "well under micro F1",
    ):
        assert text in done.text


@pytest.mark.parametrize("classes", [3, 77, 1000])
def test_the_verdict_and_its_reasons_fit_one_screen_at_80_columns(cli, classes):
    rows = long_tailed(20_000, classes).with_columns(
        pl.col("label", "prediction") + "_with_a_very_long_name_indeed"
    )
    rows.write_csv("p.csv")
    done = cli("score", "p.csv", "--set", "gate.macro_f1=0.99", "--set", "gate.rare_recall=0.99")
    lines = done.out.splitlines()
    assert (done.code, lines[0][:7], max(map(len, lines)) <= 80, len(lines) < 120) == (1, "BLOCKED", True, True)
    last_screen = "\n".join(lines[-24:])
    assert all(text in last_screen for text in ("BLOCKED", "[gate.macro_f1]", "[gate.rare_recall]"))


def test_all_shows_every_class(cli):
    long_tailed(2000, 30).write_csv("p.csv")
    assert ("more; --all" in cli("score", "p.csv").out, "more; --all" in cli("score", "p.csv", "--all").out) == (
        True,
        False,
    )


def test_terminal_markup_in_a_label_stays_text(cli):
    write("p.csv", "label,prediction\n[/red]x,[/red]x\n<unk>,:smile:\n\x1b[2Jy,\x1b[2Jy\n")
    out = cli("score", "p.csv").out
    assert (all(text in out for text in ("[/red]x", "<unk>", ":smile:", "\\x1b[2Jy")), "\x1b" in out) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    ("setting", "code", "verdict"),
    [
        ("gate.rare_recall=0.3", 0, "passed"),
        ("gate.rare_recall=0.4", 1, "blocked"),
        ("data.predictions=gone.csv", 2, "invalid"),
        ("gate.nope=1", 2, "invalid"),
    ],
)
def test_json_is_written_for_every_verdict_and_alone_on_standard_output(cli, project, setting, code, verdict):
    done = cli("check", "--no-prefect", "--set", setting, "--tag", "commit=a=b", "--json", "-")
    record = json.loads(done.out)
    assert (done.code, record["verdict"], record["tags"], verdict.upper() in done.err) == (
        code,
        verdict,
        {"commit": "a=b"},
        True,
    )


def test_paths_are_relative_to_the_config_and_those_of_set_to_the_working_folder(cli):
    write("sub/m.toml", 'data.predictions = "p.csv"\ngate.accuracy = 0.9\n')
    table("a>a b>b").write_csv("sub/p.csv")
    table("a>b b>a").write_csv("p.csv")
    assert cli("check", "--no-prefect", "sub/m.toml").code == 0
    assert cli("check", "--no-prefect", "sub/m.toml", "--set", "data.predictions=p.csv").code == 1
    assert len(list(Path("sub/.tailcheck/m/runs").iterdir())) == 2


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "no rule"),
        ("gate = { macro_f1 = 0.1, rare_recal = 0.9 }", 'no key "rare_recal". Did you mean "rare_recall"?'),
        ("gate.macro_f1 = 80", "gate.macro_f1 is 80, and should lie between 0 and 1: write 0.8"),
        ("gate.macro_f1 = nan", "gate.macro_f1"),
        ("gate.macro_f1 = true", "gate.macro_f1"),
        ("gate.classes.acount.recall = 0.9", 'Did you mean "account"?'),
        (
            'gate.macro_f1 = 0.1\nseverity."labels.unknown" = "off"',
            "or a split.*, gate.*, regression.* or monitor.* check",
        ),
        (
            'gate.macro_f1 = 0.1\n[[waiver]]\ncheck = "gate.macro_f1"\nreason = "x"',
            "waiver[1].expires is required",
        ),
        ('gate.macro_f1 = 0.1\n[[waiver]]\ncheck = "*"\nreason = "x"\nexpires = 2999-01-01', "needs a class"),
        ("gate.slices.language.macro_f1 = 0.1", "columns.slices"),
        ('gate.macro_f1 = 0.1\ndata.window = "7d"', "{date}"),
        ("gate.macro_f1 = ", "not valid TOML"),
    ],
)
def test_a_faulty_config_exits_2_and_names_the_key(cli, project, text, says):
    write("tailcheck.toml", f'data.predictions = "p.csv"\n{text}\n')
    done = cli("check", "--no-prefect")
    assert done.code == 2
    assert says in done.text


def test_a_missing_column_lists_those_that_exist(cli):
    done = cli("score", write("p.csv", "label,model_output\na,a\n"))
    assert (done.code, "model_output" in done.text, "--prediction" in done.text) == (2, True, True)
    assert cli("score", "p.csv", "--prediction", "model_output").code == 0
    assert cli("score", "p.csv", "--prediction", "label").code == 2


def test_with_a_class_excluded_micro_f1_is_not_accuracy(cli, project):
    scores = json.loads(cli("score", "p.csv", "--exclude", "billing", "--json", "-").out)["scores"]
    assert (scores["accuracy"], scores["micro"]["f1"], scores["macro"]["f1"]) == pytest.approx(
        (0.785, 0.6813, 0.5608), abs=1e-4
    )


@pytest.mark.parametrize("target", ["p.csv", "tailcheck.toml"])
@pytest.mark.parametrize("flag", ["--json", "--errors"])
def test_an_output_never_overwrites_an_input(cli, project, flag, target):
    before = Path(target).read_bytes()
    assert (cli("check", "--no-prefect", flag, target).code, Path(target).read_bytes()) == (2, before)


@pytest.mark.parametrize(
    "error", [RuntimeError("bug"), SystemExit(0), SystemExit(1), KeyboardInterrupt(), MemoryError()], ids=repr
)
@pytest.mark.parametrize("step", ["load", "validate", "metrics", "publish", "gate"])
def test_a_crash_in_any_step_exits_3(cli, project, monkeypatch, step, error):
    def crash(*arguments):
        raise error

    monkeypatch.setattr(steps, step, crash)
    done = cli("check", "--no-prefect")
    assert (done.code, "Traceback" in done.text) == (3, False)


def test_the_direct_commands_import_neither_prefect_nor_a_heavy_reader(project):
    done = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], "check", "--no-prefect"],
        capture_output=True,
        text=True,
        check=False,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (
        done.returncode,
        "polars" in imported,
        imported & {"prefect", "sqlalchemy", "dask", "s3fs", "scipy.stats"},
    ) == (1, True, set())


def errors():
    with Path("errors.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_errors_saves_the_rows_behind_a_missed_floor(cli, project):
    cli("check", "--no-prefect", "--errors", "errors.csv")
    assert [(row["label"], row["prediction"] != "account") for row in errors()] == [("account", True)] * 14


@pytest.mark.parametrize("ids", ["r", None])
def test_errors_saves_lost_rows_with_their_own_columns_safe_for_a_spreadsheet(cli, ids):
    table("a>a*50 a>c*5 c>c*12 c>a*3", ids=ids).write_csv("old.csv")
    texts = ["=1+1", "+cmd", "@x", "-2+3", "-1.5", "plain"]
    new = table("a>a*50 a>c*5 c>a*15", ids=ids).with_columns(pl.Series("=note", np.resize(texts, 70)))
    new.write_csv("new.csv")
    assert cli("compare", "old.csv", "new.csv", "--errors", "errors.csv").code == 1
    rows = errors()
    assert [(row["label"], row["prediction"], row["baseline_prediction"]) for row in rows] == [
        ("c", "a", "c")
    ] * 12
    assert {row["'=note"] for row in rows} == {"'=1+1", "'+cmd", "'@x", "'-2+3", "-1.5", "plain"}


def test_compare_shows_each_classs_change_and_says_how_it_compared(cli):
    table("a>a*50 c>c*12").write_csv("old.csv")
    table("a>a*50 c>a*12").write_csv("new.csv")
    assert all(
        text in cli("compare", "old.csv", "new.csv").text
        for text in ("paired by id", "c 1.000 0.000 -1.000 0.050", "went to a (12)", "r50")
    )
    cli("score", "old.csv", "--json", "old.json")
    done = cli("compare", "old.json", "new.csv")
    assert (done.code, "unpaired" in done.text) == (1, True)


@pytest.mark.parametrize("classes", [2, 12, 77])
def test_init_writes_floors_that_pass_today_and_catch_a_lost_class(cli, classes):
    rows = long_tailed(4000, classes)
    rows.write_csv("p.csv")
    done = cli("init", "p.csv")
    config = tomllib.loads(Path("tailcheck.toml").read_text())
    assert (done.code, "of fresh samples" in done.text, config["data"]) == (
        0,
        True,
        {"predictions": "p.csv", "min_rows": 3200},
    )
    assert cli("check", "--no-prefect").code == 0
    for name in [entry.label for entry in tailcheck.score(rows).classes if entry.hits >= 5][::7]:
        lost = rows.with_columns(pl.col("prediction").replace(name, "class_1" if name == "class_0" else "class_0"))
        assert name in [
            check.class_ for check in tailcheck.check(predictions=lost, save=False).with_status("fail")
        ]
    assert cli("init", "p.csv").code == 2


def test_fresh_samples_seldom_miss_the_floors_of_init(cli):
    long_tailed(3000, 15, seed=100).write_csv("p.csv")
    cli("init", "p.csv")
    fresh = {"save": False, "overrides": {"regression": False}}
    assert sum(not tailcheck.check(predictions=long_tailed(3000, 15, seed), **fresh) for seed in range(30)) <= 4


def test_init_keeps_options_and_awkward_labels(cli):
    table('x"y>x"y*50 b>b*40 ü.z>b*3', columns=("gold", "out")).write_csv("p.csv")
    pl.read_csv(training('x"y*20 b*160 ü.z*12 unseen*1')).rename({"label": "gold"}).write_csv("train.csv")
    done = cli(
        "init", "p.csv", "--label", "gold", "--prediction", "out", "--train", "train.csv", "--config", "ci/m.toml"
    )
    assert (done.code, "will fail split.stratified" in done.text) == (0, True)
    write("ci/m.toml", Path("ci/m.toml").read_text("utf-8").replace('# "split.', '"split.'))
    assert (cli("check", "--no-prefect", "ci/m.toml").code, cli("promote", "--config", "ci/m.toml").code) == (2, 0)
    assert cli("check", "--no-prefect", "ci/m.toml").code == 0


def test_a_reader_that_stops_early_does_not_change_the_exit_code(project):
    command = [*COMMAND, "check", "--no-prefect", "--set", "gate.rare_recall=0.1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0


def test_a_waiver_shows_in_every_output_however_much_else_fails(cli, project):
    floors = "".join(
        f"gate.{key} = 0.99\n"
        for key in ("accuracy", "macro_f1", "micro_f1", "weighted_f1", "macro_recall", "rare_f1")
    )
    waiver = '[[waiver]]\ncheck = "*"\nclass = "account"\nreason = "Relabelling"\nexpires = 2999-01-01\n'
    write("tailcheck.toml", f'data.predictions = "p.csv"\n{floors}{waiver}')
    kinds = ("json", "junit", "markdown", "html")
    done = cli("check", "--no-prefect", *(f"--{kind}=out.{kind}" for kind in kinds))
    assert [
        "Relabelling" in text for text in (done.out, *(Path(f"out.{kind}").read_text("utf-8") for kind in kinds))
    ] == [True] * 5
    assert "Waived classes still count" in done.text


def test_a_mark_for_unlabelled_rows_is_pointed_out(cli):
    assert "labels.unlabelled" in cli("score", write("p.csv", "label,prediction\na,a\nb,b\n-,a\n")).text


def test_every_lost_class_is_heard_before_any_is_heard_again(cli):
    table("a>a*300 b>b*20 c>c*20").write_csv("old.csv")
    table("a>a*300 b>a*20 c>a*20").write_csv("p.csv")
    write("tailcheck.toml", 'data.predictions = "p.csv"\nregression.baseline = "old.csv"\ngate.rare_recall = 0.1')
    done = cli("check", "--no-prefect")
    assert all(f"FAIL {name}: found in none of 20 rows" in done.text for name in "bc")
    assert "no longer found (b and c)" in done.text
    assert "more test rows would settle it" not in done.text
    [report] = [line.removeprefix("Report: ") for line in done.out.splitlines() if line.startswith("Report: ")]
    assert "Blocked" in Path(report).read_text("utf-8")


def test_saved_errors_start_with_the_classes_that_failed(cli, project):
    cli("score", "p.csv", "--set=gate.macro_f1=0.9", "--set=gate.rare_recall=0.5", "--errors", "e.csv")
    labels = pl.read_csv("e.csv")["label"]
    assert (len(labels), set(labels[:14])) == (43, {"account"})


def test_long_class_names_break_at_an_underscore(cli):
    names = [f"balance_not_updated_after_bank_transfer_number_{at}" for at in range(9)]
    pl.DataFrame({"label": names, "prediction": names[::-1]}).write_csv("p.csv")
    words = {word for word in cli("score", "p.csv").out.split() if word.startswith("balance")}
    assert all(word.endswith("_") or word in names for word in words)


def test_init_takes_a_unique_column_that_is_named_like_an_id(cli):
    rows = table("a>a*50 a>b*5 b>b*40 b>a*5").rename({"id": "sample_id"})
    rows.select(pl.lit(1).alias("user_id"), pl.all()).write_csv("p.csv")
    assert (cli("init", "p.csv").code, 'id = "sample_id"' in Path("tailcheck.toml").read_text()) == (0, True)
