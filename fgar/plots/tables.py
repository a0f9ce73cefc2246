"""Shorten table rows of observations for display."""

from collections.abc import Iterable
from typing import Any

from fgar.core.naming import build_display_names
from fgar.core.observation import Observation

Row = dict[str, Any]


def replace_video(row: Row, video: str) -> Row:
    """Return `row` with another `video`, also in the name of an unnamed observation."""
    return row | {"video": video, "observation": row["observation"].replace(row["video"], video)}


def shorten_rows(rows: Iterable[Row]) -> list[Row]:
    """Return `rows` with short paths, and without redundant `observation` or `subject` columns."""
    rows = list(rows)
    videos = {row["video"]: Observation.from_video(row["video"]) for row in rows}
    names = build_display_names(videos.values())
    rows = [replace_video(row, names[videos[row["video"]]]) for row in rows]
    is_redundant = {
        "observation": all(row["observation"] == row["video"] for row in rows),
        "subject": not any(row["subject"] for row in rows),
    }
    return [
        {name: cell for name, cell in row.items() if not is_redundant.get(name)} for row in rows
    ]
