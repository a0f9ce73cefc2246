"""Dense trajectories (Wang et al., 2011), as a stream."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import batched, chain, islice
from typing import cast

import cv2
import numpy as np

from fgar.cache.records import Batch
from fgar.core.arrays import FloatArray, IntArray, RecordArray
from fgar.core.errors import UnsuitableVideoError
from fgar.core.segment import Segment
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.clock import compute_step_rate, render_grey, require_full_window
from fgar.descriptors.trajectories.camera import stabilise_flows
from fgar.descriptors.trajectories.dis import DisFlow
from fgar.descriptors.trajectories.farneback import FarnebackFlow
from fgar.descriptors.trajectories.patches import DESCRIPTOR_SIZE, PATCH_SIDE
from fgar.descriptors.trajectories.scales import SCALE_STEP, build_pyramid, compute_scale_sizes
from fgar.descriptors.trajectories.tracking import TRAJECTORY_STEPS, PointTracker
from fgar.video.decoding import Frame, decode_video
from fgar.video.resampling import count_steps_until, iter_frame_pairs
from fgar.video.view import View

BURST_FRAMES = 16

_FLOWS: dict[str, type[DisFlow | FarnebackFlow]] = {"dis": DisFlow, "farneback": FarnebackFlow}
TRAJECTORY_DTYPE = np.dtype(
    [
        ("start", np.float64),  # seconds
        ("end", np.float64),
        ("end_frame", np.int32),
        ("scale", np.float32),
        ("position", np.float32, 2),  # the mean point, from 0 to 1 across the view
        ("points", np.float32, (TRAJECTORY_STEPS + 1, 2)),  # source pixels
        ("extent", np.float32),  # displacement relative to the background, in working pixels
        ("histograms", np.uint8, DESCRIPTOR_SIZE),
    ]
)


def track_points(frames: Iterator[Frame], settings: ExtractionSettings) -> Iterator[Batch]:
    """Yield a batch for each step at which a trajectory could end."""
    first = next(frames)
    view = View.from_video(first.info, settings)
    sizes = compute_scale_sizes(view.width, view.height, settings.n_scales, min_side=PATCH_SIDE)
    if not sizes:
        raise UnsuitableVideoError(
            f"is {view.width}×{view.height} pixels at the working size, and trajectories "
            f"need {PATCH_SIDE}×{PATCH_SIDE}. Raise the size or widen the crop."
        )
    grey = partial(render_grey, view=view, settings=settings)
    image = grey(first)
    flow = _FLOWS[settings.flow](image, sizes, settings)
    rate = compute_step_rate(first.info, settings)
    trackers = [
        PointTracker(
            size,
            SCALE_STEP**level,
            flow.spacing,
            settings,
            count_steps_until(first.time, rate or 0),
        )
        for level, size in enumerate(sizes)
    ]
    scales = [tracker.scale for tracker in trackers]
    times = deque([first.time], maxlen=TRAJECTORY_STEPS + 1)
    pairs = iter_frame_pairs(first, frames, grey, rate, settings.repeat_share)
    # Decoding and tracking are faster in bursts than when they alternate frame by frame.
    for pair, next_image in chain.from_iterable(batched(pairs, BURST_FRAMES, strict=False)):
        levels, image = build_pyramid(image, sizes), next_image
        fields = [field * np.float32(pair.flow_fraction) for field in flow.compute_flow(image)]
        residuals = (
            stabilise_flows(fields, scales, bool(first.track)) if settings.steady_camera else fields
        )
        for tracker, level, field, residual in zip(
            trackers, levels, fields, residuals, strict=True
        ):
            tracker.set_frame(level, field, residual)
        for time in pair.times:
            times.append(time)
            trajectories = _advance_trackers(trackers, view, settings.most_per_step)
            if len(times) > TRAJECTORY_STEPS:
                trajectories["start"], trajectories["end"] = times[0], time
                trajectories["end_frame"] = pair.index
                yield Batch((times[0] + time) / 2, trajectories)
    require_full_window(len(times), settings)


def compute_flow_at(
    segment: Segment, time: float, settings: ExtractionSettings, transform: Callable[[Frame], Frame]
) -> FloatArray:
    """Return the flow from the frame at `time` to the next, at working size: (height, width, 2)."""
    with closing(decode_video(segment.observation, time)) as frames:
        pair = list(map(transform, islice(frames, 2)))
    view = View.from_video(pair[0].info, settings)
    sizes = compute_scale_sizes(view.width, view.height, settings.n_scales, min_side=PATCH_SIDE)
    flow = _FLOWS[settings.flow](render_grey(pair[0], view, settings), sizes, settings)
    return cast(
        FloatArray,
        cv2.resize(flow.compute_flow(render_grey(pair[-1], view, settings))[0], sizes[0]),
    )


def _advance_trackers(
    trackers: list[PointTracker], view: View, max_count: int | None
) -> RecordArray:
    by_scale, paths, histograms = zip(*(tracker.step() for tracker in trackers), strict=True)
    extents = np.ptp(_move_step_axis_first(np.concatenate(paths)), axis=0).max(axis=1)
    selected = (
        slice(None)
        if max_count is None or len(extents) <= max_count
        else _sample_by_extent(extents, max_count)
    )
    scales = np.repeat([t.scale for t in trackers], [len(points) for points in by_scale])
    points = np.concatenate(by_scale)[selected]
    trajectories = np.empty(len(points), TRAJECTORY_DTYPE)
    trajectories["scale"], trajectories["extent"] = scales[selected], extents[selected]
    trajectories["position"] = (
        _move_step_axis_first(points).sum(axis=0)
        / (TRAJECTORY_STEPS + 1)
        / (view.width, view.height)
    )
    trajectories["points"] = view.to_source(points)
    trajectories["histograms"] = np.concatenate(histograms)[selected]
    return trajectories


def _move_step_axis_first(points: FloatArray) -> FloatArray:
    """Return a contiguous copy with steps on axis 0, which NumPy reduces far faster."""
    return points.swapaxes(0, 1).copy()


def _sample_by_extent(extents: FloatArray, max_count: int) -> IntArray:
    """Return indices by systematic sampling with probability proportional to `extents`.

    Slow trajectories thus survive where nothing else moves, and camera jitter does not displace
    those of an action.
    """
    totals = np.cumsum(extents)
    return np.unique(np.searchsorted(totals, (np.arange(max_count) + 0.5) / max_count * totals[-1]))
