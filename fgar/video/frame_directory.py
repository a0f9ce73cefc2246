"""Read a directory of numbered image files as a video."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import av
from av.video.codeccontext import VideoCodecContext

from fgar.core.errors import VideoError
from fgar.video.container import create_corruption_error
from fgar.video.conversion import DECODER_OPTIONS, check_frame_size
from fgar.video.files import IMAGE_CODECS, get_file_version, list_numbered_frames
from fgar.video.source import ImageSequence


class FrameDirectory(ImageSequence):
    def __init__(self, directory: Path) -> None:
        self._paths = list(list_numbered_frames(directory).values())
        super().__init__(len(self._paths))

    def _read_frames(self, first_index: int) -> Iterator[av.VideoFrame]:
        return map(_decode_image, self._paths[first_index:])


def _decode_image(path: Path) -> av.VideoFrame:
    get_file_version(path)  # Raises unless it is a regular file.
    codec = IMAGE_CODECS[path.suffix.lower()]
    decoder = cast(VideoCodecContext, av.CodecContext.create(codec, "r"))
    decoder.thread_count = 1
    # In strict mode the TIFF decoder rejects ordinary tags. It detects missing pixels in any mode.
    strict_options: dict[str, Any] = {} if codec == "tiff" else {"err_detect": "explode"}
    decoder.options = DECODER_OPTIONS | strict_options
    try:
        frames = decoder.decode(av.Packet(path.read_bytes()))
    except av.FFmpegError as error:
        raise create_corruption_error(path, f"not a complete {path.suffix} image") from error
    except OSError as error:
        raise VideoError(f"{path} cannot be read: {error.strerror}.") from error
    if not frames:
        raise create_corruption_error(path, "it contains no image")
    check_frame_size(path, frames[0].width, frames[0].height)
    return frames[0]
