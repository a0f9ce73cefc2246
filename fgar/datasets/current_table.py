"""Update a prediction table from the current table of observations.

A prediction table describes each observation as it was when the model ran. Subjects, metadata,
zones and intervals that were saved later replace that description.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from fgar.core.formatting import format_list
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.spans import Span, merge_spans, subtract_spans
from fgar.core.timeline import UnobservedReason
from fgar.datasets.clocks import VideoClocks
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import SourceLocation
from fgar.datasets.gaps import get_end_time
from fgar.datasets.observations import find_observation_table, read_observations
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.resolver import ObservationIndex, has_same_pixels, move_segment
from fgar.video.sequence import HeaderReader

MAX_SEARCH_DEPTH = 3
"""How many directories above a video are searched for an observations.csv."""


def apply_current_table(
    parsed: ParsedLabels, context: ParseContext
) -> tuple[ParsedLabels, ObservationIndex]:
    """Move each prediction to the current row of its observation, and warn of outdated ones.

    Also return the table of observations, with the matched rows and their clocks.
    """
    entries, clocks = [*parsed.entries, *parsed.unknown, *parsed.unlabelled_entries], context.clocks
    has_explicit_table = bool(context.table.observations)
    table = context.table if has_explicit_table else ObservationIndex(_find_rows(parsed))
    matches = {
        source: table.match_predicted(source)
        for source in group_by_observation(entry.segment for entry in entries)
        if source.video in parsed.predicted_videos
        # A program may have made a named observation that no table has ever listed.
        if has_explicit_table
        or parsed.predicted_videos[source.video]
        or source.is_plain
        or table.get_by_id_and_file(source)
    }
    claim_counts = Counter(row for rows in matches.values() for row in rows)
    matched = {
        source: rows[0]
        for source, rows in matches.items()
        if len(rows) == 1 == claim_counts[rows[0]]
    }
    moves = {
        source: _ObservationUpdate.from_row(source, row, clocks) for source, row in matched.items()
    }

    def move_entry(entry: ParsedSegment) -> ParsedSegment:
        move = moves.get(entry.segment.observation)
        return replace(entry, segment=move.apply_to_segment(entry.segment)) if move else entry

    stale = [move for move in moves.values() if move.is_outdated]
    outdated = [source for source, rows in matches.items() if rows[1:] and not has_explicit_table]
    if outdated := outdated + [move.target for move in stale]:
        names = format_list([observation.short_name for observation in outdated], 10)
        context.diagnostics.warn(
            "outdated_predictions",
            "Outdated predictions",
            f"the crop, track, files or times of {names} changed after the model ran. Predict "
            "again to update them.",
        )
    parsed = parsed.transform(lambda part: list(map(move_entry, part)))
    targets = {row: moves[source].target for source, row in matched.items()}
    described = [*(key for key in parsed.described if key not in moves), *targets.values()]
    rows = table.observations if has_explicit_table else targets
    return replace(
        parsed,
        unknown=parsed.unknown + [gap for move in stale for gap in move.find_unpredicted()],
        described=dict.fromkeys(described),
        outdated=outdated,
    ), ObservationIndex(targets.get(row, row) for row in rows)


def list_table_directories(video: Path) -> list[Path]:
    return list(video.parents[:MAX_SEARCH_DEPTH])


def _find_rows(parsed: ParsedLabels) -> Iterator[Observation]:
    """Yield each predicted video's rows, from the table that it names or else the nearest one."""
    find_table = cache(find_observation_table)
    read_index = cache(lambda path: ObservationIndex(read_observations(path)))
    for video, named_tables in parsed.predicted_videos.items():
        nearby_tables = filter(None, map(find_table, list_table_directories(video)))
        tables = sorted(filter(Path.is_file, named_tables)) or nearby_tables
        yield from next(filter(None, (read_index(path).get_by_file(video) for path in tables)), ())


@dataclass(frozen=True)
class _ObservationUpdate:
    """An observation as it was predicted (`source`) and its current row (`target`)."""

    source: Observation
    target: Observation
    read_header: HeaderReader

    @classmethod
    def from_row(cls, source: Observation, row: Observation, clocks: VideoClocks) -> Self:
        """Keep a rate from `--true-rate` or from the model, which the table does not store."""
        if rate := clocks.true_rates.pop(source.video, None):
            source = replace(source, true_rate=rate)
        if not (row.true_rate or row.timestamps):
            row = replace(row, true_rate=source.true_rate, timestamps=source.timestamps)
        return cls(source, row, clocks.get_header)

    def apply_to_segment(self, segment: Segment) -> Segment:
        return move_segment(
            segment.with_observation(self.source), self.target, True, self.read_header
        )

    @property
    def predicted_span(self) -> Span:
        """The interval that the model predicted, on the target's clock."""
        segment = self.apply_to_segment(
            Segment(self.source, start=self.source.start, end=self.source.end)
        )
        return segment.start or 0.0, math.inf if segment.end is None else segment.end

    @property
    def is_outdated(self) -> bool:
        is_same_span = self.predicted_span == self.target.span
        return not (is_same_span and has_same_pixels(self.source, self.target))

    def find_unpredicted(self) -> Iterator[ParsedSegment]:
        end = get_end_time(self.target, self.read_header) or self.predicted_span[1]
        for gap in subtract_spans(
            [(self.target.span[0], end)], merge_spans([self.predicted_span])
        ).tolist():
            interval = Segment(self.target, UnobservedReason.UNSCORED, None, *gap)
            yield ParsedSegment(SourceLocation(), interval, interval_type="unseen")
