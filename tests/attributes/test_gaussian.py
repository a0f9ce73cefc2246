import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fgar.attributes.gaussian import SHRINKAGE, Gaussian


@given(st.integers(0, 999), st.integers(2, 40))
def test_squared_distances_equal_mahalanobis(seed, n_samples):
    rng = np.random.default_rng(seed)
    samples, test_samples = (rng.normal(size=(2, n_samples, 6)) @ rng.normal(size=(6, 6))).astype(
        "f4"
    )
    covariance = np.cov(samples.T, bias=True)
    covariance += SHRINKAGE * covariance.diagonal().mean() * np.eye(6)
    expected = cdist(
        test_samples, [samples.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(covariance)
    )
    np.testing.assert_allclose(
        Gaussian.fit(samples).compute_squared_distances(test_samples), expected[:, 0] ** 2, 2e-3
    )
