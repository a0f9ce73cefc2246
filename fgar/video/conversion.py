"""Convert decoded frames to upright, deinterlaced 8-bit images."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from fgar.core.arrays import Image
from fgar.core.errors import VideoError

MAX_SIDE_PIXELS = 8192
# Stops a decoder before it allocates a frame far above the limit. A frame just above the limit
# reaches `check_frame_size`, whose error gives the size.
DECODER_OPTIONS: dict[str, Any] = {"max_pixels": str(2 * MAX_SIDE_PIXELS**2)}

PixelFormat = Literal["gray", "rgb24"]


@dataclass(frozen=True)
class Orientation:
    """The display rotation and mirroring: an optional transpose, then a step of ±1 per axis."""

    is_transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def from_frame(cls, frame: av.VideoFrame) -> Orientation:
        side_data = frame.side_data.get("DISPLAYMATRIX")
        if side_data is None:
            return cls()
        # A stored (x, y) is displayed at (x, y) @ matrix. An angle cannot express mirroring.
        matrix = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].astype(float)
        column_step, row_step = np.where(matrix.sum(axis=0) < 0, -1, 1).tolist()
        return cls(bool(abs(matrix[0, 1]) > abs(matrix[0, 0])), row_step, column_step)

    def transform_size(self, width: int, height: int) -> tuple[int, int]:
        """Convert a stored size to the displayed size, or the reverse."""
        return (height, width) if self.is_transposed else (width, height)


class FrameConverter:
    """Converts the frames of one video, and reuses the scalers' tables between frames."""

    def __init__(self, path: Path, orientation: Orientation, bit_depth: int | None) -> None:
        self._path, self._orientation, self._bit_depth = path, orientation, bit_depth
        self._scalers: defaultdict[object, VideoReformatter] = defaultdict(VideoReformatter)

    def convert_frame(
        self, frame: av.VideoFrame, width: int, height: int, pixel_format: PixelFormat
    ) -> Image:
        """Return `frame` as an upright image of `width` by `height` pixels."""
        width, height = self._orientation.transform_size(width, height)
        try:
            if self._bit_depth not in (None, 16) and is_16_bit(frame):
                frame = self._reduce_bit_depth(frame)
            if frame.interlaced_frame:
                frame = self._drop_second_field(frame, pixel_format)
            image = (
                self._scalers[frame.width, frame.height, width, height, pixel_format]
                .reformat(frame, width, height, pixel_format, interpolation="AREA", threads=1)
                .to_ndarray()
            )
        except av.FFmpegError as error:
            raise VideoError(
                f"{self._path} has frames that cannot be converted ({frame.format.name}, "
                f"{frame.width}×{frame.height}): {error.strerror}. Re-encode it as H.264."
            ) from error
        if self._orientation.is_transposed:
            image = image.swapaxes(0, 1)
        upright_image = image[:: self._orientation.row_step, :: self._orientation.column_step]
        return cast(Image, np.ascontiguousarray(upright_image))

    def _drop_second_field(self, frame: av.VideoFrame, pixel_format: PixelFormat) -> av.VideoFrame:
        """Deinterlace. The odd rows are captured at another time and would cause combing."""
        converted = self._scalers[pixel_format].reformat(frame, format=pixel_format, threads=1)
        return av.VideoFrame.from_ndarray(converted.to_ndarray()[::2].copy(), pixel_format)

    def _reduce_bit_depth(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Scale the low `bit_depth` bits of a 16-bit frame to 8 bits."""
        values = (to_uint16_array(frame) >> (cast(int, self._bit_depth) - 8)).clip(max=255)
        pixel_format = "gray" if values.ndim == 2 else "rgb24"
        return av.VideoFrame.from_ndarray(values.astype(np.uint8), pixel_format)


def is_16_bit(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith(("gray16", "rgb48", "bgr48", "gbrp16", "rgba64"))


def to_uint16_array(frame: av.VideoFrame) -> NDArray[np.uint16]:
    pixel_format = "gray16le" if frame.format.name.startswith("gray") else "rgb48le"
    return cast(NDArray[np.uint16], frame.reformat(format=pixel_format, threads=1).to_ndarray())


def check_frame_size(path: Path, width: int, height: int) -> None:
    """Raise a `VideoError` if a side exceeds `MAX_SIDE_PIXELS`."""
    if max(width, height) > MAX_SIDE_PIXELS:
        raise VideoError(
            f"{path} has frames of {width}×{height}, and the limit is {MAX_SIDE_PIXELS} pixels per "
            "side. Scale it down."
        )
