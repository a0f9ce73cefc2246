"""Fast optical flow by dense inverse search (Kroeger et al., 2016).

An image is stored as strips, one per column, of that column and the next five. A patch is then
36 consecutive values of one strip, so every loop over a patch takes a few SIMD instructions.
"""

import cv2
import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from fgar.core.arrays import FloatArray, Image
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.trajectories.scales import SCALE_STEP, build_pyramid
from fgar.runtime.jit import compile_kernel

SIDE, STRIDE = 6, 3  # of the patches
AREA = SIDE * SIDE
MARGIN = 8  # pixels by which a patch may extend past the image
MIN_LEVEL_SIDE = 12  # pixels on the shorter side
_VALUES, _GRADIENT_X, _GRADIENT_Y, _ERRORS = range(4)
_SearchOptions = tuple[int, float, float]


class DisFlow:
    """Flow that is computed at one resolution, and resized for each scale."""

    spacing = 2
    """Pixels between flow vectors. A patch search resolves no finer detail."""

    def __init__(
        self, first: Image, sizes: list[tuple[int, int]], settings: ExtractionSettings
    ) -> None:
        self._options = settings.flow_iterations, settings.faint_gradient, settings.rest_bias
        self._sizes = [(width // self.spacing, height // self.spacing) for width, height in sizes]
        width, height = self._sizes[0]
        level_count = (min(width, height) // MIN_LEVEL_SIDE).bit_length()
        self._levels = [(width >> level, height >> level) for level in range(level_count)]
        self._previous = self._build_pyramid(first)

    def compute_flow(self, image: Image) -> list[FloatArray]:
        """Return the flow from the previous image in each scale's pixels, (rows, columns, 2)."""
        current = self._build_pyramid(image)
        flow: FloatArray = np.zeros((1, 1, 2), f32)
        for level in reversed(range(len(self._levels))):
            flow = _refine_flow(
                self._previous[level], current[level], flow, *self._levels[level], self._options
            )
        self._previous = current
        return [
            field * f32(self.spacing / SCALE_STEP**level)
            for level, field in enumerate(build_pyramid(flow, self._sizes))
        ]

    def _build_pyramid(self, image: Image) -> list[FloatArray]:
        levels = build_pyramid(image, [(image.shape[1], image.shape[0]), *self._levels])[1:]
        return [_to_strips(_pad_and_blur(level)) for level in levels]


def _pad_and_blur(image: Image) -> FloatArray:
    padded = cv2.copyMakeBorder(image, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.GaussianBlur(padded.astype(f32), (3, 3), 0), f32)


@compile_kernel
def _to_strips(image: FloatArray) -> FloatArray:
    height, width = image.shape
    strips = np.empty((width - SIDE + 1, height * SIDE), f32)
    for x in range(len(strips)):
        for y in range(height):
            for i in range(SIDE):
                strips[x, y * SIDE + i] = image[y, x + i]
    return strips


@compile_kernel
def _refine_flow(
    before: FloatArray,
    after: FloatArray,
    coarse: FloatArray,
    width: int,
    height: int,
    options: _SearchOptions,
) -> FloatArray:
    """Find each patch's shift, and average the shifts at each pixel, weighted by inverse error."""
    n_columns, n_rows = 1 - (SIDE - width) // STRIDE, 1 - (SIDE - height) // STRIDE
    # The extra column and row stay zero, as the neighbours at index −1 of the first ones.
    shifts = np.zeros((n_columns + 1, n_rows + 1, 2), f32)
    patch, candidates = np.empty((4, AREA), f32), np.empty((3, 2), f32)
    votes = np.zeros((n_columns, 3, height * SIDE), f32)
    for column in range(n_columns):
        for row in range(n_rows):
            x, y = min(column * STRIDE, width - SIDE), min(row * STRIDE, height - SIDE)
            coarse_x = (x + SIDE // 2) * coarse.shape[1] // width
            coarse_y = (y + SIDE // 2) * coarse.shape[0] // height
            for axis in range(2):
                candidates[0, axis] = 2 * coarse[coarse_y, coarse_x, axis]
                candidates[1, axis] = shifts[column - 1, row, axis]
                candidates[2, axis] = shifts[column, row - 1, axis]
            _extract_patch(before, x, y, patch)
            u, v = _search_patch(after, f32(x), f32(y), candidates, patch, options)
            shifts[column, row, 0], shifts[column, row, 1] = u, v
            for k in range(AREA):
                weight = f32(1) / max(abs(patch[_ERRORS, k]), f32(1))
                offset = u64(y * SIDE) + u64(k)
                votes[column, 0, offset] += weight * u
                votes[column, 1, offset] += weight * v
                votes[column, 2, offset] += weight
    return _aggregate_votes(votes, width, height)


@compile_kernel
def _search_patch(
    strips: FloatArray,
    x: f32,
    y: f32,
    candidates: FloatArray,
    patch: FloatArray,
    options: _SearchOptions,
) -> tuple[f32, f32]:
    """Return the shift of the patch at (x, y), by damped Gauss-Newton from the best candidate.

    Interpolation smooths sensor noise, so on a textureless surface any shift has a slightly lower
    cost than zero. Without the bias toward zero, such shifts would propagate between patches.
    """
    n_iterations, faint_gradient, rest_bias = options
    u = v = f32(0)
    min_cost = f32(rest_bias) * _compare_patch(strips, x, y, patch)[0]
    for candidate in range(len(candidates)):
        du, dv = candidates[candidate, 0], candidates[candidate, 1]
        cost = _compare_patch(strips, x + du, y + dv, patch)[0]
        if cost < min_cost:
            min_cost, u, v = cost, du, dv
    xx = yy = f32(AREA * faint_gradient**2)
    xy = f32(0)
    for k in range(AREA):
        dx, dy = patch[_GRADIENT_X, k], patch[_GRADIENT_Y, k]
        xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    inverse = f32(1) / (xx * yy - xy * xy)
    for _ in range(n_iterations):
        _, sum_x, sum_y = _compare_patch(strips, x + u, y + v, patch)
        u, v = u - (yy * sum_x - xy * sum_y) * inverse, v - (xx * sum_y - xy * sum_x) * inverse
    return u, v


@compile_kernel
def _extract_patch(strips: FloatArray, x: int, y: int, patch: FloatArray) -> None:
    """Fill `patch` with the values and gradients of the patch whose top left corner is (x, y)."""
    left, top = u64(x + MARGIN - 1), u64((y + MARGIN - 1) * SIDE)
    middle, right = left + u64(1), left + u64(2)
    sum_x = sum_y = f32(0)
    for k in range(AREA):
        above = top + u64(k)
        level, below = above + u64(SIDE), above + u64(2 * SIDE)
        patch[_VALUES, k] = strips[middle, level]
        patch[_GRADIENT_X, k] = dx = (strips[right, level] - strips[left, level]) * f32(0.5)
        patch[_GRADIENT_Y, k] = dy = (strips[middle, below] - strips[middle, above]) * f32(0.5)
        sum_x, sum_y = sum_x + dx, sum_y + dy
    # Zero-mean gradients make the search invariant to a change of brightness.
    for k in range(AREA):
        patch[_GRADIENT_X, k] -= sum_x / f32(AREA)
        patch[_GRADIENT_Y, k] -= sum_y / f32(AREA)


@compile_kernel
def _compare_patch(strips: FloatArray, x: f32, y: f32, patch: FloatArray) -> tuple[f32, f32, f32]:
    """Fill in the patch's errors at (x, y). Return their zero-mean SSD and its gradient."""
    x = min(max(x + f32(MARGIN), f32(0)), f32(len(strips) - 2))
    y = min(max(y + f32(MARGIN), f32(0)), f32(strips.shape[1] // SIDE - SIDE - 1))
    left, top = u64(x), u64(y)
    right, a, b = left + u64(1), x - f32(left), y - f32(top)
    total = squares = sum_x = sum_y = f32(0)
    for k in range(AREA):
        above = top * u64(SIDE) + u64(k)
        below = above + u64(SIDE)
        upper = strips[left, above] + a * (strips[right, above] - strips[left, above])
        lower = strips[left, below] + a * (strips[right, below] - strips[left, below])
        patch[_ERRORS, k] = error = upper + b * (lower - upper) - patch[_VALUES, k]
        total, squares = total + error, squares + error * error
        sum_x, sum_y = sum_x + error * patch[_GRADIENT_X, k], sum_y + error * patch[_GRADIENT_Y, k]
    return squares - total * total / f32(AREA), sum_x, sum_y


@compile_kernel
def _aggregate_votes(votes: FloatArray, width: int, height: int) -> FloatArray:
    """Return the flow, (height, width, 2), from strips of weighted u, weighted v and weights."""
    sums = np.zeros((3, height, width), f32)
    for column in range(len(votes)):
        left = u64(min(column * STRIDE, width - SIDE))
        for channel in range(3):
            for y in range(height):
                for i in range(SIDE):
                    sums[channel, y, left + u64(i)] += votes[column, channel, y * SIDE + i]
    flow = np.empty((height, width, 2), f32)
    for y in range(height):
        for x in range(width):
            for axis in range(2):
                flow[y, x, axis] = sums[axis, y, x] / sums[2, y, x]
    return flow
