"""Align one data set's labels with the observations of another."""

from collections.abc import Iterable
from dataclasses import replace

from fgar.core.errors import DataError
from fgar.core.formatting import format_list
from fgar.core.segment import Segment, group_by_observation
from fgar.core.spans import merge_spans, subtract_spans
from fgar.core.timeline import UnobservedReason
from fgar.datasets.coverage import Coverage, collect_scored_intervals
from fgar.datasets.dataset import Dataset
from fgar.datasets.errors import add_error_location
from fgar.datasets.resolver import ObservationIndex, is_compatible, is_within_observation
from fgar.datasets.tables import list_groups
from fgar.datasets.text import get_name_key


def align_dataset(dataset: Dataset, other: Dataset) -> Dataset:
    """Return the part of `dataset` that matches the observations of `other`.

    Time in those observations that `dataset` does not cover is marked unscored.
    """
    index = ObservationIndex(other.observations)
    classes = {*other.classes, *other.absent_classes, *(point.label for point in other.points)}
    spellings = {get_name_key(name): name for name in sorted(classes)}
    # Raters often use one generic subject name, such as "mouse", for every animal.
    subjects, other_subjects = (
        {observation.subject for observation in source.observations} for source in (dataset, other)
    )
    is_generic_subject = len(subjects) == 1 and subjects.isdisjoint(other_subjects)

    def is_match(segment: Segment, moved: Segment) -> bool:
        is_target = moved.observation in index and is_within_observation(moved)
        return is_target and is_compatible(
            segment.observation, moved.observation, is_generic_subject
        )

    def normalise_label(segment: Segment, moved: Segment) -> Segment:
        """Apply the class spelling of `other`, and drop the group if the observation changed."""
        label = (
            moved.label
            if moved.label in classes
            else spellings.get(get_name_key(moved.label), moved.label)
        )
        is_reassigned = segment.observation.name and segment.observation != moved.observation
        group = None if is_reassigned else moved.group
        return (
            moved
            if (label, group) == (moved.label, moved.group)
            else replace(moved, label=label, group=group)
        )

    def align_labels(segments: Iterable[Segment]) -> tuple[Segment, ...]:
        with add_error_location(dataset.source):
            assignments = [(segment, index.assign_segment(segment)) for segment in segments]
        matches = [(segment, moved) for segment, moved in assignments if is_match(segment, moved)]
        for pairs in list_groups(matches, lambda pair: pair[1].observation):
            if len(names := {segment.observation.subject for segment, _ in pairs} - {None}) > 1:
                raise DataError(
                    f"{dataset.source} has labels of {format_list(sorted(map(str, names)))} in "
                    f"{pairs[0][1].observation.short_name}, where the other labels have one "
                    "subject. Choose with --subject."
                )
        return tuple(normalise_label(segment, moved) for segment, moved in matches)

    def align_intervals(segments: Iterable[Segment]) -> tuple[Segment, ...]:
        return tuple(
            normalise_label(segment, moved)
            for segment in segments
            for moved in index.find_assignments(segment)
            if is_match(segment, moved)
        )

    full_segments = align_intervals(
        Segment(observation, start=observation.start, end=observation.end)
        for observation in dataset.observations
    )
    markers = dataset.scored.to_markers()
    scored = collect_scored_intervals(
        (moved, origin) for row, origin in markers for moved in align_intervals([row])
    )
    unscored = (
        Segment(observation, UnobservedReason.UNSCORED, start=start, end=end)
        for observation, parts in group_by_observation(full_segments).items()
        for start, end in subtract_spans(
            [observation.span], merge_spans(part.span for part in parts)
        ).tolist()
    )
    return replace(
        dataset,
        segments=align_labels(dataset.segments),
        points=align_labels(dataset.points),
        absent_classes=tuple(
            spellings.get(get_name_key(name), name) for name in dataset.absent_classes
        ),
        removed=align_intervals(dataset.removed),
        unobserved=(*align_intervals(dataset.unobserved), *unscored),
        unlabelled_segments=tuple(full_segment.full_segment for full_segment in full_segments),
        scored=Coverage(scored),
        is_reloadable=False,
    )
