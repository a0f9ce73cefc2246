import os
import time

import pytest

from fgar.runtime import processes
from fgar.runtime.jobs import Job, JobState


def test_job_fails_if_its_heartbeat_times_out_or_its_state_is_corrupt(tmp_path):
    job = Job(tmp_path)
    job.write_state(JobState())
    job.log_path.write_text("first line\nlast line")
    assert job.read_state().status == "running"
    os.utime(tmp_path / "state.json", (0, time.time() - 60))
    assert job.read_state().status == "failed"
    assert job.read_state().message.endswith("last line")
    (tmp_path / "state.json").write_text("")
    assert job.read_state().status == "failed"


def test_read_state_retries_while_the_state_file_is_locked(simulate_file_lock, tmp_path):
    Job(tmp_path).write_state(JobState())
    simulate_file_lock("read_text", failure_count=2)
    assert Job(tmp_path).read_state().status == "running"


@pytest.mark.parametrize(
    ("stored_name", "expected_status"), [(None, "running"), ("another", "failed")]
)
def test_job_survives_system_sleep_if_its_process_is_alive(tmp_path, stored_name, expected_status):
    pid, process_name = processes.get_process_identity()
    (job := Job(tmp_path)).write_state(JobState(process=[pid, stored_name or process_name]))
    job.log_path.touch()
    os.utime(tmp_path / "state.json", (0, time.time() - 8 * 3600))
    assert job.read_state().status == expected_status


def test_job_on_windows_has_its_own_process_group_and_no_console():
    assert processes.get_detach_options("nt") == {"creationflags": 0x08000200}
