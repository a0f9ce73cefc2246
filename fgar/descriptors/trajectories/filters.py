"""Separable filters with replicated borders. OpenCV's are slower on small images.

An image is padded and flattened, so that a vertical step is an offset of its padded width.
"""

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from fgar.core.arrays import FloatArray
from fgar.runtime.jit import compile_kernel

Taps = tuple[f32, ...]
"""A kernel of odd length. A tuple's length is compiled in, so the loop over it is unrolled."""


@compile_kernel
def filter_vertically(image: FloatArray, taps: Taps) -> FloatArray:
    """Return the result padded by the kernel's radius, as `filter_horizontally` requires."""
    (height, width), radius = image.shape, len(taps) // 2
    stride = (width + 2 * radius + 15) // 16 * 16
    padded = np.empty((height + 2 * radius, stride), f32)
    for y in range(len(padded)):
        row, inner = image[min(max(y - radius, 0), height - 1)], padded[y, radius:]
        padded[y, :radius], inner[width:] = row[0], row[-1]
        for x in range(width):
            inner[x] = row[x]
    result = np.empty((height, stride), f32)
    _correlate_strided(padded.reshape(-1), taps, stride, result.reshape(-1))
    return result


@compile_kernel
def filter_horizontally(padded: FloatArray, taps: Taps, result: FloatArray) -> None:
    wide = np.empty_like(padded)
    _correlate_strided(padded.reshape(-1), taps, 1, wide.reshape(-1)[: 1 - len(taps)])
    for y in range(len(result)):
        for x in range(result.shape[1]):
            result[y, x] = wide[y, x]


@compile_kernel
def _correlate_strided(values: FloatArray, taps: Taps, stride: int, result: FloatArray) -> None:
    # In two halves, since the compiler does not vectorise a loop that reads 15 rows.
    for i in range(len(result)):
        total = f32(0)
        for tap in range(len(taps) // 2):
            total += taps[tap] * values[u64(i) + u64(tap * stride)]
        result[i] = total
    for i in range(len(result)):
        total = result[i]
        for tap in range(len(taps) // 2, len(taps)):
            total += taps[tap] * values[u64(i) + u64(tap * stride)]
        result[i] = total
