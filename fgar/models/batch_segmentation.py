"""Segment any number of recordings in batches, with bounded memory and disk use."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from fgar.cache.directory import Cache
from fgar.cache.resources import Resources
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.timeline import BoutFilter, ClassMetrics, Timeline
from fgar.core.versions import get_library_versions
from fgar.datasets.dataset import format_missing_rate, is_frame_rate_missing
from fgar.datasets.tables import list_groups
from fgar.descriptors.protocol import is_track_only
from fgar.descriptors.trajectories.descriptor import TRAJECTORIES
from fgar.encoding.clips import Clip, load_clips
from fgar.encoding.time_estimates import report_time_estimate
from fgar.models.method import TimelineMethod
from fgar.runtime.parallel import get_worker_count
from fgar.runtime.progress import DOWNLOAD_SOURCES, ProgressCallback, Stage, discard_progress
from fgar.storage.schema import hash_value
from fgar.video.content import get_file_digests, get_observation_version
from fgar.video.decoding import probe_video

MIN_BATCH_SECONDS, MAX_BATCH_SECONDS = 60.0, 900.0  # seconds of video for each worker
DEFAULT_CLUSTER_WORKERS = 64  # unless `jobs` says otherwise


@dataclass(frozen=True)
class BatchSegmenter:
    model: TimelineMethod
    limits: BoutFilter
    resources: Resources
    is_resumable: bool = False
    """Whether timelines are cached in the workspace and reused by later runs."""

    def iter_batches(
        self, observations: Sequence[Observation]
    ) -> Iterator[dict[Observation, Timeline]]:
        """Yield the cached timelines first, then the timelines of each completed batch."""
        paths = (
            {observation: self._get_cache_path(observation) for observation in observations}
            if self.is_resumable
            else {}
        )
        resolved = {
            observation: path and self._timeline_cache.load(path, Timeline)
            for observation, path in paths.items()
        }
        for observation in filter(
            is_frame_rate_missing, (o for o in observations if not resolved.get(o))
        ):
            resolved[observation] = Timeline(observation, reason=format_missing_rate([observation]))
        yield {observation: timeline for observation, timeline in resolved.items() if timeline}
        pending = [
            observation
            for observation in dict.fromkeys(observations)
            if not resolved.get(observation)
        ]
        batches, done_count = list(self._plan_batches(pending)), 0
        if len(batches) > 1:
            motion = [] if is_track_only(self.model.settings) else [TRAJECTORIES]
            report_time_estimate(
                pending, [*motion, *self.model.timeline_extractors], self.resources
            )
        for batch in batches:
            progress = self.resources.progress
            if len(batches) > 1 and progress is not discard_progress:
                progress = _create_batch_progress(progress, done_count, len(batch), len(pending))
            timelines = {}
            for observation, timeline in zip(
                batch, self._segment_batch(batch, progress), strict=True
            ):
                timelines[observation] = timeline
                if (path := paths.get(observation)) and timeline.duration:
                    self._timeline_cache.save(path, Timeline, timeline)
            self.resources.progress(
                Stage.PREDICT, done_count := done_count + len(batch), len(pending)
            )
            yield timelines

    def _segment_batch(
        self, batch: list[Observation], progress: ProgressCallback
    ) -> Iterator[Timeline]:
        model, resources = self.model, replace(self.resources, progress=progress)
        segments = list(map(Segment, batch))
        full_clips = load_clips(segments, model.settings, resources, model.timeline_extractors)
        for index, full_clip in enumerate(full_clips):
            progress(Stage.PREDICT, index, len(full_clips))
            is_in_training = isinstance(full_clip, Clip) and not self._training_files.isdisjoint(
                get_file_digests(full_clip.content)
            )
            timeline = (
                model.segment_recording(full_clip, self.limits, get_worker_count(resources.jobs))
                if isinstance(full_clip, Clip)
                else Timeline(full_clip.segment.observation, reason=full_clip.reason)
            )
            yield replace(timeline, classes=self._classes, is_in_training=is_in_training)

    def _plan_batches(self, observations: Sequence[Observation]) -> Iterator[list[Observation]]:
        """Yield batches, keeping the arenas of a video together.

        The batch size doubles, since workers are idle at the end of each batch.
        """
        resources = self.resources
        worker_count = get_worker_count(
            resources.jobs or (DEFAULT_CLUSTER_WORKERS if resources.scheduler else None)
        )
        batch, seconds, target_seconds = list[Observation](), 0.0, MIN_BATCH_SECONDS
        for arenas in list_groups(observations, lambda observation: observation.videos):
            batch += arenas
            with suppress(VideoError):
                seconds += (
                    len(arenas) * probe_video(arenas[0], resources.cache.probe_video).duration
                )
            if seconds >= target_seconds * worker_count:
                yield batch
                batch, seconds, target_seconds = [], 0.0, min(2 * target_seconds, MAX_BATCH_SECONDS)
        if batch:
            yield batch

    def _get_cache_path(self, observation: Observation) -> Path | None:
        """Return a path keyed by file sizes and dates, so that cached videos are not read."""
        with suppress(VideoError):
            file_versions = get_observation_version(observation.with_paths(Path.absolute))
            return self._timeline_cache.get_path(
                "timeline", self._cache_key, hash_value(observation), file_versions
            )
        return None

    @cached_property
    def _classes(self) -> ClassMetrics:
        """The model's classes, each with its held-out agreement if that is known."""
        selection = self.model.timeline_selection
        return {name: {} for name in self.model.classes} | {
            name: {key: value and round(value, 3) for key, value in asdict(agreement).items()}
            for name, agreement in (selection.held_out.items() if selection else ())
        }

    @cached_property
    def _training_files(self) -> set[str]:
        return {
            file
            for content in self.model.training_fingerprints or ()
            for file in get_file_digests(content)
        }

    @cached_property
    def _cache_key(self) -> object:
        return hash_value(self.model), self.limits, get_library_versions()["fgar"]

    @property
    def _timeline_cache(self) -> Cache:
        return Cache(self.resources.workspace.timeline_cache)


def _create_batch_progress(
    progress: ProgressCallback, done_count: int, batch_size: int, total: int
) -> ProgressCallback:
    """Return a callback that reports one batch's extraction as part of the overall progress."""

    def report_batch_progress(stage: Stage, done: float, stage_total: float) -> None:
        if stage in DOWNLOAD_SOURCES:
            progress(stage, done, stage_total)
        elif stage in (Stage.EXTRACT, Stage.EXTRACT_ADDITIONAL) and stage_total:
            progress(Stage.PREDICT, done_count + batch_size * done / stage_total, total)

    return report_batch_progress
