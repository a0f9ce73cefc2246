import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from fgar.attributes.encodings import AttributeEncoding, SupervectorOptions
from fgar.attributes.factors import FactorModel
from fgar.attributes.statistics import Statistics

OPTIONS = SupervectorOptions(usage=0.5, relevance=4.0, second_order=0.5)
generators = st.integers(0, 9999).map(np.random.default_rng)


@pytest.fixture(scope="session")
def sample_clips(create_random_mixture, sample_mixture):
    """Return a function that samples clips whose means are shifted along a known V."""

    def sample_statistics(rng, n_clips=30, n_samples=40, rank=2, n_dimensions=3):
        mixture = create_random_mixture(rng, n_dimensions=n_dimensions, mean_std=12)
        variability = rng.normal(0, 0.6, (*mixture.means.shape, rank)).astype(np.float32)
        clips = [
            sample_mixture(rng, mixture, n_samples, variability @ r)
            for r in rng.normal(size=(n_clips, rank))
        ]
        arrays = zip(*(mixture.compute_statistics(clip).arrays for clip in clips), strict=True)
        return mixture, variability, Statistics(*map(np.stack, arrays))

    return sample_statistics


def compute_naive_posterior(model, clip):
    """Return the precision M and the mean r, from full supervectors (eq. 11 and 13)."""
    variability = model.variability.reshape(-1, model.rank).astype(float)
    inverse = np.diag(1 / model.variances.ravel())
    counts = np.diag(np.repeat(clip.counts, model.variances.shape[1]))
    precision = np.eye(model.rank) + variability.T @ inverse @ counts @ variability
    return precision, np.linalg.inv(precision) @ variability.T @ inverse @ clip.centred_sums.ravel()


def compute_log_likelihood(model, clips):
    """Return the mean log-likelihood with the factors marginalised out, up to a constant."""
    total = 0.0
    for clip in (clips[index] for index in range(len(clips))):
        precision, mean = compute_naive_posterior(model, clip)
        total += mean @ precision @ mean - np.linalg.slogdet(precision)[1]
        total -= (
            clip.counts[:, None] * np.log(model.variances) + clip.centred_squares / model.variances
        ).sum()
    return total / 2 / len(clips)


@given(generators)
def test_attribute_vectors_follow_the_equations(sample_clips, rng):
    mixture, variability, clips = sample_clips(rng, n_clips=5)
    model = FactorModel(variability, mixture.variances)
    expected = [compute_naive_posterior(model, clips[index])[1] for index in range(5)]
    assert_allclose(model.extract_factors(clips), expected, atol=1e-4)


@given(generators)
def test_m_step_follows_the_equations(sample_clips, rng):
    mixture, variability, clips = sample_clips(rng)
    model = FactorModel(variability, mixture.variances)
    precisions, means = map(
        np.array, zip(*(compute_naive_posterior(model, clips[i]) for i in range(30)), strict=True)
    )
    outers = np.linalg.inv(precisions) + np.einsum("xr,xs->xrs", means, means)
    cross = np.einsum("xqd,xr->qdr", clips.centred_sums, means)
    expected = cross @ np.linalg.inv(np.einsum("xq,xrs->qrs", clips.counts, outers))
    variances = clips.centred_squares.sum(axis=0) - np.einsum("qdr,qdr->qd", cross, expected)

    updated = model.estimate_parameters(model.compute_expectations(clips), clips, mixture)
    assert_allclose(
        updated.variability, expected @ np.linalg.cholesky(outers.mean(axis=0)), atol=2e-3
    )
    assert_allclose(updated.variances, variances / clips.counts.sum(axis=0)[:, None], rtol=2e-3)


@given(generators)
def test_em_never_lowers_its_objective(sample_clips, rng):
    mixture, variability, clips = sample_clips(rng)
    model = FactorModel(rng.normal(size=variability.shape).astype(np.float32), mixture.variances)
    objectives = []
    for _ in range(8):
        objectives.append(compute_log_likelihood(model, clips))
        model = model.estimate_parameters(model.compute_expectations(clips), clips, mixture)
    assert np.diff(objectives).min() > -1e-3
    assert objectives[-1] > objectives[0]


def test_fit_recovers_a_planted_subspace_and_its_noise(sample_clips):
    mixture, variability, clips = sample_clips(np.random.default_rng(0), 400, 100)
    model = FactorModel.fit(mixture, clips, rank=2, n_iterations=10)
    angles = subspace_angles(model.variability.reshape(-1, 2), variability.reshape(-1, 2))
    assert np.degrees(angles).max() < 3
    assert_allclose(model.variances, mixture.variances, rtol=0.1)
    assert_allclose(np.cov(model.extract_factors(clips).T), np.eye(2), atol=0.15)


def test_attribute_encoding_keeps_training_clips_from_becoming_equidistant(sample_clips):
    mixture, _, clips = sample_clips(np.random.default_rng(0), 20, 3000, n_dimensions=30)
    raw = FactorModel.fit(mixture, clips, 200).extract_factors(clips)
    default = AttributeEncoding.fit(mixture, clips, 200, OPTIONS).encode(mixture, clips)[0]
    assert raw.shape == default.shape == (20, 19)
    assert pdist(raw).std() < 0.2 * pdist(raw).mean()
    assert pdist(default).std() > 0.4 * pdist(default).mean()
    assert_allclose(pdist(default), pdist(OPTIONS.compute_supervectors(mixture, clips)), rtol=1e-3)


@given(generators)
def test_attribute_encoding_equals_scikit_learn_pca(sample_clips, rng):
    mixture, _, clips = sample_clips(rng)
    encoder = AttributeEncoding.fit(mixture, clips[:20], 3, OPTIONS)
    supervectors = OPTIONS.compute_supervectors(mixture, clips)
    reference = PCA(3).fit(supervectors[:20].astype(float))
    factors = reference.transform(supervectors)
    assert_allclose(pdist(encoder.encode(mixture, clips)[0]), pdist(factors), atol=0.02)
    remainders = np.linalg.norm(supervectors - reference.inverse_transform(factors), axis=1)
    assert_allclose(encoder.encode(mixture, clips)[1], remainders, atol=0.02)


def test_clips_that_differ_only_in_counts_get_different_vectors(create_random_mixture):
    mixture = create_random_mixture(np.random.default_rng(0))
    counts = np.array([[50, 0, 50, 0], [45, 0, 55, 0], [0, 50, 0, 50]], np.float32)
    clips = Statistics(counts, *np.zeros((2, 3, 4, 3), np.float32))
    similar_distance, dissimilar_distance, _ = pdist(
        AttributeEncoding.fit(mixture, clips, 200, OPTIONS).encode(mixture, clips)[0]
    )
    assert dissimilar_distance > 10 * similar_distance > 0


def test_identical_clips_get_finite_vectors(sample_clips):
    mixture, _, clips = sample_clips(np.random.default_rng(0))
    encoder = AttributeEncoding.fit(mixture, clips[[0, 0, 0]], 200, OPTIONS)
    assert np.isfinite(encoder.encode(mixture, clips)[0]).all()
