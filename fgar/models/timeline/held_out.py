"""Out-of-fold scores of sequence models on labelled time steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray, IntArray
from fgar.core.time_steps import UNKNOWN
from fgar.model_selection.calibrator import Calibrator
from fgar.model_selection.splitter import Fold
from fgar.models.timeline.labelled_recording import LabelledRecording
from fgar.models.timeline.network import iter_group_slices

MIN_WIN_FRACTION = 0.75  # of the folds, in which a more expensive model must have lower loss


@dataclass(frozen=True)
class HeldOutRecording:
    """An entire recording, scored by the model of one fold."""

    labelled: LabelledRecording
    fold: Fold
    scores: FloatArray  # (n_steps, n_outputs)
    states: IntArray
    """The true states at the fold's test steps, and UNKNOWN elsewhere: (n_steps, n_groups)."""

    @property
    def is_tested(self) -> BoolArray:
        return np.asarray(self.states[:, 0] != UNKNOWN)


@dataclass(frozen=True)
class HeldOutSteps:
    recordings: Sequence[HeldOutRecording]
    state_counts: list[int]

    @cached_property
    def calibrations(self) -> list[Calibrator]:
        label_indices = {
            index
            for r in self.recordings
            for index in r.labelled.segment_indices[r.is_tested].tolist()
        }
        return [
            Calibrator.from_time_steps(*group, len(label_indices)) for group in self._group_scores
        ]

    @property
    def accuracy(self) -> float:
        is_correct = [scores.argmax(axis=1) == states for scores, states in self._group_scores]
        return float(np.all(is_correct, axis=0).sum() / max(len(self._fold_names), 1))

    def average_scores(self, other: HeldOutSteps) -> HeldOutSteps:
        pairs = zip(self.recordings, other.recordings, strict=True)
        blended = [replace(a, scores=(a.scores + b.scores) / 2) for a, b in pairs]
        return replace(self, recordings=blended)

    def is_better_than(self, baseline: HeldOutSteps, margin: float = 0.0) -> bool:
        """Return whether the log loss is below `baseline`'s, in total and in most folds.

        The total must be lower by the fraction `margin`. Log loss has far less variance than
        accuracy.
        """
        losses, baseline_losses = self._losses, baseline._losses
        is_better = baseline_losses.sum() - losses.sum() > margin * baseline_losses.sum()
        return bool(
            is_better
            and len(losses) == len(baseline_losses)
            and (losses < baseline_losses).mean() >= MIN_WIN_FRACTION
        )

    @cached_property
    def _losses(self) -> FloatArray:
        """The summed log loss of each fold."""
        rows, losses = np.arange(len(self._fold_names)), np.zeros(len(self._fold_names))
        for calibration, (scores, states) in zip(
            self.calibrations, self._group_scores, strict=True
        ):
            losses -= np.log(calibration.compute_probabilities(scores)[rows, states] + 1e-3)
        return np.bincount(np.unique(self._fold_names, return_inverse=True)[1], losses).astype(
            float
        )

    @cached_property
    def _fold_names(self) -> list[str]:
        """The fold name of each test step."""
        return [r.fold.name for r in self.recordings for _ in range(r.is_tested.sum())]

    @cached_property
    def _group_scores(self) -> list[tuple[FloatArray, IntArray]]:
        """Each class group's scores and true states at the test steps."""
        scores: list[FloatArray] = [np.empty((0, sum(self.state_counts)))]
        states: list[IntArray] = [np.empty((0, len(self.state_counts)), int)]
        scores += [recording.scores[recording.is_tested] for recording in self.recordings]
        states += [recording.states[recording.is_tested] for recording in self.recordings]
        group_scores = (
            np.concatenate(scores)[:, columns] for columns in iter_group_slices(self.state_counts)
        )
        return list(zip(group_scores, np.concatenate(states).T, strict=True))
