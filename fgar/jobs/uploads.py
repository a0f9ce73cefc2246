"""Store files in the workspace for a job to read, together with their original names."""

import hashlib
import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from fgar.runtime.atomic import write_atomically
from fgar.storage.workspace import Workspace

_ORIGINAL_NAME_FILE = ".name"


def store_upload(name: str, content: bytes, workspace: Workspace) -> Path:
    """Store `content` in a content-addressed directory of `workspace`, and return its path."""
    digest = hashlib.sha256(content + name.encode()).hexdigest()[:16]
    path = workspace.uploads / digest / sanitise_name(name)
    if not path.exists():
        for file, data in (path.with_name(_ORIGINAL_NAME_FILE), name.encode()), (path, content):
            with write_atomically(file) as temporary_path:
                temporary_path.write_bytes(data)
    return path


def store_uploads(files: Iterable[tuple[str, bytes]], workspace: Workspace) -> list[Path]:
    """Store each distinct (name, content) pair, numbering repeated names as in "a (2).mp4"."""
    unique_files = dict.fromkeys(files)
    used_names, paths = {name for name, _ in unique_files}, dict[str, Path]()
    for name, content in unique_files:
        stem, suffix = os.path.splitext(name)  # noqa: PTH122
        candidates = (f"{stem} ({index}){suffix}" for index in count(2))
        new_name = (
            next(candidate for candidate in candidates if candidate not in used_names)
            if name in paths
            else name
        )
        used_names.add(new_name)
        paths[new_name] = store_upload(new_name, content, workspace)
    return list(paths.values())


def get_original_path(path: Path, workspace: Workspace) -> Path:
    """Return an upload's original name, or `path` if it is not an upload."""
    if path.parent.parent != workspace.uploads:
        return path
    name_file = path.with_name(_ORIGINAL_NAME_FILE)
    return Path(name_file.read_text("utf-8") if name_file.exists() else path.name)


def sanitise_name(name: str) -> str:
    """Replace unsafe characters in a file name, keep its last 60, and strip leading dots."""
    return re.sub(r"[^\w .()\[\]-]", "_", name)[-60:].lstrip(".")
