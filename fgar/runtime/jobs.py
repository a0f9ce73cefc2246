"""Background jobs. Each runs in its own process and stores its state on disk for pages to poll."""

import _thread
import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from fgar.core.errors import FgarError
from fgar.runtime import processes
from fgar.runtime.atomic import retry_on_permission_error, write_atomically
from fgar.runtime.names import create_timestamped_name, list_newest_first
from fgar.runtime.progress import Stage

HEARTBEAT_INTERVAL_SECONDS = 0.5
HEARTBEAT_TIMEOUT_SECONDS = 30.0
NICENESS_INCREMENT = 5

JobStatus = Literal["running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class JobState:
    """The content of a job's `state.json`. The field names are its keys, as in fgar 0.3.0.

    Attributes:
        status: "running", or how the job ended.
        stage: The name of the current stage.
        fraction: The completed fraction of that stage, from 0 to 1.
        expected_end: The estimated end of that stage, in seconds since the epoch.
        expected_finish: The same for all feature extraction, if that is slow enough to estimate.
        message: The error message of a failed job.
        result: The `value` of the last specification's report, as `--json` prints it.
        process: The identity of the job's process.
    """

    status: JobStatus = "running"
    stage: str = "Starting"
    fraction: float = 0.0
    expected_end: float | None = None
    expected_finish: float | None = None
    message: str = ""
    result: Any = None
    process: processes.ProcessIdentity | None = None


@dataclass(frozen=True)
class Job:
    """A handle to the directory that holds a job's record, state, log and marker files."""

    directory: Path

    @classmethod
    def start(
        cls, jobs_directory: Path, job_type: str, record: Any, /, **page_context: str
    ) -> Self:
        """Store the JSON value `record`, and start the process that runs it."""
        job = cls(jobs_directory / f"{create_timestamped_name(job_type)}.{job_type}")
        with write_atomically(job.directory) as temporary_path:
            temporary_path.mkdir()
            cls(temporary_path).record_path.write_text(json.dumps(record))
            (temporary_path / "subjects.json").write_text(json.dumps(page_context))
            cls(temporary_path).write_state(JobState())
        with job.log_path.open("wb") as log_file:
            process = subprocess.Popen(
                [sys.executable, "-m", "fgar.jobs.runner", str(job.directory)],
                cwd=Path(__file__).parents[2],
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                **processes.get_detach_options(),
            )
        _lower_priority(process.pid)
        threading.Thread(target=job._record_crash, args=(process,), daemon=True).start()
        return job

    @classmethod
    def find_latest(cls, jobs_directory: Path, job_type: str) -> Self | None:
        return next(iter(cls.find_all(jobs_directory, job_type)), None)

    @classmethod
    def find_all(cls, jobs_directory: Path, job_type: str) -> list[Self]:
        """Return the jobs of `job_type`, newest first."""
        return [
            cls(path) for path in list_newest_first(jobs_directory) if path.suffix == f".{job_type}"
        ]

    @property
    def record_path(self) -> Path:
        """The JSON file of the job's specifications, which is written once, at its start."""
        return self.directory / "commands.json"

    @cached_property
    def page_context(self) -> dict[str, str]:
        """The selections, such as the run, of the page that started the job."""
        with suppress(OSError, ValueError):
            return json.loads((self.directory / "subjects.json").read_text())
        return {}

    @property
    def log_path(self) -> Path:
        return self.directory / "log.txt"

    @property
    def is_cancelling(self) -> bool:
        return (self.directory / "cancel").exists()

    @property
    def modified_time(self) -> float:
        """The time of the last write of the state, in seconds since the epoch."""
        return (self.directory / "state.json").stat().st_mtime

    @property
    def is_acknowledged(self) -> bool:
        """Whether the job's outcome has been shown to the user."""
        return (self.directory / "seen").exists()

    def mark_acknowledged(self) -> None:
        (self.directory / "seen").touch()

    def read_state(self) -> JobState:
        """Return the stored state, or a failed one if it is corrupt or the process has died."""
        state_path = self.directory / "state.json"
        try:
            state = JobState(**json.loads(retry_on_permission_error(state_path.read_text)))
        except OSError, ValueError, TypeError:
            return JobState(
                "failed", message="Its state file is corrupt, possibly after a power loss."
            )
        has_timed_out = (
            state.status == "running"
            and time.time() - self.modified_time > HEARTBEAT_TIMEOUT_SECONDS
        )
        # After system sleep, the heartbeat of a live process is also stale.
        if has_timed_out and not (state.process and processes.is_alive(state.process)):
            return self._build_crash_state(state, "The computer may have been shut down")
        return state

    def cancel(self) -> None:
        (self.directory / "cancel").touch()

    def write_state(self, state: JobState) -> None:
        with write_atomically(self.directory / "state.json", is_disposable=True) as temporary_path:
            temporary_path.write_text(json.dumps(vars(state), default=str))

    def _record_crash(self, process: subprocess.Popen[bytes]) -> None:
        """Wait for `process`, and store a failed state if it exits without storing a final one."""
        exit_code = process.wait()
        with suppress(OSError, FgarError):
            if (state := self.read_state()).status == "running":
                cause = f"It exited with status {exit_code}"
                if exit_code < 0:
                    cause = f"It was killed by signal {-exit_code}, possibly for lack of memory"
                self.write_state(self._build_crash_state(state, cause))

    def _build_crash_state(self, state: JobState, cause: str) -> JobState:
        last_line = self.log_path.read_text(errors="replace").strip().splitlines()[-1:]
        parts = [f"The job's process died during '{state.stage}'. {cause}.", *last_line]
        return replace(state, status="failed", message=" ".join(parts))


class JobReporter:
    """Stores a job's state from a heartbeat thread in the job's process, until the job ends.

    That thread also converts a cancellation request to a `KeyboardInterrupt` in the main thread.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._state = job, JobState(process=processes.get_process_identity())
        self._stage_start_times: dict[Stage, float] = {}
        self._stop_event = threading.Event()
        self._heartbeat_thread = threading.Thread(target=self._run_heartbeat, daemon=True)
        self._heartbeat_thread.start()

    def report_progress(self, stage: Stage, completed: float, total: float) -> None:
        """Update the state. This is the job's `ProgressCallback`."""
        now = time.time()
        if stage is Stage.TIME_ESTIMATE:
            self._state = replace(self._state, expected_finish=now + total)
            return
        if completed == 0 or stage not in self._stage_start_times:
            self._stage_start_times[stage] = now
        start_time = self._stage_start_times[stage]
        end_time = start_time + (now - start_time) * total / completed if completed else None
        fraction = completed / total if total else 1.0
        self._state = replace(self._state, stage=stage, fraction=fraction, expected_end=end_time)

    def record_outcome(self, status: JobStatus, message: str = "", result: Any = None) -> None:
        """Stop the heartbeat, and store the final state."""
        self._stop_event.set()
        self._heartbeat_thread.join()
        self._job.write_state(replace(self._state, status=status, message=message, result=result))

    def _run_heartbeat(self) -> None:
        has_interrupted = False
        while not self._stop_event.wait(HEARTBEAT_INTERVAL_SECONDS):
            with suppress(FgarError):
                self._job.write_state(self._state)
            if self._job.is_cancelling and not has_interrupted:
                has_interrupted = True
                _thread.interrupt_main()


def _lower_priority(pid: int) -> None:
    """Lower the CPU priority of `pid` and its future workers, to keep the app responsive."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        windows_priority = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None)
        process.nice(windows_priority or min(process.nice() + NICENESS_INCREMENT, 19))
