import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge

from fgar.attributes.gaussian_process import NOISE_VARIANCE, compute_held_out_residuals


@given(st.integers(0, 999), st.integers(2, 12))
def test_held_out_residuals_equal_refitting_without_each_block(seed, n_blocks):
    rng, blocks = np.random.default_rng(seed), np.arange(12) % n_blocks
    vectors, targets = rng.normal(size=(12, 5)), rng.normal(size=(12, 3))
    residuals = compute_held_out_residuals(vectors @ vectors.T, targets, blocks)
    for is_tested in blocks == np.arange(n_blocks)[:, None]:
        ridge = KernelRidge(NOISE_VARIANCE).fit(vectors[~is_tested], targets[~is_tested])
        expected = targets[is_tested] - ridge.predict(vectors[is_tested])
        np.testing.assert_allclose(residuals[is_tested], expected, atol=1e-8)
