from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import fgar
from fgar.model_selection.splitter import Fold
from fgar.models.timeline.held_out import HeldOutRecording, HeldOutSteps
from tests.models.timeline.agreement import compute_agreement
from tests.support import SMALL_SETTINGS


@pytest.fixture(scope="module")
def recordings(demo):
    return fgar.load_dataset(demo / "recordings")


def create_held_out_steps(correct_counts):
    """Return scores with one fold of 20 time steps for each of `correct_counts`."""
    recordings = []
    for index, correct_count in enumerate(correct_counts):
        scores = np.eye(2)[(np.arange(20) >= correct_count).astype(int)]
        fold = Fold(str(index), np.arange(0), np.arange(0))
        labelled = SimpleNamespace(segment_indices=np.arange(20))
        recordings.append(HeldOutRecording(labelled, fold, scores, np.zeros((20, 1), int)))
    return HeldOutSteps(recordings, [2])


def test_is_better_than_requires_lower_loss_in_most_folds():
    assert create_held_out_steps([18, 18, 18, 13]).is_better_than(create_held_out_steps([14] * 4))
    assert not create_held_out_steps([20, 20, 13, 13]).is_better_than(
        create_held_out_steps([14] * 4)
    )
    assert not create_held_out_steps([15] * 4).is_better_than(
        create_held_out_steps([14] * 4), margin=0.1
    )


def test_mirrors_that_change_the_class_are_not_selected(recordings, shared_workspace):
    timeline = (
        fgar.Recognizer(SMALL_SETTINGS, workspace=shared_workspace).fit(recordings).model_.timeline
    )
    assert (0, 1) not in timeline.mirrors
    assert timeline.group_models[0].calibration.is_calibrated
    assert f"{timeline.selection.accuracy:.0%}" in str(timeline.selection)
    assert "inner cross-validation" in str(timeline.selection)


def test_held_out_agreement_approximates_that_of_evaluation(timeline_run):
    held_out = timeline_run.model.timeline_selection.held_out
    assert list(held_out) == timeline_run.results.classes
    for row in timeline_run.results.timeline_scores.to_class_rows():
        stored = held_out[row["label"]]
        assert stored.kappa == pytest.approx(row["kappa"], abs=0.15)
        assert (stored.time_ratio, stored.count_ratio) == pytest.approx((1, 1), abs=0.35)


def test_class_in_one_recording_does_not_flatten_the_probabilities(recordings, shared_workspace):
    last = recordings.videos[-1]
    segments = [
        replace(segment, label="rare") if segment.video == last and segment.start < 15 else segment
        for segment in recordings.segments
    ]
    recognizer = fgar.Recognizer(SMALL_SETTINGS, workspace=shared_workspace).fit(
        replace(recordings, segments=tuple(segments))
    )
    assert np.mean(recognizer.segment(recordings.videos[0])[0].confidences) > 0.7


def test_short_samples_of_long_bouts_select_wider_windows(recordings, shared_workspace):
    rng, test_video = np.random.default_rng(0), recordings.videos[-1]
    training_segments = [bout for bout in recordings.segments if bout.video != test_video]
    starts = [round(rng.uniform(bout.start, bout.end - 0.3), 2) for bout in training_segments]
    excerpts = [
        replace(bout, start=t, end=t + 0.3, is_sampled=True)
        for bout, t in zip(training_segments, starts, strict=True)
    ]
    recognizer = fgar.Recognizer(SMALL_SETTINGS, workspace=shared_workspace).fit(excerpts)
    first = recognizer.model_.timeline
    assert first.windows.widths[-1] * first.windows.hop > 0.3
    assert compute_agreement(*recognizer.segment(test_video), recordings)[0] > 0.6
    refitted = recognizer.refit(excerpts[1:]).model_.timeline
    assert refitted.windows.widths == first.windows.widths
    assert {
        class_agreement.count_ratio for class_agreement in first.selection.held_out.values()
    } == {None}
