"""Timelines of actions that occur simultaneously."""

from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar.core.class_groups import ClassGroups
from fgar.datasets.export import write_table
from fgar.evaluation.summary import build_summary
from tests.support import SMALL_SETTINGS


def test_simultaneous_movements_are_detected_and_exported(demo, shared_workspace, tmp_path):
    dataset = fgar.load_dataset(demo / "overlaps")
    assert dataset.problems == ()
    results = fgar.evaluate(
        dataset, replace(SMALL_SETTINGS, mixtures=64), timeline=True, workspace=shared_workspace
    ).results
    scores = {row["label"]: row for row in results.timeline_scores.to_class_rows()}
    assert scores.pop("wave")["kappa"] > 0.7
    assert np.mean([row["frame_f1"] for row in scores.values()]) > 0.5
    timeline = results.timelines[0].predicted
    assert ClassGroups.from_segments(timeline.segments).overlaps.any()
    for name in ("out.csv", "out.eaf"):
        fgar.write_timelines([timeline], tmp_path / name)
        assert set(fgar.load_dataset(tmp_path / name).segments) == set(timeline.segments)
    assert (tmp_path / "out.eaf").read_text().count("<TIER ") == 2


def test_coarse_label_is_learned_over_real_words(shared, shared_workspace, tmp_path):
    dataset = fgar.load_dataset(shared / "data/grid-lips/timeline.csv")
    words = [word for word in dataset.segments if word.video in dataset.videos[:40]]
    speech = []
    for video in dataset.videos[:40]:
        spoken_words = [word for word in words if word.video == video and word.label != "silence"]
        speech.append(replace(spoken_words[0], label="speech", end=spoken_words[-1].end))
    labels = [
        replace(segment, split="test" if segment.video in dataset.videos[:8] else "train")
        for segment in words + speech
    ]
    write_table(labels, tmp_path / "labels.csv")
    results = fgar.evaluate(
        tmp_path, SMALL_SETTINGS, timeline=True, workspace=shared_workspace
    ).results
    scores = {row["label"]: row for row in results.timeline_scores.to_class_rows()}
    assert (scores["speech"]["frame_f1"], scores["speech"]["count_bias"]) == pytest.approx(
        (1, 0), abs=0.15
    )
    assert build_summary(results)["frame_accuracy"] > 0.75
