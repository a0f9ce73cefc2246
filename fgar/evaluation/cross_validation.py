"""Cross-validation. Every evaluation and study fits and tests its folds through this module."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.arrays import IntArray
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.prediction import Prediction
from fgar.core.settings import Settings
from fgar.datasets.dataset import Dataset
from fgar.datasets.tables import list_groups
from fgar.encoding.clips import Clip, FailedClip, collect_diagnostics, select_usable
from fgar.encoding.transfer import require_no_overlap
from fgar.evaluation.plan import plan_evaluation
from fgar.model_selection.splitter import Fold
from fgar.models.method import ExtractionPlan, Method, TrainingContext
from fgar.models.training_clips import (
    extract_requested_features,
    load_training_clips,
    require_classes,
)
from fgar.runtime.progress import Stage


@dataclass(frozen=True)
class FoldTrial:
    """A fold, and the training context with which to fit it."""

    fold: Fold
    training: TrainingContext


@dataclass(frozen=True)
class FittedFold(FoldTrial):
    """A trial with its model. If fitting raised `DataError`, `failure` holds the message."""

    clips: Sequence[Clip | FailedClip]
    """All the clips of the data set."""
    model: Method | None = None
    failure: str = ""

    @property
    def train_clips(self) -> list[Clip]:
        return select_usable([self.clips[index] for index in self.fold.train])

    @property
    def test_clips(self) -> list[Clip | FailedClip]:
        return [self.clips[index] for index in self.fold.test]

    @cached_property
    def predictions(self) -> list[Prediction]:
        if self.model:
            return self.model.predict(self.test_clips)
        reason = f"Fold '{self.fold.name}' has no model. {self.failure}"
        return [Prediction(clip.segment, reason=reason) for clip in self.test_clips]


class CrossValidation:
    """A data set's extracted clips and planned folds, on which trials are run."""

    def __init__(self, dataset: Dataset, settings: Settings, resources: Resources) -> None:
        self.settings, self.resources = settings, resources
        self.coverage, dataset = dataset.coverage, dataset.present
        require_classes(dataset.segments, dataset.problems)
        plan_evaluation(dataset, settings, resources.cache)  # Fail before the slow extraction.
        clips = load_training_clips(dataset, settings, resources)
        originals = {
            clip.segment.observation: clip.original_content for clip in select_usable(clips)
        }
        self.plan = plan_evaluation(dataset, settings, resources.cache, originals)
        self.dataset = replace(dataset, segments=self.plan.segments)
        self._warnings = dict.fromkeys(self.plan.warnings)
        self.clips = [replace(c, segment=s) for c, s in zip(clips, self.plan.segments, strict=True)]
        if not any(map(self._is_fittable, self.plan.folds)):
            raise DataError(
                f"No fold has two classes to train on and a clip to test ({self.plan.method}). "
                "Each class needs clips from several groups or videos."
            )

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*collect_diagnostics(self.dataset, self.clips), *self._warnings]

    def create_trials(
        self, training: TrainingContext, clips_per_class: int | None = None
    ) -> list[FoldTrial]:
        """Return a trial for each fold, with at most `clips_per_class` training clips per class."""
        return [
            FoldTrial(self._sample_training_clips(fold, clips_per_class), training)
            for fold in self.plan.folds
        ]

    def run_trials[T](
        self, trials: Sequence[FoldTrial], reduce_fold: Callable[[FittedFold], T]
    ) -> list[T]:
        """Fit each trial in a worker process, and return `reduce_fold` of each fitted fold.

        `reduce_fold` runs in the worker. All trials must have the extraction settings of this
        cross-validation.
        """
        test_clips = self._select_usable(
            np.unique(np.concatenate([trial.fold.test for trial in trials]))
        )
        for training in {id(t.training.pretrained_encoder): t.training for t in trials}.values():
            if training.pretrained_encoder:
                require_no_overlap(training.pretrained_encoder, training.source, test_clips)
        resources = self.resources.with_single_job()
        trials = [FoldTrial(t.fold, replace(t.training, resources=resources)) for t in trials]
        calls = ((FittedFold(trial.fold, trial.training, self.clips),) for trial in trials)
        extraction_plans = self.resources.map_calls(_plan_extraction, calls, Stage.LEARN)
        training = TrainingContext(self.settings, self.resources)
        self.clips, extraction_plans = extract_requested_features(
            extraction_plans, self.clips, self.dataset, training
        )
        calls = (
            (
                FittedFold(
                    trial.fold, replace(trial.training, extraction_plan=extraction_plan), self.clips
                ),
            )
            for trial, extraction_plan in zip(trials, extraction_plans, strict=True)
        )
        results = self.resources.map_calls(partial(_fit_fold, reduce_fold), calls, Stage.VALIDATE)
        self._warnings |= dict.fromkeys(w for _, warnings in results for w in warnings)
        return [value for value, _ in results]

    def _sample_training_clips(self, fold: Fold, clips_per_class: int | None) -> Fold:
        if clips_per_class is None:
            return fold
        rng = np.random.default_rng([self.settings.seed, int(fold.test[0])])
        rows = rng.permutation([row for row in fold.train if isinstance(self.clips[row], Clip)])
        by_class = list_groups(rows, lambda row: self.clips[row].segment.label)
        return replace(
            fold, train=np.array([i for rows in by_class for i in rows[:clips_per_class]], int)
        )

    def _is_fittable(self, fold: Fold) -> bool:
        classes = {clip.segment.label for clip in self._select_usable(fold.train)}
        return len(classes) > 1 and bool(self._select_usable(fold.test))

    def _select_usable(self, indices: IntArray) -> list[Clip]:
        return select_usable([self.clips[index] for index in indices])


def _plan_extraction(trial: FittedFold) -> ExtractionPlan:
    """Return the fold's extraction plan, or an empty plan if `_fit_fold` will report an error."""
    with suppress(DataError):
        require_classes([clip.segment for clip in trial.train_clips])
        return trial.training.method.plan_extraction(trial.train_clips, trial.training)
    return ExtractionPlan()


def _fit_fold[T](
    reduce_fold: Callable[[FittedFold], T], trial: FittedFold
) -> tuple[T, list[Diagnostic]]:
    try:
        require_classes([clip.segment for clip in trial.train_clips])
        fitted_fold = replace(
            trial, model=trial.training.method.fit(trial.train_clips, trial.training)
        )
    except DataError as error:
        fitted_fold = replace(trial, failure=str(error))
    return reduce_fold(fitted_fold), fitted_fold.model.warnings if fitted_fold.model else []
