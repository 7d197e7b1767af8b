"""The manual's commands, configs and code are run as it shows them."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from importlib import import_module
from pathlib import Path

import jsonschema
import pytest

import tailcheck
from making import ROOT, write
from tailcheck.cli.app import Options, parse
from tailcheck.schemas import config as config_models
from tailcheck.schemas.publish import json_schemas
from tailcheck.schemas.rule import RULES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The other pages show servers and schedules, which the tests of the flow and of the sources run.
RUNNABLE = ["README.md", "docs/commands.md", "docs/baselines.md", "docs/python.md", "docs/averages.md"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [line for line in lines if line.startswith("tailcheck ")]


def schema(name):
    return json.loads((ROOT / f"docs/schemas/{name}.schema.json").read_text("utf-8"))


@pytest.fixture
def examples():
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".tailcheck"))
    shutil.copy("good.csv", "predictions.csv")
    write("model.bin", "weights")


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_pages_commands_and_code_run(name, examples, cli):
    page = ROOT / name
    if name == "docs/baselines.md":
        write("tailcheck.toml", blocks(page, "toml")[0])
    for line in commands(page):
        arguments = shlex.split(line, comments=True)[1:]
        expected = re.search(r"# exits (\d)", line)
        done = cli(*arguments, *["--no-prefect"] * (arguments[0] == "check"))
        assert done.code == (int(expected[1]) if expected else 0), done.text
    defined = runpy.run_path(write("page.py", "\n".join(blocks(page, "python"))))
    for test in (value for key, value in defined.items() if key.startswith("test_")):
        test()
    assert commands(page) or "tailcheck" in defined


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_configs_options_and_links_are_valid(page):
    for block in blocks(page, "toml"):
        settings = tomllib.loads(block)
        config_models.Config.model_validate(settings)
        jsonschema.validate(json.loads(json.dumps(settings, default=str)), schema("config"))
    for line in commands(page):
        assert isinstance(parse(shlex.split(re.split(r" [|<>&]", line)[0], comments=True)[1:]), Options)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_shows_what_the_demo_prints(examples, cli):
    printed = cli("check", "--no-prefect", "bad.toml").out.splitlines()
    assert set(blocks(ROOT / "README.md", "text")[0].splitlines()) <= set(printed)


def test_the_example_tables_come_from_their_script(folder):
    runpy.run_path(str(ROOT / "examples/make_tables.py"))["make_tables"](folder)
    assert all(table.read_text() == (ROOT / "examples" / table.name).read_text() for table in folder.glob("*.csv"))
    assert len(list(folder.glob("*.csv"))) == 3


def test_every_check_id_is_documented():
    import_module("tailcheck.api")
    manual = (ROOT / "docs/checks.md").read_text("utf-8")
    assert len(RULES) > 20
    assert [key for key in RULES if f"`{key}`" not in manual and not key.startswith("gate.")] == []


def test_every_config_key_is_documented():
    manual = (ROOT / "docs/configuration.md").read_text("utf-8") + (ROOT / "docs/kinds.md").read_text("utf-8")
    keys = {
        field.alias or key
        for model in config_models.Section.__subclasses__()
        for key, field in model.model_fields.items()
    }
    assert [key for key in keys if key not in manual and f"{key.partition('_')[0]}_*" not in manual] == []


def test_the_published_schemas_are_current_and_fit_real_records(examples):
    assert {path.name: json.loads(path.read_text("utf-8")) for path in (ROOT / "docs/schemas").iterdir()} == {
        name: json.loads(text) for name, text in json_schemas().items()
    }
    for baseline in ("good.csv", "gone.csv"):
        tailcheck.check("bad.toml", baseline=baseline, overrides={"columns.slices": ["label"]})
    for record in Path(".tailcheck").glob("*/runs/*"):
        jsonschema.validate(json.loads(record.read_text("utf-8")), schema("result"))
    jsonschema.validate(tailcheck.history("bad.toml").model_dump(mode="json"), schema("history"))
