"""Cross-validate a data set, and save the results as a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.prediction import Prediction
from fgar.core.settings import Settings
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.loading import Labels
from fgar.datasets.training_labels import require_timeline_metadata, select_training_labels
from fgar.encoding.clips import select_usable
from fgar.evaluation.cross_validation import CrossValidation, FittedFold, FoldTrial
from fgar.evaluation.outcomes import (
    collect_outcomes,
    require_timelines,
    segment_recordings,
    select_scorable_timelines,
)
from fgar.evaluation.runs import Run, create_run
from fgar.evaluation.single_frame_baseline import count_single_frame_correct
from fgar.evaluation.timeline_metrics import HeldOutTimeline
from fgar.model_selection.descriptor_selector import DescriptorSelection
from fgar.model_selection.splitter import Fold
from fgar.models.method import MODEL_FILE, TimelineMethod
from fgar.models.model import Model
from fgar.models.timeline.selection_summary import TimelineSelection
from fgar.models.training_setup import plan_training


def evaluate(
    dataset: Labels,
    settings: Settings | None = None,
    *,
    timeline: bool = False,
    background: str | Path | None = None,
    **options: Any,
) -> Run:
    """Cross-validate, fit a final model on all the data, and save both as a run.

    Each clip is tested by a model whose training excluded it. The data set's train and test split
    is used if it has one. Otherwise the folds separate groups, or else scenes, videos, arenas or
    time intervals.

    Args:
        dataset: A `Dataset`, or any source that `load_dataset` accepts.
        settings: The model's settings; by default `Settings()`.
        timeline: Whether to also segment and score each held-out recording.
        background: A model file or a directory of unlabelled video, as for `Recognizer`.
        **options: `workspace`, `jobs`, `scheduler` and `progress`, as for `Recognizer`.

    Returns:
        The run, saved in the workspace. Its `results` hold the metrics.

    Raises:
        FgarError: If the data cannot be read or split into folds, or if `timeline` is set and the
            labels or the method do not support timelines.
    """
    dataset, resources = select_training_labels(dataset), Resources.from_directory(**options)
    if timeline:
        require_timelines(dataset, settings or Settings())
        require_timeline_metadata(dataset)
    warnings = []
    try:
        require_timeline_metadata(dataset)
    except ChoiceNeededError as error:  # Clips can still be scored.
        message = f"The run's model was trained on clips only, without timelines. {error}"
        warnings.append(Diagnostic.warning("timeline_not_learned", message))
    training = plan_training(settings, background, resources, dataset.observations)
    validation = CrossValidation(dataset, training.settings, resources)
    dataset, folds = validation.dataset, validation.plan.folds
    final_fold = Fold("all the data", np.arange(len(dataset.segments)), np.arange(0))
    with create_run(dataset, resources.workspace) as (run, directory):
        (run.folder / "folds").mkdir(parents=True)
        reduce_fold = partial(
            _summarise_fold, run, [fold.name for fold in folds], timeline, not warnings
        )
        final, *summaries = validation.run_trials(
            [FoldTrial(final_fold, training), *validation.create_trials(training)], reduce_fold
        )
        predictions = [prediction for summary in summaries for prediction in summary.predictions]
        head_counts = [s.head_correct_count for s in summaries if s.head_correct_count is not None]
        indexed_predictions = (
            (index, fold_index, prediction)
            for fold_index, (fold, summary) in enumerate(zip(folds, summaries, strict=True))
            for index, prediction in zip(fold.test, summary.predictions, strict=True)
        )
        outcomes, scores = collect_outcomes(dataset.segments, dataset.classes, indexed_predictions)
        run.save_results(
            dataset,
            directory,
            settings=training.settings,
            background=None if background is None else str(background),
            folds=validation.plan.method,
            holds_for=validation.plan.holds_for,
            coverage=validation.coverage,
            choice=_format_selections(final, summaries),
            fold_names=[fold.name for fold in folds],
            problems=validation.diagnostics + warnings,
            classes=dataset.classes,
            outcomes=outcomes,
            scores=scores,
            calibrated=all(summary.is_calibrated for summary in summaries),
            head_accuracy=sum(head_counts) / len(predictions) if head_counts else None,
            still_accuracy=sum(s.baseline_correct_count for s in summaries) / len(predictions),
            timelines=select_scorable_timelines(
                [held_out for summary in summaries for held_out in summary.timelines],
                dataset.segments,
            ),
            timeline_choice=final.timeline_selection
            and final.timeline_selection.with_heading("For all the data"),
        )
    return Run(directory)


@dataclass
class _FoldSummary:
    """The part of a fitted fold that a worker returns to the main process."""

    predictions: list[Prediction]
    is_calibrated: bool
    timelines: Sequence[HeldOutTimeline] = ()
    selection: DescriptorSelection | None = None
    head_correct_count: int | None = None
    baseline_correct_count: int = 0
    timeline_selection: TimelineSelection | None = None


def _summarise_fold(
    run: Run,
    fold_names: list[str],
    with_timelines: bool,
    has_final_timeline: bool,
    fitted_fold: FittedFold,
) -> _FoldSummary:
    """Save the fold's model into `run`, and return its predictions and baseline counts.

    This runs in a worker. The final fold trains on all the data and has no test clips.
    """
    fold, model, resources = fitted_fold.fold, fitted_fold.model, fitted_fold.training.resources
    is_final, test_clips = not len(fold.test), select_usable(fitted_fold.test_clips)
    if is_final and model is None:
        raise DataError(fitted_fold.failure)
    summary = _FoldSummary(fitted_fold.predictions, is_calibrated=model is None)
    if isinstance(model, TimelineMethod) and (has_final_timeline if is_final else with_timelines):
        model = model.fit_timeline(fitted_fold.train_clips, resources, hidden=test_clips)
        summary.timeline_selection = model.timeline_selection
    if isinstance(model, Model):
        summary.selection = model.selection
        summary.head_correct_count = model.count_head_correct(test_clips)
        summary.is_calibrated = model.classifier.calibration.is_calibrated
    if model and is_final:
        run.save_model(model, fitted_fold.clips)
    elif model:
        MODEL_FILE.save(model, path := run.model_path(fold_names.index(fold.name)))
        if isinstance(model, Model):
            np.save(
                path.with_suffix(".npy"), model.features.transform_clips(fitted_fold.test_clips)
            )
        summary.baseline_correct_count = count_single_frame_correct(
            model, fitted_fold.train_clips, test_clips
        )
    if with_timelines:
        by_index = dict(zip(fold.test.tolist(), fitted_fold.test_clips, strict=True))
        summary.timelines = list(segment_recordings(model, by_index))
    return summary


def _format_selections(final: _FoldSummary, folds: Sequence[_FoldSummary]) -> str | None:
    """Describe the final model's descriptor selection, and how many folds selected differently."""
    if final.selection is None:
        return None
    other_count = sum(
        bool(
            fold.selection
            and fold.selection.nonzero_factors.keys() != final.selection.nonzero_factors.keys()
        )
        for fold in folds
    )
    suffix = (
        f" That is for all the data. {other_count} of {len(folds)} folds used other descriptors."
    )
    return final.selection.reason + (suffix if other_count else "")
