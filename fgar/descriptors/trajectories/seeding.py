"""Seed new tracks at grid points that have enough texture to be tracked."""

from collections import deque

import cv2
import numpy as np
from numpy import float32 as f32

from fgar.core.arrays import BoolArray, FloatArray, Image, IntArray
from fgar.runtime.jit import compile_kernel

GRID_SPACING = 5


class VacantSeeder:
    """Seeds every grid cell that has no live track, as in Wang et al. (2011)."""

    def __init__(self, width: int, height: int, min_cornerness: float) -> None:
        self._min_cornerness = min_cornerness
        self._centres = _compute_cell_centres(width, height)

    def select_seeds(self, image: Image, points: FloatArray, ages: IntArray) -> IntArray:
        """Return the x and y of the new tracks, (n, 2). `points` and `ages` are the tracker's."""
        cornerness = cv2.cornerMinEigenVal(image, 3, ksize=3)
        n_rows, n_columns, _ = self._centres.shape
        at_centres = cornerness[
            GRID_SPACING // 2 :: GRID_SPACING, GRID_SPACING // 2 :: GRID_SPACING
        ][:n_rows, :n_columns]
        is_seed = at_centres > self._min_cornerness * cornerness.max()
        _clear_occupied(is_seed, points, ages)
        return self._centres[is_seed]


class RotatingSeeder:
    """Seeds each grid cell once every `period` steps, in staggered phases.

    Seeding vacant cells starts nearly all tracks of a static scene at the same steps, so a short
    segment has either hundreds of trajectories or none.
    """

    def __init__(
        self, width: int, height: int, min_cornerness: float, period: int, first_step: int
    ) -> None:
        self._min_cornerness = min_cornerness
        centres = _compute_cell_centres(width, height)
        rows, columns = np.indices(centres.shape[:2])
        # The cells of one phase lie on a regular lattice.
        phases = (columns + 4 * rows - first_step) % period
        self._schedule = deque(centres[phases == phase] for phase in range(period))
        self._peaks = deque([0.0], maxlen=period)

    def select_seeds(self, image: Image, points: FloatArray, ages: IntArray) -> IntArray:
        centres = self._schedule[0]
        self._schedule.rotate(-1)
        cornerness = np.empty(len(centres), f32)
        self._peaks.append(measure_corners(image, centres, cornerness))
        return centres[cornerness > self._min_cornerness * max(self._peaks)]


def _compute_cell_centres(width: int, height: int) -> IntArray:
    rows, columns = np.indices((height // GRID_SPACING, width // GRID_SPACING))
    return np.stack([columns, rows], axis=-1) * GRID_SPACING + GRID_SPACING // 2


@compile_kernel
def measure_corners(image: Image, centres: IntArray, cornerness: FloatArray) -> float:
    """Fill in the smaller eigenvalue of each point's 3×3 structure tensor. Return the maximum."""
    peak = 0.0
    for point in range(len(centres)):
        xx = xy = yy = 0
        for y in range(centres[point, 1] - 1, centres[point, 1] + 2):
            for x in range(centres[point, 0] - 1, centres[point, 0] + 2):
                falling = np.int64(image[y + 1, x + 1]) - image[y - 1, x - 1]
                rising = np.int64(image[y - 1, x + 1]) - image[y + 1, x - 1]
                dx = falling + rising + 2 * (np.int64(image[y, x + 1]) - image[y, x - 1])
                dy = falling - rising + 2 * (np.int64(image[y + 1, x]) - image[y - 1, x])
                xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
        cornerness[point] = (xx + yy - np.sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)) / 2
        peak = max(peak, cornerness[point])
    return peak


@compile_kernel
def _clear_occupied(cells: BoolArray, points: FloatArray, ages: IntArray) -> None:
    for track in range(len(ages)):
        if ages[track] >= 0:
            column = int(points[track, ages[track], 0]) // GRID_SPACING
            row = int(points[track, ages[track], 1]) // GRID_SPACING
            if row < cells.shape[0] and column < cells.shape[1]:
                cells[row, column] = False
