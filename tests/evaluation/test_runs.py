import csv
import json
import shutil

import numpy as np
import pytest

import fgar
from tests.support import SMALL_SETTINGS


def test_run_stores_scores_settings_and_predictions(special_character_run):
    run = fgar.Run(special_character_run.folder)
    summary = run.summary()
    assert summary["n_clips"] == 72
    assert (
        0.7
        < summary["accuracy_interval"][0]
        < summary["accuracy"]
        < summary["accuracy_interval"][1]
    )
    assert np.trace(summary["confusion"]) / 72 == summary["accuracy"]
    assert (run.results.settings, run.results.versions["numpy"]) == (SMALL_SETTINGS, np.__version__)
    with (run.folder / "predictions.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert np.mean([row["label"] == row["predicted"] for row in rows]) == summary["accuracy"]
    assert "'=1+1" in {row["label"] for row in rows}


def test_run_opens_after_its_workspace_moves_and_its_videos_are_deleted(
    small_label_table, tmp_path
):
    for segment in fgar.load_dataset(small_label_table).segments:
        (directory := tmp_path / "old/clips" / segment.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(segment.video, directory)
    run = fgar.evaluate(
        fgar.load_dataset(tmp_path / "old/clips"), SMALL_SETTINGS, workspace=tmp_path / "old"
    )
    accuracy = run.results.accuracy
    moved = (tmp_path / "old").rename(tmp_path / "new") / "runs" / run.folder.name
    assert fgar.Run(moved).results.source == tmp_path / "new/clips"
    assert all(outcome.segment.video.exists() for outcome in fgar.Run(moved).results.outcomes)
    shutil.rmtree(tmp_path / "new/clips")
    assert fgar.Run(moved).summary()["accuracy"] == accuracy


def test_per_threshold_gives_accuracy_and_retained_fraction(special_character_run):
    test_outcomes = special_character_run.results.test_outcomes
    rows = special_character_run.summary()["per_threshold"]
    assert rows[0] == {
        "least_confidence": 0,
        "kept": 1,
        "accuracy": special_character_run.results.accuracy,
    }
    for row in rows:
        is_correct = [
            outcome.is_correct
            for outcome in test_outcomes
            if outcome.confidence >= row["least_confidence"]
        ]
        assert (row["kept"], row["accuracy"]) == pytest.approx(
            (len(is_correct) / 72, np.mean(is_correct))
        )
    assert rows[-1]["kept"] < 1


def test_saved_run_keeps_its_reported_metrics(timeline_run, tmp_path):
    directory = shutil.copytree(timeline_run.folder, tmp_path / "runs/copy")
    reported = json.loads((directory / "summary.json").read_text()) | {"edit": 0.123}
    (directory / "summary.json").write_text(json.dumps(reported))
    assert fgar.Run(directory).summary()["edit"] == 0.123
