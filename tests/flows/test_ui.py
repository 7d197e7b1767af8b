"""A run's page in the Prefect UI, in Chromium."""

import httpx
import polars as pl
import pytest

from making import COMMAND

LABELS = ["<unk>", "a|b", "<img src=x>", "::error::"]
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


@pytest.mark.services
def test_run_page_opens_on_the_verdict_and_its_artifacts_show_labels_as_text(
    serve, launch, model, program, folder
):
    from playwright.sync_api import sync_playwright

    rows = pl.DataFrame({"label": LABELS * 3, "prediction": (LABELS[1:] + LABELS[:1]) * 3})
    bad = model(0.5, rows, more='[schedule]\ncron = "0 0 29 2 *"')
    _, api, port = serve(bad.path)
    # It finds the running server through the Prefect home that they share.
    assert (
        launch(*COMMAND, "check", bad.path, PREFECT_API_URL="", PREFECT_HOME=str(folder / "prefect")).wait(240)
        == 1
    )
    [run], address = api.finished(bad.name), f"http://127.0.0.1:{port}/"
    api.log(run)
    assert any((folder / "prefect/ui").rglob("index.html"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET.split())
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}runs/flow-run/{run['id']}")
        assert page.get_by_text("macro F1 0.000 is below 0.500").first.bounding_box()["y"] < 1000
        assert run["name"] in page.inner_text("body")
        artifacts = api.artifacts(run)
        page.goto(f"{address}artifacts/artifact/{artifacts['verdict']['id']}")
        link = page.get_by_role("link", name="Open the full report").get_attribute("href")
        assert "Blocked" in httpx.get(link, trust_env=False).text
        assert httpx.get(link, headers={"Host": "other.test:80"}, trust_env=False).status_code == 404
        page.goto(f"{address}artifacts/artifact/{artifacts['classes']['id']}")
        page.get_by_role("cell").first.wait_for()
        assert sorted(page.locator("tbody td:first-child").all_inner_texts()) == sorted(LABELS)
        page.goto(f"{address}artifacts/artifact/{artifacts['confusion']['id']}")
        assert (
            page.get_by_alt_text("Confusion heat map").evaluate("i => i.decode().then(() => i.naturalWidth)") > 0
        )
