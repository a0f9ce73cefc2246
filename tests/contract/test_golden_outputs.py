"""Train and apply models on the demo, and compare the results with those of release 0.3.0.

`golden.json` has that release's JSON output of the same commands, without paths and messages.
Never regenerate it. The preset `fast` downloads nothing, and the other settings save time.
"""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import run_json_command

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
SMALL_MODEL = ("--preset=fast", "--mixtures=16", "--set=mixture_samples=6000")
TIMELINE_MODEL = (*SMALL_MODEL, "--set=sequence_model=linear")
FRAME_RATE = 25

# Each tolerance is at least twice the largest deviation, given beside it, in three other runs:
# with seed 1; with newer libraries; and with the demo encoded at another quality and Numba, OpenCV
# and OpenBLAS restricted to SSE.
SCORE_TOLERANCES = {
    "accuracy": 0.06,  # 0.028
    "macro_f1": 0.06,  # 0.028
    "mean_ap": 0.02,  # 0.003
    "calibration_error": 0.04,  # 0.010
    "still_accuracy": 0.08,  # 0.014
    "frame_accuracy": 0.015,  # 0.001
    "frame_macro_f1": 0.015,  # 0.001
    "kappa": 0.03,  # 0.003
    "edit": 0.05,  # 0.021
    "f1_10": 0.03,  # 0.009
    "f1_25": 0.03,  # 0.009
    "f1_50": 0.03,  # 0.009
}
MEAN_TOLERANCES = {
    "count": 0.5,  # 0
    "total": 0.3,  # 0.06
    "mean": 0.2,  # 0.012
    "latency": 0.2,  # 0
    "share": 0.015,  # 0.003
}
MAX_CHANGED_CLIP_COUNT = 4  # 2 of 72
HIGH_CONFIDENCE_TOLERANCE = 0.04  # 0.004
LOW_CONFIDENCE_TOLERANCE = 0.25  # 0.12
MIN_FRAME_AGREEMENT = 0.98  # 0.995
BOUT_COUNT_TOLERANCE = 2  # 1
SECONDS_TOLERANCE = 0.5  # 0.20


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("outputs")


@pytest.fixture(scope="module")
def run_fgar(shared_workspace, output_directory):
    def run_in_output_directory(*arguments):
        return run_json_command(
            *arguments, "--workspace", shared_workspace, "--jobs=1", cwd=output_directory
        )

    return run_in_output_directory


def select_keys(row, expected):
    return {key: row[key] for key in expected}


def list_frame_labels(bouts, duration):
    labels = np.full(round(duration * FRAME_RATE), "", object)
    for label, start, end in bouts:
        labels[round(start * FRAME_RATE) : round(end * FRAME_RATE)] = label
    return labels


def assert_scores_match(actual, expected):
    assert select_keys(actual, expected["exact"]) == expected["exact"]
    for name, value in expected["scores"].items():
        assert actual[name] == pytest.approx(value, abs=SCORE_TOLERANCES[name]), name
    assert [[row["label"], row["clips"]] for row in actual["per_class"]] == expected["per_class"]
    assert [[row["group"], row["clips"]] for row in actual["per_group"]] == expected["per_group"]
    # Each clip with another prediction changes two cells.
    differences = np.subtract(actual["confusion"], expected["confusion"])
    assert np.abs(differences).sum() <= 2 * MAX_CHANGED_CLIP_COUNT


def test_evaluate_on_kitchen_clips(run_fgar, demo):
    assert_scores_match(run_fgar("evaluate", demo, *SMALL_MODEL), GOLDEN["evaluate clips"])


def test_train_and_predict_on_kitchen_clips(run_fgar, demo, output_directory):
    with (demo / "labels.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = [(demo / row["video"], row["label"], row["group"]) for row in csv.DictReader(file)]
    with (output_directory / "training.csv").open("w", newline="", encoding="utf-8") as file:
        training_rows = [row for row in rows if row[2] != "performer 6"]
        csv.writer(file).writerows([("video", "label", "group"), *training_rows])
    model = run_fgar("train", "training.csv", "-o", "kitchen.fgar", "--preset=fast")
    assert select_keys(model, GOLDEN["train clips"]) == GOLDEN["train clips"]

    expected = GOLDEN["predict"]
    videos = [demo / "kitchen" / row["video"] for row in expected]
    predictions = run_fgar("predict", "kitchen.fgar", *videos)
    for actual, row in zip(predictions, expected, strict=True):
        assert Path(actual["video"]).name == row["video"]
        exact_keys = ("label", "calibrated", "new_scene")
        assert select_keys(actual, exact_keys) == select_keys(row, exact_keys)
        is_confident = row["confidence"] > 0.95
        tolerance = HIGH_CONFIDENCE_TOLERANCE if is_confident else LOW_CONFIDENCE_TOLERANCE
        assert actual["confidence"] == pytest.approx(row["confidence"], abs=tolerance)
        # The other clips are near the threshold of `unfamiliar`, which depends on the seed.
        if is_confident:
            assert actual["unfamiliar"] == row["unfamiliar"]


def test_evaluate_timelines_on_experiment(run_fgar, demo):
    actual = run_fgar("evaluate", demo / "experiment", "--timeline", *TIMELINE_MODEL)
    expected = GOLDEN["evaluate timelines"]
    assert_scores_match(actual, expected)
    assert actual["timeline_choice"]
    kappas = {row["label"]: row["kappa"] for row in actual["agreement"]}
    assert kappas == pytest.approx(expected["kappas"], abs=SCORE_TOLERANCES["kappa"])
    agreement_keys = "frame_f1 count_bias duration_bias count_correlation duration_correlation"
    assert actual["agreement"][0].keys() >= set(agreement_keys.split())
    for row, values in zip(actual["per_recording"], expected["per_recording"], strict=True):
        observation, label, true_count, true_duration, predicted_count, predicted_duration = values
        assert (row["observation"], row["label"], row["true_count"]) == (
            observation,
            label,
            true_count,
        )
        assert row["true_duration"] == pytest.approx(true_duration)
        assert row["predicted_count"] == pytest.approx(predicted_count, abs=BOUT_COUNT_TOLERANCE)
        assert row["predicted_duration"] == pytest.approx(predicted_duration, abs=SECONDS_TOLERANCE)


def test_train_segment_and_summarise_on_experiment(run_fgar, demo):
    model = run_fgar("train", demo / "experiment", "-o", "insects.fgar", *TIMELINE_MODEL)
    assert select_keys(model, GOLDEN["train timelines"]) == GOLDEN["train timelines"]

    observations = demo / "experiment/observations.csv"
    timelines = run_fgar("segment", "insects.fgar", observations, "-o", "bouts.csv")
    for actual, expected in zip(timelines, GOLDEN["segment"], strict=True):
        assert select_keys(actual, expected["exact"]) == expected["exact"]
        bouts = [(bout["label"], bout["start"], bout["end"]) for bout in actual["segments"]]
        assert len(bouts) == pytest.approx(len(expected["bouts"]), abs=BOUT_COUNT_TOLERANCE)
        actual_labels = list_frame_labels(bouts, actual["duration"])
        expected_labels = list_frame_labels(expected["bouts"], actual["duration"])
        assert np.mean(actual_labels == expected_labels) >= MIN_FRAME_AGREEMENT
        confidence = np.mean([bout["confidence"] for bout in actual["segments"]])
        assert confidence == pytest.approx(
            expected["mean_confidence"], abs=HIGH_CONFIDENCE_TOLERANCE
        )

    rows = run_fgar("summarise", "bouts.csv", "--by", "treatment")
    means = {(row["treatment"], row["label"], row["measure"]): row["mean"] for row in rows}
    for treatment, label, measure, mean in GOLDEN["summarise"]:
        tolerance = MEAN_TOLERANCES[measure]
        assert means[treatment, label, measure] == pytest.approx(mean, abs=tolerance), measure
