"""An in-memory view of a label database, updated incrementally, with undo and redo."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from functools import cache
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from fgar.core.errors import DataError
from fgar.core.formatting import format_list, replace_surrogates
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.export import format_portable_path
from fgar.datasets.origins import SAMPLE_ORIGINS
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.store.label import Change, Label, format_observation_cells
from fgar.datasets.store.migration import LabelMigration, UnassignedLabelError
from fgar.datasets.video_finder import normalise_path
from fgar.storage.label_database import RENEW_TOKENS_SQL, open_transaction
from fgar.video.files import compute_partial_digest


class ChangeType(StrEnum):
    EDIT = "edit"
    UNDO = "undo"
    REDO = "redo"


class LabelHistory:
    """The labels of a store, assigned to the `current` observations.

    A label follows its observation when the crop or path is corrected.
    """

    def __init__(self, directory: Path, current: Iterable[Observation] = ()) -> None:
        self.directory, self.index = directory, ObservationIndex(current)
        self._current = {observation: observation for observation in self.index.observations}
        self._has_table = not all(observation.is_plain for observation in self._current)
        """If True, labels keep their frames when the table gives a video a different clock."""
        self._reset()

    @classmethod
    def from_database(cls, directory: Path) -> Self:
        """Read a store's labels, each on the latest description of its observation."""
        (stored := cls(directory)).refresh()
        latest = {row.segment.observation.id: row.segment.observation for row in stored}
        (history := cls(directory, latest.values())).refresh()
        return history

    def _reset(self) -> None:
        self.revision, self.token, self.classes = 0, "", list[str]()
        self.labels: dict[Observation, dict[Label, list[int]]] = defaultdict(dict)
        """The row ids of each label. There are several if two observations were merged."""
        self._label_by_row: dict[int, Label] = {}
        self.counts = Counter[str]()
        self.observations: dict[int, Observation] = {}
        self._revision_stacks: dict[ChangeType, list[int]] = {
            ChangeType.UNDO: [],
            ChangeType.REDO: [],
        }

    def __iter__(self) -> Iterator[Label]:
        return iter(self._label_by_row.values())

    def __contains__(self, label: Label) -> bool:
        return label in self.labels.get(label.segment.observation, ())

    def refresh(self) -> None:
        with open_transaction(self.directory) as database:
            self.load_changes(database)

    def load_changes(self, database: Connection) -> None:
        """Apply the changes since `revision`, or reload everything if the database was replaced."""
        if self.revision and self.token != _read_change_column(database, "token", self.revision):
            self._reset()
        previous_revision = self.revision
        query = "SELECT number, kind, token FROM changes WHERE number > ? ORDER BY number"
        for self.revision, change_type, self.token in database.execute(query, [previous_revision]):
            self._update_stacks(ChangeType(change_type))
        if previous_revision == self.revision:
            return
        self.classes = json.loads(_read_change_column(database, "classes", self.revision))
        self._read_observations(database)
        for label in self.select_labels(
            database, "removed_in > ?1 AND +added_in <= ?1", previous_revision
        ):
            for row in self.labels[label.segment.observation].pop(label, ())[:1]:
                del self._label_by_row[row]
                self.counts[label.name] -= 1
        for row, label in self._select_rows(
            database, "added_in > ?1 AND +removed_in IS NULL", previous_revision
        ):
            if not (rows := self.labels[label.segment.observation].setdefault(label, [])):
                self._label_by_row[row] = label
                self.counts[label.name] += 1
            rows.append(row)

    def record_change(
        self, database: Connection, change: Change, change_type: ChangeType = ChangeType.EDIT
    ) -> None:
        """Write `change` as a new revision, unless it changes nothing."""
        self.load_changes(database)
        requested, revision = dict.fromkeys(change.added), self.revision + 1
        added = [label for label in requested if label not in self]
        removed = [label for label in change.removed if label in self and label not in requested]
        if not (added or removed or change.classes is not None):
            return
        # Keep the class of every remaining label, even if the new list omits it.
        remaining_counts = self.counts - Counter(label.name for label in set(removed))
        declared_classes = self.classes if change.classes is None else change.classes
        class_names = filter(
            None, [*declared_classes, *remaining_counts, *(new.name for new in added)]
        )
        classes = dict.fromkeys(map(replace_surrogates, class_names))
        database.execute(
            "INSERT INTO changes (number, kind, title, classes) VALUES (?, ?, ?, ?)",
            [revision, change_type, replace_surrogates(change.title), json.dumps([*classes])],
        )
        rows = (row for old in removed for row in self.labels[old.segment.observation][old])
        database.executemany(
            "UPDATE labels SET removed_in = ? WHERE id = ?", [(revision, row) for row in rows]
        )
        get_observation_id = cache(
            lambda observation: self._insert_observation(database, observation)
        )
        database.executemany(
            "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            [
                (get_observation_id(label.segment.observation), *_to_cells(label), revision)
                for label in added
            ],
        )

    def reverse_change(self, database: Connection, change_type: ChangeType) -> Change | None:
        """Undo or redo one change, and return it as it was first made, or None if there is none."""
        self.load_changes(database)
        if not self._revision_stacks[change_type]:
            return None
        revision = self._revision_stacks[change_type][-1]
        title = _read_change_column(database, "title", revision)
        added, removed = (
            self.select_labels(database, f"{column} = ?1", revision)
            for column in ("added_in", "removed_in")
        )
        classes = json.loads(_read_change_column(database, "classes", revision - 1) or "[]")
        self.record_change(database, Change(title, removed, added, classes), change_type)
        return (
            Change(title, added, removed)
            if change_type is ChangeType.UNDO
            else Change(title, removed, added)
        )

    def migrate_labels(self, database: Connection, migration: LabelMigration) -> None:
        """Apply `migration` to all labels, including removed ones, so that undo keeps working."""
        self.load_changes(database)
        get_observation_id = cache(
            lambda observation: self._insert_observation(database, observation)
        )
        for row, label in list(self._select_rows(database, "added_in > ?1", 0)):
            if not migration.is_affected(label.segment.observation):
                continue
            if segment := migration.find_destination(label.segment):
                if conflicts := segment.observation.facts.keys() & dict(label.notes):
                    raise DataError(
                        f"Your labels have a column {format_list(conflicts)}. Give another name."
                    )
                query = 'UPDATE labels SET observation = ?, start = ?, "end" = ? WHERE id = ?'
                database.execute(
                    query,
                    [get_observation_id(segment.observation), segment.start, segment.end, row],
                )
            elif label in self:
                raise UnassignedLabelError(label.segment)
        database.execute(RENEW_TOKENS_SQL)

    def select_labels(self, database: Connection, condition: str, revision: int) -> list[Label]:
        """Return the labels, including removed ones, that meet the SQL `condition`.

        The parameter `?1` in `condition` is bound to `revision`.
        """
        return [label for _, label in self._select_rows(database, condition, revision)]

    def _update_stacks(self, change_type: ChangeType) -> None:
        if change_type is ChangeType.EDIT:
            self._revision_stacks[ChangeType.REDO].clear()
        else:
            self._revision_stacks[change_type].pop()
        self._revision_stacks[
            ChangeType.REDO if change_type is ChangeType.UNDO else ChangeType.UNDO
        ].append(self.revision)

    def _select_rows(
        self, database: Connection, condition: str, revision: int
    ) -> Iterator[tuple[int, Label]]:
        # The unary plus stops SQLite from choosing an index that would scan every row.
        query = f"SELECT * FROM labels WHERE {condition} ORDER BY +id"
        is_current = cache(lambda key: not self._current or self.observations[key] in self._current)
        parse_notes = cache(_parse_notes)
        for row, key, *cells, text, _, _ in database.execute(query, [revision]):
            notes, is_sampled = parse_notes(text)
            label = Label(Segment(self.observations[key], *cells, is_sampled=is_sampled), notes)
            yield (
                row,
                label
                if is_current(key)
                else label.with_current_observation(self.index, self._has_table),
            )

    def _read_observations(self, database: Connection) -> None:
        query = "SELECT id, description FROM observations WHERE id > ?"
        for key, text in database.execute(query, [max(self.observations, default=0)]).fetchall():
            observation = Observation.from_row(
                json.loads(text), lambda path: normalise_path(self.directory / path)
            )
            self.observations[key] = self._current.get(observation, observation)

    def _insert_observation(self, database: Connection, observation: Observation) -> int:
        """Return the row id of `observation`, inserting it and its videos if it is new."""
        description = json.dumps(format_observation_cells(observation, self.directory))
        query = "SELECT id FROM observations WHERE description = ?"
        if existing := database.execute(query, [description]).fetchone():
            return int(existing[0])
        database.executemany(
            "INSERT OR IGNORE INTO videos VALUES (?, ?)",
            [
                (
                    replace_surrogates(format_portable_path(video, self.directory)),
                    compute_partial_digest(video),
                )
                for video in observation.videos
            ],
        )
        return (
            database.execute("INSERT INTO observations VALUES (NULL, ?)", [description]).lastrowid
            or 0
        )


def _read_change_column(database: Connection, column: str, revision: int) -> Any:
    return database.execute(
        f"SELECT max({column}) FROM changes WHERE number = ?", [revision]
    ).fetchone()[0]


def _to_cells(label: Label) -> Sequence[object]:
    segment, notes = label.segment, json.dumps(dict(label.notes))
    group = segment.group and replace_surrogates(segment.group)
    return replace_surrogates(label.name), group, segment.start, segment.end, segment.split, notes


def _parse_notes(text: str) -> tuple[tuple[tuple[str, str], ...], bool]:
    """Return the notes in the JSON `text`, and whether their origin marks a sampled interval."""
    notes = json.loads(text)
    return tuple(notes.items()), notes.get("origin") in SAMPLE_ORIGINS
