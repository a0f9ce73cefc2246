"""Resolve which intervals of each recording were scored exhaustively.

That is declared by the table's marker rows, by its format or by an option, and never inferred
from the labels' times. A recording with no declaration has no entry in `Coverage.intervals`.
"""

import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import DataError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.spans import Span, intersect_spans, merge_spans, subtract_spans, sum_durations
from fgar.core.timeline import UnobservedReason
from fgar.datasets.context import ParseContext
from fgar.datasets.gaps import (
    MIN_GAP_SECONDS,
    NO_ACTION,
    compute_gap_fraction,
    create_gaps,
    get_end_time,
)
from fgar.datasets.origins import SELECTED_ORIGINS, Origin
from fgar.datasets.parsed import ParsedLabels
from fgar.datasets.tables import group_by
from fgar.video.sequence import HeaderReader


@dataclass(frozen=True)
class Coverage:
    intervals: Mapping[Observation, Sequence[Span]] = field(default_factory=dict, hash=False)
    """The exhaustively scored intervals of each recording. Empty for a partly labelled one."""
    gaps: tuple[Segment, ...] = ()
    """The unlabelled parts of those intervals, as `no action` segments."""
    unknown: tuple[Segment, ...] = ()
    """Unlabelled time that is not a gap: it was unobserved, or its label was dropped."""
    undeclared_seconds: Mapping[Observation, float] = field(default_factory=dict, hash=False)
    """The unlabelled time of each recording that has no declaration."""

    @classmethod
    def from_labels(
        cls, parsed: ParsedLabels, context: ParseContext, segments: Sequence[Segment]
    ) -> Self:
        """Resolve the coverage of parsed labels.

        `segments` are the labels, plus an unlabelled segment for each observation without any. No
        gap overlaps unobserved time, or a label that `--drop` removed.
        """
        recordings = group_by_observation(
            segment for segment in segments if segment.observation.is_recording
        )
        declared = _get_declarations(parsed, context, recordings)
        predicted = {
            observation
            for observation, members in recordings.items()
            if observation.video in parsed.predicted_videos
            or any(segment.prediction for segment in members)
        }
        # A model predicts the whole recording, so `--partial` applies only to manual labels.
        intervals = {
            observation: declared[observation]
            for observation in recordings
            if observation in declared
            and (context.options.no_action or observation not in predicted)
        }
        _report_unaffected_recordings(context, intervals)
        unknown = [entry.segment for entry in parsed.unknown if entry.interval_type != "removed"]
        undeclared = {
            observation: [observation.span]
            for observation in recordings
            if observation not in intervals and observation not in predicted
        }
        gap_intervals = _find_gap_intervals(
            undeclared, recordings, unknown, context.clocks.get_header
        )
        return replace(
            cls.from_intervals(intervals, segments, unknown, context.clocks.get_header),
            undeclared_seconds={key: sum_durations(spans) for key, spans in gap_intervals.items()},
        )

    @classmethod
    def from_intervals(
        cls,
        intervals: Mapping[Observation, Sequence[Span]],
        segments: Iterable[Segment],
        unknown: Sequence[Segment],
        read_header: HeaderReader,
    ) -> Self:
        """Find the gaps that `segments` leave in `intervals`, outside the `unknown` time."""
        members = group_by_observation(segments)
        clipped = {
            observation: intersect_spans(
                merge_spans(spans), merge_spans([observation.span])
            ).tolist()
            for observation, spans in intervals.items()
        }
        gap_intervals = _find_gap_intervals(clipped, members, unknown, read_header)
        gaps = (
            gap
            for observation, spans in gap_intervals.items()
            for gap in create_gaps(members.get(observation) or [Segment(observation)], spans)
        )
        return cls(clipped, tuple(gaps), tuple(unknown))

    def find_unscored_intervals(self) -> Iterator[Segment]:
        """Yield the parts of each declared recording that lie outside its scored intervals."""
        for observation, spans in self.intervals.items():
            for span in subtract_spans([observation.span], merge_spans(spans)).tolist():
                yield replace(_create_interval(observation, span), label=UnobservedReason.UNSCORED)

    def select_learnable_gaps(self, labels: Sequence[Segment]) -> tuple[Segment, ...]:
        """Return `gaps`, unless they are negligible and would be a new class beside `labels`."""
        recordings = (observation for observation, spans in self.intervals.items() if spans)
        is_class = any(label.label == NO_ACTION for label in labels)
        gap_seconds = sum(gap.span[1] - gap.span[0] for gap in self.gaps)
        is_learnable = self.gaps and (is_class or compute_gap_fraction(gap_seconds, recordings))
        return self.gaps if is_learnable else ()

    def select_observations(
        self, observations: Container[Observation], dropped: Collection[Segment]
    ) -> Self:
        """Return the coverage of `observations`, once the labels `dropped` are left out.

        A recording that loses a label loses its gaps too, as they may lie in held-out time.
        """
        reduced = group_by_observation(dropped)
        gaps = [gap for gap in self.gaps if gap.observation in observations]
        return replace(
            self,
            intervals={key: spans for key, spans in self.intervals.items() if key in observations},
            gaps=tuple(gap for gap in gaps if gap.observation not in reduced),
            unknown=(*self.unknown, *dropped, *(gap for gap in gaps if gap.observation in reduced)),
        )

    def to_markers(self) -> list[tuple[Segment, Origin]]:
        """Return the rows without a label that declare this coverage in a label table."""
        markers, unknown = [], group_by_observation(self.unknown)
        for observation, spans in self.intervals.items():
            scored_spans = subtract_spans(
                spans, merge_spans(segment.span for segment in unknown.get(observation, ()))
            ).tolist()
            markers += [
                (_create_interval(observation, span), Origin.FINISHED) for span in scored_spans
            ]
            markers += [] if scored_spans else [(Segment(observation), Origin.PARTIAL)]
        return markers


def collect_scored_intervals(
    markers: Iterable[tuple[Segment, str]],
) -> dict[Observation, list[Span]]:
    """Return the intervals that marker rows declare: the inverse of `Coverage.to_markers`."""
    declaring = (marker for marker in markers if marker[1] in (Origin.FINISHED, Origin.PARTIAL))
    return {
        observation: [interval.span for interval, origin in rows if origin == Origin.FINISHED]
        for observation, rows in group_by(declaring, lambda row: row[0].observation).items()
    }


def _find_gap_intervals(
    intervals: Mapping[Observation, Sequence[Span]],
    members: Mapping[Observation, Sequence[Segment]],
    unknown: Iterable[Segment],
    read_header: HeaderReader,
) -> dict[Observation, FloatArray]:
    """Return the parts of `intervals` that are in the video, and neither labelled nor `unknown`."""
    excluded, gap_intervals = group_by_observation(unknown), {}
    for observation, spans in intervals.items():
        if spans and (end := get_end_time(observation, read_header)):
            labels = [segment for segment in members.get(observation, ()) if segment.label]
            cuts = (segment.span for segment in (*labels, *excluded.get(observation, ())))
            gaps = subtract_spans(spans, merge_spans([*cuts, (end, math.inf)]))
            gap_intervals[observation] = gaps[np.diff(gaps).ravel() >= MIN_GAP_SECONDS]
    return gap_intervals


def _create_interval(observation: Observation, span: Span) -> Segment:
    start, end = (
        None if time == bound else time for time, bound in zip(span, observation.span, strict=True)
    )
    return Segment(observation, start=span[0] if end else start, end=end)


def _get_declarations(
    parsed: ParsedLabels, context: ParseContext, recordings: Collection[Observation]
) -> dict[Observation, list[Span]]:
    """Return the scored intervals that the rows declare, else an option, else the format."""
    options, diagnostics = context.options, context.diagnostics
    if options.no_action and diagnostics.errors:
        advice = "Correct these errors first, or --no-action would label their time 'no action':"
        raise DataError("\n".join([advice, *(error.message for error in diagnostics.errors)]))
    # A row that could not be read may be a bout, so its recording is not scored exhaustively.
    incomplete, by_rows = diagnostics.find_incomplete(recordings), _get_row_declarations(parsed)
    if withdrawn := {key: list[Span]() for key in by_rows if by_rows[key] and key in incomplete}:
        diagnostics.items.append(
            Diagnostic.error(
                "coverage_withdrawn",
                "a row that was left out may be a bout, so this does not count as finished until "
                "the rows with errors are corrected.",
                format_list([observation.short_name for observation in withdrawn], 3),
            )
        )
    entries = (*parsed.entries, *parsed.unlabelled_entries)
    exhaustive = {
        entry.segment.observation for entry in entries if entry.is_exhaustive
    } - incomplete
    defaults = recordings if options.no_action or options.partial else exhaustive
    return {key: [] if options.partial else [key.span] for key in defaults} | by_rows | withdrawn


def _get_row_declarations(parsed: ParsedLabels) -> dict[Observation, list[Span]]:
    """Return the scored intervals that the rows' `origin` declares."""
    declared = {
        observation: list[Span]()
        for observation, rows in group_by(
            parsed.entries, lambda item: item.segment.observation
        ).items()
        if all(row.origin in SELECTED_ORIGINS for row in rows)
    }
    markers = ((entry.segment, entry.origin) for entry in parsed.unlabelled_entries)
    return declared | collect_scored_intervals(markers)


def _report_unaffected_recordings(
    context: ParseContext, intervals: Mapping[Observation, Sequence[Span]]
) -> None:
    partial_count = sum(not spans for spans in intervals.values())
    if context.options.no_action and partial_count:
        context.diagnostics.warn(
            "no_action_not_applied",
            "--no-action",
            f"it does not apply to {format_count(partial_count, 'recording')} whose rows are "
            "samples or accepted predictions, or have the origin 'partial'.",
        )
