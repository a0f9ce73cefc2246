"""Open a video file with FFmpeg, which is allowed to access no other file or address."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from fgar.core.errors import VideoError
from fgar.video.conversion import DECODER_OPTIONS, MAX_SIDE_PIXELS, check_frame_size
from fgar.video.files import get_file_version

# An allowlist: other FFmpeg formats open further files and URLs (playlists), or render any text.
_VIDEO_FORMATS = "mov,avi,matroska,mpeg,mpegts,asf,flv,ogg,dv,mxf,nut,ivf,gif,yuv4mpegpipe"
_ELEMENTARY_STREAMS = "h264,hevc,m4v,mpegvideo,mjpeg,jpeg_pipe,mpjpeg"
STREAMING_FORMATS = ("mpegts", *_ELEMENTARY_STREAMS.split(","))
"""Formats without an index or a length, in which a recording may end at any byte."""
_AUDIO_FORMATS = "wav,mp3,flac,aac"
_CONTAINER_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join([_VIDEO_FORMATS, _ELEMENTARY_STREAMS, _AUDIO_FORMATS]),
}


class CorruptionError(Exception):
    """Corrupt data, detected by code that has neither the file's path nor the frame's time."""


@contextmanager
def open_video(path: Path) -> Iterator[VideoStream]:
    """Yield the video stream, set to decode on one thread. FFmpeg errors become `VideoError`."""
    with _open_container(path) as container:
        streams = [
            stream
            for stream in container.streams.video
            if Disposition.attached_pic not in stream.disposition
        ]
        if not streams:
            content = "only audio" if container.streams.audio else "no video stream"
            raise VideoError(f"{path} contains {content}. Use the file that contains the video.")
        stream = streams[0]
        decoder = stream.codec_context
        if decoder is None:
            raise VideoError(f"{path} uses an unknown codec. Re-encode it as H.264.")
        if decoder.width == 0:  # FFmpeg resets a frame size that exceeds `max_pixels`.
            raise create_corruption_error(
                path, f"its frame size is missing, or far above {MAX_SIDE_PIXELS} pixels per side"
            )
        check_frame_size(path, decoder.width, decoder.height)
        decoder.thread_count, decoder.options = 1, dict(DECODER_OPTIONS)
        try:
            yield stream
        except (av.FFmpegError, CorruptionError) as error:
            raise create_corruption_error(path, error, 0.0) from error


def get_container(stream: VideoStream) -> InputContainer:
    return cast(InputContainer, stream.container)


def get_format_name(stream: VideoStream) -> str:
    """Return the container's family: "mov" includes MP4, and "matroska" includes WebM."""
    return stream.container.format.name.partition(",")[0]


def create_corruption_error(
    path: Path, cause: str | Exception, time: float | None = None
) -> VideoError:
    """Return the user's error for a corrupt file. `time` is in seconds, if it is known."""
    cause, location = getattr(cause, "strerror", cause), "" if time is None else f" at {time:.1f} s"
    return VideoError(
        f"{path} is damaged{location} ({cause}). Copy or export it again from its source."
    )


def _open_container(path: Path) -> InputContainer:
    byte_count, *_ = get_file_version(path)
    if byte_count == 0:
        raise VideoError(f"{path} is empty. Copy it again from its source.")
    try:
        return av.open(
            f"file:{path}", container_options=_CONTAINER_OPTIONS, options=DECODER_OPTIONS
        )
    except PermissionError as error:
        raise VideoError(f"{path} cannot be read: {error.strerror}.") from error
    except av.FFmpegError as error:
        raise VideoError(
            f"{path} cannot be read as video. It is truncated, or is another type of file, such as "
            "text, an image or a playlist. Check that it plays."
        ) from error
