"""Detect motionless intervals, and the classes that contain them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray
from fgar.core.time_steps import find_runs
from fgar.descriptors.trajectories.tracking import TRAJECTORY_STEPS
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.clips import Clip

MIN_STILL_SECONDS = 1.0  # any action may contain a shorter pause
MAX_STRAY_TRAJECTORIES = 2  # within one trajectory length
MIN_STILL_FRACTION = 0.1  # of a class's time
MAX_STATIONARY_EXTENT = 0.1  # body lengths


def is_motionless(cached: CachedVideo, times: FloatArray) -> BoolArray:
    """Return whether each of `times` lies in an interval without trajectories."""
    steps = cached.trajectories.times
    return _find_motionless_steps(cached)[np.searchsorted(steps, times).clip(max=len(steps) - 1)]


def find_still_classes(clips: Sequence[Clip]) -> list[str]:
    """Return the classes, such as resting, motionless for `MIN_STILL_FRACTION` of their time."""
    cached = {clip.cached.identity: clip.cached for clip in clips}
    steps = {identity: _find_motionless_steps(video) for identity, video in cached.items()}
    masks_by_class = defaultdict(list)
    for clip in clips:
        is_still = steps[clip.cached.identity][clip.first : clip.stop]
        masks_by_class[clip.segment.label].append(is_still | clip.is_still | _is_stationary(clip))
    return sorted(
        name
        for name, is_still in masks_by_class.items()
        if np.concatenate(is_still).mean() >= MIN_STILL_FRACTION
    )


def _is_stationary(clip: Clip) -> bool:
    """Return whether the tracked subject stays within `MAX_STATIONARY_EXTENT` during `clip`.

    A tracked crop magnifies small motion, so bouts of rest may all have trajectories.
    """
    if clip.cached.tracked_crop is None:
        return False
    track = clip.cached.tracked_crop.track
    first, last = map(track.find_frame_index, clip.segment.span)
    extent = np.ptp(track.position[first : last + 1], axis=0)
    return bool(np.hypot(*extent) < MAX_STATIONARY_EXTENT * track.size)


def _find_motionless_steps(cached: CachedVideo) -> BoolArray:
    offsets = cached.trajectories.offsets
    steps, radius = np.arange(len(offsets) - 1), TRAJECTORY_STEPS // 2
    nearby_counts = offsets.take(steps + radius + 1, mode="clip") - offsets.take(
        steps - radius, mode="clip"
    )
    is_quiet = (np.diff(offsets) == 0) | (nearby_counts <= MAX_STRAY_TRAJECTORIES)
    for first, stop in find_runs(is_quiet).tolist():
        # No trajectory's midpoint lies within half a trajectory length of the video's ends.
        step_count = stop - first + radius * ((first == 0) + (stop == len(steps)))
        is_quiet[first:stop] = step_count * cached.step_seconds >= MIN_STILL_SECONDS
    return np.asarray(is_quiet)
