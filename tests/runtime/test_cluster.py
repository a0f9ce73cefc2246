"""A real Dask scheduler and two worker processes, on loopback."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import fgar
from tests.support import (
    SMALL_FLAGS,
    find_free_port,
    run_command,
    run_json_command,
    run_subprocess,
    wait_until,
)

distributed = pytest.importorskip(
    "distributed", reason="the cluster's tests need the [cluster] extra"
)


@pytest.fixture
def cluster(tmp_path):
    def start_dask(*arguments):
        options = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *options]
        return subprocess.Popen(command, cwd=tmp_path, stdout=log, stderr=log)

    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    with (tmp_path / "dask.log").open("w") as log:
        scheduler = start_dask("scheduler", f"--port={port}")
        workers = [start_dask("worker", address, "--nthreads=1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield SimpleNamespace(address=address, workers=workers, client=client)
    finally:
        for process in (*workers, scheduler):
            process.kill()
            process.wait()


@pytest.mark.parametrize("kills_worker", [False, True])
def test_cluster_scores_equal_local_scores(cluster, demo, shared_workspace, tmp_path, kills_worker):
    arguments = "evaluate", demo / "workshop", *SMALL_FLAGS
    with ThreadPoolExecutor() as pool:
        remote = pool.submit(
            run_json_command, *arguments, "--scheduler", cluster.address, cwd=tmp_path
        )
        wait_until(lambda: len(list(tmp_path.glob(".fgar/cache/*.tracks"))) > 3 or remote.done())
        did_extract = cluster.client.run(lambda: "fgar.encoding.extraction" in sys.modules)
        if kills_worker:
            cluster.workers[0].kill()
            assert len(list(tmp_path.glob(".fgar/cache/*.tracks"))) < 32
    assert list(did_extract.values()) == [True, True]
    runs = (
        fgar.Run(summary["run"])
        for summary in (remote.result(), run_json_command(*arguments, cwd=shared_workspace))
    )
    assert np.array_equal(*(run.results.scores for run in runs))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_cluster_reports_a_path_that_a_worker_cannot_read(cluster, demo, tmp_path):
    # This path resolves differently in each process, as a local path does on each machine.
    arguments = "evaluate", "/proc/self/cwd/workshop", "--workspace", tmp_path
    result = run_command(*arguments, "--scheduler", cluster.address, cwd=demo)
    assert result.returncode == 2
    assert "cannot read /proc/self/cwd/workshop" in result.stderr


def test_unreachable_scheduler_is_reported_with_its_address(small_label_table, tmp_path):
    with socket.socket() as placeholder:  # Bound but not listening, so connections fail.
        placeholder.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{placeholder.getsockname()[1]}"
        result = run_subprocess(
            "evaluate", small_label_table, "--scheduler", address, cwd=tmp_path, timeout=90
        )
    assert result.returncode == 2
    assert f"No Dask scheduler answers at {address}" in result.stderr


def test_cluster_workers_run_the_image_network(cluster, small_label_table, tmp_path):
    arguments = "evaluate", small_label_table, "--descriptors=appearance-change"
    remote = run_json_command(*arguments, "--scheduler", cluster.address, cwd=tmp_path)
    runs = (
        fgar.Run(summary["run"])
        for summary in (remote, run_json_command(*arguments, "--workspace=here", cwd=tmp_path))
    )
    assert np.array_equal(*(run.results.scores for run in runs))
    assert list(cluster.client.run(lambda: "onnxruntime" in sys.modules).values()) == [True, True]
