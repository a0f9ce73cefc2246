"""Open TIFF files with Pillow, and distinguish multi-page stacks from single images."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

TIFF_SUFFIXES = (".tif", ".tiff")
# Videos are probed in threads, and warning filters are global.
_WARNING_FILTER_LOCK = threading.RLock()


@contextmanager
def raise_on_truncation() -> Iterator[None]:
    """Raise on a truncated page list, where Pillow would warn and return only the first pages."""
    with _WARNING_FILTER_LOCK, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        warnings.filterwarnings("error", "Corrupt EXIF|Truncated File", module="PIL")
        yield


def open_tiff(file: Path | BinaryIO) -> Any:
    from PIL import Image  # Imported lazily: most data sets have no TIFF files.

    with raise_on_truncation():
        return Image.open(file, formats=["TIFF"])


def is_tiff_stack(path: Path) -> bool:
    """Return whether `path` is a TIFF file with a second page that is not a thumbnail."""
    is_stack = False
    if path.suffix.lower() in TIFF_SUFFIXES and path.is_file():
        with suppress(Exception), open_tiff(path) as image, raise_on_truncation():
            is_stack, first_page_size = image.is_animated, image.size
            image.seek(1)
            is_stack = image.size == first_page_size
    return is_stack
