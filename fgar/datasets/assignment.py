"""Assign each label to its observation, and convert its times to that observation's clock."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import starmap
from pathlib import Path

from fgar.core.formatting import format_count
from fgar.core.observation import Observation, format_interval
from fgar.core.segment import Segment
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector
from fgar.datasets.errors import RowError
from fgar.datasets.normalisation import merge_group_spellings
from fgar.datasets.observation_rows import assign_unique_names
from fgar.datasets.options import resolve_choice
from fgar.datasets.parsed import ParsedLabels, ParsedSegment
from fgar.datasets.resolver import ObservationIndex, move_segment
from fgar.datasets.tables import list_groups
from fgar.datasets.text import get_name_key
from fgar.video.info import ASSUMED_FRAME_RATE

_FULL_SPAN = 0.0, math.inf

Assignments = list[tuple[ParsedSegment, Segment]]
"""Each parsed entry, with its segment on the target observation."""
Span = tuple[float | None, float | None]
ObservationPair = tuple[Observation, Observation]
"""A label's source observation, which its reader created, and its target."""


def assign_observations(parsed: ParsedLabels, context: ParseContext) -> ParsedLabels:
    """Return `parsed` with each subject on a separate, uniquely named observation."""
    clocks = context.clocks
    clocks.prefetch_headers(segment.video for segment in parsed.segments)
    labels, unknown, unlabelled = _assign_entries(parsed, context)
    moves = (
        (old.segment.observation, new.observation) for old, new in labels + unknown + unlabelled
    )
    resolved = _complete_targets(list(dict.fromkeys(moves)), context, parsed)

    def assign_entry(entry: ParsedSegment, segment: Segment) -> ParsedSegment:
        source, target = entry.segment.observation, segment.observation
        observation, group = resolved[source, target], segment.group
        # Without subjects, BORIS's group is the observation's name. The table's subject wins.
        if group is None or (group == source.name and clocks.has_player_clock and target.subject):
            group = observation.subject
        segment = segment if group == segment.group else replace(segment, group=group)
        return replace(entry, segment=segment.with_observation(observation))

    used = {segment.observation for _, segment in labels + unlabelled}
    _report_label_rates(used, context)
    return replace(
        parsed,
        entries=merge_group_spellings(list(starmap(assign_entry, labels)), context.diagnostics),
        unknown=list(starmap(assign_entry, unknown)),
        unlabelled_entries=list(starmap(assign_entry, unlabelled)),
        unscored=[
            row
            for row in map(clocks.apply_frame_rate, context.table.observations)
            if row not in used
        ],
    )


def select_subject(parsed: ParsedLabels, subject: str, source: Path) -> ParsedLabels:
    """Apply --subject. Labels without a subject are matched by their group."""

    def get_subject(entry: ParsedSegment) -> str:
        return entry.segment.observation.subject or entry.segment.group or ""

    subjects = set(map(get_subject, (*parsed.entries, *parsed.unlabelled_entries))) - {""}
    selected = resolve_choice("subject", subject, sorted(subjects), source)
    return parsed.transform(
        lambda part: [entry for entry in part if get_subject(entry) == selected]
    )


def _assign_entries(
    parsed: ParsedLabels, context: ParseContext
) -> tuple[Assignments, Assignments, Assignments]:
    """Assign each label to one observation, and each unlabelled interval to all that it matches."""
    table, clocks = context.table, context.clocks
    described = (
        observation
        for observation in parsed.described
        if not (table.get_by_file(observation.video) and observation.is_plain)
        and not table.find_by_id(observation)
    )
    index = ObservationIndex(
        map(clocks.apply_frame_rate, (*table.observations, *described)), clocks.get_header
    )
    # The target of labels that match no row. Subjects and spans are added later.
    get_default = cache(
        lambda source: clocks.apply_frame_rate(Observation(source.videos, source.name))
    )

    def get_query(segment: Segment) -> tuple[Segment, bool, Observation]:
        return *_to_label_clock(segment, context, parsed), get_default(segment.observation)

    labels, unknown, unlabelled = Assignments(), Assignments(), Assignments()
    for entry in parsed.entries:
        with context.diagnostics.catch_row_error(entry.location, entry.segment.observation):
            labels.append((entry, index.assign_segment(*get_query(entry.segment))))
    for assignments, intervals in (
        (unknown, parsed.unknown),
        (unlabelled, parsed.unlabelled_entries),
    ):
        for entry in intervals:
            with suppress(RowError):
                assignments += [
                    (entry, match) for match in index.find_assignments(*get_query(entry.segment))
                ]
    return labels, unknown, unlabelled


def _complete_targets(
    moves: list[ObservationPair], context: ParseContext, parsed: ParsedLabels
) -> dict[ObservationPair, Observation]:
    """Return each pair's target, with the label file's subject and metadata as defaults."""
    observations = _resolve_subjects(moves, context.diagnostics, parsed)
    spans = _find_scored_spans(moves, context, parsed)
    for move in moves:
        # The table's metadata replaces what fgar wrote earlier, even if it has fewer keys.
        metadata = observations[move].facts
        if (source := move[0]).facts and source not in parsed.described:
            metadata = source.facts | metadata
        if move in spans or metadata is not observations[move].facts:
            start, end = spans.get(move, (observations[move].start, observations[move].end))
            observations[move] = replace(observations[move], start=start, end=end, facts=metadata)
    named = assign_unique_names(observations.values())
    return {move: named[observation] for move, observation in observations.items()}


def _resolve_subjects(
    moves: list[ObservationPair], diagnostics: DiagnosticCollector, parsed: ParsedLabels
) -> dict[ObservationPair, Observation]:
    canonical_names: dict[str, str] = {}
    subjects: dict[Observation, set[str]] = defaultdict(set)
    for source, target in moves:
        if source.subject:
            subjects[target].add(
                canonical_names.setdefault(get_name_key(source.subject), source.subject)
            )
    # Raters often score every animal as one subject, such as "mouse", and name each in the table.
    table_subjects = {get_name_key(target.subject) for _, target in moves if target.subject}
    is_generic_subject = len(canonical_names) == 1 < len(
        table_subjects
    ) and table_subjects.isdisjoint(canonical_names)
    observations, unlisted = {}, {}
    for source, target in moves:
        subject = canonical_names.get(get_name_key(source.subject or ""))
        if len(subjects[target]) < 2 and (is_generic_subject or not subject):
            subject = target.subject or min(subjects[target], default=None)
        if get_name_key(subject or "") == get_name_key(target.subject or ""):
            observations[source, target] = target
        elif target.subject and source not in parsed.described:
            # The crop and metadata of one subject do not apply to another.
            observations[source, target] = replace(target, subject=subject, crop=None, facts={})
            unlisted[subject] = target
        else:
            observations[source, target] = (
                target if target.subject else replace(target, subject=subject)
            )
    for subject, target in list(unlisted.items())[:3]:
        diagnostics.warn(
            "unlisted_subject",
            target.video.name,
            f"the table has no row for the labels' subject '{subject or ''}', which is treated as "
            f"distinct from '{target.subject}'. If they are the same, give them one name.",
        )
    return observations


def _find_scored_spans(
    moves: list[ObservationPair], context: ParseContext, parsed: ParsedLabels
) -> dict[ObservationPair, Span]:
    """Return the span that the labels cover, where that is shorter than the table's span."""
    clocks, scored = context.clocks, dict[ObservationPair, tuple[float, float]]()
    for source, target in moves:
        scored[source, target] = target.span
        if source.span not in (_FULL_SPAN, target.span):
            original, preserve_frames = _to_label_clock(
                Segment(source, start=source.start, end=source.end), context, parsed
            )
            scored[source, target] = move_segment(
                original, target, preserve_frames, clocks.get_header
            ).span
    spans: dict[ObservationPair, Span] = {}
    # Each interval of a full video is an observation. Intervals within one trial are merged.
    for pairs in list_groups(moves, lambda move: move if move[1].span == _FULL_SPAN else move[1]):
        target, (starts, ends) = pairs[0][1], zip(*map(scored.get, pairs), strict=True)
        start, end = max(min(starts), target.span[0]), min(max(ends), target.span[1])
        if start < end and (start, end) != target.span:
            span = start or None, None if end == math.inf else end
            spans |= dict.fromkeys(pairs, span)
            if target.span != _FULL_SPAN or pairs[0][0] in parsed.described:
                context.diagnostics.warn(
                    "scored_interval_shortened",
                    target,
                    f"only the time {format_interval(*span)} counts, as the labels cover no more.",
                )
    return spans


def _to_label_clock(
    segment: Segment, context: ParseContext, parsed: ParsedLabels
) -> tuple[Segment, bool]:
    """Extend `VideoClocks.to_label_clock`: a row that describes its observation keeps its frames.

    This holds even if the table's clock has changed.
    """
    source = segment.observation
    (original, preserve_frames) = context.clocks.to_label_clock(segment)
    is_described = not source.is_plain and source in parsed.described
    return original, preserve_frames or bool(is_described and context.table.find_by_id(source))


def _report_label_rates(used: set[Observation], context: ParseContext) -> None:
    clocks = context.clocks
    rates = {observation.video: observation.true_rate for observation in used}
    if adopted_rates := sorted(
        (video.name, rate)
        for video, rate in rates.items()
        if rate
        and rate not in (ASSUMED_FRAME_RATE, context.options.true_rate)
        and rate == clocks.get_declared_rate(video)
        and (header := clocks.find_header(video))
        and not header.has_header_rate
    ):
        context.diagnostics.warn(
            "rate_from_labels",
            adopted_rates[0][0],
            f"the video has no frame rate, so the labels' rate is used: {adopted_rates[0][1]:g} a "
            f"second ({format_count(len(adopted_rates), 'video')} in all). --true-rate gives "
            "another.",
        )
