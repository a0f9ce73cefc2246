"""DataFrames and segments as input, and DataFrames as output."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import fgar
from fgar.core.segment import PredictionMetadata
from fgar.core.timeline import Gap, Timeline, Timelines


@pytest.fixture(scope="module")
def recordings(demo):
    return fgar.load_dataset(demo / "recordings")


def test_dataset_round_trips_through_segments_and_dataframes(kitchen, recordings):
    for dataset in kitchen, recordings:
        for source in dataset.to_frame(), iter(dataset.segments):
            assert fgar.load_dataset(source).segments == dataset.segments


def test_load_dataset_validates_each_dataframe_row(recordings, monkeypatch):
    video = recordings.videos[0]
    monkeypatch.chdir(video.parent)
    rows = [(1, 7, 0, 2), (2, None, 2, 4), (None, 7, 4, 5), (1, 7, 6, 5), (1, 7, "soon", 9)]
    frame = pd.DataFrame(rows, columns=["label", "group", "start", "end"]).assign(video=video.name)
    dataset = fgar.load_dataset(frame, merge=("2=two",))
    assert dataset.segments == (
        fgar.Segment(video, "1", "7", 0, 2),
        fgar.Segment(video, "two", "7", 2, 4),
    )
    locations = sorted(diagnostic.location for diagnostic in dataset.problems)
    assert locations == ["row 2", "row 3", "row 4"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["file", "label"], "but not 'video'"),
        (["video", "label", "Onset"], "'Onset', which would be ignored"),
        (["video", "label", "animal"], "no 'group'"),
    ],
)
def test_load_dataset_rejects_missing_or_misnamed_columns(columns, message):
    with pytest.raises(fgar.FgarError, match=message):
        fgar.load_dataset(pd.DataFrame([["a"] * len(columns)], columns=columns))


def test_subset_selects_by_names_predicate_mask_or_indices(kitchen):
    frame = kitchen.to_frame()
    expected = tuple(s for s in kitchen.segments if (s.label, s.group) == ("chop", "performer 2"))
    mask = (frame.label == "chop") & (frame.group == "performer 2")
    subsets = (
        kitchen.subset(classes=["chop"], groups="performer 2"),
        kitchen.subset(lambda segment: segment in expected),
        kitchen.subset(mask),
        kitchen.subset(frame.index[mask]),
    )
    assert {subset.segments for subset in subsets} == {expected}
    assert repr(subsets[0]).endswith(": 2 clips, 2 videos, 1 class, 1 group>")
    with pytest.raises(fgar.FgarError, match="no class 'chip'"):
        kitchen.subset(classes="chip")
    with pytest.raises(fgar.FgarError, match=f"below {len(kitchen.segments)}"):
        kitchen.subset([True, False])


def test_run_to_frame_and_repr_match_the_results(timeline_run):
    results, frame = timeline_run.results, timeline_run.to_frame()
    assert frame.is_right.mean() == (frame.label == frame.predicted).mean() == results.accuracy
    assert f"{results.accuracy:.1%}" in repr(results)
    assert len(repr(results)) < 150
    assert repr(timeline_run) == f"Run({str(timeline_run.folder)!r})"


def test_predictions_to_frame_has_a_row_per_clip(recognizer, held_out_segments, tmp_path):
    predictions = recognizer.predict(
        [replace(held_out_segments[0], video=tmp_path / "no.mp4"), *held_out_segments]
    )
    missing_row, frame = predictions.to_frame().iloc[0], predictions.to_frame()[1:]
    assert list(frame.label) == [prediction.label for prediction in predictions[1:]]
    assert list(frame.filter(like="p(").max(axis=1)) == list(frame.confidence)
    assert recognizer.predict(frame).to_frame().confidence.tolist() == list(frame.confidence)
    assert (pd.isna(missing_row.label), missing_row.reason) == (True, predictions[0].reason)


def test_timelines_to_frame_includes_gaps_and_failed_recordings():
    bout, gap = fgar.Segment(Path("a"), "chop", start=1, end=3), Gap(0, 1, "too short")
    labelled = Timeline(
        bout.observation, 3, (replace(bout, prediction=PredictionMetadata(0.9, False)),), (gap,)
    )
    frame = Timelines(
        [labelled, Timeline(fgar.Observation.from_video("b"), reason="broken")]
    ).to_frame()
    cells = frame[["video", "end", "label", "reason"]].fillna({"end": 0}).fillna("")
    assert cells.values.tolist() == [
        ["a", 1, "", "too short"],
        ["a", 3, "chop", ""],
        ["b", 0, "", "broken"],
    ]
    assert len(labelled.to_frame()) == 2
