"""One source's labels of one observation, with the intervals that it observed and scored."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from fgar.core.arrays import FloatArray
from fgar.core.dataframes import DataFrame
from fgar.core.diagnostic import Diagnostic
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.spans import (
    ROUNDING_TOLERANCE_SECONDS,
    Span,
    intersect_spans,
    merge_spans,
    subtract_spans,
    sum_durations,
)
from fgar.core.timeline import ClassMetrics, Gap, Timeline, UnobservedReason
from fgar.core.track import Track
from fgar.datasets.dataset import (
    MISSING_VIDEO,
    Dataset,
    describe_missing_videos,
    require_frame_rates,
)
from fgar.datasets.gaps import MAX_NEGLIGIBLE_GAP_FRACTION, MIN_GAP_SECONDS, get_end_time
from fgar.datasets.loading import load_raters
from fgar.datasets.tables import group_by, is_data_frame

_MISSING_VIDEO_CONSEQUENCE = "The length of an absent video is unknown, so its rows have no share."

type AnnotationSource = (
    Dataset
    | Mapping[str, Dataset]
    | str
    | Path
    | DataFrame
    | Timeline
    | Iterable[Timeline | Annotations]
)
"""A label file in any format, its data set or each rater's, or a model's timelines."""


@dataclass(frozen=True)
class Annotations:
    """Sets of intervals are arrays of shape (n_intervals, 2), in seconds."""

    observation: Observation
    end: float | None
    """The end of the scored interval. None if the video is unreadable and no end is set."""
    labels: Sequence[Segment]
    """Bouts and point events. A model's labels have a `prediction`."""
    gaps: Sequence[Gap]
    """The intervals that could not be observed, or were not scored."""
    classes: ClassMetrics
    group: str | None = None
    rater: str = ""
    scored_intervals: Sequence[Span] | None = None
    """The intervals that are declared to be scored exhaustively. None without a declaration."""
    track: Track | str | None = None
    """If tracking was requested: the track, or the reason why there is none."""

    @cached_property
    def span(self) -> Span:
        """The scored interval. If `end` is unknown, it ends with the last label."""
        start, times = self.observation.span[0], (t for label in self.labels for t in label.span)
        return start, self.end or max(filter(math.isfinite, times), default=start)

    @cached_property
    def by_class(self) -> Mapping[str, list[Segment]]:
        return group_by(self.labels, lambda label: label.label)

    def get_bouts(self, class_name: str) -> FloatArray:
        """Return the class's bouts. Overlapping labels merge; adjacent labels stay separate."""
        spans = (label.span for label in self.by_class.get(class_name, ()))
        return self.merge_spans(spans, ROUNDING_TOLERANCE_SECONDS)

    def merge_spans(self, spans: Iterable[Span], min_overlap: float = 0.0) -> FloatArray:
        """Return the union of `spans`, clipped to `span`."""
        return merge_spans(spans, min_overlap).clip(*self.span)

    @cached_property
    def labelled(self) -> FloatArray:
        return self.merge_spans(label.span for label in self.labels)

    @cached_property
    def unobserved(self) -> FloatArray:
        """The `gaps` minus the labelled time, which was necessarily observed."""
        gaps = self.merge_spans((gap.start, gap.end) for gap in self.gaps)
        return subtract_spans(gaps, self.labelled)

    def get_gap(self, time: float) -> Gap:
        """Return the gap that contains `time`, or else an empty gap without a reason."""
        return next((gap for gap in self.gaps if gap.start <= time <= gap.end), Gap(time, time, ""))

    def intersect_observed(self, other: Annotations) -> FloatArray:
        """Return the time that both observed and scored. An unknown end is the later of the two."""
        end = max(self.span[1], other.span[1])
        first, second = (
            subtract_spans([(a.span[0], a.end or end)], a.unobserved) for a in (self, other)
        )
        return intersect_spans(first, second)

    @cached_property
    def is_sampled(self) -> bool:
        """Whether all labels are samples of time, which give shares but no bouts."""
        is_unscored = self.scored_intervals is not None and not self.scored_intervals
        return is_unscored and bool(self.labels) and all(s.is_sampled for s in self.labels)

    @cached_property
    def is_partial(self) -> bool:
        """Whether only some bouts are labelled, so that their count and share would be biased."""
        if self.scored_intervals is None or any(label.prediction for label in self.labels):
            return False
        unscored = subtract_spans([self.span], merge_spans(self.scored_intervals))
        gap_seconds = sum_durations(subtract_spans(unscored, self.labelled))
        has_gaps = gap_seconds > MAX_NEGLIGIBLE_GAP_FRACTION * (self.span[1] - self.span[0])
        is_outside = sum_durations(intersect_spans(self.labelled, unscored)) >= MIN_GAP_SECONDS
        return has_gaps and (is_outside or not self.scored_intervals)


def load_annotations(source: AnnotationSource) -> list[Annotations]:
    """Return the annotations of each observation, rater and group in `source`."""
    if isinstance(source, str | Path) or is_data_frame(source):
        source = load_raters(source)
    if isinstance(source, Timeline):
        source = [source]
    if isinstance(source, Dataset):
        source = {"": source}
    if not isinstance(source, Mapping):
        return [_convert_timeline(item) if isinstance(item, Timeline) else item for item in source]
    annotation_sets = (_convert_dataset(dataset, rater) for rater, dataset in source.items())
    return sorted(chain.from_iterable(annotation_sets), key=_get_sort_key)


def collect_diagnostics(datasets: Iterable[Dataset]) -> list[Diagnostic]:
    """Return the diagnostics of `datasets`, reworded for tables, which keep missing videos."""
    diagnostics = (
        replace(
            diagnostic,
            description=describe_missing_videos(diagnostic.values, _MISSING_VIDEO_CONSEQUENCE),
        )
        if diagnostic.code == MISSING_VIDEO
        else diagnostic
        for dataset in datasets
        for diagnostic in dataset.problems
    )
    return list(dict.fromkeys(diagnostics))


def collect_classes(annotation_sets: Iterable[Annotations]) -> ClassMetrics:
    """Return every class that was scored or that occurs, sorted by name."""
    classes: ClassMetrics = {}
    for annotations in annotation_sets:
        classes = {name: {} for name in annotations.by_class} | classes | annotations.classes
    return dict(sorted(classes.items()))


def _convert_timeline(timeline: Timeline) -> Annotations:
    gaps = [gap for gap in timeline.unlabelled if gap.is_unobserved]
    end = timeline.span[1] if timeline.duration else None
    if timeline.reason and end is None:
        gaps = [Gap(0.0, math.inf, timeline.reason)]
    return Annotations(timeline.observation, end, timeline.segments, gaps, timeline.classes)


def _convert_dataset(dataset: Dataset, rater: str) -> Iterator[Annotations]:
    require_frame_rates(dataset)
    labels = group_by_observation((*dataset.segments, *dataset.points))
    unobserved = group_by_observation(dataset.unobserved)
    default_groups = {segment.observation: segment.group for segment in dataset.unlabelled_segments}
    classes: ClassMetrics = {name: {} for name in dataset.absent_classes} | dataset.held_out_scores
    for observation in dict.fromkeys([*dataset.observations, *unobserved]):
        end, members = get_end_time(observation), labels.get(observation, [])
        end = end if end and end > observation.span[0] else None
        gaps = [Gap(*s.span, s.label) for s in unobserved.get(observation, ())]
        scored = dataset.scored.intervals.get(observation)
        # Subjects in the same frame are distinguished by their groups.
        groups = sorted({label.group for label in members}, key=lambda group: group or "")
        for group in groups or [default_groups.get(observation)]:
            in_group = [label for label in members if label.group == group]
            yield Annotations(observation, end, in_group, gaps, classes, group, rater, scored)


def _get_sort_key(annotations: Annotations) -> tuple[bool, Path, str, Span]:
    """Sort by video, with the observations that nobody scored last."""
    observation, gap = annotations.observation, annotations.get_gap(annotations.span[0])
    is_unscored = not annotations.labels and gap.reason_code == UnobservedReason.UNSCORED.code
    return is_unscored, observation.video, observation.name or "", observation.span
