"""The region of a frame that a model analyses, and the working resolution at which it does."""

import math
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray, Image
from fgar.core.crop import Crop
from fgar.core.errors import DataError, VideoError
from fgar.core.observation import Arena, Observation
from fgar.core.settings import ExtractionSettings
from fgar.video.conversion import PixelFormat
from fgar.video.decoding import Frame, probe_video
from fgar.video.info import VideoInfo

MIN_SIDE_PIXELS = 40  # in working pixels; a trajectory's patch needs 32


@dataclass(frozen=True)
class View:
    """A window in a resized frame. The pixels of the resized frame are working pixels.

    Attributes:
        source_size: The frame's width and height, in the video's pixels.
        resized_size: The frame's width and height, in working pixels.
        left, top, width, height: The window, in working pixels.
    """

    source_size: tuple[int, int]
    resized_size: tuple[int, int]
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def from_video(cls, info: VideoInfo, settings: ExtractionSettings) -> Self:
        """Return the view that the crop and the working size of `settings` give for this video."""
        left, top, right, bottom = 0.0, 0.0, 1.0, 1.0
        if crop := _resolve_crop(info, settings.crop):
            left, right = crop.x / crop.frame_width, (crop.x + crop.width) / crop.frame_width
            top, bottom = crop.y / crop.frame_height, (crop.y + crop.height) / crop.frame_height
        scale = _compute_scale((right - left) * info.width, (bottom - top) * info.height, settings)
        size = round(info.width * scale), round(info.height * scale)
        width, height = round((right - left) * size[0]), round((bottom - top) * size[1])
        x = min(round(left * size[0]), size[0] - width)
        y = min(round(top * size[1]), size[1] - height)
        return cls((info.width, info.height), size, x, y, width, height)

    def extract_image(self, frame: Frame, pixel_format: PixelFormat) -> Image:
        """Return the window's image, shape (height, width) or (height, width, 3)."""
        scale_x, scale_y = np.divide(self.resized_size, self.source_size)
        if scale_y > 1 and self.resized_size != (self.width, self.height):
            # Upscaling the full frame for a small crop would need far more memory.
            shift_x, shift_y = (scale_x - 1) / 2 - self.left, (scale_y - 1) / 2 - self.top
            matrix = np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y]])
            image, size = frame.to_image(*self.source_size, pixel_format), (self.width, self.height)
            return cast(Image, cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE))
        image = frame.to_image(*self.resized_size, pixel_format)
        window = image[self.top : self.top + self.height, self.left : self.left + self.width]
        return np.ascontiguousarray(window)

    @property
    def corners(self) -> FloatArray:
        """The top left and bottom right corners, in the video's pixels, shape (2, 2)."""
        return self.to_source(np.array([(0, 0), (self.width, self.height)], np.float32))

    def to_source(self, points: FloatArray) -> FloatArray:
        """Convert `points`, shape (..., 2) as x, y, from the window's pixels to the video's."""
        scale = np.divide(self.source_size, self.resized_size, dtype=np.float32)
        return (points + np.array([self.left, self.top], np.float32)) * scale


def describe_crop_mismatch(info: VideoInfo, crop: Crop) -> str | None:
    """Return how a model's `crop` is applied to a video of another aspect ratio, or else None."""
    if info.arena or _has_same_aspect_ratio(info, crop):
        return None
    prefix = f"the model's crop was defined for {crop.frame_width}×{crop.frame_height} pixels"
    if _resolve_crop(info, crop) is None:
        return f"{prefix}, and this video has the size of the crop, so the full frame is used"
    return (
        f"{prefix}, and is rescaled to this video's {info.width}×{info.height}, where it may miss "
        "the subject: give the correct crop in a table of observations"
    )


def apply_model_crop(observation: Observation, info: VideoInfo, crop: Crop | None) -> Observation:
    """Return `observation`, whose metadata is `info`, with a model's `crop` as its arena.

    An observation that is already cropped is returned unchanged.
    """
    if crop is None or _resolve_crop(info, crop) is None:
        return observation
    view = View.from_video(info, ExtractionSettings(size=None, crop=crop))
    return replace(observation, crop=Arena(view.left, view.top, view.width, view.height))


def _resolve_crop(info: VideoInfo, crop: Crop | None) -> Crop | None:
    """Return `crop`, or None if the video has an arena or was already cropped to that size."""
    if crop is None or info.arena:
        return None
    # Encoders round each side to an even number.
    has_crop_size = max(abs(info.width - crop.width), abs(info.height - crop.height)) <= 1
    return None if has_crop_size and not _has_same_aspect_ratio(info, crop) else crop


def _has_same_aspect_ratio(info: VideoInfo, crop: Crop) -> bool:
    aspect_ratios = info.width / info.height, crop.frame_width / crop.frame_height
    return math.isclose(*aspect_ratios, rel_tol=0.03)


def _compute_scale(width: float, height: float, settings: ExtractionSettings) -> float:
    """Return the factor that resizes a region to the working height `settings.size`.

    A region more elongated than `settings.most_aspect` gets the area of a region at that limit.
    """
    size, max_aspect, aspect = settings.size, settings.most_aspect, width / height
    if size is None or max_aspect is None or 1 / max_aspect <= aspect <= max_aspect:
        return size / height if size else 1.0
    area_scale = size * math.sqrt((max_aspect if aspect > 1 else 1 / max_aspect) / (width * height))
    return max(area_scale, min(size, MIN_SIDE_PIXELS) / min(width, height))


def find_modal_frame_size(videos: Iterable[Observation | Path]) -> tuple[int, int]:
    """Return the most frequent (width, height), to which a crop given in pixels refers."""
    size_counts: Counter[tuple[int, int]] = Counter()
    for video in videos:
        with suppress(VideoError):
            info = probe_video(video.video if isinstance(video, Observation) else video)
            size_counts[info.width, info.height] += 1
    if not size_counts:
        raise DataError("None of the videos can be read, so there is no frame to crop.")
    return max(size_counts, key=lambda size: (size_counts[size], size))
