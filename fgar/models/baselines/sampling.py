"""Sparse temporal sampling: one frame from each of several equal segments of a clip."""

import cv2
import numpy as np

from fgar.cache.records import RecordSlice
from fgar.core.arrays import FloatArray, Image, IntArray
from fgar.core.settings import Settings
from fgar.models.baselines.jpeg_frames import read_jpeg_frames

CROP_FRACTIONS = (1.0, 0.875, 0.75)
"""The possible widths and heights of a training crop, as fractions of the image's side."""
COLOUR_JITTER = 0.2


def compute_frame_indices(frame_count: int, phases: FloatArray) -> IntArray:
    """Return one frame index per segment. A phase, in [0, 1), is the offset in its segment."""
    return ((np.arange(len(phases)) + phases) * frame_count / len(phases)).astype(int)


def sample_test_view(frames: RecordSlice, phase: float, settings: Settings) -> Image:
    """Return evenly spaced, uncropped frames, shape (n_segments, side, side, 3)."""
    images = _sample_frames(frames, np.full(settings.baseline_segments, phase))
    return _resize_images(images, settings.baseline_side)


def sample_augmented_view(
    frames: RecordSlice, settings: Settings, rng: np.random.Generator
) -> Image:
    """Return a random frame per segment. A shared crop and colour jitter preserve motion."""
    images = _sample_frames(frames, rng.random(settings.baseline_segments))
    side = images.shape[1]
    height, width = (side * rng.choice(CROP_FRACTIONS, 2)).astype(int)
    top, left = rng.integers(side - height + 1), rng.integers(side - width + 1)
    cropped = images[:, top : top + height, left : left + width]
    images = _resize_images(cropped, settings.baseline_side)
    if settings.baseline_mirror and rng.random() < 0.5:
        images = images[:, :, ::-1]
    brightness, contrast = 1 + rng.uniform(-COLOUR_JITTER, COLOUR_JITTER, 2)
    mean = images.mean()
    lookup_table = brightness * (mean + contrast * (np.arange(256) - mean))
    return lookup_table.round().clip(0, 255).astype(np.uint8)[images]


def _sample_frames(frames: RecordSlice, phases: FloatArray) -> Image:
    return read_jpeg_frames(frames, compute_frame_indices(frames.stop - frames.first, phases))


def _resize_images(images: Image, side: int) -> Image:
    return np.stack([cv2.resize(image, (side, side)) for image in images])
