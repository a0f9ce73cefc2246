"""The SQLite file that holds a collection's observations, classes, labels and their history."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import Enum, StrEnum, auto
from functools import partial
from pathlib import Path
from typing import Any

from fgar.core.errors import FgarError, FormatError
from fgar.storage.upgrades import label_database_2

DATABASE_NAME, VERSION = "labels.sqlite", 2
EXPORT_NAME = "labels.csv"
"""The file name of the database's CSV export, in the same directory."""
LOCK_TIMEOUT_SECONDS = 30

# Rows of `labels` are never deleted: `removed_in` records the change that removed them.
_SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE observations (id INTEGER PRIMARY KEY, description TEXT NOT NULL);
CREATE INDEX by_description ON observations (description);
CREATE TABLE videos (path TEXT PRIMARY KEY, fingerprint TEXT);
CREATE TABLE changes (
    number INTEGER PRIMARY KEY, kind TEXT NOT NULL, title TEXT NOT NULL, classes TEXT NOT NULL,
    token TEXT NOT NULL DEFAULT (hex(randomblob(8))));
CREATE TABLE labels (
    id INTEGER PRIMARY KEY, observation INTEGER NOT NULL REFERENCES observations,
    class TEXT NOT NULL, "group" TEXT, start REAL, "end" REAL, split TEXT, notes TEXT NOT NULL,
    added_in INTEGER NOT NULL REFERENCES changes, removed_in INTEGER REFERENCES changes);
CREATE INDEX by_addition ON labels (added_in);
CREATE INDEX by_removal ON labels (removed_in);
CREATE TABLE exports (digest TEXT PRIMARY KEY, revision INTEGER NOT NULL)
"""
RENEW_TOKENS_SQL = "UPDATE changes SET token = hex(randomblob(8))"
"""Invalidates the labels that any process has cached, so that each reloads them."""


class DatabaseSetting(StrEnum):
    """A key of the `settings` table."""

    VIDEOS = "videos"
    EARLIER_VIDEOS = "earlier_videos"
    DIRECTORY = "directory"
    """The name of the directory in which the database was last written, for detecting a copy."""
    PRESET = "preset"


class ExportState(Enum):
    """Whether the CSV export is up to date, missing or outdated, or modified outside fgar."""

    CURRENT = auto()
    STALE = auto()
    EDITED = auto()


@contextmanager
def open_transaction(directory: Path, writable: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection in a transaction, which is durable once the block has ended.

    Unless `writable`, the file is never modified: a missing database reads as empty, and an older
    version is upgraded in memory. The file is open only during the block and has no write-ahead
    log, so file synchronisation services can copy it safely.

    Raises:
        FormatError: If the database has a newer version.
        FgarError: If the database cannot be read or written.
    """
    path = directory / DATABASE_NAME
    try:
        if writable:
            directory.mkdir(parents=True, exist_ok=True)
        with closing(_open_connection(path, writable)) as database, database:
            database.execute("BEGIN IMMEDIATE" if writable else "BEGIN")
            if (version := _get_version(database)) > VERSION:
                raise FormatError(
                    f"{path} is from a newer fgar: it has version {version}, and this fgar reads "
                    f"up to {VERSION}. Upgrade fgar to open it."
                )
            if version == 0:
                for statement in _SCHEMA.split(";"):
                    database.execute(statement)
            elif version == 1:
                label_database_2.upgrade_database(database)
            if version < VERSION:
                database.execute(f"PRAGMA user_version = {VERSION}")
            yield database
    except (sqlite3.Error, OSError) as error:
        summary = (
            f"The change was not saved. {path} cannot be written"
            if writable
            else f"{path} cannot be read"
        )
        raise FgarError(f"{summary}: {error}.") from error


def _open_connection(path: Path, writable: bool) -> sqlite3.Connection:
    """Open `path`. A reader of a missing or outdated file gets an in-memory database instead."""
    uses_file = writable or (path.exists() and path.stat().st_size)
    connect = partial(sqlite3.connect, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
    database = connect(path if uses_file else ":memory:")
    if uses_file and not writable and _get_version(database) < VERSION:
        with closing(database) as file_database:
            file_database.backup(database := connect(":memory:"))
    # A commit deletes the journal. EXTRA syncs that deletion, and macOS needs fullfsync.
    for pragma in ("synchronous = EXTRA", "fullfsync = ON", "foreign_keys = ON"):
        database.execute(f"PRAGMA {pragma}")
    return database


def _get_version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def read_setting(directory: Path, name: DatabaseSetting) -> Any:
    """Return the stored value of a setting, or None if it is unset."""
    with open_transaction(directory) as database:
        row = database.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return row and json.loads(row[0])


def write_setting(database: sqlite3.Connection, name: DatabaseSetting, value: object) -> None:
    database.execute("REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])


def read_revision(directory: Path) -> int:
    """Return the sequence number of the latest change, or 0 if there is none."""
    with open_transaction(directory) as database:
        return int(database.execute("SELECT max(number) FROM changes").fetchone()[0] or 0)


def hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def get_last_export(database: sqlite3.Connection) -> tuple[str | None, int]:
    """Return the digest of the table that fgar last wrote, and the revision that it holds."""
    return database.execute("SELECT digest, revision FROM exports").fetchone() or (None, -1)


def record_export(database: sqlite3.Connection, digest: str, revision: int | None) -> None:
    """Store the digest and revision of an export, replacing those of earlier exports.

    Deleting a table's newest row reproduces an earlier export, and must still count as an edit.
    """
    database.execute("DELETE FROM exports")
    database.execute("INSERT INTO exports VALUES (?, coalesce(?, -1))", [digest, revision])


def get_export_state(directory: Path) -> ExportState:
    with open_transaction(directory) as database:
        digest, revision = get_last_export(database)
        if not (directory / EXPORT_NAME).exists():
            return ExportState.STALE
        if hash_bytes((directory / EXPORT_NAME).read_bytes()) != digest:
            return ExportState.EDITED
    return ExportState.CURRENT if revision == read_revision(directory) else ExportState.STALE
