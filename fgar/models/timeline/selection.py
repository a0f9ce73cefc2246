"""Select and calibrate a sequence model by inner cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import count

import numpy as np

from fgar.attributes.linear import suppress_convergence_warnings
from fgar.core.arrays import BoolArray, FloatArray
from fgar.core.settings import Settings
from fgar.core.time_steps import UNKNOWN
from fgar.datasets.tables import list_groups
from fgar.encoding.features import Features
from fgar.encoding.recordings import Mirror
from fgar.encoding.windows import MAX_WIDTH_STEPS, FeatureSequence, WindowEncoder
from fgar.model_selection.descriptor_selector import get_default_descriptors
from fgar.model_selection.splitter import Fold
from fgar.models.timeline.held_out import HeldOutRecording, HeldOutSteps
from fgar.models.timeline.labelled_recording import LabelledRecording
from fgar.models.timeline.network import TemporalNetwork
from fgar.models.timeline.network_training import fit_network
from fgar.models.timeline.regression import StepRegression, StepSample
from fgar.models.timeline.selection_summary import TimelineSelection
from fgar.runtime.parallel import map_in_threads
from fgar.runtime.task_progress import report_progress

FOLD_COUNT = 4
SCENE_MARGIN = 0.1  # of the log loss; a smaller gain did not carry over to new recordings
MIRRORS: dict[str, list[Mirror]] = {
    "their left-right mirror images": [(), (0,)],
    "their mirror images in both directions": [(), (0,), (1,), (0, 1)],
}
SINGLE_RECORDING_DESCRIPTION = (
    "Timelines come from logistic regression, as model selection needs several recordings"
)
MAX_SCREENED_RECORDINGS = 6  # per fold; mirroring must help on these before all are mirrored


@dataclass(frozen=True)
class SequenceCandidate:
    """One encoding of the training recordings, with its out-of-fold regression scores."""

    features: Features
    windows: WindowEncoder
    mirrors: list[Mirror]
    recordings: Sequence[LabelledRecording]
    all_folds: Sequence[Fold]
    state_counts: list[int]
    seed: int
    thread_count: int

    @cached_property
    def folds(self) -> list[Fold]:
        """The folds with labelled steps of `recordings` in both the training and the test set."""
        segment_indices = np.unique(
            np.concatenate([labelled.segment_indices for labelled in self.recordings])
        )
        return [
            fold
            for fold in self.all_folds
            if np.isin(fold.train, segment_indices).any()
            and np.isin(fold.test, segment_indices).any()
        ]

    @cached_property
    def views(self) -> list[list[FeatureSequence]]:
        encode = partial(self.features.encode_sequences, windows=self.windows, mirrors=self.mirrors)
        recordings = [labelled.recording for labelled in self.recordings]
        return map_in_threads(encode, recordings, thread_count=self.thread_count)

    def fit_regression(self, fold: Fold | None = None) -> StepRegression:
        """Fit a regression on `fold.train`, or on all steps if `fold` is None."""
        sample = self._sample if fold is None else self._sample.select_segments(fold.train)
        return StepRegression.fit(sample, self.state_counts)

    def fit_networks(self) -> list[TemporalNetwork]:
        """Fit one network per fold, treating each view as a recording."""
        pairs = list(zip(self.recordings, self.views, strict=True))

        def fit_fold(fold: Fold, seed: int) -> TemporalNetwork:
            train_views = [
                (r, view) for r, views in pairs if r.has_any_segment(fold.train) for view in views
            ]
            return fit_network(
                [view for _, view in train_views],
                [labelled.select_states(fold.train) for labelled, _ in train_views],
                [labelled.weights for labelled, _ in train_views],
                self.state_counts,
                seed,
            )

        return map_in_threads(
            fit_fold, self.folds, count(FOLD_COUNT * self.seed), thread_count=self.thread_count
        )

    @cached_property
    def regression_scores(self) -> HeldOutSteps:
        _ = self._sample  # Compute it once, before the threads start.
        # Warning filters are process-wide: set them here, or the first thread to end resets them.
        with suppress_convergence_warnings():
            return self.score_held_out(
                map_in_threads(self.fit_regression, self.folds, thread_count=self.thread_count)
            )

    def score_held_out(self, models: Sequence[StepRegression | TemporalNetwork]) -> HeldOutSteps:
        """Score each fold's test steps with that fold's model in `models`."""
        test_recordings = []
        for model, fold in zip(models, self.folds, strict=True):
            train_states = self._sample.states[np.isin(self._sample.segment_indices, fold.train)]
            train_states_by_group = [np.unique(group_states) for group_states in train_states.T]
            for labelled, views in zip(self.recordings, self.views, strict=True):
                if labelled.has_any_segment(fold.test):
                    states = labelled.select_states(fold.test)
                    # Mask steps whose class is absent from `fold.train`: all candidates fail them.
                    is_trained_class: BoolArray = np.all(
                        list(map(np.isin, states.T, train_states_by_group, strict=True)), axis=0
                    )
                    states[~is_trained_class] = UNKNOWN
                    scores = compute_mean_scores([model], views)
                    test_recordings.append(HeldOutRecording(labelled, fold, scores, states))
        return HeldOutSteps(test_recordings, self.state_counts)

    @cached_property
    def _sample(self) -> StepSample:
        return StepSample.from_recordings(self.recordings, self.views, self.seed)


def compute_mean_scores(
    models: Sequence[StepRegression | TemporalNetwork], views: Sequence[FeatureSequence]
) -> FloatArray:
    """Return the mean over `models` and `views` of the log probabilities, (n_steps, n_outputs).

    They are defined up to a constant within each class group.
    """
    scores = (model.compute_scores(view) for model in models for view in views)
    return reduce(np.add, scores) / (len(models) * len(views))


def select_sequence_model(
    best: SequenceCandidate, settings: Settings
) -> tuple[SequenceCandidate, list[TemporalNetwork], HeldOutSteps, TimelineSelection]:
    """Start from regression, and add mirrors and networks only if they lower the held-out loss."""
    parts = best.features.encoder.parts
    *titles, last_title = (parts[name].descriptor.title for name in best.windows.axes)
    names = " and ".join(filter(None, (", ".join(titles), last_title)))
    source, networks, initial_scores = "the recordings", [], best.regression_scores
    report_progress(0.3)
    if settings.sequence_model == "auto":
        best, source = _select_mirrors(best)
        report_progress(0.6)
        networks = best.fit_networks()
    held_out = best.regression_scores
    if networks and (
        averaged := held_out.average_scores(best.score_held_out(networks))
    ).is_better_than(held_out):
        model, held_out = "logistic regression and a temporal network", averaged
    else:
        model, networks = "logistic regression", []
    description = f"Timelines come from {model}, learned from {names} in {source}"
    regression_accuracy = None if held_out is initial_scores else initial_scores.accuracy
    return (
        best,
        networks,
        held_out,
        TimelineSelection(description, held_out.accuracy, regression_accuracy),
    )


def select_optional_descriptors(full: SequenceCandidate, settings: Settings) -> SequenceCandidate:
    """Add each selected optional descriptor that lowers the step-level loss by `SCENE_MARGIN`.

    Optional descriptors may encode the scene. Descriptors that share records are evaluated
    together, at no extra cost.
    """
    parts, defaults = full.features.encoder.parts, get_default_descriptors(settings)
    best = replace(
        full, windows=full.windows.select_descriptors(name for name in parts if name in defaults)
    )
    optional = (name for name in parts if name not in defaults)
    for names in list_groups(optional, lambda name: parts[name].descriptor.file_suffix):
        extended = replace(
            best, windows=full.windows.select_descriptors([*best.windows.axes, *names])
        )
        if extended.regression_scores.is_better_than(best.regression_scores, SCENE_MARGIN):
            best = extended
    return best


def select_window_widths(best: SequenceCandidate) -> SequenceCandidate:
    """Double the window widths while the held-out loss decreases.

    The initial widths match the labels, but an action may last much longer than a sampled label.
    """
    while best.windows.widths[-1] < MAX_WIDTH_STEPS:
        wider = replace(best, windows=best.windows.with_doubled_widths())
        if not wider.regression_scores.is_better_than(best.regression_scores):
            break
        best = wider
    return best


def _select_mirrors(baseline: SequenceCandidate) -> tuple[SequenceCandidate, str]:
    """Return the best mirror augmentation, and a description of the training data.

    In overhead and side views, a mirrored action often has the same class.
    """
    best, source = baseline, "the recordings"
    parts = baseline.features.encoder.parts
    if any(parts[name].descriptor.can_mirror for name in baseline.windows.axes):
        by_fold = (
            [r for r in baseline.recordings if r.has_any_segment(fold.test)]
            for fold in baseline.folds
        )
        screened = [
            recording
            for test_recordings in by_fold
            for recording in test_recordings[:MAX_SCREENED_RECORDINGS]
        ]
        subset = (
            replace(baseline, recordings=screened)
            if 2 * len(screened) < len(baseline.recordings)
            else None
        )
        for description, mirrors in MIRRORS.items():
            if subset and not replace(subset, mirrors=mirrors).regression_scores.is_better_than(
                subset.regression_scores
            ):
                break
            if (mirrored := replace(baseline, mirrors=mirrors)).regression_scores.is_better_than(
                best.regression_scores
            ):
                best, source = mirrored, f"the recordings and {description}"
    return best, source
