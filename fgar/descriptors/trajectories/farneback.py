"""Optical flow by polynomial expansion (Farnebäck, 2003), as Wang et al. (2011) apply it.

OpenCV's function blurs each scale once more than they did, and so gives other trajectories.
"""

from typing import cast

import cv2
import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from fgar.core.arrays import FloatArray, Image, IntArray
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.trajectories.filters import Taps, filter_horizontally, filter_vertically
from fgar.descriptors.trajectories.scales import SCALE_STEP
from fgar.runtime.jit import compile_kernel

SIGMA = 1.5
POLYNOMIAL_RADIUS = 7
_WINDOW = tuple(cv2.getGaussianKernel(11, SIGMA).ravel().astype(f32))
# The weights of pixels near an edge, whose expansion uses replicated neighbours.
_EDGE_WEIGHTS = np.array([0.14, 0.14, 0.4472, 0.4472, 0.4472, 1.0], f32)


def _compute_polynomial_taps() -> list[Taps]:
    """Return 1D filters that fit constant, linear and quadratic terms by weighted least squares."""
    x = np.arange(-POLYNOMIAL_RADIUS, POLYNOMIAL_RADIUS + 1)
    weights = np.exp(-(x**2) / (2 * SIGMA**2))
    orthogonal = [x**0, x, x**2 - np.average(x**2, weights=weights)]
    return [tuple((weights * p / (weights @ p**2)).astype(f32)) for p in orthogonal]


_FLAT, _SLOPE, _CURVE = _compute_polynomial_taps()


class FarnebackFlow:
    """Coarse to fine over the scales, with a median filter at each (eq. 1)."""

    spacing = 1

    def __init__(
        self, first: Image, sizes: list[tuple[int, int]], settings: ExtractionSettings
    ) -> None:
        self._sizes, self._n_iterations = sizes, settings.flow_iterations
        self._previous = self._expand_polynomials(first)

    def compute_flow(self, image: Image) -> list[FloatArray]:
        """Return the flow from the previous image, (height, width, 2) for each scale."""
        current = self._expand_polynomials(image)
        flows: list[cv2.typing.MatLike] = [np.zeros((1, 1, 2), f32)]
        for level in reversed(range(len(self._sizes))):
            flow = cv2.resize(flows[-1], self._sizes[level]) * f32(SCALE_STEP)
            for _ in range(self._n_iterations):
                equations = _build_equations(self._previous[level], current[level], flow)
                _blur_planes(equations)
                flow = _solve_equations(equations)
            flows.append(cv2.merge([cv2.medianBlur(part, 5) for part in cv2.split(flow)]))
        self._previous = current
        return cast(list[FloatArray], flows[:0:-1])

    def _expand_polynomials(self, image: Image) -> list[FloatArray]:
        """Return the polynomial coefficients, (5, height, width) for each scale."""
        pixels, levels = image.astype(f32), []
        for level, size in enumerate(self._sizes):
            sigma = (SCALE_STEP**level - 1) / 2
            side = max(round(sigma * 5) | 1, 3)
            small = cv2.resize(cv2.GaussianBlur(pixels, (side, side), sigma), size)
            levels.append(_compute_coefficients(cast(FloatArray, small)))
        return levels


@compile_kernel
def _compute_coefficients(image: FloatArray) -> FloatArray:
    """Return the coefficients of x, y, x², y² and xy at each pixel, (5, height, width)."""
    planes = np.empty((5, image.shape[0], image.shape[1]), f32)
    flat, slope = filter_vertically(image, _FLAT), filter_vertically(image, _SLOPE)
    filter_horizontally(flat, _SLOPE, planes[0])
    filter_horizontally(slope, _FLAT, planes[1])
    filter_horizontally(flat, _CURVE, planes[2])
    filter_horizontally(filter_vertically(image, _CURVE), _FLAT, planes[3])
    filter_horizontally(slope, _SLOPE, planes[4])
    return planes


@compile_kernel
def _blur_planes(planes: FloatArray) -> None:
    for plane in planes:
        filter_horizontally(filter_vertically(plane, _WINDOW), _WINDOW, plane)


@compile_kernel
def _build_equations(before: FloatArray, after: FloatArray, flow: FloatArray) -> FloatArray:
    """Return the normal equations AᵀA d = Aᵀb of each pixel's shift d, (5, height, width)."""
    _, height, width = before.shape
    equations = np.empty_like(before)
    warped, shifts = np.empty((5, width), f32), np.empty((2, width), f32)
    corners, fractions = np.empty(width, np.int32), np.empty((2, width), f32)
    edge_weights = np.array([_EDGE_WEIGHTS[min(x, width - 1 - x, 5)] for x in range(width)])
    for y in range(height):
        _locate_targets(flow[y].reshape(-1), y, height, shifts, corners, fractions)
        _warp_row(before, after, y, corners, fractions, warped)
        row_weight = _EDGE_WEIGHTS[min(y, height - 1 - y, 5)]
        for x in range(width):
            dx, dy, half = shifts[0, x], shifts[1, x], edge_weights[x] * row_weight / f32(2)
            xx = half * (before[2, y, x] + warped[2, x])
            yy = half * (before[3, y, x] + warped[3, x])
            xy = half * (before[4, y, x] + warped[4, x]) / f32(2)
            bx = half * (before[0, y, x] - warped[0, x]) + xx * dx + xy * dy
            by = half * (before[1, y, x] - warped[1, x]) + xy * dx + yy * dy
            equations[0, y, x] = xx * xx + xy * xy
            equations[1, y, x] = (xx + yy) * xy
            equations[2, y, x] = yy * yy + xy * xy
            equations[3, y, x] = xx * bx + xy * by
            equations[4, y, x] = xy * bx + yy * by
    return equations


@compile_kernel
def _locate_targets(
    flow: FloatArray,
    y: int,
    height: int,
    shifts: FloatArray,
    corners: IntArray,
    fractions: FloatArray,
) -> None:
    """Fill in the flow targets of row y: a flat pixel index (-1 outside), and bilinear weights."""
    width = len(corners)
    for x in range(width):
        shifts[0, x], shifts[1, x] = flow[2 * x], flow[2 * x + 1]
        to_x, to_y = f32(x) + flow[2 * x], f32(y) + flow[2 * x + 1]
        left, top = np.floor(to_x), np.floor(to_y)
        is_inside = (left >= 0) & (left < f32(width - 1)) & (top >= 0) & (top < f32(height - 1))
        corners[x] = np.int32(top) * width + np.int32(left) if is_inside else -1
        fractions[0, x], fractions[1, x] = to_x - left, to_y - top


@compile_kernel
def _warp_row(
    before: FloatArray,
    after: FloatArray,
    y: int,
    corners: IntArray,
    fractions: FloatArray,
    warped: FloatArray,
) -> None:
    """Fill `warped`, (5, width), with the coefficients at the flow targets of row y.

    These scattered reads cannot be vectorised, so they are separate from the arithmetic.
    """
    planes, width = after.reshape(5, -1), len(corners)
    for x in range(width):
        if corners[x] >= 0:
            top, bottom, one = u64(corners[x]), u64(corners[x] + width), u64(1)
            u, v = fractions[0, x], fractions[1, x]
            for c in range(5):
                upper = (f32(1) - u) * planes[c, top] + u * planes[c, top + one]
                lower = (f32(1) - u) * planes[c, bottom] + u * planes[c, bottom + one]
                warped[c, x] = (f32(1) - v) * upper + v * lower
        else:
            for c in range(5):
                warped[c, x] = before[c, y, x] if c >= 2 else 0


@compile_kernel
def _solve_equations(equations: FloatArray) -> FloatArray:
    _, height, width = equations.shape
    flow = np.empty((height, width, 2), f32)
    for y in range(height):
        for x in range(width):
            xx, xy, yy = equations[0, y, x], equations[1, y, x], equations[2, y, x]
            bx, by = equations[3, y, x], equations[4, y, x]
            # The regulariser keeps the flow of textureless regions at zero.
            inverse = f32(1) / (xx * yy - xy * xy + f32(1e-3))
            flow[y, x, 0] = (yy * bx - xy * by) * inverse
            flow[y, x, 1] = (xx * by - xy * bx) * inverse
    return flow
