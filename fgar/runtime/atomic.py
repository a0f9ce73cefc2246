"""Atomic writes: data goes to a temporary path, which is then renamed over the target.

A reader sees either the old content or the complete new content. Temporary paths are named
`.draft-<random><pid in hex><suffix>`.
"""

import itertools
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from fgar.core.errors import FgarError

MAX_TEMPORARY_AGE_SECONDS = 24 * 3600
"""The age after which a temporary path without a running owner is removed."""
LOCK_TIMEOUT_SECONDS = 10.0 if os.name == "nt" else 0.0
"""How long to wait for a file that a reader, a virus scanner or OneDrive has locked."""


@contextmanager
def write_atomically(
    path: Path, is_disposable: bool = False, can_wait: bool = True
) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and rename it to `path` on success.

    Args:
        path: The target. Its parent directories are created.
        is_disposable: Whether the content can be recomputed. Otherwise it is synced to disk before
            the rename, and is saved under another name if `path` is locked.
        can_wait: Whether to retry while `path` is locked. If False, a lock fails immediately.

    Raises:
        FgarError: If the content cannot be written, or `path` cannot be replaced.
    """
    temporary_path = _create_temporary_name(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        for entry in () if is_disposable else (*temporary_path.rglob("*"), temporary_path):
            _sync_to_disk(entry)
        try:
            retry_on_permission_error(lambda: temporary_path.replace(path), can_wait)
        except PermissionError:
            if is_disposable or not can_wait:
                raise
            raise FgarError(
                f"{path} cannot be replaced, possibly because another program has it open. The "
                f"output was saved as {_copy_to_unused_name(temporary_path, path)}."
            ) from None
        if not is_disposable:
            _sync_to_disk(path.parent)
            remove_stale_temporary_paths(path.parent)
    except OSError as error:
        raise FgarError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        _remove_path(temporary_path)


@contextmanager
def allocate_scratch_directory(parent_directory: Path) -> Iterator[Path]:
    """Yield an unused path for a scratch directory, and remove that directory on exit.

    If the process is killed, `remove_stale_temporary_paths` removes the directory later.
    """
    try:
        yield (scratch_directory := _create_temporary_name(parent_directory / "scratch"))
    finally:
        _remove_path(scratch_directory)


def retry_on_permission_error[T](operation: Callable[[], T], can_wait: bool = True) -> T:
    """Return `operation()`, retrying on `PermissionError` for `LOCK_TIMEOUT_SECONDS` if `can_wait`.

    Windows cannot open or rename a file while another program has it open.
    """
    deadline = time.monotonic() + (LOCK_TIMEOUT_SECONDS if can_wait else 0)
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return operation()
        time.sleep(0.05)
    return operation()


def remove_stale_temporary_paths(directory: Path) -> None:
    """Remove the temporary paths that killed processes left in `directory`.

    A process on another machine cannot be checked, so paths modified within the last day are kept.
    """
    for path in directory.glob(".draft-*"):
        with suppress(OSError):
            match = re.fullmatch(r"\.draft-[0-9a-f]{1,12}([0-9a-f]{,7})(\..*)?", path.name)
            modified_time = max(entry.stat().st_mtime for entry in (path, *path.rglob("*")))
            if (
                match
                and time.time() - modified_time > MAX_TEMPORARY_AGE_SECONDS
                and not _is_running(match[1])
            ):
                _remove_path(path)


def require_writable(path: Path) -> None:
    """Raise `FgarError` if the file `path` cannot be written, so that long work fails early."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # On Windows, `tempfile` would keep trying new names in a directory that denies writes.
        (probe_path := _create_temporary_name(path)).touch(exist_ok=False)
        probe_path.unlink()
        if path.is_dir():
            raise FgarError(f"{path} is a directory. Give the path of a file.")
        with suppress(FileNotFoundError):
            path.open("r+b").close()
    except OSError as error:
        cause = (
            "its parent path is a file" if isinstance(error, FileExistsError) else error.strerror
        )
        message = f"{path} cannot be written: {cause}."
        if os.path.isfile(path):  # noqa: PTH113
            message += " If it is open in Excel or another program, close it."
        raise FgarError(message) from error


def create_backup(path: Path) -> Path:
    """Copy `path` to the first unused `<name>.<n>.bak`, and return the path of that backup."""
    candidates = (path.with_name(f"{path.name}.{index}.bak") for index in itertools.count(1))
    backup_path = next(candidate for candidate in candidates if not candidate.exists())
    with write_atomically(backup_path) as temporary_path:
        shutil.copy2(path, temporary_path)
    return backup_path


def write_with_backup(path: Path, content: bytes) -> Path | None:
    """Write `content` atomically. Return the backup of any different file that it replaced."""
    backup_path = create_backup(path) if path.is_file() and path.read_bytes() != content else None
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
    return backup_path


def _create_temporary_name(path: Path) -> Path:
    """Return a hidden, unused path with the parent directory and suffix of `path`."""
    return path.parent / f".draft-{secrets.token_hex(6)}{os.getpid():x}{path.suffix}"


def _copy_to_unused_name(source: Path, target: Path) -> Path:
    """Copy `source` to a numbered sibling of `target`. A rename would fail if `source` is open."""
    candidates = (target.with_stem(f"{target.stem}-{index}") for index in itertools.count(2))
    copy_path = next(candidate for candidate in candidates if not candidate.exists())
    (shutil.copytree if source.is_dir() else shutil.copy2)(source, copy_path)
    return copy_path


def _sync_to_disk(path: Path) -> None:
    # Windows and some network drives cannot fsync a directory.
    with suppress(OSError) if path.is_dir() else nullcontext():
        flags = os.O_RDWR if os.name == "nt" else os.O_RDONLY
        file_descriptor = retry_on_permission_error(
            lambda: os.open(path, flags), can_wait=not path.is_dir()
        )
        try:
            os.fsync(file_descriptor)
        finally:
            os.close(file_descriptor)


def _remove_path(path: Path) -> None:
    """Remove a file or directory tree, ignoring errors."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _is_running(hex_pid: str) -> bool:
    import psutil  # Needed only if a stale temporary path exists.

    return bool(hex_pid) and psutil.pid_exists(int(hex_pid, 16))
