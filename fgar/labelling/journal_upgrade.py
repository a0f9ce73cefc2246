"""Import the label journal of release 0.2.0 into the database. The journal is not modified."""

import json
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from fgar.core.errors import FormatError
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.store.history import ChangeType, LabelHistory
from fgar.datasets.store.label import SEGMENT_COLUMNS, Change, Label
from fgar.datasets.text import read_bytes, read_prefix
from fgar.datasets.video_finder import normalise_path
from fgar.storage.label_database import DatabaseSetting, read_setting

JOURNAL_NAME, VERSION = "journal.jsonl", 1


def read_video_source(directory: Path) -> str | None:
    """Return the path of the labelled videos relative to `directory`, or None without a journal."""
    path = directory / JOURNAL_NAME
    if not path.is_file() or not (text := read_prefix(path)):
        return None
    if (header := _parse_entry(text.partition("\n")[0])).get("version") != VERSION:
        raise FormatError(
            f"{path} is damaged, or from a newer fgar: expected version "
            f"{VERSION}, found {header.get('version')}."
        )
    return str(header["videos"])


def is_upgrade_pending(directory: Path) -> bool:
    """Return whether `directory` has a journal that has not been imported."""
    return (directory / JOURNAL_NAME).exists() and not read_setting(
        directory, DatabaseSetting.VIDEOS
    )


def import_journal(directory: Path, database: Connection) -> None:
    """Replay the journal into `database`, so that each change can still be undone.

    Pending edits in the CSV table are not applied here; they are offered for import afterwards.
    """
    if database.execute("SELECT * FROM changes").fetchone() or not read_video_source(directory):
        return
    history = LabelHistory(directory)
    for entry in map(_parse_entry, read_bytes(directory / JOURNAL_NAME).splitlines()):
        if entry.get("undoes"):
            history.reverse_change(database, ChangeType.UNDO)
        elif "title" in entry:
            added, removed = (_parse_labels(entry[key], directory) for key in ("added", "removed"))
            classes = history.classes if entry["classes"] is None else entry["classes"]
            history.record_change(database, Change(entry["title"], added, removed, classes))
        history.load_changes(database)


def _parse_labels(rows: list[dict[str, Any]], directory: Path) -> list[Label]:
    labels = []
    for row in rows:
        notes = dict(row)
        video = normalise_path(directory / notes.pop("video"))
        observation = Observation((video,), true_rate=notes.pop("true_rate", None))
        cells = [notes.pop(name, None) for name in SEGMENT_COLUMNS]
        labels.append(Label.from_segment(Segment(observation, *cells), notes))
    return labels


def _parse_entry(line: str | bytes) -> dict[str, Any]:
    """Parse a JSON line. A line truncated by a power failure gives an empty dict."""
    try:
        return dict(json.loads(line))
    except ValueError, TypeError:
        return {}
