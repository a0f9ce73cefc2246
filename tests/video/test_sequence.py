"""An observation's frames: from several files, with timestamps or a true rate, and cropped."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar import Observation
from fgar.core.errors import DataError, VideoError
from fgar.video.decoding import decode_video, probe_video, read_frame_times
from tests.video_variants import write_clip

TIMESTAMPS = 0.04 * np.arange(30) + 0.01 * (np.arange(30) % 3)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Three 1 s files. A frame's left half has its index as value, and its right half 255."""
    directory, images = tmp_path_factory.mktemp("sequence"), np.full((30, 32, 64, 3), 255, np.uint8)
    images[:, :, :32] = np.arange(30)[:, None, None, None]
    options = {"codec": "ffv1", "pixel_format": "bgr0"}
    return [
        write_clip(directory / f"{n}.mkv", images[10 * n :][:10], 10, **options) for n in range(3)
    ]


def read_frame_indices(frames):
    return [int(frame.to_image(64, 32, "rgb24")[0, 0, 0]) for frame in frames]


@given(st.integers(0, 29), st.sampled_from([None, 5, 29.97]))
def test_files_are_concatenated_at_the_true_rate(files, first_index, true_rate):
    observation, rate = Observation(files, true_rate=true_rate), true_rate or 10
    times = read_frame_times(observation)
    frames = list(decode_video(observation, times[first_index]))
    assert times == pytest.approx(np.arange(30) / rate)
    assert [frame.time for frame in frames] == times[first_index:]
    assert read_frame_indices(frames) == [*range(first_index, 30)]
    assert probe_video(observation).duration == pytest.approx(30 / rate)


@pytest.mark.parametrize("table_count", [1, 3])
def test_timestamps_apply_to_all_files_or_to_each(files, tmp_path, table_count):
    tables = [tmp_path / f"{index}.txt" for index in range(table_count)]
    for table, timestamps in zip(tables, np.split(100 + TIMESTAMPS, table_count), strict=True):
        np.savetxt(table, timestamps)
    observation = Observation(files, timestamps=tables)
    assert [frame.time for frame in decode_video(observation)] == pytest.approx(TIMESTAMPS)
    assert read_frame_indices(decode_video(observation, TIMESTAMPS[17] - 0.001))[0] == 17


def test_timestamp_count_must_match_frame_count(files, tmp_path):
    np.savetxt(tmp_path / "t.txt", TIMESTAMPS)
    with pytest.raises(VideoError, match="30 times, for 10 frames"):
        probe_video(Observation(files[0], timestamps=tmp_path / "t.txt"))


def test_frames_are_cropped_to_the_arena(files):
    frame = next(decode_video(Observation(files, crop="0,8,32,16"), 1.5))
    assert (frame.info.width, frame.info.height) == (32, 16)
    assert np.unique(frame.to_image(16, 8, "rgb24")).tolist() == [15]
    with pytest.raises(VideoError, match="inside the 64×32 frame"):
        probe_video(Observation(files, crop=(40, 0, 32, 32)))


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"crop": "1,2,3"},
        {"crop": (0, 0, 4, 99)},
        {"start": 5, "end": 5},
        {"start": "0:10"},
        {"true_rate": 0},
    ],
)
def test_invalid_observation_is_rejected(invalid_fields):
    with pytest.raises(DataError):
        Observation("a.mp4", **invalid_fields)
