"""A square crop that follows a subject's track, sampled from the full-resolution frame."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray, Image
from fgar.core.observation import Arena
from fgar.core.track import Track
from fgar.video.conversion import PixelFormat
from fgar.video.decoding import Frame

SIDE_BODY_LENGTHS = 2.0
SIDE_RANGE_PIXELS = 64, 480
SMOOTHING_SECONDS = 0.08  # Without smoothing, tracker jitter would appear as motion.
OUTLINE_COLOUR = 255, 150, 0


@dataclass(frozen=True)
class TrackedCrop:
    """A crop centred on `track`, and rotated so that the head points up if `is_head_up`.

    Cropped frames have the same interface as decoded frames, so descriptors need not handle tracks.
    """

    track: Track
    is_head_up: bool

    @property
    def side(self) -> int:
        """The side length in crop pixels, which are about the size of the video's pixels."""
        return int(np.clip(round(SIDE_BODY_LENGTHS * self.track.size), *SIDE_RANGE_PIXELS))

    @cached_property
    def digest(self) -> str:
        """A cache key that is equal for equal crops."""
        return f"{zlib.crc32(self._poses.tobytes())} {self.track.size} {self.is_head_up}"

    def crop_frame(self, frame: Frame) -> Frame:
        """Return the crop of `frame`.

        Its `info.arena` is always set, to the source region, so a model's crop is not reapplied.
        """
        arena = frame.info.arena or Arena(0, 0, frame.info.width, frame.info.height)
        info = replace(frame.info, width=self.side, height=self.side, arena=arena)
        return replace(frame, info=info, _image_source=_CropSource(self, frame), track=self.track)

    def to_arena(self, points: FloatArray, times: FloatArray, arena: Arena | None) -> FloatArray:
        """Convert `points` at `times`, shape (..., 2) as x, y, from crop pixels to arena pixels."""
        x, y, heading = (np.interp(times, self.track.time, values) for values in self._poses)
        offsets = (
            (points - (self.side - 1) / 2)
            @ (1, 1j)
            * SIDE_BODY_LENGTHS
            * self.track.size
            / self.side
        )
        positions = x + 1j * y + offsets * (1j * np.exp(1j * heading) if self.is_head_up else 1)
        return np.stack([positions.real, positions.imag], axis=-1) - (arena[:2] if arena else 0)

    def draw_side_by_side(self, image: Image, frame: Frame) -> Image:
        """Return the RGB `image` of `frame` with the crop outlined, and the crop to its right."""
        height, width = image.shape[:2]
        side, corners = max(height, width // 6 * 2), np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        canvas, top = np.zeros((side, width + side, 3), np.uint8), (side - height) // 2
        canvas[top : top + height, :width] = image
        if self.track.is_found[self.track.find_frame_index(frame.time)]:
            outline = self.to_arena(self.side * corners, np.array(frame.time), frame.info.arena)
            vertices = (outline * width / frame.info.width + (0, top)).round().astype(np.int32)
            cv2.polylines(canvas, [vertices], True, OUTLINE_COLOUR, 1, cv2.LINE_AA)
            canvas[:, width:] = self.crop_frame(frame).to_image(side, side, "rgb24")
        return canvas

    @cached_property
    def _poses(self) -> FloatArray:
        """The smoothed x, y and heading in radians, shape (3, n_frames)."""
        return np.ascontiguousarray(self.track.smooth_poses(SMOOTHING_SECONDS).T)


@dataclass(frozen=True)
class _CropSource:
    """The `ImageSource` of one cropped frame. The warp is cached for each pixel format."""

    tracked_crop: TrackedCrop
    frame: Frame
    crops: dict[PixelFormat, Image] = field(default_factory=dict)

    def get_image(
        self, arena: Arena | None, width: int, height: int, pixel_format: PixelFormat
    ) -> Image:
        if pixel_format not in self.crops:
            self.crops[pixel_format] = self._warp_frame(pixel_format)
        interpolation = cv2.INTER_AREA if width < self.tracked_crop.side else cv2.INTER_LINEAR
        return cast(
            Image, cv2.resize(self.crops[pixel_format], (width, height), None, 0, 0, interpolation)
        )

    def _warp_frame(self, pixel_format: PixelFormat) -> Image:
        """Sample the crop. The arena's border is replicated, so adjacent arenas never appear."""
        frame, side = self.frame, self.tracked_crop.side
        basis = np.array([(0.0, 0), (1, 0), (0, 1)])
        origin, unit_x, unit_y = self.tracked_crop.to_arena(
            basis, np.array(frame.time), frame.info.arena
        )
        matrix = np.column_stack([unit_x - origin, unit_y - origin, origin])
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        arena_image = frame.to_image(frame.info.width, frame.info.height, pixel_format)
        return cast(Image, cv2.warpAffine(arena_image, matrix, (side, side), None, flags, border))
