"""Serve a `WorkbenchServer` without Streamlit."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette


@contextmanager
def serve_workbench(workbench_server):
    """Yield the origin at which the route of `workbench_server` is served."""
    app = Starlette(routes=[workbench_server.route])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
