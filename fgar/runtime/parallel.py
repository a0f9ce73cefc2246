"""Parallel maps over processes or threads, with results independent of the worker count."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib import import_module
from itertools import repeat
from typing import Any

import cv2
from threadpoolctl import ThreadpoolController

from fgar.core.errors import WorkerDiedError
from fgar.core.settings import WEIGHTS_VARIABLE
from fgar.runtime.processes import ProcessIdentity, get_process_identity, is_alive
from fgar.runtime.progress import ProgressCallback, Stage, discard_progress
from fgar.runtime.task_progress import TaskProgress, track_tasks

_TaskMapper = Callable[..., Iterator[Any]]
"""Maps `_run_task` over one iterable per parameter, like `map`."""

# joblib replaces a worker whose memory has grown, which loses no work and needs no user action.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")


def get_worker_count(jobs: int | None) -> int:
    """Return `jobs`, or the number of available cores if it is None or 0."""
    from joblib import cpu_count

    return jobs or int(cpu_count())


def map_in_processes[T](
    function: Callable[..., T],
    calls: Iterable[tuple[Any, ...]],
    jobs: int | None,
    stage: Stage = Stage.LEARN,
    progress: ProgressCallback = discard_progress,
    isolate: bool = False,
    backend: str = "loky",
) -> Iterator[T]:
    """Yield `function(*call)` for each of `calls`, in order.

    Args:
        function: The task. It must be picklable, unless `backend` is "threading".
        calls: The positional arguments of each task.
        jobs: The number of workers. None uses all cores.
        stage: The stage under which progress is reported.
        progress: Receives the number of completed tasks, including fractions of tasks.
        isolate: Whether to use worker processes even for one job or one call, which "loky"
            otherwise runs in this process.
        backend: "loky" for processes, "threading", or "dask" for a connected cluster.

    Raises:
        WorkerDiedError: If a worker process terminates unexpectedly.
    """
    if not (calls := list(calls)):
        return
    weights_directory = os.environ.get(WEIGHTS_VARIABLE, "")
    pool = (
        _open_thread_pool(jobs)
        if backend == "threading"
        else _open_process_pool(backend, jobs, len(calls), isolate)
    )
    with track_tasks(stage, len(calls), progress) as tasks, pool as map_tasks:
        try:
            results = map_tasks(repeat(function), calls, tasks, repeat(weights_directory))
            for task, result in zip(tasks, results, strict=True):
                task.update(1)
                yield result
        finally:
            for task in tasks:
                task.is_cancelled = True


@contextmanager
def _open_thread_pool(jobs: int | None) -> Iterator[_TaskMapper]:
    # Thread limits are process-wide, so the first task to finish would lift them for all others.
    with limit_to_one_thread(), ThreadPoolExecutor(get_worker_count(jobs)) as pool:
        try:
            yield partial(pool.map, _run_task)
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def _open_process_pool(
    backend: str, jobs: int | None, call_count: int, isolate: bool
) -> Iterator[_TaskMapper]:
    import joblib  # Slow to import, and not needed for cached work.

    options: dict[str, Any] = {"n_jobs": -1, "batch_size": 1}
    if backend == "loky":
        worker_count = max(get_worker_count(jobs) if call_count > 1 else 1, 2 if isolate else 1)
        options = {
            "n_jobs": worker_count,
            "initializer": _exit_with_parent,
            "initargs": (get_process_identity(),),
        }
    try:
        with (
            joblib.parallel_config(backend),
            joblib.Parallel(return_as="generator", **options) as parallel,
        ):
            yield lambda *columns: parallel(map(joblib.delayed(_run_task), *columns, strict=False))
    except BrokenProcessPool as error:
        raise WorkerDiedError(
            "A worker process died, possibly from lack of memory. Try again with fewer --jobs."
        ) from error


def map_in_threads[T](
    function: Callable[..., T], *arguments: Iterable[Any], thread_count: int
) -> list[T]:
    """Map `function` over `arguments` in `thread_count` threads.

    This suits array operations that release the GIL and are too brief to justify a process.
    """
    if thread_count == 1:
        return list(map(function, *arguments, strict=False))
    with ThreadPoolExecutor(thread_count) as pool:  # On an error, `map` cancels the pending calls.
        return list(pool.map(function, *arguments))


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS and OpenCV to one thread within the context.

    More threads would compete with the workers, and change the order of floating-point sums.
    """
    opencv_thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _get_thread_pool_controller(len(sys.modules)).limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(opencv_thread_count)


@lru_cache(maxsize=1)
def _get_thread_pool_controller(_module_count: int) -> ThreadpoolController:
    """Cache the slow scan for thread pools by `_module_count`, as only an import adds a pool."""
    return ThreadpoolController()


def _run_task[T](
    function: Callable[..., T],
    arguments: tuple[Any, ...],
    task: TaskProgress,
    weights_directory: str,
) -> T:
    # A worker may have started before the variable was set, or on another machine.
    os.environ[WEIGHTS_VARIABLE] = weights_directory
    # SciPy bundles its own BLAS, which can be limited only after it is loaded.
    import_module("scipy.linalg")
    with limit_to_one_thread(), task.as_current():
        return function(*arguments)


def _exit_with_parent(parent: ProcessIdentity) -> None:
    """Ignore SIGINT in this worker, which the parent handles, and exit if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch_parent() -> None:
        while is_alive(parent):
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()
