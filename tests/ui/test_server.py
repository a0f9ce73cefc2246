"""The app's server: its listening address, and the browser that it opens."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fgar.ui.server import open_browser_on_start
from tests.ui.browser import run_app_server


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the sockets from /proc")
@pytest.mark.parametrize(
    ("launcher", "environment"),
    [("streamlit run", {}), ("fgar app", {"STREAMLIT_SERVER_ADDRESS": "::1"})],
)
def test_server_listens_on_loopback_only(tmp_path, launcher, environment):
    with run_app_server(launcher, tmp_path, **environment) as port:
        rows = [
            line.split()
            for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()
        ]
        addresses = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    assert addresses == [f"0100007F:{port:04X}"]


@pytest.mark.parametrize(
    ("is_headless", "expected_urls"), [(False, ["http://127.0.0.1:8600/lab"]), (True, [])]
)
def test_server_opens_a_browser_unless_headless(monkeypatch, is_headless, expected_urls):
    options = {"address": "127.0.0.1", "port": 8600, "baseUrlPath": "lab", "headless": is_headless}
    monkeypatch.setattr("streamlit.get_option", lambda name: options[name.removeprefix("server.")])
    monkeypatch.setattr("webbrowser.open", (urls := []).append)

    async def start_app():
        earlier_threads = set(threading.enumerate())
        async with open_browser_on_start(None):
            for thread in set(threading.enumerate()) - earlier_threads:
                thread.join(10)

    # Playwright may be running an event loop in the main thread.
    with ThreadPoolExecutor() as executor:
        executor.submit(asyncio.run, start_app()).result()
    assert urls == expected_urls
