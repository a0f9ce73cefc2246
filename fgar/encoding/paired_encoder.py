"""Encode a descriptor with two mixtures: that of the training clips, and a background model's.

Only the background's mixture is reused, and V is refitted over it. The background's own V spans the
variation among its clips, and would discard that among the training clips.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.cache.vectors import Vectors
from fgar.core.arrays import FloatArray
from fgar.core.settings import EncoderSettings
from fgar.encoding.clips import Clip
from fgar.encoding.descriptor_encoder import DescriptorEncoder, StepStatistics
from fgar.encoding.mixture_encoder import MixtureEncoder
from fgar.encoding.recordings import Recording
from fgar.encoding.vocabulary import Vocabulary

BACKGROUND_WEIGHT = 1 / 3
"""The background's fraction of a vector's squared norm. With more, an unrelated one harms."""


@dataclass(frozen=True)
class PairedEncoder(DescriptorEncoder):
    learned: MixtureEncoder
    borrowed: MixtureEncoder
    gain: float
    """The factor on the `borrowed` values, which follow the `n_learned` others."""
    n_learned: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "descriptor", self.learned.descriptor)

    @classmethod
    def from_background(
        cls,
        learned: MixtureEncoder,
        own_vectors: Vectors,
        vocabulary: Vocabulary,
        clips: Sequence[Clip],
        settings: EncoderSettings,
    ) -> tuple[Self, Vectors]:
        """Fit V over `vocabulary`, and return the encoder and the vectors of `clips`.

        `clips` are in random order, and `own_vectors` are their vectors under `learned`.
        """
        borrowed, background_vectors = MixtureEncoder.from_vocabulary(vocabulary, clips, settings)
        odds = BACKGROUND_WEIGHT / (1 - BACKGROUND_WEIGHT)
        gain = (
            odds
            * _compute_total_variance(own_vectors)
            / _compute_total_variance(background_vectors)
        ) ** 0.5
        encoder = cls(learned, borrowed, gain, own_vectors.values.shape[1])
        return encoder, encoder._concatenate_vectors(own_vectors, background_vectors)

    def encode(self, clips: Sequence[Clip]) -> Vectors:
        return self._concatenate_vectors(self.learned.encode(clips), self.borrowed.encode(clips))

    def compute_contributions(self, clip: Clip, direction: FloatArray) -> FloatArray:
        own_direction, background_direction = np.split(direction, [self.n_learned])
        borrowed = self.borrowed.compute_contributions(clip, self.gain * background_direction)
        return self.learned.compute_contributions(clip, own_direction) + borrowed

    def create_step_statistics(self, recording: Recording, hop: float) -> StepStatistics:
        return self.learned.create_step_statistics(recording, hop)

    def _concatenate_vectors(self, own: Vectors, background: Vectors) -> Vectors:
        return Vectors(
            np.hstack([own.values, self.gain * background.values]),
            np.hypot(own.remainders, self.gain * background.remainders),
            own.weights,
        )


def _compute_total_variance(vectors: Vectors) -> float:
    """Return the mean squared distance of the full supervectors from their mean."""
    return float(vectors.values.var(axis=0).sum() + np.mean(vectors.remainders**2)) + 1e-12
