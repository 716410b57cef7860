"""A real Chromium. In a conftest.py: `from tests.support.browser import browser, page`."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_LOCAL_HOSTS = (None, "localhost", "127.0.0.1", "::1")


# Playwright keeps an event loop running in its thread, where other tests call `asyncio.run`.
# So it lasts for one module, and that module starts what needs `asyncio.run` in another thread.
@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need chromium on PATH; on Debian: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET, timeout=120_000)


@pytest.fixture
def page(browser):
    """The test fails on what is left in `page.problems`: errors, dialogs and outside requests."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.problems = problems = []

    def refuse(route):
        problems.append(f"a request to {route.request.url}")
        route.abort()

    def dismiss(dialog):
        problems.append(f"a dialog: {dialog.message}")
        dialog.dismiss()

    context.route(lambda url: urlsplit(url).hostname not in _LOCAL_HOSTS, refuse)
    page.on("dialog", dismiss)
    page.on("pageerror", lambda error: problems.append(f"an exception: {error}"))
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    yield page
    context.close()
    assert not problems
