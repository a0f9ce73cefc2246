"""The candidates for labelling: entire clips, and overlapping windows of recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray, IntArray
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.datasets.gaps import get_end_time

DEFAULT_WINDOW_SECONDS = 2.0
WINDOWS_PER_INSTANT = 2  # the stride is the window length divided by this
MIN_COVERAGE = 0.6  # the fraction of a window that a label must cover to represent it


@dataclass(frozen=True)
class CandidateWindows:
    """Clips and windows of recordings, sorted by observation and then by start time."""

    observations: list[Observation]
    observation_indices: IntArray  # into `observations`, shape (n_windows,)
    spans: FloatArray  # shape (n_windows, 2); an entire video has an infinite end

    @classmethod
    def from_segments(cls, segments: Sequence[Segment], seconds: float | None = None) -> Self:
        """Split recordings into windows that overlap by half. Explicit spans are not split.

        The observations of `segments` must have `is_recording` set. With `seconds`, every video
        longer than twice that is split, whether clip or recording.
        """
        segments_by_observation = group_by_observation(segments)
        observations = sorted(
            segments_by_observation, key=lambda observation: (observation.video, str(observation))
        )
        rows = {
            (observation_index, *span)
            for observation_index, observation in enumerate(observations)
            for segment in segments_by_observation[observation]
            for span in _split_segment(segment, seconds)
        }
        table = np.array(sorted(rows)).reshape(-1, 3)
        return cls(observations, table[:, 0].astype(int), table[:, 1:])

    def __len__(self) -> int:
        return len(self.observation_indices)

    def __getitem__(self, row: int) -> Segment:
        start, end = self.spans[row].tolist()
        observation = self.observations[self.observation_indices[row]]
        if (start, end) == observation.span:
            return Segment(observation)
        return Segment(observation, start=start, end=end)

    @cached_property
    def are_in_recordings(self) -> bool:
        """Whether more than half of the windows are in recordings."""
        is_recording = np.array(
            [bool(observation.is_recording) for observation in self.observations]
        )
        return bool(is_recording[self.observation_indices].mean() > 0.5)

    def get_observation_rows(self, observation: Observation) -> IntArray:
        observation_index = self._index_by_observation.get(observation, -1)
        return np.arange(
            *np.searchsorted(self.observation_indices, [observation_index, observation_index + 1])
        )

    def find_overlapping_rows(self, segment: Segment) -> tuple[IntArray, FloatArray]:
        """Return the rows that `segment` overlaps, and the fraction of each that it covers."""
        rows, (start, end) = self.get_observation_rows(segment.observation), segment.span
        starts, ends = self.spans[rows].T
        is_overlapped = (starts < end - 1e-3) & (start < ends - 1e-3)
        starts, ends = starts[is_overlapped], np.minimum(ends[is_overlapped], 1e9)
        fractions = (np.minimum(ends, end) - np.maximum(starts, start)) / (ends - starts)
        return rows[is_overlapped], fractions

    def find_representative_rows(self, segment: Segment) -> IntArray:
        """Return the rows that `segment` covers by `MIN_COVERAGE`, or else the best covered."""
        rows, fractions = self.find_overlapping_rows(segment)
        return rows[fractions >= np.minimum(MIN_COVERAGE, fractions.max(initial=0))]

    @cached_property
    def _index_by_observation(self) -> dict[Observation, int]:
        return {observation: index for index, observation in enumerate(self.observations)}


def _split_segment(segment: Segment, seconds: float | None) -> list[tuple[float, float]]:
    observation, length = segment.observation, seconds or DEFAULT_WINDOW_SECONDS
    if segment.span != observation.span or not (seconds or observation.is_recording):
        return [segment.span]
    first_start, end = observation.span[0], get_end_time(observation) or 0.0
    if end - first_start <= 2 * length:
        return [segment.span]
    starts = np.append(
        np.arange(first_start, end - 1.25 * length, length / WINDOWS_PER_INSTANT), end - length
    )
    return [(round(start, 3), round(start + length, 3)) for start in starts.tolist()]
