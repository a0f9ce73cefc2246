"""Upgrade the label database from version 1 to version 2."""

import json
from sqlite3 import Connection

# Origins of labels whose interval fgar selected. They imply no coverage of adjacent time.
_SELECTED_ORIGINS_SQL = "('example', 'random', 'suggested', 'search', 'sampled', 'accepted')"
_ORIGIN_SQL = "coalesce(notes ->> 'origin', '')"


def upgrade_database(database: Connection) -> None:
    """Keep only the last export's digest, and replace the setting `no_action` with markers."""
    database.execute("DELETE FROM exports WHERE rowid < (SELECT max(rowid) FROM exports)")
    query = "DELETE FROM settings WHERE name = 'no_action' RETURNING value"
    answers = [json.loads(value) for (value,) in database.execute(query).fetchall()]
    if answers not in ([], [None]) and _insert_markers(database, bool(answers[0])):
        database.execute("UPDATE exports SET revision = -1")


def _insert_markers(database: Connection, is_exhaustive: bool) -> int:
    """Give each unfinished recording with marked bouts a marker, and return their number.

    Once any recording was finished, the setting applied to the finished ones alone. A marker
    joins the change that added its recording's first label, so the undo history stays valid.
    """
    query = f"""SELECT description ->> 'video', description ->> 'observation', observation,
            class, {_ORIGIN_SQL}, {_ORIGIN_SQL} IN {_SELECTED_ORIGINS_SQL},
            coalesce(start, "end"), added_in
        FROM labels JOIN observations ON observation = observations.id
        WHERE removed_in IS NULL ORDER BY labels.id DESC"""
    finished, first_bouts = set(), {}
    for video, name, key, label, origin, is_selected, time, change in database.execute(query):
        if origin == "finished":
            finished.add((video, name))
        elif label and time is not None and not is_selected:
            first_bouts[video, name] = key, change
    notes = json.dumps({"origin": "finished" if is_exhaustive and not finished else "partial"})
    return database.executemany(
        "INSERT INTO labels (observation, class, notes, added_in) VALUES (?, '', ?, ?)",
        [
            (key, notes, change)
            for name, (key, change) in first_bouts.items()
            if name not in finished
        ],
    ).rowcount
