"""Brute-force nearest neighbours. Importing scikit-learn's would slow the start of `predict`."""

import numpy as np

from fgar.core.arrays import FloatArray, IntArray


def find_nearest_neighbours(vectors: FloatArray, query: FloatArray, n_neighbours: int) -> IntArray:
    """Return the indices of the `n_neighbours` rows of `vectors` nearest to `query`, in order.

    `vectors` has shape (n_vectors, n_features), and `query` (n_features,). Distance is Euclidean.
    """
    return np.argsort(np.linalg.norm(vectors - query, axis=1), kind="stable")[:n_neighbours]


def compute_knn_similarities(
    queries: FloatArray, vectors: FloatArray, n_neighbours: int
) -> FloatArray:
    """Return the mean of each query's `n_neighbours` largest dot products, shape (n_queries,)."""
    return np.sort(queries @ vectors.T, axis=1)[:, -n_neighbours:].mean(axis=1)
