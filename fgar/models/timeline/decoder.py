"""Viterbi decoding of a hidden semi-Markov model, with explicit durations and transitions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray, IntArray
from fgar.core.time_steps import UNKNOWN, find_label_bouts
from fgar.runtime.jit import compile_kernel

PRIOR_LOG_DURATION_STD = 0.7  # about a factor of two in duration
MAX_SEARCH_ROUNDS = 6  # of the search for the insertion bonuses
INITIAL_STEP_SIZE = 2.0  # in log probability
COUNT_TOLERANCE = 0.5  # standard deviations of a Poisson count
MAX_EXPLICIT_STEPS = 600
"""Longer durations are in the geometric tail, so that decoding stays linear in time."""


@dataclass(frozen=True)
class SemiMarkovDecoder:
    """A semi-Markov model: log-normal durations with a geometric tail, and a transition matrix."""

    duration_means: FloatArray  # of the logarithm, (n_classes,)
    duration_stds: FloatArray  # (n_classes,)
    transitions: FloatArray
    """p(next | previous) times any insertion bonus of the next class, (n_classes, n_classes)."""

    @classmethod
    def from_prior(cls, n_classes: int, typical_steps: float, std: float) -> Self:
        """Return a decoder with uniform transitions and a median duration of `typical_steps`."""
        return cls(
            np.full(n_classes, np.log(typical_steps)),
            np.full(n_classes, std),
            np.full((n_classes, n_classes), 1 / n_classes),
        )

    @classmethod
    def fit(cls, timelines: Sequence[IntArray], n_classes: int) -> Self:
        """Estimate durations and transitions, smoothed with pseudo-counts from a vague prior."""
        bouts = [find_label_bouts(labels) for labels in timelines]
        classes, starts, stops = np.array([bout for timeline in bouts for bout in timeline]).T
        log_durations = np.log(stops - starts)
        counts = np.bincount(classes, minlength=n_classes) + 1
        means = (np.bincount(classes, log_durations, n_classes) + log_durations.mean()) / counts
        squared_deviations = np.bincount(classes, (log_durations - means[classes]) ** 2, n_classes)
        transitions = np.full((n_classes, n_classes), 0.5)
        for timeline in bouts:
            for (previous, _, stop), (following, start, _) in pairwise(timeline):
                # Count only adjacent bouts: unlabelled time may contain any class.
                transitions[previous, following] += start - stop <= 1
        stds = np.sqrt((squared_deviations + PRIOR_LOG_DURATION_STD**2) / counts)
        return cls(means, stds, transitions / transitions.sum(axis=1, keepdims=True))

    def with_bonuses(self, bonuses: FloatArray) -> Self:
        """Return a copy with `bonuses`, (n_classes,), added to the log entry probabilities."""
        factors = np.exp(bonuses * ~np.eye(len(bonuses), dtype=bool))
        return replace(self, transitions=self.transitions * factors)

    def fit_insertion_bonuses(
        self, held_out: Sequence[tuple[FloatArray, IntArray]], groups: IntArray
    ) -> Self:
        """Return a copy whose insertion bonuses make the decoded bout counts match the true ones.

        The most likely path drops every uncertain bout, so it has too few. The bonus is the
        insertion penalty of speech recognition, tuned on the (evidence, true labels) pairs in
        `held_out`. Classes with equal values in `groups`, (n_classes,), share a bonus.
        """
        is_tied = groups[:, None] == groups

        def count_bouts(timelines: Iterable[IntArray]) -> IntArray:
            classes = [
                class_index
                for labels in timelines
                for class_index, _, _ in find_label_bouts(labels)
            ]
            return is_tied[:, classes].sum(axis=1)

        decoder, true_counts = self, count_bouts(labels for _, labels in held_out)
        step_sizes, last_direction = np.full(len(groups), INITIAL_STEP_SIZE), np.zeros(len(groups))
        for _ in range(MAX_SEARCH_ROUNDS):
            deficits = true_counts - count_bouts(
                np.where(labels == UNKNOWN, UNKNOWN, decoder.decode(evidence))
                for evidence, labels in held_out
            )
            direction = np.sign(deficits) * (
                np.abs(deficits) > COUNT_TOLERANCE * np.sqrt(true_counts)
            )
            if not direction.any():
                break
            step_sizes[direction * last_direction < 0] /= 2  # The last step overshot.
            decoder, last_direction = decoder.with_bonuses(direction * step_sizes), direction
        return decoder

    def decode(self, evidence: FloatArray) -> IntArray:
        """Return the most likely class sequence for log likelihoods, (n_steps, n_classes)."""
        totals = np.zeros((evidence.shape[1], len(evidence) + 1))
        np.cumsum(evidence.T, axis=1, out=totals[:, 1:])
        return _decode_viterbi(totals, *self.compute_log_durations(), np.log(self.transitions))

    def compute_log_durations(self) -> tuple[FloatArray, FloatArray]:
        """Return log p(duration) for 1 to L steps, (n_classes, L), and the tail's slopes.

        Each step past L adds the class's slope, (n_classes,): the mean over the first L steps. So
        a long bout costs the same whether or not it is cut, and a brief bout within it pays only
        for itself. The log-normal's own, flatter tail would absorb such bouts.
        """
        means, stds = self.duration_means, self.duration_stds
        max_steps = min(int(np.exp(means + 4 * stds).max()) + 1, MAX_EXPLICIT_STEPS)
        log_steps = np.log(np.arange(1, max_steps + 1))
        log_durations = -(((log_steps - means[:, None]) / stds[:, None]) ** 2) / 2 - log_steps
        log_durations -= np.logaddexp.reduce(log_durations, axis=1, keepdims=True)
        return log_durations, log_durations[:, -1] / max_steps


@compile_kernel
def _decode_viterbi(
    totals: FloatArray, durations: FloatArray, tail_slopes: FloatArray, transitions: FloatArray
) -> IntArray:
    """`totals[c, t]` is the evidence for class c in the steps before t. All inputs are logs."""
    n_classes, n_steps, max_length = totals.shape[0], totals.shape[1] - 1, durations.shape[1]
    entering = np.zeros((n_classes, n_steps + 1))
    leaving = np.empty(n_classes)
    # The best bout of at least `max_length` steps that ends at `stop`: its score and its length.
    tail_scores, tail_lengths = np.full(n_classes, -1e30), np.zeros(n_classes, np.int32)
    lengths = np.zeros((n_steps + 1, n_classes), np.int32)
    previous = np.zeros((n_steps + 1, n_classes), np.int16)
    for stop in range(1, n_steps + 1):
        for c in range(n_classes):
            tail_scores[c] += totals[c, stop] - totals[c, stop - 1] + tail_slopes[c]
            tail_lengths[c] += 1
            leaving[c], lengths[stop, c] = tail_scores[c], tail_lengths[c]
            score = -1e30
            for length in range(1, min(stop, max_length) + 1):
                start = stop - length
                score = entering[c, start] + totals[c, stop] - totals[c, start]
                score += durations[c, length - 1]
                if score > leaving[c]:
                    leaving[c], lengths[stop, c] = score, length
            if stop >= max_length and score > tail_scores[c]:
                tail_scores[c], tail_lengths[c] = score, max_length
        for c in range(n_classes):
            entering[c, stop] = -1e30
            for before in range(n_classes):
                if leaving[before] + transitions[before, c] > entering[c, stop]:
                    entering[c, stop] = leaving[before] + transitions[before, c]
                    previous[stop, c] = before
    labels = np.empty(n_steps, np.int64)
    stop, c = n_steps, int(leaving.argmax())
    while stop > 0:
        start = stop - lengths[stop, c]
        labels[start:stop] = c
        stop, c = start, previous[start, c]
    return labels
