"""The paper preset against the output that Wang et al. published for one KTH clip."""

import cv2
import numpy as np
import pytest

from fgar.core.settings import Settings
from fgar.descriptors.trajectories import extraction
from fgar.descriptors.trajectories.extraction import track_points
from fgar.video.decoding import decode_video
from tests.support import run_json_command

LAST_FRAME, MEAN, SCALE = 0, slice(1, 3), 6
COLUMNS = {"hog": slice(40, 136), "hof": slice(136, 244), "mbh": slice(244, 436)}


@pytest.fixture(scope="module")
def reference(shared):
    return np.loadtxt(shared / "data/reference/boxing.trajectories.tsv.gz")


@pytest.fixture(scope="module")
def extracted(shared, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    video = shared / "data/reference/boxing.avi"
    run_json_command("extract", video, "--preset", "paper", "-o", directory, cwd=directory)
    return dict(np.load(directory / "boxing.npz"))


@pytest.fixture(scope="module")
def matches(reference, extracted):
    return match_trajectories(reference, extracted)


def match_trajectories(reference, extracted):
    """Return index pairs with equal last frame and scale, and mean positions within 1 pixel."""
    distances = np.linalg.norm(reference[:, None, MEAN] - extracted["points"].mean(axis=1), axis=2)
    distances[reference[:, None, LAST_FRAME] != extracted["end_frame"]] = np.inf
    distances[np.abs(reference[:, None, SCALE] - extracted["scale"]) > 0.01] = np.inf
    return [(row, distances[row].argmin()) for row in np.flatnonzero(distances.min(axis=1) <= 1)]


def test_trajectory_counts_match_in_total_and_per_scale(reference, extracted):
    assert len(extracted["scale"]) == pytest.approx(len(reference), rel=0.03)
    for scale, count in zip(*np.unique(reference[:, SCALE], return_counts=True), strict=True):
        assert np.isclose(extracted["scale"], scale).sum() == pytest.approx(count, rel=0.1)


def test_most_reference_trajectories_have_a_match(reference, matches):
    assert len(matches) >= 0.9 * len(reference)


class OpenCvFlow:
    """OpenCV's Farnebäck flow, called once per scale with the authors' settings."""

    spacing = 1

    def __init__(self, first_image, sizes, settings):
        self.sizes, self.previous = sizes, first_image

    def compute_flow(self, image):
        flags = cv2.OPTFLOW_FARNEBACK_GAUSSIAN | cv2.OPTFLOW_USE_INITIAL_FLOW
        flows = [np.zeros((1, 1, 2), np.float32)]
        for level, size in reversed(list(enumerate(self.sizes))):
            sigma = (2 ** (level / 2) - 1) / 2
            side = max(round(sigma * 5) | 1, 3)
            pair = (cv2.GaussianBlur(p, (side, side), sigma) for p in (self.previous, image))
            initial_flow = cv2.resize(flows[-1], size) * np.float32(2**0.5)
            flow = cv2.calcOpticalFlowFarneback(
                *(cv2.resize(p, size) for p in pair), initial_flow, 0.5, 0, 10, 2, 7, 1.5, flags
            )
            flows.append(cv2.merge([cv2.medianBlur(part, 5) for part in cv2.split(flow)]))
        self.previous = image
        return flows[:0:-1]


def test_opencv_flow_does_not_reproduce_the_reference(shared, reference, monkeypatch):
    """This is why fgar has a Farnebäck flow of its own."""
    monkeypatch.setitem(extraction._FLOWS, "farneback", OpenCvFlow)
    batches = track_points(decode_video(shared / "data/reference/boxing.avi"), Settings.of("paper"))
    records = np.concatenate([batch.records for batch in batches])
    assert 0.3 < len(match_trajectories(reference, records)) / len(reference) < 0.8


@pytest.mark.parametrize("name", COLUMNS)
def test_matched_trajectories_have_equal_descriptors(reference, extracted, matches, name):
    pairs = [(reference[row, COLUMNS[name]], extracted[name][match]) for row, match in matches]
    assert np.median([np.corrcoef(*pair)[0, 1] for pair in pairs]) >= 0.99
    assert np.median([np.abs(a - b).mean() for a, b in pairs]) < 0.01
