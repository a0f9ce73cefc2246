"""The public `suggest` and `search` functions, from video paths to result rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.errors import DataError, UnavailableError
from fgar.core.observation import Observation
from fgar.core.segment import Segment, are_in_recordings, group_by_observation
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset, Videos, apply_true_rate, collect_segments
from fgar.datasets.gaps import get_end_time
from fgar.datasets.observation_types import resolve_observation_types
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.training_labels import select_training_labels
from fgar.datasets.video_finder import normalise_path
from fgar.labelling.active_learner import ActiveLearner
from fgar.labelling.candidate_windows import DEFAULT_WINDOW_SECONDS
from fgar.labelling.index import SimilarityIndex, add_appearance_descriptors
from fgar.labelling.suggestions import compute_available_mask, find_nearest_rows, select_next_rows
from fgar.video.decoding import probe_video

MIN_WINDOW_SECONDS = 0.25
MAX_RESULT_COUNT = 10_000


class QueryResults(list[dict[str, Any]]):
    """A list of result rows. `faults` holds a message for each input that was skipped."""

    def __init__(self, rows: Iterable[dict[str, Any]], faults: list[str]) -> None:
        super().__init__(rows)
        self.faults = faults


def suggest(
    videos: Videos,
    labels: Dataset | str | Path | None = None,
    count: int = 12,
    *,
    seconds: float | None = None,
    clips: bool = False,
    settings: Settings | None = None,
    true_rate: float | None = None,
    **options: Any,
) -> QueryResults:
    """Return the clips or windows that are most useful to label next, the best first.

    Args:
        videos: The videos to choose from: paths, observations, segments or a data set.
        labels: The existing labels, as a data set or its path.
        count: The maximum number of suggestions.
        seconds: The length of a window. By default it is 2 s, or about the median length of the
            labelled bouts if that is under 1 s.
        clips: Whether to suggest entire videos, which is automatic if `labels` are of entire
            videos. It cannot be combined with `seconds`.
        settings: The settings of the encoder and the classifier.
        true_rate: The actual frame rate of the videos, in frames per second.
        **options: `workspace`, `jobs` and the other options of `Recognizer`.

    Returns:
        A list of dicts with the observation's columns, `start`, `end`, the predicted class `guess`
        and its `confidence`. The last two are None with fewer than two labelled classes. The list's
        `faults` attribute has a message for each skipped input.

    Raises:
        DataError: If an argument is out of range, or fewer than two clips or windows are usable.
    """
    _check_count(count)
    if seconds is not None and not MIN_WINDOW_SECONDS <= seconds < math.inf:
        raise DataError(f"--seconds is {seconds:g}. Expected {MIN_WINDOW_SECONDS} or more.")
    if clips and seconds is not None:
        raise DataError("--clips suggests entire videos, and --seconds splits them. Use only one.")
    pool, settings = normalise_segments(videos, true_rate), settings or Settings()
    labelled = (
        [] if labels is None else normalise_segments(select_training_labels(labels).present, None)
    )
    observation_index = ObservationIndex(group_by_observation(pool))
    labelled = resolve_observation_types(
        [observation_index.reassign_segment(label) for label in labelled]
    )
    if clips or is_labelled_as_clips(pool, labelled):
        pool = mark_as_clips(pool)
    # If the labelled bouts are short, the window length is their median duration.
    durations = [label.end - label.span[0] for label in labelled if label.end is not None]
    has_short_bouts = (
        durations
        and are_in_recordings(labelled)
        and np.median(durations) < DEFAULT_WINDOW_SECONDS / 2
    )
    if seconds is None and has_short_bouts and not clips:
        seconds = _quantise_duration(float(np.median(durations)))
    extra_segments = list(
        map(Segment, group_by_observation(labelled).keys() - observation_index.observations)
    )
    resources = Resources.from_directory(**options)
    pool = resolve_observation_types([*pool, *extra_segments], resources.cache.probe_video)

    def create_learner(index_settings: Settings) -> ActiveLearner:
        index = SimilarityIndex.load_or_build(pool, seconds, index_settings, resources)
        return ActiveLearner.from_labels(index, labelled, settings)

    learner, warnings = create_learner(settings), []
    try:
        if learner.needs_appearance:
            learner = create_learner(add_appearance_descriptors(settings))
    except UnavailableError as error:
        warnings.append(f"Appearance features are unavailable. {error}")
    index = learner.index
    is_available = compute_available_mask(index.windows, [*labelled, *extra_segments])
    rows = select_next_rows(learner, is_available, count, settings.seed)
    predictions = ((index.windows[row], *learner.predict_window(row)) for row in rows)
    results = (
        _build_result_row(window, guess=prediction, confidence=confidence)
        for window, prediction, confidence in predictions
    )
    return QueryResults(results, index.failure_reasons + warnings)


def search(
    example: Segment | Observation | str | Path,
    videos: Videos,
    count: int = 10,
    *,
    settings: Settings | None = None,
    true_rate: float | None = None,
    **options: Any,
) -> QueryResults:
    """Return the clips or windows whose motion is most similar to `example`, the best first.

    Args:
        example: A video, observation or segment. It is excluded from the results.
        videos: The videos to search: paths, observations, segments or a data set.
        count: The maximum number of results.
        settings: The settings of the encoder.
        true_rate: The actual frame rate of the videos, in frames per second.
        **options: `workspace`, `jobs` and the other options of `Recognizer`.

    Returns:
        A list of dicts with the observation's columns, `start`, `end` and the cosine `similarity`.
        The list's `faults` attribute has a message for each skipped input.

    Raises:
        DataError: If `count` is out of range, `example` is empty or unusable, or fewer than two
            clips or windows are usable.
    """
    _check_count(count)
    pool, resources = normalise_segments(videos, true_rate), Resources.from_directory(**options)
    query = example if isinstance(example, Segment) else Segment(example)
    (example,) = normalise_segments([query], true_rate)
    start, end = example.span
    end = min(end, probe_video(example.observation).duration or 0)
    if not 0 <= start < end:
        raise DataError(f"{example} is empty. Give a start and an end within the video.")
    pool = resolve_observation_types(pool, resources.cache.probe_video)
    is_clip = example.span == example.observation.span and not are_in_recordings(pool)
    seconds = None if is_clip else _quantise_duration(end - start)
    index = SimilarityIndex.load_or_build(pool, seconds, settings or Settings(), resources)
    hits = find_nearest_rows(index, index.embed_segment(example, resources), count, [example])
    return QueryResults(
        (_build_result_row(index.windows[row], similarity=similarity) for row, similarity in hits),
        index.failure_reasons,
    )


def normalise_segments(videos: Videos, true_rate: float | None) -> list[Segment]:
    """Return the segments of `videos`, with absolute paths and `true_rate` applied."""
    segments = (
        replace(segment, observation=segment.observation.with_paths(normalise_path))
        for segment in collect_segments(videos)
    )
    return apply_true_rate(segments, true_rate)


def is_labelled_as_clips(pool: Sequence[Segment], labels: Sequence[Segment]) -> bool:
    """Return whether `labels` show that `pool` holds clips, though long enough for recordings.

    `labels` must have `is_recording` set. `pool` is unresolved, since its types depend on `labels`.
    """
    if not labels or are_in_recordings(labels):
        return False
    with_labels = resolve_observation_types([*labels, *pool])[len(labels) :]
    return not are_in_recordings(with_labels) and are_in_recordings(resolve_observation_types(pool))


def mark_as_clips(pool: Sequence[Segment]) -> list[Segment]:
    return [
        replace(segment, observation=replace(segment.observation, is_recording=False))
        for segment in pool
    ]


def _build_result_row(window: Segment, **columns: object) -> dict[str, Any]:
    end = get_end_time(window.observation) if window.end is None else window.end
    return window.observation.to_full_row() | {"start": window.span[0], "end": end, **columns}


def _quantise_duration(seconds: float) -> float:
    """Round to a power of √2, so that examples of similar length share an index."""
    return round(2 ** (round(2 * math.log2(max(seconds, MIN_WINDOW_SECONDS))) / 2), 2)


def _check_count(count: int) -> None:
    if not 1 <= count <= MAX_RESULT_COUNT:
        raise DataError(f"--count is {count}. Expected 1 to {MAX_RESULT_COUNT:,}.")
