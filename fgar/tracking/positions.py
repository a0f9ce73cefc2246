"""A subject's positions as a tracker reports them, and their resampling to the video's frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.track import Track, apply_gaussian_filter

MAX_INTERPOLATED_SECONDS = 0.5
MIN_TRAVEL_SPEED = 0.25  # body lengths per second


@dataclass(frozen=True)
class Positions:
    """The samples of one subject. Lengths are in the video's pixels.

    Attributes:
        times: Increasing seconds, or frame indices if `has_frame_indices`, shape (n_samples,).
        points: x and y, with NaN where the subject was not detected, shape (n_samples, 2).
        headings: Radians, shape (n_samples,), if the tracker gives them.
        body_length: The subject's length, if the tracker gives it.
        has_frame_indices: Whether the tracker's file counts frames instead of seconds.
    """

    times: FloatArray
    points: FloatArray
    headings: FloatArray | None = None
    body_length: float | None = None
    has_frame_indices: bool = False

    def interpolate_at(self, times: FloatArray) -> Self:
        """Return the positions at `times`, by linear interpolation.

        Gaps of up to `MAX_INTERPOLATED_SECONDS`, or of 1.5 times the median sampling interval of a
        sparse table, are interpolated. Points in longer gaps are NaN.
        """
        is_detected = np.isfinite(self.points[:, 0] + self.points[:, 1])
        if not len(knots := self.times[is_detected]):
            return type(self)(times, np.full((len(times), 2), np.nan))
        interval = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.0
        points = np.column_stack(
            [np.interp(times, knots, values) for values in self.points[is_detected].T]
        )
        after = np.searchsorted(knots, times).clip(max=len(knots) - 1)
        before = (np.searchsorted(knots, times, "right") - 1).clip(0)
        is_in_short_gap = (knots[before] < knots[after]) & (
            knots[after] - knots[before] <= max(MAX_INTERPOLATED_SECONDS, 1.5 * interval)
        )
        is_near_sample = np.abs(knots[[before, after]] - times).min(axis=0) <= min(
            interval, MAX_INTERPOLATED_SECONDS
        )
        points[~(is_in_short_gap | is_near_sample)] = np.nan
        headings = None
        if self.headings is not None and (is_valid := np.isfinite(self.headings)).any():
            headings = np.interp(times, self.times[is_valid], np.unwrap(self.headings[is_valid]))
        return type(self)(times, points, headings, self.body_length)

    def to_track(self, body_length: float, neighbour: FloatArray | None = None) -> Track:
        """Return a `Track`. Without `headings`, the heading is the last direction of travel.

        `neighbour` has the position of the nearest other subject, shape (n_samples, 2).
        """
        radians = self._compute_directions(body_length) if self.headings is None else self.headings
        x, y = self.points.T
        heading = np.where(np.isfinite(x), (np.degrees(radians) + 180) % 360 - 180, np.nan)
        neighbour = np.full_like(self.points, np.nan) if neighbour is None else neighbour
        return Track(self.times, x, y, heading, body_length, neighbour)

    def compute_velocities(self, smoothing_seconds: float) -> FloatArray:
        """Return pixels per second, shape (n_samples, 2), and 0 where there is no detection."""
        is_detected = np.isfinite(self.points[:, 0])
        if is_detected.sum() < 2:
            return np.zeros_like(self.points)
        sigma = smoothing_seconds / float(np.median(np.diff(self.times)))
        coordinates = (
            np.interp(self.times, self.times[is_detected], values)
            for values in self.points[is_detected].T
        )
        derivatives = [
            np.gradient(apply_gaussian_filter(values, sigma), self.times) for values in coordinates
        ]
        return np.column_stack(derivatives) * is_detected[:, None]

    def _compute_directions(self, body_length: float) -> FloatArray:
        """Return the direction of travel in radians. It is held while the subject is at rest."""
        vx, vy = self.compute_velocities(0.15).T
        if not (is_moving := np.hypot(vx, vy) > MIN_TRAVEL_SPEED * body_length).any():
            return np.zeros(len(self.times))
        last_moving_indices = np.maximum.accumulate(
            np.where(is_moving, np.arange(len(vy)), is_moving.argmax())
        )
        return np.arctan2(vy, vx)[last_moving_indices]
