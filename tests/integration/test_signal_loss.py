"""Time without usable frames gets no label. A motionless subject is not signal loss."""

import cv2
import numpy as np
import pytest

import fgar
from fgar.cache.resources import Resources
from fgar.core.timeline import UnobservedReason
from fgar.encoding.cached_video import CachedVideo
from tests.support import SMALL_SETTINGS, run_json_command
from tests.video_variants import read_clip, write_clip

FRAME_RATE = 25


def render_disc_frames(is_moving, noise=1.0):
    """Yield frames of a dark disc on a textured floor, which circles where `is_moving` is true."""
    rng = np.random.default_rng(0)
    floor = 170 + 60 * cv2.GaussianBlur(rng.normal(size=(96, 128)), (0, 0), 2)
    for phase in 0.04 * np.cumsum(is_moving):
        centre = round(64 + 40 * np.cos(phase)), round(48 + 28 * np.sin(phase))
        grey = cv2.circle(floor.copy(), centre, 12, 60, -1) + noise * rng.normal(size=floor.shape)
        yield np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3)


def find_rounded_gaps(path):
    cached = CachedVideo.from_observation(
        fgar.Observation.from_video(path),
        SMALL_SETTINGS,
        Resources.from_directory(path.parent).cache,
    )
    return [(round(gap.start), round(gap.end), gap.reason) for gap in cached.gaps]


def replace_frames(frames, replacement):
    """Replace the frames from 2 s to 5 s."""
    return frames[:50] + [replacement] * 75 + frames[125:]


def render_caption(frame):
    return cv2.putText(0 * frame, "no signal", (4, 12), 0, 0.4, (255, 255, 255))


@pytest.mark.parametrize(
    ("replacement", "reason"),
    [
        (lambda frame: 0 * frame, UnobservedReason.BLANK_FRAMES),
        (lambda frame: np.full_like(frame, (0, 0, 255)), UnobservedReason.BLANK_FRAMES),
        (render_caption, UnobservedReason.BLANK_FRAMES),
        (lambda frame: frame, UnobservedReason.FROZEN_FRAMES),
    ],
    ids=["black", "blue", "caption", "frozen"],
)
def test_blank_and_frozen_frames_are_gaps(tmp_path, replacement, reason):
    frames = list(render_disc_frames([True] * 200))
    video = write_clip(
        tmp_path / "a.mp4", replace_frames(frames, replacement(frames[49])), FRAME_RATE
    )
    assert find_rounded_gaps(video) == [(2, 5, reason)]


def test_missing_frames_are_a_gap(tmp_path):
    times = [index / FRAME_RATE for index in range(200) if not 50 <= index < 125]
    video = write_clip(
        tmp_path / "a.mp4", list(render_disc_frames([True] * 125)), FRAME_RATE, times=times
    )
    assert find_rounded_gaps(video) == [(2, 5, UnobservedReason.UNRECORDED)]


@pytest.mark.parametrize(("noise", "crf"), [(0, 23), (1, 18), (1, 35), (3, 51)])
def test_motionless_subject_is_no_gap_at_any_compression(tmp_path, noise, crf):
    frames = list(render_disc_frames([True] * 50 + [False] * 100 + [True] * 50, noise))
    # The brightness rises while the disc is motionless.
    frames[110:] = [cv2.add(frame, 40) for frame in frames[110:]]
    video = write_clip(tmp_path / "a.mp4", frames, FRAME_RATE, options={"crf": str(crf), "g": "60"})
    assert find_rounded_gaps(video) == []


def test_unobserved_time_and_unreadable_files_reach_the_summary(
    timeline_run, demo, shared_workspace, tmp_path
):
    frames, rate = read_clip(demo / "recordings/synthetic_recording_11.mp4")
    write_clip(tmp_path / "a.mp4", replace_frames(frames[:250], 0 * frames[0]), rate)
    write_clip(tmp_path / "b.mp4", [0 * frames[0]] * 50, rate)
    (tmp_path / "c.mp4").write_text("no video")
    recognizer = fgar.Recognizer.load(timeline_run.model_path(), workspace=shared_workspace)
    timelines = recognizer.segment(tmp_path)
    fgar.write_timelines(timelines, tmp_path / "predicted.csv")
    rows = run_json_command("summarise", tmp_path / "predicted.csv")
    assert rows == fgar.summarise(timelines) == fgar.summarise(timelines.to_frame())
    partial_rows, black_rows, unreadable_rows = (
        [row for row in rows if f"{name}.mp4" in row["video"]] for name in "abc"
    )
    assert [row["label"] for row in partial_rows] == recognizer.model_.classes
    assert all(bout.end <= 2 or bout.start >= 5 for bout in timelines[0].segments)
    assert {
        (row["unseen"], row["share"] == round(row["total"] / 7, 6)) for row in partial_rows
    } == {(3, True)}
    assert {(row["count"], row["reason"]) for row in black_rows} == {
        (None, UnobservedReason.BLANK_FRAMES)
    }
    assert {(row["total"], "c.mp4" in row["reason"]) for row in unreadable_rows} == {(None, True)}
    assert UnobservedReason.BLANK_FRAMES in recognizer.predict(tmp_path / "b.mp4")[0].reason
