"""Detect a truncated file by its size. Headers often misstate frame counts, but not byte counts."""

from pathlib import Path
from typing import BinaryIO

import av
from av.video.stream import VideoStream

from fgar.core.errors import VideoError
from fgar.video.container import get_container, get_format_name

_MATROSKA_SEGMENT_ID = bytes.fromhex("18538067")


def check_file_size(path: Path, stream: VideoStream) -> None:
    """Raise a `VideoError` if the file is smaller than its container declares."""
    size = path.stat().st_size
    with path.open("rb") as file:
        expected_size = _read_expected_size(file, stream)
    if expected_size > size:
        seconds = (get_container(stream).duration or 0) / av.time_base * size / expected_size
        # FFmpeg has already scaled the duration of an AVI by this ratio.
        seconds *= expected_size / size if get_format_name(stream) == "avi" else 1
        raise VideoError(
            f"{path} is truncated at about {seconds:.1f} s: it has {size:,} bytes of at least "
            f"{expected_size:,}. Copy it again from its source."
        )


def _read_expected_size(file: BinaryIO, stream: VideoStream) -> int:
    """Return the minimum file size that the container declares, or 0 if it declares none."""
    match get_format_name(stream):
        case "avi":
            return _find_riff_end(file)
        case "matroska":
            return _find_matroska_end(file.read(256))
        case "mov" if stream.index_entries:
            last_entry = stream.index_entries[-1]
            return last_entry.pos + last_entry.size
    return 0


def _find_riff_end(file: BinaryIO) -> int:
    end_offset = 0
    while (header := file.read(8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if length == 2**32 - 1:  # The placeholder of a file that was written to a pipe.
            break
        end_offset = file.seek(end_offset + 8 + length)
    return end_offset


def _find_matroska_end(header: bytes) -> int:
    prefix, segment_id, remainder = header.partition(_MATROSKA_SEGMENT_ID)
    if not remainder:
        return 0
    # The length is an EBML variable-size integer, whose leading zeros give its width in bytes.
    # A value of all ones marks a live stream.
    width = 9 - remainder[0].bit_length()
    unknown_length = 2 ** (7 * width) - 1
    length = int.from_bytes(remainder[:width]) & unknown_length
    return 0 if length == unknown_length else len(prefix + segment_id) + width + length
