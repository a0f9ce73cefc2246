"""Apply a person's corrections to a model's timelines."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.spans import merge_spans, subtract_spans
from fgar.core.timeline import UnobservedReason
from fgar.datasets.coverage import Coverage
from fgar.datasets.dataset import Dataset
from fgar.datasets.diagnostics import INVALID_ROW
from fgar.datasets.gaps import MIN_GAP_SECONDS, NO_ACTION
from fgar.datasets.loading import Labels, load_dataset, load_without_gaps
from fgar.datasets.options import ReadOptions
from fgar.datasets.overlay import apply_corrections, find_concurrent_pairs
from fgar.datasets.shared_options import SharedOptions
from fgar.measures.alignment import align_dataset

_SIGNAL_LOSS_REASONS = (
    UnobservedReason.UNRECORDED,
    UnobservedReason.BLANK_FRAMES,
    UnobservedReason.FROZEN_FRAMES,
)


def corrected(
    predictions: Labels, table: Labels, finished: bool = False, **options: Any
) -> Dataset:
    """Return `predictions` with the labels of `table` applied as corrections.

    Args:
        predictions: A model's labels: a path, a `Dataset` or timelines.
        table: A person's labels, in any supported format.
        finished: If True, discard all predictions in the recordings that `table` has scored.
        **options: Options of `load_dataset`. Each applies to whichever input accepts it.

    Returns:
        A `Dataset` for `summarise`.

    Raises:
        DataError: If `table` has an invalid row, or labels none of the predicted videos.
    """
    predicted, corrections = _load_inputs(predictions, table, ReadOptions(**options))
    if finished:
        full_segments = (
            Segment(observation, start=observation.start, end=observation.end)
            for observation in corrections.observations
        )
        corrections = replace(corrections, removed=(*corrections.removed, *full_segments))
    aligned = align_dataset(corrections, predicted)
    messages = _describe_unassigned(corrections, aligned, predicted)
    concurrent_pairs, unknown_classes = _find_concurrent_classes(predicted, aligned)
    if unknown_classes:
        messages["unknown_classes"] = (
            f"the model has no class {format_list(unknown_classes)}. Such labels displace its "
            "predictions, unless you leave them out with --drop."
        )
    segment_sets = (
        (*predicted.segments, *predicted.points),
        (*aligned.segments, *aligned.points),
        aligned.removed,
    )
    predicted_bouts, labels, removed = map(group_by_observation, segment_sets)
    scored = group_by_observation(marker for marker in aligned.removed if not marker.label)
    unobserved = [
        interval
        for interval in predicted.unobserved
        if interval.observation not in scored or interval.label in _SIGNAL_LOSS_REASONS
    ]
    if NO_ACTION in predicted.classes:
        for gap in _iter_no_action_gaps(predicted, aligned, scored, unobserved):
            labels.setdefault(gap.observation, []).append(gap)
    bouts = [
        bout
        for observation in predicted.observations
        for bout in apply_corrections(
            predicted_bouts.get(observation, []),
            labels.get(observation, []),
            removed.get(observation, []),
            concurrent_pairs,
        )
    ]
    warnings = (
        Diagnostic.warning(code, message, corrections.source.name)
        for code, message in messages.items()
    )
    return replace(
        predicted,
        segments=tuple(bout for bout in bouts if not bout.is_point),
        points=tuple(bout for bout in bouts if bout.is_point),
        unobserved=tuple(unobserved),
        scored=Coverage(
            {key: [key.span] for key in scored if any(s.span == key.span for s in scored[key])}
        ),
        unlabelled_segments=(
            *predicted.unlabelled_segments,
            *(replace(s.full_segment, group=s.group) for s, *_ in predicted_bouts.values()),
        ),
        absent_classes=tuple(sorted({*predicted.absent_classes, *predicted.classes})),
        problems=tuple(dict.fromkeys((*predicted.problems, *corrections.problems, *warnings))),
        is_reloadable=False,
    )


def _iter_no_action_gaps(
    predicted: Dataset,
    aligned: Dataset,
    scored: Mapping[Observation, list[Segment]],
    unobserved: Sequence[Segment],
) -> Iterator[Segment]:
    """Yield `NO_ACTION` for gaps in finished intervals, to count it as in predicted recordings."""
    segment_sets = (*predicted.segments, *predicted.unobserved), (*aligned.segments, *unobserved)
    model_segments, occupied = map(group_by_observation, segment_sets)
    for observation, markers in scored.items():
        if rows := model_segments.get(observation):
            finished = merge_spans(marker.span for marker in markers).clip(
                max=max(row.span[1] for row in rows)
            )
            for start, end in subtract_spans(
                finished, merge_spans(s.span for s in occupied.get(observation, []))
            ).tolist():
                if end - start >= MIN_GAP_SECONDS:
                    yield Segment(
                        observation, NO_ACTION, None, start, end if end < math.inf else None
                    )


def _load_inputs(
    predictions: Labels, table: Labels, options: ReadOptions
) -> tuple[Dataset, Dataset]:
    shared_options = SharedOptions(options)
    if not isinstance(predicted := predictions, Dataset):
        predicted = shared_options.load(predictions, partial(load_dataset, predictions))
    if isinstance(table, Dataset):
        return predicted, table
    corrections = shared_options.load(
        table, partial(load_without_gaps, table, predicted.observations)
    )
    if predicted is not predictions:
        shared_options.require_used()
    if errors := [
        problem.message for problem in corrections.problems if problem.code == INVALID_ROW
    ]:
        raise DataError("\n".join(errors))
    return predicted, corrections


def _describe_unassigned(
    corrections: Dataset, aligned: Dataset, predicted: Dataset
) -> dict[str, str]:
    """Return a warning, by its code, if some corrections fit no predicted observation."""
    videos = {video: None for observation in predicted.observations for video in observation.videos}
    total_count, aligned_count = (
        sum(row.video in videos for row in (*dataset.segments, *dataset.points, *dataset.removed))
        for dataset in (corrections, aligned)
    )
    if not (total_count or aligned.observations):
        names = format_list([video.name for video in videos], 3)
        raise DataError(
            f"{corrections.source} labels none of the videos that were predicted: {names}."
        )
    skipped_text = format_count(total_count - aligned_count, "label")
    message = f"skipped {skipped_text} of other subjects, arenas or times in these videos."
    return {"unassigned_corrections": message} if total_count > aligned_count else {}


def _find_concurrent_classes(
    predicted: Dataset, aligned: Dataset
) -> tuple[set[tuple[str, str]], list[str]]:
    """Return the pairs of classes that may overlap, and the new classes that overlap none.

    The predictions determine which model classes overlap. A new class that overlaps a model class
    in the corrections, such as "light on", may overlap all model classes.
    """
    model_classes = {*predicted.classes, *predicted.absent_classes, NO_ACTION}
    concurrent_classes = {
        new_class
        for new_class, other in find_concurrent_pairs(aligned.segments)
        if other in model_classes
    } - model_classes
    pairs = find_concurrent_pairs(predicted.segments) | {
        (new_class, name) for new_class in concurrent_classes for name in model_classes
    }
    return pairs, sorted(set(aligned.classes) - model_classes - concurrent_classes)
