"""The state of the Label page for one collection of video."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from fgar.cache.resources import Resources
from fgar.cache.tracks import require_track
from fgar.core.errors import DataError, VideoError
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.settings import Settings
from fgar.datasets.coverage import Coverage
from fgar.datasets.dataset import Dataset
from fgar.datasets.errors import RowError
from fgar.datasets.observation_types import resolve_observation_types
from fgar.datasets.origins import Origin
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.store.label import Change, Label
from fgar.labelling.active_learner import ActiveLearner, DisputedLabel
from fgar.labelling.candidate_windows import CandidateWindows
from fgar.labelling.index import SimilarityIndex, add_appearance_descriptors, get_index_path
from fgar.labelling.store import LabelStore
from fgar.labelling.suggestions import (
    cluster_windows,
    compute_available_mask,
    find_nearest_rows,
    select_next_rows,
)
from fgar.labelling.table import read_dataset_labels
from fgar.labelling.timelines import TimelinePredictor
from fgar.video.tracked_crop import TrackedCrop

Suggestion = tuple[Segment, float | None]
"""A clip or window labelled with its predicted class, and the confidence of that prediction."""


class LabellingSession:
    """The labels of one collection of video, and the predictions made from them.

    Until a job has written the index to the cache, suggestions are random and have no predictions.
    """

    def __init__(
        self,
        full_segments: Sequence[Segment],
        store: LabelStore,
        resources: Resources,
        settings: Settings | None = None,
    ) -> None:
        self.settings = settings or Settings()
        full_segments = resolve_observation_types(full_segments, resources.cache.probe_video)
        self.observations = list(group_by_observation(full_segments))
        self.store, self._full_segments, self._cache = store, full_segments, resources.cache
        self._resources = resources.with_single_job()
        self.opened_at = time.time()
        self._observation_index = ObservationIndex(self.observations)
        variants = dict.fromkeys([self.settings, add_appearance_descriptors(self.settings)])
        self._pending_index_paths = [
            get_index_path(full_segments, None, settings, self._cache) for settings in variants
        ]
        self._index: SimilarityIndex | None = None
        self._cached_learner: tuple[object, ActiveLearner] | None = None
        self._imported_predictions: dict[Observation, list[Segment]] = {}
        self._tracked_crops: dict[Observation, TrackedCrop] = {}
        self._cached_predictor: tuple[ActiveLearner | None, TimelinePredictor | None] = None, None
        self._lock, self._timeline_lock = threading.Lock(), threading.Lock()

    @property
    def index(self) -> SimilarityIndex | None:
        """The cached index with appearance features, or else the motion index, or else None."""
        for path_index, path in reversed(list(enumerate(paths := self._pending_index_paths))):
            if path.exists() and (index := self._cache.load(path, SimilarityIndex)):
                self._index, self._pending_index_paths = index, paths[path_index + 1 :]
                break
        return self._index

    @property
    def needs_appearance(self) -> bool:
        return self.index is not None and self._get_learner().needs_appearance

    def get_tracked_crop(self, observation: Observation) -> TrackedCrop | None:
        """Return the crop that follows the subject, or None if the view is fixed.

        Before the index exists, the view follows the subject if `observation` has a track file.
        """
        settings = self.index.settings if self.index else self.settings
        if observation not in self._tracked_crops and (settings.is_following or observation.tracks):
            with suppress(VideoError):
                track = require_track(observation, self._cache)
                self._tracked_crops[observation] = TrackedCrop(track, track.is_overhead_view)
        return self._tracked_crops.get(observation)

    def assign_to_observation(self, segment: Segment) -> Segment:
        """Return `segment` assigned to the matching observation of this session.

        A plain video accepts the segments of all subjects that appear in it.
        """
        with suppress(RowError):
            assigned = self._observation_index.assign_segment(segment)
            if assigned.observation.is_plain and not segment.observation.crop:
                return assigned
        return self._observation_index.reassign_segment(segment)

    def match_dataset_labels(self, dataset: Dataset) -> list[Label]:
        """Return the labels of `dataset` that belong to this session's observations.

        If several subjects map to one observation, each subject becomes its labels' group.
        """
        labels = [
            (label, self.assign_to_observation(label.segment))
            for label in read_dataset_labels(dataset)
        ]
        subjects, observations = defaultdict(set), set(self.observations)
        for label, segment in labels:
            subjects[segment.observation].add(label.segment.observation.subject)
        imported = []
        for label, segment in labels:
            if (target := segment.observation) in observations:
                group = (
                    label.segment.observation.subject
                    if len(subjects[target]) > 1
                    else segment.group
                )
                notes = {
                    f"{name} of label" if name in target.facts else name: cell
                    for name, cell in label.notes
                }
                imported.append(Label(replace(segment, group=group), tuple(notes.items())))
        return imported

    def import_predictions(self, segments: Sequence[Segment]) -> None:
        """Show a model's predictions instead of the learner's. Only accepted ones become labels."""
        if (predictions := group_by_observation(segments)) != self._imported_predictions:
            self._imported_predictions, classes = predictions, self.store.classes
            if new_classes := sorted({segment.label for segment in segments} - set(classes)):
                self.store.apply_change(
                    Change("Add the predictions' classes", classes=[*classes, *new_classes])
                )

    def find_cluster_exemplars(self, count: int) -> list[tuple[Segment, int]]:
        """Return the most central window of each of `count` k-means clusters, and their sizes."""
        index = self._require_index()
        return [(index.windows[rows[0]], len(rows)) for rows in cluster_windows(index, count)]

    def suggest_windows(
        self, count: int, skipped: Sequence[Segment], pending: Sequence[Segment]
    ) -> list[Suggestion]:
        """Return the unlabelled `pending` windows with updated predictions, then `count` new ones.

        Windows that overlap a `skipped` segment are not suggested.
        """
        windows = self.index.windows if self.index else self._all_windows
        is_available = compute_available_mask(windows, [*self._labelled_segments, *skipped])
        pending = [
            window
            for window in pending
            if is_available[windows.find_representative_rows(window)].all()
        ]
        is_available &= compute_available_mask(windows, pending)
        if self.index:
            rows = select_next_rows(self._get_learner(), is_available, count)
        else:
            order = np.random.default_rng(0).permutation(len(windows))
            rows = order[is_available[order]][:count]
        return [
            self._predict_window(window) for window in (*pending, *(windows[row] for row in rows))
        ]

    def find_similar_windows(self, example: Segment, count: int) -> list[tuple[Segment, float]]:
        """Return the unlabelled windows nearest to `example`, with their cosine similarities."""
        index = self._get_learner().index
        if not len(rows := index.windows.find_representative_rows(example)):
            raise DataError(f"{example.observation} is unreadable, or has no motion.")
        vector = index.vectors[rows].mean(axis=0)
        vector /= np.linalg.norm(vector) + 1e-9
        hits = find_nearest_rows(index, vector, count, [example, *self._labelled_segments])
        return [(index.windows[row], similarity) for row, similarity in hits]

    def find_disputed_labels(self, count: int) -> tuple[list[DisputedLabel], int]:
        """Return `ActiveLearner.find_disputed_labels`, without the labels that a user checked."""
        checked = {label.segment for label in self.store.labels if label.get_note("checked")}
        disputes, scored_count = self._get_learner().find_disputed_labels(
            set(self._labelled_segments)
        )
        return [dispute for dispute in disputes if dispute[0] not in checked][:count], scored_count

    def get_imported_predictions(self, observation: Observation) -> list[Segment]:
        return self._imported_predictions.get(observation, [])

    def predict_bouts(self, observation: Observation) -> list[Segment]:
        """Return the imported predictions, or else a predicted timeline, refitting if needed."""
        if observation in self._imported_predictions or not self.index:
            return self.get_imported_predictions(observation)
        learner = self._get_learner()
        if len(learner.classes) < 2:
            return []
        if len(learner.unweighted_index.windows.get_observation_rows(observation)) == 1:
            return [self._predict_window(Segment(observation))[0]]
        with self._timeline_lock:
            fitted_learner, predictor = self._cached_predictor
            if fitted_learner is not learner:
                predictor = TimelinePredictor.from_learner(learner, self._resources, predictor)
                self._cached_predictor = learner, predictor
        return predictor.predict_bouts(observation, self._resources) if predictor else []

    @property
    def _labelled_segments(self) -> list[Segment]:
        return [label.segment for label in self.store.labels]

    @cached_property
    def _all_windows(self) -> CandidateWindows:
        return CandidateWindows.from_segments(self._full_segments)

    def _predict_window(self, window: Segment) -> Suggestion:
        (start, end), imported = window.span, self.get_imported_predictions(window.observation)
        label_by_overlap = {
            min(end, bout.span[1], 1e9) - max(start, bout.span[0]): bout.label for bout in imported
        }
        if max(label_by_overlap, default=0) > 0:
            return replace(window, label=label_by_overlap[max(label_by_overlap)]), None
        if not self.index or not len(rows := self.index.windows.find_representative_rows(window)):
            return replace(window, label=""), None
        label, confidence = self._get_learner().predict_window(rows[0])
        return replace(window, label=label or ""), confidence

    def _get_learner(self) -> ActiveLearner:
        with self._lock:
            index = self._require_index()
            state = self.store.token, index.settings
            if self._cached_learner is None or self._cached_learner[0] != state:
                labels = self._labelled_segments
                labels += self._get_coverage().select_learnable_gaps(labels)
                labels = resolve_observation_types(labels, self._cache.probe_video)
                learner = ActiveLearner.from_labels(index, labels, self.settings)
                self._cached_learner = state, learner
            return self._cached_learner[1]

    def _get_coverage(self) -> Coverage:
        markers = (
            row
            for row in self.store.rows
            if not row.name and row.get_note("origin") == Origin.FINISHED
        )
        finished = group_by_observation(marker.segment for marker in markers)
        intervals = {
            observation: [segment.span for segment in segments]
            for observation, segments in finished.items()
        }
        return Coverage.from_intervals(
            intervals, self._labelled_segments, (), self._cache.probe_video
        )

    def _require_index(self) -> SimilarityIndex:
        if self.index is None:
            raise DataError("The videos are not indexed yet. Try again when indexing has finished.")
        return self.index
