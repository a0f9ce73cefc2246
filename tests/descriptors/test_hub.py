"""Downloading weights, from a mock hub on localhost."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from fgar import FgarError
from fgar.descriptors.hub import HubWeights, _create_progress_bar_class
from fgar.runtime.progress import Stage

CONTENT = bytes(range(256)) * 400
DIGEST = hashlib.sha256(CONTENT).hexdigest()
WEIGHTS = HubWeights("lab/net", "a" * 40, DIGEST, Stage.DOWNLOAD, "copy the file")


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers))
        self.send_response(200)
        self.send_header("ETag", DIGEST)
        self.send_header("X-Repo-Commit", WEIGHTS.revision)
        self.send_header("Content-Length", len(CONTENT))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.responses.pop(0))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The client reads HF_ENDPOINT and HF_HUB_CACHE into these constants when it is imported."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.requests, server.responses = [], [CONTENT]
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_download_reports_progress_is_anonymous_and_is_cached(hub, monkeypatch, capfd):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    progress_reports = []
    file = WEIGHTS.fetch_file(lambda *report: progress_reports.append((*report, len(hub.requests))))
    assert file.read_bytes() == CONTENT
    assert progress_reports[0] == (Stage.DOWNLOAD, 0, 1, 0)
    assert (Stage.DOWNLOAD, len(CONTENT), len(CONTENT), 2) in progress_reports
    for path, headers in hub.requests:
        assert path == f"/lab/net/resolve/{WEIGHTS.revision}/model.safetensors"
        assert "Authorization" not in headers
        assert "torch" not in headers["User-Agent"]
    assert (WEIGHTS.fetch_file(pytest.fail), len(hub.requests)) == (file, 2)
    assert capfd.readouterr() == ("", "")


def test_interrupted_download_is_retried(hub):
    hub.responses.insert(0, CONTENT[:1000])
    assert WEIGHTS.fetch_file().read_bytes() == CONTENT


def test_wrong_digest_is_rejected_and_replaced_on_retry(hub):
    hub.responses.insert(0, CONTENT[::-1])
    with pytest.raises(FgarError, match=rf"{DIGEST}.*copy the file"):
        WEIGHTS.fetch_file()
    assert WEIGHTS.fetch_file().read_bytes() == CONTENT


def test_offline_mode_opens_no_connection_and_is_named_as_the_cause(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(FgarError, match=r"could not be downloaded .*HF_HUB_OFFLINE"):
        WEIGHTS.fetch_file()
    assert not hub.requests


def test_damaged_cache_entry_is_named_when_offline(hub, monkeypatch):
    path = WEIGHTS.fetch_file()
    path.write_bytes(CONTENT[:1000])
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(FgarError) as error:
        WEIGHTS.fetch_file()
    assert f"{path} is damaged" in str(error.value)


@pytest.mark.parametrize("name", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_download_succeeds_with_huge_timeout(hub, monkeypatch, name):
    monkeypatch.setattr(constants, name, 1_500_000_000)
    assert WEIGHTS.fetch_file().read_bytes() == CONTENT


def test_xet_progress_never_decreases():
    reported_bytes = []
    bar_class = _create_progress_bar_class(
        Stage.DOWNLOAD, lambda stage, done, total: reported_bytes.append(done)
    )
    with XetDownloadProgressReporter(
        reconstruction_desc="", total=100, log_level=20, tqdm_class=bar_class
    ) as reporter:
        for written_bytes, received_bytes in (0, 30), (10, 50), (50, 90), (100, 95):
            report = SimpleNamespace(
                total_bytes=100,
                total_bytes_completed=written_bytes,
                total_transfer_bytes_completed=received_bytes,
                total_bytes_completion_rate=1,
                total_transfer_bytes_completion_rate=1,
            )
            reporter.update_progress(report)
    assert reported_bytes == [30, 30, 50, 50, 90, 100, 100]
