"""Labels, windows and predictions belong to an observation, not to its file."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar import Observation, Segment
from fgar.cache.resources import Resources
from fgar.datasets.observation_types import resolve_observation_types
from fgar.datasets.observations import read_observations
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.store.label import Change
from fgar.labelling import edits
from fgar.labelling.active_learner import ActiveLearner
from fgar.labelling.index import SimilarityIndex
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore, read_last_true_rate
from fgar.labelling.timelines import TimelinePredictor
from fgar.measures.corrections import corrected
from fgar.storage.workspace import Workspace
from tests.support import write_moving_texture_video
from tests.ui.arenas import write_arenas


@pytest.fixture
def observations(tmp_path, make_video):
    videos = [make_video(tmp_path / f"videos/{name}.mp4", seconds=10) for name in "ab"]
    metadata = {"treatment": "=drug"}
    return [Observation(videos, f"rat {n}", f"r{n}", 3, facts=metadata) for n in (1, 2)]


def open_store(tmp_path, observations):
    return LabelStore.from_source(tmp_path / "videos", Workspace(tmp_path), observations)


def mark_bout(store, observation, label, start, end):
    store.apply_change(edits.mark_bout(store.labels, Segment(observation, label, None, start, end)))


def describe_bouts(segments):
    return sorted((segment.observation.name, segment.label, *segment.span) for segment in segments)


def list_segments(store):
    return [label.segment for label in store.labels]


def test_edit_does_not_affect_another_subject_in_the_video(tmp_path, observations):
    store = open_store(tmp_path, observations)
    for cells in (
        (observations[0], "rear", 4, 8),
        (observations[1], "rear", 6, 12),
        (observations[1], "no action", 3, 7),
    ):
        mark_bout(store, *cells)
    expected = [("rat 1", "rear", 4, 8), ("rat 2", "no action", 3, 7), ("rat 2", "rear", 7, 12)]
    dataset, reopened = fgar.load_dataset(store.export_path), open_store(tmp_path, observations)
    assert describe_bouts(list_segments(store)) == describe_bouts(dataset.segments) == expected
    assert (dataset.observations, dataset.groups) == (observations, ["r1", "r2"])
    assert (reopened.labels, reopened.revision) == (store.labels, 3)


def test_labels_follow_a_corrected_observation(tmp_path, observations):
    store = open_store(tmp_path, observations)
    mark_bout(store, observations[0], "rear", 4, 8)
    mark_bout(store, observations[0], "sniff", 9, 10)
    changed = replace(observations[0], start=2, crop="0,0,16,16", facts={"dose": "5"})
    store = open_store(tmp_path, [changed, observations[1]])
    assert [(label.segment.observation, label.notes) for label in store.labels] == [
        (changed, (("origin", "marked"),))
    ] * 2
    assert (store.revision, fgar.load_dataset(store.export_path).observations) == (2, [changed])
    store.apply_change(Change("Remove", removed=store.labels[:1]))
    # Removing an observation from the table neither restores nor deletes its labels.
    assert describe_bouts(list_segments(open_store(tmp_path, observations[1:]))) == [
        ("rat 1", "sniff", 9, 10)
    ]


def test_label_is_reassigned_by_subject_unless_ambiguous(observations):
    index, video = ObservationIndex(observations), observations[0].video
    by_subject, by_file = (
        Segment(Observation(video, subject=s), "rear", None, 4, 5) for s in ("r2", None)
    )
    assert index.reassign_segment(by_subject).observation == observations[1]
    assert index.reassign_segment(by_file) == by_file


def test_table_import_edits_one_subject_and_keeps_extra_columns(tmp_path, observations):
    store = open_store(tmp_path, observations)
    for observation in observations:
        mark_bout(store, observation, "rear", 4, 8)
    first, second = csv.DictReader(store.export_path.read_text().splitlines())
    with store.export_path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*first, "light"])
        writer.writeheader()
        writer.writerows([first, second | {"label": "sniff", "light": "dim"}])
    store = open_store(tmp_path, observations)
    store.exporter.apply_import(store.exporter.preview_import())
    assert describe_bouts(list_segments(store)) == [
        ("rat 1", "rear", 4, 8),
        ("rat 2", "sniff", 4, 8),
    ]
    assert [label.get_note("light") for label in store.labels] == ["", "dim"]
    assert {segment.observation for segment in list_segments(store)} == set(observations)


def test_plain_video_export_has_no_observation_columns_and_labels_keep_their_frames(
    tmp_path, observations
):
    slow, fast = (Observation(observations[0].video, true_rate=rate) for rate in (10, 30))
    mark_bout(store := open_store(tmp_path, [slow]), slow, "rear", 3, 6)
    assert store.export_path.read_text().splitlines()[0] == "video,label,start,end,true_rate,origin"
    assert read_last_true_rate(store.source, Workspace(tmp_path), []) == 10
    assert list_segments(open_store(tmp_path, [fast])) == [Segment(fast, "rear", None, 1, 2)]


def test_labels_keep_their_frames_when_true_rate_is_corrected(tmp_path, observations):
    by_header = Observation(observations[0].video, "m1")
    mark_bout(open_store(tmp_path, [by_header]), by_header, "rear", 3, 6)
    fast = replace(by_header, true_rate=30)
    assert list_segments(open_store(tmp_path, [fast])) == [Segment(fast, "rear", None, 1, 2)]


@pytest.mark.slow
def test_suggest_returns_long_videos_as_clips_if_requested_or_labelled_as_clips(tmp_path):
    videos = [tmp_path / f"{video_index}.mp4" for video_index in range(3)]
    for video_index, video in enumerate(videos):
        write_moving_texture_video(video, (9, 3 * video_index), seconds=10, rate=10)
    labels = fgar.load_dataset([Segment(videos[0], "rear"), Segment(videos[1], "sniff")])
    options = {"workspace": tmp_path, "jobs": 1}
    for existing_labels, clips, seconds in (None, False, 2), (None, True, 10), (labels, False, 10):
        rows = fgar.suggest(videos, existing_labels, clips=clips, **options)
        assert {row["end"] - row["start"] for row in rows} == {seconds}


def test_suggestions_search_and_timelines_identify_their_observation(
    demo, shared_workspace, tmp_path
):
    table = write_arenas(demo, tmp_path)
    left, right = (
        segment.observation
        for segment in resolve_observation_types(list(map(Segment, read_observations(table))))
    )
    example = Segment(left, start=5, end=7)
    rows = fgar.suggest(table, workspace=shared_workspace) + fgar.search(
        example, table, workspace=shared_workspace
    )
    assert {(row["observation"], row["subject"], row["treatment"]) for row in rows} == {
        ("left <b>", "ann", "=saline"),
        ("right", "bob", "drug"),
    }
    assert all(row["start"] >= 6 and row["end"] <= 21 for row in rows if row["subject"] == "bob")

    resources = Resources.from_directory(shared_workspace)
    index = SimilarityIndex.load_or_build(
        [Segment(left), Segment(right)], None, fgar.Settings(), resources
    )
    labels = [Segment(right, "early", None, 6, 12), Segment(right, "late", None, 14, 21)]
    predictor = TimelinePredictor.from_learner(
        ActiveLearner.from_labels(index, labels, fgar.Settings()), resources
    )
    predicted_bouts = predictor.predict_bouts(right, resources)
    assert [bout.label for bout in predicted_bouts] == ["early", "late"]
    np.testing.assert_allclose(
        [predicted_bouts[0].span, predicted_bouts[1].span], [(6, 13), (13, 21)], atol=1
    )
    swapped = [replace(label, label=other.label) for label, other in (labels, labels[::-1])]
    refitted = TimelinePredictor.from_learner(
        ActiveLearner.from_labels(index, swapped, fgar.Settings()), resources, predictor
    )
    assert refitted.classifier.windows is predictor.classifier.windows
    assert [bout.label for bout in refitted.predict_bouts(right, resources)] == ["late", "early"]


def test_correction_must_identify_one_observation(tmp_path, observations):
    predictions = [Segment(rat, "rear", None, 4, 8) for rat in observations]
    table = tmp_path / "corrections.csv"
    table.write_text("observation,label,start,end\nrat 2,sniff,4,8")
    assert describe_bouts(corrected(predictions, table).segments) == [
        ("rat 1", "rear", 4, 8),
        ("rat 2", "sniff", 4, 8),
    ]
    table.write_text("video,observation,label,start,end\n,rat 2,sniff,4,8\nvideos/a.mp4,,sniff,4,8")
    with pytest.raises(fgar.FgarError, match="holds several observations"):
        corrected(predictions, table)


def test_session_predicts_no_action_only_after_a_recording_is_finished(
    demo, shared_workspace, tmp_path
):
    first, second, third, *_ = fgar.load_dataset(demo / "recordings").segments
    full_segments = resolve_observation_types([Segment(first.video)])
    resources = Resources.from_directory(shared_workspace)
    SimilarityIndex.load_or_build(full_segments, None, fgar.Settings(), resources)
    store = LabelStore(tmp_path / "labels", demo / "recordings")
    for bout in first, third:
        mark_bout(store, first.video, bout.label, *bout.span)
    session, middle = LabellingSession(full_segments, store, resources), sum(second.span) / 2

    def predict_labels_in_gap():
        bouts = session.predict_bouts(full_segments[0].observation)
        return {bout.label for bout in bouts if bout.span[0] <= middle < bout.span[1]}

    assert "no action" not in predict_labels_in_gap()
    store.apply_change(edits.declare_coverage(store.observations, is_exhaustive=True))
    assert predict_labels_in_gap() == {"no action"}
    assert session.find_disputed_labels(5)[1] <= len(store.labels)
