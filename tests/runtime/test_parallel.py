import pytest

from fgar.runtime.parallel import map_in_processes
from fgar.runtime.progress import Stage
from fgar.runtime.task_progress import report_progress
from tests.support import wait_until


def report_half_and_wait(marker_path):
    report_progress(0.5)
    wait_until(marker_path.exists)


@pytest.mark.slow
def test_map_reports_partial_progress_of_tasks_in_worker_processes(tmp_path):
    fractions, marker_path = [], tmp_path / "marker"

    def record_progress(stage, completed, total):
        fractions.append(completed / total)
        if completed == 1:
            marker_path.touch()

    calls = [(marker_path,)] * 2
    list(map_in_processes(report_half_and_wait, calls, 2, Stage.LEARN, record_progress))
    assert fractions == sorted(fractions)
    assert (fractions[0], 0.5 in fractions, fractions[-1]) == (0, True, 1)


def test_map_cancels_the_other_threads_before_it_raises_an_interrupt():
    running_indices = set()

    def run_task(index):
        if index == 0:
            wait_until(lambda: running_indices)
            raise KeyboardInterrupt
        running_indices.add(index)
        try:
            wait_until(lambda: report_progress(0.5))
        except KeyboardInterrupt:
            running_indices.remove(index)
            raise

    with pytest.raises(KeyboardInterrupt):
        list(map_in_processes(run_task, [(index,) for index in range(9)], 2, backend="threading"))
    assert not running_indices
