"""Timelines flag bouts that are unlike the training data, and few others."""

import cv2
import numpy as np
import pytest

import fgar
from tests.models.timeline.synthetic_arena import (
    FLOOR,
    FRAME_RATE,
    create_script,
    create_texture,
    render_frames,
    write_noisy_video,
    write_recording,
)

TEST_SEED = 7


@pytest.fixture(scope="module")
def training_labels(tmp_path_factory):
    directory = tmp_path_factory.mktemp("animals")
    return [label for seed in range(1, 5) for label in write_recording(directory, seed)]


@pytest.fixture(scope="module")
def fixed_view_recognizer(training_labels, shared_workspace):
    settings = fgar.Settings.of("fast", sequence_model="linear", follow="off")
    return fgar.Recognizer(settings, workspace=shared_workspace).fit(training_labels)


def sum_novel_seconds(timeline, start, end):
    novel_bouts = (bout for bout in timeline.segments if bout.prediction.is_novel)
    return sum(max(min(bout.end, end) - max(bout.start, start), 0) for bout in novel_bouts)


@pytest.mark.slow
def test_empty_arena_and_hand_are_novel_and_the_trial_is_not(fixed_view_recognizer, tmp_path):
    skin, columns = create_texture(9, 3, 190, 255), np.arange(FLOOR.shape[1])
    hand = (np.where(columns < 40 + n, np.roll(skin, n, 1), FLOOR) for n in range(2 * FRAME_RATE))
    video = write_noisy_video(
        tmp_path / "a.mp4",
        [*[FLOOR] * 4 * FRAME_RATE, *hand, *render_frames(create_script(TEST_SEED), TEST_SEED)],
    )
    (timeline,) = fixed_view_recognizer.segment(video)
    assert sum_novel_seconds(timeline, 0, 6) > 5.5
    # The threshold is a quantile of held-out bouts, so occasional false positives occur.
    trial_flags = [bout.prediction.is_novel for bout in timeline.segments if bout.end > 11]
    assert len(trial_flags) >= 7
    assert sum(trial_flags) <= 1


@pytest.mark.slow
def test_swinging_cable_is_novel(fixed_view_recognizer, tmp_path):
    def draw_cable(index, frame):
        vertices = np.array([(70, 0), (70 + round(15 * np.sin(index / 5)), 35), (70, 70)])
        return cv2.polylines(frame, [vertices], False, 30, 2)

    frames = enumerate(render_frames(create_script(TEST_SEED, bout_count=3), TEST_SEED))
    (timeline,) = fixed_view_recognizer.segment(
        write_noisy_video(tmp_path / "a.mp4", (draw_cable(*pair) for pair in frames))
    )
    assert sum_novel_seconds(timeline, 0, np.inf) > 0.8 * timeline.duration
