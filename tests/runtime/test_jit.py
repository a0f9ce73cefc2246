import os
import subprocess
import sys

import pytest

from tests.support import FGAR_COMMAND, write_moving_texture_video

pytestmark = pytest.mark.slow


def test_newly_compiled_and_cached_kernels_give_identical_records(tmp_path):
    video = write_moving_texture_video(tmp_path / "a.mp4")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    contents = []
    for workspace in (tmp_path / "first", tmp_path / "second"):
        command = [*FGAR_COMMAND, "extract", video, "-o", workspace, "--workspace", workspace]
        subprocess.run(command, env=environment, check=True)
        (record_path,) = workspace.glob(".fgar/cache/*.tracks")
        contents.append(record_path.read_bytes())
    assert list((tmp_path / "kernels").rglob("*.nbc"))
    assert contents[0] == contents[1] != b""


def test_kernel_is_recompiled_if_its_callee_changes_and_runs_without_a_cache(tmp_path):
    header = "from fgar.runtime.jit import compile_kernel\n"
    (tmp_path / "caller.py").write_text(
        f"{header}from callee import g\n@compile_kernel\ndef f(): return g()"
    )

    def run_kernel(constant, **environment):
        (tmp_path / "callee.py").write_text(
            f"{header}N = {constant}\n@compile_kernel\ndef g(): return N"
        )
        command = [sys.executable, "-B", "-c", "import caller; print(caller.f())"]
        return int(subprocess.check_output(command, cwd=tmp_path, env=os.environ | environment))

    assert run_kernel(1) == 1
    assert run_kernel(2) == 2
    # This locator finds no cache directory outside IPython.
    assert run_kernel(3, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == 3
