"""Attach tracks to annotations, and treat the time in each zone as bouts of a class."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fgar.cache.resources import Resources
from fgar.cache.tracks import load_tracks
from fgar.core.arrays import FloatArray
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.core.spans import intersect_spans, merge_spans, subtract_spans
from fgar.core.timeline import Gap, UnobservedReason
from fgar.core.track import Track
from fgar.measures.annotations import Annotations
from fgar.measures.locomotion import find_visits

ANYWHERE = "anywhere"
"""The label of the row for all the time in which the subject was tracked."""
_LABEL_COLUMNS = ("unlabelled", "unfamiliar", "confirmed")


def needs_track(observation: Observation) -> bool:
    return bool(observation.tracks or observation.zones or observation.ruler)


def attach_tracks(
    annotation_sets: Sequence[Annotations], resources: Resources, track: bool | None = None
) -> list[Annotations]:
    """Attach tracks if `track` is True or, by default, if any observation needs one."""
    if not (
        any(needs_track(annotations.observation) for annotations in annotation_sets)
        if track is None
        else track
    ):
        return list(annotation_sets)
    results = load_tracks(
        (annotations.observation for annotations in annotation_sets if annotations.track is None),
        resources,
    )
    tracks = {
        observation: result if isinstance(result, Track) else str(result)
        for observation, result in results.items()
    }
    return [
        replace(annotations, track=annotations.track or tracks[annotations.observation])
        for annotations in annotation_sets
    ]


@dataclass(frozen=True)
class RowGroup:
    """A group of one observation's rows: their labels, and the annotations to measure."""

    annotations: Annotations
    labels: list[str]
    zone: str | None = None
    undefined_columns: tuple[str, ...] = ()
    """The columns that are left empty in these rows."""


def list_zone_names(annotation_sets: Sequence[Annotations]) -> list[str]:
    tracked = (annotations.observation for annotations in annotation_sets if annotations.track)
    return list(dict.fromkeys(zone.name for observation in tracked for zone in observation.zones))


def iter_row_groups(
    annotations: Annotations, classes: list[str], zones: Sequence[str]
) -> Iterator[RowGroup]:
    """Yield the actions; then, with a track, the tracked time, each zone and its actions."""
    yield RowGroup(annotations, classes)
    observation, track = annotations.observation, annotations.track
    if track is None:
        return

    def build_annotations(name: str, spans: FloatArray, gaps: list[Gap]) -> Annotations:
        labels = [Segment(observation, name, None, *span) for span in spans.tolist()]
        return replace(annotations, labels=labels, gaps=gaps, scored_intervals=None)

    track_gaps = (
        [Gap(0.0, math.inf, track)]
        if isinstance(track, str)
        else [Gap(*span, UnobservedReason.SUBJECT_LOST) for span in track.gap_spans]
    )
    tracked_spans = subtract_spans(
        [annotations.span], merge_spans((gap.start, gap.end) for gap in track_gaps)
    )
    bout_columns = ("count", "mean", "latency", "share")
    yield RowGroup(
        build_annotations(ANYWHERE, tracked_spans, track_gaps),
        [ANYWHERE],
        None,
        (*_LABEL_COLUMNS, *bout_columns),
    )
    unobserved = [
        replace(annotations.get_gap(start), start=start, end=end)
        for start, end in annotations.unobserved.tolist()
    ]
    for zone in zones:
        shapes = [shape for shape in observation.zones if shape.name == zone]
        gaps = track_gaps if shapes else [Gap(0.0, math.inf, "it has no such zone")]
        spans = (
            find_visits(track, shapes) if shapes and isinstance(track, Track) else tracked_spans[:0]
        )
        yield RowGroup(
            build_annotations(f"in {zone}", spans, gaps), [f"in {zone}"], zone, _LABEL_COLUMNS
        )
        labels = [
            replace(label, label=f"{label.label} in {zone}", start=start, end=end)
            for label in annotations.labels
            for start, end in intersect_spans([label.span], spans).tolist()
        ]
        zone_annotations = replace(annotations, labels=labels, gaps=[*gaps, *unobserved])
        yield RowGroup(
            zone_annotations, [f"{name} in {zone}" for name in classes], zone, ("unlabelled",)
        )
