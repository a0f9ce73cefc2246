"""Principal component analysis of descriptors, supervectors and attribute vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray

MAX_EXACT_PCA_SIZE = 1200
"""If a matrix has more rows and more columns than this, a randomised SVD is much faster."""


def compute_principal_axes(samples: FloatArray, max_axes: int) -> tuple[FloatArray, FloatArray]:
    """Compute the principal axes of centred `samples`, shape (n_samples, n_features).

    Returns:
        The axes, shape (n_features, n_axes), and the standard deviation along each, (n_axes,).
        n_axes is at most `max_axes` and less than n_samples. Each axis has unit length, unless
        the variance along it is only rounding error.
    """
    n_samples, n_features = samples.shape
    n_axes = max(1, min(max_axes, n_samples - 1, n_features))
    if min(samples.shape) > MAX_EXACT_PCA_SIZE:
        from sklearn.utils.extmath import randomized_svd

        _, singular_values, components = randomized_svd(samples, n_axes, n_iter=2, random_state=0)
        axes = components.T
    else:
        is_tall = n_samples > n_features
        gram = samples.T @ samples if is_tall else samples @ samples.T
        eigenvalues, eigenvectors = np.linalg.eigh(gram.astype(float))
        singular_values = np.sqrt(eigenvalues[::-1][:n_axes].clip(0))
        axes = eigenvectors[:, ::-1][:, :n_axes].astype(np.float32)
        if not is_tall:
            norms = np.maximum(singular_values, 1e-3 * singular_values[0] + 1e-12)
            axes = samples.T @ (axes / norms).astype(np.float32)
    return axes.astype(np.float32), (singular_values / np.sqrt(n_samples)).astype(np.float32)


def compute_principal_components(vectors: FloatArray, max_axes: int) -> FloatArray:
    """Centre `vectors` and project them on their principal axes: (n_vectors, at most max_axes)."""
    centred = vectors - vectors.mean(axis=0)
    return centred @ compute_principal_axes(centred, max_axes)[0]


@dataclass(frozen=True)
class Projection:
    """Centring of descriptors, optionally followed by PCA whitening."""

    mean: FloatArray  # (n_features,)
    axes: FloatArray | None  # (n_features, n_components); None only centres

    @classmethod
    def fit(cls, samples: FloatArray, n_components: int | None) -> Self:
        """Learn from `samples`, shape (n_samples, n_features). `n_components=None` skips PCA."""
        mean = samples.mean(axis=0, dtype=np.float64).astype(np.float32)
        if n_components is None:
            return cls(mean, None)
        axes, stds = compute_principal_axes(samples - mean, n_components)
        # The floor keeps whitening from amplifying an axis that holds only rounding error.
        return cls(mean, axes / np.maximum(stds, 1e-3 * stds[0] + 1e-6))

    def transform(self, samples: FloatArray) -> FloatArray:
        """Return the projected samples, shape (n_samples, n_components or n_features)."""
        centred = samples - self.mean
        return centred if self.axes is None else centred @ self.axes
