"""Decide from the frames, without labels, whether the view follows the subject."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from fgar.cache.directory import Cache
from fgar.cache.resources import Resources
from fgar.cache.tracks import detect_subjects, load_tracks
from fgar.core.crop import Crop
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.core.settings import Settings
from fgar.core.track import Track
from fgar.datasets.tables import list_groups
from fgar.descriptors.protocol import list_inputs
from fgar.video.decoding import probe_video
from fgar.video.view import apply_model_crop

MAX_SAMPLED_VIDEOS = 3
MIN_DURATION_SECONDS = 10.0  # A shorter video may never show the background under its subject.
MAX_SUBJECT_LENGTH_RATIO = 1 / 3  # relative to the square root of the arena's area
MIN_TRACKED_FRACTION = 0.8  # of the observations; the untracked ones are lost to training


def resolve_follow_mode(
    settings: Settings, observations: Iterable[Observation], resources: Resources
) -> Settings:
    """Return `settings` with `follow` resolved. It stays "auto" for a fixed view."""
    if settings.follow != "auto" or settings.method != Settings.method:
        return settings
    observations, cache = list(dict.fromkeys(observations)), resources.cache
    is_requested = "track" in list_inputs(settings) or any(
        observation.tracks for observation in observations
    )
    if not (is_requested or has_one_small_subject(observations, cache, settings.crop)):
        return settings
    results = load_tracks(_iterate_arenas(observations, cache, settings.crop), resources).values()
    tracks = [result for result in results if isinstance(result, Track)]
    if not is_requested and len(tracks) < MIN_TRACKED_FRACTION * len(results):
        return settings
    is_from_above = 2 * sum(track.is_overhead_view for track in tracks) >= len(tracks)
    return replace(settings, follow="head-up" if is_from_above else "upright")


def has_one_small_subject(
    observations: Iterable[Observation], cache: Cache, crop: Crop | None = None
) -> bool:
    """Return whether at least half of the arenas of a few videos show one clear subject.

    Half is enough, because some subjects may be motionless throughout.
    """
    videos = list_groups(
        sorted(observations, key=lambda observation: observation.videos),
        lambda observation: (observation.videos, observation.true_rate, observation.timestamps),
    )
    arena_count = clear_count = 0
    stride = len(videos) // (MAX_SAMPLED_VIDEOS + 1) + 1
    for video_observations in videos[::stride][:MAX_SAMPLED_VIDEOS]:
        arenas = list(_iterate_arenas(video_observations, cache, crop))
        with suppress(VideoError):
            detections = detect_subjects(
                [
                    arena
                    for arena in arenas
                    if _compute_duration(arena, cache) >= MIN_DURATION_SECONDS
                ],
                cache,
            )
            arena_count += len(arenas)
            clear_count += sum(
                subject.is_reliable
                and subject.length <= MAX_SUBJECT_LENGTH_RATIO * subject.background.size**0.5
                for subject in filter(None, (detection.subject for detection in detections))
            )
    return 2 * clear_count >= max(arena_count, 1)


def _iterate_arenas(
    observations: Iterable[Observation], cache: Cache, crop: Crop | None
) -> Iterator[Observation]:
    """Yield the arenas of the readable observations. Extraction reports the others."""
    for observation in observations:
        with suppress(VideoError):
            yield apply_model_crop(observation, probe_video(observation, cache.probe_video), crop)


def _compute_duration(observation: Observation, cache: Cache) -> float:
    start, end = observation.span
    return min(end, probe_video(observation, cache.probe_video).duration) - start
