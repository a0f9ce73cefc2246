"""The simplest sequence model: logistic regression on the windows before, at and after a step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.attributes.linear import LinearModel, fit_logistic_regression
from fgar.core.arrays import FloatArray, IntArray
from fgar.core.time_steps import UNKNOWN
from fgar.encoding.windows import FeatureSequence
from fgar.models.timeline.labelled_recording import LabelledRecording

MAX_SAMPLED_STEPS = 40_000
COST = 0.5


@dataclass(frozen=True)
class StepSample:
    """Labelled time steps in time order, subsampled to about `MAX_SAMPLED_STEPS`."""

    features: FloatArray  # (n_steps, n_features)
    states: IntArray  # (n_steps, n_groups)
    weights: FloatArray  # (n_steps,)
    segment_indices: IntArray  # each step's segment index

    @classmethod
    def from_recordings(
        cls,
        recordings: Sequence[LabelledRecording],
        views: Sequence[Sequence[FeatureSequence]],
        seed: int,
    ) -> Self:
        """Sample the labelled steps, alternating between a recording's views to add no rows.

        This is importance sampling: steps are kept in proportion to their weight, which is reduced
        accordingly.
        """
        labelled_count = sum(
            int((labelled.segment_indices != UNKNOWN).sum()) for labelled in recordings
        )
        fraction = min(MAX_SAMPLED_STEPS / max(labelled_count, 1), 1)
        rng = np.random.default_rng(seed)
        features: list[FloatArray] = []
        columns = []
        for labelled, sequences in zip(recordings, views, strict=True):
            is_sampled = rng.random(len(labelled.weights)) < fraction * labelled.weights
            steps = np.flatnonzero((labelled.segment_indices != UNKNOWN) & is_sampled)
            for view_index, sequence in enumerate(sequences):
                features += sequence.read_with_context(
                    view_steps := steps[view_index :: len(sequences)]
                )
                weights = np.maximum(fraction * labelled.weights[view_steps], 1)
                columns.append(
                    (labelled.states[view_steps], weights, labelled.segment_indices[view_steps])
                )
        return cls(np.concatenate(features), *map(np.concatenate, zip(*columns, strict=True)))

    def select_segments(self, segment_indices: IntArray) -> StepSample:
        rows = np.isin(self.segment_indices, segment_indices)
        return StepSample(
            self.features[rows], self.states[rows], self.weights[rows], self.segment_indices[rows]
        )


@dataclass(frozen=True)
class StepRegression:
    model: LinearModel
    """One row per state, ordered by class group."""

    @classmethod
    def fit(cls, sample: StepSample, state_counts: Sequence[int]) -> Self:
        models = [
            fit_logistic_regression(sample.features, states, state_count, COST, sample.weights)
            for states, state_count in zip(sample.states.T, state_counts, strict=True)
        ]
        weights, biases = zip(*((model.weights, model.biases) for model in models), strict=True)
        return cls(LinearModel(np.concatenate(weights), np.concatenate(biases)))

    def compute_scores(self, sequence: FeatureSequence) -> FloatArray:
        blocks = sequence.read_with_context(np.arange(len(sequence)))
        return np.concatenate([self.model.compute_scores(block) for block in blocks])
