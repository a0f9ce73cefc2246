"""Estimate a subject's body length from the video, for track files that give only positions."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from fgar.core.arrays import FloatArray, Image
from fgar.core.observation import Observation
from fgar.tracking.positions import Positions
from fgar.video.decoding import decode_video

SAMPLE_COUNT = 9
LENGTH_PER_SIGMA = 5.5  # for an ellipse with an aspect ratio slightly above 2
MIN_PEAK_FRACTION = 0.6  # of the strongest response


def estimate_body_length(observation: Observation, positions: Positions) -> float:
    """Return the length in pixels, by scale selection (Lindeberg) at `SAMPLE_COUNT` positions.

    The scale is the finest prominent peak of the difference of Gaussians. A coarser peak may be the
    arena's floor, or the subject together with its neighbour.
    """
    rows = np.flatnonzero(np.isfinite(positions.points[:, 0]))
    responses = []
    for row in rows[((np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT * len(rows)).astype(int)]:
        with closing(decode_video(replace(observation, crop=None), positions.times[row])) as frames:
            frame = next(frames)
        image = frame.to_image(frame.info.width, frame.info.height, "gray")
        sigmas = 1.5 * 2 ** np.arange(0, np.log2(max(image.shape) / 12), 1 / 16)
        point = positions.points[row]
        responses.append(
            _blur_point(image, point, sigmas) - _blur_point(image, point, 1.6 * sigmas)
        )
    strengths = np.abs(np.median(responses, axis=0))
    is_peak = np.append(strengths[:-1] >= strengths[1:], True)
    peak_index = np.argmax(is_peak & (strengths >= MIN_PEAK_FRACTION * strengths.max()))
    return float(LENGTH_PER_SIGMA * sigmas[peak_index])


def _blur_point(image: Image, point: FloatArray, sigmas: FloatArray) -> FloatArray:
    """Return the value of `image` at `point` under each Gaussian blur, shape (n_sigmas,)."""
    x_weights, y_weights = (
        np.exp(-(((np.arange(length) - centre.clip(0, length)) / sigmas[:, None]) ** 2) / 2)
        for length, centre in zip(image.shape[::-1], point, strict=True)
    )
    weighted_sums = ((y_weights @ image) * x_weights).sum(axis=1)
    return weighted_sums / y_weights.sum(axis=1) / x_weights.sum(axis=1)
