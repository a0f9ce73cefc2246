from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar import Recognizer, Segment
from fgar.datasets.export import write_table
from fgar.video.files import compute_content_digest
from tests.support import SMALL_SETTINGS


def test_missing_videos_are_not_scored_and_unreadable_ones_count_as_errors(
    small_label_table, shared_workspace, tmp_path
):
    segments = fgar.load_dataset(small_label_table).segments
    absent = [
        replace(segment, video=tmp_path / f"{index}.mp4")
        for index, segment in enumerate(segments * 3)
    ]
    (tmp_path / "0.mp4").write_text("broken")
    write_table([*segments, *absent], tmp_path / "labels.csv")
    complete, partial = (
        fgar.evaluate(table, SMALL_SETTINGS, workspace=shared_workspace).summary()
        for table in (small_label_table, tmp_path)
    )
    assert complete["coverage"] is None
    assert partial["n_clips"] == 9
    assert len(partial["problems"]) == len(complete["problems"]) + 2
    assert "9 of 32 videos and 9 of 32 clips" in partial["coverage"]
    assert np.isclose(9 * partial["accuracy"], 8 * complete["accuracy"])


def test_fold_models_exclude_their_test_clips_and_reproduce_their_predictions(
    special_character_run, shared_workspace
):
    for fold in range(6):
        test_outcomes = [
            outcome for outcome in special_character_run.results.outcomes if outcome.fold == fold
        ]
        segments = [outcome.segment for outcome in test_outcomes]
        recognizer = Recognizer.load(
            special_character_run.model_path(fold), workspace=shared_workspace
        )
        model = recognizer.model_
        contents = {compute_content_digest(segment.video) for segment in segments}
        assert len(model.examples) == 60
        assert not contents & {
            *model.features.encoder.training_fingerprints,
            *(example.content for example in model.examples),
        }
        assert [prediction.label for prediction in recognizer.predict(segments)] == [
            outcome.predicted for outcome in test_outcomes
        ]
        vectors = np.load(special_character_run.model_path(fold).with_suffix(".npy"))
        np.testing.assert_allclose(vectors, recognizer.transform(segments), atol=1e-5)


def test_shuffled_labels_score_at_chance(kitchen, shared_workspace):
    labels = np.random.default_rng(0).permutation([segment.label for segment in kitchen.segments])
    segments = tuple(
        replace(segment, label=str(label))
        for segment, label in zip(kitchen.segments, labels, strict=True)
    )
    results = fgar.evaluate(
        replace(kitchen, segments=segments), SMALL_SETTINGS, workspace=shared_workspace
    ).results
    assert results.accuracy < 0.33
    assert np.mean([outcome.confidence for outcome in results.test_outcomes]) < 0.35


def test_scores_are_independent_of_the_worker_count(small_label_table, shared_workspace):
    serial, parallel = (
        fgar.evaluate(
            fgar.load_dataset(small_label_table),
            SMALL_SETTINGS,
            workspace=shared_workspace,
            jobs=jobs,
        )
        for jobs in (1, 2)
    )
    assert np.array_equal(serial.results.scores, parallel.results.scores)


def test_unreadable_clips_and_rare_classes_count_as_errors_and_are_listed(
    small_label_table, held_out_segments, shared_workspace, tmp_path
):
    (tmp_path / "empty.mp4").touch()
    dataset = fgar.load_dataset(small_label_table)
    rare = replace(held_out_segments[-1], group="performer 1")
    segments = (*dataset.segments, Segment(tmp_path / "empty.mp4", "chop", "performer 2"), rare)
    summary = fgar.evaluate(
        replace(dataset, segments=segments), SMALL_SETTINGS, workspace=shared_workspace
    ).summary()
    assert (summary["n_clips"], summary["accuracy"]) == (10, 0.8)
    assert [row["video"] for row in summary["unlabelled"]] == [str(tmp_path / "empty.mp4")]
    assert "empty.mp4" in summary["problems"][0]
    assert "'whisk' is too rare" in summary["problems"][1]


def test_classes_that_coincide_with_groups_raise_and_leave_no_run(
    small_label_table, shared_workspace
):
    dataset, before = fgar.load_dataset(small_label_table), set(shared_workspace.glob("runs/*"))
    segments = tuple(replace(segment, group=segment.label) for segment in dataset.segments)
    with pytest.raises(fgar.FgarError, match="No fold has two classes"):
        fgar.evaluate(
            replace(dataset, segments=segments), SMALL_SETTINGS, workspace=shared_workspace
        )
    assert set(shared_workspace.glob("runs/*")) == before


def test_single_recording_is_evaluated_despite_a_missing_video_and_an_edge_label(
    timeline_run, demo, shared_workspace
):
    dataset = fgar.load_dataset(demo / "recordings")
    labels = [segment for segment in dataset.segments if segment.video == dataset.videos[0]]
    edge = replace(labels[0], end=0.2)
    typo = replace(labels[1], video=shared_workspace / "typo.mp4")
    results = fgar.evaluate(
        replace(dataset, segments=(*labels, edge, typo)), SMALL_SETTINGS, workspace=shared_workspace
    ).results
    assert results.folds == "5 blocks of time"
    assert [outcome.segment for outcome in results.outcomes if outcome.predicted] == [*labels, edge]
    assert "1 of 2 videos" in results.coverage
    assert results.accuracy > 0.5


def test_timelines_are_scored_on_entire_held_out_recordings(
    timeline_run, small_label_table, shared_workspace
):
    summary = fgar.Run(timeline_run.folder).summary()
    assert len(timeline_run.results.timelines) == 4
    assert min(summary[key] for key in ("frame_accuracy", "edit", "f1_10", "f1_25", "f1_50")) > 0.65
    with pytest.raises(fgar.FgarError, match="start and an end"):
        fgar.evaluate(
            fgar.load_dataset(small_label_table), timeline=True, workspace=shared_workspace
        )
