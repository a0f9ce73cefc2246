"""A video's fingerprint for near-duplicate detection: 8×8 grey thumbnails, ten per second."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from fgar.core.arrays import Image
from fgar.video.decoding import Frame

SAMPLES_PER_SECOND = 10
FINGERPRINT_SIDE = 8


@dataclass
class VideoFingerprint:
    """Accumulates a fingerprint frame by frame, so it needs no decoding pass of its own."""

    thumbnails: dict[float, bytes] = field(default_factory=dict)
    """The grey levels of each sampled frame, keyed by the frame's time."""

    def add_frame(self, frame: Frame) -> None:
        if frame.is_nearest_to_sample(1 / SAMPLES_PER_SECOND):
            self.thumbnails[frame.time] = frame.to_image(
                FINGERPRINT_SIDE, FINGERPRINT_SIDE, "gray"
            ).tobytes()

    def to_array(self) -> Image:
        """Return the thumbnails at uniform time steps, shape (n_time_steps, FINGERPRINT_SIDE²)."""
        sample_times = list(self.thumbnails)
        samples = np.frombuffer(b"".join(self.thumbnails.values()), np.uint8).reshape(
            -1, FINGERPRINT_SIDE**2
        )
        times = np.arange(int(sample_times[-1] * SAMPLES_PER_SECOND + 0.5) + 1) / SAMPLES_PER_SECOND
        resampled = np.column_stack([np.interp(times, sample_times, pixel) for pixel in samples.T])
        return cast(Image, resampled.round().astype(np.uint8))


def compute_video_fingerprint(frames: Iterable[Frame]) -> Image:
    """Return the fingerprint of `frames`, shape (n_time_steps, FINGERPRINT_SIDE²)."""
    fingerprint = VideoFingerprint()
    for frame in frames:
        fingerprint.add_frame(frame)
    return fingerprint.to_array()
