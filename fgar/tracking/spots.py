"""Detect a stationary subject, which background subtraction would treat as background."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray
from fgar.tracking.body_length import LENGTH_PER_SIGMA

MAX_LENGTH_FRACTION = 0.35  # of the square root of the image's area
MIN_STRENGTH_RATIO = 1.5  # between the strongest spot and the second strongest
RADIUS_LENGTHS = 2.0  # The spot may be only one end of a slender body.


@dataclass(frozen=True)
class Spot:
    """A scale-space blob, in pixels. `sign` is 1 for a light spot and −1 for a dark spot."""

    x: int
    y: int
    length: float
    sign: int

    def inpaint_image(self, image: FloatArray) -> FloatArray:
        """Return `image` with the spot removed, by a morphological opening or closing."""
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(self.length) | 1,) * 2)
        filled = self.sign * cv2.morphologyEx(self.sign * image, cv2.MORPH_OPEN, disc)
        mask = cv2.circle(
            np.zeros(image.shape), (self.x, self.y), round(RADIUS_LENGTHS * self.length), 1, -1
        )
        return cast(FloatArray, np.where(mask, filled, image))


def find_dominant_spot(image: FloatArray) -> Spot | None:
    """Return the spot that exceeds all others of its sign by `MIN_STRENGTH_RATIO`, if there is one.

    The strength is the square root of the determinant of the Hessian, maximised over scales. Edges
    and lines curve in only one direction, so their strength is near 0.
    """
    max_length = min(MAX_LENGTH_FRACTION * image.size**0.5, 0.7 * min(image.shape))
    sigmas = 2 ** np.arange(1, np.log2(max_length / LENGTH_PER_SIGMA), 1 / 3)
    if not len(sigmas):
        return None
    means, radii = np.array([_compute_curvatures(image, sigma) for sigma in sigmas]).swapaxes(0, 1)
    best_spot, best_margin = None, 0.0
    for sign in (1, -1):
        strengths = np.sqrt((means**2 - radii**2).clip(0)) * (sign * means < 0)
        scale_index, y, x = map(int, np.unravel_index(strengths.argmax(), strengths.shape))
        length = float(LENGTH_PER_SIGMA * sigmas[scale_index])
        outside = cv2.circle(strengths.max(axis=0), (x, y), round(RADIUS_LENGTHS * length), 0, -1)
        if (margin := strengths.max() - MIN_STRENGTH_RATIO * max(outside.max(), 1.0)) > best_margin:
            best_spot, best_margin = Spot(x, y, length, sign), margin
    return best_spot


def _compute_curvatures(image: FloatArray, sigma: float) -> tuple[FloatArray, FloatArray]:
    """Return the mean and the half-difference of the scale-normalised Hessian's eigenvalues."""
    blurred = cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)
    xx, xy, yy = (
        cv2.Sobel(blurred, -1, dx, 2 - dx, scale=sigma**2 / 4, borderType=cv2.BORDER_REPLICATE)
        for dx in (2, 1, 0)
    )
    means, margin = np.zeros_like(image), round(sigma)
    interior = np.s_[margin:-margin, margin:-margin]  # A shape cut by the border is unknown.
    means[interior] = (xx + yy)[interior] / 2
    return means, np.hypot((xx - yy) / 2, xy)
