"""Procedural images for the demo: a worktop, an arena floor, and a hand that holds a tool."""

from typing import cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray, Image

SPRITE_SIZE = 360
WRIST_POSITION = (200, 170)  # in the sprite
_SKIN_COLOURS = [(241, 194, 167), (224, 172, 132), (190, 135, 98), (146, 96, 66), (106, 70, 50)]
_ANTIALIAS = cv2.LINE_AA


def draw_worktop(width: int, height: int, rng: np.random.Generator) -> Image:
    """Draw a textured surface with a board and some food, shape (height, width, 3)."""
    image = np.empty((height, width, 3), np.uint8)
    image[:] = rng.integers(110, 200) + rng.integers(-25, 25, 3)
    left, top = width // 5 + int(rng.integers(-15, 15)), height // 4 + int(rng.integers(-15, 15))
    board_colour = (np.array([205, 165, 115]) * rng.uniform(0.75, 1.15)).tolist()
    cv2.rectangle(
        image, (left, top), (left + width * 3 // 5, top + height * 3 // 5), board_colour, -1
    )
    for _ in range(7):
        centre = rng.integers((0, 0), (width, height)).tolist()
        radii, colour = rng.integers(8, 22, 2).tolist(), rng.integers(40, 230, 3).tolist()
        cv2.ellipse(image, centre, radii, rng.uniform(0, 180), 0, 360, colour, -1, _ANTIALIAS)
    return _add_shading(image, 9 * _generate_noise(width, height, (9.0, 1.2), rng))


def draw_floor(width: int, height: int, rng: np.random.Generator) -> Image:
    """Draw a pale, unevenly lit floor, shape (height, width, 3)."""
    image = np.empty((height, width, 3), np.uint8)
    image[:] = rng.integers(175, 215) + rng.integers(-10, 10, 3)
    illumination = 8 * _generate_noise(width, height, (40.0, 40.0), rng)
    return _add_shading(
        image, illumination + rng.uniform(1, 5) * _generate_noise(width, height, (1.5, 1.5), rng)
    )


def draw_hand_sprite(hand_rng: np.random.Generator, tool_rng: np.random.Generator) -> Image:
    """Draw an arm that holds a tool to its left: RGBA, shape (SPRITE_SIZE, SPRITE_SIZE, 4)."""
    image = np.zeros((SPRITE_SIZE, SPRITE_SIZE, 4), np.uint8)
    x, y = WRIST_POSITION
    skin = (*_SKIN_COLOURS[hand_rng.integers(len(_SKIN_COLOURS))], 255)
    crease = (*(0.72 * channel for channel in skin[:3]), 255)
    sleeve, steel = (*hand_rng.integers(40, 200, 3).tolist(), 255), (205, 210, 218, 255)
    tool_length, tool_width = int(tool_rng.integers(45, 70)), int(tool_rng.integers(6, 13))
    tool_centre = (x - 60 - tool_length // 2, y - 6)
    cv2.ellipse(
        image, tool_centre, (tool_length * 2 // 3, tool_width), 0, 0, 360, steel, -1, _ANTIALIAS
    )
    cv2.line(image, (x - 56, y - 8), (x + 4, y - 8), (52, 40, 36, 255), 10, _ANTIALIAS)
    cv2.line(image, (x, y + 8), (x + 60, y + 70), skin, 30, _ANTIALIAS)
    cv2.line(image, (x + 48, y + 58), (x + 170, y + 185), sleeve, 44, _ANTIALIAS)
    cv2.ellipse(image, (x - 12, y), (26, 20), 20, 0, 360, skin, -1, _ANTIALIAS)
    for finger_x in range(x - 34, x + 3, 11):
        for colour, thickness in (crease, 12), (skin, 9):
            cv2.line(
                image, (finger_x, y - 16), (finger_x + 3, y - 3), colour, thickness, _ANTIALIAS
            )
    image[..., :3] = _add_shading(
        image[..., :3], 8 * _generate_noise(SPRITE_SIZE, SPRITE_SIZE, (1.6, 1.6), hand_rng)
    )
    return image


def _generate_noise(
    width: int, height: int, sigmas: tuple[float, float], rng: np.random.Generator
) -> FloatArray:
    """Return blurred noise of unit variance, shape (height, width). `sigmas` is (x, y)."""
    noise = rng.standard_normal((height, width), np.float32)
    blurred = cv2.GaussianBlur(noise, (0, 0), sigmaX=sigmas[0], sigmaY=sigmas[1])
    return cast(FloatArray, blurred / blurred.std())


def _add_shading(image: Image, shading: FloatArray) -> Image:
    return np.clip(image + shading[..., None], 0, 255).astype(np.uint8)
