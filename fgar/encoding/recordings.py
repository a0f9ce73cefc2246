"""Recordings: an observation's records from its start to its end, with its labels."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fgar.core.arrays import FloatArray, RecordArray
from fgar.core.segment import Segment
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.clips import Clip

Span = tuple[float, float]
Mirror = tuple[int, ...]
"""The flipped axes: 0 for horizontal, 1 for vertical."""


@dataclass(frozen=True)
class Recording:
    cached: CachedVideo
    segments: Sequence[Segment] = ()
    hidden: Sequence[Span] = ()
    """Test intervals, whose records are excluded from training even as context."""
    mirror: Mirror = ()

    @property
    def identity(self) -> object:
        """A key for all that the recording's vectors depend on, which excludes its labels."""
        cached = self.cached
        return cached.identity, cached.settings, cached.span, sorted(self.hidden), self.mirror

    @property
    def start(self) -> float:
        """The start of the first time step, in seconds."""
        return self.cached.span[0]

    def count_steps(self, hop: float) -> int:
        return max(1, math.ceil((self.cached.span[1] - self.start) / hop - 1e-6))

    def compute_step_times(self, hop: float) -> FloatArray:
        """Return the midpoint of each time step of `hop` seconds."""
        return self.start + (np.arange(self.count_steps(hop)) + 0.5) * hop

    def read_records(
        self, descriptor: Descriptor, start: float, end: float
    ) -> Iterator[RecordArray]:
        """Yield the records from `start` to `end` seconds, within the observation's span."""
        start, end = np.clip((start, end), *self.cached.observation.span)
        file = self.cached.load_records(descriptor)
        for chunk in file.read(*np.searchsorted(file.times, (start, end))):
            yield reduce(descriptor.mirror_records, self.mirror, self._exclude_hidden(chunk))

    def _exclude_hidden(self, records: RecordArray) -> RecordArray:
        """Return the records that overlap no `hidden` interval."""
        starts, ends = records["start"], records["end"]
        earliest, latest = starts.min(initial=np.inf), ends.max(initial=-np.inf)
        overlapping = [
            (first, last) for first, last in self.hidden if first <= latest and earliest < last
        ]
        is_hidden = [(first <= ends) & (starts < last) for first, last in overlapping]
        return records[~np.any(is_hidden, axis=0)] if overlapping else records


def group_into_recordings(
    clips: Sequence[Clip], hidden: Sequence[Clip] = ()
) -> list[tuple[Recording, list[int]]]:
    """Return one recording for each distinct view and span, with the indices of its clips.

    The labels of subjects that share a view are merged.
    """
    indices, hidden_spans = defaultdict(list), defaultdict(list)
    for index, clip in enumerate(clips):
        indices[clip.cached.identity, clip.cached.span].append(index)
    for clip in hidden:
        hidden_spans[clip.content].append(clip.segment.span)
    return [
        (
            Recording(
                first.cached,
                [clips[member].segment for member in members],
                hidden_spans[first.content],
            ),
            members,
        )
        for _, members in sorted(indices.items())
        for first in [clips[members[0]]]
    ]
