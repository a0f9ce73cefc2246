"""The scales at which points are tracked."""

from typing import cast

import cv2

from fgar.core.arrays import FloatArray, Image

SCALE_STEP = 2**0.5


def compute_scale_sizes(
    width: int, height: int, scale_count: int, min_side: int
) -> list[tuple[int, int]]:
    """Return the width and height of each scale whose shorter side is at least `min_side`."""
    scales = [SCALE_STEP**level for level in range(scale_count)]
    return [
        (round(width / scale), round(height / scale))
        for scale in scales
        if min(width, height) / scale >= min_side - 1e-6
    ]


def build_pyramid[Array: (Image, FloatArray)](
    image: Array, sizes: list[tuple[int, int]]
) -> list[Array]:
    """Return `image` at each of `sizes`, each level resized from the previous one."""
    levels = [image]
    for size in sizes[1:]:
        levels.append(cast(Array, cv2.resize(levels[-1], size)))
    return levels
