import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.processes import ShoalServer, program

KEY = "open-sesame"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: Playwright's event loop would be in the way of later tests."""
    path = program("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def locked_server(tmp_path_factory):
    with ShoalServer(tmp_path_factory.mktemp("locked"), api_key=KEY) as server:
        yield server


@pytest.fixture
def api(server):
    with server.client() as client:
        yield client


@pytest.fixture
def visit(browser):
    """Opens a page. Errors in its console, and requests to any other host, fail the test.

    Chromium logs every failed request, so a test names the failures that it is `expecting`.
    """
    contexts, faults = [], []

    def visit(server, path, expecting=None, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()

        def logged(message):
            expected = expecting and re.match(f"Failed to load.*({expecting})", message.text)
            if message.type == "error" and not expected:
                faults.append(message.text)

        def requested(request):
            if not request.url.startswith((f"{server.url}/", "data:", f"blob:{server.url}/")):
                faults.append(f"a request to {request.url}")

        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", requested)
        page.goto(server.url + path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults
