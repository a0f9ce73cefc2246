"""A Gaussian mixture with diagonal covariances (eq. 2), computed in float32 and in chunks.

The paper calls each component an attribute.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fgar.attributes.statistics import Statistics
from fgar.core.arrays import FloatArray
from fgar.runtime.jit import compile_kernel

CHUNK_SIZE = 512  # samples per matrix product in the E step
VARIANCE_FLOOR = 0.01  # as a fraction of the variance of all samples
MIN_COMPONENT_COUNT = 2.0  # a component with a lower soft count is empty
# A log posterior this far below a sample's largest is lost in float32 rounding. That applies to
# most components, which are therefore skipped.
_MIN_RELATIVE_LOG_POSTERIOR = np.float32(-16)


@dataclass(frozen=True)
class Mixture:
    """A universal background model. All `samples` have shape (n_samples, n_dimensions)."""

    weights: FloatArray  # (n_mixtures,)
    means: FloatArray  # (n_mixtures, n_dimensions)
    variances: FloatArray  # (n_mixtures, n_dimensions)

    @classmethod
    def fit(
        cls, samples: FloatArray, n_mixtures: int, rng: np.random.Generator, n_iterations: int = 15
    ) -> Self:
        """Learn `n_mixtures` components by EM, with the means initialised at random samples."""
        variance = np.maximum(samples.var(axis=0), np.float32(1e-8))
        initial_indices = rng.choice(len(samples), n_mixtures, replace=len(samples) < n_mixtures)
        weights = np.full(n_mixtures, 1 / n_mixtures, np.float32)
        mixture = cls(weights, samples[initial_indices], np.tile(variance, (n_mixtures, 1)))
        for _ in range(n_iterations):
            statistics = mixture.compute_statistics(samples)
            mixture = mixture.estimate_parameters(statistics, VARIANCE_FLOOR * variance)
            mixture = mixture.replace_empty_components(statistics.counts, rng)
        return mixture

    def compute_log_joints(self, samples: FloatArray) -> FloatArray:
        """Return log w_q N(x | q), shape (n_samples, n_mixtures)."""
        return _expand_quadratic(samples) @ self._coefficients.T

    def compute_posteriors(self, samples: FloatArray) -> FloatArray:
        """Return p(q | x) (eq. 3), shape (n_samples, n_mixtures)."""
        log_joints = self.compute_log_joints(samples)
        log_joints -= log_joints.max(axis=1, keepdims=True)
        joints = np.exp(np.maximum(log_joints, _MIN_RELATIVE_LOG_POSTERIOR)) * (
            log_joints > _MIN_RELATIVE_LOG_POSTERIOR
        )
        return joints / joints.sum(axis=1, keepdims=True)

    def compute_log_likelihoods(self, samples: FloatArray) -> FloatArray:
        """Return log p(x) (eq. 2), shape (n_samples,)."""
        return np.logaddexp.reduce(self.compute_log_joints(samples), axis=1)

    def compute_statistics(self, samples: FloatArray) -> Statistics:
        """Run the E step, and return the Baum-Welch statistics of `samples` (eq. 4, 10, 12)."""
        n_dimensions = self.means.shape[1]
        totals = np.zeros(self._coefficients.shape)
        for start in range(0, len(samples), CHUNK_SIZE):
            powers = _expand_quadratic(samples[start : start + CHUNK_SIZE])
            totals += _sum_weighted_by_posteriors(powers @ self._coefficients.T, powers)
        sums, squares, counts = np.split(totals, [n_dimensions, 2 * n_dimensions], axis=1)
        centred_sums = sums - counts * self.means
        centred_squares = squares - (sums + centred_sums) * self.means
        arrays = counts[:, 0], centred_sums, centred_squares
        return Statistics(*(array.astype(np.float32) for array in arrays))

    def estimate_parameters(self, statistics: Statistics, variance_floor: FloatArray) -> Self:
        """Run the M step, and return the new mixture. `variance_floor` is (n_dimensions,)."""
        counts = statistics.counts + np.float32(1e-6)
        shifts = statistics.centred_sums / counts[:, None]
        variances = statistics.centred_squares / counts[:, None] - shifts**2
        return type(self)(
            counts / counts.sum(), self.means + shifts, np.maximum(variances, variance_floor)
        )

    def replace_empty_components(self, counts: FloatArray, rng: np.random.Generator) -> Self:
        """Replace each empty component by splitting the component with the largest weight.

        `counts` has shape (n_mixtures,). Unlike an EM step, this can lower the likelihood.
        """
        weights, means, variances = self.weights.copy(), self.means.copy(), self.variances.copy()
        for empty in np.flatnonzero(counts < MIN_COMPONENT_COUNT):
            largest = weights.argmax()
            offset = 0.2 * np.sqrt(variances[largest]) * rng.standard_normal(means.shape[1])
            means[empty], means[largest] = means[largest] + offset, means[largest] - offset
            variances[empty] = variances[largest]
            weights[[empty, largest]] = (weights[empty] + weights[largest]) / 2
        return type(self)(weights, means, variances)

    @cached_property
    def _coefficients(self) -> FloatArray:
        """log w_q N(x | q) as a linear function of (x, x², 1): (n_mixtures, 2 n_dimensions + 1)."""
        means, precisions = self.means.astype(float), 1 / self.variances.astype(float)
        normalisers = (means**2 * precisions + np.log(2 * np.pi / precisions)).sum(axis=1)
        terms = means * precisions, -precisions / 2, np.log(self.weights) - normalisers / 2
        return np.column_stack(terms).astype(np.float32)


@compile_kernel
def _sum_weighted_by_posteriors(log_joints: FloatArray, values: FloatArray) -> FloatArray:
    """Return Σ_x p(q | x) values_x, shape (n_mixtures, n_values), skipping negligible posteriors.

    `log_joints` has shape (n_samples, n_mixtures), and `values` (n_samples, n_values).
    """
    n_samples, n_mixtures = log_joints.shape
    sums = np.zeros((n_mixtures, values.shape[1]), np.float32)
    active, joints = np.empty(n_mixtures + 1, np.uint32), np.empty(n_mixtures, np.float32)
    for sample in range(n_samples):
        peak, n_active, total = log_joints[sample, 0], 0, np.float32(0)
        for q in range(n_mixtures):
            peak = max(peak, log_joints[sample, q])
        for q in range(n_mixtures):
            active[n_active] = q
            n_active += log_joints[sample, q] - peak > _MIN_RELATIVE_LOG_POSTERIOR
        for k in range(n_active):
            joints[k] = np.exp(log_joints[sample, active[k]] - peak)
            total += joints[k]
        for k in range(n_active):
            q, posterior = active[k], joints[k] / total
            for column in range(values.shape[1]):
                sums[q, column] += posterior * values[sample, column]
    return sums


def _expand_quadratic(samples: FloatArray) -> FloatArray:
    """Return the rows (x, x², 1), shape (n_samples, 2 n_dimensions + 1)."""
    n_samples, n_dimensions = samples.shape
    powers = np.empty((n_samples, 2 * n_dimensions + 1), np.float32)
    powers[:, :n_dimensions] = samples
    np.square(samples, out=powers[:, n_dimensions:-1])
    powers[:, -1] = 1
    return powers
