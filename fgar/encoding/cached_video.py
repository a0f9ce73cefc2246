"""An observation's records, each type extracted on first use."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from fgar.cache.directory import Cache
from fgar.cache.leases import Lease
from fgar.cache.records import RecordFile
from fgar.cache.tracks import get_track_path
from fgar.core.arrays import Image
from fgar.core.observation import Observation
from fgar.core.settings import ExtractionSettings, Settings
from fgar.core.timeline import Gap
from fgar.descriptors.clock import CLOCK, StepClock
from fgar.descriptors.following.path import SUBJECT_PATH
from fgar.descriptors.protocol import Extractor, is_track_only
from fgar.descriptors.trajectories.descriptor import TRAJECTORIES
from fgar.encoding.observation_view import ObservationView
from fgar.encoding.passes import extract_records
from fgar.encoding.signal_loss import FRAME_QUALITY, find_gaps
from fgar.video.content import compute_clock_key, compute_content_key
from fgar.video.decoding import decode_video, probe_video
from fgar.video.fingerprint import compute_video_fingerprint


@dataclass(frozen=True)
class CachedVideo(ObservationView):
    """A view whose records are read from the cache, or else extracted."""

    motion_extractor: Extractor = field(default=TRAJECTORIES, compare=False)
    """The source of `trajectories`."""

    @classmethod
    def from_observation(
        cls, observation: Observation, settings: Settings, cache: Cache, lease: Lease | None = None
    ) -> Self:
        """Identify `observation` without extracting. Raise a `VideoError` if it is unreadable."""
        keys = (
            compute_content_key(observation),
            compute_clock_key(observation),
            settings.select_fields(ExtractionSettings),
        )
        if observation.crop:  # An invalid crop must not fail the other arenas of its video.
            probe_video(observation, cache.probe_video)
        fixed = cls(observation.with_paths(Path.absolute), *keys, cache, lease=lease)
        if not settings.is_following:
            return fixed
        track = fixed.store.add_to_lease(get_track_path(fixed.arena, cache))
        motion = SUBJECT_PATH if is_track_only(settings) else TRAJECTORIES
        return replace(fixed, follow=f"{settings.follow} {track.stem}", motion_extractor=motion)

    def load_records(self, extractor: Extractor) -> RecordFile:
        """Return the extractor's record file, extracting it if it is not cached."""
        if not (file := self.store.open(extractor)):
            extract_records([self], [extractor])
        return file or self.store.files[self.store.get_path(extractor)]

    def has_records(self, extractor: Extractor) -> bool:
        """Return whether the extractor's records are cached."""
        return self.store.open(extractor) is not None

    @cached_property
    def clock(self) -> StepClock:
        return StepClock(self.load_records(CLOCK).times)

    @property
    def step_seconds(self) -> float:
        return self.clock.step

    @cached_property
    def span(self) -> tuple[float, float]:
        """The observation's start and end in seconds, limited to the duration of its files."""
        start, end = self.observation.span
        return start, min(end, self.clock.duration)

    @cached_property
    def trajectories(self) -> RecordFile:
        """The records that measure the amount of motion, with one batch per step of `clock`.

        These are dense trajectories, or the subject's own path if no descriptor reads frames.
        """
        return self.load_records(self.motion_extractor)

    @cached_property
    def gaps(self) -> list[Gap]:
        """The intervals within `span` that have no usable frame or no tracked subject."""
        track_gaps = self.tracked_crop.track.gap_spans if self.tracked_crop else []
        return find_gaps(
            self.load_records(FRAME_QUALITY), self.clock.duration, track_gaps, self.span
        )

    @property
    def fingerprint(self) -> Image:
        """The video's fingerprint, which is computed along with its first records."""
        return _load_fingerprint(self.fingerprint_path, self.observation)


@lru_cache(maxsize=20_000)  # Every fold requests the same fingerprints.
def _load_fingerprint(path: Path, observation: Observation) -> Image:
    return Cache(path.parent).load_or_compute(
        path, Image, lambda: compute_video_fingerprint(decode_video(observation))
    )
