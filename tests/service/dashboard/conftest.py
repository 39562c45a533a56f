import re
from contextlib import ExitStack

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
def tab():
    """One for all tests, since a new one costs Chromium seconds. Its clock runs, and can jump.

    Not for the whole session: Playwright's event loop would be in the way of later tests.
    """
    path = program("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        page = browser.new_context().new_page()
        page.clock.install()
        yield page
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
def devtools(tab):
    """What a test emulates through this ends with it."""
    session = tab.context.new_cdp_session(tab)
    yield session
    session.detach()


@pytest.fixture
def visit(tab, devtools):
    """Opens a page. Errors in its console, and requests to any other host, fail the test.

    Chromium logs every failed request, so a test names the failures that it is `expecting`.
    """
    faults, leaving = [], ExitStack()

    def visit(server, path, expecting=None, width=1280, zone="UTC", scheme="light"):
        def logged(message):
            expected = expecting and re.match(f"Failed to load.*({expecting})", message.text)
            if message.type == "error" and not expected:
                faults.append(message.text)

        def crashed(error):
            faults.append(error.stack)

        def requested(request):
            if not request.url.startswith((f"{server.url}/", "data:", f"blob:{server.url}/")):
                faults.append(f"a request to {request.url}")

        leaving.callback(_forget, tab, server)
        for event, listener in {
            "console": logged,
            "pageerror": crashed,
            "request": requested,
        }.items():
            tab.on(event, listener)
            leaving.callback(tab.remove_listener, event, listener)
        tab.set_viewport_size({"width": width, "height": 720})
        tab.emulate_media(color_scheme=scheme)
        devtools.send("Emulation.setTimezoneOverride", {"timezoneId": zone})
        tab.goto(server.url + path)
        return tab

    with leaving:
        yield visit
    assert not faults


def _forget(tab, server):
    """A page saves its state as it is left, so the storage is cleared from another."""
    tab.unroute_all()
    tab.context.set_offline(False)
    tab.goto(f"{server.url}/healthz")
    tab.evaluate("sessionStorage.clear(), localStorage.clear()")
