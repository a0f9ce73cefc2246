"""Read the timed frames of a video file."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import av
from av.video.stream import VideoStream

from fgar.core.errors import VideoError
from fgar.video.clock import MonotonicClock, StreamTiming
from fgar.video.container import (
    CorruptionError,
    create_corruption_error,
    get_container,
    get_format_name,
    open_video,
)
from fgar.video.conversion import Orientation, check_frame_size, is_16_bit
from fgar.video.corruption import TruncatedFrameError, decode_intact_frames, has_missing_packets
from fgar.video.info import VideoInfo
from fgar.video.source import FrameSource, TimedFrames
from fgar.video.truncation import check_file_size

# Offsets before the requested time, tried in order: some formats seek past the requested key frame.
SEEK_MARGINS_SECONDS = (0, 2, 10, 60)
MAX_SEEK_SECONDS = 1e6
# Storage order differs from display order by at most this many frames, or about this many seconds.
MAX_REORDER_FRAMES, MAX_REORDER_SECONDS = 16, 2
# Audio encoders start a few hundredths of a second early, which is too little to shift a label.
MIN_START_OFFSET_SECONDS = 0.05
MPEG4_VOP_START_CODE = bytes.fromhex("000001b6")
MAX_EMPTY_VOP_BYTES = 4


class VideoFile(FrameSource):
    """A video file, probed from its header, first frame and last packets. No handle stays open."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with open_video(path) as stream:
            check_file_size(path, stream)
            first_frame = next(decode_intact_frames(path, stream), None)
            if first_frame is None:
                raise VideoError(f"{path} contains no frames. Copy or export it again.")
            self._timing = StreamTiming.from_stream(stream, first_frame)
            self.orientation = Orientation.from_frame(first_frame)
            self.is_16_bit = is_16_bit(first_frame)
            width = max(1, round(first_frame.width * float(stream.sample_aspect_ratio or 1)))
            size = self.orientation.transform_size(width, first_frame.height)
            check_frame_size(path, *size)
            # The decoder outputs this many frames after it has received the last packet.
            self._delayed_frame_count = (
                stream.codec_context.reorder_depth if self._timing.uses_dts else 0
            )
            start_offset, file_duration = self._read_offset_and_duration(stream, first_frame)
            tail_times = self._read_tail_times(stream)
            is_last_frame_truncated = get_format_name(stream) == "mpegts" and (
                self._is_last_frame_truncated(stream, tail_times)
            )
        if not any(tail_times):
            tail_times = self._read_all_packet_times()
        self._timing = self._timing.correct_header(tail_times)
        self.info = VideoInfo(
            *size,
            float(self._timing.frame_rate),
            self._compute_duration(tail_times),
            self._timing.has_header_rate,
            start_offset,
            file_duration,
            is_last_frame_truncated,
        )

    def iter_timed_frames(self, start: float) -> TimedFrames:
        """Yield (time, frame) from a key frame at or before `start` seconds."""
        has_timestamps = self._timing.origin is not None
        for margin in (
            margin for margin in SEEK_MARGINS_SECONDS if has_timestamps and margin < start
        ):
            with open_video(self._path) as stream:
                if (frames := self._try_seek(stream, start - margin, start)) is not None:
                    yield from frames
                    return
        with open_video(self._path) as stream:
            yield from self._assign_times(decode_intact_frames(self._path, stream))

    @cached_property
    def can_seek(self) -> bool:
        """Whether every frame has its own packet with a timestamp."""
        packet_times = self._read_all_packet_times()
        with open_video(self._path) as stream:
            return (
                None not in packet_times
                and not has_missing_packets(stream, len(packet_times))
                and _has_one_frame_per_packet(stream, self._timing)
            )

    def read_frame_times(self) -> list[float]:
        if not self.can_seek:
            return [time for time, _ in self.iter_timed_frames(0)]
        packet_times = self._read_all_packet_times()
        clock = MonotonicClock(self._path, self._timing.frame_rate)
        display_times = sorted(time for time in packet_times if time is not None and time >= 0)
        return [
            clock.advance_frame(time)
            for time in chain(display_times, [None] * self._delayed_frame_count)
        ]

    def _assign_times(self, frames: Iterator[av.VideoFrame]) -> TimedFrames:
        clock, time = MonotonicClock(self._path, self._timing.frame_rate), 0.0
        try:
            for frame in frames:
                check_frame_size(self._path, frame.width, frame.height)
                yield (time := clock.advance_frame(self._timing.get_frame_time(frame))), frame
        except TruncatedFrameError:
            return
        except (av.FFmpegError, CorruptionError) as error:
            raise create_corruption_error(self._path, error, time) from error

    def _try_seek(self, stream: VideoStream, target: float, start: float) -> TimedFrames | None:
        """Seek to `target` seconds and return the frames from there.

        Return None if the first frame is later than `start`, or lacks its reference frames.
        """
        with suppress(av.FFmpegError, CorruptionError):
            # Only the first packet names the encoder. The decoder needs the name to handle old x264
            # builds, whose 4:4:4 output violates the standard.
            if stream.codec_context.name == "h264":
                stream.decode(next(get_container(stream).demux(stream)))
            self._seek_stream(stream, min(target, MAX_SEEK_SECONDS))
            frames = decode_intact_frames(self._path, stream, after_seek=True)
            for first_frame in islice(frames, 1):
                time = self._timing.get_frame_time(first_frame)
                if time is not None and 0 <= time <= start:
                    return self._assign_times(chain([first_frame], frames))
        return None

    def _seek_stream(self, stream: VideoStream, time: float) -> None:
        get_container(stream).seek(self._timing.to_timestamp(time), stream=stream)

    def _read_offset_and_duration(
        self, stream: VideoStream, first_frame: av.VideoFrame
    ) -> tuple[float, float | None]:
        """Return the `start_offset` and the `file_duration` of `VideoInfo`."""
        container = get_container(stream)
        if self._timing.origin is None or container.duration is None:
            return 0.0, None
        offset = 0.0
        if not self._timing.uses_dts and first_frame.time is not None:
            offset = round(first_frame.time - (container.start_time or 0) / av.time_base, 6)
        return (
            offset if offset >= MIN_START_OFFSET_SECONDS else 0.0,
            container.duration / av.time_base,
        )

    def _is_last_frame_truncated(self, stream: VideoStream, tail_times: list[float | None]) -> bool:
        with suppress(av.FFmpegError, CorruptionError):
            self._seek_stream(stream, _get_max_time(tail_times) - MAX_REORDER_SECONDS)
            try:
                deque(decode_intact_frames(self._path, stream, after_seek=True), maxlen=0)
            except TruncatedFrameError:
                return True
        return False

    def _read_tail_times(self, stream: VideoStream) -> list[float | None]:
        """Return the last packets' times. The header's duration may be wrong, or be the audio's."""
        times: list[float | None] = []
        if self._timing.origin is not None:
            with suppress(av.FFmpegError):
                self._seek_stream(stream, MAX_SEEK_SECONDS)
                times = self._read_remaining_times(stream)
                # The last packet in storage order need not be the last in display order.
                if len(times) < MAX_REORDER_FRAMES:
                    self._seek_stream(stream, max(0, _get_max_time(times) - MAX_REORDER_SECONDS))
                    times += self._read_remaining_times(stream)
        return times

    def _read_all_packet_times(self) -> list[float | None]:
        with open_video(self._path) as stream:
            return self._read_remaining_times(stream)

    def _read_remaining_times(self, stream: VideoStream) -> list[float | None]:
        return [
            self._timing.get_packet_time(packet)
            for packet in get_container(stream).demux(stream)
            if packet.size and not packet.is_discard
        ]

    def _compute_duration(self, packet_times: list[float | None]) -> float:
        if self._timing.origin is None:
            return float(len(packet_times) / self._timing.frame_rate)
        trailing_seconds = float((1 + self._delayed_frame_count) / self._timing.frame_rate)
        return round(_get_max_time(packet_times) + trailing_seconds, 9)


def _has_one_frame_per_packet(stream: VideoStream, timing: StreamTiming) -> bool:
    """Return whether every empty packet is only the placeholder of a packed frame.

    Xvid and DivX pack two video object planes (VOPs) into one packet, which a placeholder follows.
    They also write empty packets for skipped frames.
    """
    if stream.codec_context.name != "mpeg4":
        return True
    pending_count = 0
    for packet in get_container(stream).demux(stream):
        _, *planes = bytes(packet).split(MPEG4_VOP_START_CODE)
        is_leading_padding = not planes and (timing.get_packet_time(packet) or 0) < 0
        if packet.size and not is_leading_padding:
            pending_count += sum(len(plane) > MAX_EMPTY_VOP_BYTES for plane in planes) - 1
        if pending_count not in (0, 1):
            return False
    return True


def _get_max_time(times: list[float | None]) -> float:
    return max(filter(None, times), default=0.0)
