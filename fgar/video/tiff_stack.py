"""Read a multi-page TIFF file, as microscopes and high-speed cameras record them, as a video."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from fgar.core.errors import VideoError
from fgar.video.container import create_corruption_error
from fgar.video.conversion import check_frame_size
from fgar.video.info import ASSUMED_FRAME_RATE
from fgar.video.source import ImageSequence
from fgar.video.tiff import open_tiff, raise_on_truncation


class TiffStack(ImageSequence):
    def __init__(self, path: Path) -> None:
        self._path = path
        with _PageReader(path) as reader, _translate_errors(path):
            self._page_offsets = reader.read_page_offsets()
        super().__init__(len(self._page_offsets))

    def _read_frames(self, first_index: int) -> Iterator[av.VideoFrame]:
        with _PageReader(self._path) as reader:
            for index in range(first_index, self._frame_count):
                with _translate_errors(self._path, index / ASSUMED_FRAME_RATE):
                    page = reader.open_page(self._page_offsets[index])
                    check_frame_size(self._path, *page.size)
                    frame = self._convert_page(page)
                yield frame

    def _convert_page(self, page: Any) -> av.VideoFrame:
        if page.mode in ("I", "F"):
            raise VideoError(
                f"{self._path} has signed or 32-bit values. Save it with 8 or 16 unsigned bits."
            )
        if page.mode.startswith("I;16"):
            return av.VideoFrame.from_ndarray(np.asarray(page).astype(np.uint16), "gray16le")
        mode, pixel_format = ("L", "gray") if page.mode == "L" else ("RGB", "rgb24")
        return av.VideoFrame.from_ndarray(np.array(page.convert(mode)), pixel_format)


class _PageReader(io.BufferedReader):
    """A TIFF file whose header is patched on reading, so that any page appears to be the first.

    Pillow seeks to a page by parsing all earlier pages, in time quadratic in their number.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._header = super().read(8)
        byte_order = "<" if self._header.startswith(b"II") else ">"
        is_bigtiff = b"+" in self._header[2:4]
        self._header_prefix = self._header[: 8 if is_bigtiff else 4]
        self._count_struct, self._offset_struct = (
            struct.Struct(byte_order + code) for code in ("QQ" if is_bigtiff else "HI")
        )
        self._tag_size = 20 if is_bigtiff else 12

    def read_page_offsets(self) -> list[int]:
        """Follow the chain of image file directories: a tag count, the tags and the next offset."""
        offsets: dict[int, None] = {}
        self.seek(len(self._header_prefix))
        while (offset := self._read_integer(self._offset_struct)) and offset not in offsets:
            offsets[offset] = None
            self.seek(offset)
            self.seek(self._read_integer(self._count_struct) * self._tag_size, io.SEEK_CUR)
        return list(offsets)

    def open_page(self, offset: int) -> Any:
        self._header = self._header_prefix + self._offset_struct.pack(offset)
        return open_tiff(self)

    def read(self, size: int | None = -1) -> bytes:
        position, content = self.tell(), super().read(size)
        header_bytes = self._header[position : position + len(content)]
        return header_bytes + content[len(header_bytes) :]

    def _read_integer(self, integer_struct: struct.Struct) -> int:
        return int(integer_struct.unpack(super().read(integer_struct.size))[0])


@contextmanager
def _translate_errors(path: Path, time: float | None = None) -> Iterator[None]:
    try:
        with raise_on_truncation():
            yield
    except VideoError:
        raise
    except Exception as error:  # Pillow propagates any exception of its parsers.
        raise create_corruption_error(path, "a page is incomplete", time) from error
