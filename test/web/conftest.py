"""One Chromium for all tests of the page. Set SCREENSHOTS to a directory to save screenshots."""

import logging
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from web.harness import CROWD_DEPTH_MM, Server, Tab, create_session, write_recording

from support import require_dependency

TIMEOUT_MS = 60_000
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def browser_context():
    require_dependency(shutil.which("chromium"), "chromium")
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_ARGUMENTS
        )
        context = browser.new_context(viewport={"width": 1024, "height": 768}, has_touch=True)
        context.set_default_timeout(TIMEOUT_MS)
        yield context
        browser.close()


@pytest.fixture
def open_tab(browser_context):
    """Open tabs, and fail the test on a script error or a request to another host."""
    pages, errors = [], []

    def record_external_request(request):
        if not request.url.startswith("http://127.0.0."):
            errors.append(request.url)

    def open_url(url):
        pages.append(page := browser_context.new_page())
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", record_external_request)
        page.on("dialog", lambda dialog: dialog.accept())
        tab = Tab(page)
        tab.load(url)
        return tab

    yield open_url
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture(scope="session")
def crowd_recording(tmp_path_factory):
    return write_recording(tmp_path_factory.mktemp("crowd") / "frames", CROWD_DEPTH_MM, 25)


@pytest.fixture
def start_server(crowd_recording, tmp_path):
    """Serve a new or resumed session; extra keywords go to `create_session`."""
    servers = []

    def start(name="labelled", recording=crowd_recording, port=0, token=None, **options):
        servers.append(Server(create_session(recording, tmp_path / name, **options), port, token))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def tab(server, open_tab):
    return open_tab(server.url)
