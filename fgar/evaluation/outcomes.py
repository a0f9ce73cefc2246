"""Convert a model's predictions to the outcomes and timelines that a run stores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.errors import DataError, VideoError
from fgar.core.observation import Observation
from fgar.core.prediction import Prediction
from fgar.core.segment import Segment, has_timeline_labels
from fgar.core.settings import Settings
from fgar.core.timeline import BoutFilter, Timeline
from fgar.datasets.dataset import Dataset
from fgar.datasets.tables import list_groups
from fgar.encoding.clips import Clip, FailedClip, select_usable
from fgar.evaluation.clip_results import Outcome
from fgar.evaluation.timeline_metrics import HeldOutTimeline
from fgar.models.method import Method, TimelineMethod, format_clips_only, load_method_class
from fgar.video.decoding import probe_video

_NOMINAL_FRAME_RATE = 25.0


def require_timelines(dataset: Dataset, settings: Settings) -> None:
    """Raise `DataError` unless both the method and the labels support timelines."""
    if not issubclass(load_method_class(settings), TimelineMethod):
        raise DataError(f"{format_clips_only(settings)} Leave out --timeline.")
    if not has_timeline_labels(dataset.present.segments):
        raise DataError(
            f"Timelines need labels with a start and an end within longer recordings, and "
            f"{dataset.source} has cut clips."
        )


def select_scorable_timelines(
    timelines: list[HeldOutTimeline], segments: Sequence[Segment]
) -> list[HeldOutTimeline]:
    """Return the timelines to score.

    Sampled intervals give no valid bout metrics, so timelines that have only sampled labels are
    used only if there are no others.
    """
    exhaustive = [
        timeline
        for timeline in timelines
        if not all(segments[index].is_sampled for index in timeline.segment_indices)
    ]
    return exhaustive or timelines


def collect_outcomes(
    segments: Sequence[Segment],
    classes: Sequence[str],
    predictions: Iterable[tuple[int, int, Prediction]],
) -> tuple[list[Outcome], FloatArray]:
    """Return each segment's outcome, and the class scores, shape (n_segments, n_classes).

    `predictions` holds (segment index, fold index, prediction) for each test segment.
    """
    outcomes = [Outcome(segment) for segment in segments]
    scores = np.full((len(outcomes), len(classes)), -np.inf, np.float32)
    for index, fold, prediction in predictions:
        outcomes[index] = Outcome(
            prediction.segment, fold, prediction.label, prediction.confidence, prediction.reason
        )
        scores[index] = [
            (prediction.scores or prediction.probabilities).get(c, -np.inf) for c in classes
        ]
    return outcomes, scores


def segment_recordings(
    model: Method | None, test_clips: Mapping[int, Clip | FailedClip]
) -> Iterator[HeldOutTimeline]:
    """Yield the predicted timeline of each observation. `test_clips` is keyed by segment index."""
    for indices in list_groups(test_clips, lambda index: test_clips[index].segment.observation):
        clips = [test_clips[index] for index in indices]
        observation = clips[0].segment.observation
        if isinstance(model, TimelineMethod) and (usable_clips := select_usable(clips)):
            predicted = model.segment_recording(usable_clips[0].to_full_clip(), BoutFilter())
        else:
            predicted = Timeline(observation, reason=f"{observation} could not be labelled.")
        if predicted.reason:  # The recording's frames count as errors.
            start, end = observation.span[0], max(clip.segment.end or 0.0 for clip in clips)
            predicted = replace(predicted, duration=max(end - start, 0.0))
        yield HeldOutTimeline(predicted, indices, _read_frame_rate(observation))


def _read_frame_rate(observation: Observation) -> float:
    try:
        return probe_video(observation).frame_rate
    except VideoError:
        return _NOMINAL_FRAME_RATE
