"""Extract a long recording in parallel parts, whose records concatenate to those of one pass."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.errors import VideoError, WorkerDiedError
from fgar.descriptors.protocol import CUT_PERIOD_SECONDS, DEPENDENCY_WARMUP_SECONDS, Extractor
from fgar.encoding.observation_view import ObservationView
from fgar.encoding.passes import VideoPart, extract_part, join_parts
from fgar.runtime.atomic import allocate_scratch_directory
from fgar.runtime.parallel import get_worker_count
from fgar.video.decoding import can_seek, probe_video, read_frame_times

MIN_PART_SECONDS, TARGET_PART_SECONDS = 30.0, 300.0


def extract_in_parts(
    videos: Sequence[Sequence[ObservationView]],
    extractors: Sequence[Extractor],
    resources: Resources,
    map_calls: Callable[[Callable[..., Any], list[tuple[Any, ...]]], Iterator[Any]],
) -> None:
    """Extract `videos` in parts if one task per video would leave workers idle.

    Each video is a list of its views, and `map_calls` runs a function's calls in parallel. A video
    that is not split, or whose parts fail, is left for a single pass, which reports its error.
    """
    if (worker_count := get_worker_count(resources.jobs)) == 1 or len(videos) >= 2 * worker_count:
        return
    with (
        suppress(VideoError, WorkerDiedError),
        allocate_scratch_directory(resources.cache.directory) as directory,
    ):
        plans = [(views, _plan_parts(views, extractors, worker_count)) for views in videos]
        calls = [
            (views, extractors, part, directory / f"{index} {part.start}")
            for index, (views, parts) in enumerate(plans)
            for part in parts
        ]
        results = iter(list(map_calls(extract_part, calls)))
        for views, parts in plans:
            outputs_by_view = zip(*islice(results, len(parts)), strict=True)
            for view, outputs in zip(views, outputs_by_view, strict=bool(parts)):
                join_parts(view, outputs)


def _plan_parts(
    views: Sequence[ObservationView], extractors: Sequence[Extractor], worker_count: int
) -> list[VideoPart]:
    warmups = [
        extractor.get_warmup_seconds(view.settings)
        for view in views
        for extractor in view.store.find_missing(extractors).values()
    ]
    duration = (video := probe_video(observation := views[0].observation)).duration
    part_count = min(
        worker_count * math.ceil(duration / worker_count / TARGET_PART_SECONDS),
        duration // MIN_PART_SECONDS,
    )
    if part_count < 2 or None in warmups or not can_seek(observation):
        return []
    times = np.array(read_frame_times(observation))
    warmup = DEPENDENCY_WARMUP_SECONDS + max(filter(None, warmups), default=0.0)
    periods = np.round(np.arange(part_count) * duration / part_count / CUT_PERIOD_SECONDS)
    cuts = CUT_PERIOD_SECONDS * periods
    # One long frame could fill the entire warm-up, so a number of frames is added to it.
    starts = (np.searchsorted(times, cuts - warmup) - math.ceil(video.frame_rate) - 4).clip(0)
    spans = pairwise([*cuts.tolist(), math.inf])
    return [VideoPart(*span, int(index), times) for span, index in zip(spans, starts, strict=True)]
