"""The cache directory, in which each file is named by a hash of its dependencies."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from fgar.core.errors import FormatError, VideoError
from fgar.core.versions import CACHE_VERSION
from fgar.runtime.atomic import write_atomically
from fgar.storage.container import FileFormat
from fgar.video.files import compute_content_digest, get_file_version
from fgar.video.info import VideoInfo
from fgar.video.sequence import open_source

ACCESS_TIME_RESOLUTION_SECONDS = 30.0
"""A file's modification time is that of its last use, to within this interval."""
_CACHE_FILE_PATTERN = re.compile(r"marker|([0-9a-f-]{32,}|\.draft-[0-9a-f]+)\.\w+")


@dataclass(frozen=True)
class Cache:
    directory: Path

    def get_path(self, suffix: str, *identity: object) -> Path:
        """Return the path of the `suffix` file that depends on exactly `identity`.

        An existing file is marked as recently used.
        """
        key = hashlib.sha256(repr((CACHE_VERSION, suffix, *identity)).encode()).hexdigest()[:32]
        path = self.directory / f"{key}.{suffix}"
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - ACCESS_TIME_RESOLUTION_SECONDS:
                os.utime(path)
        return path

    def load(self, path: Path, value_type: Any) -> Any:
        """Return the stored value, or None if the file is missing or corrupt."""
        with suppress(FormatError):
            return FileFormat("cache", value_type).load(path)
        return None

    def save(self, path: Path, value_type: Any, value: object) -> None:
        FileFormat[object]("cache", value_type, is_disposable=True).save(value, path)

    def load_or_compute[T](self, path: Path, value_type: Any, compute: Callable[[], T]) -> T:
        if (value := self.load(path, value_type)) is None:
            self.save(path, value_type, value := compute())
        return cast(T, value)

    def probe_video(self, video: Path) -> VideoInfo:
        """Return the video's metadata, cached because opening files would dominate retraining."""
        if os.path.isdir(video):  # noqa: PTH112
            return open_source(video).info
        path = self.get_path("info", video.absolute(), get_file_version(video))
        return self.load_or_compute(path, VideoInfo, lambda: open_source(video).info)

    def record_video_path(self, video: Path, content: str) -> None:
        if self.locate_video(content) is None:
            with write_atomically(
                self.get_path("place", content), is_disposable=True
            ) as temporary_path:
                temporary_path.write_bytes(os.fsencode(video.absolute()))

    def locate_video(self, content: str) -> Path | None:
        """Return the path at which the video with digest `content` was read, if still there."""
        with suppress(OSError, ValueError, VideoError):
            video = Path(os.fsdecode(self.get_path("place", content).read_bytes()))
            return video if compute_content_digest(video) == content else None
        return None

    def measure_usage(self) -> tuple[int, int]:
        """Return the number of videos in the cache, and its size in bytes."""
        files = self.list_files()
        video_count = sum(file.suffix == ".place" for file in files)
        return video_count, sum(status.st_size for status in files.values())

    def clear(self) -> None:
        for file in self.list_files():
            file.unlink(missing_ok=True)

    def list_files(self) -> dict[Path, os.stat_result]:
        """Return the status of each file that fgar wrote. The directory may hold other files."""
        statuses = {}
        for file in self.directory.glob("*"):
            if _CACHE_FILE_PATTERN.fullmatch(file.name) and file.suffix != ".lease":
                with suppress(FileNotFoundError):  # A job has renamed its temporary file.
                    statuses[file] = file.stat()
        return statuses
