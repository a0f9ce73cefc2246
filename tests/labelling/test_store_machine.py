"""A stateful test: after any sequence of operations, a store holds the acknowledged labels."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from fgar import FgarError, Segment
from fgar.datasets.store.history import LabelHistory
from fgar.datasets.store.label import Change, Label
from fgar.labelling import edits
from fgar.labelling.store import LabelStore
from fgar.labelling.table import read_labels
from fgar.storage.label_database import DATABASE_NAME, ExportState, get_export_state
from tests.video_variants import write_clip

pytestmark = pytest.mark.slow

STORE_INDICES = st.sampled_from([0, 1])
CLASSES, STARTS = st.sampled_from("abc"), st.integers(0, 3)


class SimulatedCrash(BaseException):
    pass


class LabelStoreMachine(RuleBasedStateMachine):
    """Two stores simulate two processes. The model is a stack of sets of (class, start)."""

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp()).resolve()
        write_clip(self.root / "a.mp4", [np.zeros((16, 16, 3), np.uint8)] * 10, 2)
        self.stores = [self.open_store(), self.open_store()]
        self.export_path = self.stores[0].export_path
        self.database = self.root / "store" / DATABASE_NAME
        self.undo_stack, self.redo_stack, self.tables, self.backups = [frozenset()], [], [], []

    def teardown(self):
        shutil.rmtree(self.root)

    def open_store(self):
        return LabelStore(self.root / "store", self.root)

    def create_label(self, name, start):
        return Label.from_segment(Segment(self.root / "a.mp4", name, None, start, start + 1), {})

    def acknowledge_state(self, bouts):
        if bouts != self.undo_stack[-1]:
            self.undo_stack, self.redo_stack = [*self.undo_stack, bouts], []

    @rule(store_index=STORE_INDICES, name=CLASSES, start=STARTS)
    def add_label(self, store_index, name, start):
        self.stores[store_index].apply_change(Change("Add", [self.create_label(name, start)]))
        self.acknowledge_state(self.undo_stack[-1] | {(name, start)})

    @precondition(lambda self: self.undo_stack[-1])
    @rule(store_index=STORE_INDICES, data=st.data())
    def remove_label(self, store_index, data):
        bout = data.draw(st.sampled_from(sorted(self.undo_stack[-1])))
        self.stores[store_index].apply_change(Change("Remove", removed=[self.create_label(*bout)]))
        self.acknowledge_state(self.undo_stack[-1] - {bout})

    @precondition(lambda self: any(name == "a" for name, _ in self.undo_stack[-1]))
    @rule(store_index=STORE_INDICES)
    def merge_classes(self, store_index):
        (store := self.stores[store_index]).refresh()
        store.apply_change(edits.rename_class(store.labels, store.classes, "a", "b"))
        self.acknowledge_state(
            frozenset((name.replace("a", "b"), start) for name, start in self.undo_stack[-1])
        )

    @rule(store_index=STORE_INDICES)
    def undo(self, store_index):
        assert bool(self.stores[store_index].undo()) == (len(self.undo_stack) > 1)
        if len(self.undo_stack) > 1:
            self.redo_stack.append(self.undo_stack.pop())

    @rule(store_index=STORE_INDICES)
    def redo(self, store_index):
        assert bool(self.stores[store_index].redo()) == bool(self.redo_stack)
        if self.redo_stack:
            self.undo_stack.append(self.redo_stack.pop())

    @rule(store_index=STORE_INDICES, start=STARTS, is_committed=st.booleans())
    def crash_during_change(self, store_index, start, is_committed):
        """Crash before the commit or, if `is_committed`, between the commit and the export."""
        record_change = LabelHistory.record_change

        def raise_crash(*arguments):
            if not is_committed:
                record_change(*arguments)
            raise SimulatedCrash

        patch_target = (Path, "replace") if is_committed else (LabelHistory, "record_change")
        with patch.object(*patch_target, raise_crash), suppress(SimulatedCrash):
            self.stores[store_index].apply_change(Change("Add", [self.create_label("c", start)]))
        if is_committed:
            self.acknowledge_state(self.undo_stack[-1] | {("c", start)})
        self.stores[store_index] = self.open_store()

    @precondition(lambda self: self.export_path.exists())
    @rule()
    def create_backup(self):
        self.tables.append(self.export_path.read_bytes())
        self.backups.append((self.database.read_bytes(), [*self.undo_stack], [*self.redo_stack]))

    @precondition(lambda self: self.tables)
    @rule(data=st.data(), separator=st.sampled_from([b",", b";"]), line_fraction=st.floats(0, 2))
    def restore_old_table(self, data, separator, line_fraction):
        lines = data.draw(st.sampled_from(self.tables)).replace(b",", separator).splitlines(True)
        self.export_path.write_bytes(b"".join(lines[: round(line_fraction * len(lines))]))

    @precondition(lambda self: self.backups)
    @rule(data=st.data())
    def restore_old_database(self, data):
        content, undo_stack, redo_stack = data.draw(st.sampled_from(self.backups))
        self.database.write_bytes(content)
        self.undo_stack, self.redo_stack = [*undo_stack], [*redo_stack]

    @rule(store_index=STORE_INDICES, should_import=st.booleans())
    def import_or_discard_edits(self, store_index, should_import):
        (store := self.stores[store_index]).refresh()
        if not store.exporter.edited_digest:
            return
        preview = None
        with suppress(FgarError):
            preview = store.exporter.preview_import() if should_import else None
        if preview and not preview.is_empty:
            rows = read_labels(self.export_path, [])
            store.exporter.apply_import(preview)
            assert set(store.rows) == set(rows)
            self.undo_stack.append(frozenset(map(describe_label, rows)))
            self.redo_stack = []
        else:
            store.exporter.discard_edits(store.exporter.edited_digest)
        assert store.export_error is None
        assert get_export_state(store.directory) is ExportState.CURRENT

    @invariant()
    def check_acknowledged_labels(self):
        history = LabelHistory(self.root / "store")
        history.refresh()
        assert sorted(map(describe_label, history)) == sorted(self.undo_stack[-1])
        assert {name for name, _ in self.undo_stack[-1]} <= set(history.classes)

    @invariant()
    def check_current_export(self):
        if get_export_state(self.export_path.parent) is ExportState.CURRENT:
            rows = [line.split(",") for line in self.export_path.read_text().splitlines()[1:]]
            assert {(row[1], float(row[2])) for row in rows} == self.undo_stack[-1]

    @rule(store_index=STORE_INDICES)
    def refresh_store(self, store_index):
        self.stores[store_index].refresh()
        assert sorted(map(describe_label, self.stores[store_index].labels)) == sorted(
            self.undo_stack[-1]
        )


def describe_label(label):
    return label.name, label.segment.start


TestLabelStore = LabelStoreMachine.TestCase
TestLabelStore.settings = settings(max_examples=30, stateful_step_count=30)
