"""Detect time steps whose motion or foreground differs from all labelled steps.

A classifier cannot detect them: its confidence grows with distance from the training data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fgar.attributes.gaussian import Gaussian
from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.time_steps import UNKNOWN
from fgar.encoding.frame_values import FrameValues
from fgar.encoding.recordings import Recording
from fgar.encoding.thumbnails import THUMBNAILS
from fgar.encoding.windows import BLOCK_STEPS, FeatureSequence
from fgar.model_selection.splitter import Fold
from fgar.models.timeline.bouts import compute_min_novel_steps
from fgar.models.timeline.labelled_recording import LabelledRecording

MAX_SAMPLED_STEPS = 20_000
FALSE_POSITIVE_RATE = 0.02  # of the held-out labels, by each of the two tests
MIN_DISTANCE_RATIO = 0.25  # relative to the smallest distance in training


@dataclass(frozen=True)
class NoveltyTest:
    """A two-sided test on the squared Mahalanobis distance from the training mean."""

    gaussian: Gaussian
    min_distance: float
    """Below this distance, features common to all training steps are absent: an empty arena."""
    max_distance: float

    @classmethod
    def fit(
        cls, samples: FloatArray, segment_indices: IntArray, folds: Sequence[Fold], period: float
    ) -> Self:
        """Fit the thresholds. `samples` are `period` seconds apart, each with a segment index."""
        gaussian, fold_peaks = Gaussian.fit(samples), []
        for fold in folds:
            is_trained = np.isin(segment_indices, fold.train)
            is_tested = np.isin(segment_indices, fold.test)
            if is_trained.any() and is_tested.any():
                distances = Gaussian.fit(samples[is_trained]).compute_squared_distances(
                    samples[is_tested]
                )
                fold_peaks.append(
                    _compute_segment_peaks(distances, segment_indices[is_tested], period)
                )
        min_distance = -MIN_DISTANCE_RATIO * max(
            _compute_segment_peaks(
                -gaussian.compute_squared_distances(samples), segment_indices, period
            )
        )
        if not fold_peaks:
            return cls(gaussian, min_distance, float(np.finfo(np.float32).max))
        # The median over folds is robust to one outlying recording.
        max_distance = np.median(
            [np.quantile(peaks, 1 - FALSE_POSITIVE_RATE) for peaks in fold_peaks]
        )
        # A high quantile of a small sample is biased downward.
        return cls(
            gaussian, min_distance, float(max_distance * (1 + 2 / sum(map(len, fold_peaks)) ** 0.5))
        )

    def find_outliers(self, samples: FloatArray) -> BoolArray:
        distances = self.gaussian.compute_squared_distances(samples)
        return (distances < self.min_distance) | (distances > self.max_distance)


@dataclass(frozen=True)
class NoveltyDetector:
    movement: NoveltyTest
    foreground: NoveltyTest

    @classmethod
    def fit(
        cls,
        recordings: Sequence[LabelledRecording],
        sequences: Sequence[FeatureSequence],
        folds: Sequence[Fold],
    ) -> Self:
        labelled_steps = [
            np.flatnonzero(labelled.segment_indices != UNKNOWN) for labelled in recordings
        ]
        stride, rows = sum(map(len, labelled_steps)) // MAX_SAMPLED_STEPS + 1, []
        for labelled, sequence, steps in zip(recordings, sequences, labelled_steps, strict=True):
            read_block, steps = _create_block_reader(labelled.recording, sequence), steps[::stride]
            for block in np.unique(steps // BLOCK_STEPS).tolist():
                block_steps = steps[steps // BLOCK_STEPS == block]
                usage, foreground = (
                    part[block_steps % BLOCK_STEPS] for part in read_block(block * BLOCK_STEPS)
                )
                rows.append((usage, foreground, labelled.segment_indices[block_steps]))
        *parts, segment_indices = map(np.concatenate, zip(*rows, strict=True))
        period = stride * sequences[0].windows.hop
        return cls(*(NoveltyTest.fit(samples, segment_indices, folds, period) for samples in parts))

    def find_novel_steps(self, recording: Recording, sequence: FeatureSequence) -> BoolArray:
        """Return a mask of the steps that fail either test, shape (n_steps,)."""
        blocks = map(
            _create_block_reader(recording, sequence), range(0, len(sequence), BLOCK_STEPS)
        )
        return np.concatenate(
            [
                self.movement.find_outliers(usage) | self.foreground.find_outliers(foreground)
                for usage, foreground in blocks
            ]
        )


def _compute_segment_peaks(
    values: FloatArray, segment_indices: IntArray, period: float
) -> list[float]:
    """Return, per segment, the highest threshold that enough steps reach to flag a bout."""
    parts = (np.sort(values[segment_indices == segment]) for segment in np.unique(segment_indices))
    return [float(part[-compute_min_novel_steps(len(part), period)]) for part in parts]


def _create_block_reader(
    recording: Recording, sequence: FeatureSequence
) -> Callable[[int], tuple[FloatArray, FloatArray]]:
    """Return a function from a block's first step to its attribute usage and foreground.

    The foreground is the thumbnail minus the recording's median, so it transfers to other arenas.
    """
    frames = FrameValues.from_recording(THUMBNAILS, recording)
    background = np.median(frames.values, axis=0) if len(frames.times) else frames.mean
    foregrounds = frames.to_step_statistics(background, sequence.windows.hop)

    def read_block(first: int) -> tuple[FloatArray, FloatArray]:
        stop = min(first + BLOCK_STEPS, len(sequence))
        return sequence.read_usage(first, stop), foregrounds(first, stop)[1][:, 0]

    return read_block
