"""Timelines have as many bouts as the labels, or training warns about the class."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar.datasets.export import write_table
from tests.models.timeline.synthetic_arena import write_recording
from tests.support import run_command

LINEAR_SETTINGS = fgar.Settings.of("fast", sequence_model="linear")


@pytest.fixture(scope="module")
def arena_recordings(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shakes")
    return [write_recording(directory, seed, shake_seconds=0.24) for seed in range(1, 6)]


def fit_recognizer(labels, shared_workspace):
    return fgar.Recognizer(LINEAR_SETTINGS, workspace=shared_workspace).fit(labels)


@pytest.mark.slow
def test_quarter_second_bouts_are_detected_among_long_ones(arena_recordings, shared_workspace):
    *training_recordings, test_recording = arena_recordings
    recognizer = fit_recognizer(
        [label for labels in training_recordings for label in labels], shared_workspace
    )
    (timeline,) = recognizer.segment(test_recording[0].video)
    true_spans, predicted_spans = (
        [bout.span for bout in bouts if bout.label == "shake"]
        for bouts in (test_recording, timeline.segments)
    )
    assert len(true_spans) == 3
    np.testing.assert_allclose(predicted_spans, true_spans, atol=0.2)
    assert recognizer.warnings_ == []


@pytest.mark.slow
def test_train_warns_of_undetected_and_untested_classes(
    arena_recordings, shared_workspace, tmp_path
):
    """Some walks are relabelled 'stroll' or 'once', and only one recording has 'once'."""
    labels = [label for bouts in arena_recordings for label in bouts]
    walk_indices = [index for index, label in enumerate(labels) if label.label == "walk"]
    for index, name in zip(walk_indices[::6], ("stroll", "once", "stroll"), strict=False):
        labels[index] = replace(labels[index], label=name)
    write_table(labels, tmp_path / "labels.csv")
    flags = "--preset=fast", "--set=sequence_model=linear", "--workspace", shared_workspace
    result = run_command("train", tmp_path / "labels.csv", "-o", tmp_path / "a.fgar", *flags)
    stderr = " ".join(result.stderr.split())
    selection = fgar.Recognizer.load(tmp_path / "a.fgar").model_.timeline_selection
    for warning in ("never find 'stroll' in", "could not be tested on 'once'."):
        assert (stderr.count(warning), str(selection).count(warning)) == (1, 1)


@pytest.mark.parametrize("names", ["abab", "abba", "abca", "abcd"])
def test_four_coarse_labels_on_one_recording_suffice(arena_recordings, shared_workspace, names):
    first, *_, last = arena_recordings[0]
    edges = np.linspace(0, last.end, 5).tolist()
    labels = [
        replace(first, label=name, start=start, end=end)
        for name, start, end in zip(names, edges, edges[1:], strict=False)
    ]
    (timeline,) = fit_recognizer(labels, shared_workspace).segment(first.video)
    seconds = Counter()
    for bout in timeline.segments:
        seconds[bout.label] += bout.end - bout.start
    assert seconds.keys() == set(names)
    assert seconds.total() > 0.8 * last.end


@pytest.mark.slow
def test_model_that_predicts_no_bout_warns(arena_recordings, shared_workspace):
    rng, first_labels = np.random.default_rng(0), [labels[0] for labels in arena_recordings]
    labels = [
        replace(first, label=name, start=2 * index, end=2 * index + 2)
        for first in first_labels
        for index, name in enumerate(rng.permutation(list("abc") * 5).tolist())
    ]
    recognizer = fit_recognizer(fgar.load_dataset(labels, partial=True), shared_workspace)
    assert recognizer.segment(first_labels[0].video)[0].segments == ()
    assert recognizer.model_.timeline_selection.labels_nothing
    assert "labels nothing, even in its own recordings" in recognizer.warnings_[0]
