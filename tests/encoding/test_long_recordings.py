"""Extracting a recording in parallel parts gives the same bytes as a single pass."""

from dataclasses import replace

import numpy as np
import pytest

from fgar import Observation, Settings
from fgar.cache.resources import Resources
from fgar.core.errors import VideoError
from fgar.descriptors.appearance.descriptor import Appearance
from fgar.encoding import long_recordings, passes
from fgar.encoding.extraction import extract_videos
from tests.video_variants import read_clip, write_clip

SETTINGS = Settings(size=48)
APPEARANCE = Appearance(regions_across=2, frame_rate=1.5)
SECONDS = 21
VARIANTS = {
    "B-frames.mp4": {"rate": 30},
    "sparse keyframes.mkv": {"rate": 25, "options": {"g": "250", "sc_threshold": "0"}},
    "MJPEG.avi": {"rate": 30, "codec": "mjpeg", "pixel_format": "yuvj420p"},
    "stream.ts": {"rate": 25, "codec": "mpeg2video"},
    "fast.mp4": {"rate": 120},
    "slow.mp4": {"rate": 8},
    "padded.mp4": {"rate": 30, "repeats": 3},
    "frozen.mp4": {"rate": 30, "times": np.delete(np.arange(30 * SECONDS) / 30, np.s_[150:295])},
}


@pytest.fixture(scope="module")
def write_recording(demo, tmp_path_factory):
    frames, _ = read_clip(min(demo.glob("recordings/*.mp4")))
    small_frames, directory = [frame[::4, ::4] for frame in frames], tmp_path_factory.mktemp("long")

    def write_variant(name, rate, repeats=1, **options):
        frame_count = len(options.get("times", range(rate * SECONDS)))
        output_frames = [
            small_frames[index // repeats % len(small_frames)] for index in range(frame_count)
        ]
        return write_clip(directory / name, output_frames, rate, **options)

    return write_variant


@pytest.fixture(autouse=True)
def part_counts(monkeypatch):
    """The number of parts in each call of `join_parts`."""
    counts, join = [], passes.join_parts
    monkeypatch.setattr(long_recordings, "MIN_PART_SECONDS", 10)
    monkeypatch.setattr(
        long_recordings,
        "join_parts",
        lambda view, outputs: (counts.append(len(outputs)), join(view, outputs)),
    )
    return counts


def extract_video(video, workspace, jobs, *extractors, settings=SETTINGS):
    resources = Resources.from_directory(workspace, jobs=jobs)
    return extract_videos([Observation(video)], settings, resources, extractors)[Observation(video)]


def read_cache_files(workspace):
    return {file.name: file.read_bytes() for file in (workspace / ".fgar/cache").iterdir()}


@pytest.mark.parametrize("name", VARIANTS)
def test_parts_give_the_same_bytes_as_a_single_pass(write_recording, tmp_path, part_counts, name):
    video = write_recording(name, **VARIANTS[name])
    assert extract_video(video, tmp_path / "single pass", 1).trajectories.record_count > 500
    extract_video(video, tmp_path / "parts", 2)
    assert part_counts == [2]
    assert read_cache_files(tmp_path / "parts") == read_cache_files(tmp_path / "single pass")


def test_appearance_records_are_equal_with_or_after_the_trajectories(
    write_recording, tmp_path, part_counts
):
    video = write_recording("appearance.mp4", 25)
    extract_video(video, tmp_path / "single pass", 1, APPEARANCE)
    extract_video(video, tmp_path / "together", 2, APPEARANCE)
    extract_video(video, tmp_path / "after", 2)
    extract_video(video, tmp_path / "after", 2, APPEARANCE)
    assert part_counts == [2, 2, 2]
    assert read_cache_files(tmp_path / "single pass") == read_cache_files(tmp_path / "together")
    assert read_cache_files(tmp_path / "single pass") == read_cache_files(tmp_path / "after")


def test_video_is_decoded_once_for_all_descriptors(held_out_segments, tmp_path, monkeypatch):
    calls, decode = [], passes.decode_video
    monkeypatch.setattr(
        passes, "decode_video", lambda *arguments: calls.append(arguments) or decode(*arguments)
    )
    cached = extract_video(held_out_segments[0].video, tmp_path, 1, APPEARANCE)
    assert cached.load_records(APPEARANCE).record_count > 0
    assert len(cached.fingerprint) > 0
    assert len(calls) == 1


def test_vacant_seeding_is_not_split_into_parts(write_recording, tmp_path, part_counts):
    settings = replace(SETTINGS, seeding="vacant")
    assert (
        extract_video(
            write_recording("vacant.mp4", 25), tmp_path, 2, settings=settings
        ).clock.duration
        > 20
    )
    assert part_counts == []


@pytest.mark.parametrize("name", ["B-frames.mp4", "MJPEG.avi", "sparse keyframes.mkv"])
def test_corrupt_part_gives_the_same_error_as_a_single_pass(write_recording, tmp_path, name):
    content = bytearray(
        (video := write_recording(f"corrupt {name}", **VARIANTS[name])).read_bytes()
    )
    offset, size = len(content) * 3 // 4, len(content) // 20
    content[offset : offset + size] = bytes(size)
    video.write_bytes(content)
    single_pass_error, parts_error = (
        extract_video(video, tmp_path / str(jobs), jobs) for jobs in (1, 2)
    )
    assert isinstance(single_pass_error, VideoError)
    assert str(parts_error) == str(single_pass_error)
    assert not list(tmp_path.rglob(".draft-*"))
