import os
import re
import time

import pytest

from fgar.core.errors import FgarError
from fgar.runtime import atomic


def write_directory(directory):
    with atomic.write_atomically(directory) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "results").write_text("content")


def test_write_syncs_content_before_the_rename_and_the_parent_after_it(tmp_path, monkeypatch):
    target, was_renamed_by_inode = tmp_path / "run", {}

    def record_sync(file_descriptor):
        was_renamed_by_inode.setdefault(os.fstat(file_descriptor).st_ino, target.exists())

    monkeypatch.setattr(os, "fsync", record_sync)
    write_directory(target)
    inodes = [path.stat().st_ino for path in (target / "results", target, tmp_path)]
    assert [was_renamed_by_inode[inode] for inode in inodes] == [False, False, True]


def test_write_removes_only_stale_temporary_paths(tmp_path):
    stale_time = time.time() - 2 * atomic.MAX_TEMPORARY_AGE_SECONDS
    stale, recent, unrelated = ".draft-0123456789ab.csv", ".draft-ba9876543210", ".draft-notes"
    in_use = f".draft-0123456789ab{os.getpid():x}"
    for name in stale, recent, unrelated, in_use:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, None if name == recent else (stale_time, stale_time))
    with atomic.write_atomically(tmp_path / "new") as temporary_path:
        temporary_path.touch()
    assert {path.name for path in tmp_path.iterdir()} == {recent, unrelated, in_use, "new"}


def test_write_retries_the_rename_while_the_target_is_locked(simulate_file_lock, tmp_path):
    simulate_file_lock("replace", failure_count=3)
    write_directory(tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_write_saves_under_another_name_after_the_lock_timeout(simulate_file_lock, tmp_path):
    simulate_file_lock("replace", failure_count=1000)
    with pytest.raises(FgarError, match=re.escape(str(tmp_path / "run-2"))):
        write_directory(tmp_path / "run")
    assert (tmp_path / "run-2/results").read_text() == "content"


def test_require_writable_rejects_a_locked_file(simulate_file_lock, tmp_path):
    (tmp_path / "out.csv").touch()
    simulate_file_lock("open", failure_count=1)
    with pytest.raises(FgarError, match=r"out\.csv.*Excel"):
        atomic.require_writable(tmp_path / "out.csv")
    assert len(list(tmp_path.iterdir())) == 1
