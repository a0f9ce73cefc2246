"""The subject's posture in its tracked crop, as a histogram of oriented gradients."""

from functools import cache

import numpy as np

from fgar.core.arrays import FloatArray, Image

SIDE, CELLS_PER_SIDE, DIRECTION_COUNT = 48, 6, 8
SHAPE = CELLS_PER_SIDE, CELLS_PER_SIDE, DIRECTION_COUNT
WINDOW_STD = 0.35  # of a Gaussian that attenuates the background, relative to SIDE


def compute_histograms(image: Image) -> FloatArray:
    """Return shape `SHAPE` (row, column, direction), with unit norm for lighting invariance."""
    dy, dx = np.gradient(image.astype(np.float32))
    angles = np.arctan2(dy, dx) * np.float32(DIRECTION_COUNT / 2 / np.pi)
    offsets = np.abs(
        angles % DIRECTION_COUNT - np.arange(DIRECTION_COUNT, dtype=np.float32)[:, None, None]
    )
    weights = (1 - np.minimum(offsets, DIRECTION_COUNT - offsets)).clip(0)
    sums = _compute_pooling_matrix() @ (np.hypot(dx, dy) * weights) @ _compute_pooling_matrix().T
    return np.sqrt(sums / (sums.sum() + 1e-6)).transpose(1, 2, 0)


def mirror_histograms(histograms: FloatArray, axis: int) -> FloatArray:
    """Return the histograms of the images flipped in x (0) or y (1), shape (n, *SHAPE)."""
    directions = (DIRECTION_COUNT // 2 * (axis == 0) - np.arange(DIRECTION_COUNT)) % DIRECTION_COUNT
    return np.flip(histograms, 2 - axis)[..., directions]


def decompose_by_symmetry(histograms: FloatArray) -> FloatArray:
    """Return the sum, difference and absolute difference of the two halves, (n, n_values).

    The absolute difference lets a posture of the left side generalise to the right.
    """
    left, right = (
        h[:, :, : CELLS_PER_SIDE // 2] for h in (histograms, mirror_histograms(histograms, 0))
    )
    parts = np.stack([left + right, left - right, np.abs(left - right)], axis=1)
    return parts.reshape(-1, int(np.prod(parts.shape[1:])))


@cache
def _compute_pooling_matrix() -> FloatArray:
    """Return each pixel's weight in each cell along one axis, (CELLS_PER_SIDE, SIDE)."""
    positions = (np.arange(SIDE) + 0.5) / SIDE
    weights = (
        1 - np.abs(positions * CELLS_PER_SIDE - 0.5 - np.arange(CELLS_PER_SIDE)[:, None])
    ).clip(0)
    return (weights * np.exp(-(((positions - 0.5) / WINDOW_STD) ** 2) / 2)).astype(np.float32)
