import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fgar.attributes.adaptation import adapt_means, adapt_weights

generators = st.integers(0, 9999).map(np.random.default_rng)


@given(generators)
def test_map_adaptation_follows_the_equations(create_random_mixture, sample_mixture, rng):
    mixture = create_random_mixture(rng)
    samples = sample_mixture(rng, mixture, 60)
    posteriors = mixture.compute_posteriors(samples).astype(float)
    counts = posteriors.sum(axis=0)
    alpha = counts / (counts + 16)
    means = (
        alpha[:, None] * (posteriors.T @ samples) / counts[:, None]
        + (1 - alpha[:, None]) * mixture.means
    )
    weights = alpha * counts / len(samples) + (1 - alpha) * mixture.weights
    statistics = mixture.compute_statistics(samples)
    assert_allclose(adapt_means(mixture, statistics), means, atol=1e-4)
    assert_allclose(adapt_weights(mixture, statistics), weights / weights.sum(), atol=1e-5)


def test_empty_clip_keeps_the_prior(create_random_mixture):
    mixture = create_random_mixture(np.random.default_rng(0))
    empty_statistics = mixture.compute_statistics(np.empty((0, 3), np.float32))
    assert_allclose(adapt_means(mixture, empty_statistics), mixture.means)
    assert_allclose(adapt_weights(mixture, empty_statistics), mixture.weights, rtol=1e-6)
