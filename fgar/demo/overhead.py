"""An overhead view of a small insect, which performs actions at any position and heading."""

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray, Image
from fgar.core.track import apply_gaussian_filter
from fgar.demo.drawing import draw_floor
from fgar.demo.scene import FRAME_RATE, HEIGHT, WIDTH, Script

ACTIONS = WALK, REST, GROOM, KICK, WING_OUT, CURL = (
    *("walk", "rest", "groom", "kick", "wing out", "curl"),
)
"""Grooming and kicking move only limbs. "wing out" and "curl" are postures, to either side."""
_SUBPIXEL_BITS = 4
_BLEND_SIGMA_SECONDS = 0.06  # of the Gaussian cross-fade between actions


class Insect:
    """An animated insect that performs a script.

    Body parts are positioned in body lengths, as complex numbers whose real axis points forward.

    Attributes:
        length: The body length in pixels.
        poses: The x, y and heading in radians at each frame, shape (n_frames, 3).
    """

    def __init__(self, seed: int, script: Script) -> None:
        rng = np.random.default_rng([4, seed])
        self.length = rng.uniform(27, 33)
        self._floor, self._grey_level = draw_floor(WIDTH, HEIGHT, rng), int(rng.integers(25, 60))
        frame_counts = [round(seconds * FRAME_RATE) for _, seconds in script]
        actions = np.repeat([action for action, _ in script], frame_counts)
        self._action_weights = {
            name: apply_gaussian_filter(1.0 * (actions == name), _BLEND_SIGMA_SECONDS * FRAME_RATE)
            for name in ACTIONS
        }
        self._sides = apply_gaussian_filter(
            np.repeat(rng.choice([-1.0, 1.0], len(script)), frame_counts), 1.0
        )
        self.poses = simulate_random_walk(
            self._action_weights[WALK] * rng.uniform(1.0, 1.6) * self.length, rng
        )

    def render_frames(self) -> Iterator[tuple[float, Image]]:
        """Yield the time in seconds and the image of each frame."""
        for index in range(len(self.poses)):
            yield index / FRAME_RATE, self.render_frame(index)

    def render_frame(self, index: int) -> Image:
        image, (x, y, heading) = self._floor.copy(), self.poses[index]
        body_to_image = self.length * np.exp(1j * heading)

        def draw_ellipse(start: complex, end: complex, width: float, grey_level: int) -> None:
            """Draw an ellipse from `start` to `end`, with `width` as its axis ratio."""
            angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
            outline = (end - start) * (1 + np.cos(angles) + 1j * width * np.sin(angles)) / 2 + start
            points = (complex(x, y) + body_to_image * outline) * 2**_SUBPIXEL_BITS
            vertices = np.column_stack([points.real, points.imag]).round().astype(np.int32)
            cv2.fillConvexPoly(image, vertices, (grey_level,) * 3, cv2.LINE_AA, _SUBPIXEL_BITS)

        weights = {name: series[index] for name, series in self._action_weights.items()}
        phase, side = 2 * np.pi * index / FRAME_RATE, self._sides[index]
        for flank in (-1, 1):
            for leg_pair, (hip, angle) in enumerate([(0.2, 0.7), (0.1, 1.6), (0.0, 2.3)]):
                angle += 0.35 * weights[WALK] * np.sin(4 * phase + np.pi * (leg_pair + (flank > 0)))
                angle += (
                    (leg_pair == 0) * weights[GROOM] * (0.3 * np.sin(3.5 * phase + flank) - 0.3)
                )
                angle += (leg_pair == 2) * weights[KICK] * 0.35 * np.sin(3 * phase)
                draw_ellipse(
                    hip, hip + 0.5 * np.exp(1j * flank * angle), 0.03, self._grey_level + 30
                )
            wing_angle = 0.2 + 1.1 * weights[WING_OUT] * max(flank * side, 0)
            draw_ellipse(
                0.1, 0.1 - 0.7 * np.exp(-1j * flank * wing_angle), 0.3, self._grey_level + 85
            )
        draw_ellipse(
            0.05, 0.05 - 0.55 * np.exp(0.7j * side * weights[CURL]), 0.55, self._grey_level
        )
        draw_ellipse(-0.05, 0.35, 0.75, self._grey_level + 12)
        draw_ellipse(0.33, 0.5, 1.4, self._grey_level)
        cv2.putText(image, "synthetic", (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
        return image


def simulate_random_walk(
    speeds: FloatArray, rng: np.random.Generator, margin: float = 50.0
) -> FloatArray:
    """Return the x, y and heading along a smooth random path, shape (n_frames, 3).

    `speeds` is in pixels per second, shape (n_frames,). The path turns toward the centre when it
    approaches `margin` pixels from the frame's edges.
    """
    centre, radii = complex(WIDTH, HEIGHT) / 2, np.array([WIDTH, HEIGHT]) / 2 - margin
    position, heading = centre + complex(*radii * rng.uniform(-0.7, 0.7, 2)), rng.uniform(-3, 3)
    curvatures, poses = 0.12 * apply_gaussian_filter(rng.standard_normal(len(speeds)), 8.0), []
    for distance, curvature in zip(speeds / FRAME_RATE, curvatures, strict=True):
        inward = centre - position
        if np.hypot(*(inward.real, inward.imag) / radii) > 0.8:
            curvature = 0.04 * np.angle(inward / np.exp(1j * heading))
        heading += distance * curvature
        position += distance * np.exp(1j * heading)
        poses.append((position.real, position.imag, heading))
    return cast(FloatArray, np.array(poses))


def generate_insect_script(seed: int, round_count: int = 2) -> Script:
    """Return `round_count` permutations of the stationary actions, each action after a walk."""
    rng = np.random.default_rng([5, seed])
    stationary_actions = (
        action for _ in range(round_count) for action in rng.permutation(ACTIONS[1:])
    )
    return [
        (str(action), int(rng.integers(7, 14)) / 5)
        for stationary_action in stationary_actions
        for action in (WALK, stationary_action)
    ]
