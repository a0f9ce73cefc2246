"""The label store: a database of one collection's labels, with undo and a CSV export."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import Self

from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.dataset import apply_true_rate
from fgar.datasets.export import format_portable_path
from fgar.datasets.store.history import ChangeType, LabelHistory
from fgar.datasets.store.label import Change, Label
from fgar.datasets.store.migration import LabelMigration
from fgar.labelling import journal_upgrade
from fgar.labelling.export import TableExporter
from fgar.labelling.store_directories import resolve_store_directory
from fgar.storage.label_database import (
    DatabaseSetting,
    open_transaction,
    read_revision,
    write_setting,
)
from fgar.storage.workspace import Workspace

MAX_SAMPLE_LABELS = 50  # per observation, in `sample_segments`


class LabelStore:
    """The labels of one collection of video, in a database with a CSV export."""

    def __init__(self, directory: Path, source: Path, current: Iterable[Observation] = ()) -> None:
        """Open the store. Labels are assigned to the `current` observations.

        A corrected crop or metadata value in `current` therefore applies to the stored labels.
        """
        self.directory, self.source = directory, source
        self.lock = threading.RLock()
        """Hold this from reading the labels until the change derived from them is applied."""
        self._history = LabelHistory(directory, current)
        self.exporter = TableExporter(self._history, self.lock)
        self.export_path = self.exporter.path
        if journal_upgrade.is_upgrade_pending(directory):
            with self._open_write_transaction() as database:
                journal_upgrade.import_journal(directory, database)
        self.refresh()

    @classmethod
    def from_source(
        cls, source: Path, workspace: Workspace, current: Iterable[Observation] = ()
    ) -> Self:
        """Open the store of `source` in `workspace`. Nothing is written before the first change."""
        current = list(current)
        return cls(resolve_store_directory(source, workspace, current), source, current)

    @property
    def labels(self) -> list[Label]:
        with self.lock:
            return [label for label in self._history if label.name]

    @property
    def rows(self) -> list[Label]:
        """The labels and the markers."""
        with self.lock:
            return list(self._history)

    @property
    def observations(self) -> list[Observation]:
        """The observations that have labels."""
        with self.lock:
            return [observation for observation, labels in self._history.labels.items() if labels]

    @property
    def sample_segments(self) -> list[Segment]:
        """The first labels of each observation, enough to distinguish clips from recordings."""
        with self.lock:
            samples = (
                islice(labels, MAX_SAMPLE_LABELS) for labels in self._history.labels.values()
            )
            return [label.segment for labels in samples for label in labels if label.name]

    def get_rows(self, observation: Observation) -> list[Label]:
        with self.lock:
            return list(self._history.labels.get(observation, ()))

    @property
    def counts(self) -> Mapping[str, int]:
        with self.lock:
            return {name: count for name, count in self._history.counts.items() if name and count}

    @property
    def classes(self) -> list[str]:
        return self._history.classes

    @property
    def revision(self) -> int:
        return self._history.revision

    @property
    def token(self) -> str:
        """An identifier of the state. Unlike `revision`, it never recurs after a restore."""
        return self._history.token

    @property
    def export_error(self) -> str | None:
        return self.exporter.error_message

    def write_setting(self, name: DatabaseSetting, value: object) -> None:
        with self._open_write_transaction() as database:
            write_setting(database, name, value)

    def apply_change(self, change: Change) -> None:
        """Apply `change`. It is durable when this method returns."""
        if change.added or change.removed or change.classes is not None:
            with self._open_write_transaction() as database:
                self._history.record_change(database, change)

    def undo(self) -> Change | None:
        """Revert the latest change that is still in effect, and return it."""
        with self._open_write_transaction() as database:
            return self._history.reverse_change(database, ChangeType.UNDO)

    def redo(self) -> Change | None:
        with self._open_write_transaction() as database:
            return self._history.reverse_change(database, ChangeType.REDO)

    def refresh(self) -> None:
        """Load the changes of other processes, and schedule an update of the export."""
        with self.lock:
            self._history.refresh()
            self.exporter.schedule_write()

    @contextmanager
    def _open_write_transaction(self) -> Iterator[Connection]:
        with self.lock:
            with open_transaction(self.directory, writable=True) as database:
                source = json.dumps(format_portable_path(self.source, self.directory))
                query = "INSERT OR IGNORE INTO settings VALUES (?, ?)"
                database.execute(query, [DatabaseSetting.VIDEOS, source])
                write_setting(database, DatabaseSetting.DIRECTORY, self.directory.name)
                yield database
            self.refresh()


@contextmanager
def migrate_labels(source: Path, workspace: Workspace, migration: LabelMigration) -> Iterator[None]:
    """Migrate the labels of `source`. The migration commits only if the block succeeds."""
    old_observations = list(migration.successors)
    true_rate = read_last_true_rate(source, workspace, old_observations)
    if not read_revision(directory := resolve_store_directory(source, workspace, old_observations)):
        yield
        return
    # A video without a frame rate in its header was labelled at `true_rate`.
    migration = migration.map_observations(
        lambda observation: apply_true_rate([Segment(observation)], None, true_rate)[0].observation
    )
    with open_transaction(directory, writable=True) as database:
        LabelHistory(directory, migration.successors).migrate_labels(database, migration)
        yield
    LabelStore(directory, source, migration.new.observations).exporter.write()


def read_last_true_rate(
    source: Path, workspace: Workspace, current: list[Observation]
) -> float | None:
    """Return the `true_rate` with which `source` was last labelled, or None if it had none."""
    directory = resolve_store_directory(source, workspace, current)
    if journal_upgrade.is_upgrade_pending(directory):
        LabelStore(directory, source, current)
    query = """SELECT description FROM observations JOIN labels ON observation = observations.id
        GROUP BY observation ORDER BY max(labels.id) DESC"""
    with open_transaction(directory) as database:
        rates = (json.loads(text).get("true_rate") for (text,) in database.execute(query))
        return next(filter(None, rates), None)
