"""Classify each observation as a clip or a recording."""

from collections.abc import Sequence
from dataclasses import replace

from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.datasets.gaps import MIN_GAP_SECONDS, get_end_time
from fgar.video.sequence import HeaderReader

MAX_CLIP_SECONDS = 8.0  # A longer video without labels is a recording.
MAX_SECONDS_AMONG_CLIPS = 30.0  # The same limit where most videos are clips.


def resolve_observation_types(
    segments: Sequence[Segment], read_header: HeaderReader | None = None
) -> list[Segment]:
    """Return `segments` with `is_recording` set on each observation.

    An observation's labels determine its type. Without labels, its duration and the other
    observations' types do; a segment without a label only represents its observation. An existing
    type is kept, unless a clip has since received labels for parts of it.
    """
    recording_flags, durations = dict[Observation, bool](), dict[Observation, float]()
    for observation, members in group_by_observation(segments).items():
        existing_flags = {segment.observation.is_recording for segment in members} - {None}
        labels = [segment for segment in members if segment.label]
        if existing_flags or labels:
            has_parts = (not _is_full_clip(label, read_header) for label in labels)
            recording_flags[observation] = True in existing_flags or any(has_parts)
        else:
            durations[observation] = (
                get_end_time(observation, read_header) or 0.0
            ) - observation.span[0]
    are_long = [
        *recording_flags.values(),
        *(duration > MAX_CLIP_SECONDS for duration in durations.values()),
    ]
    are_labelled_clips = bool(recording_flags) and not any(recording_flags.values())
    is_among_clips = are_labelled_clips or 2 * sum(are_long) < len(are_long)
    max_seconds = MAX_SECONDS_AMONG_CLIPS if is_among_clips else MAX_CLIP_SECONDS
    recording_flags |= {
        observation: duration > max_seconds for observation, duration in durations.items()
    }
    resolved = {
        key: replace(key, is_recording=is_recording)
        for key, is_recording in recording_flags.items()
    }
    return [segment.with_observation(resolved[segment.observation]) for segment in segments]


def _is_full_clip(label: Segment, read_header: HeaderReader | None) -> bool:
    first, (start, end) = label.observation.span[0], label.span
    if start - first >= 1 or label.end is None:
        return start - first < MIN_GAP_SECONDS
    # Raters round a clip's duration.
    duration = (get_end_time(label.observation, read_header) or end) - first
    return duration - (end - start) < min(1.0, MIN_GAP_SECONDS + 0.15 * duration)
