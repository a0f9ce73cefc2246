"""Decode a stream, and raise on corruption that FFmpeg would silently conceal or skip."""

from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any

import av
from av.video.stream import VideoStream

from fgar.video.container import STREAMING_FORMATS, CorruptionError, get_container, get_format_name

# Matroska has only short headers between its blocks, and an index after the last block.
MAX_BYTES_BETWEEN_BLOCKS = 256
MAX_FRACTION_AFTER_BLOCKS = 0.02
MAX_SECONDS_BETWEEN_BLOCKS = 0.05

type Packets = Iterator[av.Packet[Any]]


class TruncatedFrameError(CorruptionError):
    """Only the last frame is incomplete, as when a camera continues in a new file."""


def decode_intact_frames(
    path: Path, stream: VideoStream, after_seek: bool = False
) -> Iterator[av.VideoFrame]:
    """Yield the frames from the start or, if `after_seek`, from the next key frame.

    Raises:
        CorruptionError: If a frame is incomplete or missing.
    """
    packets = _demux_packets(path, stream, after_seek)
    if after_seek:
        packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
    frames = (frame for packet in packets for frame in _decode_packet(stream, packet))
    try:
        # In an open GOP, B-frames stored after a key frame precede it and need the previous GOP.
        for frame in dropwhile(lambda frame: after_seek and not frame.key_frame, frames):
            if frame.is_corrupt:
                raise CorruptionError("a frame is incomplete")
            yield frame
    except CorruptionError as error:
        if get_format_name(stream) in STREAMING_FORMATS and not any(
            packet.size for packet in packets
        ):
            raise TruncatedFrameError(str(error)) from error
        raise


def has_missing_packets(stream: VideoStream, packet_count: int) -> bool:
    """Return whether the stream is an AVI whose index lists more than `packet_count` packets."""
    return get_format_name(stream) == "avi" and packet_count < len(stream.index_entries)


def _decode_packet(stream: VideoStream, packet: av.Packet[Any]) -> list[av.VideoFrame]:
    if packet.is_corrupt:
        raise CorruptionError("a frame is incomplete")
    try:
        return stream.decode(packet)
    except av.FFmpegError as error:
        raise CorruptionError(str(error.strerror)) from error


def _demux_packets(path: Path, stream: VideoStream, after_seek: bool) -> Packets:
    is_matroska = get_format_name(stream) == "matroska"
    packets = _demux_matroska(path, stream) if is_matroska else get_container(stream).demux(stream)
    packet_count = 0
    for packet in packets:
        packet_count += packet.size > 0
        yield packet
    if not after_seek and has_missing_packets(stream, packet_count):
        raise CorruptionError("frames listed in its index are missing")


def _demux_matroska(path: Path, stream: VideoStream) -> Packets:
    """Yield the stream's packets, and raise where the demuxer skips both bytes and time.

    Skipped bytes alone may be padding, and skipped time alone may be a pause.
    """
    container = get_container(stream)
    end_offset, end_time = 0, 0.0
    for packet in container.demux():
        if packet.pos is not None and packet.pts is not None:
            start_time = float(packet.pts * packet.time_base)
            has_skipped_bytes = 0 < end_offset < packet.pos - MAX_BYTES_BETWEEN_BLOCKS
            if has_skipped_bytes and start_time - end_time > MAX_SECONDS_BETWEEN_BLOCKS:
                raise CorruptionError("frames are missing")
            # Short audio packets may be laced into one block, and then have the same `pos`.
            end_offset = max(end_offset, packet.pos) + packet.size
            end_offset += sum(side_data.data_size for side_data in packet.iter_sidedata())
            end_time = max(end_time, start_time + float((packet.duration or 0) * packet.time_base))
        if packet.stream is stream:
            yield packet
    file_size, duration = path.stat().st_size, (container.duration or 0) / av.time_base
    unread_bytes = file_size - end_offset - MAX_BYTES_BETWEEN_BLOCKS
    if (
        unread_bytes > MAX_FRACTION_AFTER_BLOCKS * file_size
        and duration - end_time > MAX_SECONDS_BETWEEN_BLOCKS
    ):
        raise CorruptionError("frames are missing")
