"""Frame-level and segment-level metrics of predicted timelines (Lea et al., 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any, Self

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.class_groups import ClassGroups
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.time_steps import (
    Bout,
    compute_class_mask,
    compute_cohens_kappa,
    find_mask_bouts,
    find_runs,
)
from fgar.core.timeline import Timeline
from fgar.datasets.gaps import NO_ACTION
from fgar.measures.bout_scores import compute_correlation, compute_edit_score, count_matches

MAX_BRIDGED_SECONDS = 0.5
OVERLAP_PERCENTAGES = (10, 25, 50)
TIMELINE_METRIC_NAMES = (
    "frame_accuracy",
    "frame_macro_f1",
    "edit",
    *(f"f1_{overlap}" for overlap in OVERLAP_PERCENTAGES),
)


@dataclass(frozen=True)
class HeldOutTimeline:
    """A recording's predicted timeline, with the indices of its true segments in the fold."""

    predicted: Timeline
    segment_indices: list[int]
    frame_rate: float
    removes_unscored_frames: bool = False
    """Whether unscored frames are removed before scoring, which joins the bouts around them."""


@dataclass(frozen=True)
class ScoredRecording:
    """The frame counts and bouts of one recording, from which the metrics are computed."""

    observation: Observation
    frame_rate: float
    scored_count: int
    correct_count: int
    frame_counts: IntArray
    """Counts of true, predicted and true positive frames, shape (3, n_classes)."""
    true: list[Bout]
    predicted: list[Bout]

    @classmethod
    def from_masks(
        cls,
        observation: Observation,
        frame_rate: float,
        true: BoolArray,
        predicted: BoolArray,
        class_groups: ClassGroups,
    ) -> Self:
        """Build from class masks, shape (n_classes, n_frames), ignoring unscored frames.

        Unscored frames still separate the bouts on either side. An abstention of at most
        `MAX_BRIDGED_SECONDS` is a frame error, but does not split a bout of `no action`.
        """
        is_scored = class_groups.are_steps_valid(true)
        true, predicted = true & is_scored, predicted & is_scored
        correct_count = int(((true == predicted).all(axis=0) & is_scored).sum())
        frame_counts = np.array([mask.sum(axis=1) for mask in (true, predicted, true & predicted)])
        if NO_ACTION in class_groups.classes:
            is_abstention = is_scored & ~predicted.any(axis=0)
            row = predicted[class_groups.classes.index(NO_ACTION)]
            for (_, first), (stop, _) in pairwise(find_runs(row).tolist()):
                is_brief = stop - first <= MAX_BRIDGED_SECONDS * frame_rate
                row[first:stop] = is_brief and is_abstention[first:stop].all()
        bouts = find_mask_bouts(true), find_mask_bouts(predicted)
        return cls(
            observation, frame_rate, int(is_scored.sum()), correct_count, frame_counts, *bouts
        )

    @property
    def bout_counts(self) -> IntArray:
        """The numbers of true and predicted bouts, shape (2, n_classes)."""
        sides = ([label for label, _, _ in bouts] for bouts in (self.true, self.predicted))
        return np.array([np.bincount(side, minlength=self.frame_counts.shape[1]) for side in sides])

    @property
    def durations(self) -> FloatArray:
        """The true and predicted total durations in seconds, shape (2, n_classes)."""
        return self.frame_counts[:2] / self.frame_rate


@dataclass(frozen=True)
class TimelineScores:
    recordings: list[ScoredRecording]
    class_groups: ClassGroups

    def to_json(self) -> dict[str, float]:
        """Return frame accuracy, frame macro F1, edit score, and segment F1 at each overlap."""
        true, predicted, true_positive = self._frame_counts
        is_tested, pairs = true > 0, self._bouts_by_group
        bout_count = max(sum(len(side) for pair in pairs for side in pair), 1)
        f1 = 2 * true_positive[is_tested] / (true + predicted)[is_tested]
        correct_count = sum(recording.correct_count for recording in self.recordings)
        scores = {
            "frame_accuracy": correct_count / max(self._scored_count, 1),
            "frame_macro_f1": float(f1.mean()) if len(f1) else 0.0,
            "edit": float(np.mean([compute_edit_score(*pair) for pair in pairs if any(pair)] or 0)),
        }
        for overlap in OVERLAP_PERCENTAGES:
            match_count = sum(count_matches(*pair, overlap / 100) for pair in pairs)
            scores[f"f1_{overlap}"] = 2 * match_count / bout_count
        return scores

    def to_class_rows(self) -> list[dict[str, Any]]:
        """Return each class's frame agreement, and its agreement on bout counts and durations.

        Biases and correlations are over recordings. A bias is the mean of predicted minus true.
        """
        measures = {
            "count": np.array([recording.bout_counts for recording in self.recordings]),
            "duration": np.array([recording.durations for recording in self.recordings]),
        }
        rows = []
        for class_index, (true, predicted, true_positive) in enumerate(
            self._frame_counts.T.tolist()
        ):
            row = {
                "label": self.class_groups.classes[class_index],
                "frame_f1": 2 * true_positive / max(true + predicted, 1),
                "kappa": compute_cohens_kappa(true, predicted, true_positive, self._scored_count),
            }
            for name, values in measures.items():
                true_values, predicted_values = values[:, :, class_index].T
                row[f"{name}_bias"] = float(np.mean(predicted_values - true_values))
                row[f"{name}_correlation"] = compute_correlation(true_values, predicted_values)
            rows.append(row)
        return rows

    def to_recording_rows(self) -> list[dict[str, Any]]:
        """Return the bout count and total duration in seconds, for each recording and class."""
        keys = ("label", "true_count", "predicted_count", "true_duration", "predicted_duration")
        rows = []
        for recording in self.recordings:
            columns = *recording.bout_counts.tolist(), *recording.durations.round(3).tolist()
            for values in zip(self.class_groups.classes, *columns, strict=True):
                rows.append(recording.observation.to_row() | dict(zip(keys, values, strict=True)))
        return rows

    @cached_property
    def _frame_counts(self) -> IntArray:
        return np.sum([recording.frame_counts for recording in self.recordings], axis=0)

    @property
    def _scored_count(self) -> int:
        return sum(recording.scored_count for recording in self.recordings)

    @property
    def _bouts_by_group(self) -> list[tuple[list[Bout], list[Bout]]]:
        """The true and predicted bouts per recording and class group, excluding `no action`."""
        pairs = []
        for recording, members in product(self.recordings, self.class_groups.members):
            if recording.scored_count:
                actions = {
                    index for index in members if self.class_groups.classes[index] != NO_ACTION
                }
                true = [bout for bout in recording.true if bout[0] in actions]
                pairs.append((true, [bout for bout in recording.predicted if bout[0] in actions]))
        return pairs


def score_timelines(
    timelines: Sequence[HeldOutTimeline], segments: Sequence[Segment], classes: list[str]
) -> TimelineScores:
    """Compare `timelines` with the true `segments`, sampled at the midpoint of each frame."""
    # A saved model may have classes that the labels lack.
    true_groups = ClassGroups.from_segments(segments)
    indices = list(map(classes.index, true_groups.classes))
    class_groups = ClassGroups(classes, [(indices[a], indices[b]) for a, b in true_groups.pairs])
    recordings = []
    for timeline in timelines:
        predicted, frame_rate = timeline.predicted, timeline.frame_rate
        times = (
            predicted.span[0]
            + (np.arange(round(predicted.duration * frame_rate)) + 0.5) / frame_rate
        )
        true = [segments[index] for index in timeline.segment_indices]
        masks = [
            compute_class_mask(times, source, classes) for source in (true, predicted.segments)
        ]
        if timeline.removes_unscored_frames:
            masks = [source[:, class_groups.are_steps_valid(masks[0])] for source in masks]
        recordings.append(
            ScoredRecording.from_masks(
                predicted.observation, frame_rate, masks[0], masks[1], class_groups
            )
        )
    return TimelineScores(recordings, class_groups)
