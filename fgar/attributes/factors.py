"""Factor analysis of supervectors (eq. 9-13), known in speaker recognition as i-vectors.

A clip's supervector is m + V r, with r ~ N(0, I). The posterior mean of r is the clip's attribute
vector.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy  # `scipy.linalg` is slow to import, and is loaded on first use.

from fgar.attributes.adaptation import adapt_means
from fgar.attributes.mixture import Mixture
from fgar.attributes.projection import compute_principal_axes
from fgar.attributes.statistics import Statistics
from fgar.core.arrays import FloatArray

BATCH_SIZE = 128  # the number of clips whose (rank, rank) precisions are in memory at once
VARIANCE_FLOOR = 0.1  # as a fraction of the mixture's variance


@dataclass(frozen=True)
class Expectations:
    """The result of the E step, accumulated over clips."""

    weighted_outer: FloatArray  # Σ n_q E[r rᵀ], (n_mixtures, rank, rank)
    cross: FloatArray  # Σ F_q rᵀ, (n_mixtures, n_dimensions, rank)
    mean_outer: FloatArray  # the mean of E[r rᵀ], (rank, rank)


@dataclass(frozen=True)
class FactorModel:
    """The total variability model of eq. 9. All `statistics` have a leading axis of clips."""

    variability: FloatArray  # V, (n_mixtures, n_dimensions, rank)
    variances: FloatArray  # the diagonal of Σ, (n_mixtures, n_dimensions)

    @classmethod
    def fit(
        cls, mixture: Mixture, statistics: Statistics, rank: int, n_iterations: int = 3
    ) -> Self:
        """Learn V and Σ by EM. `rank` is reduced to below the number of clips."""
        model = cls(_initialise_variability(mixture, statistics, rank), mixture.variances)
        for _ in range(n_iterations):
            model = model.estimate_parameters(
                model.compute_expectations(statistics), statistics, mixture
            )
        return model

    @property
    def rank(self) -> int:
        return self.variability.shape[2]

    def extract_factors(self, statistics: Statistics) -> FloatArray:
        """Return the attribute vectors r = M⁻¹ Vᵀ Σ⁻¹ F (eq. 13), shape (n_clips, rank)."""
        return np.concatenate(
            [
                self.solve_precision_systems(batch, self._project_sums(batch))
                for batch in _iter_batches(statistics)
            ]
        )

    def solve_precision_systems(self, statistics: Statistics, vectors: FloatArray) -> FloatArray:
        """Return M⁻¹ v for each clip's precision M and row v of `vectors`: (n_clips, rank)."""
        systems = zip(self._compute_precisions(statistics), vectors, strict=True)
        return np.stack([_solve_cholesky(*system) for system in systems])

    def compute_expectations(self, statistics: Statistics) -> Expectations:
        """Run the E step, with E[r rᵀ] = M⁻¹ + r rᵀ."""
        weighted_outer = np.zeros(self._gram_matrices.shape)
        mean_outer = np.zeros((self.rank, self.rank))
        factors = []
        for batch in _iter_batches(statistics):
            outer = scipy.linalg.inv(
                self._compute_precisions(batch), assume_a="pos", check_finite=False
            )
            means = outer @ self._project_sums(batch)[..., None]
            outer += means * means.mT
            weighted_outer += batch.counts.T @ outer.reshape(len(batch), -1)
            mean_outer += outer.sum(axis=0) / len(statistics)
            factors.append(means[..., 0])
        cross = np.tensordot(statistics.centred_sums, np.concatenate(factors), (0, 0))
        return Expectations(weighted_outer.reshape(-1, self.rank, self.rank), cross, mean_outer)

    def estimate_parameters(
        self, expectations: Expectations, statistics: Statistics, mixture: Mixture
    ) -> Self:
        """Run the M step for V and Σ, and return the new model.

        V is then rescaled so that the prior stays N(0, I) (minimum-divergence estimation).
        """
        # The ridge term affects only components with count 0, whose V_q it sets to zero.
        outer = expectations.weighted_outer + 1e-6 * np.eye(self.rank)
        variability = np.linalg.solve(outer, expectations.cross.mT).mT
        explained_squares = (expectations.cross * variability).sum(axis=2)
        counts = statistics.counts.sum(axis=0)[:, None] + 1e-6
        variances = (statistics.centred_squares.sum(axis=0) - explained_squares) / counts
        variances = np.maximum(variances, VARIANCE_FLOOR * mixture.variances)
        variability = variability @ np.linalg.cholesky(expectations.mean_outer)
        return type(self)(variability.astype(np.float32), variances.astype(np.float32))

    @cached_property
    def weighted_variability(self) -> FloatArray:
        """Σ⁻¹ V, shape (n_mixtures, n_dimensions, rank)."""
        return self.variability / self.variances[..., None]

    @cached_property
    def _gram_matrices(self) -> FloatArray:
        """V_qᵀ Σ_q⁻¹ V_q, flattened to (n_mixtures, rank²) so that all M are one matrix product."""
        return (self.variability.mT @ self.weighted_variability).reshape(-1, self.rank**2)

    def _compute_precisions(self, statistics: Statistics) -> FloatArray:
        """Return M = I + Σ_q n_q V_qᵀ Σ_q⁻¹ V_q (eq. 11), shape (n_clips, rank, rank)."""
        precisions = statistics.counts @ self._gram_matrices
        precisions[:, :: self.rank + 1] += 1
        return precisions.reshape(-1, self.rank, self.rank)

    def _project_sums(self, statistics: Statistics) -> FloatArray:
        """Return Vᵀ Σ⁻¹ F, shape (n_clips, rank)."""
        return np.tensordot(statistics.centred_sums, self.weighted_variability, 2)


def _solve_cholesky(precision: FloatArray, vector: FloatArray) -> FloatArray:
    cholesky = scipy.linalg.cho_factor(precision.T, lower=True, check_finite=False)
    return scipy.linalg.cho_solve(cholesky, vector, check_finite=False)


def _iter_batches(statistics: Statistics) -> Iterator[Statistics]:
    return (
        statistics[start : start + BATCH_SIZE] for start in range(0, len(statistics), BATCH_SIZE)
    )


def _initialise_variability(mixture: Mixture, statistics: Statistics, rank: int) -> FloatArray:
    """Return the initial V, from the principal axes of the standardised MAP supervectors."""
    stds = np.sqrt(mixture.variances)
    shifts = (adapt_means(mixture, statistics) - mixture.means) / stds
    axes, axis_stds = compute_principal_axes(shifts.reshape(len(statistics), -1), rank)
    return (axes * axis_stds).reshape(*stds.shape, -1) * stds[..., None]
