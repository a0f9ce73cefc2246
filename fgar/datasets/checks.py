"""Validate parsed labels against their videos and against each other."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fgar.core.class_groups import ClassGroups, find_overlaps, is_boundary_overlap
from fgar.core.diagnostic import Diagnostic
from fgar.core.errors import VideoError
from fgar.core.formatting import format_count, format_list
from fgar.core.observation import Observation, format_interval
from fgar.core.segment import Segment, group_by_observation
from fgar.datasets.context import ParseContext
from fgar.datasets.diagnostics import DiagnosticCollector
from fgar.datasets.errors import RowError
from fgar.datasets.parsed import Entries, ParsedLabels, ParsedSegment, get_first_locations
from fgar.datasets.resolver import is_within_observation
from fgar.datasets.tables import group_by, list_groups
from fgar.datasets.text import get_similarity_key
from fgar.datasets.video_finder import is_absent
from fgar.video.decoding import probe_video
from fgar.video.diagnostics import check_video_headers
from fgar.video.files import compute_content_digest
from fgar.video.info import VideoInfo
from fgar.video.sequence import HeaderReader

# Raters round a video's end up. A label may overrun by these seconds plus this fraction of it.
MAX_OVERRUN_SECONDS, MAX_OVERRUN_FRACTION = 1.0, 0.5
# Label files round their times to milliseconds.
ROUNDING_SECONDS = 0.001

VideoInfoByObservation = dict[Observation, VideoInfo]


def remove_invalid_labels(parsed: ParsedLabels, context: ParseContext) -> ParsedLabels:
    """Return a copy without invalid labels, and with overruns trimmed."""
    diagnostics, infos = context.diagnostics, _probe_observations(parsed.entries, context)
    entries = _trim_to_videos(parsed.entries, infos, diagnostics)
    entries, outside = _clip_to_observations(entries, diagnostics)
    entries = _check_points(_drop_duplicates(entries, diagnostics), diagnostics)
    return replace(parsed, entries=entries, unlabelled_entries=parsed.unlabelled_entries + outside)


def report_anomalies(entries: Entries, is_timeline: bool, context: ParseContext) -> None:
    """Warn of valid labels that may be mistakes. `is_timeline` allows concurrent classes."""
    _report_overlaps(entries, is_timeline, context.diagnostics)
    _report_similar_labels(entries, context.diagnostics)
    _report_shared_views(entries, context.diagnostics)
    _report_duplicate_videos(entries, context)


def find_video_errors(observations: Iterable[Observation]) -> Iterator[Diagnostic]:
    """Yield an error for each observation whose video cannot be used."""
    for observation in observations:
        try:
            _probe_and_validate(observation)
        except VideoError as error:
            yield _create_video_error(observation, error, observation.name)


def _create_video_error(
    observation: Observation, error: VideoError, location: object
) -> Diagnostic:
    return Diagnostic.error("unreadable_video", str(error), location, video=observation.video)


def _probe_and_validate(
    observation: Observation, read_header: HeaderReader | None = None
) -> VideoInfo:
    """Return the video's header. Raise a `VideoError` if `observation` cannot be used."""
    info = probe_video(observation, read_header)
    if observation.tracks and not observation.tracks.is_file():
        raise VideoError(f"its tracks, {observation.tracks}, are missing. Correct the path.")
    if observation.start and observation.start >= info.duration:
        raise VideoError(
            f"the start is {observation.start:g} s, but {observation.video.name} lasts "
            f"{info.duration:g} s. Give its start in seconds from the first frame."
        )
    return info


def _probe_observations(entries: Entries, context: ParseContext) -> VideoInfoByObservation:
    """Return each usable observation's header, and report errors for files that exist."""
    locations, infos = get_first_locations(entries, lambda segment: segment.observation), {}
    clocks, diagnostics = context.clocks, context.diagnostics.items
    for observation, location in locations.items():
        try:
            infos[observation] = _probe_and_validate(observation, clocks.get_header)
        except VideoError as error:
            if not any(map(is_absent, observation.videos)):
                diagnostics.append(
                    _create_video_error(observation, error, observation.name or location)
                )
    diagnostics += check_video_headers(locations, _read_headers(locations, context))
    return infos


def _read_headers(
    observations: Iterable[Observation], context: ParseContext
) -> dict[Path, VideoInfo]:
    videos = (video for observation in observations for video in observation.videos)
    return {video: header for video in videos if (header := context.clocks.find_header(video))}


def _clip_to_observations(
    entries: Entries, diagnostics: DiagnosticCollector
) -> tuple[Entries, Entries]:
    """Return the entries clipped to their observation's span, and the entries outside that span."""
    retained, outside, clipped = [], [], []
    for entry in entries:
        segment = entry.segment
        (start, end), (min_time, max_time) = segment.span, segment.observation.span
        if not is_within_observation(segment):
            outside.append(entry)
        elif start < min_time or end > max_time:
            clipped.append(entry)
            retained.append(
                entry.replace_segment_fields(
                    start=max(start, min_time), end=segment.end and min(end, max_time)
                )
            )
        else:
            retained.append(entry)
    for code, affected, outcome in (
        ("labels_outside_interval", outside, "left out"),
        ("labels_clipped", clipped, "cut to fit"),
    ):
        if affected:
            observation = affected[0].segment.observation
            reason = f"only the time {format_interval(observation.start, observation.end)} counts"
            _warn_about_entries(code, affected, f"is {outcome}, as {reason}", diagnostics)
    return retained, outside


def _warn_about_entries(
    code: str, entries: Entries, outcome: str, diagnostics: DiagnosticCollector
) -> None:
    """Add one warning that describes the first of `entries` and gives their count."""
    if entries:
        first, label_count = entries[0], format_count(len(entries), "label")
        diagnostics.warn(
            code,
            first.location,
            f"{_describe_label(first.segment)} {outcome} ({label_count} in all).",
        )


def _report_shared_views(entries: Entries, diagnostics: DiagnosticCollector) -> None:
    """Warn if several subjects have the same files, crop, span and track."""
    observations = (
        key for key in group_by_observation(entry.segment for entry in entries) if key.subject
    )
    views = list_groups(
        observations, lambda item: (item.videos, item.crop, item.span, item.tracks, item.track)
    )
    if shared_views := [item for item in views if len({member.subject for member in item}) > 1]:
        diagnostics.warn(
            "shared_view",
            shared_views[0][0].video.name,
            f"{format_list([observation.subject for observation in shared_views[0]], 4)} share "
            f"one view ({format_count(len(shared_views), 'video')} in all). Each is counted "
            "separately, but a model cannot tell them apart without a crop or a track. --subject "
            "selects one.",
        )


def _trim_to_videos(
    entries: Entries, infos: VideoInfoByObservation, diagnostics: DiagnosticCollector
) -> Entries:
    by_source = group_by(entries, lambda entry: entry.segment.observation)
    misaligned = {
        key
        for key in by_source
        if _reject_if_misaligned(diagnostics, by_source[key], infos.get(key))
    }
    valid_entries, trimmed = [], []
    for entry in (entry for entry in entries if entry.segment.observation not in misaligned):
        with diagnostics.catch_row_error(entry.location, entry.segment.observation):
            valid_entries.append(_trim_to_video(entry, infos.get(entry.segment.observation)))
            if valid_entries[-1] is not entry:
                trimmed.append(entry)
    _warn_about_entries("labels_trimmed", trimmed, "overran its video and was trimmed", diagnostics)
    return valid_entries


def _reject_if_misaligned(
    diagnostics: DiagnosticCollector, entries: list[ParsedSegment], info: VideoInfo | None
) -> bool:
    """Reject all `entries` and return True if most of them start after the video's end.

    The few that lie inside the video then do so by chance.
    """
    if not (info and (duration := info.duration)):
        return False
    outside_count = sum(entry.segment.span[0] >= duration for entry in entries)
    if is_misaligned := 2 * outside_count > len(entries) > 2:
        last = max(entries, key=lambda entry: entry.segment.span).segment
        diagnostics.reject_row(
            entries[0].location,
            f"{outside_count} of the {len(entries)} labels of {last.video.name} lie outside its "
            f"{duration:g} s, such as {_describe_label(last)}, so all are left out. "
            + _format_unit_advice(last, info),
            last.observation,
        )
    return is_misaligned


def _trim_to_video(entry: ParsedSegment, info: VideoInfo | None) -> ParsedSegment:
    """Return `entry` trimmed to the video. Raise a `RowError` if its times are invalid."""
    segment = entry.segment
    start, end = segment.start or 0.0, math.inf if segment.end is None else segment.end
    if end <= start and not segment.is_point:
        raise RowError(
            f"the end ({end:g} s) is {'before' if end < start else 'the same as'} "
            f"the start ({start:g} s). Correct the times."
        )
    if info is None:
        return entry
    overrun = 0.0 if segment.end is None else end - info.duration
    is_inside = start < info.duration and end > 0
    if segment.is_point:
        is_inside = overrun <= MAX_OVERRUN_SECONDS
    if (
        not (is_inside and start >= -MAX_OVERRUN_SECONDS - info.start_offset)
        or overrun > MAX_OVERRUN_SECONDS + MAX_OVERRUN_FRACTION * info.duration
    ):
        raise RowError(
            f"{_describe_label(segment)} lies outside {segment.video.name}, which lasts "
            f"{info.duration:g} s. {_format_unit_advice(segment, info)}"
        )
    if segment.is_point:
        time = min(max(start, 0.0), info.duration)
        return entry if time == start else entry.replace_segment_fields(start=time, end=time)
    if overrun > ROUNDING_SECONDS:
        entry = entry.replace_segment_fields(end=info.duration)
    return entry.replace_segment_fields(start=0.0) if start < 0 else entry


def _format_unit_advice(segment: Segment, info: VideoInfo) -> str:
    """Return advice that names the time units in which `segment` would lie within the video."""
    time, units_per_second = segment.end or segment.span[0], {"frames": info.frame_rate, "ms": 1000}
    units = [
        unit
        for unit, scale in units_per_second.items()
        if 0 < time / scale <= info.duration + MAX_OVERRUN_SECONDS
    ]
    advice = "Check that it is the right video, and that the times are seconds from its start."
    options = " or ".join(f"unit={unit}" for unit in units)
    return f"{advice} For another unit, pass --columns {options}." if units else advice


def _drop_duplicates(entries: Entries, diagnostics: DiagnosticCollector) -> Entries:
    first_entries: dict[Segment, ParsedSegment] = {}
    for entry in entries:
        if (first := first_entries.setdefault(entry.segment, entry)) is not entry:
            diagnostics.warn(
                "duplicate_label",
                entry.location,
                f"this is a duplicate of {first.location}, and is counted once.",
            )
    return list(first_entries.values())


def _report_overlaps(entries: Entries, is_timeline: bool, diagnostics: DiagnosticCollector) -> None:
    """Warn of overlaps that are probably mistakes, and of two labels on one clip."""
    locations = {entry.segment: entry.location for entry in entries if not entry.segment.is_point}
    overlaps = [
        crossing
        for crossing in find_overlaps(list(locations))
        if not is_boundary_overlap(*crossing)
    ]
    if not overlaps:
        return
    class_groups = ClassGroups.from_segments(locations)
    for first, second, _ in overlaps:
        pair = class_groups.classes.index(first.label), class_groups.classes.index(second.label)
        if not (is_timeline and class_groups.overlaps[pair]):
            diagnostics.warn(
                "overlapping_labels",
                locations[second],
                f"{_describe_label(second)} overlaps {_describe_label(first)} "
                f"({locations[first]}) in {second.video.name}. If that is a mistake, correct it.",
            )


def _check_points(entries: Entries, diagnostics: DiagnosticCollector) -> Entries:
    """Drop point events that mark a bout's end, and warn of classes with both points and bouts."""
    point_classes = {entry.segment.label for entry in entries if entry.segment.is_point}
    bouts = [
        item.segment
        for item in entries
        if point_classes and item.segment.end not in (None, item.segment.start)
    ]
    bout_classes = {bout.label for bout in bouts}
    ends = {(bout.observation, bout.label, round(bout.span[1], 3)) for bout in bouts}
    retained, end_markers, mixed_points = [], [], []
    for entry in entries:
        segment = entry.segment
        if segment.is_point and segment.label in bout_classes:
            if (segment.observation, segment.label, round(segment.span[0], 3)) in ends:
                end_markers.append(entry)
                continue
            mixed_points.append(entry)
        elif (
            segment.start is None
            and segment.label in point_classes
            and segment.label not in bout_classes
        ):
            diagnostics.reject_row(
                entry.location,
                f"the point event '{segment.label}' has no time. Add it.",
                segment.observation,
            )
            continue
        retained.append(entry)
    _warn_about_entries(
        "end_markers_ignored",
        end_markers,
        "only marks the end of a bout, and is not counted",
        diagnostics,
    )
    _warn_about_entries(
        "mixed_points_and_bouts",
        mixed_points,
        "is a point event, but other labels of its class have a duration",
        diagnostics,
    )
    return retained


def _report_similar_labels(entries: Entries, diagnostics: DiagnosticCollector) -> None:
    locations = get_first_locations(entries, lambda segment: segment.label)
    for first, *others in list_groups(locations, get_similarity_key):
        for name in others:
            diagnostics.warn(
                "similar_labels",
                locations[name],
                f"the labels '{name}' and '{first}' ({locations[first]}) differ only in case, "
                f"whitespace or punctuation. If they are one action, add --merge '{name}={first}'.",
            )


def _report_duplicate_videos(entries: Entries, context: ParseContext) -> None:
    infos = _read_headers(group_by_observation(entry.segment for entry in entries), context)
    # Hashing is slow, so only videos with equal headers and sizes are compared.
    for candidates in list_groups(infos, lambda video: (infos[video], _compute_byte_count(video))):
        with suppress(VideoError):
            for first, *duplicates in (
                list_groups(candidates, compute_content_digest) if len(candidates) > 1 else []
            ):
                if duplicates:
                    context.diagnostics.warn(
                        "duplicate_video",
                        first,
                        f"the same video is also at {format_list(duplicates, 5)}. Duplicates are "
                        "never on both sides of a fold, but each counts in the scores; keep one.",
                    )


def _compute_byte_count(video: Path) -> int:
    files = video.iterdir() if video.is_dir() else [video]
    return sum(file.stat().st_size for file in files if file.is_file())


def _describe_label(segment: Segment) -> str:
    if segment.start is None and segment.end is None:
        return f"'{segment.label}' on the whole video"
    if segment.is_point:
        return f"'{segment.label}' at {segment.start:g} s"
    return f"'{segment.label}' {format_interval(segment.span[0], segment.end)}"
