"""Where and how work runs. None of these options affects a result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fgar.cache.directory import Cache
from fgar.core.errors import VideoError
from fgar.runtime.parallel import map_in_processes
from fgar.runtime.progress import ProgressCallback, Stage, discard_progress
from fgar.storage.workspace import Workspace


@dataclass(frozen=True)
class Resources:
    """The storage and the processes that a computation may use.

    Attributes:
        workspace: The directory of the cache and of saved results.
        jobs: The number of processes. None uses one per core.
        scheduler: The address of a Dask scheduler whose workers extract the videos.
        progress: The callback that receives progress reports.
    """

    workspace: Workspace
    jobs: int | None = None
    scheduler: str | None = None
    progress: ProgressCallback = discard_progress

    @classmethod
    def from_directory(cls, workspace: str | Path = ".", **options: Any) -> Self:
        return cls(Workspace(workspace), **options)

    @property
    def cache(self) -> Cache:
        return Cache(self.workspace.cache)

    def with_single_job(self) -> Resources:
        """Return the resources of a task that already runs in a worker process."""
        return Resources(self.workspace, jobs=1)

    def map_calls[T](
        self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]], stage: Stage
    ) -> list[T]:
        """Return `function(*call)` for each of `calls`, computed in parallel."""
        return list(map_in_processes(function, calls, self.jobs, stage, self.progress))


def catch_video_error[T](function: Callable[..., T], *arguments: Any) -> T | VideoError:
    """Return `function(*arguments)`, or the `VideoError` that it raises, so a batch continues."""
    try:
        return function(*arguments)
    except VideoError as error:
        return error
