"""Encodings of a clip's statistics as one vector: the default, the paper's, and two baselines.

Each encoding is linear in the statistics if its gains (counts and norms) are held fixed.
`compute_sensitivity` returns that linear map along one direction, from which
`compute_sample_contributions` decomposes a class score into one term per sample.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fgar.attributes.adaptation import DEFAULT_RELEVANCE, adapt_means
from fgar.attributes.factors import FactorModel
from fgar.attributes.mixture import Mixture
from fgar.attributes.projection import compute_principal_axes
from fgar.attributes.statistics import Statistics
from fgar.core.arrays import FloatArray


class Encoding(ABC):
    """A map from Baum-Welch statistics to a vector of fixed length."""

    @abstractmethod
    def encode(self, mixture: Mixture, statistics: Statistics) -> tuple[FloatArray, FloatArray]:
        """Encode the statistics of several clips.

        Returns:
            The vectors, shape (n_clips, n_features), and the norm of the part of each supervector
            that its vector does not represent, shape (n_clips,).
        """

    @abstractmethod
    def compute_sensitivity(
        self, mixture: Mixture, statistics: Statistics, direction: FloatArray
    ) -> Statistics:
        """Return the gradient of `vector @ direction` in one clip's statistics, with gains fixed.

        `direction` has shape (n_features,), and the result has the shapes of `statistics`.
        """


@dataclass(frozen=True)
class SupervectorOptions:
    """The parameters of the default supervector: mean shifts, plus usage and variance terms.

    Attributes:
        usage: The fraction of each component's mean μ that remains in the centred sums F. F alone
            is zero for a component learned from a single clip, which is common with few clips.
        relevance: The MAP relevance factor.
        second_order: The weight of the change in each component's variance. 0 omits that term.
    """

    usage: float
    relevance: float
    second_order: float

    def compute_supervectors(self, mixture: Mixture, statistics: Statistics) -> FloatArray:
        """Return the supervectors, shape (n_clips, n_values).

        Each is F + usage n μ, followed by second_order (S / σ² − n), divided by n + relevance.
        """
        counts = statistics.counts[..., None]
        terms = [statistics.centred_sums + self.usage * counts * mixture.means]
        if self.second_order:
            terms.append(
                self.second_order * (statistics.centred_squares / mixture.variances - counts)
            )
        supervectors = np.stack(terms, axis=1) / (counts[:, None] + self.relevance)
        return supervectors.reshape(len(statistics), -1)

    def compute_sensitivity(
        self, mixture: Mixture, statistics: Statistics, direction: FloatArray
    ) -> Statistics:
        """As `Encoding.compute_sensitivity`, for a supervector `direction` of shape (n_values,)."""
        divisors = statistics.counts[:, None] + self.relevance
        gradients = direction.reshape(-1, *mixture.means.shape) / divisors
        first_order, second_order = gradients[0], self.second_order * gradients[-1]
        count_gradient = (self.usage * first_order * mixture.means - second_order).sum(axis=1)
        return Statistics(count_gradient, first_order, second_order / mixture.variances)


@dataclass(frozen=True)
class AttributeEncoding(Encoding):
    """The default encoding: the supervector projected on its principal axes.

    With isotropic noise, the principal axes are the maximum-likelihood V of eq. 9. Axes of unit
    length compare factors in the metric VᵀV. Raw factors would make the training clips equidistant
    as the rank approaches the number of clips.
    """

    mean: FloatArray  # the mean supervector, (n_values,)
    axes: FloatArray  # V with columns of unit length, (n_values, rank)
    options: SupervectorOptions

    @classmethod
    def fit(
        cls, mixture: Mixture, statistics: Statistics, rank: int, options: SupervectorOptions
    ) -> Self:
        """Learn at most `rank` axes from the statistics of the training clips."""
        supervectors = options.compute_supervectors(mixture, statistics)
        mean = supervectors.mean(axis=0)
        # V dominates the size of a model file, and float16 changes no predicted label.
        return cls(
            mean, compute_principal_axes(supervectors - mean, rank)[0].astype(np.float16), options
        )

    def encode(self, mixture: Mixture, statistics: Statistics) -> tuple[FloatArray, FloatArray]:
        shifts = self.options.compute_supervectors(mixture, statistics) - self.mean
        factors = shifts @ self._float32_axes
        residuals = (shifts**2).sum(axis=1, dtype=float) - (factors**2).sum(axis=1, dtype=float)
        return (
            factors + self.mean @ self._float32_axes,
            np.sqrt(residuals.clip(0), dtype=np.float32),
        )

    def compute_sensitivity(
        self, mixture: Mixture, statistics: Statistics, direction: FloatArray
    ) -> Statistics:
        return self.options.compute_sensitivity(mixture, statistics, self._float32_axes @ direction)

    @cached_property
    def _float32_axes(self) -> FloatArray:
        return self.axes.astype(np.float32)


@dataclass(frozen=True)
class FactorEncoding(Encoding):
    """The paper's encoding: the factors r of eq. 13."""

    model: FactorModel

    def encode(self, mixture: Mixture, statistics: Statistics) -> tuple[FloatArray, FloatArray]:
        return _add_zero_residuals(self.model.extract_factors(statistics))

    def compute_sensitivity(
        self, mixture: Mixture, statistics: Statistics, direction: FloatArray
    ) -> Statistics:
        weights = self.model.solve_precision_systems(statistics[None], direction[None])[0]
        return _build_first_order_sensitivity(self.model.weighted_variability @ weights)


@dataclass(frozen=True)
class SupervectorEncoding(Encoding):
    """The concatenated MAP shifts of the means (eq. 8), each scaled by √(weight / variance)."""

    relevance: float = DEFAULT_RELEVANCE

    def encode(self, mixture: Mixture, statistics: Statistics) -> tuple[FloatArray, FloatArray]:
        shifts = adapt_means(mixture, statistics, self.relevance) - mixture.means
        return _add_zero_residuals(shifts * self._compute_scales(mixture))

    def compute_sensitivity(
        self, mixture: Mixture, statistics: Statistics, direction: FloatArray
    ) -> Statistics:
        gains = self._compute_scales(mixture) / (statistics.counts[:, None] + self.relevance)
        return _build_first_order_sensitivity(gains * direction.reshape(gains.shape))

    @staticmethod
    def _compute_scales(mixture: Mixture) -> FloatArray:
        return np.sqrt(mixture.weights[:, None] / mixture.variances)


@dataclass(frozen=True)
class FisherEncoding(Encoding):
    """The improved Fisher vector: gradients for means and variances, power- and L2-normalised.

    Attributes:
        floor: Added to each magnitude before the square root, whose slope is infinite at zero.
            Components with count 0 have zero gradients.
    """

    floor: float = 1e-4

    def encode(self, mixture: Mixture, statistics: Statistics) -> tuple[FloatArray, FloatArray]:
        gradients = self._compute_gradients(mixture, statistics)
        return _add_zero_residuals(gradients * self._compute_gains(gradients))

    def compute_sensitivity(
        self, mixture: Mixture, statistics: Statistics, direction: FloatArray
    ) -> Statistics:
        gradients = self._compute_gradients(mixture, statistics[None])
        weights = direction.reshape(gradients.shape) * self._compute_gains(gradients)
        mean_weights, variance_weights = weights[0] / np.sqrt(mixture.weights[:, None])
        variance_weights /= 2**0.5
        return Statistics(
            -variance_weights.sum(axis=1),
            mean_weights / np.sqrt(mixture.variances),
            variance_weights / mixture.variances,
        )

    @staticmethod
    def _compute_gradients(mixture: Mixture, statistics: Statistics) -> FloatArray:
        """Return the unnormalised Fisher vectors, shape (n_clips, 2, n_mixtures, n_dimensions)."""
        mean_terms = statistics.centred_sums / np.sqrt(mixture.variances)
        variance_terms = (
            statistics.centred_squares / mixture.variances - statistics.counts[..., None]
        ) / 2**0.5
        return np.stack([mean_terms, variance_terms], axis=1) / np.sqrt(mixture.weights[:, None])

    def _compute_gains(self, gradients: FloatArray) -> FloatArray:
        """Return the elementwise factors that apply the signed square root and the L2 norm."""
        magnitudes = np.abs(gradients) + self.floor
        return 1 / np.sqrt(magnitudes * magnitudes.sum(axis=(1, 2, 3), keepdims=True))


def compute_sample_contributions(
    mixture: Mixture, sensitivity: Statistics, samples: FloatArray
) -> FloatArray:
    """Return each sample's term of the inner product of `sensitivity` with the statistics.

    `samples` has shape (n_samples, n_dimensions), and the result (n_samples,).
    """
    per_count, per_sum, per_square = (array.astype(float) for array in sensitivity.arrays)
    means, values = mixture.means.astype(float), samples.astype(float)
    constant = per_count + ((per_square * means - per_sum) * means).sum(axis=1)
    terms = constant + values @ (per_sum - 2 * per_square * means).T + values**2 @ per_square.T
    return (mixture.compute_posteriors(samples) * terms).sum(axis=1)


def _add_zero_residuals(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return `values` flattened to (n_clips, n_features), and residual norms of zero."""
    return values.reshape(len(values), -1), np.zeros(len(values), np.float32)


def _build_first_order_sensitivity(sum_gradient: FloatArray) -> Statistics:
    """Return the sensitivity of an encoding that depends only on the centred sums F."""
    return Statistics(np.zeros(len(sum_gradient)), sum_gradient, np.zeros_like(sum_gradient))
