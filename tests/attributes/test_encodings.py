import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fgar.attributes.encodings import FisherEncoding, SupervectorOptions

OPTIONS = SupervectorOptions(usage=0.5, relevance=4.0, second_order=0.5)
generators = st.integers(0, 9999).map(np.random.default_rng)


@given(generators)
def test_fisher_vector_follows_its_definition(create_random_mixture, sample_mixture, rng):
    mixture = create_random_mixture(rng)
    samples = sample_mixture(rng, mixture, 200)
    offsets = (samples[:, None] - mixture.means) / np.sqrt(mixture.variances)
    posteriors = mixture.compute_posteriors(samples)[..., None] / np.sqrt(mixture.weights)[:, None]
    gradients = np.r_[
        (posteriors * offsets).sum(0).ravel(),
        (posteriors * (offsets**2 - 1)).sum(0).ravel() / 2**0.5,
    ]
    rooted = np.sign(gradients) * np.sqrt(np.abs(gradients))
    actual = FisherEncoding().encode(mixture, mixture.compute_statistics(samples)[None])[0][0]
    assert_allclose(actual, rooted / np.linalg.norm(rooted), atol=2e-3)


@given(generators)
def test_supervector_follows_its_definition(create_random_mixture, sample_mixture, rng):
    mixture = create_random_mixture(rng)
    samples = sample_mixture(rng, mixture, 50)
    posteriors = mixture.compute_posteriors(samples)[..., None]
    offsets = samples[:, None] - mixture.means
    orders = offsets + mixture.means / 2, (offsets**2 / mixture.variances - 1) / 2
    expected = [(posteriors * order).sum(axis=0) / (posteriors.sum(axis=0) + 4) for order in orders]
    actual = OPTIONS.compute_supervectors(mixture, mixture.compute_statistics(samples)[None])[0]
    assert_allclose(actual, np.ravel(expected), atol=2e-3)
