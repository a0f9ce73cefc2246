"""Temperature scaling and novelty thresholds, fitted on out-of-fold scores."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fgar.attributes.linear import log_softmax
from fgar.core.arrays import FloatArray, IntArray
from fgar.model_selection.out_of_fold import NEIGHBOUR_COUNT, OutOfFoldScores

MIN_CLIPS = 12
NOVELTY_QUANTILE = 0.04
"""The fraction of held-out clips that each of the two novelty tests flags: about 5% together."""
MAX_TIME_STEPS = 4000
STD_POWER = 0.5
PRIOR_LOG_STD = math.log(2)
"""The prior keeps a dozen chance errors from flattening all probabilities."""
_INVERSE_TEMPERATURES = np.geomspace(0.01, 30, 160).tolist()


@dataclass(frozen=True)
class Calibrator:
    """Converts class scores to probabilities, and flags novel clips."""

    inverse_temperature: float = 3.0
    """The factor on the scores before the softmax. The default is uncalibrated."""
    min_top_score: float | None = None
    """A clip whose top score is lower is novel. None if there were too few clips to calibrate."""
    std_power: float = 0.0
    """A clip's scores are first divided by this power of their standard deviation.

    In a new scene the scores shrink together, while their order remains informative.
    """
    min_knn_similarity: float | None = None
    """A clip with a lower similarity to its nearest training clips is novel, at any score."""
    n_neighbours: int = NEIGHBOUR_COUNT

    @classmethod
    def fit(
        cls,
        scores: FloatArray,
        labels: IntArray,
        std_power: float = 0.0,
        prior_log_std: float = math.inf,
    ) -> Self:
        """Fit the temperature to out-of-fold `scores`, shape (n_clips, n_classes).

        The inverse temperature has a log-normal prior, centred on its default, with standard
        deviation `prior_log_std`.
        """
        if len(labels) < MIN_CLIPS:
            return cls()
        rows = np.arange(len(labels))
        # n clips without an error justify a confidence of about 1 − 1/n, not of 1. So one
        # pseudo-observation, divided among all clips, is assigned to the best wrong class.
        rivals = np.where(np.eye(scores.shape[1], dtype=bool)[labels], -np.inf, scores).argmax(1)

        def compute_log_posterior(index: int) -> float:
            candidate = cls(_INVERSE_TEMPERATURES[index], std_power=std_power)
            log_probabilities = candidate._compute_log_probabilities(scores)
            log_ratio = math.log(candidate.inverse_temperature / cls.inverse_temperature)
            log_prior = -((log_ratio / prior_log_std) ** 2) / 2
            return float(
                log_probabilities[rows, labels].sum()
                + log_probabilities[rows, rivals].mean()
                + log_prior
            )

        # The posterior is unimodal, so bisect for the first index at which it stops rising.
        indices = range(len(_INVERSE_TEMPERATURES) - 1)
        peak = bisect_left(
            indices,
            True,
            key=lambda i: compute_log_posterior(i) >= compute_log_posterior(i + 1),
        )
        min_top_score = float(np.quantile(scores.max(axis=1), NOVELTY_QUANTILE))
        return cls(_INVERSE_TEMPERATURES[peak], min_top_score, std_power)

    @classmethod
    def from_clips(cls, out_of_fold: OutOfFoldScores) -> Self:
        """Fit to out-of-fold clip scores, correcting for the smaller training set of a fold.

        A held-out clip's class had fewer examples than in the final model, which flattens scores.
        With n clips per class, the inverse temperature is multiplied by √(n / (n − 1)).
        """
        fitted = cls.fit(out_of_fold.scores, out_of_fold.labels, STD_POWER, PRIOR_LOG_STD)
        clips_per_class = max(len(out_of_fold.labels) / max(len(set(out_of_fold.labels)), 1), 2)
        gain = math.sqrt(clips_per_class / (clips_per_class - 1)) if fitted.is_calibrated else 1.0
        corrected = replace(fitted, inverse_temperature=gain * fitted.inverse_temperature)
        return corrected.fit_thresholds(out_of_fold)

    @classmethod
    def from_time_steps(cls, scores: FloatArray, states: IntArray, label_count: int) -> Self:
        """Fit to time steps, or return an uncalibrated default if `label_count` < `MIN_CLIPS`.

        Steps within one label are correlated, so the sample size is the number of labels.
        """
        rows = slice(None, None, len(states) // MAX_TIME_STEPS + 1)
        return cls(1.0) if label_count < MIN_CLIPS else cls.fit(scores[rows], states[rows])

    def fit_thresholds(self, out_of_fold: OutOfFoldScores) -> Self:
        """Return a copy with fitted novelty thresholds; uncalibrated below `MIN_CLIPS` clips."""
        if len(out_of_fold.labels) < MIN_CLIPS:
            return replace(self, min_top_score=None, min_knn_similarity=None)
        statistics = out_of_fold.scores.max(axis=1), out_of_fold.knn_similarities
        min_top_score, knn_similarity = np.quantile(statistics, NOVELTY_QUANTILE, axis=1).tolist()
        return replace(self, min_top_score=min_top_score, min_knn_similarity=knn_similarity)

    @property
    def is_calibrated(self) -> bool:
        return self.min_top_score is not None

    def compute_probabilities(self, scores: FloatArray) -> FloatArray:
        return np.exp(self._compute_log_probabilities(scores))

    def is_novel(self, scores: FloatArray, knn_similarity: float) -> bool | None:
        """Return whether one clip matches no class, or None if uncalibrated."""
        if self.min_top_score is None:
            return None
        is_distant = (
            self.min_knn_similarity is not None and knn_similarity < self.min_knn_similarity
        )
        return bool(scores.max() < self.min_top_score or is_distant)

    def _compute_log_probabilities(self, scores: FloatArray) -> FloatArray:
        stds = scores.std(axis=-1, keepdims=True) + 1e-9
        return log_softmax(self.inverse_temperature * scores / stds**self.std_power)
