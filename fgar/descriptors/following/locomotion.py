"""Features of the track, which a tracked crop removes from the frames. Lengths are body lengths.

Each quantity is thermometer-coded with soft thresholds, so that a linear model can place a decision
boundary at any value.
"""

from collections.abc import Sequence

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.observation import Arena
from fgar.core.track import Track

SHORT_SMOOTHING_SECONDS, LONG_SMOOTHING_SECONDS = 0.08, 0.3
SPEEDS = 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 4.0  # body lengths per second
TURNS = 0.15, 0.3, 0.6, 1.2, 2.4, 4.8  # radians a second
DISTANCES = 0.7, 1.4, 2.8, 5.6
SIGNED_VALUE_COUNT = 2
"""The number of leading locomotion values that change sign under reflection."""
LOCOMOTION_SIZE = SIGNED_VALUE_COUNT + 2 * (len(SPEEDS) + len(TURNS)) + len(DISTANCES) + 4
ZONES_PER_SIDE = 5
POSITION_SIZE = ZONES_PER_SIDE**2 + 7


def compute_locomotion(track: Track) -> FloatArray:
    """Return speed, turning and proximity features, invariant to position and heading."""
    fast = _compute_velocities(track, SHORT_SMOOTHING_SECONDS)
    slow = _compute_velocities(track, LONG_SMOOTHING_SECONDS)
    to_body = np.exp(-1j * track.smooth_poses(SHORT_SMOOTHING_SECONDS)[:, 2])
    body_velocity = fast[:, :2] @ (1, 1j) * to_body
    neighbour = (track.neighbour - track.position) @ (1, 1j) * to_body / track.size
    proximity = np.nan_to_num(1 - _encode_thresholds(np.abs(neighbour), DISTANCES))
    bearing = np.nan_to_num(np.exp(1j * np.angle(neighbour))) * proximity[:, 2]
    return np.column_stack(
        [
            np.tanh(slow[:, 2]),
            np.tanh(body_velocity.imag),
            *(
                _encode_thresholds(np.hypot(rates[:, 0], rates[:, 1]), SPEEDS)
                for rates in (fast, slow)
            ),
            *(_encode_thresholds(np.abs(rates[:, 2]), TURNS) for rates in (fast, slow)),
            np.tanh(np.abs(body_velocity.imag)),
            np.tanh(2 * body_velocity.real.clip(max=0)),
            proximity,
            bearing.real / 2,
            np.abs(bearing.imag) / 2,
        ]
    )


def compute_position(track: Track, arena: Arena) -> FloatArray:
    """Return features of the subject's position, heading and velocity in the arena."""
    poses = track.smooth_poses(SHORT_SMOOTHING_SECONDS)
    fractions = ((poses[:, :2] - arena[:2]) / arena[2:]).clip(0, 1)
    x_weights, y_weights = (
        1 - np.abs(fractions.T[..., None] * (ZONES_PER_SIDE - 1) - np.arange(ZONES_PER_SIDE))
    ).clip(0)
    return np.column_stack(
        [
            (y_weights[:, :, None] * x_weights[:, None]).reshape(len(poses), -1),
            _encode_thresholds(np.hypot(*(fractions - 0.5).T), (0.15, 0.25, 0.4)),
            np.cos(poses[:, 2]) / 2,
            np.sin(poses[:, 2]) / 2,
            np.tanh(2 * _compute_velocities(track, SHORT_SMOOTHING_SECONDS)[:, :2]),
        ]
    )


def _compute_velocities(track: Track, smoothing: float) -> FloatArray:
    """Return the time derivatives of x, y and the heading, shape (n_frames, 3)."""
    poses = track.smooth_poses(smoothing) / (track.size, track.size, 1)
    return np.gradient(poses, track.time, axis=0) if len(poses) > 1 else 0 * poses


def _encode_thresholds(values: FloatArray, thresholds: Sequence[float]) -> FloatArray:
    """Return a sigmoid from 0 to 1 around each threshold, shape (n, n_thresholds)."""
    powers = (values[:, None] / thresholds) ** 3
    return powers / (1 + powers)
