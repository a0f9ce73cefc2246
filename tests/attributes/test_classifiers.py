"""The SVMs and logistic regression, compared with scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC

from fgar.attributes.linear import fit_logistic_regression
from fgar.attributes.svm import RbfModel, fit_linear_svm


def create_blobs(n_features, n_classes):
    """Return training features, training labels and test features from Gaussian clusters."""
    rng = np.random.default_rng(0)
    labels = np.arange(60) % n_classes
    features = rng.normal(size=(n_classes, n_features))[labels] + rng.normal(size=(60, n_features))
    features = (features / np.sqrt(n_features)).astype(np.float32)
    return features[:40], labels[:40], features[40:]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_features", [10, 500])
def test_linear_svm_equals_scikit_learn(n_features, n_classes):
    features, labels, test_features = create_blobs(n_features, n_classes)
    reference = LinearSVC(C=1, tol=1e-6).fit(features, labels).decision_function(test_features)
    expected = np.column_stack([-reference, reference]) if n_classes == 2 else reference
    assert_allclose(
        fit_linear_svm(features, labels, 1).compute_scores(test_features), expected, atol=0.02
    )


@given(st.integers(0, 999), st.integers(3, 80), st.integers(1, 60), st.sampled_from([0.1, 1, 10]))
def test_linear_svm_reaches_the_optimum(seed, n_clips, n_features, cost):
    rng = np.random.default_rng(seed)
    features, labels = rng.normal(size=(n_clips, n_features)), np.arange(n_clips) % 3
    signs = 2 * np.eye(3)[labels] - 1

    def compute_objective(weights, biases):
        hinge_losses = np.maximum(1 - signs * (features @ weights.T + biases), 0)
        return ((weights**2).sum() + biases @ biases) / 2 + cost * (hinge_losses**2).sum()

    actual = fit_linear_svm(features, labels, cost)
    reference = LinearSVC(C=cost, dual=False, tol=1e-8).fit(features, labels)
    assert compute_objective(actual.weights, actual.biases) < 1.001 * compute_objective(
        reference.coef_, reference.intercept_
    )


def test_rbf_svm_equals_scikit_learn():
    features, labels, test_features = create_blobs(10, 4)
    actual = RbfModel.fit(features, labels, 3)
    reference = OneVsRestClassifier(SVC(C=3, gamma=actual.gamma)).fit(features, labels)
    assert_allclose(
        actual.compute_scores(test_features), reference.decision_function(test_features), atol=0.01
    )


def test_linear_svm_warns_if_it_does_not_converge(monkeypatch):
    monkeypatch.setattr("fgar.attributes.svm.MAX_ITERATIONS", 1)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        fit_linear_svm(*create_blobs(10, 4)[:2], 10)


@pytest.mark.parametrize("present_classes", [(0, 1, 2, 3), (1, 3)])
def test_logistic_regression_equals_scikit_learn(present_classes):
    features, labels, test_features = create_blobs(10, len(present_classes))
    actual = fit_logistic_regression(features, np.array(present_classes)[labels], 4, 1.0)
    reference = LogisticRegression().fit(features, labels).predict_proba(test_features)
    assert_allclose(
        softmax(actual.compute_scores(test_features), axis=1)[:, present_classes],
        reference,
        atol=0.01,
    )
