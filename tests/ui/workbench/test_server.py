"""The responses of the workbench's routes, and their access control."""

import json
from http.client import HTTPConnection

import numpy as np
import pytest

from fgar.cache.resources import Resources
from fgar.core.segment import Segment
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore
from fgar.ui.workbench.label_actions import LabelActions
from fgar.ui.workbench.server import MAX_BODY_BYTES, MAX_SESSIONS, WorkbenchServer
from fgar.video.decoding import read_frame_times
from tests.ui.workbench_server import serve_workbench


@pytest.fixture
def session(tmp_path, make_video):
    """A session of one video, in a format that no browser plays."""
    video = make_video(tmp_path / "videos/a.avi", 9, 30)
    resources = Resources.from_directory(tmp_path)
    make_video(tmp_path / "videos/private.mp4")
    return LabellingSession(
        [Segment(video)], LabelStore.from_source(video, resources.workspace), resources
    )


@pytest.fixture
def server():
    return WorkbenchServer()


@pytest.fixture
def send_request(server, session, tmp_path):
    session_path = server.register_session(
        session, LabelActions, Resources.from_directory(tmp_path).cache
    )

    def send_request(name, body=None, base_path=session_path, headers=()):
        connection = HTTPConnection(origin.removeprefix("http://"))
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, base_path + name, content, dict(headers))
        return connection.getresponse()

    with serve_workbench(server) as origin:
        yield send_request


def test_chunks_contain_every_frame_once(send_request, session, tmp_path):
    times = []
    for index in range(3):
        response = send_request(f"chunk?video=0&index={index}")
        chunk_times = json.loads(response.getheader("Times"))
        (path := tmp_path / f"{index}.mp4").write_bytes(response.read())
        decoded_times = np.add(read_frame_times(path), chunk_times[0])
        np.testing.assert_allclose(decoded_times, chunk_times, atol=1e-3)
        times += chunk_times
    np.testing.assert_allclose(times, read_frame_times(session.observations[0].video), atol=1e-4)


def test_only_the_sessions_videos_are_served(send_request, session):
    assert send_request("clip?video=0&height=100").status == 200
    assert send_request("clip?video=0&height=100", base_path="/workbench/wrong/").status == 404
    assert send_request("add_class", {"name": "x"}, base_path="/workbench/wrong/").status == 404
    for name in ("clip?video=1&height=100", "clip?video=private.mp4&height=9", "workbench.css"):
        assert send_request(name).status == 400
    assert send_request("../server.py").status == 404
    assert not session.store.directory.exists()


def test_other_origins_may_not_read_a_response(send_request):
    response = send_request("get_state", {}, headers={"Origin": "http://other.invalid"})
    assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (200, None)


def test_an_oversized_body_is_rejected(send_request):
    assert (
        send_request("get_state", {}, headers={"Content-Length": MAX_BODY_BYTES + 1}).status == 400
    )


def test_a_prediction_is_not_a_label_until_it_is_accepted(send_request, session):
    session.import_predictions([Segment(session.observations[0].video, "cut", None, 0, 9)])
    item = json.load(send_request("suggest_items", {"excluded": [], "prefetched": []}))[0]
    assert (item["label"], session.store.labels) == ("cut", [])
    assert send_request("accept_prediction", {"item": item}).status == 200
    assert [label.segment.span for label in session.store.labels] == [(item["start"], item["end"])]
    response = send_request("remove_label", {"item": item | {"label": "mix"}})
    assert (response.status, b"'mix'" in response.read()) == (422, True)


def test_a_class_name_is_reported_only_where_it_is_saved(send_request):
    bout, inside, overlapping, disjoint = (
        {"video": 0, "start": start, "end": end} for start, end in [(0, 4), (1, 3), (3, 5), (6, 8)]
    )
    send_request("mark_bouts", {"marks": [{"item": bout | {"label": "cut"}}]})
    responses = [
        send_request("label_items", {"items": [item | {"label": "mix"}], "origin": "example"})
        for item in (inside, overlapping)
    ]
    assert [response.status for response in responses] == [422, 200]
    names = json.load(send_request("get_class_names", {"items": [inside, overlapping, disjoint]}))
    assert names == ["cut", "mix", ""]


def test_undo_and_redo_return_the_label_to_show_except_for_a_rename(send_request):
    bout = {"video": 0, "label": "cut", "group": None, "start": 1, "end": 4}
    send_request("mark_bouts", {"marks": [{"item": bout}]})
    send_request("rename_class", {"old": "cut", "new": "chop"})
    states = [json.load(send_request(name, {})) for name in ("undo", "undo", "redo", "redo")]
    assert [state["item"] for state in states] == [None, bout, bout, None]


def test_unexpected_error_is_logged_and_answered(send_request, monkeypatch, caplog):
    monkeypatch.setattr(LabelActions, "run_action", lambda *_: 1 / 0)
    assert send_request("get_state", {}).status == 500
    # Uvicorn's thread may still be logging its start-up.
    records = [record for record in caplog.records if record.name.startswith("fgar.")]
    assert [record.exc_info[0] for record in records] == [ZeroDivisionError]


def test_least_recently_used_session_is_freed(server, send_request):
    paths = [server.register_session(object(), str, None) for _ in range(MAX_SESSIONS)]
    send_request("dom.js", base_path=paths[0])
    server.register_session(object(), str, None)
    freed_paths = [path for path in paths if send_request("dom.js", base_path=path).status == 404]
    assert freed_paths == [paths[1]]
