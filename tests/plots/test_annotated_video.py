import cv2
import numpy as np
import pytest

import fgar
from fgar.core.errors import FgarError
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.observations import read_observations
from fgar.plots.annotated_video import render
from fgar.video.decoding import decode_video, probe_video, read_frame_times
from tests.ui.arenas import write_arenas


def read_last_frame(video):
    *_, frame = decode_video(video)
    return frame.to_image(frame.info.width, frame.info.height, "rgb24").astype(int)


def test_clip_is_rendered_with_its_label_and_the_selected_overlay(
    model_file, held_out_segments, shared_workspace, tmp_path
):
    video, frames = held_out_segments[0].video, []
    for draw in ("nothing", "trajectories", "evidence"):
        timeline = render(
            model_file, video, tmp_path / f"{draw}.mp4", draw=draw, workspace=shared_workspace
        )
        assert [bout.label for bout in timeline.segments] == [held_out_segments[0].label]
        assert read_frame_times(tmp_path / f"{draw}.mp4") == pytest.approx(
            read_frame_times(video), abs=1e-3
        )
        frames.append(read_last_frame(tmp_path / f"{draw}.mp4"))
    assert all(frame[480:, :200].max() > 200 for frame in frames)
    assert np.abs(frames[1] - frames[2])[:480].max() > 100
    with pytest.raises(FgarError, match="is the input video"):
        render(model_file, video, video, workspace=shared_workspace)


def test_recording_is_rendered_with_its_timeline(timeline_run, demo, shared_workspace, tmp_path):
    video = demo / "recordings/synthetic_recording_11.mp4"
    timeline = render(
        timeline_run.model_path(), video, tmp_path / "out.mp4", workspace=shared_workspace
    )
    timeline_row = read_last_frame(tmp_path / "out.mp4")[480 + 48 + 6]
    midpoint_columns = [
        12 + round(616 * sum(bout.span) / 2 / timeline.duration) for bout in timeline.segments
    ]
    for first, x in zip(timeline.segments, midpoint_columns, strict=True):
        is_same_colour = [
            np.abs(timeline_row[x] - timeline_row[other]).max() < 25 for other in midpoint_columns
        ]
        assert is_same_colour == [bout.label == first.label for bout in timeline.segments]


def test_observation_is_rendered_within_its_arena_and_span(
    timeline_run, demo, shared_workspace, tmp_path
):
    table, output = write_arenas(demo, tmp_path), tmp_path / "out.mp4"
    with pytest.raises(FgarError, match="2 observations"):
        render(timeline_run.model_path(), table, output, workspace=shared_workspace)
    observation = read_observations(table)[1]
    timeline = render(timeline_run.model_path(), observation, output, workspace=shared_workspace)
    assert (timeline.span, probe_video(output).duration) == ((6, 21), pytest.approx(15, abs=0.05))
    expected = next(decode_video(observation, 20.95)).to_image(640, 480, "rgb24")
    frame = read_last_frame(output)
    assert np.abs(frame[:480] - expected).mean() < 4
    assert frame[480 + 48 + 6].min(axis=1).argmax() > 620  # The playhead is at the end.


def test_timeline_and_track_require_a_frame_rate(
    model_file, held_out_segments, shared_workspace, tmp_path
):
    (directory := tmp_path / "frames").mkdir()
    for index, frame in enumerate(decode_video(held_out_segments[0].video)):
        cv2.imwrite(directory / f"{index}.png", frame.to_image(160, 120, "rgb24"))
    output, options = tmp_path / "out.mp4", {"timeline": True, "workspace": shared_workspace}
    with pytest.raises(ChoiceNeededError, match="'frames'") as error_info:
        render(model_file, directory, output, **options)
    assert error_info.value.option == "true_rate"
    assert not output.exists()
    assert (
        render(model_file, directory, output, true_rate=25, **options).observation.true_rate == 25
    )
    tracks = fgar.track(directory, workspace=shared_workspace)
    assert not tracks.found
    assert ["--true-rate" in reason for reason in tracks.reasons.values()] == [True]
