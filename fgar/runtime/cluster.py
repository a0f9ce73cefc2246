"""Connection to a Dask cluster whose workers share this machine's file system."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fgar.core.errors import FgarError
from fgar.core.versions import CACHE_VERSION
from fgar.runtime.atomic import write_atomically

CONNECT_TIMEOUT_SECONDS = 5
WORKER_TIMEOUT_SECONDS = 20


@contextmanager
def connect_to_cluster(
    address: str, shared_directory: Path, videos: Sequence[Path]
) -> Iterator[None]:
    """Direct joblib's "dask" backend to the scheduler at `address`, within the context.

    Raises:
        FgarError: If Dask or the scheduler is unavailable, a worker cannot read `shared_directory`
            or `videos`, or a task kills its workers.
    """
    if not find_spec("distributed"):
        raise FgarError(
            '--scheduler needs Dask. In the fgar source directory, run: pip install ".[cluster]"'
        )
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise FgarError(
            f"No Dask scheduler answers at {address}. Check the address, such as "
            "tcp://host:8786, and that `dask scheduler` is running."
        ) from error
    with client:
        _check_workers(client, shared_directory, videos)
        try:
            yield
        except KilledWorker as error:
            raise FgarError(
                "A video crashed several workers in succession. Run once without --scheduler to "
                "identify the video. Completed results are kept."
            ) from error


def _check_workers(client: Any, shared_directory: Path, videos: Sequence[Path]) -> None:
    """Check that every worker has this cache version and can read the required paths."""
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise FgarError(
            f"No worker joined the scheduler within {WORKER_TIMEOUT_SECONDS} s. Start one with "
            "`dask worker`."
        ) from error
    marker_path = shared_directory / "marker"
    with write_atomically(marker_path) as temporary_path:
        temporary_path.touch()
    # One video stands for each directory.
    required_paths = [
        marker_path,
        *{video.absolute().parent: video.absolute() for video in videos}.values(),
    ]
    try:
        errors = client.run(_find_worker_error, required_paths, CACHE_VERSION)
    except ImportError as error:
        raise FgarError(
            "A worker cannot import fgar. Install it where `dask worker` runs."
        ) from error
    for worker, message in errors.items():
        if message:
            raise FgarError(f"The worker at {worker} {message}")


def _find_worker_error(paths: Sequence[Path], cache_version: int) -> str | None:
    """Return why this worker is unusable, as the end of a sentence, or None."""
    if cache_version != CACHE_VERSION:
        return "has another version of fgar. Install the same one everywhere."
    for path in paths:
        if not os.access(path, os.R_OK):
            return (
                f"cannot read {path}. The videos and the workspace must be on shared storage, "
                "under the same paths."
            )
    return None
