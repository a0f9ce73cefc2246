"""Progress reporting from worker processes, through a file with one percentage byte per task."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from fgar.runtime.progress import ProgressCallback, Stage, discard_progress

REPORT_INTERVAL_SECONDS = 0.5


@dataclass
class TaskProgress:
    """One task's entry in the progress file.

    Attributes:
        path: The progress file, or None if progress is not monitored.
        task_index: The offset of this task's byte in the file.
        percent: The last value written.
        last_report_time: The `time.monotonic()` of the last report.
        is_cancelled: Whether the caller has stopped waiting for the result. A thread cannot be
            killed, so the task is interrupted at its next report.
    """

    path: Path | None
    task_index: int
    percent: int = 0
    last_report_time: float = 0.0
    is_cancelled: bool = False

    def update(self, fraction: float) -> None:
        """Write the completed `fraction`, 0 to 1, if it exceeds the last percentage written."""
        if self.path and (percent := min(int(100 * fraction), 100)) > self.percent:
            self.percent = percent
            # A worker on another machine cannot open the file, which costs only this update.
            with suppress(OSError), self.path.open("r+b") as file:
                file.seek(self.task_index)
                file.write(bytes([percent]))

    def as_current(self) -> AbstractContextManager[object]:
        """Direct `report_progress` to this task. Without a `path`, an enclosing task is kept."""
        return _current_task.set(self if self.path else _current_task.get() or self)


_current_task: ContextVar[TaskProgress | None] = ContextVar("current_task", default=None)


def report_progress(fraction: float) -> None:
    """Report the completed `fraction`, 0 to 1, of the current task.

    Raises:
        KeyboardInterrupt: If the task has been cancelled.
    """
    if (task := _current_task.get()) and task.is_cancelled:
        raise KeyboardInterrupt
    if task and time.monotonic() - task.last_report_time > REPORT_INTERVAL_SECONDS:
        task.last_report_time = time.monotonic()
        task.update(fraction)


@contextmanager
def track_tasks(
    stage: Stage, task_count: int, progress: ProgressCallback
) -> Iterator[list[TaskProgress]]:
    """Yield a `TaskProgress` for each task, and report their sum to `progress` from a thread."""
    if progress is discard_progress:
        yield [TaskProgress(None, index) for index in range(task_count)]
        return
    with tempfile.TemporaryDirectory(prefix="fgar-", ignore_cleanup_errors=True) as directory:
        path, stop_event = Path(directory, "progress"), threading.Event()
        path.write_bytes(bytes(task_count))

        def poll_progress() -> None:
            is_stopped = False
            while not is_stopped:
                is_stopped = stop_event.wait(REPORT_INTERVAL_SECONDS)
                progress(stage, sum(path.read_bytes()) / 100, task_count)

        progress(stage, 0, task_count)
        (polling_thread := threading.Thread(target=poll_progress, daemon=True)).start()
        try:
            yield [TaskProgress(path, index) for index in range(task_count)]
        finally:
            stop_event.set()
            polling_thread.join()
