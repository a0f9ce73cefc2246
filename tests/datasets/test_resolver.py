"""Labels key on an observation's id, and one index assigns them."""

from dataclasses import replace

import pytest

from fgar import Observation, Segment
from fgar.datasets import resolver
from fgar.datasets.dataset import resolve_segments
from fgar.datasets.resolver import ObservationIndex
from fgar.datasets.store.migration import LabelMigration

TRIALS = [Observation("a.mp4", f"t{n}", start=10 * n, end=10 * n + 10) for n in range(200)]
LABELS = [Segment("a.mp4", "groom", None, 10 * n + 1, 10 * n + 2) for n in range(200)]


@pytest.mark.parametrize("name", [None, "m1"])
def test_labels_follow_corrected_metadata(name):
    old = Observation("a.mp4", name, "m1", crop="0,0,64,64", facts={"treatment": "blind"})
    new = replace(old, subject="m2", facts={"treatment": "drug"}, zones="centre: 8,8,16,16")
    index = ObservationIndex([replace(old, name="other", crop="64,0,64,64"), new])
    label = Segment(old, "groom", None, 1, 2)
    assert old.id == new.id
    assert (
        index.assign_segment(label) == index.reassign_segment(label) == label.with_observation(new)
    )
    assert index.match_predicted(old) == [new]


@pytest.mark.parametrize(
    "assign",
    [ObservationIndex(TRIALS).assign_segment, LabelMigration({}, TRIALS, {}).find_destination],
    ids=["reading", "editing the table"],
)
def test_assigning_a_label_visits_only_its_trial(monkeypatch, assign):
    calls, is_within = [], resolver.is_within_observation
    monkeypatch.setattr(
        resolver, "is_within_observation", lambda s: calls.append(s) or is_within(s)
    )
    assert [assign(label).observation for label in LABELS] == TRIALS
    assert len(calls) == len(LABELS)


def test_matching_a_renamed_prediction_visits_only_its_trial(monkeypatch):
    index, calls, compare = ObservationIndex(TRIALS), [], resolver.has_same_pixels
    monkeypatch.setattr(
        resolver, "has_same_pixels", lambda *pair: calls.append(1) or compare(*pair)
    )
    matches = [index.match_predicted(replace(trial, name="old")) for trial in TRIALS]
    assert matches == [[trial] for trial in TRIALS]
    assert len(calls) == len(TRIALS)


@pytest.mark.parametrize(("true_rate", "is_recording"), [(None, False), (1, True)])
def test_rate_is_resolved_before_the_observation_type(
    tmp_path, make_video, true_rate, is_recording
):
    (segment,) = resolve_segments(make_video(tmp_path / "a.mp4", seconds=4), true_rate)
    assert (segment.true_rate, segment.observation.is_recording) == (true_rate, is_recording)
