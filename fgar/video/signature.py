"""A compact signature of a video's scene: the colour histogram of its first frame."""

from contextlib import closing

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.observation import Observation
from fgar.video.decoding import decode_video, probe_video

_SIDE_PIXELS, _BINS_PER_CHANNEL = 48, 6
_MIN_HIGHLIGHT_LEVEL = 200
"""An image is brightened until its 98th percentile reaches this, so dark scenes differ too."""
_MAX_UNIFORM_STD, _MAX_FADE_SECONDS = 4.0, 2.0  # The standard deviation is in grey levels.


def compute_scene_signature(observation: Observation) -> FloatArray:
    """Return the square root of an RGB histogram (Hellinger embedding), with unit L2 norm.

    The uniform frames of a fade-in are skipped.
    """
    info = probe_video(observation)
    start = max(0.0, min(observation.span[0], info.duration - 2 / info.frame_rate))
    with closing(decode_video(observation, start)) as frames:
        for frame in frames:
            colours = frame.to_image(_SIDE_PIXELS, _SIDE_PIXELS, "rgb24").reshape(-1, 3)
            if (
                colours.std(axis=0).max() > _MAX_UNIFORM_STD
                or frame.time > start + _MAX_FADE_SECONDS
            ):
                break
    gain = max(1.0, _MIN_HIGHLIGHT_LEVEL / max(float(np.percentile(colours, 98)), 1.0))
    bin_coordinates = np.minimum(colours * (gain / 255), 1) * (_BINS_PER_CHANNEL - 1)
    # Trilinear soft binning keeps the histogram stable under small changes of illumination.
    red, green, blue = np.maximum(
        1 - np.abs(bin_coordinates.T[..., None] - np.arange(_BINS_PER_CHANNEL)), 0
    )
    counts = (red[:, :, None] * green[:, None]).reshape(len(colours), -1).T @ blue
    return np.sqrt(counts.ravel() / len(colours), dtype=np.float32)
