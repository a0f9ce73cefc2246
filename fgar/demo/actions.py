"""The hand's periodic motion in each action. No other part of a scene depends on the action."""

from collections.abc import Callable
from dataclasses import dataclass
from math import cos, sin, tau

import numpy as np

from fgar.core.arrays import FloatArray

Pose = tuple[float, float, float]
"""The x and y offsets in pixels, and the rotation of the wrist in degrees."""


@dataclass(frozen=True)
class PeriodicMotion:
    strokes_per_second: float
    pose: Callable[[float], Pose]
    """Maps the stroke's phase t, in radians, to a pose."""


def _warp_sine(phase: float) -> float:
    """Return a phase-warped sine, which rises quickly and falls slowly."""
    return sin(phase + 0.6 * sin(phase))


KITCHEN_ACTIONS = {
    "chop": PeriodicMotion(1.7, lambda t: (0, 15 * _warp_sine(t), 5 * _warp_sine(t))),
    "grate": PeriodicMotion(1.7, lambda t: (6 * sin(t), 14 * sin(t), 0)),
    "slice": PeriodicMotion(1.4, lambda t: (19 * sin(t), 2 * sin(t), 0)),
    "peel": PeriodicMotion(1.3, lambda t: (17 * _warp_sine(t), 3 * cos(t), 3 * sin(t))),
    "stir": PeriodicMotion(1.4, lambda t: (15 * cos(t), 12 * sin(t), 0)),
    "whisk": PeriodicMotion(1.9, lambda t: (13 * cos(t), 8 * sin(t), 4 * cos(t))),
}
WORKSHOP_ACTIONS = {
    "hammer": PeriodicMotion(
        1.5, lambda t: (3 * _warp_sine(t), 12 * _warp_sine(t), 9 * _warp_sine(t))
    ),
    "file": PeriodicMotion(1.5, lambda t: (12 * _warp_sine(t), 9 * _warp_sine(t), 0)),
    "saw": PeriodicMotion(1.5, lambda t: (16 * sin(t), 7 * sin(t), 0)),
    "polish": PeriodicMotion(1.7, lambda t: (14 * cos(t), 4 * sin(t) + 6 * cos(t), 0)),
}
REST, WAVE = "rest", "wave"
ACTIONS = (
    KITCHEN_ACTIONS
    | WORKSHOP_ACTIONS
    | {WAVE: PeriodicMotion(1.6, lambda t: (4 * sin(t), 0, 22 * sin(t)))}
)


def compute_pose(action: str, seconds: float, perturbation: FloatArray) -> FloatArray:
    """Return the pose of `action` at `seconds`, shape (3,).

    `perturbation`, shape (3, 2), holds the weights of the phase's sine and cosine that are added to
    each coordinate of the pose.
    """
    if action == REST:
        return np.zeros(3)
    phase = tau * ACTIONS[action].strokes_per_second * seconds
    return ACTIONS[action].pose(phase) + perturbation @ (sin(phase), cos(phase))
