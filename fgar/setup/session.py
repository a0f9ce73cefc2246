"""The Set up state of one directory: its saved table, and a draft that persists until saved."""

import json
import os
import threading
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from fgar.core.errors import DataError, FgarError
from fgar.core.formatting import format_count
from fgar.datasets.checks import find_video_errors
from fgar.datasets.export import format_portable_path
from fgar.datasets.loading import load_dataset
from fgar.datasets.observations import (
    find_observation_table,
    is_observation_table,
    read_observation_cells,
)
from fgar.datasets.store.migration import LabelMigration
from fgar.labelling.store import migrate_labels
from fgar.labelling.store_directories import derive_source_name, list_store_sources
from fgar.runtime.atomic import create_backup, require_writable, write_atomically
from fgar.setup.draft import Draft, DraftEntry
from fgar.storage.label_database import hash_bytes
from fgar.storage.workspace import Workspace
from fgar.video.files import find_videos, is_video

TABLE_NAME = "observations.csv"
MAX_UNDO_STEPS = 100


class SetupSession:
    def __init__(self, source: Path, workspace: Workspace) -> None:
        """`source` is a directory of videos, or a table of observations."""
        self.source, self._workspace = source, workspace
        self.directory = source if source.is_dir() else source.parent
        self.lock = threading.RLock()
        """Held from reading the draft until the resulting change is applied."""
        self._draft_path = get_draft_path(source, workspace)
        self._undo_stack, self._redo_stack = deque[Draft](maxlen=MAX_UNDO_STEPS), list[Draft]()
        self._load_table()
        self.draft, self._base_digest = self._saved, self._digest
        if self._draft_path.exists():
            self._restore_draft()

    @property
    def table(self) -> Path:
        """The path to save to: beside the videos if that is writable, else in the workspace."""
        fallback = get_fallback_table_path(self.source, self._workspace)
        if fallback.exists() or not os.access(self.directory, os.W_OK):
            return fallback
        return self.source / TABLE_NAME if self.source.is_dir() else self.source.with_suffix(".csv")

    @property
    def is_saved(self) -> bool:
        return self.draft == self._saved

    @property
    def is_stale(self) -> bool:
        """Whether the table was changed externally after the draft was started."""
        return not self.is_saved and self._base_digest != self._digest

    def refresh(self) -> None:
        """Add new videos, and reload the table unless there are unsaved changes."""
        with self.lock:
            was_saved, digest = self.is_saved, self._digest
            self._load_table()
            if was_saved:
                self.draft, self._base_digest = self._saved, self._digest
            else:
                self.draft = self.draft.with_videos(self._videos)
            if digest != self._digest:
                self._undo_stack.clear()
                self._redo_stack.clear()

    def apply_draft(self, draft: Draft) -> None:
        """Make `draft` current, and write it to disk before returning."""
        previous = self.draft
        if (draft := draft.with_videos(self._videos)) != previous:
            self._store_draft(draft)
            self._undo_stack.append(previous)
            self._redo_stack.clear()

    def undo(self) -> None:
        if self._undo_stack:
            self._redo_stack.append(self.draft)
            self._store_draft(self._undo_stack.pop())

    def redo(self) -> None:
        if self._redo_stack:
            self._undo_stack.append(self.draft)
            self._store_draft(self._redo_stack.pop())

    def discard(self) -> None:
        self.apply_draft(self._saved)

    def save(self) -> list[str]:
        """Write the table and migrate the labels atomically, and return messages for the user."""
        self.refresh()
        draft, table, messages = self.draft, self.table, []
        self._validate_draft()
        # A video that the table omitted stays omitted until its entry is edited.
        entries = [entry for entry in draft.entries if entry not in self._unlisted]
        content = replace(draft, entries=entries or draft.entries).to_csv(table.parent)
        if self._origin and self._origin != table:
            messages.append(f"It is read in place of {self._origin}.")
        with ExitStack() as stack:
            for source in self._find_label_sources():
                stack.enter_context(
                    migrate_labels(source, self._workspace, self._build_migration())
                )
            if table.exists() and table.read_bytes() != content:
                messages.append(f"The earlier table is kept as {create_backup(table).name}.")
            with write_atomically(table) as file:
                file.write_bytes(content)
        self.refresh()
        self._store_draft(self._saved)
        return [*messages, *self._check_label_file()]

    def _validate_draft(self) -> None:
        """Raise a `DataError` if an entry is invalid or the table cannot be written."""
        draft, saved = self.draft, self._saved.observations
        errors = [f"{draft.get_entry(key).title}: {error}" for key, error in draft.errors.items()]
        changed = (
            observation
            for key, observation in draft.observations.items()
            if observation != saved.get(key)
        )
        if errors := errors or [error.message for error in find_video_errors(changed)]:
            total = (
                [f"There are {format_count(len(errors), 'error')} in all."] if errors[3:] else []
            )
            raise DataError(" ".join([*errors[:3], *total]))
        require_writable(self.table)
        if self.table.exists() and self.table != self._origin:
            raise DataError(f"{self.table} already exists, and is a different table. Rename it.")

    def _find_label_sources(self) -> set[Path]:
        """Return the paths under which the Label page may have opened these observations."""
        sibling_paths = [
            path
            for path in list_store_sources(self._workspace).values()
            if path.parent == self.directory
        ]
        label_files = (
            path for path in sibling_paths if not (is_video(path) or is_observation_table(path))
        )
        is_default_table = self.table == self.directory / TABLE_NAME
        return {
            self.source,
            self._origin or self.source,
            *(label_files if is_default_table else ()),
        }

    def _build_migration(self) -> LabelMigration:
        old, new = self._saved.observations, self.draft.observations
        selected_targets = {
            name: new[key] for name, key in self.draft.label_targets.items() if key in new
        }
        return LabelMigration(
            {old[key]: new.get(key) for key in old}, list(new.values()), selected_targets
        )

    def _check_label_file(self) -> list[str]:
        """Return the first mismatch of the user's labels.csv with the table. It is never edited."""
        with suppress(FgarError):
            if (labels := self.directory / "labels.csv").exists():
                diagnostics = load_dataset(labels, observations=self.table).problems
                errors = [diagnostic.message for diagnostic in diagnostics if diagnostic.is_error]
                return [f"{labels.name} does not fit it: {error}" for error in errors[:1]]
        return []

    def _load_table(self) -> None:
        """Load the saved table. Entry keys are observation ids, and so stable across loads."""
        is_directory = self.source.is_dir()
        fallback = get_fallback_table_path(self.source, self._workspace)
        default_table = find_observation_table(self.source) if is_directory else self.source
        self._origin = next(filter(is_observation_table, (fallback, self.table)), default_table)
        self._digest = self._origin and hash_bytes(self._origin.read_bytes())
        videos = find_videos(self.directory) if is_directory else []
        self._videos = [format_portable_path(video, self.directory) for video in videos]
        stored = (
            Draft.from_table(read_observation_cells(self._origin), self.directory)
            if self._origin
            else None
        )
        draft = (stored or Draft(self.directory)).with_videos(self._videos)
        names = {key: observation.id for key, observation in draft.observations.items()}
        entries = [replace(entry, key=names.get(entry.key, entry.key)) for entry in draft.entries]
        self._saved = replace(draft, entries=entries)
        self._unlisted = entries[len(stored.entries) :] if stored and self.table != fallback else []

    def _store_draft(self, draft: Draft) -> None:
        if draft == self._saved:
            self._draft_path.unlink(missing_ok=True)
            draft, self._base_digest = self._saved, self._digest
        else:
            entries = {entry.key: entry.cells for entry in draft.entries}
            with write_atomically(self._draft_path) as file:
                file.write_text(
                    json.dumps([self._base_digest, entries, draft.headings, draft.label_targets])
                )
        self.draft = draft

    def _restore_draft(self) -> None:
        try:
            self._base_digest, rows, headings, label_targets = json.loads(
                self._draft_path.read_bytes()
            )
            entries = [DraftEntry(cells, key) for key, cells in rows.items()]
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise DataError(
                f"The unsaved changes in {self._draft_path} are damaged. Delete it."
            ) from error
        self.draft = Draft(self.directory, entries, headings, label_targets).with_videos(
            self._videos
        )


def get_draft_path(source: Path, workspace: Workspace) -> Path:
    """Return the path of the draft, which exists only while there are unsaved changes."""
    return workspace.setup_drafts / f"{derive_source_name(source, workspace)}.json"


def get_fallback_table_path(source: Path, workspace: Workspace) -> Path:
    """Return the workspace path for the table of a read-only directory."""
    return workspace.observations / derive_source_name(source, workspace) / TABLE_NAME
