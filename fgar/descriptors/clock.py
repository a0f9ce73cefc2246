"""The time steps of a video, on which clips and timelines are defined for all descriptors."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import cv2
import numpy as np

from fgar.cache.records import Batch
from fgar.core.arrays import FloatArray, Image
from fgar.core.errors import UnsuitableVideoError
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.protocol import Extractor
from fgar.video.decoding import Frame
from fgar.video.info import VideoInfo
from fgar.video.resampling import iter_frame_pairs
from fgar.video.view import View

WINDOW_STEPS = 15
"""The length of the sliding window whose midpoints are the clock's times."""
_BLANK_IMAGE = np.zeros((1, 1), np.uint8)


@dataclass(frozen=True)
class StepClock:
    times: FloatArray
    """The midpoint of each window of `WINDOW_STEPS` steps in seconds, shape (n_steps,)."""

    @property
    def step(self) -> float:
        """The seconds between consecutive steps."""
        return float(self.times[0] / (WINDOW_STEPS / 2))

    @property
    def duration(self) -> float:
        """The duration of the video files in seconds, to within one step."""
        return float(self.times[-1] + self.times[0] + self.step)


class ClockExtractor(Extractor):
    """One record for each window of `WINDOW_STEPS` steps, with its start and end in seconds."""

    file_suffix = "clock"
    dtype = np.dtype([("start", np.float64), ("end", np.float64)])

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float | None:
        return settings.frame_rate and (WINDOW_STEPS + 2) / settings.frame_rate

    def extract(self, frames: Iterator[Frame], settings: ExtractionSettings) -> Iterator[Batch]:
        first = next(frames)
        rate = compute_step_rate(first.info, settings)
        render: Callable[[Frame], Image] = partial(
            render_grey, view=View.from_video(first.info, settings), settings=settings
        )
        # At a fixed rate, repeated frames do not change the steps, so no pixels are needed.
        render = render if rate is None else lambda _: _BLANK_IMAGE
        times = deque([first.time], maxlen=WINDOW_STEPS + 1)
        for pair, _ in iter_frame_pairs(first, frames, render, rate, settings.repeat_share):
            for time in pair.times:
                times.append(time)
                if len(times) > WINDOW_STEPS:
                    yield Batch((times[0] + time) / 2, np.array([(times[0], time)], self.dtype))
        require_full_window(len(times), settings)


CLOCK = ClockExtractor()


def compute_step_rate(video: VideoInfo, settings: ExtractionSettings) -> float | None:
    """Return the steps per second, or None for one step per frame.

    The rate is raised for a video that would have fewer than `settings.least_steps` steps.
    """
    last_time = (video.duration or math.inf) - 1 / video.frame_rate
    rate, min_steps = settings.frame_rate, settings.least_steps
    if min_steps and 1e-4 < last_time < min_steps / (rate or video.frame_rate):
        return min_steps / last_time
    return rate


def require_full_window(time_count: int, settings: ExtractionSettings) -> None:
    """Raise an `UnsuitableVideoError` unless `time_count` step times span one window."""
    if time_count <= WINDOW_STEPS:
        rate = settings.frame_rate
        minimum = f"{WINDOW_STEPS / rate:.2g} s" if rate else f"{WINDOW_STEPS} steps"
        minimum = "two frames" if settings.least_steps else minimum
        raise UnsuitableVideoError(f"is too short: a trajectory requires {minimum} of video.")


def render_grey(frame: Frame, view: View, settings: ExtractionSettings) -> Image:
    """Return the greyscale image that optical flow and the detection of repeated frames use."""
    if settings.flow == "dis":
        return view.extract_image(frame, "gray")
    # Converting through RGB rounds as the reference extractor does, which reproduces its tracks.
    return cast(Image, cv2.cvtColor(view.extract_image(frame, "rgb24"), cv2.COLOR_RGB2GRAY))
