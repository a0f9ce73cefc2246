"""A Gaussian with a full covariance matrix, for novelty detection by Mahalanobis distance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray

SHRINKAGE = 0.01  # the fraction of the mean variance that is added to the covariance diagonal


@dataclass(frozen=True)
class Gaussian:
    mean: FloatArray  # (n_dimensions,)
    precision: FloatArray  # the inverse covariance, (n_dimensions, n_dimensions)

    @classmethod
    def fit(cls, samples: FloatArray) -> Self:
        """Estimate the mean and regularised precision of `samples`, (n_samples, n_dimensions)."""
        centred = samples - (mean := samples.mean(axis=0))
        covariance = (centred.T @ centred).astype(float) / len(samples)
        ridge = SHRINKAGE * covariance.trace() / max(len(mean), 1) + 1e-9
        return cls(mean, np.linalg.inv(covariance + ridge * np.eye(len(mean))).astype(np.float32))

    def compute_squared_distances(self, samples: FloatArray) -> FloatArray:
        """Return each sample's squared Mahalanobis distance from the mean, shape (n_samples,)."""
        centred = samples - self.mean
        return (centred @ self.precision * centred).sum(axis=1)
