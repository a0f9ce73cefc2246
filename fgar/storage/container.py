"""The container of every stored file: one zip of JSON and `.npy` arrays, with no pickle.

A file is read as a plain tree, upgraded one version at a time, and then converted to objects.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from fgar.core.errors import FgarError, FormatError
from fgar.runtime.atomic import write_atomically
from fgar.storage.schema import Attachments, from_tree, to_tree
from fgar.storage.upgrades import Upgrade

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_INDEX_BYTES = 256 * 2**20
MAX_INDEX_VALUES = 8_000_000  # 3 bytes of JSON can take 100 bytes of memory when parsed
_INDEX_NAME = "index.json"
_COMPRESSION_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    RuntimeError,
)


@dataclass(frozen=True)
class FileFormat[T]:
    """A versioned file format for values of type `T`.

    Attributes:
        name: Identifies the format in the file and in messages, such as "model".
        content_type: The type annotation by which the content is converted.
        upgrades: Functions on the plain tree. The first converts version 1 to 2, and so on.
        is_disposable: Whether the content can be recomputed, so that writes need not be durable.
    """

    name: str
    content_type: Any
    upgrades: Sequence[Upgrade] = ()
    is_disposable: bool = False

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def save(self, value: T, path: Path, workspace: Path | None = None) -> None:
        """Write `value` atomically. Paths inside `workspace` are stored relative to it."""
        content = to_tree(value, self.content_type, attachments := Attachments(workspace=workspace))
        index = {"format": f"fgar {self.name}", "version": self.version, "content": content}
        with (
            write_atomically(path, self.is_disposable) as temporary_path,
            zipfile.ZipFile(temporary_path, "w") as archive,
        ):
            for name, array in attachments.arrays.items():
                with archive.open(name, "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(_INDEX_NAME), json.dumps(index), zipfile.ZIP_DEFLATED)

    def load(self, path: Path, workspace: Path | None = None) -> T:
        """Read and upgrade the file at `path`, resolving relative paths against `workspace`.

        Raises:
            FormatError: If the file is unreadable, damaged, too large, newer or of another format.
        """
        try:
            with zipfile.ZipFile(path) as archive:
                index = self._read_index(archive, path)
                names = (name for name in archive.namelist() if name.endswith(".npy"))
                arrays = {name: _read_array(archive, name) for name in names}
            tree = index["content"]
            for upgrade in self.upgrades[index["version"] - 1 :]:
                tree = upgrade(tree)
            return cast(T, from_tree(tree, self.content_type, Attachments(arrays, workspace)))
        except OSError as error:
            raise FormatError(f"{path} cannot be read: {error.strerror}.") from error
        except MemoryError:
            raise FormatError(f"{path} is too large to unpack in the available memory.") from None
        except FormatError:
            raise
        except (*_CORRUPTION_ERRORS, AttributeError, FgarError) as error:
            raise FormatError(
                f"{path} is damaged, or is not an fgar {self.name} ({error}). "
                "Copy it again from its source, or make a new one."
            ) from error

    def is_format_of(self, path: Path) -> bool:
        """Return whether `path` has a valid index that declares this format and a known version."""
        with (
            suppress(OSError, MemoryError, FormatError, *_CORRUPTION_ERRORS),
            zipfile.ZipFile(path) as archive,
        ):
            return bool(self._read_index(archive, path))
        return False

    def _read_index(self, archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
        """Check the archive's size limits, format and version, and return its parsed index."""
        unpacked_bytes = sum(member.file_size for member in archive.filelist)
        if (
            unpacked_bytes > MAX_UNPACKED_BYTES
            or archive.getinfo(_INDEX_NAME).file_size > MAX_INDEX_BYTES
        ):
            raise FormatError(
                f"{path} unpacks to {unpacked_bytes / 2**30:.1f} GB. The limit for an fgar "
                f"{self.name} is {MAX_UNPACKED_BYTES >> 30} GB, with an index of "
                f"{MAX_INDEX_BYTES >> 20} MB."
            )
        # Other compression methods can unpack to any size, regardless of the declared one.
        if any(member.compress_type not in _COMPRESSION_METHODS for member in archive.filelist):
            raise ValueError("unsupported compression method")
        with archive.open(_INDEX_NAME) as file:
            text = file.read(archive.getinfo(_INDEX_NAME).file_size)
        if sum(map(text.count, b",[{")) > MAX_INDEX_VALUES:
            raise FormatError(
                f"{path} has an index of more than {MAX_INDEX_VALUES:,} values, which is the limit "
                f"for an fgar {self.name}. Copy it again from its source, or make a new one."
            )
        index: dict[str, Any] = json.loads(text)
        if index["format"] != f"fgar {self.name}":
            raise FormatError(f"{path} is not an fgar {self.name}, but {index['format']!r:.40}.")
        if index["version"] > self.version:
            raise FormatError(
                f"{path} has format version {index['version']}, and this fgar reads up to "
                f"{self.version}. Upgrade fgar to open it."
            )
        return index


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        # NumPy allocates the size that the header declares before it reads any data.
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - file.tell():
            raise ValueError(f"{name} does not have the size that its header declares")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
