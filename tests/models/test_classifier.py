"""Rare classes and novel clips, on synthetic vectors."""

import numpy as np
import pytest

from fgar import Segment, Settings
from fgar.cache.vectors import Vectors
from fgar.encoding.encoder import Embedding
from fgar.encoding.fusion import Fusion
from fgar.model_selection.calibrator import Calibrator
from fgar.model_selection.out_of_fold import score_out_of_fold
from fgar.models.classifier import ClipClassifier
from tests.support import create_round_robin_folds


def sample_vectors(centres, labels, rng, noise):
    return centres[labels] + rng.normal(0, noise, (len(labels), centres.shape[1]))


def create_embedding(vectors, remainders=0.0):
    zeros = np.zeros(len(vectors))
    return Embedding({"mbh": Vectors(vectors, zeros + remainders, zeros)}, zeros)


def fit_scorer(training_embedding, labels, **changes):
    """Return a function from an embedding to class scores, and the scores' calibrator."""
    settings = Settings(**changes)
    fusion = Fusion.fit(training_embedding, {"mbh": 1.0}, settings)
    vectors, folds = fusion.transform(training_embedding), create_round_robin_folds(len(labels))
    calibrator = Calibrator.from_clips(score_out_of_fold(vectors, labels, folds, settings))
    classifier = ClipClassifier.fit(
        vectors, [Segment("a.mp4", str(n)) for n in labels], settings, calibrator
    )
    return lambda test_embedding: classifier.svm.compute_scores(
        fusion.transform(test_embedding)
    ), calibrator


@pytest.mark.parametrize("sizes", [(30, 12, 5, 2), (30, 3)])
def test_rare_class_correction_raises_recall_and_overall_accuracy(sizes):
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(size=(len(sizes), 200)), np.repeat(range(len(sizes)), sizes)
    training_embedding = create_embedding(sample_vectors(centres, labels, rng, 3))
    true_labels = np.tile(labels, 30)
    test_embedding = create_embedding(sample_vectors(centres, true_labels, rng, 3))
    is_correct = (
        fit_scorer(training_embedding, labels)[0](test_embedding).argmax(axis=1) == true_labels
    )
    is_correct_uncorrected = (
        fit_scorer(training_embedding, labels, rare_class_size=0)[0](test_embedding).argmax(axis=1)
        == true_labels
    )
    assert (
        is_correct[true_labels == true_labels.max()].mean()
        > is_correct_uncorrected[true_labels == true_labels.max()].mean() + 0.2
    )
    assert is_correct.mean() > is_correct_uncorrected.mean()


def test_clip_with_a_large_pca_remainder_is_novel():
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    centres = rng.normal(size=(3, 30))
    compute_scores, calibrator = fit_scorer(
        create_embedding(sample_vectors(centres, labels, rng, 0.5)), labels
    )
    scores = compute_scores(create_embedding(centres[[0, 0]], np.array([0, 20])))
    assert scores.argmax(axis=1).tolist() == [0, 0]
    assert [calibrator.is_novel(row, 1) for row in scores] == [False, True]
