"""A descriptor's values per frame, each the weighted sum of the frame's records."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from fgar.cache.records import compute_midpoints
from fgar.core.arrays import FloatArray, IntArray, RecordArray
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.clips import Clip
from fgar.encoding.descriptor_encoder import StepStatistics
from fgar.encoding.recordings import Recording


@dataclass(frozen=True)
class FrameValues:
    times: FloatArray  # (n_frames,)
    values: FloatArray  # (n_frames, n_values)

    @classmethod
    def from_clip(cls, descriptor: Descriptor, clip: Clip) -> Self:
        return cls._from_chunks(descriptor, clip.load_records(descriptor).read_chunks())

    @classmethod
    def from_recording(cls, descriptor: Descriptor, recording: Recording) -> Self:
        """Return the frames of `recording`, with times relative to its start."""
        frames = cls._from_chunks(descriptor, recording.read_records(descriptor, -np.inf, np.inf))
        return cls(frames.times - recording.start, frames.values)

    @property
    def mean(self) -> FloatArray:
        return self.values.sum(axis=0) / max(len(self.times), 1)

    def find_frame_indices(self, records: RecordArray) -> IntArray:
        """Return the index of each record's frame."""
        return np.searchsorted(self.times, compute_midpoints(records))

    def to_step_statistics(self, origin: FloatArray, hop: float) -> StepStatistics:
        """Give each time step a count of 1 and the nearest frame's offset from `origin`."""
        offsets = self.values - origin if len(self.times) else 0 * origin[None]
        borders = (self.times[1:] + self.times[:-1]) / 2

        def compute_sums(first: int, stop: int) -> tuple[FloatArray, FloatArray]:
            nearest = np.searchsorted(borders, (np.arange(first, stop) + 0.5) * hop)
            return np.ones((stop - first, 1), np.float32), offsets[nearest, None]

        return compute_sums

    @classmethod
    def _from_chunks(cls, descriptor: Descriptor, chunks: Iterable[RecordArray]) -> Self:
        parts = [
            _sum_by_time(
                compute_midpoints(chunk), chunk["weight"][:, None] * descriptor.get_values(chunk)
            )
            for chunk in chain(chunks, [np.empty(0, descriptor.dtype)])
        ]
        # The records of one frame may span two chunks.
        return cls(*_sum_by_time(*map(np.concatenate, zip(*parts, strict=True))))


def _sum_by_time(times: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    distinct, starts = np.unique(times, return_index=True)
    return distinct, np.add.reduceat(values, starts)
