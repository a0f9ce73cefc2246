"""Keep a store's `labels.csv` up to date, and never overwrite a table that was edited."""

import threading
from contextlib import suppress
from sqlite3 import Connection

from fgar.core.errors import DataError, FgarError
from fgar.datasets.export import encode_csv
from fgar.datasets.store.history import LabelHistory
from fgar.datasets.store.label import REQUIRED_COLUMNS, build_table_rows
from fgar.datasets.text import read_bytes
from fgar.labelling.table import read_labels, require_within_videos
from fgar.labelling.table_import import TableImport
from fgar.runtime.atomic import create_backup, write_atomically
from fgar.storage.label_database import (
    EXPORT_NAME,
    get_last_export,
    hash_bytes,
    open_transaction,
    record_export,
)

MAX_IMMEDIATE_LABELS = 500
"""A larger table is written after `DEBOUNCE_SECONDS` without an edit, not after each edit."""
DEBOUNCE_SECONDS = 2.0
_EMPTY_TABLE = f"{','.join(REQUIRED_COLUMNS)}\r\n".encode()


class TableExporter:
    """Writes the CSV export of a label store, and imports or discards external edits to it."""

    def __init__(self, history: LabelHistory, lock: threading.RLock) -> None:
        self.path, self._history, self._lock = history.directory / EXPORT_NAME, history, lock
        self.error_message: str | None = None
        """The reason why the table is out of date, if it is."""
        self.edited_digest: str | None = None
        """The table's digest, while it holds edits that were neither imported nor discarded."""
        self._written_state = self._scheduled_state = object()
        self._timer = threading.Timer(DEBOUNCE_SECONDS, self.write)

    def schedule_write(self) -> None:
        """Write a small table immediately, and debounce the write of a large table."""
        if self._history.counts.total() <= MAX_IMMEDIATE_LABELS:
            self.write()
        elif (state := self._get_state()) not in (self._written_state, self._scheduled_state):
            self._timer.cancel()
            self._scheduled_state = state
            self._timer = threading.Timer(DEBOUNCE_SECONDS, self.write)
            self._timer.start()

    def write(self) -> None:
        """Write the table if it is stale. A failure is recorded in `error_message`, not raised."""
        history = self._history
        with self._lock:
            state, revision, labels = self._get_state(), history.revision, list(history)
        if state == self._written_state or not (revision or self.path.exists()):
            return
        # Encode outside the lock, so that encoding delays no edit.
        content = encode_csv(build_table_rows(labels, history.directory)) or _EMPTY_TABLE
        with self._lock:
            try:
                if self._get_state() == state:
                    self._replace_unless_edited(content, revision)
            except FgarError as error:
                self.error_message = (
                    f"{error} Your labels are safe in the database in the same directory."
                )

    def preview_import(self) -> TableImport:
        """Compare the table with the stored labels. Raise a `DataError` if a row is invalid."""
        history = self._history
        with self._lock:
            history.refresh()
            version, stored = (hash_bytes(read_bytes(self.path)), history.token), list(history)
            observations = [*history.index.observations, *history.observations.values()]
        preview = TableImport.from_labels(version, stored, read_labels(self.path, observations))
        require_within_videos(preview.to_change().added, self.path)
        return preview

    def apply_import(self, preview: TableImport) -> None:
        """Make the labels equal to the table's, as one change that can be undone."""
        digest, token = preview.version
        with self._lock:
            with open_transaction(self._history.directory, writable=True) as database:
                self._history.load_changes(database)
                if self._history.token != token:
                    raise DataError("The labels changed after this preview. Check it again.")
                self._release_table(database, digest)
                self._history.record_change(database, preview.to_change())
            self._rewrite_table()

    def discard_edits(self, digest: str) -> None:
        """Replace the table that has this `digest` with a new export."""
        with self._lock:
            with open_transaction(self._history.directory, writable=True) as database:
                self._release_table(database, digest)
            self._rewrite_table()

    def _release_table(self, database: Connection, digest: str) -> None:
        """Back up the edited table, and record it as a stale export that may be overwritten."""
        if hash_bytes(read_bytes(self.path)) != digest:
            raise DataError(f"{self.path} changed after this preview. Check it again.")
        create_backup(self.path)
        record_export(database, digest, revision=None)

    def _rewrite_table(self) -> None:
        self._history.refresh()
        self.edited_digest, self._written_state = None, object()
        self.write()

    def _get_state(self) -> object:
        """Return a value that changes whenever the labels or the table file change."""
        with suppress(OSError):
            status = self.path.stat()
            return self._history.token, status.st_ctime_ns, status.st_mtime_ns, status.st_size
        return self._history.token

    def _replace_unless_edited(self, content: bytes, revision: int) -> None:
        # The write lock keeps another process from seeing the table without its digest.
        with open_transaction(self._history.directory, writable=True) as database:
            state = self._get_state()
            digest = hash_bytes(read_bytes(self.path)) if self.path.exists() else None
            last_export, new_export = get_last_export(database), (hash_bytes(content), revision)
            is_edited = digest not in (None, last_export[0], new_export[0])
            if not is_edited and digest != new_export[0]:
                with write_atomically(self.path, can_wait=False) as temporary_path:
                    temporary_path.write_bytes(content)
            if not is_edited and last_export != new_export:
                record_export(database, *new_export)
        if digest and is_edited:
            self._written_state = state
            self._report_edit(digest)
        else:
            self.error_message = self.edited_digest = None
            self._written_state = self._get_state()

    def _report_edit(self, digest: str) -> None:
        is_new, self.edited_digest = digest != self.edited_digest, digest
        self.error_message = (
            f"{EXPORT_NAME} has been changed outside fgar. Import it or discard its changes."
        )
        # A table that was re-saved with the same labels is overwritten without a prompt. The
        # comparison ignores observation columns, so it is conclusive only for plain observations.
        are_plain = all(observation.is_plain for observation in self._history.labels)
        with suppress(DataError):
            if is_new and are_plain and self.preview_import().is_empty:
                self.discard_edits(digest)
