from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar.core.time_steps import UNKNOWN
from fgar.datasets.export import write_table
from fgar.video.decoding import probe_video
from tests.models.timeline.agreement import compute_agreement, get_labels_at
from tests.support import SMALL_SETTINGS, write_moving_texture_video


def test_labels_that_span_entire_videos_train_no_timeline(
    small_label_table, shared_workspace, tmp_path
):
    segments = fgar.load_dataset(small_label_table).segments
    write_table(
        [
            replace(segment, start=0, end=probe_video(segment.video).duration - 0.05)
            for segment in segments
        ],
        tmp_path / "labels.csv",
    )
    assert (
        fgar.Recognizer(SMALL_SETTINGS, workspace=shared_workspace).fit(tmp_path).model_.timeline
        is None
    )
    with pytest.raises(fgar.FgarError, match="cut clips"):
        fgar.evaluate(tmp_path, SMALL_SETTINGS, timeline=True, workspace=shared_workspace)


@pytest.fixture(scope="module")
def recordings(demo):
    return fgar.load_dataset(demo / "recordings")


def test_new_recording_is_segmented_and_its_export_round_trips(
    recordings, shared_workspace, tmp_path
):
    training_segments = tuple(
        segment for segment in recordings.segments if segment.video != recordings.videos[-1]
    )
    fgar.Recognizer(workspace=shared_workspace).fit(
        replace(recordings, segments=training_segments)
    ).save(tmp_path / "model")
    (timeline,) = fgar.Recognizer.load(tmp_path / "model", workspace=shared_workspace).segment(
        recordings.videos[-1]
    )
    assert compute_agreement(timeline, recordings)[0] > 0.75
    assert 10 <= len(timeline.segments) <= 18
    for name in ("out.csv", "out.eaf"):
        fgar.write_timelines([timeline], tmp_path / name)
        reloaded = fgar.load_dataset(tmp_path / name)
        assert (reloaded.segments, reloaded.problems) == (timeline.segments, ())


def test_clip_model_leaves_unknown_actions_unlabelled(recognizer, recordings):
    (timeline,) = recognizer.segment(recordings.videos[0])
    correct_fraction, error_fraction = compute_agreement(timeline, recordings)
    assert correct_fraction > 0.5
    assert error_fraction < 0.2
    rests = [
        segment
        for segment in recordings.segments
        if (segment.video, segment.label) == (timeline.video, "rest")
    ]
    midpoints = np.array([sum(segment.span) / 2 for segment in rests])
    assert set(get_labels_at(midpoints, timeline.segments, recordings.classes)) == {UNKNOWN}


def test_no_action_is_a_class_only_on_request(recordings, tmp_path):
    table = tmp_path / "labels.csv"
    write_table([segment for segment in recordings.segments if segment.label != "rest"], table)
    assert "no action" not in fgar.load_dataset(table).classes
    declared = fgar.load_dataset(table, drop=("peel",), no_action=True)
    assert {
        (segment.video, segment.span, segment.group)
        for segment in declared.segments
        if segment.label == "no action"
    } == {
        (segment.video, segment.span, segment.group)
        for segment in recordings.segments
        if segment.label == "rest"
    }
    write_table([replace(recordings.segments[1], start=9.0), *recordings.segments[2:]], table)
    with pytest.raises(fgar.FgarError, match=r"--no-action.*\n.*row 2"):
        fgar.load_dataset(table, no_action=True)


def test_motionless_recording_gets_a_reason(recognizer, tmp_path):
    (timeline,) = recognizer.segment(write_moving_texture_video(tmp_path / "still.mp4", (0, 0)))
    assert timeline.segments == ()
    assert "still.mp4" in timeline.reason
