"""Split a video into short chunks for the browser's player, keeping every frame and its time."""

from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile

from fgar.core.arrays import Image
from fgar.core.observation import Observation
from fgar.video.decoding import decode_video
from fgar.video.info import VideoInfo
from fgar.video.previews import render_preview_image
from fgar.video.tracked_crop import TrackedCrop

FRAMES_PER_CHUNK = 100
MAX_HEIGHT_PIXELS = 480


def compute_chunk_seconds(info: VideoInfo) -> float:
    """Return the duration of one chunk."""
    return FRAMES_PER_CHUNK / info.frame_rate


def iter_chunk_frames(
    observation: Observation,
    info: VideoInfo,
    chunk_index: int,
    tracked_crop: TrackedCrop | None = None,
) -> Iterator[tuple[float, Image]]:
    """Yield the time and the RGB preview image of each frame in chunk `chunk_index`.

    A chunk is empty if a variable-rate video holds one frame throughout it.
    """
    # Boundaries lie midway between frames, so rounding cannot move a frame to the next chunk.
    start, end = (
        (index * FRAMES_PER_CHUNK - 0.5) / info.frame_rate
        for index in (chunk_index, chunk_index + 1)
    )
    height = min(MAX_HEIGHT_PIXELS, max(info.height, info.width // 3))
    with closing(decode_video(observation, max(start, 0.0))) as frames:
        for frame in takewhile(lambda frame: frame.time < end, frames):
            yield frame.time, render_preview_image(frame, height, tracked_crop)
