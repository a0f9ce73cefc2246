"""A recording's summary is invariant to its split into files, its crop and its time offset."""

import itertools
from dataclasses import replace

import av
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fgar
from fgar import Observation, Segment
from fgar.video.decoding import decode_video, probe_video
from tests.support import SMALL_SETTINGS
from tests.video_variants import write_clip

WIDTH, HEIGHT, FRAME_COUNT = 160, 120, 300
TOLERANCE_FRAMES = 3


@pytest.fixture(scope="module")
def model(demo, shared_workspace):
    linear_settings = replace(SMALL_SETTINGS, sequence_model="linear")
    return fgar.Recognizer(linear_settings, workspace=shared_workspace, jobs=1).fit(
        demo / "recordings"
    )


@pytest.fixture(scope="module")
def videos(demo):
    return sorted((demo / "recordings").glob("*.mp4"))


@pytest.fixture(scope="module")
def frame_rate(videos):
    return round(probe_video(videos[0]).frame_rate)


@pytest.fixture(scope="module")
def recordings(videos):
    """The first frames of each recording, shape (n_frames, height, width, 3)."""
    frame_iterators = (itertools.islice(decode_video(video), FRAME_COUNT) for video in videos)
    return [
        np.array([frame.to_image(WIDTH, HEIGHT, "rgb24") for frame in frames])
        for frames in frame_iterators
    ]


@pytest.fixture(scope="module")
def write_lossless(tmp_path_factory, frame_rate):
    """Return a function that encodes frames losslessly into a new file."""
    directory, indices = tmp_path_factory.mktemp("videos"), itertools.count()

    def write_frames(frames, header_rate=frame_rate):
        path = directory / f"{next(indices)}.mkv"
        return write_clip(path, frames, header_rate, codec="ffv1", pixel_format="gray")

    return write_frames


@pytest.fixture(scope="module")
def assert_same_summary(model, recordings, write_lossless, frame_rate):
    """Return a function that compares a timeline's summary with that of the first recording."""
    expected = pd.DataFrame(fgar.summarise(model.segment(write_lossless(recordings[0]))))
    assert expected["count"].sum() > 3

    def assert_matches(timeline):
        actual = pd.DataFrame(fgar.summarise([timeline]))
        assert actual[["label", "count"]].equals(expected[["label", "count"]])
        times = ["total", "latency"]
        assert (actual[times] - expected[times]).abs().max(
            axis=None
        ) <= TOLERANCE_FRAMES / frame_rate

    return assert_matches


@settings(max_examples=6)
@given(st.sets(st.integers(1, FRAME_COUNT - 1), min_size=1, max_size=3))
def test_summary_is_invariant_to_splitting_into_files(
    model, recordings, write_lossless, assert_same_summary, cuts
):
    files = [write_lossless(part) for part in np.split(recordings[0], sorted(cuts))]
    assert_same_summary(*model.segment([Observation(files)]))


@settings(max_examples=5)
@given(st.permutations(range(4)), st.integers(0, 21), st.integers(0, 21))
def test_summary_is_invariant_to_tiling_with_other_recordings(
    model, recordings, write_lossless, assert_same_summary, tile_indices, left, top
):
    corners = [
        (left + tile_index % 2 * WIDTH, top + tile_index // 2 * HEIGHT)
        for tile_index in tile_indices
    ]
    mosaic = np.zeros((FRAME_COUNT, 2 * HEIGHT + 22, 2 * WIDTH + 22, 3), np.uint8)
    for (x, y), recording in zip(corners, recordings, strict=True):
        mosaic[:, y : y + HEIGHT, x : x + WIDTH] = recording
    video = write_lossless(mosaic)
    arenas = [Observation(video, crop=(x, y, WIDTH, HEIGHT)) for x, y in corners[:2]]
    first, second = model.segment(arenas)
    assert_same_summary(first)
    assert [bout.span for bout in first.segments] != [bout.span for bout in second.segments]


def test_summary_excludes_time_outside_the_trial(
    model, recordings, write_lossless, frame_rate, assert_same_summary
):
    video = write_lossless(
        np.concatenate([recordings[1][: 3 * frame_rate], recordings[0], recordings[2][:frame_rate]])
    )
    span = {"start": 3, "end": 3 + FRAME_COUNT / frame_rate}
    by_observation, by_segment = (
        model.segment([trial])[0] for trial in (Observation(video, **span), Segment(video, **span))
    )
    assert by_observation == by_segment
    assert all(3 <= bout.start < bout.end <= span["end"] for bout in by_segment.segments)
    assert_same_summary(by_segment)


def test_clip_model_segments_only_the_trial(recognizer, videos):
    (timeline,) = recognizer.segment([Segment(videos[0], start=4, end=12)])
    assert timeline.span == (4, 12)
    assert 4 <= timeline.segments[0].start < timeline.segments[-1].end <= 12


def test_true_rate_overrides_the_header_rate(
    model, recordings, write_lossless, frame_rate, assert_same_summary
):
    assert_same_summary(
        *model.segment(write_lossless(recordings[0], header_rate=15), true_rate=frame_rate)
    )


def test_timestamp_gap_is_unlabelled(model, recordings, write_lossless, frame_rate, tmp_path):
    times = np.arange(FRAME_COUNT) / frame_rate + 20 * (np.arange(FRAME_COUNT) >= 4 * frame_rate)
    np.savetxt(timestamps_path := tmp_path / "times.txt", times, "%.3f")
    (timeline,) = model.segment(
        Observation(write_lossless(recordings[0]), timestamps=timestamps_path)
    )
    (gap,) = (gap for gap in timeline.unlabelled if gap.reason_code == "unrecorded")
    assert (gap.start, gap.end) == pytest.approx((4, 24), abs=TOLERANCE_FRAMES / frame_rate)
    assert all(bout.end <= gap.start or bout.start >= gap.end for bout in timeline.segments)


def test_files_with_different_aspect_ratios_are_rejected(model, recordings, write_lossless):
    files = (
        write_lossless(recordings[0][:50]),
        write_lossless(recordings[0][50:100, :, : WIDTH // 2]),
    )
    (timeline,) = model.segment(Observation(files))
    assert f"{files[1]} is 80×120" in timeline.reason


def test_video_is_decoded_once_for_all_arenas(model, recordings, write_lossless, monkeypatch):
    video = write_lossless(np.concatenate(recordings[1:], axis=2)[:60])
    open_calls = []
    open_file = av.open
    probe_video(video)
    monkeypatch.setattr(
        av,
        "open",
        lambda *arguments, **options: open_calls.append(1) or open_file(*arguments, **options),
    )
    arenas = [Observation(video, crop=(index * WIDTH, 0, WIDTH, HEIGHT)) for index in range(4)]
    *valid, outside = model.predict(arenas)
    # The scene signature of each valid arena opens the file once more.
    assert len(open_calls) == 1 + len(valid)
    assert all(prediction.label for prediction in valid)
    assert "does not lie inside" in outside.reason


def test_observation_crop_overrides_the_model_crop(
    demo, shared_workspace, recordings, write_lossless
):
    crop = fgar.Crop(0, 0, 160, 240, 320, 240)
    cropped = fgar.Recognizer(
        replace(SMALL_SETTINGS, crop=crop), workspace=shared_workspace, jobs=1
    ).fit(demo / "workshop")
    wide = write_lossless(np.concatenate(recordings[:2], axis=2)[:50])
    full_frame, arena = cropped.predict([wide, Observation(wide, crop=(WIDTH, 0, WIDTH, HEIGHT))])
    assert ("for 320×240" in full_frame.warning_text, arena.note) == (True, None)
    assert "for 320×240" in cropped.segment(wide)[0].warning_text


def test_run_stores_its_observations_and_metadata(videos, demo, shared_workspace):
    labels = fgar.load_dataset(demo / "recordings").segments
    observations = {
        video: Observation(
            video, f"m{index}", f"mouse {index}", 1, crop=(0, 0, 320, 200), facts={"dose": index}
        )
        for index, video in enumerate(videos)
    }
    segments = [
        replace(segment, observation=observations[segment.video])
        for segment in labels
        if segment.start > 1
    ]
    linear_settings = replace(SMALL_SETTINGS, sequence_model="linear")
    run = fgar.Run(
        fgar.evaluate(segments, linear_settings, timeline=True, workspace=shared_workspace).folder
    )
    assert [held_out.predicted.observation for held_out in run.results.timelines] == [
        *observations.values()
    ]
    assert run.summary()["frame_accuracy"] > 0.6
    assert run.to_frame().groupby("observation").dose.first().tolist() == ["0", "1", "2", "3"]
