"""Display names and deletion for runs (directories) and studies (files)."""

import shutil
from contextlib import suppress
from pathlib import Path

from fgar.core.errors import FgarError
from fgar.runtime.atomic import write_atomically


def read_display_name(path: Path) -> str:
    """Return the display name that the user set for a run or study, or "" if there is none."""
    with suppress(OSError):
        return _get_name_path(path).read_text("utf-8", "replace").strip()
    return ""


def write_display_name(path: Path, name: str) -> None:
    """Store a display name. `path` is not renamed, so links and commands remain valid."""
    with write_atomically(_get_name_path(path)) as temporary_path:
        temporary_path.write_text(name.strip(), "utf-8")


def delete_run_or_study(path: Path) -> None:
    """Delete a run or study with its display name. Raise `FgarError` if that fails."""
    try:
        _get_name_path(path).unlink(missing_ok=True)
        if path.is_dir():
            # Rename to a hidden name first, so that no page lists a partly deleted run.
            shutil.rmtree(path.rename(path.with_name(f".deleted-{path.name}")))
        else:
            path.unlink()
    except OSError as error:
        raise FgarError(f"{path} cannot be deleted: {error.strerror}.") from error


def _get_name_path(path: Path) -> Path:
    return path / "name.txt" if path.is_dir() else path.with_name(f"{path.name}.name.txt")
