"""Files that fgar 0.1.0 wrote from the synthetic demo. Never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pytest

import fgar
from fgar.evaluation.study import STUDY_FILE
from tests.support import extract_archive

DIRECTORY = Path(__file__).parent / "1"
EXPECTED = json.loads((DIRECTORY / "answers.json").read_text())
MORE_EXPECTED = json.loads((DIRECTORY / "more-answers.json").read_text())
TOLERANCE = 0.02
"""Another processor sums the flow in another order, which moves a few trajectories."""


@pytest.fixture(scope="module")
def cnn_workspace(tmp_path_factory):
    """The network has only six non-zero channels, so its archive is small."""
    return extract_archive(DIRECTORY / "cnn-run.tar.xz", tmp_path_factory.mktemp("cnn"))


@pytest.fixture
def run():
    return fgar.Run(DIRECTORY / "runs/recordings")


def test_run_has_the_same_scores(run):
    summary = run.summary()
    assert {key: summary[key] for key in EXPECTED["scores"]} == pytest.approx(EXPECTED["scores"])
    assert run.results.outcomes[0].segment.video.parent == DIRECTORY / "synthetic-demo/recordings"
    assert run.exploration.layout.shape == (summary["n_clips"], 2)


def test_fold_models_give_the_same_scores(run):
    for fold in range(len(run.results.fold_names)):
        svm = fgar.Recognizer.load(run.model_path(fold)).model_.classifier.svm
        scores = svm.compute_scores(np.load(run.model_path(fold).with_suffix(".npy")))
        is_tested = [outcome.fold == fold for outcome in run.results.outcomes]
        np.testing.assert_allclose(scores, run.results.scores[is_tested], atol=1e-4)


def test_model_gives_the_same_predictions(run, demo, shared_workspace):
    """The demo is rendered again, by a video encoder whose rounding may differ."""
    recognizer = fgar.Recognizer.load(run.model_path(), workspace=shared_workspace)
    video = demo / "recordings/synthetic_recording_11.mp4"
    predictions = recognizer.predict(
        [fgar.Segment(video, start=a, end=b) for a, b in EXPECTED["spans"]]
    )
    assert [prediction.label for prediction in predictions] == EXPECTED["labels"]
    assert [p.confidence for p in predictions] == pytest.approx(EXPECTED["confidences"], abs=0.1)
    (timeline,) = recognizer.segment(video)
    middles = np.mean(EXPECTED["spans"], axis=1)
    timeline_labels = [
        s.label for middle in middles for s in timeline.segments if s.start <= middle < s.end
    ]
    assert timeline_labels == EXPECTED["timeline"]


def test_sweep_has_the_same_rows():
    assert STUDY_FILE.load(DIRECTORY / "recordings.sweep").rows() == EXPECTED["sweep"]


def test_transfer_study_has_the_same_rows():
    assert STUDY_FILE.load(DIRECTORY / "kitchen.transfer").rows() == MORE_EXPECTED["transfer"]


def test_cnn_run_has_the_same_scores(cnn_workspace):
    run = fgar.Run(cnn_workspace / "runs/cnn")
    assert run.summary().items() >= MORE_EXPECTED["cnn_run"].items()
    assert set(run.exploration.exemplars) == {"mbh", "cnn3d"}


@pytest.mark.slow
@pytest.mark.parametrize("name", MORE_EXPECTED["models"])
def test_each_model_type_gives_the_same_predictions_on_a_stored_video(
    name, shared_workspace, request, tmp_path
):
    directory = DIRECTORY
    if "cnn" in name:
        pytest.importorskip("torch", reason="the 3D CNN's tests need the [cnn] extra")
        directory = request.getfixturevalue("cnn_workspace")
    # A round trip through the current format must be lossless too.
    fgar.Recognizer.load(directory / name).save(tmp_path / "resaved")
    recognizer = fgar.Recognizer.load(tmp_path / "resaved", workspace=shared_workspace)
    expected = MORE_EXPECTED["models"][name]
    video = DIRECTORY / "synthetic_probe.mp4"
    clips = [fgar.Segment(video, start=start, end=end) for start, end in MORE_EXPECTED["spans"]]

    predictions = recognizer.predict(clips)
    assert [p.label for p in predictions] == expected["labels"]
    assert [p.calibrated for p in predictions] == expected["calibrated"]
    assert [p.unfamiliar for p in predictions] == expected["unfamiliar"]
    probabilities = [list(p.probabilities.values()) for p in predictions]
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=TOLERANCE)
    np.testing.assert_allclose(
        recognizer.transform(clips)[0], expected["first_vector"], atol=TOLERANCE
    )
    (timeline,) = recognizer.segment(video)
    assert [[s.label, s.start, s.end] for s in timeline.segments] == [
        row[:3] for row in expected["timeline"]
    ]
    assert timeline.confidences == pytest.approx(
        [row[3] for row in expected["timeline"]], abs=TOLERANCE
    )
