"""Classification metrics. An item without a predicted label counts as an error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.student_t import compute_critical_t

NO_LABEL = -1
BIN_COUNT = 10  # of the calibration error
_Z_95 = 1.96


@dataclass(frozen=True)
class ConfusionMatrix:
    """A confusion matrix, and the per-class metrics derived from it."""

    counts: IntArray
    """Shape (n_classes, n_classes + 1): true by predicted class; the last column is no label."""

    @staticmethod
    def from_indices(true: IntArray, predicted: IntArray, class_count: int) -> ConfusionMatrix:
        """Count pairs of class indices. `predicted` is `NO_LABEL` for an abstention."""
        counts = np.zeros((class_count, class_count + 1), int)
        np.add.at(counts, (true, predicted), 1)
        return ConfusionMatrix(counts)

    @staticmethod
    def from_labels(
        true: Sequence[str], predicted: Sequence[str | None], classes: Sequence[str]
    ) -> ConfusionMatrix:
        indices = {None: NO_LABEL} | {label: index for index, label in enumerate(classes)}
        rows, columns = (
            np.array([indices[x] for x in labels], int) for labels in (true, predicted)
        )
        return ConfusionMatrix.from_indices(rows, columns, len(classes))

    @property
    def totals(self) -> IntArray:
        return self.counts.sum(axis=1)

    @property
    def correct(self) -> IntArray:
        return self.counts.diagonal()

    @property
    def accuracy(self) -> float:
        return float(self.correct.sum() / max(int(self.totals.sum()), 1))

    @property
    def chance(self) -> float:
        """The accuracy of always predicting the majority class."""
        return float(self.totals.max() / max(int(self.totals.sum()), 1))

    @property
    def recall(self) -> FloatArray:
        return self.correct / np.maximum(self.totals, 1)

    @property
    def precision(self) -> FloatArray:
        return self.correct / np.maximum(self.counts.sum(axis=0)[:-1], 1)

    @property
    def f1(self) -> FloatArray:
        return 2 * self.correct / np.maximum(self.totals + self.counts.sum(axis=0)[:-1], 1)

    @property
    def macro_f1(self) -> float:
        """The mean F1 score over the classes that have test items."""
        return float(self.f1[self.totals > 0].mean()) if self.totals.any() else 0.0


def compute_average_precision(is_positive: BoolArray, scores: FloatArray) -> float:
    """Return the mean precision at each positive. A positive with score −∞ contributes 0.

    Importing scikit-learn's implementation would add most of a second to every evaluation.
    """
    sorted_scores, positive_scores = np.sort(scores), np.sort(scores[is_positive])
    retrieved_counts = len(sorted_scores) - np.searchsorted(sorted_scores, positive_scores)
    true_positive_counts = len(positive_scores) - np.searchsorted(positive_scores, positive_scores)
    return (
        float(np.mean(np.isfinite(positive_scores) * true_positive_counts / retrieved_counts))
        if len(positive_scores)
        else 0.0
    )


def compute_clustered_variance(values: FloatArray, groups: Sequence[str]) -> float:
    """Return the cluster-robust variance of the sum of `values`, or 0 for a single group."""
    residuals = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    group_count = len(residuals)
    return (residuals**2).sum() * group_count / (group_count - 1) if group_count > 1 else 0.0


def compute_accuracy_interval(is_correct: BoolArray, groups: Sequence[str]) -> tuple[float, float]:
    """Return the 95% Wilson interval of the accuracy, at the effective sample size.

    SciPy's implementation accepts only integer sample sizes. The between-group variance is
    uncertain with few groups, so Student's t replaces the normal quantile (Korn and Graubard,
    1998).
    """
    sample_size, accuracy = float(len(is_correct)), float(is_correct.mean())
    if 0 < accuracy < 1 and (group_count := len(set(groups))) > 1:
        variance = compute_clustered_variance(is_correct.astype(float), groups)
        design_effect = variance / (sample_size * accuracy * (1 - accuracy))
        sample_size /= max(1.0, design_effect * (compute_critical_t(group_count - 1) / _Z_95) ** 2)
    shrinkage = _Z_95**2 / sample_size
    centre = (accuracy + shrinkage / 2) / (1 + shrinkage)
    radius = np.sqrt(shrinkage * accuracy * (1 - accuracy) + shrinkage**2 / 4) / (1 + shrinkage)
    return max(0.0, float(centre - radius)), min(1.0, float(centre + radius))


def compute_calibration_error(is_correct: BoolArray, confidences: FloatArray) -> float:
    """Return the expected calibration error: mean |confidence − accuracy| over equal-width bins."""
    bins = np.minimum(confidences * BIN_COUNT, BIN_COUNT - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidences - is_correct)).sum() / max(len(bins), 1))
