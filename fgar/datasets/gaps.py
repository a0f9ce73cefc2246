"""Find the intervals of an observation that its labels leave uncovered."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from fgar.core.arrays import FloatArray
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.core.segment import PredictionMetadata, Segment
from fgar.core.timeline import UnobservedReason
from fgar.video.decoding import find_unrecorded_spans, probe_video
from fgar.video.sequence import HeaderReader

NO_ACTION = "no action"
MIN_GAP_SECONDS = 0.1
"""A shorter gap between two labels is a rounding error."""
MAX_NEGLIGIBLE_GAP_FRACTION = 0.05
"""Gaps that total at most this fraction of the recorded time are imprecise label boundaries."""


def get_end_time(observation: Observation, read_header: HeaderReader | None = None) -> float | None:
    """Return the earlier of `observation.end` and its video's end, or None if neither is known."""
    try:
        return min(observation.span[1], probe_video(observation, read_header).duration)
    except VideoError:
        return observation.end


def create_gaps(segments: Sequence[Segment], intervals: FloatArray) -> Iterator[Segment]:
    """Yield a `no action` segment for each of the sorted `intervals` between `segments`.

    Each takes the group and split of the next segment, and is a prediction if any segment is.
    """
    ordered = sorted(segments, key=lambda segment: segment.span)
    starts = [segment.span[0] for segment in ordered]
    prediction = PredictionMetadata() if any(segment.prediction for segment in ordered) else None
    for start, end in intervals.tolist():
        following = ordered[min(bisect_left(starts, end), len(ordered) - 1)]
        fields = following.group, start, end, following.split
        yield Segment(following.observation, NO_ACTION, *fields, prediction=prediction)


def compute_gap_fraction(gap_seconds: float, observations: Iterable[Observation]) -> float:
    """Return `gap_seconds` over the duration of `observations`, or 0 if that is negligible."""
    total_seconds = sum(
        end - observation.span[0]
        for observation in observations
        if (end := get_end_time(observation))
    )
    is_substantial = gap_seconds > MAX_NEGLIGIBLE_GAP_FRACTION * total_seconds > 0
    return gap_seconds / total_seconds if is_substantial else 0.0


def find_unrecorded_intervals(
    observations: Iterable[Observation], read_header: HeaderReader
) -> Iterator[Segment]:
    """Yield the intervals in which no frame was recorded, labelled with that reason."""
    for observation in observations:
        with suppress(VideoError):
            for start, end in find_unrecorded_spans(observation, read_header):
                yield Segment(observation, UnobservedReason.UNRECORDED, start=start, end=end)
