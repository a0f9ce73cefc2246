"""Each observation's track, read from a file or computed from the video, and cached."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from fgar.cache.directory import Cache
from fgar.cache.resources import Resources, catch_video_error
from fgar.core.errors import NoSubjectError, VideoError
from fgar.core.observation import Observation
from fgar.core.track import Track
from fgar.runtime.progress import Stage
from fgar.tracking.background import BackgroundEstimator, DetectionResult
from fgar.tracking.tracker import SubjectTracker, dispatch_frames
from fgar.video.content import compute_clock_key, compute_content_key
from fgar.video.decoding import probe_video
from fgar.video.files import compute_content_digest


def require_track(observation: Observation, cache: Cache) -> Track:
    """Return the track from the observation's track file, or else from its video.

    Raises:
        NoSubjectError: If the video has no single small subject.
        VideoError: If the video or the track file cannot be read.
    """
    path = get_track_path(observation, cache)
    if file := observation.tracks:
        from fgar.tracking.files import read_track  # Deferred: importing pandas is slow.

        return cache.load_or_compute(path, Track, lambda: read_track(observation, file))
    if not path.exists():
        _compute_tracks([observation], cache)
    track: Track | None = cache.load(path, Track) or _compute_tracks([observation], cache).get(path)
    if track is None or not track.is_found.any():
        (detection,) = detect_subjects([observation], cache)
        raise NoSubjectError(
            f"{observation} has no single small subject to follow: "
            f"{detection.reason or 'it is detected too briefly'}. In a table of observations, give "
            "each subject's crop or track file."
        )
    return track


def load_tracks(
    observations: Iterable[Observation], resources: Resources
) -> dict[Observation, Track | VideoError]:
    """Return each observation's track or error. Videos run in parallel, each decoded once."""
    errors: dict[Observation, VideoError] = {}
    cache, videos = resources.cache, defaultdict(list)
    for observation in (requested := list(dict.fromkeys(observations))):
        try:
            if not (observation.tracks or get_track_path(observation, cache).exists()):
                probe_video(observation, cache.probe_video)
                videos[observation.videos, compute_clock_key(observation)].append(observation)
        except VideoError as error:
            errors[observation] = error
    calls = [(_compute_tracks, arenas, cache) for arenas in videos.values()]
    results = resources.map_calls(catch_video_error, calls, Stage.TRACK)
    for arenas, result in zip(videos.values(), results, strict=True):
        errors |= dict.fromkeys(arenas, result) if isinstance(result, VideoError) else {}
    return {
        observation: errors.get(observation) or catch_video_error(require_track, observation, cache)
        for observation in requested
    }


def is_tracked(observation: Observation, cache: Cache) -> bool:
    """Return whether `require_track` can finish without decoding the video."""
    path = get_track_path(observation, cache)
    detection: DetectionResult | None = cache.load(path.with_suffix(".survey"), DetectionResult)
    return bool(observation.tracks or path.exists() or (detection and not detection.subject))


def detect_subjects(arenas: Sequence[Observation], cache: Cache) -> list[DetectionResult]:
    """Detect the subject in each of one video's `arenas`, decoding only as far as necessary."""
    paths = [get_track_path(observation, cache).with_suffix(".survey") for observation in arenas]
    detections = {path: cache.load(path, DetectionResult) for path in paths}
    estimators = {
        p: (arena, BackgroundEstimator(arena))
        for p, arena in zip(paths, arenas, strict=True)
        if not detections[p]
    }
    dispatch_frames(list(estimators.values()))
    for path, (_, estimator) in estimators.items():
        detections[path] = estimator.get_result()
        cache.save(path, DetectionResult, detections[path])
    return [detections[path] for path in paths]


def get_track_path(observation: Observation, cache: Cache) -> Path:
    """Return the track's cache path, whose name is a hash of all its dependencies."""
    source = None
    if file := observation.tracks:
        source = (
            compute_content_digest(file),
            observation.track or (observation.short_name, observation.subject),
        )
    frame_key = (
        compute_content_key(observation),
        compute_clock_key(observation),
        tuple(map(float, observation.span)),
    )
    return cache.get_path("track", frame_key, source)


def _compute_tracks(arenas: Sequence[Observation], cache: Cache) -> dict[Path, Track]:
    trackers = {
        get_track_path(observation, cache): (
            observation,
            SubjectTracker(detection.subject, probe_video(observation)),
        )
        for observation, detection in zip(arenas, detect_subjects(arenas, cache), strict=True)
        if detection.subject
    }
    dispatch_frames(list(trackers.values()))
    tracks = {path: tracker.to_track() for path, (_, tracker) in trackers.items()}
    for path, track in tracks.items():
        cache.save(path, Track, track)
    return tracks
