"""Downscaled frames of any video, for display in a browser."""

from collections.abc import Iterator
from contextlib import closing

from fgar.core.arrays import Image
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.video.decoding import Frame, decode_video
from fgar.video.info import VideoInfo
from fgar.video.tracked_crop import TrackedCrop

MAX_PREVIEW_SECONDS = 20.0
MAX_PREVIEW_FRAME_RATE = 30.0


def compute_preview_size(info: VideoInfo, height: int) -> tuple[int, int]:
    """Return the size that fits in 3 · `height` by `height`, with the even sides H.264 requires."""
    scale = min(height / info.height, 3 * height / info.width)
    return max(2, round(info.width * scale / 2) * 2), max(2, round(info.height * scale / 2) * 2)


def render_preview_image(frame: Frame, height: int, tracked_crop: TrackedCrop | None) -> Image:
    """Return `frame` as a downscaled RGB image, with any `tracked_crop` to its right."""
    image = frame.to_image(*compute_preview_size(frame.info, height), "rgb24")
    return tracked_crop.draw_side_by_side(image, frame) if tracked_crop else image


def iter_preview_frames(
    observation: Observation,
    start: float,
    end: float,
    height: int,
    tracked_crop: TrackedCrop | None = None,
) -> Iterator[tuple[float, Image]]:
    """Yield (time, RGB image) for at least one frame, and for at most `MAX_PREVIEW_SECONDS`."""
    last_time = None
    with closing(decode_video(observation, start)) as frames:
        for frame in frames:
            if last_time is not None and frame.time >= min(end, start + MAX_PREVIEW_SECONDS):
                break
            if last_time is None or frame.time - last_time >= 0.9 / MAX_PREVIEW_FRAME_RATE:
                last_time = frame.time
                yield last_time, render_preview_image(frame, height, tracked_crop)
    if last_time is None:
        raise VideoError(f"{observation} has no frame at {start:g} s.")


def read_still_frame(observation: Observation, time: float, height: int) -> tuple[float, Image]:
    """Return the time and the RGB image of the first frame at or after `time`."""
    return next(iter_preview_frames(observation, time, time, height))
