"""Descriptors receive the inputs that they declare, and none of them defines the time steps."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import fgar
from fgar.cache.directory import Cache
from fgar.cache.records import Batch
from fgar.core.errors import VideoError
from fgar.core.registry import DESCRIPTORS
from fgar.core.time_steps import compute_class_mask
from fgar.descriptors.protocol import LOCATION_FIELDS, Descriptor
from fgar.descriptors.trajectories.descriptor import TRAJECTORIES
from fgar.encoding.cached_video import CachedVideo
from tests.support import SMALL_SETTINGS, write_moving_texture_video
from tests.video_variants import write_clip

FRAME_RATE = 25
SPEEDS = {"rest": 0.0, "walk": 1.0, "run": 4.0}  # pixels per frame


@dataclass(frozen=True)
class Speed(Descriptor):
    file_suffix, title, summary = "speed", "Speed", "the subject's speed"
    inputs, pooling = ("track",), "mean"
    dtype = np.dtype([*LOCATION_FIELDS, ("weight", np.float32), ("speed", np.float32)])

    def extract(self, track, settings):
        speeds = np.hypot(*np.gradient(track.position, axis=0).T)
        for time, speed in zip(track.time, speeds, strict=True):
            yield Batch(time, np.array([(time, time, 1, 0.5, 0, 1, speed)], self.dtype))

    def get_values(self, records):
        return np.exp(-((records["speed"][:, None] - np.arange(5, dtype=np.float32)) ** 2))


def create_tracked_recording(directory, seed):
    """Return an observation and its labels. Only the track file shows the actions."""
    rng = np.random.default_rng(seed)
    labels = [str(label) for _ in range(2) for label in rng.permutation(list(SPEEDS))]
    angles = np.cumsum(np.repeat([SPEEDS[label] for label in labels], 3 * FRAME_RATE)) / 20
    images = list(rng.integers(0, 255, (len(angles), 64, 64, 3), np.uint8))
    video = write_clip(directory / f"{seed}.mp4", images, FRAME_RATE)
    track = {"x": 32 + 20 * np.cos(angles), "y": 32 + 20 * np.sin(angles), "size": 10}
    pd.DataFrame(track).to_csv(directory / f"{seed}.csv", index_label="frame")
    observation = fgar.Observation(video, tracks=directory / f"{seed}.csv")
    return observation, [
        fgar.Segment(observation, label, start=3 * index, end=3 * index + 3)
        for index, label in enumerate(labels)
    ]


@pytest.mark.slow
def test_track_only_descriptor_gives_timeline_without_trajectories(tmp_path, monkeypatch):
    monkeypatch.setitem(DESCRIPTORS, "speed", f"{__name__}:Speed")
    *training, (observation, expected) = (create_tracked_recording(tmp_path, n) for n in range(4))
    settings = replace(SMALL_SETTINGS, descriptors=("speed",), sequence_model="linear")
    recognizer = fgar.Recognizer(settings, workspace=tmp_path, jobs=1)
    recognizer.fit([segment for _, segments in training for segment in segments])
    recognizer.save(tmp_path / "model.fgar")
    loaded = fgar.Recognizer.load(tmp_path / "model.fgar", workspace=tmp_path, jobs=1)

    (timeline,) = loaded.segment([observation])

    times, classes = np.arange(0, 18, 0.1), list(SPEEDS)
    is_correct = compute_class_mask(times, timeline.segments, classes) & compute_class_mask(
        times, expected, classes
    )
    assert is_correct.any(axis=0).mean() > 0.9
    assert timeline.duration == pytest.approx(18, abs=0.05)
    suffixes = {path.suffix for path in loaded.resources.cache.list_files()}
    assert f".{Speed.file_suffix}" in suffixes
    assert f".{TRAJECTORIES.file_suffix}" not in suffixes


def test_track_descriptor_rejects_fixed_view(tmp_path):
    observation = fgar.Observation(write_moving_texture_video(tmp_path / "a.mp4"))
    with pytest.raises(VideoError, match=r"a\.mp4 is not followed"):
        CachedVideo.from_observation(observation, SMALL_SETTINGS, Cache(tmp_path)).load_records(
            Speed()
        )


@pytest.mark.parametrize("frame_rate", [25.0, None])
@pytest.mark.parametrize(
    ("video_rate", "frame_count", "repeat_count"),
    [(30, 61, 1), (8, 30, 1), (120, 131, 1), (30, 90, 3), (25, 6, 1)],
    ids=["ordinary", "slow", "fast", "padded", "short"],
)
def test_clock_matches_trajectory_steps_without_extracting_them(
    tmp_path, frame_rate, video_rate, frame_count, repeat_count
):
    texture = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    images = [np.roll(texture, index // repeat_count, axis=1) for index in range(frame_count)]
    observation = fgar.Observation(write_clip(tmp_path / "a.mp4", images, video_rate))
    cached = CachedVideo.from_observation(
        observation, fgar.Settings(size=48, frame_rate=frame_rate), Cache(tmp_path)
    )

    assert cached.span == pytest.approx((0, frame_count / video_rate), abs=0.2)
    assert cached.gaps == []
    assert not cached.has_records(TRAJECTORIES)
    assert np.array_equal(cached.clock.times, cached.load_records(TRAJECTORIES).times)
