"""Integral histograms of image gradients (HOG), flow (HOF) and flow gradients (MBH)."""

import numpy as np
from numpy import float32 as f32
from numpy import uint32 as u32

from fgar.core.arrays import FloatArray, Image, IntArray
from fgar.runtime.jit import compile_kernel

DIRECTION_COUNT = 8
# The first channel of each histogram. HOF comes last because it has a ninth bin, for stillness.
HOG, MBH_X, MBH_Y, HOF = 0, 8, 16, 24
STILL = HOF + DIRECTION_COUNT
CHANNEL_COUNT = STILL + 1


@compile_kernel
def compute_integral_histogram(
    image: Image, flow: FloatArray, still_flow: float, block: int, integral: FloatArray
) -> None:
    """Fill `integral[i, j]` with the histograms of all pixels above block i and left of block j.

    `image` is (height, width), `flow` is (height, width, 2), and `integral` is
    (height // block + 1, width // block + 1, N_CHANNELS) with zeros in its first row and column.
    """
    height, width = image.shape
    n_rows, n_columns = integral.shape[0] - 1, integral.shape[1] - 1
    planes = _split_planes(image, flow)
    dx, dy = np.zeros(width, f32), np.zeros(width, f32)
    bins, weights = np.empty((4, width), u32), np.empty((4, 2, width), f32)
    first_channel = np.empty(n_columns * block, u32)
    for x in range(len(first_channel)):
        first_channel[x] = x // block * CHANNEL_COUNT
    sums = np.zeros(n_columns * CHANNEL_COUNT, f32)  # of each column of blocks, down to this row
    for row in range(n_rows):
        for y in range(row * block, (row + 1) * block):
            above, below = (y - 1, y + 1) if 0 < y < height - 1 else (y, y)
            for plane in range(3):
                _differentiate_row(
                    planes[plane, above], planes[plane, y], planes[plane, below], dx, dy
                )
                _bin_vectors(dx, dy, f32(-1), bins[plane], weights[plane, 0], weights[plane, 1])
            _bin_vectors(
                planes[1, y], planes[2, y], f32(still_flow), bins[3], weights[3, 0], weights[3, 1]
            )
            _count_votes(bins, weights, first_channel, sums)
        _accumulate_row(sums.reshape(-1, CHANNEL_COUNT), integral[row + 1])


@compile_kernel
def _split_planes(image: Image, flow: FloatArray) -> FloatArray:
    planes = np.empty((3, image.shape[0], image.shape[1]), f32)
    grey, flow_x, flow_y = planes[0].reshape(-1), planes[1].reshape(-1), planes[2].reshape(-1)
    pixels, vectors = image.reshape(-1), flow.reshape(-1)
    for i in range(len(pixels)):
        grey[i], flow_x[i], flow_y[i] = pixels[i], vectors[2 * i], vectors[2 * i + 1]
    return planes


@compile_kernel
def _differentiate_row(
    above: FloatArray, row: FloatArray, below: FloatArray, dx: FloatArray, dy: FloatArray
) -> None:
    for x in range(len(row) - 2):
        dx[x + 1] = row[x + 2] - row[x]
    for x in range(len(row)):
        dy[x] = below[x] - above[x]


@compile_kernel
def _bin_vectors(
    dx: FloatArray,
    dy: FloatArray,
    still_flow: f32,
    bins: IntArray,
    first: FloatArray,
    second: FloatArray,
) -> None:
    """Soft binning: split each vector's length between two directions, or count it as still."""
    for x in range(len(dx)):
        abs_x, abs_y = abs(dx[x]), abs(dy[x])
        length = np.sqrt(abs_x * abs_x + abs_y * abs_y)
        slope = min(abs_x, abs_y) / (max(abs_x, abs_y) + f32(1e-20))
        square = slope * slope
        # The arctangent in eighths of a turn, to 0.01°. Unlike a call to atan2, this vectorises.
        angle = slope * (
            f32(1.272239)
            + square * (f32(-0.408936) + square * (f32(0.186163) - square * f32(0.049570)))
        )
        angle = f32(2) - angle if abs_y > abs_x else angle
        angle = f32(4) - angle if dx[x] < 0 else angle
        angle = f32(8) - angle if dy[x] < 0 else angle
        lower_bin = np.floor(angle)
        upper_weight = (angle - lower_bin) * length
        is_still = length <= still_flow
        bins[x] = DIRECTION_COUNT if is_still else np.int32(lower_bin) & (DIRECTION_COUNT - 1)
        first[x] = f32(1) if is_still else length - upper_weight
        second[x] = f32(0) if is_still else upper_weight


@compile_kernel
def _count_votes(
    bins: IntArray, weights: FloatArray, first_channel: IntArray, sums: FloatArray
) -> None:
    for x in range(len(first_channel)):
        for histogram in range(4):
            start = first_channel[x] + u32(histogram * DIRECTION_COUNT)
            direction = bins[histogram, x]
            sums[start + direction] += weights[histogram, 0, x]
            sums[start + ((direction + u32(1)) & u32(DIRECTION_COUNT - 1))] += weights[
                histogram, 1, x
            ]


@compile_kernel
def _accumulate_row(sums: FloatArray, row: FloatArray) -> None:
    # A constant number of channels would be unrolled, and then not vectorised.
    running = np.zeros(sums.shape[1], f32)
    for x in range(len(sums)):
        for channel in range(sums.shape[1]):
            running[channel] += sums[x, channel]
            row[x + 1, channel] = running[channel]
