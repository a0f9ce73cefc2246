"""Clips: the time ranges of segments within their observations' cached records."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import multimode

import numpy as np

from fgar.cache.records import RecordSlice, find_step_range
from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import NoSubjectError, VideoError
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset
from fgar.descriptors.protocol import Extractor
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.extraction import extract_videos
from fgar.video.decoding import probe_video


@dataclass(frozen=True)
class Clip:
    """A segment and the clock's steps that it covers, from `first` up to `stop`."""

    segment: Segment
    cached: CachedVideo
    first: int
    stop: int
    copy_of: str | None = None

    @property
    def original_content(self) -> str:
        """The video's content key or, after `mark_duplicates`, that of its first duplicate."""
        return self.copy_of or self.content

    @property
    def content(self) -> str:
        return self.cached.content

    @property
    def identity(self) -> str:
        """A key that is equal for the same steps of the same video, under any name or label."""
        return f"{self.cached.identity} {self.first:09} {self.stop:09}"

    @property
    def trajectories(self) -> RecordSlice:
        return RecordSlice(self.cached.trajectories, self.first, self.stop)

    @property
    def is_still(self) -> bool:
        return len(self.trajectories) == 0

    @property
    def duration_seconds(self) -> float:
        """The duration of the clip's steps."""
        return (self.stop - self.first) * self.cached.step_seconds

    @property
    def motion(self) -> float:
        """The amount of motion: log(1 + trajectories per step)."""
        return float(np.log1p(len(self.trajectories) / (self.stop - self.first)))

    def load_records(self, extractor: Extractor) -> RecordSlice:
        """Return the extractor's records within the clip's time range."""
        times = self.cached.clock.times
        start = times[self.first] if self.first else -np.inf
        end = times[self.stop] if self.stop < len(times) else np.inf
        return self.cached.load_records(extractor).select_interval(start, end)

    def to_full_clip(self) -> Clip:
        """Return the clip of the entire observation."""
        return _create_clip(self.segment.full_segment, self.cached)


@dataclass(frozen=True)
class FailedClip:
    """A segment that cannot be classified, and the reason."""

    segment: Segment
    reason: str
    code: str
    """The `Diagnostic` code of the reason."""


def load_clips(
    segments: Sequence[Segment],
    settings: Settings,
    resources: Resources,
    extractors: Iterable[Extractor] = (),
) -> list[Clip | FailedClip]:
    """Return a clip for each segment, after caching the base records and those of `extractors`."""
    cached = extract_videos((s.observation for s in segments), settings, resources, extractors)
    return [_create_clip_or_failure(segment, cached[segment.observation]) for segment in segments]


def select_usable(clips: Sequence[Clip | FailedClip]) -> list[Clip]:
    return [clip for clip in clips if isinstance(clip, Clip)]


def find_common_frame_rate(clips: Sequence[Clip]) -> float | None:
    """Return the most common true frame rate among the videos whose files state none."""
    videos = {clip.cached.observation: clip.cached for clip in clips if clip.segment.true_rate}
    rates = [
        observation.true_rate
        for observation, cached in videos.items()
        if not probe_video(observation, cached.cache.probe_video).has_header_rate
    ]
    return next(iter(multimode(rates)), None)


def list_failure_reasons(clips: Sequence[Clip | FailedClip]) -> list[str]:
    """Return the distinct reasons of the failed clips."""
    return list(dict.fromkeys(clip.reason for clip in clips if isinstance(clip, FailedClip)))


def list_crop_warnings(clips: Sequence[Clip]) -> list[str]:
    """Return each distinct crop warning, prefixed with the first video that has it."""
    videos = {clip.cached.crop_warning: clip.segment.video for clip in reversed(clips)}
    return [f"{video}: {note}." for note, video in videos.items() if note]


def collect_diagnostics(
    dataset: Dataset, clips: Sequence[Clip | FailedClip], notes: Sequence[str] = ()
) -> list[Diagnostic]:
    """Return the data set's diagnostics, those of decoding, and the training's `notes`.

    A video that the data set reports as missing or unreadable is not reported again.
    """
    reported_videos = {
        diagnostic.values.get("video") for diagnostic in dataset.problems if diagnostic.is_error
    }
    errors = {
        clip.reason: Diagnostic.error(clip.code, clip.reason, video=clip.segment.video)
        for clip in clips
        if isinstance(clip, FailedClip)
        and reported_videos.isdisjoint(map(str, clip.segment.observation.videos))
    }
    return [
        *dataset.problems,
        *dataset.point_event_warnings,
        *(
            Diagnostic.warning("crop_shape_mismatch", note)
            for note in list_crop_warnings(select_usable(clips))
        ),
        *errors.values(),
        *(Diagnostic.warning("training_note", note) for note in notes),
    ]


def _create_clip_or_failure(
    segment: Segment, cached: CachedVideo | VideoError
) -> Clip | FailedClip:
    if isinstance(cached, VideoError):
        code = "no_subject" if isinstance(cached, NoSubjectError) else "unusable_video"
        return FailedClip(segment, str(cached), code)
    (start, end), duration = segment.span, cached.clock.duration
    if start > duration + cached.step_seconds or end <= start:
        reason = f"{segment} holds nothing. The video lasts {duration:.2f} s."
        return FailedClip(segment, reason, "empty_segment")
    return _create_clip(segment, cached)


def _create_clip(segment: Segment, cached: CachedVideo) -> Clip:
    return Clip(segment, cached, *find_step_range(cached.clock.times, *segment.span))
