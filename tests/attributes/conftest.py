import numpy as np
import pytest

from fgar.attributes.mixture import Mixture


@pytest.fixture(scope="session")
def create_random_mixture():
    def create_mixture(rng, n_mixtures=4, n_dimensions=3, mean_std=2.0):
        shape = n_mixtures, n_dimensions
        arrays = (
            rng.dirichlet([5] * n_mixtures),
            rng.normal(0, mean_std, shape),
            rng.uniform(0.5, 2, shape),
        )
        return Mixture(*(array.astype(np.float32) for array in arrays))

    return create_mixture


@pytest.fixture(scope="session")
def sample_mixture():
    def draw_samples(rng, mixture, count, shifts=0):
        components = rng.choice(
            len(mixture.weights), count, p=mixture.weights / mixture.weights.sum(dtype=float)
        )
        means = (mixture.means + shifts)[components]
        return rng.normal(means, np.sqrt(mixture.variances[components])).astype(np.float32)

    return draw_samples
