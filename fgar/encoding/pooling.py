"""Encoders for descriptors with a few records per second, which is too few to fit a mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fgar.attributes.projection import compute_principal_axes
from fgar.cache.vectors import Vectors
from fgar.core.arrays import FloatArray, IntArray
from fgar.core.settings import EncoderSettings
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.clips import Clip
from fgar.encoding.descriptor_encoder import StepStatistics, TrainableEncoder
from fgar.encoding.frame_values import FrameValues
from fgar.encoding.recordings import Recording

CHANGE_AXIS_COUNT = 64
MAX_SAMPLE_FRAMES = 20_000


@dataclass(frozen=True)
class MeanEncoder(TrainableEncoder):
    """Encodes a clip as the mean of its frames."""

    descriptor: Descriptor
    centre: FloatArray  # of the training clips, (n_values,)

    @classmethod
    def fit(
        cls, descriptor: Descriptor, clips: Sequence[Clip], settings: EncoderSettings
    ) -> tuple[Self, Vectors]:
        means = np.array([FrameValues.from_clip(descriptor, clip).mean for clip in clips])
        return cls(descriptor, centre := means.mean(axis=0)), Vectors.from_values(means - centre)

    def encode(self, clips: Sequence[Clip]) -> Vectors:
        return Vectors.from_values(
            [FrameValues.from_clip(self.descriptor, clip).mean - self.centre for clip in clips]
        )

    def compute_contributions(self, clip: Clip, direction: FloatArray) -> FloatArray:
        record_slice = clip.load_records(self.descriptor)
        records = record_slice.read_all()
        projections = (self.descriptor.get_values(records) - self.centre) @ direction
        return records["weight"] * projections / (record_slice.stop - record_slice.first)

    def create_step_statistics(self, recording: Recording, hop: float) -> StepStatistics:
        return FrameValues.from_recording(self.descriptor, recording).to_step_statistics(
            self.centre, hop
        )


@dataclass(frozen=True)
class ChangeEncoder(TrainableEncoder):
    """Encodes a clip by second-order pooling of its frames' directions from their mean.

    Subtracting the mean removes most of the scene. The vector holds the outer products of the
    directions, summed within soft time periods, so the product of two vectors measures the
    similarity of frames at similar relative times.
    """

    descriptor: Descriptor
    axes: FloatArray  # (n_values, n_axes)
    n_periods: int = 4
    period_width: float = 0.8
    """The width of each period's Gaussian weighting, in periods."""
    constant: float = 0.39
    """A homogeneous coordinate, whose products distinguish a direction from its opposite."""

    @classmethod
    def fit(
        cls, descriptor: Descriptor, clips: Sequence[Clip], settings: EncoderSettings
    ) -> tuple[Self, Vectors]:
        clip_frames = [FrameValues.from_clip(descriptor, clip) for clip in clips]
        changes = np.concatenate([frames.values - frames.mean for frames in clip_frames])
        sample = changes[:: -(-len(changes) // MAX_SAMPLE_FRAMES)]
        encoder = cls(
            descriptor,
            compute_principal_axes(sample / _compute_norms(sample), CHANGE_AXIS_COUNT)[0],
        )
        return encoder, Vectors.from_values(list(map(encoder._encode_frames, clip_frames)))

    def encode(self, clips: Sequence[Clip]) -> Vectors:
        return Vectors.from_values(
            [self._encode_frames(FrameValues.from_clip(self.descriptor, clip)) for clip in clips]
        )

    def compute_contributions(self, clip: Clip, direction: FloatArray) -> FloatArray:
        """Hold one factor of each product fixed, so that the vector is linear in the records."""
        frames = FrameValues.from_clip(self.descriptor, clip)
        records = clip.load_records(self.descriptor).read_all()
        coordinates, norms = self._compute_coordinates(frames)
        rows, columns, gains = self._upper_triangle
        quadratic_forms = np.zeros((self.n_periods, len(coordinates.T), len(coordinates.T)))
        quadratic_forms[:, rows, columns] = direction.reshape(self.n_periods, -1) * gains
        gradients = np.einsum(
            "pf,pij,fj->fi",
            self._compute_period_weights(frames),
            (quadratic_forms + quadratic_forms.mT) / 2,
            coordinates,
        )
        frame_indices = frames.find_frame_indices(records)
        offsets = (
            (self.descriptor.get_values(records) - frames.mean) @ self.axes / norms[frame_indices]
        )
        projections = (offsets * gradients[frame_indices, :-1]).sum(
            axis=1
        ) + self.constant * gradients[frame_indices, -1]
        return records["weight"] * projections

    def create_step_statistics(self, recording: Recording, hop: float) -> StepStatistics:
        frames = FrameValues.from_recording(self.descriptor, recording)
        return frames.to_step_statistics(frames.mean, hop)

    def _encode_frames(self, frames: FrameValues) -> FloatArray:
        coordinates, _ = self._compute_coordinates(frames)
        rows, columns, gains = self._upper_triangle
        products = (coordinates.T * self._compute_period_weights(frames)[:, None]) @ coordinates
        return (products[:, rows, columns] * gains).ravel()

    def _compute_coordinates(self, frames: FrameValues) -> tuple[FloatArray, FloatArray]:
        """Return the directions with `constant` appended, (n_frames, n_axes + 1), and the norms."""
        changes = (frames.values - frames.mean) @ self.axes
        norms = _compute_norms(changes)
        return np.pad(changes / norms, ((0, 0), (0, 1)), constant_values=self.constant), norms

    def _compute_period_weights(self, frames: FrameValues) -> FloatArray:
        """Return the weight of each frame in each period, (n_periods, n_frames)."""
        n_frames = len(frames.times)
        positions = (np.arange(n_frames) + 0.5) / n_frames * self.n_periods
        distances = (positions - np.arange(self.n_periods)[:, None] - 0.5) / self.period_width
        return (np.exp(-(distances**2)) / n_frames).astype(np.float32)

    @cached_property
    def _upper_triangle(self) -> tuple[IntArray, IntArray, FloatArray]:
        """The upper triangle's indices and weights, without the square of `constant`.

        Off-diagonal entries have weight sqrt(2), which preserves the Frobenius norm.
        """
        rows, columns = (indices[:-1] for indices in np.triu_indices(self.axes.shape[1] + 1))
        return rows, columns, np.where(rows == columns, 1, 2**0.5).astype(np.float32)


def _compute_norms(changes: FloatArray) -> FloatArray:
    """Return shape (n, 1). The offset stops rounding noise being normalised to unit length."""
    return np.linalg.norm(changes, axis=1, keepdims=True) + np.float32(0.01)
