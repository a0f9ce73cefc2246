"""The paper's encoder, which maps a clip's records to a vector through a Gaussian mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Self

import numpy as np

from fgar.attributes.adaptation import adapt_weights
from fgar.attributes.encodings import (
    AttributeEncoding,
    Encoding,
    FactorEncoding,
    FisherEncoding,
    SupervectorEncoding,
    SupervectorOptions,
    compute_sample_contributions,
)
from fgar.attributes.factors import FactorModel
from fgar.attributes.mixture import Mixture
from fgar.attributes.statistics import Statistics
from fgar.cache.vectors import Vectors
from fgar.core.arrays import FloatArray
from fgar.core.settings import EncoderSettings
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.clips import Clip
from fgar.encoding.descriptor_encoder import StepStatistics, TrainableEncoder
from fgar.encoding.recordings import Recording
from fgar.encoding.step_statistics import compute_step_statistics
from fgar.encoding.vocabulary import Vocabulary
from fgar.storage.schema import register_tagged_union

MAX_BATCH_CLIPS = 1000
"""The most clips whose statistics are in memory at once. V is fitted to one such batch."""

register_tagged_union(
    Encoding,
    {
        "attribute": AttributeEncoding,
        "factors": FactorEncoding,
        "supervector": SupervectorEncoding,
        "fisher": FisherEncoding,
    },
)


@dataclass(frozen=True)
class MixtureEncoder(TrainableEncoder):
    vocabulary: Vocabulary
    encoding: Encoding

    def __post_init__(self) -> None:
        object.__setattr__(self, "descriptor", self.vocabulary.descriptor)

    @classmethod
    def fit(
        cls, descriptor: Descriptor, clips: Sequence[Clip], settings: EncoderSettings
    ) -> tuple[Self, Vectors]:
        return cls.from_vocabulary(Vocabulary.fit(descriptor, clips, settings), clips, settings)

    @classmethod
    def from_vocabulary(
        cls, vocabulary: Vocabulary, clips: Sequence[Clip], settings: EncoderSettings
    ) -> tuple[Self, Vectors]:
        """Fit only the factor loadings V, and return the encoder and the vectors of `clips`."""
        first_batch = vocabulary.compute_statistics(clips[:MAX_BATCH_CLIPS])
        encoder = cls(vocabulary, _fit_encoding(vocabulary.mixture, first_batch, settings))
        return encoder, Vectors.from_batches(
            [
                encoder._encode_statistics(first_batch),
                *encoder._encode_batches(clips[MAX_BATCH_CLIPS:]),
            ]
        )

    def encode(self, clips: Sequence[Clip]) -> Vectors:
        return Vectors.from_batches(self._encode_batches(clips))

    def compute_contributions(self, clip: Clip, direction: FloatArray) -> FloatArray:
        mixture, statistics = self.vocabulary.mixture, self.vocabulary.compute_statistics([clip])[0]
        sensitivity = self.encoding.compute_sensitivity(mixture, statistics, direction)
        chunks = self.vocabulary.project_clip(clip)
        return np.concatenate(
            [[], *(compute_sample_contributions(mixture, sensitivity, chunk) for chunk in chunks)]
        )

    def create_step_statistics(self, recording: Recording, hop: float) -> StepStatistics:
        return partial(compute_step_statistics, self.vocabulary, recording, hop)

    def _encode_batches(self, clips: Sequence[Clip]) -> list[Vectors]:
        batches = batched(clips, MAX_BATCH_CLIPS // 4, strict=False)
        return [
            self._encode_statistics(self.vocabulary.compute_statistics(batch)) for batch in batches
        ]

    def _encode_statistics(self, statistics: Statistics) -> Vectors:
        mixture = self.vocabulary.mixture
        return Vectors(
            *self.encoding.encode(mixture, statistics), adapt_weights(mixture, statistics)
        )


def _fit_encoding(mixture: Mixture, statistics: Statistics, settings: EncoderSettings) -> Encoding:
    if settings.uses_raw_factors:
        return FactorEncoding(FactorModel.fit(mixture, statistics, settings.rank))
    if settings.encoding == "attribute":
        recipe = SupervectorOptions(settings.usage, settings.relevance, settings.second_order)
        return AttributeEncoding.fit(mixture, statistics, settings.rank, recipe)
    return FisherEncoding() if settings.encoding == "fisher" else SupervectorEncoding()
