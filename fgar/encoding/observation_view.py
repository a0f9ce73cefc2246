"""The identity and geometry of the frames from which an observation's records are extracted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from fgar.cache.directory import Cache
from fgar.cache.leases import Lease
from fgar.cache.tracks import require_track
from fgar.core.arrays import RecordArray
from fgar.core.errors import UnsuitableVideoError
from fgar.core.observation import Observation
from fgar.core.settings import ExtractionSettings
from fgar.core.track import Track
from fgar.encoding.record_store import RecordStore
from fgar.video.decoding import Frame, probe_video
from fgar.video.tracked_crop import TrackedCrop
from fgar.video.view import apply_model_crop, describe_crop_mismatch

FrameTransform = Callable[[Frame], Frame]
"""Maps a decoded frame to the frame that an extractor receives."""


@dataclass(frozen=True)
class ObservationView:
    """A view covers the entire files, so observations that differ only in time share records."""

    observation: Observation
    content: str
    """The digests of the video files, and the arena."""
    time_source: str
    """The digests of the timestamp files, or the true frame rate. Empty if headers give times."""
    settings: ExtractionSettings
    cache: Cache
    follow: str = ""
    """The follow mode and the cache key of the track. Empty for a fixed view."""
    lease: Lease | None = field(default=None, compare=False, repr=False)
    """Protects the records from eviction for as long as this object is referenced."""

    @property
    def identity(self) -> str:
        """A key that is equal for the same frames at the same times."""
        return "@".join(filter(None, (self.content, self.time_source, self.follow)))

    @cached_property
    def store(self) -> RecordStore:
        return RecordStore(self.cache, self.identity, self.settings, self.lease)

    @cached_property
    def fingerprint_path(self) -> Path:
        return self.store.add_to_lease(self.cache.get_path("sketch", self.identity))

    @property
    def arena(self) -> Observation:
        """The observation with the crop in which its subject is tracked."""
        info = probe_video(self.observation, self.cache.probe_video)
        return apply_model_crop(self.observation, info, self.settings.crop)

    @cached_property
    def tracked_crop(self) -> TrackedCrop | None:
        if not self.follow:
            return None
        return TrackedCrop(require_track(self.arena, self.cache), self.follow.startswith("head-up"))

    @property
    def track(self) -> Track:
        """The track that the view follows. A fixed view raises an `UnsuitableVideoError`."""
        if self.tracked_crop is None:
            raise UnsuitableVideoError("is not followed, so it has no track. Set follow to 'auto'.")
        return self.tracked_crop.track

    @cached_property
    def crop_warning(self) -> str | None:
        """A warning about how `settings.crop` is applied to this video, if any."""
        crop = self.settings.crop
        return (
            describe_crop_mismatch(probe_video(self.observation, self.cache.probe_video), crop)
            if crop
            else None
        )

    def create_frame_transform(self, follows: bool = True) -> FrameTransform:
        """Return the transform to the tracked crop if `follows`, or else to the fixed arena."""
        tracked_crop = self.tracked_crop if follows else None
        info = probe_video(self.arena if tracked_crop else self.observation)
        return lambda frame: (
            tracked_crop.crop_frame(frame.with_info(info))
            if tracked_crop
            else frame.with_info(info)
        )

    def map_to_arena(self, records: RecordArray) -> RecordArray:
        """Return `records` with their points mapped from the tracked crop to the arena."""
        if self.tracked_crop is None:
            return records
        mapped, point_count = records.copy(), records.dtype["points"].shape[0]
        times = np.linspace(records["start"], records["end"], point_count, axis=1)
        mapped["points"] = self.tracked_crop.to_arena(
            records["points"], times, self.observation.crop
        )
        return mapped
