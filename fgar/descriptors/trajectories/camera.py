"""Remove camera motion from optical flow, as the dominant affine field."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy import float32 as f32

from fgar.core.arrays import FloatArray
from fgar.runtime.jit import compile_kernel

_STRIDE = 3
_TOLERANCES = (1.0, 0.5, 0.25, 0.25)
"""For each IRLS iteration, the residual in pixels per step at which a vector's weight is 1/4."""
_BODY_FRACTION, _VIGNETTE_RADIUS = 0.25, 0.27  # relative to a tracked crop's side


def stabilise_flows(
    flows: Sequence[FloatArray], scales: Sequence[float], is_tracked_crop: bool
) -> list[FloatArray]:
    """Return each scale's flow minus the camera's motion, or the body's in a tracked crop."""
    motion = estimate_body_motion(flows[0]) if is_tracked_crop else estimate_camera_motion(flows[0])
    residuals = [
        subtract_motion(flow, motion / f32(scale))
        for flow, scale in zip(flows, scales, strict=True)
    ]
    return (
        [residual * _compute_vignette(len(residual)) for residual in residuals]
        if is_tracked_crop
        else residuals
    )


def estimate_body_motion(flow: FloatArray) -> FloatArray:
    """Return the affine motion of the centre of a tracked crop, which the body fills."""
    margin = round((1 - _BODY_FRACTION) / 2 * len(flow))
    middle = np.ascontiguousarray(flow[margin:-margin, margin:-margin])
    motion = estimate_camera_motion(middle)
    motion[1:] *= len(flow) / len(middle)
    return motion


@cache
def _compute_vignette(side: int) -> FloatArray:
    """Return a mask that attenuates the background, whose flow would dominate that of the limbs."""
    offsets = (np.arange(side, dtype=f32) + 0.5) / side - 0.5
    return np.exp(-((np.hypot(offsets, offsets[:, None]) / _VIGNETTE_RADIUS) ** 4))[..., None]


def estimate_camera_motion(flow: FloatArray) -> FloatArray:
    """Return the flow at the centre, and its change over the width and the height: (3, 2)."""
    samples = flow[1::_STRIDE, 1::_STRIDE].reshape(-1, 2)
    motion = np.zeros((3, 2), f32)
    motion[0] = np.partition(samples, len(samples) // 2, axis=0)[len(samples) // 2]
    for tolerance in _TOLERANCES:
        _refit_motion(flow, f32(tolerance), motion)
    return motion


@compile_kernel
def subtract_motion(flow: FloatArray, motion: FloatArray) -> FloatArray:
    height, width, _ = flow.shape
    residual = np.empty_like(flow)
    for row in range(height):
        y = f32((row + 0.5) / height - 0.5)
        for column in range(width):
            x = f32((column + 0.5) / width - 0.5)
            for axis in range(2):
                camera = motion[0, axis] + motion[1, axis] * x + motion[2, axis] * y
                residual[row, column, axis] = flow[row, column, axis] - camera
    return residual


@compile_kernel
def _refit_motion(flow: FloatArray, tolerance: f32, motion: FloatArray) -> None:
    """Run one iteration of reweighted least squares, updating `motion` in place."""
    height, width, _ = flow.shape
    sums = np.zeros((3, 5))  # of 1, x and y times each of 1, x, y, u and v
    for row in range(1, height, _STRIDE):
        for column in range(1, width, _STRIDE):
            x, y = (column + 0.5) / width - 0.5, (row + 0.5) / height - 0.5
            terms = (
                1.0,
                x,
                y,
                float(np.float64(flow[row, column, 0])),
                float(np.float64(flow[row, column, 1])),
            )
            du = terms[3] - motion[0, 0] - motion[1, 0] * x - motion[2, 0] * y
            dv = terms[4] - motion[0, 1] - motion[1, 1] * x - motion[2, 1] * y
            weight = 1 / (1 + (du * du + dv * dv) / tolerance**2) ** 2
            for i in range(3):
                for j in range(5):
                    sums[i, j] += weight * terms[i] * terms[j]
    for pivot in range(3):  # Gauss-Jordan elimination, since LAPACK would be slow to compile
        gain = 1 / (sums[pivot, pivot] + 1e-3)
        for i in range(3):
            if i != pivot:
                factor = sums[i, pivot] * gain
                for j in range(5):
                    sums[i, j] -= factor * sums[pivot, j]
        for j in range(5):
            sums[pivot, j] *= gain
    for i in range(3):
        motion[i, 0], motion[i, 1] = sums[i, 3], sums[i, 4]
