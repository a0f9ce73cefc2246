"""Linear classifiers as plain arrays, and their training by logistic regression."""

import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from fgar.core.arrays import FloatArray, IntArray

_ABSENT_CLASS_SCORE = -30.0  # the score of a class without training samples


@dataclass(frozen=True)
class LinearModel:
    weights: FloatArray  # (n_classes, n_features)
    biases: FloatArray  # (n_classes,)

    def compute_scores(self, features: FloatArray) -> FloatArray:
        """Return the class scores, shape (n_samples, n_classes)."""
        return features @ self.weights.T + self.biases


def suppress_convergence_warnings() -> AbstractContextManager[None]:
    """Suppress scikit-learn's `ConvergenceWarning`.

    Iterations are limited on purpose: further ones rarely change a predicted label.
    """
    from sklearn.exceptions import ConvergenceWarning

    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def fit_logistic_regression(
    features: FloatArray,
    labels: IntArray,
    n_classes: int,
    cost: float,
    sample_weights: FloatArray | None = None,
) -> LinearModel:
    """Fit a multinomial logistic regression with an L2 penalty.

    Args:
        features: Shape (n_samples, n_features).
        labels: Class indices below `n_classes`, shape (n_samples,).
        n_classes: The number of scores. Classes absent from `labels` get a constant low score.
        cost: The inverse of the penalty's strength.
        sample_weights: Shape (n_samples,). None weights all samples equally.

    Returns:
        A model whose scores are log probabilities, up to an additive constant per sample.
    """
    from sklearn.linear_model import LogisticRegression

    weights = np.zeros((n_classes, features.shape[1]), np.float32)
    biases = np.full(n_classes, _ABSENT_CLASS_SCORE, np.float32)
    biases[labels] = 0
    if len(np.unique(labels)) < 2:
        return LinearModel(weights, biases)
    mean = features.mean(axis=0)
    with suppress_convergence_warnings():
        regression = LogisticRegression(alpha=1 / cost, tol=3e-4)
        regression.fit(features - mean, labels, sample_weights)
    # With two classes `coef_` has one row, which scores the second class against the first.
    rows = regression.classes_[-len(regression.coef_) :]
    weights[rows], biases[rows] = regression.coef_, regression.intercept_ - regression.coef_ @ mean
    return LinearModel(weights, biases)


def log_softmax(logits: FloatArray) -> FloatArray:
    """Return the log-softmax over the last axis.

    Importing `scipy.special.log_softmax` would slow the start of `predict` and `segment`.
    """
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))
