"""Find each video's start time on BORIS's clock, which is continuous across an observation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise, zip_longest
from pathlib import Path

from fgar.core.errors import VideoError
from fgar.core.formatting import format_list
from fgar.datasets.context import ParseContext
from fgar.datasets.errors import RowError
from fgar.datasets.events import Event
from fgar.datasets.formats.boris_events import BorisObservation
from fgar.datasets.video_finder import probe_with_default_rate
from fgar.video.info import VideoInfo

# The maximum difference between BORIS's and fgar's duration of a video.
LENGTH_TOLERANCE_SECONDS = 0.5
MAX_EVENT_SECONDS = 1e8  # about three years; a larger time is a Unix timestamp


@dataclass(frozen=True)
class MediaFile:
    video: Path
    start: float


def locate_media(scoring: BorisObservation, context: ParseContext) -> list[MediaFile]:
    """Return the videos of player 1 with their start times, in playback order."""
    events = sorted(scoring.events, key=lambda event: event.start)
    total_length = scoring.total_length
    names = scoring.videos or list(dict.fromkeys(event.video for event in events if event.video))
    if not names:
        raise RowError(
            f"the observation '{scoring.name}' has no video. Only observations of media "
            "files can be used, not live ones or those of images."
        )
    if events and events[0].start > MAX_EVENT_SECONDS:
        raise RowError(
            f"the times of '{scoring.name}' are dates, as BORIS added the media's creation "
            "date as an offset, and does not export that. Clear 'Use media creation date as "
            "offset' in the observation, so that times count from the video's start."
        )
    is_single = len(scoring.videos) == 1
    declared_lengths = scoring.lengths or ([total_length] if is_single and total_length else [])
    lengths = declared_lengths if scoring.videos and len(declared_lengths) == len(names) else []
    rates = scoring.rates if len(scoring.rates) == len(names) else []
    videos = [
        context.find_video(scoring.file, name, length=length, rate=rate)
        for name, length, rate in zip_longest(names, lengths, rates)
    ]
    if lengths or is_single:
        return _concatenate_media(videos, lengths)
    infos = (_probe_if_readable(video, context) for video in videos)
    measured_lengths = [info.start_offset + info.duration if info else None for info in infos]
    by_name = dict(zip(names, videos, strict=True))
    return _infer_start_times(by_name, measured_lengths, total_length, events, bool(scoring.videos))


def build_time_converter(media: list[MediaFile], context: ParseContext) -> Callable[[float], float]:
    """Return a function from BORIS's time to the time on the concatenated video streams.

    BORIS takes a file's duration from its audio stream, which may start earlier and end later.
    """
    infos = [_probe_if_readable(media_file.video, context) for media_file in media]
    start_offsets = [info.start_offset if info else 0.0 for info in infos]
    lengths = [
        info.duration if info else following.start - media_file.start
        for info, (media_file, following) in zip(infos, pairwise(media), strict=False)
    ]
    file_starts = list(accumulate(lengths, initial=start_offsets[0]))

    def convert_time(time: float) -> float:
        file_index = sum(media_file.start <= time for media_file in media[1:])
        time_in_file = time - media[file_index].start - start_offsets[file_index]
        low = 0.0 if file_index else -math.inf
        high = lengths[file_index] if file_index < len(lengths) else math.inf
        return round(file_starts[file_index] + min(max(time_in_file, low), high), 6)

    return convert_time


def _infer_start_times(
    videos: dict[str, Path],
    measured_lengths: list[float | None],
    total_length: float | None,
    events: list[Event],
    are_all_listed: bool,
) -> list[MediaFile]:
    """Infer start times for old exports, which omit file lengths and videos without events."""
    measured_seconds = sum(filter(None, measured_lengths))
    if measured_seconds == 0:
        # No video is readable. Validation reports each one later.
        first_event_times = {event.video: event.start for event in reversed(events)}
        starts = [
            0.0,
            *(first_event_times[name] for name in list(videos)[1:] if name in first_event_times),
        ]
        return list(map(MediaFile, videos.values(), starts, strict=False))
    if measured_lengths.count(None) <= (total_length is not None):
        lengths = [length or (total_length or 0) - measured_seconds for length in measured_lengths]
        unlisted_seconds = (
            0.0 if total_length is None or are_all_listed else total_length - sum(lengths)
        )
        if unlisted_seconds < LENGTH_TOLERANCE_SECONDS * len(videos):
            return _concatenate_media(list(videos.values()), lengths)
        # Unlisted videos play before or after the listed ones. Test both against the events.
        offsets = [
            offset
            for offset in (0.0, unlisted_seconds)
            if _are_events_in_videos(events, videos, lengths, offset)
        ]
        if len(offsets) == 1:
            return _concatenate_media(list(videos.values()), lengths, offsets[0])
    raise RowError(
        f"the times span several videos, and the start times of {format_list(videos)} "
        f"cannot be inferred from the {measured_seconds:g} s that were found. Supply the missing "
        "videos, or export again with a current BORIS, which lists them all."
    )


def _are_events_in_videos(
    events: list[Event], videos: dict[str, Path], lengths: list[float], offset: float
) -> bool:
    intervals = pairwise(accumulate(lengths, initial=offset))
    spans = dict(zip(videos, intervals, strict=True))
    starts = [(spans[name], event.start) for event in events if (name := event.video)]
    return all(
        video_start - LENGTH_TOLERANCE_SECONDS <= start <= video_end + LENGTH_TOLERANCE_SECONDS
        for (video_start, video_end), start in starts
    )


def _concatenate_media(
    videos: list[Path], lengths: list[float], offset: float = 0.0
) -> list[MediaFile]:
    starts = (round(time, 6) for time in accumulate(lengths, initial=offset))
    return list(map(MediaFile, videos, starts, strict=False))


def _probe_if_readable(video: Path, context: ParseContext) -> VideoInfo | None:
    try:
        return probe_with_default_rate(video, context.clocks.copied_rates.get(video))
    except VideoError:
        return None
