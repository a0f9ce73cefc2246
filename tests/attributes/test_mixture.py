import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from fgar.attributes.mixture import CHUNK_SIZE, Mixture

generators = st.integers(0, 9999).map(np.random.default_rng)


def compute_naive_joint(mixture, samples):
    densities = norm.pdf(samples[:, None], mixture.means, np.sqrt(mixture.variances)).prod(axis=2)
    return mixture.weights * densities


@given(generators)
def test_posteriors_and_statistics_follow_the_equations(create_random_mixture, sample_mixture, rng):
    mixture = create_random_mixture(rng)
    samples = sample_mixture(rng, mixture, 50)
    joint = compute_naive_joint(mixture, samples)
    posteriors, offsets = joint / joint.sum(axis=1, keepdims=True), samples[:, None] - mixture.means
    statistics = mixture.compute_statistics(samples)
    assert_allclose(mixture.compute_posteriors(samples), posteriors, atol=1e-5)
    assert_allclose(mixture.compute_log_likelihoods(samples), np.log(joint.sum(axis=1)), atol=1e-4)
    assert_allclose(statistics.counts, posteriors.sum(axis=0), atol=1e-3)
    assert_allclose(
        statistics.centred_sums, np.einsum("nq,nqd->qd", posteriors, offsets), atol=1e-3
    )
    assert_allclose(
        statistics.centred_squares, np.einsum("nq,nqd->qd", posteriors, offsets**2), atol=1e-2
    )


@given(generators, st.integers(0, 3 * CHUNK_SIZE))
def test_statistics_are_additive_at_any_split(
    create_random_mixture, sample_mixture, rng, split_index
):
    mixture = create_random_mixture(rng)
    samples = sample_mixture(rng, mixture, 3 * CHUNK_SIZE)
    parts = mixture.compute_statistics(samples[:split_index]) + mixture.compute_statistics(
        samples[split_index:]
    )
    for part, expected in zip(
        parts.arrays, mixture.compute_statistics(samples).arrays, strict=True
    ):
        assert_allclose(part, expected, rtol=1e-4, atol=0.02)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(generators)
def test_em_step_equals_scikit_learn(create_random_mixture, sample_mixture, rng):
    initial = create_random_mixture(rng)
    samples = sample_mixture(rng, initial, 2000, shifts=0.5)
    actual = initial.estimate_parameters(initial.compute_statistics(samples), np.zeros(3))
    reference = GaussianMixture(
        4,
        covariance_type="diag",
        max_iter=1,
        weights_init=initial.weights / initial.weights.sum(dtype=float),
        means_init=initial.means,
        precisions_init=1 / initial.variances,
    ).fit(samples.astype(float))
    assert_allclose(actual.weights, reference.weights_, atol=1e-4)
    assert_allclose(actual.means, reference.means_, atol=1e-3)
    assert_allclose(actual.variances, reference.covariances_, atol=1e-3)


@given(generators)
def test_em_never_lowers_the_likelihood(create_random_mixture, sample_mixture, rng):
    samples = sample_mixture(rng, create_random_mixture(rng), 500)
    mixture = create_random_mixture(rng)
    likelihoods = []
    for _ in range(10):
        likelihoods.append(mixture.compute_log_likelihoods(samples).mean(dtype=float))
        mixture = mixture.estimate_parameters(
            mixture.compute_statistics(samples), np.full(3, 0.01, np.float32)
        )
    assert np.diff(likelihoods).min() > -1e-5


def test_empty_component_is_replaced_by_splitting_the_heaviest(
    create_random_mixture, sample_mixture
):
    rng = np.random.default_rng(0)
    mixture = create_random_mixture(rng)
    samples = sample_mixture(rng, mixture, 1000)
    displaced = Mixture(
        mixture.weights, mixture.means + np.float32([[99], [0], [0], [0]]), mixture.variances
    )
    repaired = displaced.replace_empty_components(displaced.compute_statistics(samples).counts, rng)
    assert repaired.compute_statistics(samples).counts.min() > 20
    assert repaired.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("samples", [np.ones((50, 3)), np.eye(3)], ids=["all equal", "too few"])
def test_degenerate_samples_give_a_valid_mixture(samples):
    samples = samples.astype(np.float32)
    mixture = Mixture.fit(samples, 8, np.random.default_rng(0))
    assert_allclose(mixture.compute_posteriors(samples).sum(axis=1), 1, atol=1e-5)
