"""Cut a video into the windows of 16 frames that the network takes."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from fgar.core.arrays import Image
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.cnn3d.parts import FRAME_RATE, WINDOW_FRAMES
from fgar.video.decoding import Frame
from fgar.video.info import VideoInfo
from fgar.video.resampling import iter_frame_pairs
from fgar.video.view import View


def iterate_windows(
    frames: Iterator[Frame], settings: ExtractionSettings, side: int
) -> Iterator[tuple[float, float, Image]]:
    """Yield each window's start, end and frames, shape (WINDOW_FRAMES, side, side, 3).

    A remainder of at least half a window gets a last window that overlaps the previous one.
    """
    recent: deque[Image] = deque(maxlen=WINDOW_FRAMES)
    count = 0
    for count, image in enumerate(_resample_frames(frames, settings, side), 1):
        recent.append(image)
        if count % WINDOW_FRAMES == 0:
            yield (count - WINDOW_FRAMES) / FRAME_RATE, count / FRAME_RATE, np.stack(recent)
    if count < WINDOW_FRAMES or count % WINDOW_FRAMES >= WINDOW_FRAMES // 2:
        resampled = np.stack(recent)[np.arange(WINDOW_FRAMES) * len(recent) // WINDOW_FRAMES]
        yield (count - len(recent)) / FRAME_RATE, count / FRAME_RATE, resampled


def create_square_resizer(
    video: VideoInfo, settings: ExtractionSettings, side: int
) -> Callable[[Frame], Image]:
    """Return a function that resizes a frame's crop to shape (side, side, 3)."""
    view = View.from_video(video, replace(settings, size=side))

    def resize_frame(frame: Frame) -> Image:
        pixels = view.extract_image(frame, "rgb24")
        return cast(Image, cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA))

    return resize_frame


def _resample_frames(
    frames: Iterator[Frame], settings: ExtractionSettings, side: int
) -> Iterator[Image]:
    """Yield square frames at the network's rate, cross-fading the frames of slower video."""
    first = next(frames)
    resize_frame = create_square_resizer(first.info, settings, side)
    yield (previous := resize_frame(first))
    for pair, current in iter_frame_pairs(
        first, frames, resize_frame, FRAME_RATE, settings.repeat_share
    ):
        for fraction in np.arange(1, len(pair.times) + 1) / len(pair.times):
            yield cast(Image, cv2.addWeighted(previous, 1 - fraction, current, fraction, 0))
        previous = current
