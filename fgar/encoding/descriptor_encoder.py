"""The interface of the encoders that map one descriptor's records to vectors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

from fgar.cache.vectors import Vectors
from fgar.core.arrays import FloatArray
from fgar.core.settings import EncoderSettings
from fgar.descriptors.protocol import Descriptor
from fgar.encoding.clips import Clip
from fgar.encoding.recordings import Recording
from fgar.storage.schema import hash_value

StepStatistics = Callable[[int, int], tuple[FloatArray, FloatArray]]
"""Maps a range of steps to counts, (n, n_components), and sums, (n, n_components, n_values)."""


class DescriptorEncoder(ABC):
    descriptor: Descriptor

    @abstractmethod
    def encode(self, clips: Sequence[Clip]) -> Vectors: ...

    @abstractmethod
    def compute_contributions(self, clip: Clip, direction: FloatArray) -> FloatArray:
        """Return each record's term of the clip vector's product with `direction`, (n_records,)."""

    @abstractmethod
    def create_step_statistics(self, recording: Recording, hop: float) -> StepStatistics:
        """Return a function that gives additive statistics for time steps of `hop` seconds."""

    @cached_property
    def digest(self) -> str:
        return hash_value(self)


class TrainableEncoder(DescriptorEncoder):
    """An encoder that is fitted to clips alone, without a background model."""

    @classmethod
    @abstractmethod
    def fit(
        cls, descriptor: Descriptor, clips: Sequence[Clip], settings: EncoderSettings
    ) -> tuple[Self, Vectors]:
        """Fit to `clips`, which are in random order. Return the encoder and their vectors."""
