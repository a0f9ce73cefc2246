"""Track points through the flow of one scale, and accumulate their histograms."""

from typing import cast

import cv2
import numpy as np
from numpy import float32 as f32

from fgar.core.arrays import FloatArray, Image, IntArray
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.clock import WINDOW_STEPS
from fgar.descriptors.trajectories.histograms import CHANNEL_COUNT, compute_integral_histogram
from fgar.descriptors.trajectories.patches import (
    CELL_COUNT,
    DESCRIPTOR_SIZE,
    TIME_CELL_COUNT,
    accumulate_histograms,
    to_bytes,
)
from fgar.descriptors.trajectories.seeding import RotatingSeeder, VacantSeeder
from fgar.runtime.jit import compile_kernel

TRAJECTORY_STEPS = WINDOW_STEPS
"""The length of a trajectory, so that trajectories have one batch per step of the clock."""
STEPS_PER_CELL = TRAJECTORY_STEPS // TIME_CELL_COUNT
_FREE = -1
PlausibilityLimits = tuple[float, float, float, float]
"""A track's minimum and maximum standard deviation, and its maximum step.

The step is limited both in pixels and as a fraction of the track's length.
"""


class PointTracker:
    """The live tracks of one scale, in reusable slots so that memory use is constant."""

    def __init__(
        self,
        size: tuple[int, int],
        scale: float,
        spacing: int,
        settings: ExtractionSettings,
        first_step: int,
    ) -> None:
        """The flow has one vector per `spacing` pixels, and histograms sample only those pixels."""
        width, height = size
        self.scale = scale
        self._spacing = spacing
        self._settings = settings
        self._limits = (
            settings.static_spread,
            settings.most_spread,
            settings.most_jump,
            settings.most_jump_share,
        )
        self._seeder = (
            RotatingSeeder(*size, settings.least_cornerness, TRAJECTORY_STEPS, first_step)
            if settings.seeding == "rotating"
            else VacantSeeder(*size, settings.least_cornerness)
        )
        blocks = height // settings.block + 1, width // settings.block + 1
        self._integral = np.zeros((*blocks, CHANNEL_COUNT), f32)
        self._ages = np.empty(0, np.int32)
        self._points = np.empty((0, TRAJECTORY_STEPS + 1, 2), f32)
        self._paths = self._points.copy()  # the points without camera motion
        self._totals = np.empty((0, TIME_CELL_COUNT, CELL_COUNT * CHANNEL_COUNT), f32)

    def set_frame(self, image: Image, flow: FloatArray, residual_flow: FloatArray) -> None:
        """Set the next frame. Points follow `flow`, and histograms describe `residual_flow`."""
        self._image, self._flows = image, (flow, residual_flow)
        samples = cast(Image, cv2.resize(image, flow.shape[1::-1]))
        block = self._settings.block // self._spacing
        compute_integral_histogram(
            samples, residual_flow, self._settings.still_flow, block, self._integral
        )

    def step(self) -> tuple[FloatArray, FloatArray, Image]:
        """Start new tracks, move all of them, and return those that are complete and plausible.

        Returns points and paths in working pixels, each (n, n_points, 2), and descriptors.
        """
        seeds = self._seeder.select_seeds(self._image, self._points, self._ages)
        while len(seeds := seeds[_start_tracks(seeds, self._ages, self._points, self._totals) :]):
            self._add_slots(len(seeds) + len(self._ages) // 4)
        tracks = self._ages, self._points, self._totals
        accumulate_histograms(
            self._integral, self._settings.block, *tracks, STEPS_PER_CELL, self._settings.smoothing
        )
        complete_count = _advance_tracks(
            *self._flows, self._spacing, self._ages, self._points, self._paths
        )
        points, paths = np.empty((2, complete_count, TRAJECTORY_STEPS + 1, 2), f32)
        descriptors = np.empty((complete_count, DESCRIPTOR_SIZE), np.uint8)
        accepted_count = _collect_finished(
            *tracks, self._paths, self.scale, self._limits, points, paths, descriptors
        )
        return points[:accepted_count], paths[:accepted_count], descriptors[:accepted_count]

    def _add_slots(self, count: int) -> None:
        self._ages = np.pad(self._ages, (0, count), constant_values=_FREE)
        self._points = np.pad(self._points, ((0, count), (0, 0), (0, 0)))
        self._paths = np.pad(self._paths, ((0, count), (0, 0), (0, 0)))
        self._totals = np.pad(self._totals, ((0, count), (0, 0), (0, 0)))


@compile_kernel
def _start_tracks(seeds: IntArray, ages: IntArray, points: FloatArray, totals: FloatArray) -> int:
    """Put `seeds` into free slots, and return how many were placed."""
    seed_count = 0
    for track in range(len(ages)):
        if ages[track] == _FREE and seed_count < len(seeds):
            ages[track] = 0
            points[track, 0, 0], points[track, 0, 1] = seeds[seed_count, 0], seeds[seed_count, 1]
            for cell in range(TIME_CELL_COUNT):
                for value in range(CELL_COUNT * CHANNEL_COUNT):
                    totals[track, cell, value] = 0
            seed_count += 1
    return seed_count


@compile_kernel
def _advance_tracks(
    flow: FloatArray,
    residual_flow: FloatArray,
    spacing: int,
    ages: IntArray,
    points: FloatArray,
    paths: FloatArray,
) -> int:
    """Move each track by the nearest flow vector, and return how many are complete."""
    n_rows, n_columns, _ = flow.shape
    width, height = n_columns * spacing, n_rows * spacing
    complete_count = 0
    for track in range(len(ages)):
        age = ages[track]
        if age != _FREE:
            x, y = points[track, age, 0], points[track, age, 1]
            column, row = min(int(np.rint(x)), width - 1), min(int(np.rint(y)), height - 1)
            column, row = column // spacing, row // spacing
            for axis in range(2):
                if age == 0:
                    paths[track, 0, axis] = points[track, 0, axis]
                paths[track, age + 1, axis] = (
                    paths[track, age, axis] + residual_flow[row, column, axis]
                )
            x, y = x + flow[row, column, 0], y + flow[row, column, 1]
            points[track, age + 1, 0], points[track, age + 1, 1] = x, y
            ages[track] = age + 1 if 0 < x < width and 0 < y < height else _FREE
            complete_count += ages[track] == TRAJECTORY_STEPS
    return complete_count


@compile_kernel
def _collect_finished(
    ages: IntArray,
    points: FloatArray,
    totals: FloatArray,
    paths: FloatArray,
    scale: float,
    limits: PlausibilityLimits,
    output_points: FloatArray,
    output_paths: FloatArray,
    descriptors: Image,
) -> int:
    """Free the complete tracks, copy out the plausible ones, and return their number."""
    accepted_count = 0
    for track in range(len(ages)):
        if ages[track] == TRAJECTORY_STEPS:
            ages[track] = _FREE
            for step in range(TRAJECTORY_STEPS + 1):
                for axis in range(2):
                    output_points[accepted_count, step, axis] = points[track, step, axis] * scale
                    output_paths[accepted_count, step, axis] = paths[track, step, axis] * scale
            if is_plausible(output_paths[accepted_count], limits):
                to_bytes(totals[track], STEPS_PER_CELL, descriptors[accepted_count])
                accepted_count += 1
    return accepted_count


@compile_kernel
def is_plausible(track: FloatArray, limits: PlausibilityLimits) -> bool:
    """Return whether a track, (n_points, 2), is neither static, erratic nor discontinuous."""
    min_std, max_std, max_jump, max_jump_fraction = limits
    std = length = longest = 0.0
    for axis in range(2):
        mean = mean_square = 0.0
        for step in range(len(track)):
            mean += track[step, axis] / len(track)
            mean_square += np.float64(track[step, axis]) ** 2 / len(track)
        std = max(std, np.sqrt(abs(mean_square - mean * mean)))
    for step in range(1, len(track)):
        dx, dy = track[step, 0] - track[step - 1, 0], track[step, 1] - track[step - 1, 1]
        stride = np.sqrt(dx * dx + dy * dy)
        length, longest = length + stride, max(longest, stride)
    has_jump = longest > max_jump and longest > max_jump_fraction * length
    return min_std <= std <= max_std and not has_jump
