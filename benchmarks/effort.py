"""Compare labelling strategies at equal annotation time, with the true labels as the oracle."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np
from common import Paths, format_percentages, main, print_header, print_row
from sklearn.metrics import f1_score

import fgar
from fgar.cache.resources import Resources
from fgar.core.segment import Segment, group_by_observation
from fgar.core.time_steps import compute_class_mask
from fgar.evaluation.plan import plan_evaluation
from fgar.labelling.active_learner import ActiveLearner
from fgar.labelling.index import SimilarityIndex
from fgar.labelling.suggestions import (
    COLD_START_LABEL_COUNT,
    compute_available_mask,
    select_next_rows,
)
from fgar.runtime.progress import Stage

SETTINGS = fgar.Settings.of("fast", sequence_model="linear", most_nested=0)
SEEDS = range(5)
KEY_PRESS_SECONDS = 1.5  # also the time to set a boundary
MIN_LABEL_SECONDS, MAX_BOUT_SECONDS, PASSAGE_SECONDS = 0.3, 6.0, 30.0
Strategy = Callable[[ActiveLearner, Sequence[Segment], np.random.Generator], Segment]
"""Selects the next segment to label, given the learner and the segments already watched."""


def sample_window(
    learner: ActiveLearner, watched: Sequence[Segment], rng: np.random.Generator
) -> Segment:
    windows = learner.index.windows
    return windows[rng.choice(np.flatnonzero(compute_available_mask(windows, watched)))]


def suggest_window(
    learner: ActiveLearner, watched: Sequence[Segment], rng: np.random.Generator
) -> Segment:
    windows = learner.index.windows
    return windows[
        select_next_rows(
            learner, compute_available_mask(windows, watched), 1, int(rng.integers(99))
        )[0]
    ]


def select_rare_bout(
    learner: ActiveLearner, watched: Sequence[Segment], rng: np.random.Generator
) -> Segment:
    """Return the middle of a predicted bout of the class with the fewest labels."""
    windows, counts = learner.index.windows, Counter(label.label for label in learner.labels)
    is_available = compute_available_mask(windows, watched)
    bouts = _predict_bouts(learner)
    bouts = [
        bout
        for bout in map(_trim_bout, bouts)
        if is_available[windows.find_representative_rows(bout)].all()
    ]
    if len(learner.labels) < COLD_START_LABEL_COUNT or not bouts:
        return suggest_window(learner, watched, rng)
    return min(bouts, key=lambda bout: counts[bout.label] + rng.random())


def _predict_bouts(learner: ActiveLearner) -> list[Segment]:
    """Return each run of consecutive windows with the same predicted class."""
    windows = learner.index.windows
    runs = groupby(
        range(len(windows)),
        lambda index: (windows.observation_indices[index], learner.predict_window(index)[0]),
    )
    return [
        replace(windows[rows[0]], label=label, end=windows[rows[-1]].end)
        for (_, label), (*rows,) in runs
        if label
    ]


def sample_passage(
    learner: ActiveLearner, watched: Sequence[Segment], rng: np.random.Generator
) -> Segment:
    """Return a random passage of `PASSAGE_SECONDS`, to be labelled exhaustively."""
    window = sample_window(learner, watched, rng)
    start = window.start // PASSAGE_SECONDS * PASSAGE_SECONDS
    return replace(window, start=start, end=start + PASSAGE_SECONDS)


def benchmark_room(paths: Paths) -> None:
    """Give each strategy a tenth of the time that labelling all training recordings takes."""
    dataset = fgar.load_dataset(paths.data / "room", no_action=True)
    resources, splits = Resources.from_directory(paths.workspace), []
    for fold in plan_evaluation(dataset).folds:
        splits.append([dataset.subset(rows).segments for rows in (fold.train, fold.test)])
    print_header("", "Frame accuracy", "Standard error", "Macro F1", "Standard error")
    _print_scores(
        "all labels",
        [resources.map_calls(_predict_frames, [(*pair, paths) for pair in splits], Stage.VALIDATE)],
    )
    strategies = {
        "random windows": sample_window,
        "suggestions": suggest_window,
        "rare bouts": select_rare_bout,
        "passages": sample_passage,
    }
    for title, strategy in strategies.items():
        calls = [[(strategy, seed, *pair, paths) for pair in splits] for seed in SEEDS]
        _print_scores(
            title,
            [
                resources.map_calls(_simulate_labelling, arguments, Stage.VALIDATE)
                for arguments in calls
            ],
        )


def _simulate_labelling(
    strategy: Strategy, seed: int, truth: Sequence[Segment], test: Sequence[Segment], paths: Paths
) -> np.ndarray:
    """Label with `strategy` until the time budget is spent, and return the test predictions."""
    full_segments = list(map(Segment, group_by_observation(truth)))
    index = SimilarityIndex.load_or_build(
        full_segments, None, SETTINGS, Resources.from_directory(paths.workspace, jobs=1)
    )
    labels, watched, rng = list[Segment](), list[Segment](), np.random.default_rng(seed)
    remaining_seconds = _estimate_labelling_seconds(truth) / 10
    while remaining_seconds > 0:
        watched.append(
            query := strategy(ActiveLearner.from_labels(index, labels, SETTINGS), watched, rng)
        )
        parts = (
            replace(
                bout,
                start=max(bout.start, query.start),
                end=min(bout.end, query.end),
                is_sampled=True,
            )
            for bout in truth
            if bout.observation == query.observation
            and bout.start < query.end
            and query.start < bout.end
        )
        new_labels = [part for part in parts if part.end - part.start >= MIN_LABEL_SECONDS]
        labels += new_labels
        remaining_seconds -= max(_estimate_labelling_seconds(new_labels), KEY_PRESS_SECONDS)
    return _predict_frames(labels, test, paths)


def _estimate_labelling_seconds(labels: Sequence[Segment]) -> float:
    """Return the seconds to watch `labels`, press a key for each, and set their boundaries."""
    boundary_count = len(labels) - len(group_by_observation(labels))
    watching_seconds = sum(label.end - label.start for label in labels)
    return watching_seconds + KEY_PRESS_SECONDS * (len(labels) + boundary_count)


def _trim_bout(bout: Segment) -> Segment:
    margin = max(bout.span[1] - bout.span[0] - MAX_BOUT_SECONDS, 0) / 2
    return replace(bout, start=bout.span[0] + margin, end=bout.span[1] - margin)


def _predict_frames(labels: Sequence[Segment], test: Sequence[Segment], paths: Paths) -> np.ndarray:
    """Return the true and the predicted label of each 0.1 s step, shape (2, n_steps)."""
    recognizer = fgar.Recognizer(SETTINGS, workspace=paths.workspace, jobs=1).fit(labels)
    classes, pairs = ["", *sorted(set(map(attrgetter("label"), [*labels, *test])))], []
    for observation, truth in group_by_observation(test).items():
        (timeline,) = recognizer.segment(observation)
        times = np.arange(0.05, timeline.duration, 0.1)
        pairs.append(
            [
                compute_class_mask(times, segments, classes).argmax(0)
                for segments in (truth, timeline.segments)
            ]
        )
    class_indices = np.hstack(pairs)
    return np.array(classes)[class_indices[:, class_indices[0] > 0]]


def _print_scores(title: str, by_seed: list[list[np.ndarray]]) -> None:
    scores = [
        (
            np.mean(true == predicted),
            f1_score(true, predicted, labels=np.unique(true), average="macro"),
        )
        for true, predicted in map(np.hstack, by_seed)
    ]
    errors = np.std(scores, axis=0) / max(len(scores) - 1, 1) ** 0.5
    print_row(title, *format_percentages(np.ravel([np.mean(scores, axis=0), errors], "F")))


if __name__ == "__main__":
    main(benchmark_room)
