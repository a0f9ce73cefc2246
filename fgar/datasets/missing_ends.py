"""Resolve a row with a start and no end to a point event or to an open-ended bout."""

from bisect import bisect_right
from collections import Counter
from pathlib import Path

from fgar.core.formatting import format_count, format_list
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.options import get_option_choices
from fgar.datasets.parsed import Entries, ParsedSegment
from fgar.datasets.tables import list_groups


def resolve_missing_ends(
    entries: Entries, context: ParseContext, has_ends: bool, source: Path
) -> Entries:
    """Apply --empty-end, or infer point events. `has_ends` is whether a column gives ends.

    A column of durations counts as one of ends.
    """
    if not any(map(_is_open_ended, entries)):
        return entries
    entry_groups = list_groups(entries, lambda entry: (entry.segment.observation, entry.rater))
    mode = context.options.empty_end
    point_classes = set[str]() if mode else _infer_point_classes(entry_groups, has_ends, source)
    resolved: dict[ParsedSegment, ParsedSegment] = {}
    for entry_group in entry_groups:
        starts = sorted(entry.segment.span[0] for entry in entry_group)
        for entry in filter(_is_open_ended, entry_group):
            start = entry.segment.span[0]
            if mode == "point" or entry.segment.label in point_classes:
                resolved[entry] = entry.replace_segment_fields(end=start)
            elif mode == "next" and (next_index := bisect_right(starts, start)) < len(starts):
                resolved[entry] = entry.replace_segment_fields(end=starts[next_index])
            elif not mode:
                context.diagnostics.warn(
                    "empty_end",
                    entry.location,
                    "the end is empty, so it is the end of the video. For a point event, add "
                    "--empty-end point.",
                )
    if point_classes and not has_ends:
        context.diagnostics.warn(
            "starts_without_ends",
            source.name,
            f"there are no ends, so its rows are {format_count(len(resolved), 'point event')}. If "
            "each action lasts until the next begins, add --empty-end next.",
        )
    return [resolved.get(entry, entry) for entry in entries]


def _infer_point_classes(
    entry_groups: list[list[ParsedSegment]], has_ends: bool, source: Path
) -> set[str]:
    """Return the classes without any duration, if the table implies that they are point events.

    It does if such a class repeats in an observation (two bouts cannot both run to the end of the
    video), or if an observation has several rows and the table has no column of ends.
    """
    segments = [entry.segment for entries in entry_groups for entry in entries]
    instant_classes = {segment.label for segment in segments}
    instant_classes -= {
        segment.label for segment in segments if segment.end not in (None, segment.start)
    }
    are_points, followed = False, list[ParsedSegment]()
    for entries in entry_groups:
        counts = Counter(entry.segment.label for entry in entries)
        last_starts = dict(
            sorted((entry.segment.label, entry.segment.span[0]) for entry in entries)
        )
        for entry in filter(_is_open_ended, entries):
            label, start = entry.segment.label, entry.segment.span[0]
            if label in instant_classes:
                are_points |= (counts[label] if has_ends else len(entries)) > 1
            if start < (
                max(last_starts.values()) if label in instant_classes else last_starts[label]
            ):
                followed.append(entry)
    point_classes = instant_classes if are_points else set()
    if ambiguous := [entry for entry in followed if entry.segment.label not in point_classes]:
        labels = format_list(dict.fromkeys(entry.segment.label for entry in ambiguous), 4)
        raise ChoiceNeededError(
            f"{source} has rows of {labels} with no end and with later labels after them, first "
            f"at {ambiguous[0].location}. Fill the ends in, or specify what an empty end means: "
            "--empty-end point for a point event, next for the next label's start, or video for "
            "the end of the video.",
            "empty_end",
            get_option_choices("empty_end"),
        )
    return point_classes


def _is_open_ended(entry: ParsedSegment) -> bool:
    return entry.segment.start is not None and entry.segment.end is None
