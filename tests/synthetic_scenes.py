"""Small videos of a shape that moves across a coloured background."""

import zlib
from itertools import product

import cv2
import numpy as np

from fgar.video.writing import write_video

WALLS = [
    (200, 40, 40),
    (40, 180, 60),
    (50, 60, 210),
    (220, 200, 60),
    (150, 60, 190),
    (60, 200, 210),
]


def write_moving_object_video(path, wall, shape="ball", direction=0.0, seed=0):
    rng = np.random.default_rng([seed, zlib.crc32(path.name.encode())])
    noise = cv2.GaussianBlur(rng.normal(0, 40, (120, 160)), (0, 0), 2)[..., None]
    background = np.uint8((np.array(wall) + noise).clip(0, 255))
    midpoint = rng.uniform((70, 50), (90, 70))
    heading = np.array([np.cos(direction), np.sin(direction)])

    def render_frame(index):
        image = background.copy()
        x, y = np.rint(midpoint + 1.5 * (index - 10) * heading).astype(int).tolist()
        cv2.circle(image, (x, y), 22, (240, 240, 240), -1, cv2.LINE_AA)
        cv2.putText(
            image, {"ball": "O", "cross": "X"}[shape], (x - 12, y + 12), 0, 1.2, (0, 0, 0), 3
        )
        return image

    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, ((index / 25, render_frame(index)) for index in range(21)), 25)
    return path


def write_class_directories(directory, wall_indices, repetition_count=2):
    """Write the classes "right" and "down". `wall_indices` maps each to indices into `WALLS`."""
    for label, direction in ("right", 0), ("down", np.pi / 2):
        for wall, repetition in product(wall_indices[label], range(repetition_count)):
            write_moving_object_video(
                directory / label / f"p{repetition}_{label}{wall}.mp4",
                WALLS[wall],
                direction=direction,
            )
    return directory
