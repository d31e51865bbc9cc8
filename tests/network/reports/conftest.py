import shutil

import pytest

from rlharness.model.results import Results
from rlharness.reports import write_reports

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("the page's tests need chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def open_file(browser):
    """Opens a page. Any error in it, or request from it, fails the test."""
    faults, pages = [], []

    def open_page(path, anchor="", now=None, **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r.url))
        if now:
            page.clock.install(time=now)
        page.goto(path.as_uri() + anchor)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def show(open_file, tmp_path):
    """Opens the page of some runs."""

    def open_page(runs, against=None, **options):
        write_reports(Results(cells=runs), tmp_path, against and Results(cells=against))
        return open_file(tmp_path / "index.html", **options)

    return open_page
