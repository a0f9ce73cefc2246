"""The files and streams that commands write."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import fgar
from tests.support import (
    FGAR_COMMAND,
    SMALL_FLAGS,
    run_command,
    run_json_command,
    run_subprocess,
    write_moving_texture_video,
)

FULL_DEVICE = Path("/dev/full")


def test_extract_overwrites_only_its_own_output_for_the_same_video(tmp_path, shared_workspace):
    options = ("-o", tmp_path / "out", "--workspace", shared_workspace)
    first_video = write_moving_texture_video(tmp_path / "x/a.mp4", (20, 0))
    second_video = write_moving_texture_video(tmp_path / "y/a.mp4", (40, 0))
    rows = run_json_command("extract", first_video, *options)
    assert run_json_command("extract", first_video, *options) == rows
    # The conflicting file is the first video's export, and then a user's own arrays.
    for _ in range(2):
        content = (tmp_path / "out/a.npz").read_bytes()
        result = run_command("extract", second_video, *options)
        assert (result.returncode, "other content" in result.stderr) == (2, True)
        assert (tmp_path / "out/a.npz").read_bytes() == content
        np.savez(tmp_path / "out/a.npz", user_array=np.arange(3))


def test_predict_writes_a_loadable_table_and_never_overwrites_labels(
    model_file, held_out_segments, shared_workspace, tmp_path
):
    (tmp_path / "a broken.mp4").write_text("text")
    shutil.copy(held_out_segments[0].video, video := tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    options, headers = ("-o", "out/x.csv", "--workspace", shared_workspace), set()
    for names in (video.name, "a broken.mp4"), ("a broken.mp4", video.name):
        assert run_command("predict", model_file, *names, *options, cwd=tmp_path).returncode == 1
        headers.add((tmp_path / "out/x.csv").read_text().splitlines()[0])
        assert fgar.load_dataset(tmp_path / "out/x.csv").videos == [video]
    assert len(headers) == 1
    (tmp_path / "labels.csv").write_text("video,label\na.mp4,manual")
    result = run_command("predict", model_file, video, "-o", tmp_path / "labels.csv")
    assert "labels.csv holds the labels" in result.stderr


def test_evaluate_supports_file_names_and_a_console_that_are_not_utf_8(
    small_label_table, shared_workspace, tmp_path
):
    for index, clip in enumerate(fgar.load_dataset(small_label_table).segments):
        directory = tmp_path / os.fsdecode(b"caf\xe9" if clip.label == "chop" else "切る".encode())
        directory.mkdir(exist_ok=True)
        shutil.copy(clip.video, directory / os.fsdecode(b"\xfc%d.mp4" % index))
    options = *SMALL_FLAGS, "--group-by=video", "--workspace", shared_workspace
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = run_subprocess("evaluate", tmp_path, *options, env=environment, encoding="cp1252")
    assert (result.returncode, "Saved as" in result.stdout) == (0, True)


@pytest.mark.skipif(not FULL_DEVICE.exists(), reason="needs /dev/full")
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_write_error_on_stdout_is_reported_once_without_a_traceback(tmp_path, flags):
    with FULL_DEVICE.open("w") as stdout:
        command = [*FGAR_COMMAND, "cache", "--workspace", tmp_path, *flags]
        result = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr == "Error: The output cannot be used: No space left on device.\n"
