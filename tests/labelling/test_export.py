"""The store's CSV export, and the import of external edits to it."""

import threading
from pathlib import Path

import pytest

import fgar
from fgar.core.errors import DataError
from fgar.datasets.store.label import Change
from fgar.labelling import export
from tests.labelling.store_helpers import (
    list_bouts,
    mark_bout,
    read_export_rows,
    reopen_store,
    save_as_excel,
)
from tests.support import SPECIAL_CHARACTER_NAMES


def test_export_loads_as_a_dataset_and_store_reopens(store):
    assert not store.directory.exists()
    for start, name in enumerate(SPECIAL_CHARACTER_NAMES):
        mark_bout(store, name, start, start + 0.5)
    dataset = fgar.load_dataset(store.directory)
    assert (dataset.segments, dataset.problems) == (
        tuple(label.segment for label in store.labels),
        (),
    )
    assert (reopen_store(store).labels, reopen_store(store).revision) == (
        store.labels,
        len(SPECIAL_CHARACTER_NAMES),
    )


def test_import_replaces_all_labels_in_one_undoable_step(store):
    for start, name in enumerate(["cut", "mix", "peel"]):
        mark_bout(store, name, start, start + 0.5)
    header, cut, mix, peel = read_export_rows(store)
    mark_bout(store, "later", 10, 11)
    labels_before = store.labels
    added = [peel[0], "stir", "5", "6", ""]
    save_as_excel(store, [[*header, "Remark"], [*cut, "blurred"], [mix[0], "7", *mix[2:]], added])
    assert (store.labels, store.exporter.edited_digest is None) == (labels_before, False)
    preview = store.exporter.preview_import()
    assert [label.name for label in preview.added] == ["stir"]
    assert [(old.name, new.name) for old, new in preview.changed] == [("cut", "cut"), ("mix", "7")]
    assert [label.name for label in preview.removed] == ["peel", "later"]
    store.exporter.apply_import(preview)
    assert (list_bouts(store), store.export_error) == (
        [(0, 0.5, "cut"), (1, 1.5, "7"), (5, 6, "stir")],
        None,
    )
    assert "blurred" in store.export_path.read_text()
    assert "blurred" in store.export_path.with_name("labels.csv.1.bak").read_text()
    store.undo()
    assert set(store.labels) == set(labels_before)


def test_outdated_preview_is_not_applied(store):
    mark_bout(store, "cut", 0, 1)
    header, row = read_export_rows(store)
    save_as_excel(store, [header, [row[0], "mix", *row[2:]]])
    preview = store.exporter.preview_import()
    mark_bout(reopen_store(store), "later", 5, 6)
    with pytest.raises(DataError):
        store.exporter.apply_import(preview)
    assert list_bouts(reopen_store(store)) == [(0, 1, "cut"), (5, 6, "later")]


def test_deleting_the_last_row_is_an_edit(store):
    for start in range(5):
        mark_bout(store, "cut", start, start + 0.5)
    store.export_path.write_bytes(b"".join(store.export_path.read_bytes().splitlines(True)[:-1]))
    store = reopen_store(store)
    assert len(read_export_rows(store)) == 1 + 4
    assert [label.segment.start for label in store.exporter.preview_import().removed] == [4]


def test_row_outside_its_video_is_not_imported(store):
    mark_bout(store, "cut", 1, 1.125)
    header, row = read_export_rows(store)
    save_as_excel(store, [header, [*row[:2], "1000", "1125", *row[4:]]])
    with pytest.raises(DataError, match="1000 s"):
        store.exporter.preview_import()


def test_resaved_table_with_equal_labels_is_overwritten_without_error(store):
    mark_bout(store, "cut", 0, 1.5)
    exported_bytes = store.export_path.read_bytes()
    save_as_excel(store, read_export_rows(store))
    assert (store.export_error, store.export_path.read_bytes()) == (None, exported_bytes)


def test_invalid_edited_table_is_kept_until_discarded(store):
    mark_bout(store, "cut", 0, 1)
    header, row = read_export_rows(store)
    save_as_excel(store, [header, [*row[:3], "soon"]])
    mark_bout(store, "mix", 2, 3)
    with pytest.raises(DataError, match="row 2: the end 'soon'"):
        store.exporter.preview_import()
    assert "soon" in store.export_path.read_text()
    shown_digest = store.exporter.edited_digest
    save_as_excel(store, [header, [*row[:3], "1.5"]])
    dataset = fgar.load_dataset(store.export_path)
    assert ([s.span for s in dataset.segments], len(dataset.problems)) == ([(0, 1), (2, 3)], 1)
    with pytest.raises(DataError):
        store.exporter.discard_edits(shown_digest)
    store.exporter.discard_edits(store.exporter.edited_digest)
    assert (store.export_error, len(read_export_rows(store))) == (None, 1 + 2)


def test_locked_table_is_written_on_reopening(store, monkeypatch):
    mark_bout(store, "cut", 0, 1)

    def raise_permission_error(*_):
        raise PermissionError(13, "It is in use")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", raise_permission_error)
        mark_bout(store, "mix", 2, 3)
        assert "It is in use" in store.export_error
        assert (len(read_export_rows(store)), fgar.load_dataset(store.export_path).classes) == (
            2,
            ["cut", "mix"],
        )
    assert len(read_export_rows(reopen_store(store))) == 3


def test_large_table_is_written_after_the_debounce_delay(store, monkeypatch):
    monkeypatch.setattr(export, "MAX_IMMEDIATE_LABELS", 1)
    monkeypatch.setattr(export, "DEBOUNCE_SECONDS", 0.3)
    for start in range(3):
        mark_bout(store, "cut", start, start + 0.5)
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    assert len(read_export_rows(store)) == 4


def test_imported_group_survives_removal_of_its_row(store):
    mark_bout(store, "cut", 1, 2)
    mark_bout(store, "mix", 4, 5)
    header, first, second = read_export_rows(store)
    save_as_excel(store, [["group", *header], ["Bob", *first], ["", *second]])
    store.exporter.apply_import(store.exporter.preview_import())
    mark_bout(store, "cut", 0, 3)
    store.apply_change(
        Change("Remove", removed=[min(store.labels, key=lambda label: label.segment.span)])
    )
    assert [segment.group for segment in fgar.load_dataset(store.export_path).segments] == ["Bob"]
