"""An animated hand that performs a script of actions, filmed by a slightly shaking camera."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray, Image
from fgar.demo.actions import compute_pose
from fgar.demo.drawing import WRIST_POSITION, draw_hand_sprite, draw_worktop

WIDTH, HEIGHT, FRAME_RATE = 320, 240, 25
_MARGIN_PIXELS = 12  # of worktop outside the frame, for the camera shake
# Large enough that a few videos resemble another action.
_PERTURBATION_SCALES = np.array([[1.7], [1.7], [1.3]])
_BLEND_SECONDS = 0.3  # the cross-fade between consecutive actions

Script = Sequence[tuple[str, float]]
"""A sequence of (action, duration in seconds)."""


class HandScene:
    """A hand with a tool above a worktop.

    Args:
        performer: Seeds the tempo, size, slant, appearance and camera shake.
        video_seed: Seeds the variation between one performer's videos.
        script: The hand's actions.
        steady: Whether to disable the camera shake.
        secondary_script: The simultaneous actions of a second hand, if any.
    """

    def __init__(
        self,
        performer: int,
        video_seed: int,
        script: Script,
        steady: bool = False,
        secondary_script: Script = (),
    ) -> None:
        performer_rng = np.random.default_rng([1, performer])
        video_rng = np.random.default_rng([2, video_seed])
        self._script = script
        self._end_times = list(accumulate(seconds for _, seconds in script))
        self._tempo = performer_rng.uniform(0.8, 1.25) * video_rng.uniform(0.9, 1.1)
        self._size = performer_rng.uniform(0.8, 1.15)
        self._slant = performer_rng.uniform(-10, 10) + video_rng.uniform(-8, 8)
        self._shake = performer_rng.uniform(0.2, 1.6) * (not steady)
        self._amplitude = self._size * video_rng.uniform(0.8, 1.2)
        self._perturbation = (
            performer_rng.normal(size=(3, 2)) + video_rng.normal(size=(3, 2))
        ) * _PERTURBATION_SCALES
        self._origin = np.array([0.6 * WIDTH, 0.5 * HEIGHT]) + video_rng.uniform(-22, 22, 2)
        self._time_offset = video_rng.uniform(0, 10)
        self._noise_frequencies = video_rng.uniform(1.5, 7, (5, 3))
        self._noise_phases = video_rng.uniform(0, 2 * np.pi, (5, 3))
        self._worktop = draw_worktop(
            WIDTH + 2 * _MARGIN_PIXELS, HEIGHT + 2 * _MARGIN_PIXELS, performer_rng
        )
        self._sprite = draw_hand_sprite(performer_rng, video_rng)
        self._second_hand = (
            HandScene(performer + 100, video_seed, secondary_script, steady=True)
            if secondary_script
            else None
        )
        if self._second_hand:
            self._second_hand._origin = np.array([0.68 * WIDTH, 0.62 * HEIGHT])

    def render_frames(self) -> Iterator[tuple[float, Image]]:
        """Yield the time in seconds and the image of each frame."""
        for index in range(round(self._end_times[-1] * FRAME_RATE)):
            yield index / FRAME_RATE, self.render_frame(index / FRAME_RATE)

    def render_hand(self, time: float) -> Image:
        """Render only the hand and tool at `time` seconds: RGBA, shape (HEIGHT, WIDTH, 4)."""
        x, y, angle = self._compute_blended_pose(time)
        drift_x, drift_y, drift_angle, *shake = self._compute_noise(time)
        slant = np.radians(self._slant)
        rotation = np.array([[np.cos(slant), np.sin(slant)], [-np.sin(slant), np.cos(slant)]])
        offset = self._amplitude * rotation @ (x + 2.5 * drift_x, y + 2.5 * drift_y)
        transform = cv2.getRotationMatrix2D(
            WRIST_POSITION, self._slant + angle + 1.5 * drift_angle, self._size
        )
        transform[:, 2] += self._origin - WRIST_POSITION + offset - self._shake * np.array(shake)
        return cast(Image, cv2.warpAffine(self._sprite, transform, (WIDTH, HEIGHT)))

    def render_frame(self, time: float) -> Image:
        """Render the frame at `time` seconds: RGB, shape (HEIGHT, WIDTH, 3)."""
        centre = (
            np.array([WIDTH, HEIGHT]) / 2
            + _MARGIN_PIXELS
            + self._shake * self._compute_noise(time)[3:]
        )
        background = cv2.getRectSubPix(self._worktop, (WIDTH, HEIGHT), centre.tolist())
        image = _blend_sprite(background, self.render_hand(time))
        if self._second_hand:
            # The second hand is rotated by 180° and scaled down, so it enters from the top left.
            second_hand = cv2.resize(
                self._second_hand.render_hand(time)[::-1, ::-1], None, fx=0.6, fy=0.6
            )
            corner = np.s_[: len(second_hand), : second_hand.shape[1]]
            image[corner] = _blend_sprite(image[corner], second_hand)
        cv2.putText(image, "synthetic", (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
        return image

    def _compute_blended_pose(self, time: float) -> FloatArray:
        """Return the pose at `time`, shape (3,), cross-faded between consecutive actions."""
        local_time = self._time_offset + self._tempo * time
        pose = compute_pose(self._script[0][0], local_time, self._perturbation)
        for (action, _), start in zip(self._script[1:], self._end_times, strict=False):
            if (weight := min((time - start) / _BLEND_SECONDS + 0.5, 1)) > 0:
                pose += weight * (compute_pose(action, local_time, self._perturbation) - pose)
        return pose

    def _compute_noise(self, time: float) -> FloatArray:
        """Return five independent channels of smooth noise of about unit variance."""
        return cast(
            FloatArray, np.sin(self._noise_frequencies * time + self._noise_phases).sum(axis=1)
        )


def _blend_sprite(image: np.ndarray, sprite: np.ndarray) -> Image:
    opacity = sprite[..., 3] / np.float32(255)
    colours = cv2.cvtColor(sprite, cv2.COLOR_RGBA2RGB)
    return cast(Image, cv2.blendLinear(colours, image, opacity, 1 - opacity))


def compute_action_spans(script: Script) -> list[tuple[str, tuple[float, float]]]:
    """Return each action of `script` with its (start, end) in seconds."""
    boundaries = [
        round(time, 2) for time in accumulate((seconds for _, seconds in script), initial=0.0)
    ]
    return [(action, span) for (action, _), span in zip(script, pairwise(boundaries), strict=True)]
