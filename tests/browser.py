"""Headless Chromium. A test module imports both fixtures, `browser` and `visit`."""

import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    """For one module at a time: Playwright keeps an event loop running, which `asyncio.run` would refuse."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=path, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs an error, opens a dialog or asks for anything else."""
    faults, pages = [], []

    def open_file(path, fragment="", **options):
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(20_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith(path.as_uri()) or faults.append(asked.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_file
    for page in pages:
        page.close()
    assert not faults
