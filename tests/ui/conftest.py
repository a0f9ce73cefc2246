import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.ui.browser import ScriptRunMonitor, get_app_port

TIMEOUT_MS = 90_000


@pytest.fixture(scope="session")
def browser_context(tmp_path_factory):
    """One profile for all tests, so that Streamlit's scripts are compiled once."""
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "Chromium is not installed"
        )
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"),
            executable_path=chromium,
            viewport={"width": 1400, "height": 1300},
        )
        yield context
        context.close()


@pytest.fixture
def page(browser_context):
    """A new page with empty storage. A request to any host but 127.0.0.1 fails the test."""
    with browser_context.new_page() as tab:
        storage = {"origin": f"http://127.0.0.1:{get_app_port()}", "storageTypes": "local_storage"}
        browser_context.new_cdp_session(tab).send("Storage.clearDataForOrigin", storage)
        urls = []
        tab.set_default_timeout(TIMEOUT_MS)
        tab.script_monitor = ScriptRunMonitor(tab)
        tab.on("request", lambda request: urls.append(request.url))
        yield tab
    assert [url for url in urls if url.startswith("http") and "//127.0.0.1:" not in url] == []


@pytest.fixture
def workspace(create_workspace, tmp_path):
    return create_workspace(tmp_path)
