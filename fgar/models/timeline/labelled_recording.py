"""A recording's label and training weight at each time step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray, IntArray
from fgar.core.class_groups import ClassGroups
from fgar.core.time_steps import UNKNOWN, compute_class_mask
from fgar.datasets.gaps import NO_ACTION
from fgar.encoding.clips import Clip
from fgar.encoding.recordings import Recording
from fgar.encoding.time_scales import TimeScales


@dataclass(frozen=True)
class LabelledRecording:
    full_clip: Clip
    recording: Recording
    states: IntArray  # (n_steps, n_groups)
    weights: FloatArray
    """Each step's training weight, (n_steps,). Classes with short bouts have higher weights."""
    segment_indices: IntArray
    """The index of each step's segment, as used by the folds, or UNKNOWN: (n_steps,)."""

    @classmethod
    def from_clips(
        cls,
        recording: Recording,
        clips: Mapping[int, Clip],
        class_groups: ClassGroups,
        scales: TimeScales,
        hop: float,
    ) -> Self:
        """Label the steps of `recording`. `clips` are its clips, keyed by segment index."""
        times = recording.compute_step_times(hop)
        mask = compute_class_mask(times, recording.segments, class_groups.classes)
        if NO_ACTION in class_groups.classes:  # One subject in a frame may rest while another acts.
            mask[class_groups.classes.index(NO_ACTION)] &= mask.sum(axis=0) == 1
        for gap in recording.cached.gaps:
            mask[:, slice(*np.searchsorted(times, (gap.start, gap.end)))] = False
        states, segments = class_groups.encode_states(mask), np.full(len(times), UNKNOWN)
        for index, clip in clips.items():
            segments[slice(*np.searchsorted(times, clip.segment.span))] = index
        segments[states[:, 0] == UNKNOWN] = UNKNOWN
        weights = (mask.T * scales.compute_duration_ratios(class_groups.classes)).max(
            axis=1, initial=1.0
        )
        return cls(next(iter(clips.values())).to_full_clip(), recording, states, weights, segments)

    @property
    def has_bouts(self) -> bool:
        """Whether the labels are mostly complete bouts rather than sampled intervals."""
        segments = self.recording.segments
        return 2 * sum(segment.is_sampled for segment in segments) <= len(segments)

    def select_states(self, segment_indices: IntArray) -> IntArray:
        """Return `states`, with UNKNOWN outside the segments in `segment_indices`."""
        return np.where(
            np.isin(self.segment_indices, segment_indices)[:, None], self.states, UNKNOWN
        )

    def has_any_segment(self, segment_indices: IntArray) -> bool:
        return bool(np.isin(self.segment_indices, segment_indices).any())
