"""Convert a sequence model's scores to decoder evidence, tuned and evaluated on held-out time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fgar.core.arrays import BoolArray, FloatArray
from fgar.core.class_groups import ClassGroups
from fgar.core.time_steps import compute_class_mask, compute_cohens_kappa, find_runs
from fgar.core.timeline import BoutFilter
from fgar.encoding.time_scales import MIN_BRIEF_RATIO, TimeScales
from fgar.model_selection.calibrator import Calibrator
from fgar.model_selection.splitter import Fold
from fgar.models.timeline.bouts import decode_timeline
from fgar.models.timeline.decoder import SemiMarkovDecoder
from fgar.models.timeline.held_out import HeldOutRecording, HeldOutSteps
from fgar.models.timeline.labelled_recording import LabelledRecording
from fgar.models.timeline.network import iter_group_slices
from fgar.models.timeline.scores import ClassGroupScores, TimeStepScores
from fgar.models.timeline.selection_summary import HeldOutAgreement

SAMPLES_PER_BOUT = 6.0  # the effective sample size of a typical bout


@dataclass(frozen=True)
class ClassGroupModel:
    """The calibrator and the decoder of one class group."""

    calibration: Calibrator
    evidence_weights: list[float]
    """Factors on the log probabilities, since overlapping windows are not independent.

    There is one per state, or one for all states.
    """
    decoder: SemiMarkovDecoder

    def compute_scores(self, logits: FloatArray) -> ClassGroupScores:
        """Return the probabilities and evidence for `logits`, (n_steps, n_states).

        A step between two states gets the larger weight, which is that of the shorter state.
        """
        probabilities = self.calibration.compute_probabilities(logits)
        expected_weights = (probabilities * self.evidence_weights).sum(axis=1, keepdims=True)
        log_probabilities = np.log(probabilities + 1e-6)
        log_odds = log_probabilities - log_probabilities.max(axis=1, keepdims=True)
        evidence = np.maximum(self.evidence_weights, expected_weights) * log_odds
        # With equal bout counts, a shorter state covers less time by chance.
        lengths = np.ones(logits.shape[1]) / self.evidence_weights
        chance_levels = np.minimum(lengths / lengths.sum(), 1 / len(lengths))
        return ClassGroupScores(probabilities, evidence, self.decoder, chance_levels)


def compute_step_scores(
    models: Sequence[ClassGroupModel], class_groups: ClassGroups, hop: float, logits: FloatArray
) -> TimeStepScores:
    pairs = zip(models, iter_group_slices(class_groups.state_counts), strict=True)
    group_scores = [model.compute_scores(logits[:, columns]) for model, columns in pairs]
    return TimeStepScores(hop, class_groups, group_scores, np.zeros(len(logits), bool))


@dataclass(frozen=True)
class DecoderTrainer:
    """Fits and evaluates a `ClassGroupModel` for each class group."""

    class_groups: ClassGroups
    scales: TimeScales
    hop: float
    recordings: Sequence[LabelledRecording]
    held_out: HeldOutSteps
    still_classes: list[str]

    def fit_group_models(self, fold: Fold | None = None) -> list[ClassGroupModel]:
        """Fit each class group's model on `fold.train`, or on all labels if `fold` is None."""
        class_groups, models = self.class_groups, []
        timelines = [r.select_states(fold.train) if fold else r.states for r in self.recordings]
        with_bouts = [
            r for r in self.held_out.recordings if r.fold is not fold and r.labelled.has_bouts
        ]
        for group, columns in enumerate(iter_group_slices(class_groups.state_counts)):
            members, state_count = class_groups.members[group], class_groups.state_counts[group]
            # The idle state, if there is one, has a duration ratio of 1.
            ratios = np.append(
                self.scales.compute_duration_ratios(class_groups.classes)[members], 1.0
            )[:state_count]
            weights = SAMPLES_PER_BOUT * self.hop / self.scales.typical_class * ratios
            model = ClassGroupModel(
                self.held_out.calibrations[group],
                weights.tolist(),
                SemiMarkovDecoder.fit([states[:, group] for states in timelines], len(ratios)),
            )
            decoder = model.decoder.with_bonuses(np.log(ratios)).fit_insertion_bonuses(
                [
                    (model.compute_scores(r.scores[:, columns]).evidence, r.states[:, group])
                    for r in with_bouts
                ],
                groups=np.where(ratios > MIN_BRIEF_RATIO, np.arange(len(ratios)), -1),
            )
            models.append(replace(model, decoder=decoder))
        return models

    def compute_agreement(self) -> dict[str, HeldOutAgreement]:
        """Decode the held-out time as prediction does, and compare the result with the labels."""
        recordings = [r for r in self.held_out.recordings if r.is_tested.any()]
        if not recordings:
            return {}
        folds = {recording.fold.name: recording.fold for recording in recordings}
        models = {name: self.fit_group_models(fold) for name, fold in folds.items()}
        step_counts = np.zeros((3, len(self.class_groups.classes)), int)
        bout_counts = np.zeros((2, len(self.class_groups.classes)), int)
        for recording in recordings:
            true = self.class_groups.decode_states(recording.states)
            predicted = (
                self._predict_mask(recording, models[recording.fold.name]) & recording.is_tested
            )
            step_counts += np.sum([true, predicted, true & predicted], axis=2)
            if recording.labelled.has_bouts:
                bout_counts += [[len(find_runs(row)) for row in mask] for mask in (true, predicted)]
        tested_count = sum(int(recording.is_tested.sum()) for recording in recordings)
        rows = zip(
            self.class_groups.classes, step_counts.T.tolist(), bout_counts.T.tolist(), strict=True
        )
        return {
            name: HeldOutAgreement(
                compute_cohens_kappa(n_true, n_predicted, n_both, tested_count) if n_true else None,
                n_predicted / n_true if n_true else None,
                predicted_bouts / true_bouts if true_bouts else None,
            )
            for name, (n_true, n_predicted, n_both), (true_bouts, predicted_bouts) in rows
        }

    def _predict_mask(
        self, recording: HeldOutRecording, models: Sequence[ClassGroupModel]
    ) -> BoolArray:
        labelled, hop = recording.labelled, self.hop
        scores = compute_step_scores(models, self.class_groups, hop, recording.scores)
        timeline = decode_timeline(labelled.full_clip, scores, self.still_classes, BoutFilter())
        return compute_class_mask(
            labelled.recording.compute_step_times(hop), timeline.segments, self.class_groups.classes
        )
