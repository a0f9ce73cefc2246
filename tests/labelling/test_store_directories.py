"""Finding the label store of a source after videos or stores were moved or copied."""

import shutil

import pytest

import fgar
from fgar import Observation
from fgar.core.segment import Segment
from fgar.datasets.store.label import Label
from fgar.labelling import edits
from fgar.labelling.store import LabelStore
from fgar.labelling.store_directories import (
    AmbiguousStoreError,
    choose_store,
    find_export_path,
    list_store_sources,
)
from fgar.storage.workspace import Workspace
from tests.labelling.store_helpers import list_bouts, mark_bout, reopen_store


@pytest.mark.parametrize("backup_name", ["backup", "a copy", "zz"])
def test_backup_never_becomes_the_live_store(store, tmp_path, backup_name):
    mark_bout(store, "cut", 0, 1)
    mark_bout(store, "cut", 2, 3)
    store.undo()
    older_database = (store.directory / "labels.sqlite").read_bytes()
    store.redo()
    shutil.copytree(
        store.directory, store.directory.with_name(backup_name), copy_function=shutil.copy
    )
    (store.directory / "labels.sqlite").write_bytes(older_database)
    assert LabelStore.from_source(store.source, Workspace(tmp_path)).directory == store.directory
    assert find_export_path(store.observations, Workspace(tmp_path)) == store.export_path


def test_two_copies_without_the_original_need_a_choice(store, tmp_path):
    mark_bout(store, "cut", 0, 1)
    first = store.directory.rename(store.directory.with_name("first"))
    second = shutil.copytree(first, first.with_name("second"))
    with pytest.raises(AmbiguousStoreError) as error:
        LabelStore.from_source(store.source, Workspace(tmp_path))
    choose_store(first, error.value.directories)
    assert error.value.directories == [first, second]
    assert LabelStore.from_source(store.source, Workspace(tmp_path)).directory == first


def test_renamed_videos_are_found_by_content(store, tmp_path, make_video):
    mark_bout(store, "cut", 0, 1)
    directory = store.source.rename(tmp_path / "day 1")
    video = (directory / "a.mp4").rename(directory / "mouse.mp4")
    moved = LabelStore.from_source(directory, Workspace(tmp_path), [Observation(video)])
    assert list_store_sources(Workspace(tmp_path)) == {store.directory: directory}
    assert fgar.load_dataset(moved.export_path).videos == [video]
    other = make_video(store.source / "a.mp4", seconds=3)
    assert not LabelStore.from_source(
        store.source, Workspace(tmp_path), [Observation(other)]
    ).labels


@pytest.mark.parametrize("name", ["journal.jsonl", "labels.sqlite"])
@pytest.mark.parametrize("content", ["", "damaged" * 99])
def test_damaged_store_does_not_block_another(store, tmp_path, name, content):
    mark_bout(store, "cut", 0, 1)
    (other := store.directory.with_name("other")).mkdir()
    (other / name).write_text(content)
    assert list_bouts(LabelStore.from_source(store.source, Workspace(tmp_path))) == [(0, 1, "cut")]


def test_store_moves_with_its_workspace(store, tmp_path, tmp_path_factory):
    mark_bout(store, "cut", 0, 1)
    moved = Workspace(shutil.copytree(tmp_path, tmp_path_factory.mktemp("moved") / "here"))
    (label,) = LabelStore.from_source(moved.directory / "videos", moved).labels
    assert label.segment.video == moved.directory / "videos" / "a.mp4"
    assert list(list_store_sources(moved).values()) == [moved.directory / "videos"]


def test_labels_follow_content_when_files_are_renumbered(store, tmp_path, make_video):
    first, second, third = (store.source / f"{name}.mp4" for name in "abc")
    make_video(second, seconds=5)
    store.apply_change(
        edits.import_labels([], [Label(Segment(video, video.stem)) for video in (first, second)])
    )
    second.rename(third)
    first.rename(second)
    store = LabelStore.from_source(
        store.source, Workspace(tmp_path), map(Observation, (second, third))
    )
    store.apply_change(edits.import_labels([], [Label(Segment(second, "later", None, 1, 2))]))
    rows = [(label.name, label.segment.video) for label in reopen_store(store).labels]
    assert rows == [("a", second), ("b", third), ("later", second)]


def test_labels_follow_a_copy_and_return_to_the_restored_source(store, tmp_path):
    mark_bout(store, "cut", 0, 1)
    copy, unmounted_path = shutil.copytree(store.source, tmp_path / "copy"), tmp_path / "away"

    def list_video_directories(directory):
        opened_store = LabelStore.from_source(
            directory, Workspace(tmp_path), [Observation(directory / "a.mp4")]
        )
        return [label.segment.video.parent for label in opened_store.labels]

    assert list_video_directories(copy) == []
    store.source.rename(unmounted_path)
    assert list_video_directories(copy) == [copy]
    assert list_video_directories(unmounted_path.rename(store.source)) == [store.source]
