"""Decode time-step scores into a timeline, with the same abstention rules for every model."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment
from fgar.core.time_steps import UNKNOWN, find_label_bouts, find_mask_bouts
from fgar.core.timeline import BoutFilter, Gap, Reason, Timeline, UnobservedReason
from fgar.datasets.gaps import get_end_time
from fgar.encoding.clips import Clip
from fgar.models.timeline.scores import TimeStepScores
from fgar.models.timeline.stillness import is_motionless

MIN_CONFIDENCE_GAIN = 0.15
"""A bout's mean probability must exceed chance by this fraction of (1 − chance)."""


class AbstentionReason(Reason):
    """Why the model gives an observed interval no label."""

    IMPROBABLE = "no class is probable enough", "improbable"
    NOVEL_MOVEMENT = "the movement is unlike every class", "novel_movement"
    MOTIONLESS = "nothing moves", "motionless"
    AMBIGUOUS = "the classes are about equally probable", "ambiguous"
    BELOW_MIN_CONFIDENCE = "the confidence is below the requested minimum", "below_min_confidence"
    BELOW_MIN_DURATION = "the bout is shorter than the requested minimum", "below_min_duration"


_REASONS: list[str] = [*AbstentionReason, *UnobservedReason]


def compute_min_probability(chance: float) -> float:
    return chance + MIN_CONFIDENCE_GAIN * (1 - chance)


def compute_min_novel_steps(step_count: int, hop: float) -> int:
    """Return how many novel steps flag a bout: over half of its steps, or over one second."""
    return min(step_count // 2, int(1 / hop)) + 1


def decode_timeline(
    full_clip: Clip,
    scores: TimeStepScores,
    still_classes: Collection[str],
    bout_filter: BoutFilter,
    gaps: Sequence[Gap] = (),
) -> Timeline:
    """Decode `scores` into bouts, and give each unlabelled interval its abstention reason."""
    return _TimelineBuilder(full_clip, scores, gaps).build_timeline(still_classes, bout_filter)


class _TimelineBuilder:
    def __init__(self, full_clip: Clip, scores: TimeStepScores, gaps: Sequence[Gap]) -> None:
        self._full_clip, self._scores, self._gaps = full_clip, scores, gaps
        cached = full_clip.cached
        # The last step may end a little after the video does.
        self._start = cached.span[0]
        self._end = get_end_time(cached.observation, cached.cache.probe_video) or cached.span[1]
        self._exact_times: dict[int, float] = {}
        """The exact time of each step boundary that coincides with the edge of a gap."""
        shape = len(scores.class_groups.classes), len(scores.is_novel)
        self._mask: BoolArray = np.zeros(shape, bool)
        self._probabilities: FloatArray = np.zeros(shape, np.float32)
        self._chance_levels = np.zeros(shape[0])
        self._reasons: IntArray = np.where(
            scores.is_novel,
            _REASONS.index(AbstentionReason.NOVEL_MOVEMENT),
            _REASONS.index(AbstentionReason.IMPROBABLE),
        )
        for members, group_scores in zip(
            scores.class_groups.members, scores.group_scores, strict=True
        ):
            states = group_scores.decoder.decode(group_scores.evidence)
            self._mask[members] = states == np.arange(len(members))[:, None]
            self._probabilities[members] = group_scores.probabilities[:, : len(members)].T
            self._chance_levels[members] = group_scores.chance_levels[: len(members)]

    def build_timeline(self, still_classes: Collection[str], bout_filter: BoutFilter) -> Timeline:
        classes, cached = self._scores.class_groups.classes, self._full_clip.cached
        midpoints = cached.span[0] + (np.arange(len(self._reasons)) + 0.5) * self._scores.hop
        is_still = is_motionless(cached, midpoints)
        for class_index, first, stop in find_mask_bouts(self._mask):
            # A model with motionless classes distinguishes them from pauses and low-light motion.
            is_pause = bool(still_classes) and is_still[first:stop].mean() < 0.5
            if not (is_pause or classes[class_index] in still_classes):
                self._mask[class_index, first:stop] = ~is_still[first:stop]
        self._reasons[is_still] = _REASONS.index(AbstentionReason.MOTIONLESS)
        for gap in self._gaps:
            first, stop = np.searchsorted(midpoints, (gap.start, gap.end)).tolist()
            if first < stop:
                self._mask[:, first:stop], self._reasons[first:stop] = (
                    False,
                    _REASONS.index(gap.reason),
                )
                self._exact_times |= {first: gap.start, stop: gap.end}
        self._resolve_overlaps()
        bouts = []
        for class_index, first, stop in find_mask_bouts(self._mask):
            if reason := self._find_rejection_reason(class_index, first, stop, bout_filter):
                self._mask[class_index, first:stop], self._reasons[first:stop] = (
                    False,
                    _REASONS.index(reason),
                )
            else:
                bouts.append((class_index, first, stop))
        reasons = np.where(self._mask.any(axis=0), UNKNOWN, self._reasons)
        observation = replace(self._full_clip.segment.observation, is_recording=True)
        return Timeline(
            observation,
            self._end - self._start,
            tuple(self._create_segment(observation, *bout) for bout in bouts),
            tuple(
                Gap(self._get_step_time(a), self._get_step_time(b), _REASONS[n])
                for n, a, b in find_label_bouts(reasons)
            ),
            notes=(cached.crop_warning,) if cached.crop_warning else (),
        )

    def _create_segment(
        self, observation: Observation, class_index: int, first: int, stop: int
    ) -> Segment:
        label = self._scores.class_groups.classes[class_index]
        start = self._get_step_time(first)
        end = self._get_step_time(stop)
        novel_count = int(self._scores.is_novel[first:stop].sum())
        is_novel = novel_count >= compute_min_novel_steps(stop - first, self._scores.hop)
        prediction = PredictionMetadata(
            self._compute_confidence(class_index, first, stop),
            self._scores.is_novel_scene or is_novel,
        )
        return Segment(observation, label, start=start, end=end, prediction=prediction)

    def _resolve_overlaps(self) -> None:
        """Where classes overlap that never did in training, keep the more confident bout."""
        class_groups = self._scores.class_groups
        if len(class_groups.members) > 1:
            mask = np.zeros_like(self._mask)
            for class_index, first, stop in sorted(
                find_mask_bouts(self._mask), key=lambda bout: -self._compute_confidence(*bout)
            ):
                mask[class_index, first:stop] = ~mask[
                    ~class_groups.overlaps[class_index], first:stop
                ].any(axis=0)
            self._mask = mask

    def _find_rejection_reason(
        self, class_index: int, first: int, stop: int, bout_filter: BoutFilter
    ) -> AbstentionReason | None:
        confidence = self._compute_confidence(class_index, first, stop)
        if confidence < compute_min_probability(self._chance_levels[class_index]):
            return AbstentionReason.AMBIGUOUS
        if confidence < bout_filter.min_confidence:
            return AbstentionReason.BELOW_MIN_CONFIDENCE
        return (
            AbstentionReason.BELOW_MIN_DURATION
            if self._get_step_time(stop) - self._get_step_time(first)
            < bout_filter.min_duration - 1e-9
            else None
        )

    def _compute_confidence(self, class_index: int, first: int, stop: int) -> float:
        return float(self._probabilities[class_index, first:stop].mean())

    def _get_step_time(self, step: int) -> float:
        time = self._exact_times.get(step, self._start + step * self._scores.hop)
        # Rounding must not take the last bout past the end.
        return min(round(time, 3), math.floor(self._end * 1000 + 1e-6) / 1000)
