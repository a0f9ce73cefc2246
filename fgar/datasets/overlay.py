"""Apply manual labels and removals to a model's predictions.

A manual label overrides the predictions in its span, a removal deletes them, and the predictions
remain elsewhere.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from fgar.core.class_groups import ClassGroups
from fgar.core.segment import PredictionMetadata, Segment, group_by_observation
from fgar.core.spans import (
    POINT_TOLERANCE_SECONDS,
    ROUNDING_TOLERANCE_SECONDS,
    merge_spans,
    subtract_spans,
)
from fgar.datasets.gaps import MIN_GAP_SECONDS, NO_ACTION
from fgar.datasets.tables import group_by

ClassPairs = Collection[tuple[str, str]]


def find_concurrent_pairs(segments: Sequence[Segment]) -> set[tuple[str, str]]:
    """Return the pairs of classes that overlap in `segments`, in both orders."""
    class_groups = ClassGroups.from_segments(segments)
    pairs = [
        (class_groups.classes[first], class_groups.classes[second])
        for first, second in class_groups.pairs
    ]
    return {ordered for pair in pairs if NO_ACTION not in pair for ordered in (pair, pair[::-1])}


def apply_corrections(
    predictions: Sequence[Segment],
    labels: Sequence[Segment],
    removed: Sequence[Segment],
    concurrent_pairs: ClassPairs,
) -> list[Segment]:
    """Return one observation's corrected bouts. A removal without a label covers every class.

    A label displaces the predictions of each other class, unless the two classes are in
    `concurrent_pairs`.
    """
    if not (labels or removed):
        return list(predictions)
    groups = {label.group for label in labels} - {None} or {
        prediction.group for prediction in predictions
    }
    if len(groups) == 1:
        (group,) = groups
        predictions, labels = (
            [
                segment if segment.group == group else replace(segment, group=group)
                for segment in side
            ]
            for side in (predictions, labels)
        )
    points = [label for label in labels if label.is_point]
    points += (
        point
        for point in predictions
        if point.is_point and not _is_displaced(point, labels, removed)
    )
    predictions, labels = (
        [segment for segment in side if not segment.is_point] for side in (predictions, labels)
    )
    predictions = [
        prediction
        if prediction.prediction
        else replace(prediction, prediction=PredictionMetadata())
        for prediction in predictions
    ]
    parts: dict[object, list[Segment]] = defaultdict(list)
    for name, members in group_by(predictions, lambda prediction: prediction.label).items():
        competing = (label for label in labels if (label.label, name) not in concurrent_pairs)
        removals = (removal for removal in removed if removal.label in (name, ""))
        cuts = merge_spans(cut.span for cut in (*competing, *removals))
        for prediction in members:
            for start, end in subtract_spans([prediction.span], cuts).tolist():
                parts[name, prediction.group].append(_slice_prediction(prediction, start, end))
    for label in labels:
        parts[label.label, label.group].append(
            replace(label, prediction=None) if label.prediction else label
        )
    intact_ids = set(map(id, predictions))
    bouts = [
        _merge_parts(run)
        for members in parts.values()
        for run in _group_into_bouts(members)
        if not all(
            part.prediction and id(part) not in intact_ids and _is_negligible(part) for part in run
        )
    ]
    return sorted(bouts + points, key=lambda bout: bout.span)


def apply_inline_corrections(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    """Apply the manual rows of a prediction table to its predicted rows."""
    predictions = [segment for segment in segments if segment.prediction]
    if len(predictions) in (0, len(segments)):
        return tuple(segments)
    concurrent_pairs = find_concurrent_pairs(predictions) | find_concurrent_pairs(
        [segment for segment in segments if not segment.prediction]
    )
    return tuple(
        bout
        for rows in group_by_observation(segments).values()
        for bout in apply_corrections(
            [segment for segment in rows if segment.prediction],
            [segment for segment in rows if not segment.prediction],
            [],
            concurrent_pairs,
        )
    )


def _slice_prediction(prediction: Segment, start: float, end: float) -> Segment:
    is_unchanged = (start, end) == prediction.span
    return (
        prediction
        if is_unchanged
        else replace(prediction, start=start, end=end if end < math.inf else None)
    )


def _is_displaced(point: Segment, labels: Sequence[Segment], removed: Sequence[Segment]) -> bool:
    spans = (other.span for other in (*labels, *removed) if other.label in (point.label, ""))
    return any(
        start - POINT_TOLERANCE_SECONDS <= point.span[0] <= end + POINT_TOLERANCE_SECONDS
        for start, end in spans
    )


def _group_into_bouts(parts: list[Segment]) -> Iterator[list[Segment]]:
    """Yield the parts of one class, grouped by the bout that they form."""
    first, *others = sorted(parts, key=lambda part: part.span)
    run, last = [first], first
    for part in others:
        if not _is_continuation(last, part):
            yield run
            run = []
        run.append(part)
        last = max(last, part, key=lambda part: part.span[1])
    yield run


def _is_continuation(earlier: Segment, later: Segment) -> bool:
    """Return whether two parts form one bout.

    Adjacent parts that are both manual or both predicted stay separate, unless one is a sampled
    interval, whose boundaries are arbitrary.
    """
    gap = later.span[0] - earlier.span[1]
    if bool(earlier.prediction) != bool(later.prediction):
        return gap < MIN_GAP_SECONDS
    return gap < (
        ROUNDING_TOLERANCE_SECONDS
        if earlier.is_sampled or later.is_sampled
        else -ROUNDING_TOLERANCE_SECONDS
    )


def _merge_parts(run: list[Segment]) -> Segment:
    if len(run) == 1:
        return run[0]
    predictions = [part.prediction for part in run if part.prediction]
    confirmed = tuple(part.span for part in run if not part.prediction)
    prediction = None
    if predictions:
        prediction = replace(
            max(predictions, key=lambda candidate: bool(candidate.is_novel)),
            confirmed=confirmed,
        )
    end = max(run, key=lambda part: part.span[1]).end
    return replace(
        run[0], end=end, prediction=prediction, is_sampled=all(member.is_sampled for member in run)
    )


def _is_negligible(part: Segment) -> bool:
    """Return whether `part` is only the remainder of a boundary that is a frame or two off."""
    return part.span[1] - part.span[0] < MIN_GAP_SECONDS
