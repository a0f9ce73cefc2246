"""Concatenate an observation's video files on one time axis.

Header time is seconds according to one file's own metadata. True time is seconds from the
observation's first frame, after its `true_rate` or `timestamps` are applied.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.errors import VideoError
from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.video.clock import MonotonicClock
from fgar.video.files import get_file_version
from fgar.video.frame_directory import FrameDirectory
from fgar.video.info import VideoInfo
from fgar.video.source import FrameSource
from fgar.video.tiff import is_tiff_stack
from fgar.video.tiff_stack import TiffStack
from fgar.video.timestamps import read_timestamps
from fgar.video.video_file import VideoFile

MAX_UNMATCHED_FRAMES = 2
"""Recorders often stop between writing a frame and writing its timestamp."""
MIN_TIMESTAMP_GAP_SECONDS = 1.0  # Dropped frames leave shorter gaps.

HeaderReader = Callable[[Path], VideoInfo]


@dataclass(frozen=True)
class SequenceFile:
    """One file of a `VideoSequence`, with the knots of its piecewise linear time mapping."""

    path: Path
    header_times: FloatArray
    true_times: FloatArray

    def to_true_time(self, header_time: float) -> float:
        return _interpolate_time(header_time, self.header_times, self.true_times)

    def to_header_time(self, true_time: float) -> float:
        return _interpolate_time(true_time, self.true_times, self.header_times)


@dataclass(frozen=True)
class VideoSequence:
    """The consecutive video files of one observation."""

    files: list[SequenceFile]
    info: VideoInfo
    """The metadata of the uncropped sequence, with the frame size of the first file."""

    @classmethod
    def from_observation(
        cls, observation: Observation, read_header: HeaderReader | None = None
    ) -> Self:
        """Build the sequence. A caching `read_header` avoids opening each file."""
        paths = observation.videos
        headers = [read_header(path) if read_header else open_source(path).info for path in paths]
        align_files = _align_by_timestamps if observation.timestamps else _align_by_rate
        files, frame_rate = align_files(observation, headers)
        info = headers[0]
        if len(files) > 1 or observation.true_rate or observation.timestamps:
            knots = np.unique(np.concatenate([file.true_times for file in files]))
            info = replace(
                info,
                frame_rate=frame_rate,
                duration=float(files[-1].true_times[-1]),
                has_header_rate=all(header.has_header_rate for header in headers),
                file_duration=None,
                is_last_frame_truncated=any(header.is_last_frame_truncated for header in headers),
                unrecorded_spans=find_timestamp_gaps(knots) if observation.timestamps else (),
            )
        return cls(files, info)

    def iter_sources(self, start: float = 0.0) -> Iterator[tuple[SequenceFile, FrameSource]]:
        """Open each file in turn, beginning with the file that contains the true time `start`."""
        first_index = find_file_index(self.files, start)
        return ((file, open_source(file.path)) for file in self.files[first_index:])


def find_file_index(files: list[SequenceFile], time: float) -> int:
    """Return the index of the file that contains the true time `time`, or of the nearest file."""
    return sum(bool(file.true_times[0] <= time) for file in files[1:])


def open_source(path: Path) -> FrameSource:
    """Return the reader for a video file, a TIFF stack or a directory of frames."""
    with suppress(OSError):  # `get_file_version` reports the cause.
        if path.is_dir():
            return FrameDirectory(path)
    return _open_file(path, get_file_version(path))


@lru_cache(maxsize=100_000)
def _open_file(path: Path, _version: object) -> FrameSource:
    return TiffStack(path) if is_tiff_stack(path) else VideoFile(path)


def _align_by_rate(
    observation: Observation, headers: list[VideoInfo]
) -> tuple[list[SequenceFile], float]:
    """Return the files and the frame rate, with times scaled to any `true_rate`."""
    files, start = [], 0.0
    for path, header in zip(observation.videos, headers, strict=True):
        frame_rate = observation.true_rate or header.frame_rate
        end = start + header.duration * (header.frame_rate / frame_rate)
        files.append(SequenceFile(path, np.array([0, header.duration]), np.array([start, end])))
        start = round(end, 9)
    return files, observation.true_rate or headers[0].frame_rate


def _align_by_timestamps(
    observation: Observation, headers: list[VideoInfo]
) -> tuple[list[SequenceFile], float]:
    """Return the files and the mean frame rate, with each frame's time from a timestamp file."""
    paths = *observation.videos, *observation.timestamps
    versions = tuple(
        path.stat().st_mtime_ns if path.is_dir() else get_file_version(path) for path in paths
    )
    return _match_timestamps(observation.videos, observation.timestamps, tuple(headers), versions)


@lru_cache(maxsize=256)
def _match_timestamps(
    videos: tuple[Path, ...],
    timestamp_paths: tuple[Path, ...],
    headers: tuple[VideoInfo, ...],
    _versions: object,
) -> tuple[list[SequenceFile], float]:
    header_times = [open_source(video).read_frame_times() for video in videos]
    frame_counts = list(map(len, header_times))
    expected_counts = frame_counts if len(timestamp_paths) == len(videos) else [sum(frame_counts)]
    if len(expected_counts) != len(timestamp_paths):
        raise VideoError(
            f"The observation that starts with {videos[0]} has {len(timestamp_paths)} timestamp "
            f"files for {len(videos)} video files. Give one for all of them, or one for each."
        )
    timestamps: list[float] = []
    for path, frame_count in zip(timestamp_paths, expected_counts, strict=True):
        times = read_timestamps(path, headers[0].frame_rate)
        if abs(len(times) - frame_count) > MAX_UNMATCHED_FRAMES:
            raise VideoError(
                f"{path} has {len(times):,} times, for {frame_count:,} frames in "
                f"{format_list(video.name for video in videos)}. Give one time for each frame."
            )
        interval = float(np.median(np.diff(times))) or 1 / headers[0].frame_rate
        times = np.append(times, times[-1] + interval * np.arange(1, MAX_UNMATCHED_FRAMES + 1))
        # Some recorders restart each file's times at zero.
        if timestamps and times[0] <= timestamps[-1]:
            times += timestamps[-1] + interval - times[0]
        timestamps += times[:frame_count].tolist()
    clock = MonotonicClock(
        timestamp_paths[0], Fraction(1), "Split the recording into separate observations."
    )
    true_times = [clock.advance_frame(round(time - timestamps[0], 6)) for time in timestamps]
    true_times.append(round(true_times[-1] + interval, 6))
    files = [
        SequenceFile(
            video, np.array([*times, header.duration]), np.array(true_times[start : stop + 1])
        )
        for video, header, times, stop in zip(
            videos, headers, header_times, np.cumsum(frame_counts), strict=True
        )
        for start in [stop - len(times)]
    ]
    return files, len(timestamps) / true_times[-1]


def find_timestamp_gaps(times: FloatArray) -> tuple[tuple[float, float], ...]:
    """Return the (start, end) spans without frames, given the sorted frame `times`.

    A gap exceeds both `MIN_TIMESTAMP_GAP_SECONDS` and three times the median frame interval.
    """
    if len(times) < 2:
        return ()
    interval = float(np.median(intervals := np.diff(times)))
    indices = np.flatnonzero(intervals > max(MIN_TIMESTAMP_GAP_SECONDS, 3 * interval))
    return tuple(
        zip((times[indices] + interval).tolist(), times[indices + 1].tolist(), strict=True)
    )


def _interpolate_time(time: float, knots: FloatArray, values: FloatArray) -> float:
    """Interpolate linearly between `knots`, and extrapolate beyond them at the mean slope."""
    if values[0] == knots[0] and values[-1] == knots[-1] and len(knots) == 2:
        return time
    clamped_time = min(max(time, knots[0]), knots[-1])
    slope = (values[-1] - values[0]) / (knots[-1] - knots[0])
    return round(float(np.interp(clamped_time, knots, values) + slope * (time - clamped_time)), 9)
