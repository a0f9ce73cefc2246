"""Drop the repeated frames with which a video was padded to a higher frame rate."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import cv2

from fgar.core.arrays import Image
from fgar.video.decoding import Frame

MAX_REPEAT_SECONDS = 0.35  # Covers original rates of 3 frames per second and above.


class LazyFrame:
    """A frame's index, time and image. Computing the image releases the large decoded frame."""

    def __init__(self, frame: Frame, convert_frame: Callable[[Frame], Image]) -> None:
        self.index, self.time = frame.index, frame.time
        self._image: Image | Callable[[], Image] = partial(convert_frame, frame)

    @property
    def image(self) -> Image:
        if callable(self._image):
            self._image = self._image()
        return self._image


def drop_repeats(
    first_frame: LazyFrame, later_frames: Iterable[LazyFrame], max_fraction: float
) -> Iterator[LazyFrame]:
    """Yield the `later_frames` that are not repeats.

    Compression makes a repeat differ slightly from its original. A run of frames counts as repeats
    if each frame difference (L2 norm) in it is below `max_fraction` of the differences just before
    and just after the run. Real motion does not stop and start so abruptly.
    """
    lookahead: deque[tuple[LazyFrame, float]] = deque()
    current, current_difference, newest = first_frame, math.inf, first_frame
    frames = iter(later_frames)
    while True:
        while newest.time - current.time < MAX_REPEAT_SECONDS and (frame := next(frames, None)):
            lookahead.append((frame, cv2.norm(frame.image, newest.image)))
            newest = frame
        if not lookahead:
            return
        differences = (difference for _, difference in lookahead)
        for _ in range(_count_repeats(current_difference, differences, max_fraction) + 1):
            current, current_difference = lookahead.popleft()
        yield current


def _count_repeats(
    previous_difference: float, differences: Iterable[float], max_fraction: float
) -> int:
    """Return the length of the longest run of repeats at the start of `differences`."""
    repeat_count, max_difference = 0, 0.0
    for run_length, difference in enumerate(differences):
        if max_difference < max_fraction * difference:
            repeat_count = run_length
        if (
            max_difference := max(max_difference, difference)
        ) >= max_fraction * previous_difference:
            break
    return repeat_count
