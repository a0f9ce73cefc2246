"""One descriptor's visual vocabulary: a PCA projection and a Gaussian mixture of attributes."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fgar.attributes.mixture import Mixture
from fgar.attributes.projection import Projection
from fgar.attributes.statistics import Statistics
from fgar.cache.records import RecordSlice, concatenate_records
from fgar.core.arrays import FloatArray, RecordArray
from fgar.core.registry import DESCRIPTORS, get_registered_name
from fgar.core.settings import EncoderSettings
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.clips import Clip

COORDINATE_SCALE = 4.0
"""Scales position and time, which run from 0 to 1, to about the variance of a whitened axis."""


@dataclass(frozen=True)
class Vocabulary:
    descriptor: Descriptor
    projection: Projection
    mixture: Mixture
    coordinate_scale: float

    @classmethod
    def fit(cls, descriptor: Descriptor, clips: Sequence[Clip], settings: EncoderSettings) -> Self:
        """Fit to a sample with the same number of records from each clip."""
        name = get_registered_name(DESCRIPTORS, descriptor)
        rng = np.random.default_rng([settings.seed, zlib.crc32(name.encode())])
        record_slices = [clip.load_records(descriptor) for clip in clips]
        samples = [
            record_slice.sample_records(-(-settings.mixture_samples // len(clips)), rng)
            for record_slice in record_slices
        ]
        phases = np.concatenate(
            list(map(RecordSlice.compute_phases, record_slices, samples, strict=True))
        )
        records = concatenate_records(samples, descriptor.dtype)
        values = descriptor.get_values(records)
        projection = Projection.fit(values, settings.components or descriptor.max_components)
        points = _project_with_coordinates(
            projection, values, COORDINATE_SCALE, records["position"], phases
        )
        return cls(
            descriptor, projection, Mixture.fit(points, settings.mixtures, rng), COORDINATE_SCALE
        )

    def project_records(
        self, records: RecordArray, record_slice: RecordSlice | None = None
    ) -> FloatArray:
        """Return `records` in the mixture's space, shape (n_records, n_dimensions).

        `record_slice` gives each record's relative time. Without it, the points have no time
        coordinate and belong to `timeless_mixture`.
        """
        values = self.descriptor.get_values(records)
        phases = [] if record_slice is None else [record_slice.compute_phases(records)]
        return _project_with_coordinates(
            self.projection, values, self.coordinate_scale, records["position"], *phases
        )

    def project_clip(self, clip: Clip) -> Iterator[FloatArray]:
        """Yield all records of `clip` in the mixture's space, in chunks."""
        record_slice = clip.load_records(self.descriptor)
        return (self.project_records(chunk, record_slice) for chunk in record_slice.read_chunks())

    @cached_property
    def timeless_mixture(self) -> Mixture:
        """The mixture marginalised over time, whose statistics are additive over intervals."""
        if self.projection.axes is None:
            return self.mixture
        means, variances = self.mixture.means[:, :-1], self.mixture.variances[:, :-1]
        return Mixture(self.mixture.weights, means.copy(), variances.copy())

    def compute_statistics(self, clips: Sequence[Clip]) -> Statistics:
        shape = len(clips), *self.mixture.means.shape
        totals = Statistics(
            *(np.zeros(array_shape, np.float32) for array_shape in (shape[:2], shape, shape))
        )
        for index, clip in enumerate(clips):
            parts = map(self.mixture.compute_statistics, self.project_clip(clip))
            for array, values in zip(totals.arrays, sum(parts, totals[index]).arrays, strict=True):
                array[index] = values
        return totals


def _project_with_coordinates(
    projection: Projection, values: FloatArray, scale: float, *coordinates: FloatArray
) -> FloatArray:
    points = projection.transform(values)
    if projection.axes is None:
        return points
    return np.hstack([points, scale * (np.column_stack(coordinates) - 0.5)], dtype=np.float32)
