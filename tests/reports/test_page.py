"""The HTML report, as text and in Chromium."""

import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tailcheck
from making import TICKETS, gate, long_tailed, table
from tailcheck.reports import html
from tailcheck.text.wording import visible

LABELS = ["<unk>", "a|b", "<img src=x>", "::error::", "bell\x07", "</script>", '"><b x="', "{{ 7 * 7 }}"]
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def full_report(classes):
    """With a baseline, a history and slices, and with probabilities where the classes are few."""

    def predictions(right):
        rows = long_tailed(60 * classes, classes, right=right)
        rows = rows.with_columns(language=pl.Series(np.resize(["en", "de", "fr"], len(rows))))
        return rows.with_columns(
            pl.when(prediction=f"class_{at}").then(0.8).otherwise(0.2 / (classes - 1)).alias(f"p_class_{at}")
            for at in range(classes if classes < 100 else 0)
        )

    columns = {"slices": ["language"]} | ({"probabilities": "p_{class}"} if classes < 100 else {})
    config, before = {"columns": columns, "gate": {"macro_f1": 0.2, "rare_recall": 0.7}}, predictions(0.9)
    tailcheck.check(config, predictions=before)
    tailcheck.check(config, predictions=predictions(0.6), baseline=before, outputs={"html": "report.html"})
    return Path("report.html").absolute()


@pytest.mark.parametrize(("classes", "most_bytes"), [(77, 400_000), (1000, 2_000_000)])
def test_full_report_is_small_and_refers_to_nothing_outside_itself(classes, most_bytes):
    page = full_report(classes).read_text("utf-8")
    sections = [
        "Scores",
        "Classes",
        "Changes",
        "Slices",
        *["Curves", "Calibration"] * (classes < 100),
        "Confusions",
        "History",
    ]
    assert re.findall("<h2>(.*?)</h2>", page) == sections
    assert len(page.encode()) < most_bytes
    assert re.findall(r'(?:src|href)="(.*?)"', page) == ["data:,"]


def test_labels_stay_text_in_the_page():
    rows = pl.DataFrame({"label": LABELS * 3, "prediction": (LABELS[1:] + LABELS[:1]) * 3})
    config = {"name": "<img src=y>", "gate": {"rare_recall": 0.5}}
    for _ in range(2):
        baseline = rows.with_columns(prediction="label")
        tailcheck.check(config, predictions=rows, baseline=baseline, outputs={"html": "report.html"})
    page = Parsed(Path("report.html").read_text("utf-8"))
    assert not {"unk", "img"} & set(page.tags)
    assert page.tags.count("script") == 2
    assert all(page.texts.count(visible(label)) >= 3 for label in LABELS)


def test_classes_of_one_size_are_plotted_in_order_of_recall():
    page = html.render([gate("a>a*9 a>b b>b*2 b>a*8 c>c*5 c>a*5", gate={"macro_f1": 0.1})])
    marks = re.findall(r'd="M([\d.]+),[^>]*><title>(\w): recall', page)
    assert [label for _, label in sorted(marks, key=lambda mark: float(mark[0]))] == ["b", "c", "a"]
    assert "10 test rows each" in page


def test_page_of_several_runs_opens_with_every_verdict_scored_or_not():
    results = [gate(rows, gate={"macro_f1": 0.6}) for rows in (TICKETS, table(TICKETS).drop("label"))]
    assert re.findall(r'href="#run\d">(\w+)', html.render(results)) == ["PASSED", "INVALID"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "This test needs chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def page(browser):
    """A tab that fails the test on a script error or a request to the network."""
    tab, faults = browser.new_page(), []
    tab.set_default_timeout(120_000)
    tab.route(re.compile("^https?:"), lambda route: (faults.append(route.request.url), route.abort()))
    tab.on("pageerror", lambda error: faults.append(error))
    yield tab
    tab.close()
    assert faults == []


@pytest.mark.services
@pytest.mark.parametrize("classes", [3, 77, 1000])
def test_report_opens_on_the_verdict_and_fits_the_window_in_light_and_dark(page, classes):
    page.goto(full_report(classes).as_uri())
    papers = set()
    for scheme, width in (("light", 1200), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 700})
        papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert "Blocked" in page.inner_text("h1")
        assert page.locator(".findings .fail").first.bounding_box()["y"] < 550
        for part in (*page.locator("svg.chart").all(),):
            box = part.bounding_box()
            assert box["x"] + box["width"] <= width
    assert len(papers) == 2


@pytest.mark.services
def test_class_table_sorts_by_value_and_is_searched(page):
    page.goto(full_report(77).as_uri())
    classes = page.locator("table.sortable").first
    for descending in (False, True):
        classes.get_by_role("button", name="rows").click()
        rows = [int(text.replace(",", "")) for text in classes.locator("td:nth-child(3)").all_inner_texts()]
        assert (len(rows), rows) == (77, sorted(rows, reverse=descending))
    page.get_by_label("Search: Classes").fill("CLASS_42")
    assert classes.locator("tbody tr:visible td:first-child").all_inner_texts() == ["class_42"]
    assert page.locator("output").first.inner_text() == "1 of 77 rows"


@pytest.mark.services
def test_a_class_is_chosen_from_the_table_the_chart_or_the_heat_map(page):
    page.goto(full_report(77).as_uri())
    page.locator(".classes").get_by_role("button", name="class_42").click()
    panel = page.get_by_label("The chosen class")
    assert all(
        part in panel.inner_text()
        for part in ("class_42", "Its rows went to", "Mistaken for it", "Baseline recall", "Recall, 0 to 1")
    )
    assert page.locator(".chart .ring").count() == 1
    for part in (".chart path[data-c]", ".heat text[data-c]"):
        page.keyboard.press("Escape")
        (target := page.locator(part).last).dispatch_event("click")
        assert target.text_content().startswith(panel.locator("h3").inner_text())
        assert page.inner_text(".classes .chosen td") == panel.locator("h3").inner_text()


@pytest.mark.services
def test_the_keyboard_steps_through_the_chart_and_returns(page):
    page.goto(full_report(77).as_uri())
    page.get_by_label("Recall against support").focus()
    names = []
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
        names.append(page.inner_text(".panel h3"))
    page.keyboard.press("Escape")
    assert (names[0] == names[2] != names[1], page.locator(".panel").is_hidden()) == (True, True)
    page.locator(".classes tbody button").first.focus()
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.className") == "panel"


@pytest.mark.services
def test_search_matches_names_loosely_and_finds_classes_beyond_the_table(page):
    names = [f"card_compromised_{at}" for at in range(2100)]
    tailcheck.score(names, names, outputs={"html": "report.html"})
    page.goto(Path("report.html").absolute().as_uri())
    page.get_by_label("Search: Classes").fill("1.000")
    assert page.locator(".classes tbody tr:visible").count() == 1
    page.get_by_label("Search: Classes").fill("Compromised card 2099")
    page.get_by_role("button", name=names[-1]).click()
    assert page.inner_text(".panel h3") == names[-1]


@pytest.mark.services
def test_a_printed_report_is_whole_and_light_even_with_a_very_long_name(page):
    rows = long_tailed(3000, 20, right=0.5).with_columns(
        pl.col("label", "prediction").replace("class_19", "x" * 107)
    )
    tailcheck.check(
        {"gate": {"rare_recall": 0.9}}, predictions=rows, baseline=rows, outputs={"html": "report.html"}
    )
    page.goto(Path("report.html").absolute().as_uri())
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": 720, "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.evaluate("document.documentElement.scrollWidth") <= 720
    assert page.locator("li.fail:visible").count() == page.locator("li.fail").count() > 6
