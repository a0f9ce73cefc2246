"""Baum-Welch statistics: the sufficient statistics of a clip under the mixture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fgar.core.arrays import FloatArray


@dataclass(frozen=True)
class Statistics:
    """Posterior-weighted sums, centred on each component's mean (eq. 4, 10, 12).

    `+` combines the statistics of two sets of samples. The statistics of several clips have a
    leading axis of clips, to which indexing and `len` apply.
    """

    counts: FloatArray  # n, (..., n_mixtures)
    centred_sums: FloatArray  # F, (..., n_mixtures, n_dimensions)
    centred_squares: FloatArray  # S, (..., n_mixtures, n_dimensions)

    @property
    def arrays(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        return self.counts, self.centred_sums, self.centred_squares

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(*map(np.add, self.arrays, other.arrays, strict=True))

    def __getitem__(self, index: Any) -> Statistics:
        return Statistics(*(array[index] for array in self.arrays))

    def __len__(self) -> int:
        return len(self.counts)
