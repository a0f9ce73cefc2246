"""MAP adaptation of the mixture to a clip (eq. 6-8).

The paper does not specify α, so this uses α = n / (n + relevance) (Reynolds et al., 2000).
`relevance` is the count n at which the clip's data and the prior have equal weight.
"""

import numpy as np

from fgar.attributes.mixture import Mixture
from fgar.attributes.statistics import Statistics
from fgar.core.arrays import FloatArray

DEFAULT_RELEVANCE = 16.0


def adapt_weights(
    mixture: Mixture, statistics: Statistics, relevance: float = DEFAULT_RELEVANCE
) -> FloatArray:
    """Return the MAP-adapted, renormalised component weights (eq. 6), shape (..., n_mixtures)."""
    counts = statistics.counts
    alpha = counts / (counts + relevance)
    fractions = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-12)
    weights: FloatArray = alpha * fractions + (1 - alpha) * mixture.weights
    return weights / weights.sum(axis=-1, keepdims=True)


def adapt_means(
    mixture: Mixture, statistics: Statistics, relevance: float = DEFAULT_RELEVANCE
) -> FloatArray:
    """Return the MAP-adapted component means (eq. 7), shape (..., n_mixtures, n_dimensions)."""
    # Centred sums are zero for components with count 0, so those components keep the prior mean.
    return mixture.means + statistics.centred_sums / (statistics.counts[..., None] + relevance)
