"""Grouping of classes for multi-label timelines.

A class group is a set of mutually exclusive classes. Classes of different groups can be active at
the same time.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np

from fgar.core.arrays import BoolArray, IntArray
from fgar.core.segment import Segment, group_by_observation
from fgar.core.time_steps import UNKNOWN

BOUNDARY_TOLERANCE_SECONDS = 0.4  # a shorter overlap may be an imprecise boundary
MIN_OVERLAP_FRACTION = 0.02  # of the rarer class's duration; less is taken for labelling error
_MAX_END_SECONDS = 1e6  # replaces the infinite end of a segment that lasts to the end of its video


@dataclass(frozen=True)
class ClassGroups:
    """A partition of classes into groups, derived from the pairs of classes that overlap in time.

    A `mask` is a boolean array of shape (n_classes, n_time_steps) that marks the active classes.

    Attributes:
        classes: The class names, sorted.
        pairs: The indices of each pair of classes that overlap.
    """

    classes: list[str]
    pairs: list[tuple[int, int]] = field(default_factory=list)

    @classmethod
    def from_segments(cls, segments: Iterable[Segment], strict: bool = False) -> Self:
        """Find the classes that overlap in `segments`.

        Imprecise boundaries and overlaps below `MIN_OVERLAP_FRACTION` count only if `strict`.
        """
        segments = list(segments)
        classes = sorted({segment.label for segment in segments})
        durations = np.zeros(len(classes))
        for segment in segments:
            durations[classes.index(segment.label)] += (
                min(segment.span[1], _MAX_END_SECONDS) - segment.span[0]
            )
        overlap_seconds = np.zeros((len(classes), len(classes)))
        for first, second, seconds in find_overlaps(segments):
            if first.label != second.label and (
                strict or not is_boundary_overlap(first, second, seconds)
            ):
                overlap_seconds[classes.index(first.label), classes.index(second.label)] += seconds
        threshold = 0.0 if strict else MIN_OVERLAP_FRACTION * np.minimum.outer(durations, durations)
        pairs = np.argwhere(np.triu(overlap_seconds + overlap_seconds.T > threshold)).tolist()
        return cls(classes, [(first, second) for first, second in pairs])

    @cached_property
    def overlaps(self) -> BoolArray:
        """The adjacency matrix of the overlap graph, shape (n_classes, n_classes)."""
        matrix = np.zeros((len(self.classes), len(self.classes)), bool)
        for first, second in self.pairs:
            matrix[first, second] = matrix[second, first] = True
        return matrix

    @cached_property
    def members(self) -> list[list[int]]:
        """The class indices of each group, from a greedy colouring of the overlap graph."""
        groups: dict[int, list[int]] = {}
        for class_index in np.argsort(self.overlaps.sum(axis=1), kind="stable").tolist():
            colour = next(
                i for i in count() if not self.overlaps[class_index, groups.get(i, [])].any()
            )
            groups.setdefault(colour, []).append(class_index)
        return [sorted(group) for group in groups.values()]

    @property
    def state_counts(self) -> list[int]:
        """Each group's number of states: one per class, plus "idle" if there are several groups."""
        return [len(group) + (len(self.members) > 1) for group in self.members]

    def are_steps_valid(self, mask: BoolArray) -> BoolArray:
        """Return whether each time step has a class, and no two mutually exclusive classes."""
        is_valid = np.asarray(mask.any(axis=0))
        multi_label_steps = np.flatnonzero(mask.sum(axis=0) > 1)
        is_exclusive = ~self.overlaps & ~np.eye(len(self.classes), dtype=bool)
        is_valid[multi_label_steps] = ~(
            (is_exclusive @ mask[:, multi_label_steps]) & mask[:, multi_label_steps]
        ).any(axis=0)
        return is_valid

    def encode_states(self, mask: BoolArray) -> IntArray:
        """Return each group's state, shape (n_time_steps, n_groups); UNKNOWN at invalid steps."""
        states = [
            np.where(mask[group].any(axis=0), mask[group].argmax(axis=0), len(group))
            for group in self.members
        ]
        return np.where(self.are_steps_valid(mask), states, UNKNOWN).T

    def decode_states(self, states: IntArray) -> BoolArray:
        """Return the class mask of `states`. This is the inverse of `encode_states`."""
        mask = np.zeros((len(self.classes), len(states)), bool)
        for group, group_states in zip(self.members, states.T, strict=True):
            mask[group] = group_states == np.arange(len(group))[:, None]
        return mask


def find_overlaps(segments: Sequence[Segment]) -> Iterator[tuple[Segment, Segment, float]]:
    """Yield (earlier, later, overlap in seconds) for overlapping segments of one observation.

    Each later segment is paired with at most one earlier segment per label.
    """
    for observation_segments in group_by_observation(segments).values():
        active: dict[str, Segment] = {}
        for segment in sorted(observation_segments, key=lambda segment: segment.span):
            start, end = segment.span
            active = {label: other for label, other in active.items() if other.span[1] > start}
            for other in active.values():
                yield other, segment, min(end, other.span[1], _MAX_END_SECONDS) - start
            if active.setdefault(segment.label, segment).span[1] < end:
                active[segment.label] = segment


def is_boundary_overlap(first: Segment, second: Segment, overlap_seconds: float) -> bool:
    """Return whether the overlap of two segments is short enough to be an imprecise boundary."""
    min_duration = min(end - start for start, end in (first.span, second.span))
    return overlap_seconds <= BOUNDARY_TOLERANCE_SECONDS and overlap_seconds < 0.9 * min_duration
