"""Compute each frame's time from timestamps that may be missing, repeated or offset."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from statistics import median

import av
from av.format import Flags
from av.video.stream import VideoStream

from fgar.core.errors import VideoError
from fgar.video.info import ASSUMED_FRAME_RATE

# Browsers record without a frame rate, and FFmpeg then reports the inverse of the time base.
MAX_HEADER_FRAME_RATE = 240
# Resampling fills a pause with flow steps, so the cost grows with the length of the pause.
MAX_FORWARD_JUMP_SECONDS = 60
MAX_BACKWARD_JUMP_SECONDS = 1
# Added to a repeated timestamp. It keeps the order without delaying the following frames.
TIE_BREAK_SECONDS = 1e-4
_DEFAULT_REMEDY = "Split the video at that time, or re-encode it at a constant frame rate."


@dataclass(frozen=True)
class StreamTiming:
    """The conversion between one stream's timestamps and seconds from its first frame.

    Attributes:
        frame_rate: Frames per second.
        time_base: Seconds per timestamp unit.
        origin: The first frame's timestamp, or None if times come from counting frames.
        uses_dts: Whether decoding timestamps replace presentation timestamps. AVI stores no
            presentation timestamps, and those that FFmpeg infers for B-frames are out of order.
        has_header_rate: Whether the file specifies `frame_rate`.
    """

    frame_rate: Fraction
    time_base: Fraction
    origin: int | None
    uses_dts: bool
    has_header_rate: bool = True

    @classmethod
    def from_stream(cls, stream: VideoStream, first_frame: av.VideoFrame) -> StreamTiming:
        container_format = stream.container.format
        is_avi, is_jpeg = container_format.name == "avi", "jpeg" in container_format.name
        if is_jpeg or container_format.flags & Flags.no_timestamps.value or not stream.time_base:
            # For a JPEG sequence, FFmpeg reports a default rate that is not in the file.
            header_rate = None if is_jpeg else stream.codec_context.framerate
            frame_rate = header_rate or Fraction(ASSUMED_FRAME_RATE)
            return cls(_to_fraction(frame_rate), Fraction(1), None, is_avi, bool(header_rate))
        frame_rate = stream.average_rate or stream.guessed_rate or Fraction(ASSUMED_FRAME_RATE)
        origin = first_frame.dts if is_avi else first_frame.best_effort_timestamp
        return cls(_to_fraction(frame_rate), _to_fraction(stream.time_base), origin, is_avi)

    def correct_header(self, packet_times: list[float | None]) -> StreamTiming:
        """Return the timing, corrected by the times of some consecutive packets."""
        unique_times = sorted({time for time in packet_times if time is not None})
        if len(unique_times) < 2:
            return replace(self, origin=None)
        if self.frame_rate > MAX_HEADER_FRAME_RATE:
            intervals = (later - earlier for earlier, later in pairwise(unique_times))
            return replace(self, frame_rate=1 / Fraction(median(intervals)))
        return self

    def get_frame_time(self, frame: av.VideoFrame) -> float | None:
        return self._to_seconds(frame.dts if self.uses_dts else frame.best_effort_timestamp)

    def get_packet_time(self, packet: av.Packet[VideoStream]) -> float | None:
        return self._to_seconds(packet.dts if self.uses_dts else packet.pts)

    def to_timestamp(self, seconds: float) -> int:
        return (self.origin or 0) + int(seconds / self.time_base)

    def _to_seconds(self, timestamp: int | None) -> float | None:
        if timestamp is None or self.origin is None:
            return None
        return (timestamp - self.origin) * self.time_base.numerator / self.time_base.denominator


class MonotonicClock:
    """Converts the raw times of consecutive frames into strictly increasing times."""

    def __init__(self, path: Path, frame_rate: Fraction, remedy: str = _DEFAULT_REMEDY) -> None:
        self._path, self._frame_rate, self._remedy = path, frame_rate, remedy
        self._anchor_time: float | None = None
        self._frames_since_anchor = 0

    def advance_frame(self, raw_time: float | None) -> float:
        """Return the next frame's time. If `raw_time` is None, advance by one frame interval."""
        if self._anchor_time is None:
            self._anchor_time = raw_time or 0.0
        elif raw_time is None:
            self._frames_since_anchor += 1
        else:
            previous_time = self._current_time
            jump = raw_time - previous_time
            if not -MAX_BACKWARD_JUMP_SECONDS <= jump <= MAX_FORWARD_JUMP_SECONDS:
                raise VideoError(
                    f"{self._path} has timestamps that jump by {jump:+,.0f} s after "
                    f"{previous_time:.1f} s; the limits are +{MAX_FORWARD_JUMP_SECONDS} s and "
                    f"-{MAX_BACKWARD_JUMP_SECONDS} s. {self._remedy}"
                )
            self._anchor_time = raw_time if jump > 0 else previous_time + TIE_BREAK_SECONDS
            self._frames_since_anchor = 0
        return self._current_time

    @property
    def _current_time(self) -> float:
        # Summing intervals would accumulate rounding error and move frames across label boundaries.
        return (self._anchor_time or 0.0) + (
            self._frames_since_anchor * self._frame_rate.denominator / self._frame_rate.numerator
        )


def _to_fraction(ratio: Fraction | av.AVRational) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)
