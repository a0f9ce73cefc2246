"""Preview videos for the browser, encoded once and cached."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from fgar.cache.directory import Cache
from fgar.core.arrays import Image
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.video.chunks import compute_chunk_seconds, iter_chunk_frames
from fgar.video.content import get_observation_version
from fgar.video.decoding import probe_video
from fgar.video.previews import MAX_PREVIEW_FRAME_RATE, iter_preview_frames, read_still_frame
from fgar.video.tracked_crop import TrackedCrop
from fgar.video.writing import write_video

MIN_PREVIEW_SECONDS = 0.6  # A shorter segment is padded with the video around it.
FrameSource = Callable[[], Iterable[tuple[float, Image]]]


def encode_clip(
    cache: Cache, segment: Segment, height: int, tracked_crop: TrackedCrop | None = None
) -> Path:
    start, end = segment.span
    margin = max(0.0, MIN_PREVIEW_SECONDS - (end - start)) / 2
    span = max(0.0, start - margin), end + margin
    frames = partial(iter_preview_frames, segment.observation, *span, height, tracked_crop)
    return encode_frames(cache, segment, frames, height, tracked_crop and tracked_crop.digest)


def encode_frames(
    cache: Cache, segment: Segment, frames: FrameSource, *render_options: object
) -> Path:
    """Encode `frames`, unless the segment is cached with the same `render_options`."""
    path = cache.get_path(
        "mp4", get_observation_version(segment.observation), segment.span, *render_options
    )
    if not path.exists():
        write_video(path, frames(), MAX_PREVIEW_FRAME_RATE)
    return path


def encode_chunk(
    cache: Cache,
    observation: Observation,
    chunk_index: int,
    tracked_crop: TrackedCrop | None = None,
) -> tuple[Path, list[float]]:
    """Return the chunk's file, and the time of each of its frames in the source video."""
    info = probe_video(observation)
    path = cache.get_path(
        "mp4",
        get_observation_version(observation),
        chunk_index,
        tracked_crop and tracked_crop.digest,
    )
    times = cache.load(path.with_suffix(".times"), list[float]) if path.exists() else None
    if times is None:
        times = []

        def iterate_frames() -> Iterator[tuple[float, Image]]:
            images = iter_chunk_frames(observation, info, chunk_index, tracked_crop)
            first = next(images, None) or read_still_frame(
                observation, chunk_index * compute_chunk_seconds(info), 240
            )
            for time, image in chain([first], images):
                times.append(round(time, 5))
                yield time, image

        write_video(path, iterate_frames(), info.frame_rate)
        cache.save(path.with_suffix(".times"), list[float], times)
    return path, times
