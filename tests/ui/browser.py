"""Helpers that run the app's server, and drive and wait for its pages in Chromium."""

import csv
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import fgar
from fgar.runtime.jobs import Job, JobState
from fgar.runtime.processes import get_process_identity
from fgar.storage.workspace import Workspace
from fgar.ui.server import get_app_script_path
from tests.support import FGAR_COMMAND, find_free_port, wait_until

TO_SCREEN_POINT = """(svg, [x, y]) => {
  const point = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
  return [point.x, point.y];
}"""
WAIT_FOR_IDLE_FRAME = """new Promise((done) =>
  requestAnimationFrame(() => requestIdleCallback(() => done(), { timeout: 1000 })))"""


@cache
def get_app_port():
    """Return one port for all of this worker's servers, as the browser's cache is per origin."""
    return find_free_port()


@contextmanager
def run_app_server(launcher, workspace, **environment):
    """Serve `workspace` with `launcher`, "fgar app" or "streamlit run", and yield the port."""
    port = get_app_port()
    command = [*FGAR_COMMAND, "app", f"--port={port}", "--no-browser"]
    if launcher == "streamlit run":
        command = [sys.executable, "-m", "streamlit", "run", get_app_script_path()]
        command += [f"--server.port={port}", "--server.headless=true"]
    process = subprocess.Popen(command, cwd=workspace, env=os.environ | environment)
    try:
        wait_until(lambda: is_listening(port) or process.poll())
        yield port
    finally:
        process.kill()
        process.wait()


def create_fake_job(workspace, index, job_type="evaluation"):
    """Create a job that appears to be running, and is later than any real job."""
    job = Job(Workspace(workspace).jobs / f"9999-{index:02}.{job_type}")
    job.directory.mkdir(parents=True)
    job.record_path.write_text('[["evaluate"]]')
    job.write_state(JobState(process=get_process_identity()))
    return job


def wait_for_job(workspace, job_type, expected_status="done"):
    """Wait until the latest job of `job_type` has ended with `expected_status`, and return it."""
    job = wait_until(lambda: Job.find_latest(Workspace(workspace).jobs, job_type))
    wait_until(lambda: job.read_state().status != "running", seconds=300)
    assert job.read_state().status == expected_status, job.read_state().message
    return job


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class ScriptRunMonitor:
    """Tracks from Streamlit's WebSocket messages whether a script run is requested or running."""

    def __init__(self, page):
        self.is_pending, self.request_count = False, 0
        page.on("websocket", self._on_connection)

    def _on_connection(self, connection):
        self.is_pending = True
        connection.on("framesent", self._on_frame_sent)
        connection.on("framereceived", self._on_frame_received)

    def _on_frame_sent(self, frame):
        if BackMsg.FromString(frame).HasField("rerun_script"):
            self.is_pending, self.request_count = True, self.request_count + 1

    def _on_frame_received(self, frame):
        message = ForwardMsg.FromString(frame)
        if message.HasField("script_finished"):
            self.is_pending = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
        self.is_pending |= message.HasField("new_session")


def wait_until_idle(page):
    """Wait until the script has run, and the browser has drawn its charts and is idle."""
    app = page.locator("[data-testid=stApp][data-test-script-state=notRunning]")
    for _ in range(2):
        wait_until(lambda: page.evaluate(WAIT_FOR_IDLE_FRAME) or not page.script_monitor.is_pending)
        app.filter(has_not=page.locator("[data-testid$=Skeleton]")).wait_for()


@contextmanager
def expect_script_run(page):
    previous_count = page.script_monitor.request_count
    yield
    wait_until(
        lambda: (
            page.evaluate(WAIT_FOR_IDLE_FRAME) or page.script_monitor.request_count > previous_count
        )
    )
    wait_until_idle(page)


def wait_for_saves(page):
    """Wait until the workbench has handled every key, and every save has a response."""
    page.locator(".workbench[aria-busy=false] .status[aria-busy=false]").wait_for()


def click_mark(page, selector, index):
    """Click a Plotly mark and return its tooltip. An overlay receives the mouse events."""
    wait_until_idle(page)
    box = page.locator(selector).nth(index).bounding_box()
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*centre)
    page.locator(".hovertext").wait_for()
    tooltip = page.locator(".hovertext").text_content()
    page.mouse.click(*centre)
    return tooltip


def wait_for_playback(page):
    wait_until_idle(page)
    for condition in ("currentTime < 0.5", "currentTime > 0.8"):
        page.wait_for_function(f"document.querySelector('video')?.{condition}")


def drag_pointer(page, start, end):
    """Drag from `start` to `end`, which are (x, y) in video pixels."""
    for point, action in (start, page.mouse.down), (end, page.mouse.up):
        page.mouse.move(
            *page.locator(".shape-editor svg").evaluate(TO_SCREEN_POINT, list(point)), steps=2
        )
        action()


def download_text(page, button_name):
    """Click a download button, and return the file's text."""
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).click()
    return download.value.path().read_text("utf-8-sig")


def download_rows(page, button_name):
    """Click a download button, and return the CSV file's rows as dictionaries."""
    return list(csv.DictReader(download_text(page, button_name).splitlines()))


def enter_videos_path(page, path):
    page.get_by_role("textbox", name="Videos").focus()
    page.keyboard.type(f"{path}\n")


def load_label_table(workspace):
    """Load the exported table of the only label store in `workspace`."""
    (table,) = workspace.glob("labels/*/labels.csv")
    return fgar.load_dataset(table)


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)
