"""Test a saved model on new labels, and save the results as a run."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.core.prediction import Prediction
from fgar.datasets.dataset import Dataset, apply_true_rate, require_frame_rates
from fgar.datasets.gaps import NO_ACTION
from fgar.datasets.loading import Labels
from fgar.datasets.training_labels import compute_undeclared_fraction, select_training_labels
from fgar.encoding.clips import Clip, FailedClip, collect_diagnostics, load_clips, select_usable
from fgar.encoding.duplicates import find_overlapping
from fgar.evaluation.outcomes import (
    collect_outcomes,
    require_timelines,
    segment_recordings,
    select_scorable_timelines,
)
from fgar.evaluation.runs import Run, create_run
from fgar.evaluation.timeline_metrics import HeldOutTimeline
from fgar.models.method import MODEL_FILE, Method, TimelineMethod
from fgar.models.model import Model
from fgar.models.timeline.selection_summary import TimelineSelection
from fgar.models.training_clips import MAX_REPORTED_CAUSES
from fgar.runtime.progress import Stage, iter_with_progress

FOLD_NAMES = ["not seen in training", "seen in training"]


class FittedRecognizer(Protocol):
    """A fitted `Recognizer`, which this layer may not import."""

    @property
    def model(self) -> Method: ...


def score(
    model: str | Path | FittedRecognizer, dataset: Labels, *, timeline: bool = False, **options: Any
) -> Run:
    """Test a trained model on every clip of a data set, whatever its split. Nothing is fitted.

    Args:
        model: A model file, or a fitted `Recognizer`.
        dataset: A `Dataset`, or any source that `load_dataset` accepts.
        timeline: Whether to also segment and score each recording.
        **options: `workspace`, `jobs`, `scheduler` and `progress`, as for `Recognizer`.

    Returns:
        The run, saved in the workspace with a copy of the model. Its `results.holds_for` states
        whether any of the videos were in the model's training set.

    Raises:
        FgarError: If no clip can be labelled, or the model and the labels share no class.
    """
    method, resources = _load_model(model), Resources.from_directory(**options)
    labelled = select_training_labels(dataset, timeline or NO_ACTION in method.classes)
    dataset = labelled.present
    if not dataset.segments:
        raise _create_no_score_error([diagnostic.message for diagnostic in dataset.problems])
    if timeline:
        require_timelines(dataset, method.settings)
        if not method.true_rate:
            require_frame_rates(dataset)
    segments = apply_true_rate(dataset.segments, None, method.true_rate)
    clips = load_clips(segments, method.settings, resources, method.extractors)
    predictions = method.predict(clips)
    _require_scorable(method, predictions, dataset)
    timelines = (
        select_scorable_timelines(_predict_timelines(method, clips, resources), segments)
        if timeline
        else []
    )
    warnings = _check_classes(predictions, method.classes)
    warnings += _check_timelines(timelines, dataset) if timeline else ()
    classes = sorted({*method.classes, *dataset.classes})
    overlap = find_overlapping(select_usable(clips), method.training_fingerprints or {})
    folds = (int(s.observation in overlap) for s in segments)
    outcomes, scores = collect_outcomes(
        segments, classes, zip(range(len(clips)), folds, predictions, strict=True)
    )
    head_correct_count = (
        method.count_head_correct(select_usable(clips)) if isinstance(method, Model) else None
    )
    with create_run(dataset, resources.workspace) as (run, directory):
        run.save_model(method, clips)  # The user may overwrite the original file.
        run.save_results(
            dataset,
            directory,
            settings=method.settings,
            background=None,
            folds="all labelled by one saved model",
            holds_for=_format_scope(method, predictions, overlap),
            coverage=labelled.coverage,
            choice=_describe_model(model, method),
            fold_names=FOLD_NAMES[: 1 + bool(overlap)],
            problems=collect_diagnostics(dataset, clips) + warnings,
            classes=classes,
            outcomes=outcomes,
            scores=scores,
            calibrated=isinstance(method, Model) and method.classifier.calibration.is_calibrated,
            head_accuracy=None if head_correct_count is None else head_correct_count / len(clips),
            timelines=timelines,
            timeline_choice=_get_timeline_selection(method) if timeline else None,
        )
    return Run(directory)


def _load_model(model: str | Path | FittedRecognizer) -> Method:
    if isinstance(model, str | Path):
        return MODEL_FILE.load(Path(model))
    if not hasattr(model, "model"):
        raise DataError(
            f"`model` must be a model file or a Recognizer, got {type(model).__name__}."
        )
    return model.model


def _create_no_score_error(causes: Sequence[str]) -> DataError:
    distinct_causes = list(dict.fromkeys(causes))[:MAX_REPORTED_CAUSES]
    return DataError(
        "\n".join(["No clip could be labelled, so there is no score.", *distinct_causes])
    )


def _require_scorable(model: Method, predictions: Sequence[Prediction], dataset: Dataset) -> None:
    if all(prediction.label is None for prediction in predictions):
        raise _create_no_score_error([prediction.reason or "" for prediction in predictions])
    if set(model.classes).isdisjoint(dataset.classes):
        raise DataError(
            f"The model's classes ({format_list(sorted(model.classes))}) include none of the "
            f"labels ({format_list(dataset.classes)}). If only the names differ, add --merge "
            "OLD=NEW for each."
        )


def _check_classes(
    predictions: Sequence[Prediction], model_classes: Collection[str]
) -> list[Diagnostic]:
    out_of_class = [
        prediction for prediction in predictions if prediction.segment.label not in model_classes
    ]
    if not out_of_class:
        return []
    is_correct = [
        prediction.label == prediction.segment.label
        for prediction in predictions
        if prediction.segment.label in model_classes
    ]
    novelty_flags = [
        prediction.unfamiliar for prediction in out_of_class if prediction.unfamiliar is not None
    ]
    novelty_sentence = (
        f" It marks {sum(novelty_flags):,} of them as unfamiliar." if novelty_flags else ""
    )
    names = format_list(sorted({prediction.segment.label for prediction in out_of_class}))
    message = (
        f"The model was not trained on {names}, so it misclassifies "
        f"{format_count(len(out_of_class), 'clip')}.{novelty_sentence} Accuracy on the other "
        f"clips is {np.mean(is_correct):.1%}. Exclude a class with --drop, or rename it to one of "
        "the model's classes with --merge."
    )
    return [Diagnostic.warning("unknown_classes", message, classes=names, count=len(out_of_class))]


def _predict_timelines(
    model: Method, clips: Sequence[Clip | FailedClip], resources: Resources
) -> list[HeldOutTimeline]:
    observation_count = len({clip.segment.observation for clip in clips})
    pending = segment_recordings(model, dict(enumerate(clips)))
    timelines = list(
        iter_with_progress(pending, observation_count, Stage.PREDICT, resources.progress)
    )
    if all(held_out.predicted.reason for held_out in timelines):
        raise DataError(f"{timelines[0].predicted.reason} Leave out --timeline.")
    return timelines


def _check_timelines(
    timelines: Sequence[HeldOutTimeline], dataset: Dataset
) -> Iterator[Diagnostic]:
    for reason in filter(None, (held_out.predicted.reason for held_out in timelines)):
        yield Diagnostic.warning("recording_not_labelled", f"Its frames count as errors: {reason}")
    if fraction := compute_undeclared_fraction(dataset):
        yield Diagnostic.warning(
            "time_not_scored",
            f"{fraction:.0%} of the recordings' time has no label, and is not scored. If nothing "
            "of interest happens then, and the model has a class for that, add --no-action.",
        )


def _format_scope(
    model: Method, predictions: Sequence[Prediction], overlap: Collection[Observation]
) -> str:
    """Return the sentences of `holds_for`. `overlap` are the observations used in training."""
    if (fingerprints := model.training_fingerprints) is None:
        return (
            "The model does not record its training videos. The score holds only if these "
            "are not among them."
        )
    scope = _format_overlap(predictions, overlap) if overlap else _format_scenes(predictions)
    if hash_only_count := sum(not len(fingerprint) for fingerprint in fingerprints.values()):
        scope += (
            f" It identifies {format_count(hash_only_count, 'training video')} only by file hash, "
            "so a trimmed or re-encoded copy would not be detected."
        )
    return scope


def _format_overlap(predictions: Sequence[Prediction], overlap: Collection[Observation]) -> str:
    video_count = len({prediction.segment.video for prediction in predictions})
    videos = {observation.video for observation in overlap}
    is_correct = [
        p.label == p.segment.label for p in predictions if p.segment.observation not in overlap
    ]
    suffix = (
        f" In the others, {sum(is_correct):,} of {format_count(len(is_correct), 'clip')} are "
        "correct."
    )
    return (
        f"The model has seen {len(videos):,} of {format_count(video_count, 'video')} in training, "
        f"such as {min(videos).name}, or copies or parts of them. So the score does not "
        f"hold for new video.{suffix if is_correct else ''}"
    )


def _format_scenes(predictions: Sequence[Prediction]) -> str:
    are_new = [p.new_scene for p in predictions if p.new_scene is not None]
    scenes = (
        "new scenes" if 2 * sum(are_new) > len(are_new) else "scenes like those of its training"
    )
    scope = f" The score holds for {scenes}." if are_new else ""
    return f"The model has seen none of these videos, though it may have seen their people.{scope}"


def _describe_model(source: str | Path | FittedRecognizer, model: Method) -> str | None:
    sentences = [f"The model is {Path(source).name}."] if isinstance(source, str | Path) else []
    sentences += [model.selection.reason] if isinstance(model, Model) else []
    return " ".join(sentences) or None


def _get_timeline_selection(model: Method) -> TimelineSelection:
    if isinstance(model, TimelineMethod) and model.timeline_selection:
        return model.timeline_selection.with_heading("In training")
    return TimelineSelection(
        "The model was trained on cut clips, so its timelines come from a sliding window"
    )
