"""Resolve each video's frame rate, and the clock on which its labels were made."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.errors import RowError
from fgar.datasets.options import ReadOptions
from fgar.video.decoding import probe_video, read_frame_times
from fgar.video.info import ASSUMED_FRAME_RATE, VideoInfo
from fgar.video.sequence import HeaderReader

FRAME_RATE_TOLERANCE = 0.02  # Label files often give 30 for 29.97.
PROBE_THREAD_COUNT = 8


@dataclass(frozen=True)
class FrameTimes:
    """The times of one video's decoded frames, extrapolated at `rate` beyond both ends."""

    rate: float
    times: Sequence[float] = ()

    def get_span(self, first: int, last: int) -> tuple[float, float]:
        """Return the start and end in seconds of frames `first` to `last` (1-based, inclusive)."""
        if last < first:
            raise RowError(
                f"the end (frame {last}) is before the start (frame {first}). Correct it."
            )
        return self.get_time(first - 1), self.get_time(last)

    def get_time(self, index: int) -> float:
        """Return the start time in seconds of the frame at the 0-based `index`."""
        if not self.times:
            return index / self.rate
        nearest = min(max(index, 0), len(self.times) - 1)
        return self.times[nearest] + (index - nearest) / self.rate


@dataclass
class VideoClocks:
    """The videos' headers, and the frame rates that the label files declare."""

    options: ReadOptions
    read_header: HeaderReader
    has_player_clock: bool = False
    """Whether label times count from the file's start, which may precede the first frame."""
    headers: dict[Path, VideoInfo] = field(default_factory=dict)
    copied_rates: dict[Path, float] = field(default_factory=dict)
    """Frame rates that a labelling program may have copied from the video headers."""
    true_rates: dict[Path, float] = field(default_factory=dict)
    """Frame rates that the labels declare, which override the video headers."""
    _unreadable_videos: set[Path] = field(default_factory=set)
    _frame_times_cache: dict[Path, dict[tuple[Path, ...], FrameTimes]] = field(default_factory=dict)

    def get_header(self, video: Path) -> VideoInfo:
        if video not in self.headers:
            self.headers[video] = self.read_header(video)
        return self.headers[video]

    def find_header(self, video: Path) -> VideoInfo | None:
        """Return the header of `video`, or None if the video is unreadable."""
        if video not in self._unreadable_videos:
            try:
                return self.get_header(video)
            except VideoError:
                self._unreadable_videos.add(video)
        return None

    def prefetch_headers(self, videos: Iterable[Path]) -> None:
        with ThreadPoolExecutor(PROBE_THREAD_COUNT) as pool:
            list(pool.map(self.find_header, dict.fromkeys(videos)))

    def get_declared_rate(self, video: Path) -> float | None:
        """Return the frame rate at which `video` was labelled, if that is not its header's rate."""
        copied_rate = self.copied_rates.get(video)
        is_needed = (
            copied_rate and (header := self.find_header(video)) and not header.has_header_rate
        )
        return self.true_rates.get(video, copied_rate if is_needed else None)

    def get_frame_times(
        self, video: Observation | Path, default_rate: float | None = None
    ) -> FrameTimes:
        """Return the frame times for frame-based labels. `default_rate` is for unreadable video."""
        if self.options.label_rate:
            return FrameTimes(self.options.label_rate)
        videos = video.videos if isinstance(video, Observation) else (video,)
        cached = self._frame_times_cache.setdefault(videos[0], {})
        if videos not in cached:
            cached[videos] = self._read_frame_times(videos, default_rate)
        return cached[videos]

    def apply_frame_rate(self, observation: Observation) -> Observation:
        """Set the rate from --true-rate, else the observation's own clock, else the labels."""
        rate = self.options.true_rate
        if not (rate or observation.true_rate or observation.timestamps):
            rate = self.get_declared_rate(observation.video)
        return replace(observation, true_rate=rate, timestamps=()) if rate else observation

    def to_label_clock(self, segment: Segment) -> tuple[Segment, bool]:
        """Return `segment` on the rater's clock, and whether its times refer to frames.

        Otherwise the times are true seconds.
        """
        video = segment.video
        header, rate = self.find_header(video), self.get_declared_rate(video)
        start_offset = header.start_offset if header and self.has_player_clock else 0.0
        is_played = self.has_player_clock and header and header.has_header_rate
        if not (rate or is_played or start_offset or video in self._frame_times_cache):
            return segment, False
        if (rate, ()) != (segment.true_rate, segment.observation.timestamps):
            segment = segment.with_observation(
                replace(segment.observation, true_rate=rate, timestamps=())
            )
        if start_offset:
            times = segment.start, segment.end
            start, end = (None if time is None else round(time - start_offset, 6) for time in times)
            segment = replace(segment, start=start, end=end)
        return segment, True

    def _read_frame_times(self, videos: tuple[Path, ...], default_rate: float | None) -> FrameTimes:
        rate = self.copied_rates.get(first := videos[0])
        if header := self.find_header(first):
            if rate and abs(rate / header.frame_rate - 1) > FRAME_RATE_TOLERANCE:
                self.true_rates.setdefault(first, rate)
            rate = self.get_declared_rate(first)
        observation = Observation(videos, true_rate=rate)
        try:
            return FrameTimes(probe_video(observation).frame_rate, read_frame_times(observation))
        except VideoError:  # The labels must still reach validation.
            return FrameTimes(rate or default_rate or ASSUMED_FRAME_RATE)
