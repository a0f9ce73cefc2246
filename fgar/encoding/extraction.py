"""Decode each video once for all its observations, in parallel, locally or on a cluster."""

import platform
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from fgar.cache.eviction import evict_files
from fgar.cache.leases import Lease
from fgar.cache.resources import Resources, catch_video_error
from fgar.cache.tracks import load_tracks
from fgar.core.errors import FgarError, VideoError, WorkerDiedError
from fgar.core.observation import Observation
from fgar.core.settings import Settings
from fgar.descriptors.clock import CLOCK
from fgar.descriptors.following.descriptor import SUBJECT
from fgar.descriptors.following.path import SUBJECT_PATH
from fgar.descriptors.protocol import Extractor, is_track_only
from fgar.descriptors.trajectories.descriptor import TRAJECTORIES
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.long_recordings import extract_in_parts
from fgar.encoding.passes import extract_records
from fgar.encoding.signal_loss import FRAME_QUALITY
from fgar.encoding.thumbnails import THUMBNAILS
from fgar.encoding.time_estimates import report_time_estimate
from fgar.runtime.atomic import remove_stale_temporary_paths
from fgar.runtime.cluster import connect_to_cluster
from fgar.runtime.parallel import get_worker_count, map_in_processes
from fgar.runtime.progress import Stage
from fgar.video.content import get_file_digests

ViewsByVideo = dict[object, list[CachedVideo]]
"""The views that one decoding pass serves, by their files and time source."""
ErrorsByVideo = dict[object, VideoError | None]


def extract_videos(
    observations: Iterable[Observation],
    settings: Settings,
    resources: Resources,
    extractors: Iterable[Extractor] = (),
) -> dict[Observation, CachedVideo | VideoError]:
    """Return each observation's cached video, or the error that prevents its extraction.

    The records that every model reads are extracted along with those of `extractors`.
    """
    requested = [CLOCK, FRAME_QUALITY, THUMBNAILS, *extractors]
    if is_track_only(settings):
        requested = [SUBJECT_PATH, *requested]
    else:
        requested = [TRAJECTORIES, *([SUBJECT] if settings.is_following else []), *requested]
    lease = Lease.create_in(resources.cache.directory)
    results = {
        observation: catch_video_error(
            CachedVideo.from_observation, observation, settings, resources.cache, lease
        )
        for observation in dict.fromkeys(observations)
    }
    arenas = {key: view.arena for key, view in _select_readable(results).items() if view.follow}
    tracks = load_tracks(arenas.values(), resources)
    results |= {
        observation: track
        for observation, arena in arenas.items()
        if isinstance(track := tracks[arena], VideoError)
    }
    views = _select_readable(results)
    incomplete = [view for view in views.values() if view.store.find_missing(requested)]
    errors = _extract_missing(incomplete, requested, resources) if incomplete else {}
    for observation, view in views.items():
        if failure := errors.get(_get_video_key(view)):
            results[observation] = failure
        else:
            view.store.find_missing(requested)  # Opens the files that the workers wrote.
            for video, digest in zip(
                observation.videos, get_file_digests(view.content), strict=True
            ):
                resources.cache.record_video_path(video, digest)
    return results


def _select_readable(
    results: dict[Observation, CachedVideo | VideoError],
) -> dict[Observation, CachedVideo]:
    return {key: result for key, result in results.items() if isinstance(result, CachedVideo)}


def _extract_missing(
    views: list[CachedVideo], extractors: list[Extractor], resources: Resources
) -> ErrorsByVideo:
    videos: ViewsByVideo = {}
    for view in {(_get_video_key(view), view.identity): view for view in views}.values():
        videos.setdefault(_get_video_key(view), []).append(view)
    missing = [e for e in extractors if not all(view.has_records(e) for view in views)]
    report_time_estimate((view.observation for view in views), missing, resources)
    for extractor in missing:
        extractor.prepare_weights(resources.progress)
    remove_stale_temporary_paths(resources.cache.directory)
    evict_files(resources.cache)
    errors: ErrorsByVideo = {}
    # Processes run first, so that a video that crashes the decoder never reaches a thread.
    for backend in ("loky", "threading"):
        supported = [e for e in extractors if backend == "threading" or not e.shares_memory]
        if pending := _select_incomplete(
            {key: views for key, views in videos.items() if not errors.get(key)}, supported
        ):
            is_first_pass = not all(views[0].has_records(CLOCK) for views in pending.values())
            stage = Stage.EXTRACT if is_first_pass else Stage.EXTRACT_ADDITIONAL
            job = _ExtractionJob(supported, stage, resources, backend)
            errors |= job.run_on_cluster(pending) if resources.scheduler else job.run(pending)
    return errors


def _get_video_key(view: CachedVideo) -> object:
    return view.observation.videos, view.time_source


def _select_incomplete(videos: ViewsByVideo, extractors: list[Extractor]) -> ViewsByVideo:
    return {
        key: views
        for key, views in videos.items()
        if any(view.store.find_missing(extractors) for view in views)
    }


@dataclass(frozen=True)
class _ExtractionJob:
    extractors: list[Extractor]
    stage: Stage
    resources: Resources
    backend: str

    def run(self, videos: ViewsByVideo) -> ErrorsByVideo:
        """Extract locally. If a worker crashes, retry the videos in progress one at a time."""
        extract_in_parts(list(videos.values()), self.extractors, self.resources, self._map_calls)
        videos = _select_incomplete(videos, self.extractors)
        errors: ErrorsByVideo = {}
        while pending := {key: views for key, views in videos.items() if key not in errors}:
            try:
                # After a crash, even a single remaining video runs in another process.
                results = self._map_videos(pending.values(), isolate=bool(errors))
                errors.update(zip(pending, results, strict=True))
            except WorkerDiedError:
                unfinished = [key for key in pending if key not in errors]
                in_progress = unfinished[: 2 * get_worker_count(self.resources.jobs)]
                errors |= {key: self._run_isolated(videos[key]) for key in in_progress}
        return errors

    def run_on_cluster(self, videos: ViewsByVideo) -> ErrorsByVideo:
        paths = [path for views in videos.values() for path in views[0].observation.videos]
        with connect_to_cluster(
            str(self.resources.scheduler), self.resources.cache.directory, paths
        ):
            results = replace(self, backend="dask")._map_videos(videos.values())
            return dict(zip(videos, results, strict=True))

    def _run_isolated(self, views: list[CachedVideo]) -> VideoError | None:
        job = replace(self, resources=self.resources.with_single_job(), backend="loky")
        try:
            (error,) = job._map_videos([views], isolate=True)
        except WorkerDiedError:
            video = views[0].observation.video
            return VideoError(f"{video} crashes the process that reads it. Re-encode it as H.264.")
        return error

    def _map_videos(
        self, videos: Iterable[list[CachedVideo]], isolate: bool = False
    ) -> Iterator[VideoError | None]:
        return self._map_calls(
            _try_extract, [(views, self.extractors) for views in videos], isolate
        )

    def _map_calls[T](
        self, function: Callable[..., T], calls: list[tuple[Any, ...]], isolate: bool = False
    ) -> Iterator[T]:
        jobs, progress = self.resources.jobs, self.resources.progress
        return map_in_processes(
            function, calls, jobs, self.stage, progress, isolate=isolate, backend=self.backend
        )


def _try_extract(views: list[CachedVideo], extractors: list[Extractor]) -> VideoError | None:
    observation = views[0].observation
    for path in (*observation.videos, *observation.timestamps):
        if not path.exists():
            raise FgarError(f"The worker on {platform.node()} cannot see {path}.")
    return catch_video_error(extract_records, views, extractors)
