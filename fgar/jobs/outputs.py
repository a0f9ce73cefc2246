"""Validate a command's output path, and write to it with a backup of any existing file."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import fgar
from fgar.core.errors import FgarError
from fgar.core.timeline import Timelines
from fgar.runtime.atomic import require_writable, write_atomically, write_with_backup

MAX_WRITE_TIME_FRACTION = 0.02
"""The maximum fraction of a job's run time to spend on writing intermediate results."""


def require_valid_output(output: Path | None, *suffixes: str) -> None:
    """Raise `FgarError` unless `output` is None, or has one of `suffixes` and is replaceable."""
    from fgar.datasets.outputs import require_replaceable

    if output is None:
        return
    if output.suffix.lower() not in suffixes:
        raise FgarError(f"The output {output} must be a file that ends in {' or '.join(suffixes)}.")
    require_writable(output)
    require_replaceable(output)


def require_distinct_output(
    output: Path | None, inputs: Iterable[Path | None], description: str
) -> None:
    """Raise `FgarError` if `output` is one of `inputs`, which `description` names in the error."""
    if (
        output
        and output.exists()
        and any(path and path.exists() and output.samefile(path) for path in inputs)
    ):
        raise FgarError(f"{output} contains {description}. Choose another output file.")


def write_output(output: Path, encode: Callable[[Path], bytes]) -> None:
    """Write `encode(directory)` to `output`. Paths in the content are relative to `directory`."""
    from fgar.datasets.video_finder import normalise_path

    log_backup(output, write_with_backup(output, encode(normalise_path(output).parent)))


def log_backup(output: Path, backup_path: Path | None) -> None:
    if backup_path:
        # Log immediately: an interrupted job returns no report to hold a diagnostic.
        logging.getLogger(__name__).warning("Backed up the previous %s as %s.", output, backup_path)


class IncrementalTimelineWriter:
    """Rewrites a timeline table as results arrive, backing up any content that it did not write."""

    def __init__(self, output: Path) -> None:
        self._output, self._next_write_time = output, 0.0
        self._written_version: tuple[int, ...] | None = None

    def write(self, timelines: Timelines) -> None:
        from fgar.datasets.outputs import encode_timelines
        from fgar.datasets.video_finder import normalise_path
        from fgar.video.files import get_file_version

        start_time = time.monotonic()
        # Skip the backup only if the file is unchanged since this writer last wrote it.
        if self._output.exists() and get_file_version(self._output) == self._written_version:
            with write_atomically(self._output) as temporary_path:
                temporary_path.write_bytes(
                    encode_timelines(timelines, normalise_path(self._output))
                )
        else:
            log_backup(self._output, fgar.write_timelines(timelines, self._output))
        self._written_version = get_file_version(self._output)
        self._next_write_time = (
            start_time + (time.monotonic() - start_time) / MAX_WRITE_TIME_FRACTION
        )

    def write_intermediate(self, timelines: Timelines) -> None:
        """Write intermediate `timelines`, unless it is too soon or the file is locked."""
        if time.monotonic() >= self._next_write_time and any(
            timeline.duration for timeline in timelines
        ):
            with suppress(FgarError):
                require_writable(self._output)
                self.write(timelines)
