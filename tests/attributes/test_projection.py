from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from fgar.attributes.projection import Projection, compute_principal_axes

generators = st.integers(0, 9999).map(np.random.default_rng)


@given(generators)
def test_projection_equals_scikit_learn_whitened_pca(rng):
    samples = (rng.normal(size=(400, 6)) * 2.0 ** np.arange(6) + 3).astype(np.float32)
    actual = Projection.fit(samples, 3).transform(samples)
    assert_allclose(np.abs(actual), np.abs(PCA(3, whiten=True).fit_transform(samples)), atol=0.01)


@given(generators, st.sampled_from([(30, 8), (8, 30)]), st.sampled_from([5, 1200]))
def test_principal_axes_equal_scikit_learn_for_each_solver(rng, shape, max_exact_size):
    rows = rng.normal(size=(shape[0], 4)) * 3.0 ** np.arange(4) @ rng.normal(size=(4, shape[1]))
    rows = (rows - rows.mean(axis=0)).astype(np.float32)
    with patch("fgar.attributes.projection.MAX_EXACT_PCA_SIZE", max_exact_size):
        axes, stds = compute_principal_axes(rows, 2)
    reference = PCA(2).fit(rows)
    assert_allclose(np.abs(reference.components_ @ axes), np.eye(2), atol=0.01)
    assert_allclose(stds, reference.transform(rows).std(axis=0), rtol=0.01)
