"""Killed processes, full disks, corrupt cache entries and crashing workers."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import fgar
from fgar import Observation
from fgar.cache.resources import Resources
from fgar.core.errors import VideoError
from fgar.descriptors.trajectories.descriptor import TRAJECTORIES
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.extraction import extract_videos
from fgar.jobs.options import ComputeOptions
from fgar.jobs.records import start_job
from fgar.jobs.training import EvaluateSpec
from fgar.runtime.names import list_newest_first
from fgar.runtime.progress import Stage
from tests.support import (
    FGAR_COMMAND,
    SMALL_FLAGS,
    SMALL_SETTINGS,
    CrashingExtractor,
    run_json_command,
    run_subprocess,
    wait_until,
    write_moving_texture_video,
)

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(not Path("/proc").is_dir(), reason="lists processes through /proc")

LOW_RESOLUTION_FLAGS = (*SMALL_FLAGS, "--size=48")

# Runs a command that kills itself at the crash point whose number is the first argument, or never
# for 0. There is a crash point before and after each rename. Their count is printed at exit.
CRASHING_SCRIPT = """
import os, signal, sys
from fgar.cli import main

crash_point, rename, count = int(sys.argv.pop(1)), os.replace, 0

def pass_crash_point():
    global count
    if (count := count + 1) == crash_point:
        os.kill(os.getpid(), signal.SIGKILL)

def replace(source, target):
    pass_crash_point(), rename(source, target), pass_crash_point()

os.replace = replace
try:
    main()
finally:
    print(count, file=sys.stderr)
"""


@contextmanager
def set_sigint_handler(handler):
    """Set the SIGINT handler within the context. Child processes inherit `SIG_IGN`."""
    previous_handler = signal.signal(signal.SIGINT, handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


def start_command(*arguments, **options):
    pipe_options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*FGAR_COMMAND, *map(str, arguments)], start_new_session=True, **pipe_options, **options
    )


def list_session_processes(leader_pid):
    """Return the command lines of the live processes in the session of `leader_pid`."""
    command_lines = []
    for directory in Path("/proc").glob("[0-9]*"):
        try:
            state, _, _, session = (directory / "stat").read_text().rpartition(")")[2].split()[:4]
            if int(session) == leader_pid and state != "Z":
                command_lines.append((directory / "cmdline").read_text())
        except OSError:
            continue
    return command_lines


def load_scores(summary):
    return fgar.Run(summary["run"]).results.scores


@pytest.fixture(scope="module")
def reference_summary(small_label_table, tmp_path_factory):
    return run_json_command(
        "evaluate",
        small_label_table,
        *LOW_RESOLUTION_FLAGS,
        cwd=tmp_path_factory.mktemp("reference"),
    )


def test_kill_at_twenty_crash_points_preserves_files_and_allows_resuming(
    small_label_table, reference_summary, tmp_path
):
    def run_until_crash(crash_point, command, workspace):
        arguments = [
            str(crash_point),
            *command,
            str(small_label_table),
            *LOW_RESOLUTION_FLAGS,
            "--jobs=1",
        ]
        return subprocess.run(
            [sys.executable, "-c", CRASHING_SCRIPT, *arguments], cwd=workspace, capture_output=True
        )

    def crash_and_resume(command, crash_point):
        workspace = shutil.copytree(
            Path(reference_summary["run"]).parents[1], tmp_path / f"{command[0]}{crash_point}"
        )
        shutil.rmtree(workspace / ".fgar")
        shutil.copy(Path(reference_summary["run"]) / "model.fgar", workspace / "earlier")
        before = {path: path.read_bytes() for path in workspace.rglob("*") if path.is_file()}
        result = run_until_crash(crash_point, command, workspace)
        assert result.returncode == (-signal.SIGKILL if crash_point else 0)
        # Training again on the same data gives the same model, so even a replaced one is equal.
        assert {path: path.read_bytes() for path in before} == before
        for directory in list_newest_first(workspace / "runs"):
            run = fgar.Run(directory)
            assert len(run.results.outcomes) == len(run.model.examples) == 8
        settings = fgar.Run(reference_summary["run"]).results.settings
        resumed = fgar.evaluate(
            fgar.load_dataset(small_label_table), settings, workspace=workspace, jobs=1
        )
        assert np.array_equal(resumed.results.scores, load_scores(reference_summary))
        return result

    evaluate_command, train_command = ["evaluate"], ["train", "-o", "earlier"]
    evaluate_count, train_count = (
        int(crash_and_resume(command, 0).stderr.split()[-1])
        for command in (evaluate_command, train_command)
    )
    rng = np.random.default_rng(0)
    # Extraction comes first. The last 16 crash points save models, and the last two rename the run.
    early = rng.choice(np.arange(1, evaluate_count - 15), 9, replace=False)
    late = rng.choice(np.arange(evaluate_count - 15, evaluate_count - 1), 6, replace=False)
    for crash_point in (*early, *late, evaluate_count - 1, evaluate_count):
        crash_and_resume(evaluate_command, crash_point)
    for crash_point in range(train_count - 2, train_count + 1):
        crash_and_resume(train_command, crash_point)


@pytest.mark.parametrize("method", ["Ctrl-C", "kill"])
def test_terminated_command_leaves_no_worker_and_no_run(demo, tmp_path, method):
    with set_sigint_handler(signal.default_int_handler):
        process = start_command("evaluate", demo, "--jobs=2", cwd=tmp_path)
    wait_until(lambda: list(tmp_path.glob(".fgar/cache/*.tracks")))
    assert len(list_session_processes(process.pid)) >= 3
    if method == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    _, stderr = process.communicate(timeout=60)
    wait_until(lambda: not list_session_processes(process.pid), seconds=30)
    assert process.returncode == (130 if method == "Ctrl-C" else -signal.SIGKILL)
    assert "Traceback" not in stderr
    assert list_newest_first(tmp_path / "runs") == []


@pytest.mark.parametrize(
    ("method", "expected_status"), [("cancel", "cancelled"), ("kill", "failed")]
)
def test_terminated_job_records_its_status_and_leaves_no_worker(
    demo, tmp_path, method, expected_status
):
    with set_sigint_handler(signal.SIG_IGN):
        job = start_job("evaluation", [EvaluateSpec(data=demo)], ComputeOptions(tmp_path, jobs=2))
    wait_until(lambda: job.read_state().fraction > 0 and job.read_state().expected_end)
    leader_pid, _ = job.read_state().process
    if method == "cancel":
        job.cancel()
    else:
        os.kill(leader_pid, signal.SIGKILL)
    wait_until(lambda: job.read_state().status == expected_status, seconds=25)
    wait_until(lambda: not list_session_processes(leader_pid), seconds=30)
    expected_fragment = f"during '{Stage.EXTRACT}'. It was killed by signal 9"
    assert (expected_fragment in job.read_state().message) == (method == "kill")


def test_concurrent_commands_share_a_workspace_and_videos(
    small_label_table, reference_summary, tmp_path
):
    processes = [
        start_command("evaluate", small_label_table, *LOW_RESOLUTION_FLAGS, "--json", cwd=tmp_path)
        for _ in range(2)
    ]
    summaries = [json.loads(process.communicate()[0]) for process in processes]
    assert len(list_newest_first(tmp_path / "runs")) == 2
    for summary in summaries:
        assert np.array_equal(load_scores(summary), load_scores(reference_summary))


def test_save_to_a_full_disk_raises_and_preserves_the_previous_model(
    recognizer, tmp_path, monkeypatch
):
    recognizer.save(tmp_path / "model")
    earlier = (tmp_path / "model").read_bytes()
    # The temporary file is a link to a device that is always full.
    monkeypatch.setattr("fgar.runtime.atomic.secrets.token_hex", lambda _: "0")
    (tmp_path / f".draft-0{os.getpid():x}").symlink_to("/dev/full")
    monkeypatch.setattr("fgar.recognizer.create_backup", lambda _: None)
    with pytest.raises(fgar.FgarError, match="model cannot be written: No space left"):
        recognizer.save(tmp_path / "model")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", earlier)]


@pytest.mark.parametrize(
    "max_file_bytes", [10_000, 1_000_000], ids=["while extracting", "while saving"]
)
def test_write_failure_leaves_no_run_and_allows_resuming(
    small_label_table, tmp_path, max_file_bytes
):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    flags = "--descriptors=mbh", "--encoding=fisher", "--mixtures=400"
    arguments = "evaluate", small_label_table, *flags
    assert (
        "cannot be written"
        in run_subprocess(*arguments, cwd=tmp_path, preexec_fn=limit_file_size).stderr
    )
    assert not list(tmp_path.glob("runs/*"))
    assert run_json_command(*arguments, cwd=tmp_path)["n_clips"] == 8


def test_evaluate_does_not_modify_the_data_directory(small_label_table, tmp_path):
    for segment in fgar.load_dataset(small_label_table).segments:
        (directory := tmp_path / "data" / segment.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(segment.video, directory)
    paths = [tmp_path / "data", *(tmp_path / "data").rglob("*")]
    for path in paths:
        path.chmod(0o555)
    # The superuser ignores permissions, so the change times are compared too.
    before = [path.stat().st_ctime_ns for path in paths]
    assert run_json_command("evaluate", "data", *LOW_RESOLUTION_FLAGS, cwd=tmp_path)["n_clips"] == 8
    assert [path.stat().st_ctime_ns for path in paths] == before
    for path in paths:
        path.chmod(0o755)


@pytest.mark.parametrize("suffix", ["tracks", "encoder", "vectors"])
@pytest.mark.parametrize("corruption", ["truncated", "altered"])
def test_corrupt_cache_entry_is_recomputed(small_label_table, tmp_path, suffix, corruption):
    def fit_features():
        fitted = fgar.Recognizer(SMALL_SETTINGS, workspace=tmp_path, jobs=1).fit(
            fgar.load_dataset(small_label_table)
        )
        return fitted.model_.example_features

    before = fit_features()
    entry_path = min(tmp_path.glob(f".fgar/cache/*.{suffix}"))
    content = entry_path.read_bytes()
    middle = len(content) // 2
    entry_path.write_bytes(
        content[:middle]
        + (content[middle:].replace(b"1", b"2") if corruption == "altered" else b"")
    )
    assert np.array_equal(fit_features(), before)
    # The rows of a vector table have no fixed order.
    assert entry_path.read_bytes() == content or suffix == "vectors"


def test_cache_hits_for_a_renamed_video_and_misses_for_an_edited_one(tmp_path):
    resources = Resources.from_directory(tmp_path)
    video = write_moving_texture_video(tmp_path / "a.mp4")
    extract_videos([Observation(video)], SMALL_SETTINGS, resources)
    renamed = shutil.copy(video, tmp_path / "b.mp4")
    assert CachedVideo.from_observation(
        Observation(renamed), SMALL_SETTINGS, resources.cache
    ).has_records(TRAJECTORIES)
    edited = write_moving_texture_video(video, velocity=(0, 20))
    assert not CachedVideo.from_observation(
        Observation(edited), SMALL_SETTINGS, resources.cache
    ).has_records(TRAJECTORIES)


def test_video_replaced_before_extraction_is_not_cached_under_the_old_key(tmp_path):
    cache = Resources.from_directory(tmp_path).cache
    cached = CachedVideo.from_observation(
        Observation(write_moving_texture_video(tmp_path / "a.mp4")), SMALL_SETTINGS, cache
    )
    write_moving_texture_video(tmp_path / "a.mp4", velocity=(0, 20))
    with pytest.raises(VideoError, match=r"a\.mp4 changed while"):
        cached.load_records(TRAJECTORIES)
    assert not cached.has_records(TRAJECTORIES)


@pytest.mark.slow
def test_video_that_crashes_its_worker_is_reported_and_the_others_complete(tmp_path):
    videos = [
        write_moving_texture_video(
            tmp_path / f"{index}.mp4", (10 + index, 0), 1 if index == 1 else 0.7
        )
        for index in range(7)
    ]
    results = extract_videos(
        map(Observation, videos),
        SMALL_SETTINGS,
        Resources.from_directory(tmp_path, jobs=2),
        [CrashingExtractor()],
    )
    expected_types = [CachedVideo, VideoError, *[CachedVideo] * 5]
    assert [type(result) for result in results.values()] == expected_types
    assert "1.mp4 crashes" in str(results[Observation(videos[1])])
