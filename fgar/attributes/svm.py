"""One-against-the-rest support vector machines (eq. 14-15), stored as plain arrays.

The linear SVM is implemented here because scikit-learn's solves each class separately and is
several times slower (`benchmarks/speed.py svm`).
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from fgar.attributes.linear import LinearModel
from fgar.core.arrays import FloatArray, IntArray

MAX_ITERATIONS = 2000
TOLERANCE = 1e-3
_LinearMap = Callable[[FloatArray], FloatArray]


def fit_linear_svm(features: FloatArray, labels: IntArray, cost: float) -> LinearModel:
    """Minimise the squared hinge loss ½‖w‖² + C Σ max(0, 1 − y w·x)² for each class.

    The solver is iterative majorisation with Nesterov momentum. Each iteration is a ridge
    regression in which a sample beyond the margin has its current score as its target, so all
    classes and iterations share one matrix inverse.

    Args:
        features: Shape (n_samples, n_features).
        labels: Class indices, shape (n_samples,). Every index below n_classes must occur.
        cost: The regularisation parameter C.
    """
    inputs = np.column_stack([features, np.ones(len(features))])
    signs = 2.0 * np.eye(labels.max() + 1)[labels] - 1
    penalty = 1 / (2 * cost)
    compute_residuals, compute_weights = _build_ridge_solver(inputs, penalty)
    scores, n_since_restart = np.zeros_like(signs), np.zeros(signs.shape[1])
    lookahead = scores
    for _ in range(MAX_ITERATIONS):
        targets = signs * np.maximum(signs * lookahead, 1)
        residuals = compute_residuals(targets)
        previous, scores = scores, targets - residuals
        # At the optimum, the residuals equal the margin violations.
        violations = signs * np.maximum(1 - signs * scores, 0)
        if np.abs(residuals - violations).max() <= TOLERANCE * np.abs(residuals).max():
            break
        # Adaptive restart: reset the momentum of each class whose step overshot.
        n_since_restart = (n_since_restart + 1) * (
            ((scores - lookahead) * (scores - previous)).sum(axis=0) > 0
        )
        lookahead = scores + n_since_restart / (n_since_restart + 3) * (scores - previous)
    else:
        message = (
            f"The SVM did not converge in {MAX_ITERATIONS} iterations. Set cost below {cost:g}."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    weights = compute_weights(targets).astype(np.float32)
    return LinearModel(weights[:, :-1], weights[:, -1])


@dataclass(frozen=True)
class RbfModel:
    """An SVM with the kernel exp(−gamma ‖a − b‖²) between its input and the training examples."""

    examples: FloatArray  # (n_examples, n_features)
    gamma: float
    weights: FloatArray  # (n_classes, n_examples)
    biases: FloatArray  # (n_classes,)

    @classmethod
    def fit(cls, features: FloatArray, labels: IntArray, cost: float) -> Self:
        """Fit as `fit_linear_svm`, with gamma = 1 / the mean squared distance between samples."""
        from sklearn.svm import SVC

        distances = _compute_squared_distances(features, features).astype(float)
        gamma = 1 / max(float(distances.mean()), 1e-12)
        kernel = np.exp(-gamma * distances)
        weights, biases = np.zeros((labels.max() + 1, len(labels))), np.zeros(labels.max() + 1)
        for label in range(len(weights)):
            svm = SVC(C=cost, kernel="precomputed").fit(kernel, labels == label)
            weights[label, svm.support_], biases[label] = svm.dual_coef_[0], svm.intercept_[0]
        return cls(features, gamma, weights, biases)

    def compute_scores(self, features: FloatArray) -> FloatArray:
        """Return the class scores, shape (n_samples, n_classes)."""
        kernel = np.exp(-self.gamma * _compute_squared_distances(features, self.examples))
        return kernel @ self.weights.T + self.biases


Svm = LinearModel | RbfModel
SVM_TRAINERS: dict[str, Callable[[FloatArray, IntArray, float], Svm]] = {
    "linear": fit_linear_svm,
    "rbf": RbfModel.fit,
}


def _build_ridge_solver(inputs: FloatArray, penalty: float) -> tuple[_LinearMap, _LinearMap]:
    """Return the maps from targets to the residuals, and to the weights, of a ridge regression.

    `inputs` has shape (n_samples, n_inputs). The dual form is used unless n_samples is much larger
    than n_inputs. Targets and residuals are (n_samples, n_classes), weights (n_classes, n_inputs).
    """
    n_samples, n_inputs = inputs.shape
    if n_samples <= 2 * n_inputs:
        dual_inverse = np.linalg.inv(inputs @ inputs.T / penalty + np.eye(n_samples))
        return (
            partial(np.matmul, dual_inverse),
            lambda targets: (dual_inverse @ targets).T @ inputs / penalty,
        )
    inverse = np.linalg.inv(inputs.T @ inputs + penalty * np.eye(n_inputs))
    # An iteration is bound by memory bandwidth, as it reads the inputs twice. float32 halves that.
    float32_inputs = inputs.astype(np.float32)

    def compute_residuals(targets: FloatArray) -> FloatArray:
        weights = targets.T.astype(np.float32) @ float32_inputs @ inverse
        return targets - float32_inputs @ weights.T.astype(np.float32)

    return compute_residuals, lambda targets: targets.T @ inputs @ inverse


def _compute_squared_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the squared Euclidean distances between rows, shape (len(first), len(second))."""
    return (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
