"""Scoring a saved model on new labels."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import fgar
from fgar.core.registry import METHODS
from fgar.evaluation.summary import build_summary
from fgar.ui.layout import PAGES
from fgar.ui.server import WORKSPACE_VARIABLE, get_app_script_path
from tests.evaluation.reencoding import reencode_video
from tests.support import run_command, run_json_command, write_moving_texture_video
from tests.test_extending import NearestMean

VERSION_1 = Path(__file__).parents[1] / "formats/1"


@pytest.fixture
def options(shared_workspace):
    return {"workspace": shared_workspace, "jobs": 1}


@pytest.fixture(autouse=True)
def remove_new_runs(shared_workspace, timeline_run):
    """Remove each test's runs, because other tests expect only their own in the workspace."""
    before = set(shared_workspace.glob("runs/*"))
    yield
    for directory in set(shared_workspace.glob("runs/*")) - before:
        shutil.rmtree(directory)


def test_fold_model_reproduces_the_results_of_its_fold(timeline_run, options):
    results = timeline_run.results
    test_outcomes = [outcome for outcome in results.outcomes if outcome.fold == 0]
    labels = [outcome.segment for outcome in test_outcomes]
    run = fgar.score(timeline_run.model_path(0), labels, timeline=True, **options)
    assert [outcome.predicted for outcome in run.results.outcomes] == [
        outcome.predicted for outcome in test_outcomes
    ]
    assert run.results.timelines[0].predicted == results.timelines[0].predicted
    summary = run.summary()
    assert summary.keys() == timeline_run.summary().keys()
    assert (
        summary["per_recording"]
        == build_summary(results)["per_recording"][: len(summary["per_recording"])]
    )
    assert "has seen none" in summary["holds_for"]
    assert fgar.load_dataset(run.results.source).segments == tuple(labels)


def test_training_videos_and_their_copies_are_reported(
    recognizer, kitchen, held_out_segments, options, tmp_path
):
    first, second = kitchen.segments[:2]
    copy = replace(second, video=reencode_video(second.video, tmp_path / "copy.mkv"))
    results = fgar.score(recognizer, [first, copy, *held_out_segments], **options).results
    is_in_training = [row["fold"] == "seen in training" for row in results.per_clip()]
    assert is_in_training == [True, True] + [False] * len(held_out_segments)
    correct_count = sum(
        prediction.label == prediction.segment.label
        for prediction in recognizer.predict(held_out_segments)
    )
    assert f"has seen 2 of {len(held_out_segments) + 2} videos" in results.holds_for
    assert f"{correct_count} of {len(held_out_segments)} clips are correct" in results.holds_for


def test_videos_used_only_in_refit_count_as_training_videos(model_file, held_out_segments, options):
    refitted = fgar.Recognizer.load(model_file, **options).refit(held_out_segments)
    assert (
        "has seen 2 of 2 videos"
        in fgar.score(refitted, held_out_segments[:2], **options).results.holds_for
    )


def test_unknown_classes_count_as_errors_with_a_warning(
    model_file, recognizer, held_out_segments, options
):
    segments = [segment for segment in held_out_segments if segment.label in ("chop", "stir")]
    labels = [replace(segment, label=segment.label.replace("stir", "mix")) for segment in segments]
    run = fgar.score(model_file, labels, **options)
    correct_count = sum(
        prediction.label == prediction.segment.label == "chop"
        for prediction in recognizer.predict(segments)
    )
    assert run.results.accuracy == correct_count / len(segments) > 0
    assert run.results.classes == sorted([*recognizer.model_.classes, "mix"])
    (warning,) = (
        diagnostic for diagnostic in run.results.problems if diagnostic.code == "unknown_classes"
    )
    assert warning.values == {"classes": "'mix'", "count": "2"}
    with pytest.raises(fgar.FgarError, match=r"'mix'.*--merge"):
        fgar.score(model_file, [replace(segment, label="mix") for segment in segments], **options)


def test_timelines_are_scored_with_missing_and_additional_classes(timeline_run, options):
    first, second, *_ = classes = timeline_run.results.classes
    labels = [outcome.segment for outcome in timeline_run.results.outcomes if outcome.fold == 0]
    original, changed = (
        fgar.score(timeline_run.model_path(0), data, timeline=True, **options).summary()
        for data in (labels, fgar.load_dataset(labels, drop=(first,), merge=(f"{second}=zz",)))
    )
    before, after = (
        {row["label"]: row["true_duration"] for row in summary["per_recording"]}
        for summary in (original, changed)
    )
    assert after == pytest.approx(before | {first: 0, second: 0, "zz": before[second]}, abs=0.1)
    assert list(after) == [*classes, "zz"]
    assert 0 < changed["frame_accuracy"] < original["frame_accuracy"]


def test_model_of_format_1_is_scored(demo, options):
    model, labels = VERSION_1 / "runs/recordings/model.fgar", fgar.load_dataset(demo / "recordings")
    labels = labels.subset(groups=labels.groups[0])
    results = fgar.score(model, labels, timeline=True, **options).results
    predictions = fgar.Recognizer.load(model, **options).predict(labels)
    assert [outcome.predicted for outcome in results.outcomes] == [
        prediction.label for prediction in predictions
    ]
    assert results.timeline_scores.to_json()["frame_accuracy"] > 0.5
    assert "only by file hash" in results.holds_for


def test_registered_method_is_scored(small_label_table, timeline_run, options, monkeypatch):
    monkeypatch.setitem(METHODS, "nearest mean", f"{NearestMean.__module__}:NearestMean")
    recognizer = fgar.Recognizer(fgar.Settings(method="nearest mean"), **options).fit(
        small_label_table
    )
    run = fgar.score(recognizer, small_label_table, **options)
    is_correct = [
        prediction.label == prediction.segment.label
        for prediction in recognizer.predict(fgar.load_dataset(small_label_table))
    ]
    assert run.results.accuracy == np.mean(is_correct)
    assert "does not record its training videos" in run.results.holds_for
    parts = [
        replace(segment, start=1.0, end=1.5)
        for segment in fgar.load_dataset(small_label_table).segments
    ]
    with pytest.raises(fgar.FgarError, match="labels only clips"):
        fgar.score(recognizer, parts, timeline=True, **options)


def test_score_command_counts_an_unreadable_video_as_an_error(
    model_file, held_out_segments, shared_workspace, tmp_path
):
    (tmp_path / "broken.mp4").write_text("text")
    table = tmp_path / "labels.csv"
    table.write_text(
        f"video,label\nbroken.mp4,chop\n{held_out_segments[0].video},{held_out_segments[0].label}"
    )
    summary = run_json_command(
        "score", model_file, table, "--jobs=1", status=1, cwd=shared_workspace
    )
    assert (summary["n_clips"], len(summary["unlabelled"]), summary["accuracy"]) == (2, 1, 0.5)
    result = run_command("score", table, table, cwd=shared_workspace)
    assert (result.returncode, "model" in result.stderr) == (2, True)


def test_score_raises_if_no_clip_gets_a_label(model_file, options, tmp_path):
    still = fgar.Segment(write_moving_texture_video(tmp_path / "still.mp4", (0, 0)), "chop")
    with pytest.raises(fgar.FgarError, match=r"no score.\nNothing moves"):
        fgar.score(model_file, [still], **options)


def test_app_pages_open_a_scored_run(
    model_file, kitchen, held_out_segments, options, shared_workspace, monkeypatch
):
    labels = [
        kitchen.segments[0],
        held_out_segments[0],
        replace(held_out_segments[-1], label="mix"),
    ]
    run = fgar.score(model_file, labels, **options)
    monkeypatch.setenv(WORKSPACE_VARIABLE, str(shared_workspace))
    for view in ("Results", "Trajectories", "Attribute space", "Mixtures"):
        app = AppTest.from_file(str(get_app_script_path()), default_timeout=120).switch_page(
            PAGES[view][0]
        )
        app.query_params["run"] = run.folder.name
        app.run()
        assert [*app.exception, *app.error] == []
        assert app.get("plotly_chart")
