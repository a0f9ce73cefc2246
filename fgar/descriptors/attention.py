"""Locate the action from the trajectories nearby in time. Lengths are in source pixels."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, cast

import cv2
import numpy as np

from fgar.cache.records import Batch, BatchWindow, compute_midpoints
from fgar.core.arrays import FloatArray, Image
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.protocol import Descriptor, Pooling
from fgar.descriptors.trajectories.descriptor import TRAJECTORIES
from fgar.descriptors.trajectories.tracking import TRAJECTORY_STEPS
from fgar.video.decoding import Frame

MIN_TRAJECTORIES = 10
_weighted_quantile = partial(np.quantile, method="inverted_cdf")


@dataclass(frozen=True)
class Square:
    x: float  # of the centre
    y: float
    side: float

    def compute_cell_centres(self, cells_per_side: int) -> FloatArray:
        """Return the centres of the square's equal cells in row order, shape (n_cells, 2)."""
        offsets = (np.arange(cells_per_side) + 0.5) / cells_per_side - 0.5
        cells = np.stack(np.meshgrid(offsets, offsets), -1).reshape(-1, 2)
        return (self.x, self.y) + self.side * cells

    def crop_frame(self, frame: Frame, side: int) -> Image:
        """Return the square's RGB pixels, shape (side, side, 3)."""
        source = np.array([frame.info.width, frame.info.height])
        size = np.ceil(source * min(1.0, side / self.side)).astype(int)
        zooms = self.side / side * size / source
        corner = (np.array([self.x, self.y]) - self.side / 2) * size / source + zooms / 2 - 0.5
        pixels = frame.to_image(int(size[0]), int(size[1]), "rgb24")
        matrix = np.column_stack([np.diag(zooms), corner])
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        image = cv2.warpAffine(pixels, matrix, (side, side), flags=flags, borderMode=border)
        return cast(Image, image)


@dataclass(frozen=True)
class Attention:
    radius_seconds: float = 1.0
    """The radius in seconds within which trajectories are used."""
    std_seconds: float = 0.25
    """The standard deviation in seconds of the trajectories' Gaussian weights in time."""
    margin: float = 1.6
    """The square's side, relative to the height of the moving region."""
    min_side: float = 0.3
    """The minimum side, as a fraction of the view's height."""
    blur: float = 0.05
    """The standard deviation of a trajectory's weight in space, as a fraction of the side."""

    def find_square(self, trajectories: BatchWindow, time: float, corners: FloatArray) -> Square:
        """Return the square around the motion at `time`, within the view's two `corners`."""
        times = time + np.array([-0.8, 0, 0.8]) * self.std_seconds
        squares = [
            self._find_square_at(trajectories, sample_time, corners) for sample_time in times
        ]
        return Square(*np.average(squares, axis=0, weights=(1, 2, 1)).tolist())

    def compute_weights(
        self, trajectories: BatchWindow, time: float, square: Square, cells_per_side: int
    ) -> FloatArray:
        """Return each cell's fraction of the motion, (n_cells,), or a central prior if none."""
        points, extents, time_weights = self._read_nearby(trajectories, time)
        centres = square.compute_cell_centres(cells_per_side)
        squared_distances = ((points[:, None] - centres) ** 2).sum(axis=2) / (
            self.blur * square.side
        ) ** 2
        offsets = (centres - (square.x, square.y)) / square.side / (0.18, 0.25)
        centre_distances = (offsets**2).sum(axis=1)
        weights = (extents * time_weights) @ np.exp(-squared_distances / 2) + 1e-3 * np.exp(
            -centre_distances / 2
        )
        return weights / weights.sum()

    def _find_square_at(
        self, trajectories: BatchWindow, time: float, corners: FloatArray
    ) -> FloatArray:
        points, extents, time_weights = self._read_nearby(trajectories, time)
        size = corners[1] - corners[0]
        if len(points) < MIN_TRAJECTORIES:
            return np.array([*corners.mean(axis=0), size.min()])
        # Squared extents let an action outweigh the many small movements around it.
        top, bottom = _weighted_quantile(points[:, 1], (0.1, 0.9), weights=extents**2)
        (x,) = _weighted_quantile(points[:, 0], (0.5,), weights=extents**2 * time_weights)
        side = min(max(self.margin * (bottom - top), self.min_side * size[1]), size.min())
        centre = np.clip([x, (top + bottom) / 2], corners[0] + side / 2, corners[1] - side / 2)
        return np.array([*centre, side])

    def _read_nearby(
        self, trajectories: BatchWindow, time: float
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each nearby trajectory's position at `time`, its extent and its time weight."""
        tracks = trajectories.read_interval(time - self.radius_seconds, time + self.radius_seconds)
        ages = np.rint(
            TRAJECTORY_STEPS * (time - tracks["start"]) / (tracks["end"] - tracks["start"])
        )
        steps = ages.clip(0, TRAJECTORY_STEPS).astype(int)
        points = tracks["points"][np.arange(len(tracks)), steps]
        time_weights = np.exp(-(((compute_midpoints(tracks) - time) / self.std_seconds) ** 2) / 2)
        return points, tracks["extent"] + 1e-6, time_weights


class AttentionDescriptor(Descriptor):
    """A network's output for the square that follows the motion, weighted by position."""

    dependencies = (TRAJECTORIES,)
    pooling: ClassVar[Pooling] = "mean"
    describes_motion = False

    def get_cache_key(self, settings: ExtractionSettings) -> object:
        return tuple(vars(self).values())

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float:
        return 0.0

    def create_batch(
        self,
        span: tuple[float, float],
        values: FloatArray,
        weights: FloatArray,
        centres: FloatArray,
        corners: FloatArray,
    ) -> Batch:
        """Return one record for each of `centres`, with `weights` normalised to sum to 1.

        `centres`, shape (n_records, 2), and the view's two `corners` are in source pixels.
        """
        records = np.ones(len(centres), self.dtype)
        records["start"], records["end"] = span
        records["values"], records["weight"] = values, weights / weights.sum()
        records["points"] = centres[:, None]
        records["position"] = (centres - corners[0]) / (corners[1] - corners[0])
        return Batch(float(compute_midpoints(records)[0]), records)
