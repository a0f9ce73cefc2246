"""Estimate the duration of extraction from the extractors' declared costs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from fgar.cache.resources import Resources
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.descriptors.protocol import Extractor
from fgar.runtime.parallel import get_worker_count
from fgar.runtime.progress import Stage, discard_progress
from fgar.video.decoding import probe_video

DECODED_PIXELS_PER_SECOND = 5e8  # on one laptop core
MIN_REPORTED_SECONDS = 120.0


def estimate_extraction_seconds(
    observations: Iterable[Observation], extractors: Iterable[Extractor], resources: Resources
) -> float:
    """Return the estimate for an empty cache, since a cache lookup would hash every video."""
    by_suffix = {extractor.file_suffix: extractor for extractor in extractors}
    worker_count = get_worker_count(resources.jobs)
    arenas = {(item.videos, item.crop, item.track): item for item in observations}
    decoding_seconds, extraction_seconds = {}, 0.0
    for observation in arenas.values():
        with suppress(VideoError):
            video = probe_video(replace(observation, crop=None), resources.cache.probe_video)
            pixel_count = video.width * video.height * video.frame_rate * video.duration
            decoding_seconds[observation.videos] = (
                pixel_count / DECODED_PIXELS_PER_SECOND / worker_count
            )
            extraction_seconds += sum(
                extractor.estimate_seconds(video, worker_count) for extractor in by_suffix.values()
            )
    return extraction_seconds + sum(decoding_seconds.values())


def report_time_estimate(
    observations: Iterable[Observation], extractors: Iterable[Extractor], resources: Resources
) -> None:
    """Report the estimate if it is long. Nothing is reported for a cluster, of unknown speed."""
    if resources.progress is discard_progress or resources.scheduler:
        return
    seconds = estimate_extraction_seconds(observations, extractors, resources)
    if seconds > MIN_REPORTED_SECONDS:
        resources.progress(Stage.TIME_ESTIMATE, seconds, seconds)
