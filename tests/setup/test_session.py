"""Saving writes the table and migrates the labels atomically, or raises an error."""

import os

import pytest

import fgar
from fgar.core.errors import DataError, FgarError
from fgar.core.segment import Segment
from fgar.datasets.observations import list_observations, read_observations
from fgar.datasets.store.migration import UnassignedLabelError
from fgar.labelling import edits as label_edits
from fgar.labelling.store import LabelStore
from fgar.setup import edits
from fgar.storage.workspace import Workspace

HALVES = ["0,0,80,120", "80,0,80,120"]
TWO_ARENAS = 'observation,video,crop\nl,a.mp4,"0,0,80,120"\nr,a.mp4,"80,0,80,120"'


def edit_entry(setup, entry_index, **cells):
    setup.apply_draft(edits.set_cells(setup.draft, {setup.draft.entries[entry_index].key: cells}))


def open_store(directory):
    return LabelStore.from_source(
        directory, Workspace(directory.parent), list_observations(directory)
    )


def mark_bout(directory, entry_index, name, start=4, end=6):
    store, observation = open_store(directory), list_observations(directory)[entry_index]
    store.apply_change(
        label_edits.mark_bout(store.labels, Segment(observation, name, None, start, end))
    )
    return store


def load_exported_bouts(store):
    """Return the exported bouts by class, without reopening the store."""
    return {bout.label: bout for bout in fgar.load_dataset(store.export_path).segments}


def test_save_keeps_user_columns_and_omitted_videos(open_setup, directory):
    table = f"Cage;File;Animal;Start (min);\n007;{directory / 'a.mp4'};m1;0,05;shy\n008;b;m2;NA;"
    edit_entry(setup := open_setup(table), 1, end="0:08")
    (message,) = setup.save()
    assert (directory / "observations.csv").read_text().splitlines() == [
        "Cage,File,Animal,start,note 5,observation,end",
        "007,a.mp4,m1,3,shy,,",
        "008,b.mp4,m2,,,,8",
    ]
    assert (directory / "observations.csv.1.bak").read_text() == table
    assert ("observations.csv.1.bak" in message, setup.is_saved, setup.save()) == (True, True, [])


def test_draft_survives_a_restart_and_an_external_table_change(open_setup, directory):
    edit_entry(setup := open_setup(), 0, subject="m1", start="soon")
    assert (open_setup().draft, setup.is_stale) == (setup.draft, False)
    setup = open_setup("video,subject\nb.mp4,m2")
    assert (setup.draft.entries[0]["subject"], setup.is_stale) == ("m1", True)
    setup.discard()
    assert open_setup().draft.entries[0]["subject"] == "m2"
    setup.undo()
    assert open_setup().draft.entries[0]["subject"] == "m1"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"start": "soon"}, "not a time"),
        ({"start": "11"}, "lasts 10 s"),
        ({"crop": "100,0,80,80"}, "does not lie inside"),
        ({"ruler": "0,0,9,9="}, "length in centimetres"),
        ({"tracks": "a.slp"}, "missing"),
    ],
)
def test_invalid_row_is_not_saved(open_setup, directory, cells, message):
    edit_entry(setup := open_setup(), 0, **cells)
    with pytest.raises(DataError, match=message):
        setup.save()
    assert not (directory / "observations.csv").exists()


def test_save_never_replaces_a_label_table(open_setup):
    with pytest.raises(DataError, match=r"observations\.csv already exists"):
        open_setup("video,label\na.mp4,rear").save()


def test_save_reports_a_mismatched_label_table(open_setup, directory):
    (directory / "labels.csv").write_text("observation,label,start,end\nl,rear,1,2")
    edit_entry(setup := open_setup(TWO_ARENAS), 0, observation="left")
    assert "labels.csv does not fit" in setup.save()[-1]


def test_table_of_a_read_only_directory_is_saved_in_the_workspace(
    open_setup, directory, monkeypatch
):
    store = mark_bout(directory, 0, "rear")
    monkeypatch.setattr(os, "access", lambda path, _: path != directory)
    edit_entry(setup := open_setup(), 0, subject="m1")
    setup.save()
    assert setup.table.is_relative_to(directory.parent / "observations")
    assert read_observations(setup.table) == list(open_setup().draft.observations.values())
    assert load_exported_bouts(store)["rear"].observation.subject == "m1"
    assert len([*directory.iterdir()]) == 3


def test_labels_and_history_migrate_to_the_first_table(open_setup, directory):
    mark_bout(directory, 0, "rear")
    store = mark_bout(directory, 0, "rear", 5, 8)
    cells = {"observation": "x", "subject": "m1", "crop": HALVES[1], "start": "1", "true_rate": "2"}
    edit_entry(setup := open_setup(), 0, **cells)
    setup.save()
    (first, *_), bout = list_observations(directory), load_exported_bouts(store)["rear"]
    assert (bout.observation, bout.span) == (first, (2, 4))
    open_store(directory).undo()
    assert load_exported_bouts(store)["rear"].span == (2, 3)


def test_labels_stay_with_their_arena_when_names_are_swapped(open_setup, directory):
    setup = open_setup(TWO_ARENAS)
    store = mark_bout(directory, 0, "rear")
    edit_entry(setup, 0, observation="r")
    edit_entry(setup, 1, observation="l")
    setup.save()
    for bout in load_exported_bouts(store)["rear"], open_store(directory).labels[0].segment:
        assert (bout.observation.name, str(bout.observation.crop)) == ("r", HALVES[0])


@pytest.mark.parametrize("is_edited_externally", [False, True])
def test_labels_of_a_split_frame_move_to_the_selected_arena(
    open_setup, directory, is_edited_externally
):
    store = mark_bout(directory, 0, "rear")
    setup = open_setup(TWO_ARENAS if is_edited_externally else None)
    if not is_edited_externally:
        setup.apply_draft(edits.add_arenas(setup.draft, "a.mp4", HALVES))
    with pytest.raises(UnassignedLabelError, match="such as 'rear' from 4 s") as error:
        setup.save()
    assert (directory / "observations.csv").exists() == is_edited_externally
    name = str(error.value.observation)
    setup.apply_draft(edits.reassign_labels(setup.draft, name, setup.draft.entries[1].key))
    setup.save()
    assert str(load_exported_bouts(store)["rear"].observation.crop) == HALVES[1]


def test_labelled_arena_can_be_redrawn_but_not_deleted(open_setup, directory):
    setup = open_setup(TWO_ARENAS)
    store = mark_bout(directory, 1, "rear")
    setup.apply_draft(edits.remove_entries(setup.draft, ["r"]))
    with pytest.raises(UnassignedLabelError):
        setup.save()
    setup.apply_draft(edits.add_arenas(setup.draft, "a.mp4", ["90,9,60,90"]))
    setup.save()
    assert str(load_exported_bouts(store)["rear"].observation.crop) == "90,9,60,90"


def test_labels_of_a_joined_file_keep_their_frames(open_setup, directory):
    store, setup = mark_bout(directory, 1, "rear"), open_setup()
    setup.apply_draft(edits.join_videos(setup.draft, "a.mp4", "b.mp4"))
    setup.save()
    assert load_exported_bouts(store)["rear"].span == (14, 16)


def test_no_label_moves_if_the_table_cannot_be_written(open_setup, directory, monkeypatch):
    def raise_disk_full(_):
        raise FgarError("The disk is full.")

    setup = open_setup(TWO_ARENAS)
    labels_before = mark_bout(directory, 0, "rear").labels
    edit_entry(setup, 0, observation="left")
    monkeypatch.setattr("fgar.setup.session.write_atomically", raise_disk_full)
    with pytest.raises(FgarError, match="full"):
        setup.save()
    assert open_store(directory).labels == labels_before
