"""Prediction tables, ELAN files and label stores that fgar 0.3.0 wrote. Never regenerate them.

`3/more.tar.xz` includes their synthetic videos. The tables contain every `reason` sentence of that
release, and the sentence decides whether a row's time is `unseen`. The two `edited` files were then
changed as in a spreadsheet and in ELAN. No command produces the two reasons in
`unscored-and-empty.csv`, so `fgar.write_timelines` wrote it from constructed timelines.

| Label store | `no_action` | Contains |
|---|---|---|
| `recordings` | true | plain videos, every `origin`, extra columns, two undone changes |
| `parts` | false | observations with two files, a crop, a start, an end and a `true_rate` |
| `clips` | unset | whole clips with a `true_rate`, whose directory was moved after labelling |
"""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import fgar
from fgar.labelling.store import LabelStore
from fgar.labelling.store_directories import list_store_sources
from fgar.storage.label_database import DatabaseSetting, read_setting
from fgar.storage.workspace import Workspace
from tests.support import extract_archive

ARCHIVE = Path(__file__).parent / "3/more.tar.xz"
EXPECTED = json.loads(ARCHIVE.with_name("more-answers.json").read_text())
SEGMENT_FIELDS = ("video", "label", "group", "start", "end", "split", "true_rate")
# Each label store, and the prediction table that it corrects.
PREDICTION_TABLES = {
    "labels/recordings": "timelines/overlapping.csv",
    "labels/parts": "timelines/parts.csv",
}

# Label database 2 replaces the setting `no_action` with a marker on each of these recordings.
PARTIAL_VIDEOS = {
    "labels/recordings": {"videos/synthetic_new_scene.mp4", "videos/synthetic_plain.mp4"},
    "labels/parts": {"videos/synthetic_plain.mp4", "videos/synthetic_dropouts.mp4"},
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Shared by the tests that only read."""
    return extract_archive(ARCHIVE, tmp_path_factory.mktemp("stored"))


def to_relative_json(value, workspace):
    text = json.dumps(value, default=lambda path: Path(os.path.normpath(path)).as_posix())
    return json.loads(text.replace(f"{workspace.as_posix()}/", ""))


def list_fields(segment):
    return [getattr(segment, name) for name in SEGMENT_FIELDS]


def describe_dataset(dataset, workspace):
    description = {
        "segments": [list_fields(segment) for segment in dataset.segments],
        "summary": fgar.summarise(dataset, track=False),
    }
    return to_relative_json(description, workspace)


def describe_corrections(workspace, name):
    dataset = fgar.corrected(workspace / PREDICTION_TABLES[name], workspace / name / "labels.csv")
    return describe_dataset(dataset, workspace)


def describe_store(workspace, name):
    """Return its settings, its rows, and its states after each possible redo and then undo."""
    directory = workspace / name
    source = list_store_sources(Workspace(workspace))[directory]
    store = LabelStore(directory, source)

    def list_original_rows():
        return [row for row in store.rows if row.get_note("origin") != "partial"]

    def describe_state():
        rows = [[*list_fields(row.segment), dict(row.notes)] for row in list_original_rows()]
        return {"classes": list(store.classes), "rows": rows}

    description = {
        "videos": source,
        "settings": {key: read_setting(directory, key) for key in DatabaseSetting},
        "is_table_edited": bool(store.exporter.edited_digest),
        "observations": [row.segment.observation.to_full_row() for row in list_original_rows()],
        "current": describe_state(),
        "redo": [{"title": change.title} | describe_state() for change in iter(store.redo, None)],
        "undo": [{"title": change.title} | describe_state() for change in iter(store.undo, None)],
    }
    return to_relative_json(description, workspace)


def select_expected_keys(actual, expected):
    """Remove the keys that a later release added to `actual`, at any depth."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: select_expected_keys(actual[key], value) for key, value in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        return [select_expected_keys(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def assert_datasets_equal(actual, expected):
    """Compare everything but the wording of a `reason`, which a later release may change."""
    assert actual["segments"] == expected["segments"]
    actual_rows, expected_rows = (
        [row | {"reason": bool(row.get("reason"))} for row in description["summary"]]
        for description in (actual, expected)
    )
    assert select_expected_keys(actual_rows, expected_rows) == expected_rows


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in EXPECTED["datasets"]
        if name.removesuffix("/labels.csv") not in PARTIAL_VIDEOS
    ],
)
def test_table_has_the_same_segments_and_summary(workspace, name):
    actual = describe_dataset(fgar.load_dataset(workspace / name), workspace)
    assert_datasets_equal(actual, EXPECTED["datasets"][name])


@pytest.mark.parametrize(("name", "partial_videos"), PARTIAL_VIDEOS.items())
def test_no_action_setting_becomes_markers(workspace, name, partial_videos):
    """Partly labelled recordings lose their counts, and a finished one always has `no action`."""
    database_before = (workspace / name / "labels.sqlite").read_bytes()
    actual = describe_dataset(fgar.load_dataset(workspace / name), workspace)
    expected = EXPECTED["datasets"][f"{name}/labels.csv"]
    added = [["videos/synthetic_novel.mp4", "no action", "s3", 3, 10, None, None]]
    assert actual["segments"] == expected["segments"] + (added if name == "labels/parts" else [])
    rows = {(row["observation"], row["label"]): row for row in actual["summary"]}
    for row in expected["summary"]:
        is_partial = row["video"] in partial_videos
        for key in ("count", "total", "mean", "latency", "share"):
            assert rows[row["observation"], row["label"]][key] == (None if is_partial else row[key])
    assert (workspace / name / "labels.sqlite").read_bytes() == database_before


@pytest.mark.parametrize(("is_exhaustive", "origin"), [("true", "finished"), ("false", "partial")])
def test_no_action_setting_skips_selected_labels(tmp_path, is_exhaustive, origin):
    directory = extract_archive(ARCHIVE, tmp_path) / "labels/recordings"
    with closing(sqlite3.connect(directory / "labels.sqlite")) as database, database:
        database.execute("DELETE FROM labels WHERE notes LIKE '%finished%' OR class = 'cut'")
        database.execute("UPDATE settings SET value = ? WHERE name = 'no_action'", [is_exhaustive])
    rows = LabelStore(directory, tmp_path / "videos").rows
    assert {row.segment.video.stem for row in rows if row.get_note("origin") == origin} == {
        "synthetic_new_scene",
        "synthetic_dropouts",
    }


@pytest.mark.parametrize("name", PREDICTION_TABLES)
def test_corrected_predictions_have_the_same_segments_and_summary(workspace, name):
    assert_datasets_equal(describe_corrections(workspace, name), EXPECTED["corrections"][name])


@pytest.mark.parametrize("name", EXPECTED["stores"])
def test_label_store_has_the_same_rows_settings_and_history(tmp_path, name):
    actual = describe_store(extract_archive(ARCHIVE, tmp_path), name)
    expected = EXPECTED["stores"][name]
    settings = {key: value for key, value in expected["settings"].items() if key != "no_action"}
    expected = expected | {"settings": settings}
    assert select_expected_keys(actual, expected) == expected
