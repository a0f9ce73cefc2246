from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fgar
from fgar.cache.tracks import require_track
from fgar.core.errors import NoSubjectError
from fgar.demo.overhead import Insect
from fgar.tracking.heading import _decode_two_states
from fgar.video.writing import write_video
from tests.support import run_command, write_moving_texture_video

FRAME_RATE = 25
WALKER = Insect(1, [("walk", 6), ("rest", 2), ("walk", 2)])
FLOOR = WALKER._floor


def write_observation(directory, images, rate=FRAME_RATE):
    write_video(directory / "a.mp4", ((n / rate, image) for n, image in enumerate(images)), rate)
    return fgar.Observation(directory / "a.mp4")


def render_images(insect):
    return (image for _, image in insect.render_frames())


def compute_max_errors(track, poses, frames=slice(None)):
    """Return the maximum position error in pixels and heading error in degrees."""
    heading_errors = (track.heading[frames] - np.degrees(poses[:, 2]) + 180) % 360 - 180
    return np.hypot(*(track.position[frames] - poses[:, :2]).T).max(), np.abs(heading_errors).max()


def dim_image(image, index):
    """Darken gradually, most on the left, with a step change after frame 120."""
    gains = np.linspace(1 - index / 500, 1 - index / 900, 320) * (0.8 if index > 120 else 1)
    return (image * gains[:, None]).astype(np.uint8)


@pytest.mark.parametrize(
    "transform", [lambda image, _: image, lambda image, _: 255 - image, dim_image]
)
def test_tracker_finds_position_heading_and_size_of_dark_or_light_subject(
    tmp_path, cache, transform
):
    track = require_track(
        write_observation(
            tmp_path, map(transform, render_images(WALKER), range(250), strict=False)
        ),
        cache,
    )
    assert np.allclose(track.time, np.arange(250) / FRAME_RATE)
    assert np.less(compute_max_errors(track, WALKER.poses), (4, 15)).all()
    assert track.size == pytest.approx(WALKER.length, rel=0.25)
    assert track.is_overhead_view


def test_subject_is_tracked_through_long_rests(tmp_path, cache):
    indices = [0] * 300 + list(range(0, 150, 12)) + [150] * 100
    images = {index: WALKER.render_frame(index) for index in set(indices)}
    track = require_track(write_observation(tmp_path, map(images.get, indices), rate=2), cache)
    assert compute_max_errors(track, WALKER.poses[indices])[0] < 4


@pytest.mark.slow
def test_small_arena_in_wide_frame_is_not_the_subject(tmp_path, cache):
    frames = (cv2.resize(image, (160, 120)) for image in render_images(WALKER))
    padded = (
        np.pad(image, ((300, 300), (400, 400), (0, 0)), constant_values=90) for image in frames
    )
    track = require_track(write_observation(tmp_path, padded), cache)
    assert np.abs(track.position - (400, 300) - WALKER.poses[:, :2] / 2).max() < 4


def test_empty_arena_and_hand_are_not_the_subject(tmp_path, cache):
    hands = [cv2.circle(FLOOR.copy(), (4 * n, 120), 45, (70, 60, 50), -1) for n in range(12, 37)]
    track = require_track(
        write_observation(tmp_path, [*[FLOOR] * 50, *hands, *render_images(WALKER)]), cache
    )
    assert np.allclose(track.gap_spans, [(0, 3)], atol=0.1)
    assert compute_max_errors(track, WALKER.poses, np.s_[75:])[0] < 4


def test_each_arena_is_tracked_in_video_pixels_and_time(tmp_path):
    resting_image = WALKER.render_frame(170)[:, :, ::-1].copy()
    resting_image[:20] = FLOOR[:20, :, ::-1]
    video = write_observation(
        tmp_path, (np.hstack([resting_image, image]) for image in render_images(WALKER))
    ).video
    left = fgar.Observation(video, "left", crop=(0, 0, 320, 240))
    right = fgar.Observation(video, "right", start=1, end=9, crop=(320, 0, 320, 240))
    tracks = fgar.track([left, right], workspace=tmp_path, jobs=1).found
    assert compute_max_errors(tracks[left], WALKER.poses[[170] * 250])[0] < 4
    assert np.allclose(tracks[right].time[[0, -1]], (1, 8.96))
    assert compute_max_errors(tracks[right], WALKER.poses[25:225] + np.array([320, 0, 0]))[0] < 4


def test_tracking_requires_a_single_small_subject(tmp_path, cache):
    other = Insect(2, [("walk", 10)])
    pair = write_observation(
        tmp_path / "pair",
        map(np.minimum, render_images(WALKER), render_images(other), strict=False),
    )
    empty = write_observation(tmp_path / "empty", [FLOOR] * 50)
    panning = fgar.Observation(
        write_moving_texture_video(tmp_path / "b.mp4", seconds=3, camera=(9, 4))
    )
    for observation in pair, empty, panning:
        with pytest.raises(NoSubjectError):
            require_track(observation, cache)


def test_track_command_writes_readable_table_and_reports_failures(tmp_path, cache):
    walker = write_observation(tmp_path, [*[FLOOR] * 25, *render_images(WALKER)])
    write_observation(tmp_path / "empty", [FLOOR] * 25)
    result = run_command("track", "a.mp4", "empty", "-o", "t.csv", "--jobs=1", cwd=tmp_path)
    assert result.returncode == 1
    assert "no motion was detected" in " ".join(result.stderr.split())
    table = pd.read_csv(tmp_path / "t.csv")
    assert list(table) == ["observation", "video", "time", "x", "y", "heading"]
    assert table.x[:20].isna().all()
    reloaded = require_track(replace(walker, tracks=tmp_path / "t.csv"), cache)
    assert np.less(compute_max_errors(reloaded, WALKER.poses, np.s_[25:]), (4, 15)).all()


@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(0, 2)), min_size=1, max_size=7))
def test_decode_two_states_matches_exhaustive_search(steps):
    evidence, costs = np.array(steps).T

    def compute_score(states):
        return evidence @ states - costs[1:] @ np.diff(states)

    best = max(map(compute_score, map(np.array, product([False, True], repeat=len(steps)))))
    assert compute_score(np.array(_decode_two_states(evidence, costs[1:]))) == pytest.approx(
        best, abs=1e-9
    )


def test_tracker_matches_tracktor_on_a_real_mouse(shared, cache):
    track = require_track(fgar.Observation(shared / "data/mouse/field.mp4", end=60), cache)
    reference = pd.read_csv(shared / "data/mouse/field_tracked.csv")[: len(track.x)]
    assert np.quantile(np.hypot(track.x - reference.pos_x, track.y - reference.pos_y), 0.95) < 6
