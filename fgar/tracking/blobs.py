"""Foreground segmentation and blob measurement in a single image."""

from dataclasses import dataclass
from typing import Self, cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray, Image, IntArray

_LOG_OFFSET = 48  # grey levels; without it, the logarithm would amplify the noise in black
_LOG_TABLE = np.rint(255 * np.log1p(np.arange(256) / _LOG_OFFSET) / np.log1p(255 / _LOG_OFFSET))
_ILLUMINATION_CELLS_PER_SIDE = 6  # for a square image


@dataclass(frozen=True)
class Blob:
    """A connected foreground region, described by its image moments. Lengths are in pixels."""

    x: float
    y: float
    area: float
    length: float
    axis: float
    """The angle of the major axis in radians. It may point to the head or to the tail."""
    elongation: float
    """From 0 for a disc to 1 for a line."""
    skew: float
    """The skewness along the major axis: positive if the blob tapers in the direction of `axis`."""

    @classmethod
    def from_contour(cls, contour: IntArray, contrast: FloatArray, threshold: float) -> Self:
        """Measure the region in `contour`.

        Pixels are weighted by their `contrast` above `threshold`, so the moments vary smoothly.
        """
        left, top, width, height = cv2.boundingRect(contour)
        mask = np.zeros((height, width), np.uint8)
        cv2.drawContours(mask, [contour], 0, 1, cv2.FILLED, offset=(-left, -top))
        excess = contrast[top : top + height, left : left + width] - threshold
        moments = cv2.moments(mask * excess.clip(1e-3, threshold / 2).astype(float))
        mass = moments["m00"]
        xx, xy, yy = (moments[name] / mass for name in ("mu20", "mu11", "mu02"))
        trace, eigenvalue_gap = xx + yy + 1e-6, float(np.hypot(xx - yy, 2 * xy))
        axis, major_variance = float(np.arctan2(2 * xy, xx - yy) / 2), (trace + eigenvalue_gap) / 2
        cos, sin = np.cos(axis), np.sin(axis)
        mu3 = moments["mu30"] * cos**3 + moments["mu03"] * sin**3
        mu3 += 3 * cos * sin * (moments["mu21"] * cos + moments["mu12"] * sin)
        return cls(
            left + moments["m10"] / mass,
            top + moments["m01"] / mass,
            cv2.contourArea(contour),
            4 * major_variance**0.5 + 1,
            axis,
            eigenvalue_gap / trace,
            float(mu3 / mass / major_variance**1.5),
        )

    @property
    def centre_pixel(self) -> tuple[int, int]:
        return round(self.x), round(self.y)

    def compute_distance(self, other: Blob) -> float:
        return float(np.hypot(self.x - other.x, self.y - other.y))


def to_log_intensity(image: Image) -> FloatArray:
    """Map grey levels to a log scale from 0 to 255, so contrast is equal in shade and in light."""
    return cast(FloatArray, cv2.LUT(image, _LOG_TABLE.astype(np.float32)))


def subtract_background(background: FloatArray, image: FloatArray) -> FloatArray:
    """Return `image` − `background`, without the smooth component due to illumination change."""
    difference = cv2.blur(image - background, (3, 3))
    step = max(1, round(difference.size**0.5 / _ILLUMINATION_CELLS_PER_SIDE / 2))
    grid = np.ascontiguousarray(difference[step // 2 :: step, step // 2 :: step])
    illumination = cv2.medianBlur(cv2.copyMakeBorder(grid, 2, 2, 2, 2, cv2.BORDER_REFLECT_101), 5)
    return difference - cv2.resize(illumination[2:-2, 2:-2], difference.shape[::-1])


def find_contours(contrast: FloatArray, threshold: float) -> list[IntArray]:
    """Return the outer contours of the regions above `threshold`, by decreasing area."""
    mask = (contrast > threshold).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return sorted(cast(list[IntArray], contours), key=cv2.contourArea, reverse=True)
