"""Measure suggestions and search, with the true labels as the oracle."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path

import numpy as np
from common import (
    DATASETS,
    HARD_DATASETS,
    Paths,
    format_percentages,
    main,
    measure_min_times,
    print_header,
    print_row,
)

import fgar
from fgar.cache.resources import Resources
from fgar.core.segment import Segment, group_by_observation
from fgar.datasets.store.label import Label
from fgar.encoding.clips import load_clips, select_usable
from fgar.evaluation.plan import plan_evaluation
from fgar.labelling import edits
from fgar.labelling.active_learner import ActiveLearner
from fgar.labelling.candidate_windows import CandidateWindows
from fgar.labelling.index import SimilarityIndex, add_appearance_descriptors
from fgar.labelling.queries import mark_as_clips
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore
from fgar.labelling.suggestions import compute_available_mask, find_nearest_rows, select_next_rows
from fgar.model_selection.out_of_fold import fit_svm
from fgar.ui.workbench.label_actions import LabelActions
from fgar.video.decoding import probe_video

LABELS_PER_CLASS, BATCH_SIZE, DRAW_COUNT = 3, 3, 4
SETTINGS = fgar.Settings()


def benchmark_suggestions(paths: Paths) -> None:
    """Compare suggested with random labels. Each fold indexes only its training clips."""
    print_header("", "Labels", "Suggested", "Random", "Random labels to match", "Times as many")
    for name in DATASETS + HARD_DATASETS:
        dataset = fgar.load_dataset(paths.data / name)
        budget = LABELS_PER_CLASS * len(dataset.classes)
        resources = Resources.from_directory(paths.workspace)
        sizes = (budget * np.array([1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 6, 8])).astype(int)
        suggested, random = [], []
        for fold in plan_evaluation(dataset).folds:
            pool, test = ([dataset.segments[i] for i in rows] for rows in (fold.train, fold.test))
            trial = _LabellingTrial(pool, test, resources)
            suggested.append(
                np.mean(
                    [trial.count_correct(trial.suggest_rows(budget, seed)) for seed in range(3)]
                )
            )
            draws = [
                np.random.default_rng(seed).permutation(len(pool)) for seed in range(DRAW_COUNT)
            ]
            random.append(
                [np.mean([trial.count_correct(draw[:size]) for draw in draws]) for size in sizes]
            )
        suggested_accuracy, random_accuracies = (
            np.sum(counts, axis=0) / len(dataset.segments) for counts in (suggested, random)
        )
        equivalent_count = float(
            np.interp(suggested_accuracy, np.maximum.accumulate(random_accuracies), sizes)
        )
        print_row(
            name,
            budget,
            *format_percentages([suggested_accuracy, random_accuracies[0]]),
            round(equivalent_count),
            f"{equivalent_count / budget:.1f}",
        )


class _LabellingTrial:
    """Simulates the Label page, which adds appearance features once the labels call for them."""

    def __init__(self, pool: list[Segment], test: list[Segment], resources: Resources) -> None:
        self._pool, self._test, self._resources = mark_as_clips(pool), test, resources
        self._get_index = cache(self._load_index)
        self.windows = self._get_index(SETTINGS)[0].windows
        truth = {(segment.observation, segment.span): segment for segment in pool}
        candidates = (self.windows[index] for index in range(len(pool)))
        self.truth = [truth[segment.observation, segment.span] for segment in candidates]
        self.test_labels = np.array([segment.label for segment in test])

    def _load_index(self, settings: fgar.Settings) -> tuple[SimilarityIndex, np.ndarray]:
        index = SimilarityIndex.load_or_build(self._pool, None, settings, self._resources)
        return index, index.reducer.transform_clips(
            select_usable(load_clips(self._test, settings, self._resources))
        )

    def create_learner(self, rows: Sequence[int], has_appearance: bool = False) -> ActiveLearner:
        labels = [self.truth[index] for index in rows]
        learner = ActiveLearner.from_labels(self._get_index(SETTINGS)[0], labels, SETTINGS)
        if has_appearance or learner.needs_appearance:
            return ActiveLearner.from_labels(
                self._get_index(add_appearance_descriptors(SETTINGS))[0], labels, SETTINGS
            )
        return learner

    def suggest_rows(self, budget: int, seed: int) -> np.ndarray:
        rows, has_appearance = list[int](), False
        while len(rows) < budget:
            learner = self.create_learner(rows, has_appearance)
            has_appearance = learner.index.settings != SETTINGS
            is_available = compute_available_mask(self.windows, learner.labels)
            rows += select_next_rows(learner, is_available, BATCH_SIZE, seed).tolist()
        return np.array(rows[:budget])

    def count_correct(self, rows: np.ndarray) -> int:
        index = self.create_learner(rows).index
        classes, labels = np.unique(
            [self.truth[row_index].label for row_index in rows], return_inverse=True
        )
        test = index.normalise_vectors(self._get_index(index.settings)[1])
        scores = fit_svm(index.vectors[rows], labels, SETTINGS).compute_scores(test)
        return int((classes[scores.argmax(axis=1)] == self.test_labels).sum())


def benchmark_search(paths: Paths) -> None:
    """Measure precision at 5, among results from groups other than the query's.

    A few clips of each class are labelled, and are used neither as queries nor as results.
    """
    print_header("", "Motion alone", "As the labels weigh the descriptors")
    for name, options in [
        *((name, {}) for name in DATASETS + HARD_DATASETS),
        ("room", {"no_action": True}),
    ]:
        segments = fgar.load_dataset(paths.data / name, **options).segments
        trial = _LabellingTrial(
            list(segments), list(segments[:1]), Resources.from_directory(paths.workspace)
        )
        labels, groups = (
            np.array([getattr(segment, field) for segment in trial.truth])
            for field in ("label", "group")
        )
        order, precisions = np.random.default_rng(0).permutation(len(labels)), []
        rows = [
            index
            for label in np.unique(labels)
            for index in order[labels[order] == label][:LABELS_PER_CLASS]
        ]
        for vectors in (
            trial.create_learner(labelled_rows).index.vectors for labelled_rows in ([], rows)
        ):
            similarities = np.where(groups[:, None] == groups, -2, vectors @ vectors.T)
            similarities[:, rows] = -2
            is_same_class = labels[np.argsort(-similarities)[:, :5]] == labels[:, None]
            precisions.append(np.delete(is_same_class, rows, axis=0).mean())
        print_row(name, *format_percentages(precisions))


def benchmark_speed(paths: Paths) -> None:
    """Time 1,000 labels on a ten-hour index: room's vectors with appearance, tiled with noise."""
    dataset, rng = fgar.load_dataset(paths.data / "room", no_action=True), np.random.default_rng(0)
    full_segments = list(dict.fromkeys(segment.full_segment for segment in dataset.segments))
    base_index = SimilarityIndex.load_or_build(
        full_segments,
        None,
        add_appearance_descriptors(SETTINGS),
        Resources.from_directory(paths.workspace),
    )
    copy_count, windows = -(-36_000 // len(base_index.vectors)), base_index.windows
    copies = [
        _copy_observation(observation, copy_index)
        for copy_index in range(copy_count)
        for observation in windows.observations
    ]
    observation_indices = np.concatenate(
        [
            windows.observation_indices + copy_index * len(windows.observations)
            for copy_index in range(copy_count)
        ]
    )
    vectors = np.tile(base_index.vectors, (copy_count, 1))
    vectors += rng.normal(0, 0.01, vectors.shape).astype(np.float32)
    index = replace(
        base_index,
        windows=CandidateWindows(
            copies, observation_indices, np.tile(windows.spans, (copy_count, 1))
        ),
        raw_vectors=vectors,
        sources=[
            replace(source, original=f"{copy_index}{source.original}")
            for copy_index in range(copy_count)
            for source in base_index.sources
        ],
    )
    labels = [
        replace(segment, observation=_copy_observation(segment.observation, copy_index))
        for copy_index in range(4)
        for segment in dataset.segments
    ][:1000]
    times = measure_min_times(
        lambda: select_next_rows(
            ActiveLearner.from_labels(index, labels, SETTINGS),
            compute_available_mask(index.windows, labels),
            6,
        ),
        lambda: find_nearest_rows(index, index.vectors[0], 12, labels),
    )
    print_header("", "Seconds")
    for title, seconds in zip(("refit and suggest", "search"), times, strict=True):
        print_row(title, f"{seconds:.2f}")


def benchmark_timeline(paths: Paths) -> None:
    """Time the update of a ten-minute timeline after each label, on room's recordings joined."""
    dataset = fgar.load_dataset(paths.data / "room")
    resources = Resources.from_directory(paths.workspace)
    videos, labels, seconds = [], [], 0.0
    for observation, bouts in group_by_observation(dataset.segments).items():
        if seconds < 600:
            videos.append(observation.video)
            labels += [(bout.label, bout.start + seconds, bout.end + seconds) for bout in bouts]
            seconds += probe_video(observation).duration
    joined, settings = fgar.Observation(videos, is_recording=True), fgar.Settings.of("fast")
    SimilarityIndex.load_or_build([fgar.Segment(joined)], None, settings, resources)
    with tempfile.TemporaryDirectory() as directory:
        store, times = LabelStore(Path(directory), paths.data / "room", [joined]), []
        session = LabellingSession([fgar.Segment(joined)], store, resources, settings)
        for label, start, end in labels:
            store.apply_change(
                edits.mark_bout(store.labels, fgar.Segment(joined, label, None, start, end))
            )
            times += measure_min_times(partial(session.predict_bouts, joined), repeats=1)
    print_header("Seconds of video", "Labels", "Median (s)", "90th percentile", "Longest")
    cells = (f"{value:.2f}" for value in np.percentile(times, [50, 90, 100]))
    print_row(f"{seconds:.0f}", len(labels), *cells)


def benchmark_store(paths: Paths) -> None:
    """Time the Label page's own calls with 50,000 labels on room's recordings."""
    full_segments = [
        fgar.Segment(observation)
        for observation in fgar.load_dataset(paths.data / "room").observations
    ]
    observations = [segment.observation for segment in full_segments]
    shutil.rmtree(directory := paths.workspace / "many-labels", ignore_errors=True)
    bouts = (
        fgar.Segment(
            observations[n % len(full_segments)], f"class {n % 9}", None, n / 500, n / 500 + 0.01
        )
        for n in range(50_000)
    )
    open_store = partial(LabelStore, directory, paths.data / "room", observations)
    (store := open_store()).apply_change(edits.import_labels([], [*map(Label, bouts)]))
    store.exporter.write()
    actions = LabelActions(
        LabellingSession(full_segments, store, Resources.from_directory(paths.workspace))
    )
    marks = ({"video": 0, "label": "class 0", "start": n, "end": n + 0.5} for n in count(200))
    times = measure_min_times(
        lambda: actions.run_action("mark_bouts", {"marks": [{"item": next(marks)}]}), open_store
    )
    print_header("", "Seconds")
    for title, seconds in zip(("save a key", "open"), times, strict=True):
        print_row(title, f"{seconds:.3f}")


def _copy_observation(observation: fgar.Observation, copy_index: int) -> fgar.Observation:
    return observation.with_paths(lambda video: Path(f"{copy_index:02}", video.name))


if __name__ == "__main__":
    main(
        benchmark_suggestions,
        benchmark_search,
        benchmark_speed,
        benchmark_timeline,
        benchmark_store,
    )
