import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

from fgar.evaluation.metrics import (
    ConfusionMatrix,
    compute_accuracy_interval,
    compute_average_precision,
    compute_calibration_error,
)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 3)), min_size=1))
def test_scores_equal_scikit_learn_with_abstentions_as_errors(pairs):
    true, predicted = np.array(pairs).T
    confusion = ConfusionMatrix.from_indices(true, predicted, 4)
    assert confusion.accuracy == pytest.approx(metrics.accuracy_score(true, predicted))
    expected = metrics.f1_score(true, predicted, labels=np.unique(true), average="macro")
    assert confusion.macro_f1 == pytest.approx(expected)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=1))
def test_average_precision_is_the_mean_precision_at_each_positive(pairs):
    positive, scores = np.array([(True, 2), *pairs]).T
    scores = np.where(scores == 0, -np.inf, scores)
    hits = scores[positive == 1]
    expected = np.mean([positive[scores >= hit].mean() if hit > 0 else 0 for hit in hits])
    assert compute_average_precision(positive == 1, scores) == pytest.approx(expected)


def test_positive_without_a_score_is_never_retrieved():
    assert (
        compute_average_precision(np.array([True, False, True]), np.array([2, 1, -np.inf])) == 0.5
    )


def test_accuracy_interval_equals_wilson_and_widens_with_clustered_errors():
    is_correct = np.arange(100) >= 20
    wilson = binomtest(80, 100).proportion_ci(method="wilson")
    assert compute_accuracy_interval(is_correct, list("abcde") * 20) == pytest.approx(
        wilson, abs=1e-4
    )
    low, high = compute_accuracy_interval(is_correct, sorted("abcde" * 20))
    assert high - low > 2 * (wilson.high - wilson.low)


@pytest.mark.parametrize("group_count", [2, 3, 5, 8])
@pytest.mark.parametrize("log_odds_std", [0.5, 1.0])
def test_accuracy_interval_covers_the_accuracy_of_new_groups(group_count, log_odds_std):
    """Each group's log odds of a correct prediction are normal around 1.4."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(group_count), 40).astype(str)
    true, covered_count = expit(rng.normal(1.4, log_odds_std, 100_000)).mean(), 0
    for accuracies in expit(rng.normal(1.4, log_odds_std, (600, group_count))):
        low, high = compute_accuracy_interval(
            rng.random(len(groups)) < accuracies.repeat(40), groups
        )
        covered_count += low <= true <= high
    assert 0.92 <= covered_count / 600 <= 0.99


def test_calibration_error_equals_a_worked_example():
    # Four clips at 0.95 of which three are correct, and two at 0.55 of which one is.
    confidences = np.array([0.95] * 4 + [0.55] * 2)
    is_correct = np.array([1, 1, 1, 0, 1, 0], bool)
    assert compute_calibration_error(is_correct, confidences) == pytest.approx(
        (4 * 0.2 + 2 * 0.05) / 6
    )
