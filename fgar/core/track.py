"""The position and heading of a subject at each frame of its observation."""

from dataclasses import dataclass

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray
from fgar.core.time_steps import find_runs

MIN_VERTICAL_FRACTION = 0.2  # of the squared displacement, for a view to count as overhead


@dataclass(frozen=True)
class Track:
    """One subject's track. Values are NaN at frames where the subject was not detected.

    Lengths and coordinates are in pixels of the full frame, even if the observation has an arena.

    Attributes:
        time: The time in seconds of each frame from the observation's start to its end, shape
            (n_frames,).
        x: The horizontal position, shape (n_frames,).
        y: The vertical position, increasing downward, shape (n_frames,).
        heading: Degrees clockwise from the positive x axis, from −180 to 180, shape (n_frames,).
        size: The typical body length.
        neighbour: The x and y of the nearest other subject, shape (n_frames, 2).
    """

    time: FloatArray
    x: FloatArray
    y: FloatArray
    heading: FloatArray
    size: float
    neighbour: FloatArray

    @property
    def position(self) -> FloatArray:
        """The x and y at each frame, shape (n_frames, 2)."""
        return np.column_stack([self.x, self.y])

    @property
    def is_found(self) -> BoolArray:
        """Whether the subject has a position at each frame, shape (n_frames,)."""
        return np.isfinite(self.x)

    @property
    def gap_spans(self) -> list[tuple[float, float]]:
        """The (start, end) seconds of each run without a position. The last end may be infinite."""
        edges = np.append(self.time, np.inf)
        return [(start, end) for start, end in edges[find_runs(~self.is_found)].tolist()]

    @property
    def is_overhead_view(self) -> bool:
        """Whether the camera appears to be overhead: in a side view, most travel is horizontal."""
        displacements = np.diff(self.position[:: max(1, round(self.frame_rate / 2))], axis=0)
        horizontal, vertical = np.nansum(displacements**2, axis=0)
        return bool(vertical > MIN_VERTICAL_FRACTION * (horizontal + vertical))

    @property
    def frame_rate(self) -> float:
        """Frames per second, from the median interval. A track of one frame has the rate 1."""
        return 1 / float(np.median(np.diff(self.time))) if len(self.time) > 1 else 1.0

    def find_frame_index(self, time: float) -> int:
        """Return the index of the first frame at or after `time`, or else of the last frame."""
        return int(self.time[:-1].searchsorted(time - 1e-6))

    def smooth_poses(self, sigma_seconds: float) -> FloatArray:
        """Return Gaussian-filtered x, y and unwrapped heading in radians, shape (n_frames, 3).

        Gaps are interpolated linearly before filtering.
        """
        is_valid = self.is_found
        series = self.x[is_valid], self.y[is_valid], np.unwrap(np.radians(self.heading[is_valid]))
        interpolated = (np.interp(self.time, self.time[is_valid], values) for values in series)
        return np.column_stack(
            [
                apply_gaussian_filter(values, sigma_seconds * self.frame_rate)
                for values in interpolated
            ]
        )


def apply_gaussian_filter(values: FloatArray, sigma: float) -> FloatArray:
    """Filter 1-D `values` with a Gaussian of `sigma` samples, repeating the edge values."""
    radius = int(3 * sigma) + 1
    weights = np.exp(-((np.arange(-radius, radius + 1) / sigma) ** 2) / 2)
    return np.convolve(np.pad(values, radius, mode="edge"), weights / weights.sum(), "valid")
