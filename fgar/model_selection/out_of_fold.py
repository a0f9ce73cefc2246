"""Fit an SVM to vectors, and compute out-of-fold scores."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fgar.attributes.neighbours import compute_knn_similarities
from fgar.attributes.svm import SVM_TRAINERS, Svm
from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.segment import Segment
from fgar.core.settings import Settings
from fgar.model_selection.splitter import Fold

NEIGHBOUR_COUNT = 3


class OutOfFoldScores(NamedTuple):
    scores: FloatArray  # (n_clips, n_classes)
    labels: IntArray
    knn_similarities: FloatArray
    rows: IntArray
    """Each row's index among the training clips."""

    @property
    def accuracy(self) -> float:
        """The fraction of correct top scores, or 0 if no clip could be held out."""
        return float((self.scores.argmax(axis=1) == self.labels).sum() / max(len(self.labels), 1))

    def select_rows(self, mask: BoolArray) -> OutOfFoldScores:
        return OutOfFoldScores(*(array[mask] for array in self))  # type: ignore[arg-type]


def encode_labels(segments: Iterable[Segment]) -> tuple[list[str], IntArray]:
    """Return the sorted classes, and the index of each segment's label among them."""
    classes = sorted(set(labels := [segment.label for segment in segments]))
    return classes, np.array(list(map(classes.index, labels)), int)


def fit_svm(vectors: FloatArray, labels: IntArray, settings: Settings) -> Svm:
    """Return an SVM whose scores are corrected for class imbalance.

    The fewer clips a class has, the less a new clip of that class scores above the rejection score
    of −1. Class weights would have no effect, since the training clips are already separated.
    """
    svm = SVM_TRAINERS[settings.kernel](vectors, labels, settings.cost)
    if settings.uses_raw_factors:
        return svm
    gains = np.sqrt(1 + settings.rare_class_size / np.bincount(labels), dtype=np.float32)
    gains /= gains[labels].mean()
    weights, biases = gains[:, None] * svm.weights, gains * (svm.biases + 1) - 1
    return replace(svm, weights=weights, biases=biases)


def score_out_of_fold(
    vectors: FloatArray, labels: IntArray, folds: Iterable[Fold], settings: Settings
) -> OutOfFoldScores:
    """Score each fold's test rows, except those whose class is absent from `fold.train`."""
    # A class that is absent from a fold gets the score of a clear rejection.
    scores = np.full((len(labels), labels.max() + 1), -1.0)
    is_scored, similarities = np.zeros(len(labels), bool), np.zeros(len(labels))
    for fold in folds:
        classes, train_labels = np.unique(labels[fold.train], return_inverse=True)
        test = fold.test[np.isin(labels[fold.test], classes)]
        if len(classes) > 1 and len(test):
            svm = fit_svm(vectors[fold.train], train_labels, settings)
            scores[np.ix_(test, classes)], is_scored[test] = svm.compute_scores(vectors[test]), True
            similarities[test] = compute_knn_similarities(
                vectors[test], vectors[fold.train], NEIGHBOUR_COUNT
            )
    return OutOfFoldScores(scores, labels, similarities, np.arange(len(labels))).select_rows(
        is_scored
    )
