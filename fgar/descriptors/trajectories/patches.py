"""Describe the patch around a tracked point, and average such descriptions along a track."""

import numpy as np
from numpy import float32 as f32

from fgar.core.arrays import FloatArray, Image, IntArray
from fgar.descriptors.trajectories.histograms import (
    CHANNEL_COUNT,
    DIRECTION_COUNT,
    HOF,
    HOG,
    MBH_X,
    MBH_Y,
)
from fgar.runtime.jit import compile_kernel

PATCH_SIDE = 32
CELL_COUNT = 4
TIME_CELL_COUNT = 3
DESCRIPTOR_SIZE = TIME_CELL_COUNT * CELL_COUNT * CHANNEL_COUNT
MAX_BYTE = 255


def _compute_descriptor_order() -> np.ndarray:
    indices = np.arange(DESCRIPTOR_SIZE).reshape(TIME_CELL_COUNT, CELL_COUNT, CHANNEL_COUNT)
    parts = [(HOG, MBH_X), (HOF, CHANNEL_COUNT), (MBH_X, MBH_Y), (MBH_Y, HOF)]
    return np.concatenate([indices[..., start:stop].ravel() for start, stop in parts])


# From (time cell, cell, channel) to HOG, HOF, MBHx, MBHy, each as (time cell, cell, bin).
_ORDER = _compute_descriptor_order()


@compile_kernel
def accumulate_histograms(
    integral: FloatArray,
    block: int,
    ages: IntArray,
    points: FloatArray,
    totals: FloatArray,
    steps_per_cell: int,
    smoothing: float,
) -> None:
    """Add the normalised histograms around each live track to the totals of its time cell.

    `totals` is (n_tracks, n_time_cells, n_cells * n_channels). A negative age marks a free slot.
    """
    side = PATCH_SIDE // 2 // block
    last_top, last_left = integral.shape[0] - 1 - 2 * side, integral.shape[1] - 1 - 2 * side
    cells, gains = np.empty(CELL_COUNT * CHANNEL_COUNT, f32), np.empty(CHANNEL_COUNT, f32)
    for track in range(len(ages)):
        age = ages[track]
        if age < 0:
            continue
        left = min(max(int(np.rint(points[track, age, 0] / f32(block))) - side, 0), last_left)
        top = min(max(int(np.rint(points[track, age, 1] / f32(block))) - side, 0), last_top)
        for cell in range(CELL_COUNT):
            x, y = np.uint64(left + cell // 2 * side), np.uint64(top + cell % 2 * side)
            right, bottom = x + np.uint64(side), y + np.uint64(side)
            for channel in range(CHANNEL_COUNT):
                lower = integral[bottom, right, channel] - integral[bottom, x, channel]
                upper = integral[y, right, channel] - integral[y, x, channel]
                cells[cell * CHANNEL_COUNT + channel] = max(lower - upper, f32(0)) + f32(smoothing)
        _compute_gains(cells, gains)
        time_cell = np.uint32(age) // np.uint32(steps_per_cell)
        for cell in range(CELL_COUNT):
            for channel in range(CHANNEL_COUNT):
                value = cell * CHANNEL_COUNT + channel
                totals[track, time_cell, value] += np.sqrt(cells[value] * gains[channel])


@compile_kernel
def _compute_gains(cells: FloatArray, gains: FloatArray) -> None:
    """Fill in each channel's factor that L1-normalises its histogram over the cells."""
    for channel in range(CHANNEL_COUNT):
        total = f32(0)
        for cell in range(CELL_COUNT):
            total += cells[cell * CHANNEL_COUNT + channel]
        gains[channel] = total
    for first in range(HOG, HOF + 1, DIRECTION_COUNT):
        stop, total = CHANNEL_COUNT if first == HOF else first + DIRECTION_COUNT, f32(0)
        for channel in range(first, stop):
            total += gains[channel]
        for channel in range(first, stop):
            gains[channel] = f32(1) / total


@compile_kernel
def to_bytes(totals: FloatArray, step_count: int, descriptors: Image) -> None:
    """Average one track's totals over each time cell, and quantise them in descriptor order."""
    values = totals.reshape(-1)
    for i in range(DESCRIPTOR_SIZE):
        descriptors[i] = int(values[_ORDER[i]] * f32(MAX_BYTE / step_count) + f32(0.5))
