"""Timestamped names for the entries of a directory, such as runs and jobs."""

import re
import secrets
from datetime import datetime
from pathlib import Path


def create_timestamped_name(title: str) -> str:
    """Return `<date>-<time>-<slug of title>-<random>`, a file name that sorts by creation time."""
    slug = re.sub(r"\W+", "-", title).strip("-")[:40]
    return f"{datetime.now():%Y%m%d-%H%M%S}-{slug}-{secrets.token_hex(2)}"


def list_newest_first(directory: Path) -> list[Path]:
    """Return the timestamped entries of `directory`, newest first, without temporary paths."""
    return sorted(directory.glob("[!.]*"), reverse=True)


def get_timestamp() -> str:
    """Return the current local time in ISO 8601, with its UTC offset."""
    return datetime.now().astimezone().isoformat(timespec="seconds")
