"""Durability of the label store, and edits that are applied to it."""

import os
import shutil
import sys
from subprocess import PIPE, Popen

import pytest

import fgar
from fgar.cache.resources import Resources
from fgar.core.errors import FormatError
from fgar.core.segment import Segment
from fgar.datasets.gaps import NO_ACTION
from fgar.datasets.origins import Origin
from fgar.datasets.store.label import Label
from fgar.labelling import edits
from fgar.labelling.session import LabellingSession
from fgar.storage.label_database import open_transaction
from fgar.ui.workbench.label_actions import LabelActions
from tests.labelling.store_helpers import list_bouts, mark_bout, read_export_rows, reopen_store


def test_commits_sync_the_journal_deletion(store):
    with open_transaction(store.directory, writable=True) as database:
        names = "synchronous", "fullfsync", "foreign_keys"
        assert [database.execute(f"PRAGMA {name}").fetchone()[0] for name in names] == [3, 1, 1]


WRITER_SCRIPT = """
import sys
from pathlib import Path
from fgar import Segment
from fgar.datasets.store.label import Change, Label
from fgar.labelling.store import LabelStore
directory, source = map(Path, sys.argv[1:3])
store = LabelStore(directory, source)
print(flush=True)
input()
for n in range(10**6):
    bout = Segment(source / "a.mp4", sys.argv[3], None, n, n + 1)
    store.apply_change(Change("", [Label.from_segment(bout, {})]))
    print(n, flush=True)
"""


def test_concurrent_killed_writers_lose_no_acknowledged_label(store):
    command = [sys.executable, "-c", WRITER_SCRIPT, store.directory, store.source]
    writers = {name: Popen([*command, name], stdin=PIPE, stdout=PIPE, bufsize=0) for name in "ab"}
    for writer in writers.values():
        writer.stdout.readline()
    for writer in writers.values():
        writer.stdin.write(b"\n")
    acknowledged = set()
    for name, writer in writers.items():
        lines = [writer.stdout.readline() for _ in range(10)]
        writer.kill()
        acknowledged |= {
            (n, n + 1, name) for n in map(int, lines + writer.communicate()[0].split())
        }
    store = reopen_store(store)
    assert acknowledged <= set(list_bouts(store))
    assert (store.export_error, len(read_export_rows(store)) - 1) == (None, len(store.labels))


def test_finished_recording_has_no_action_for_every_reader(store):
    mark_bout(store, "cut", 5, 6)
    store.apply_change(edits.declare_coverage(store.observations, is_exhaustive=True))
    copy = shutil.copy(store.export_path, store.export_path.with_name("copy.csv"))
    store.export_path.unlink()
    for path in store.export_path, store.directory, store.directory / "labels.sqlite", copy:
        assert fgar.load_dataset(path).classes == ["cut", NO_ACTION]


def test_non_utf8_file_name_round_trips(store):
    video = store.source / os.fsdecode(b"caf\xe9.mp4")
    store.apply_change(edits.assign_labels([], [Segment(video, "cut")], Origin.EXAMPLE))
    assert [label.segment.video for label in reopen_store(store).labels] == [video]


def test_newer_database_is_rejected(store):
    mark_bout(store, "cut", 0, 1)
    with open_transaction(store.directory, writable=True) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(FormatError, match="version 99"):
        reopen_store(store)


def test_marked_bouts_merge_by_class_overlap_other_classes_and_trim_no_action(store):
    for step in (NO_ACTION, 0, 10), ("cut", 2, 4), ("cut", 3, 5), ("wave", 4, 6):
        mark_bout(store, *step)
    assert list_bouts(store) == [
        (0, 2, NO_ACTION),
        (2, 5, "cut"),
        (4, 6, "wave"),
        (6, 10, NO_ACTION),
    ]


def test_edit_does_not_affect_another_group_in_the_frame(store, tmp_path):
    bouts = [Segment(store.source / "a.mp4", "groom", group, 2, 8) for group in "AB"]
    store.apply_change(edits.import_labels([], list(map(Label, bouts))))
    actions = LabelActions(
        LabellingSession([bouts[0].full_segment], store, Resources.from_directory(tmp_path))
    )
    _, second = actions.run_action("get_labels", {"video": 0})
    actions.run_action("mark_bouts", {"marks": [{"item": second | {"end": 5}, "old": second}]})
    ends = {label.segment.group: label.segment.end for label in store.labels}
    assert ends == {"A": 8, "B": 5}


def test_imported_dataset_keeps_subjects_and_extra_columns(store, tmp_path):
    table = store.source / "mine.csv"
    table.write_text(
        "video,subject,group,label,start,end,light\na.mp4,A,g,cut,1,2,dim\na.mp4,B,g,cut,1,3,"
    )
    session = LabellingSession(
        [Segment(store.source / "a.mp4")], store, Resources.from_directory(tmp_path)
    )
    store.apply_change(
        edits.import_labels([], session.match_dataset_labels(fgar.load_dataset(table)))
    )
    copied = store.get_rows(*session.observations)
    assert [(label.segment.group, label.get_note("light")) for label in copied] == [
        ("A", "dim"),
        ("B", ""),
    ]
