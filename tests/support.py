"""Helpers that the tests of several packages share."""

import json
import os
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np
import psutil
import pytest

from fgar import Settings
from fgar.cache.records import Batch
from fgar.cli import main
from fgar.descriptors.protocol import LOCATION_FIELDS, Extractor
from fgar.encoding.clips import load_clips
from fgar.model_selection.splitter import Fold
from fgar.video.writing import write_video

SMALL_SETTINGS = Settings(descriptors=("hof", "mbh"), mixtures=16, mixture_samples=6000)
SMALL_FLAGS = ("--descriptors=mbh", "--mixtures=8")
SPECIAL_CHARACTER_NAMES = ("![x](y)", "<b>", "=1+1", "a/b", "切る", "007")
FGAR_COMMAND = (sys.executable, "-m", "fgar")


def run_command(*arguments, cwd=None):
    """Run the command line in this process, and return a `CompletedProcess` with text output."""
    command_line = ["fgar", *map(str, arguments)]
    with (
        TemporaryDirectory() as directory,
        chdir(cwd or "."),
        patch.dict(os.environ),
        patch.object(sys, "argv", command_line),
    ):
        # Real files, because `main` redirects the descriptor of stdout after an `OSError`.
        stdout_path, stderr_path = Path(directory, "stdout"), Path(directory, "stderr")
        with (
            stdout_path.open("w", encoding="utf-8") as stdout,
            stderr_path.open("w", encoding="utf-8") as stderr,
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            pytest.raises(SystemExit) as exit_info,
        ):
            main()
        outputs = (path.read_text("utf-8") for path in (stdout_path, stderr_path))
        return subprocess.CompletedProcess(command_line, exit_info.value.code, *outputs)


def run_subprocess(*arguments, **options):
    """Run the command line in a new process, for tests of its environment, limits or imports."""
    command_line = [*FGAR_COMMAND, *map(str, arguments)]
    result = subprocess.run(command_line, capture_output=True, text=True, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def run_json_command(*arguments, status=0, cwd=None):
    """Run a command with `--json`, check its exit `status`, and return its parsed output."""
    result = run_command(*arguments, "--json", cwd=cwd)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def write_moving_texture_video(
    path, velocity=(30, -15), seconds=1.2, rate=25, size=(160, 120), camera=(0, 0)
):
    """Write a video whose central patch moves over a static background of the same texture.

    `velocity` is that of the patch and `camera` that of the entire frame, in pixels per second.
    """
    noise = np.random.default_rng(0).random((size[1] + 200, size[0] + 200), np.float32)
    texture = cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)
    centre = np.array(texture.shape[::-1]) / 2

    window = np.s_[size[1] // 4 : -size[1] // 4, size[0] // 4 : -size[0] // 4]

    def render_frame(time):
        grey, moving = (
            cv2.getRectSubPix(texture, size, (centre - time * np.add(speed, camera)).tolist())
            for speed in ((0, 0), velocity)
        )
        grey[window] = moving[window]
        return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB)

    times = np.arange(round(seconds * rate)) / rate
    write_video(path, ((time, render_frame(time)) for time in times), rate)
    return path


def wait_until(condition, seconds=120):
    """Poll `condition` and return its first true value. Fail after a timeout of `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition is false after {seconds} s."
        time.sleep(0.05)
    return value


def find_free_port():
    with socket.socket() as placeholder:
        placeholder.bind(("127.0.0.1", 0))
        return placeholder.getsockname()[1]


def load_model_clips(recognizer, segments):
    """Load `segments` as clips, with the settings and extractors of the recognizer's model."""
    model = recognizer.model_
    return load_clips(segments, model.settings, recognizer.resources, model.extractors)


class CrashingExtractor(Extractor):
    """Kills its process on a video of exactly one second, to simulate a decoder crash."""

    file_suffix, dtype = "crash", np.dtype(LOCATION_FIELDS)

    def extract(self, frames, settings):
        if next(frames).info.duration == 1:
            psutil.Process().kill()
        yield Batch(0.0, np.zeros(1, self.dtype))


def extract_archive(archive, folder):
    with tarfile.open(archive) as tar_file:
        tar_file.extractall(folder, filter="data")
    return folder


def create_round_robin_folds(n_items):
    """Return five folds. Item i is in the test set of fold i mod 5."""
    fold_indices = np.arange(n_items) % 5
    return [
        Fold(
            str(index), np.flatnonzero(fold_indices != index), np.flatnonzero(fold_indices == index)
        )
        for index in range(5)
    ]
