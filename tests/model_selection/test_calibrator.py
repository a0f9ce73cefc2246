import numpy as np
import pytest
from scipy.special import softmax

from fgar.model_selection.calibrator import Calibrator
from fgar.model_selection.out_of_fold import OutOfFoldScores


def test_fit_recovers_a_planted_inverse_temperature():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 5))
    labels = np.array([rng.choice(5, p=p) for p in softmax(2.5 * scores, axis=1)])
    calibrator = Calibrator.fit(scores, labels)
    assert calibrator.inverse_temperature == pytest.approx(2.5, rel=0.08)
    assert np.mean([calibrator.is_novel(row, 1) for row in scores]) == pytest.approx(
        0.04, abs=0.002
    )


def test_twenty_correct_clips_give_a_probability_below_one():
    labels = np.arange(20) % 2
    scores = 2 * np.eye(2)[labels] - 1
    assert Calibrator.fit(scores, labels).compute_probabilities(scores).max() == pytest.approx(
        20 / 21, abs=0.01
    )


def test_high_score_with_low_knn_similarity_is_novel():
    labels = np.arange(40) % 2
    scores, similarities = 2 * np.eye(2)[labels] - 1, np.linspace(0.5, 0.9, 40)
    calibrator = Calibrator.from_clips(OutOfFoldScores(scores, labels, similarities, np.arange(40)))
    assert [calibrator.is_novel(scores[0], value) for value in (0.6, 0.3)] == [False, True]


def test_few_misclassified_clips_do_not_flatten_the_probabilities():
    labels = np.arange(14) % 7
    scores = 0.3 * np.random.default_rng(0).standard_normal((14, 7)) - 0.2 * np.eye(7)[labels]
    from_14_clips, from_1400_clips = (
        Calibrator.from_clips(OutOfFoldScores(np.tile(scores, (n, 1)), *[np.tile(labels, n)] * 3))
        for n in (1, 100)
    )
    assert from_1400_clips.inverse_temperature < 0.2 < 0.7 < from_14_clips.inverse_temperature
