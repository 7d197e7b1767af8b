"""Markdown, JUnit and GitHub's annotations."""

import re
from pathlib import Path
from xml.etree.ElementTree import fromstring

import polars as pl
import pytest
from markdown_it import MarkdownIt

from making import TICKETS, gate, table, write
from tailcheck.reports import github, junit, markdown
from tailcheck.text.wording import visible

LABELS = ["<unk>", "a|b", "<img src=x>", "::error::", "bell\x07\x1b[2J", "a\n::error::b", "*x*", "[a](b)", "1%0A"]
ROWS = pl.DataFrame({"label": LABELS * 3, "prediction": (LABELS[1:] + LABELS[:1]) * 3})
RULES = {"rare_recall": 0.5}


@pytest.fixture
def odd():
    return gate(ROWS, gate=RULES)


def test_labels_stay_text_and_in_their_cells_in_markdown(odd):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = fromstring(f"<body>{parser.render(markdown.render([odd]))}</body>")
    classes = next(grid for grid in page.iter("table") if grid.findtext("thead/tr/th") == "class")
    cells = [["".join(cell.itertext()) for cell in row] for row in classes.iterfind("tbody/tr")]
    assert {(row[0], row[2]) for row in cells} == {(visible(label), "3") for label in LABELS}
    assert not {element.tag for element in page.iter()} & {"img", "a", "em"}


def test_markdown_of_several_runs_opens_with_every_verdict():
    results = [gate(TICKETS, name=name, gate={"macro_f1": floor}) for name, floor in (("a", 0.6), ("b", 0.9))]
    first, _, second = markdown.render(results).splitlines()[:3]
    assert ("1 of 2 passed" in first, "BLOCKED b" in second) == (True, True)


def test_labels_stay_text_in_junit(odd):
    failed = {case.get("name") for case in fromstring(junit.render([odd])).iterfind(".//testcase[failure]")}
    assert failed == {f"gate.rare_recall {visible(label)}" for label in LABELS}


def test_junit_counts_a_fault_of_the_model_as_a_failure_and_one_of_the_inputs_as_an_error():
    results = [gate(rows, gate={"macro_f1": 0.9}) for rows in (TICKETS, table(TICKETS).drop("label"))]
    root = fromstring(junit.render(results))
    counts = [(suite.get("failures"), suite.get("errors")) for suite in (*root, root)]
    assert counts == [("1", "0"), ("0", "1"), ("1", "1")]
    assert int(root.get("tests")) == len(root.findall(".//testcase"))


def test_each_annotation_is_one_line_whatever_the_label(odd):
    lines = github.annotations(odd)
    assert sum(line.startswith("::error title=model gate.rare_recall::") for line in lines) == len(LABELS)
    assert all(line.isprintable() and "%0A" not in line for line in lines)


def test_on_github_only_annotations_are_printed_where_commands_are_obeyed(cli, monkeypatch):
    ROWS.write_csv("odd.csv")
    configs = [write(f"{name}.toml", 'data.predictions = "odd.csv"\ngate.rare_recall = 0.5') for name in "ab"]
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", write("summary.md", "Earlier.\n"))
    done = cli("check", *configs, "--no-prefect")
    obeyed = re.sub(r"(?ms)^::stop-commands::(\w+)\n.*?^::\1::\n", "", done.out).splitlines()
    assert done.code == 1
    assert len(obeyed) >= 2 * len(LABELS)
    assert all(re.match(r"::(error|warning) title=[ab] ", line) for line in obeyed)
    assert re.fullmatch(r"(?s)Earlier.*BLOCKED a.*BLOCKED b.*", Path("summary.md").read_text("utf-8"))
