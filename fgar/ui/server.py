"""Start the app, from a checkout or from an installed wheel."""

import os
import signal
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st

WORKSPACE_VARIABLE = "FGAR_WORKSPACE"


def get_app_script_path() -> Path:
    """Return the path of `app.py`."""
    package_directory = Path(__file__).parents[1]
    wheel_script = package_directory / "_app" / "app.py"
    return wheel_script if wheel_script.exists() else package_directory.parent / "app.py"


def serve_app(workspace: Path, port: int | None, open_browser: bool) -> None:
    """Run Streamlit on the loopback interface until it is interrupted."""
    from streamlit.web import cli

    os.environ[WORKSPACE_VARIABLE] = str(workspace.expanduser().absolute())
    # .streamlit/config.toml has the same values, but only flags override environment variables.
    flags = ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    flags += [f"--server.port={port}"] if port else []
    flags += [] if open_browser else ["--server.headless=true"]
    # Uvicorn raises SIGINT again after it has shut down, which Click would report as a failure.
    signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
    cli.main(["run", str(get_app_script_path()), *flags], prog_name="streamlit")


@asynccontextmanager
async def open_browser_on_start(_app: st.App) -> AsyncIterator[None]:
    """Open the app unless `server.headless` is set. Streamlit does not do so for an `st.App`."""
    if not st.get_option("server.headless"):
        options = ("server.address", "server.port", "server.baseUrlPath")
        address, port, base_path = map(st.get_option, options)
        url = f"http://{address}:{port}/{base_path.strip('/')}"
        # Some browser commands return only when the browser exits.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    yield
