"""Resample video of any constant or variable frame rate to a fixed number of steps per second."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from fgar.core.arrays import Image
from fgar.video.decoding import Frame
from fgar.video.repeats import LazyFrame, drop_repeats

# A frame that is early by this fraction of a step still completes it, so jitter drops no frame.
_TOLERANCE_STEPS = 0.25
MAX_REPEAT_SEARCH_RATE = 65  # frames per second


@dataclass(frozen=True)
class FramePair:
    """The interval from the previous retained frame to the frame `index` of the video."""

    index: int
    times: list[float]
    """The end time of each step in the interval."""
    flow_fraction: float
    """The fraction of the optical flow between the two frames that each step covers."""


def iter_frame_pairs(
    first_frame: Frame,
    later_frames: Iterable[Frame],
    convert_frame: Callable[[Frame], Image],
    step_rate: float | None,
    repeat_fraction: float,
) -> Iterator[tuple[FramePair, Image]]:
    """Yield each pair of consecutive retained frames, and the image of its second frame.

    Frames of a faster video are dropped. A frame interval of a slower video is split into several
    steps that divide its flow, since a repeated frame would appear as a stop.

    Args:
        first_frame: The first frame of the first pair.
        later_frames: The frames after `first_frame`.
        convert_frame: Computes the image of a frame.
        step_rate: Steps per second, or None for one step per frame.
        repeat_fraction: The `max_fraction` of `drop_repeats`, or 0 to keep repeated frames.
    """
    if repeat_fraction and step_rate:
        later_frames = (
            frame
            for frame in later_frames
            if frame.is_first_in_period(1 / max(MAX_REPEAT_SEARCH_RATE, 2 * step_rate))
        )
    frames: Iterable[LazyFrame] = (LazyFrame(frame, convert_frame) for frame in later_frames)
    if repeat_fraction:
        frames = drop_repeats(LazyFrame(first_frame, convert_frame), frames, repeat_fraction)
    previous_time = first_frame.time
    previous_step = count_steps_until(first_frame.time, step_rate or 0.0)
    for frame in frames:
        if step_rate is None:
            yield FramePair(frame.index, [frame.time], 1.0), frame.image
        elif (last_step := count_steps_until(frame.time, step_rate)) > previous_step:
            times = [step / step_rate for step in range(previous_step + 1, last_step + 1)]
            yield (
                FramePair(frame.index, times, 1 / (step_rate * (frame.time - previous_time))),
                frame.image,
            )
            previous_time, previous_step = frame.time, last_step


def count_steps_until(time: float, step_rate: float) -> int:
    """Return the number of steps completed at `time` seconds."""
    return math.floor(time * step_rate + _TOLERANCE_STEPS)
