"""Predictions follow the current table of observations."""

import pytest

import fgar
from fgar import Segment
from fgar.core.segment import PredictionMetadata
from fgar.core.timeline import Timeline
from fgar.datasets.dataset import collect_observations, resolve_segments

LEFT, RIGHT = '"0,0,32,32"', '"32,0,32,32"'
HEADER = "observation,video,crop,start,treatment"


@pytest.fixture
def directory(tmp_path, make_video):
    make_video(tmp_path / "videos" / "a.mp4", seconds=20, size=(64, 32))
    return tmp_path / "videos"


def write_predictions(source, path, true_rate=None):
    """Predict one bout at 10 s, which lasts 1 s in the first observation, 2 s in the second."""
    full_segments = resolve_segments(collect_observations(source), true_rate)
    timelines = [
        Timeline(
            observation,
            10.0,
            (
                Segment(
                    observation,
                    "groom",
                    None,
                    10,
                    10 + n,
                    prediction=PredictionMetadata(0.9, False),
                ),
            ),
        )
        for n, observation in enumerate((segment.observation for segment in full_segments), 1)
    ]
    fgar.write_timelines(timelines, path)
    return path


def summarise_columns(path, *names):
    return [tuple(row.get(name) for name in names) for row in fgar.summarise(path)]


def list_outdated(path):
    return [observation.short_name for observation in fgar.load_dataset(path).outdated]


@pytest.mark.parametrize("table_name", ["observations.csv", "../trials.csv"])
def test_metadata_saved_after_prediction_takes_precedence(directory, tmp_path, table_name):
    table, video = directory / table_name, directory / "a.mp4"
    table.write_text(f"{HEADER}\nm1,{video},{LEFT},,blind\nm2,{video},{RIGHT},,blind")
    path = write_predictions(table, tmp_path / "out/bouts.csv")
    table.write_text(f"{HEADER}\nm1,{video},{LEFT},,drug\nm2,{video},{RIGHT},,saline")
    assert summarise_columns(path, "treatment", "total") == [("drug", 1), ("saline", 2)]
    assert not fgar.load_dataset(path).problems


def test_table_created_after_prediction_applies(directory, tmp_path):
    path = write_predictions(directory, tmp_path / "out/bouts.csv")
    (directory / "observations.csv").write_text(f"{HEADER}\nm1,a.mp4,,4,drug\nm2,other.mp4,,,")
    assert summarise_columns(path, "observation", "treatment", "latency") == [("m1", "drug", 6)]


def test_predictions_stay_with_their_arena_when_names_are_swapped(directory, tmp_path):
    (table := directory / "observations.csv").write_text(
        f"{HEADER}\nm1,a.mp4,{LEFT},,\nm2,a.mp4,{RIGHT},,"
    )
    path = write_predictions(table, tmp_path / "out/bouts.csv")
    table.write_text(f"{HEADER}\nm2,a.mp4,{LEFT},,\nm1,a.mp4,{RIGHT},,")
    assert summarise_columns(path, "observation", "total") == [("m1", 2), ("m2", 1)]
    assert list_outdated(path) == []


def test_changed_crop_or_start_outdates_predictions(directory, tmp_path):
    (table := directory / "observations.csv").write_text(
        f"{HEADER}\nm1,a.mp4,{LEFT},5,\nm2,a.mp4,{RIGHT},,"
    )
    path = write_predictions(table, tmp_path / "out/bouts.csv")
    table.write_text(f'{HEADER}\nm1,a.mp4,{LEFT},2,\nm2,a.mp4,"34,0,30,32",,')
    assert list_outdated(path) == ["m1", "m2"]
    assert summarise_columns(path, "latency", "unseen") == [(8, 3), (10, 0)]


def test_video_split_into_arenas_outdates_predictions(directory, tmp_path):
    path = write_predictions(directory, tmp_path / "out/bouts.csv")
    (directory / "observations.csv").write_text(f"{HEADER}\nm1,a.mp4,{LEFT},,\nm2,a.mp4,{RIGHT},,")
    assert list_outdated(path) == ["a.mp4"]


@pytest.mark.parametrize("is_table_first", [False, True])
def test_rate_given_at_prediction_is_kept(directory, tmp_path, is_table_first):
    table = directory / "observations.csv"
    if is_table_first:
        table.write_text(f"{HEADER}\nm1,a.mp4,,,blind")
    path = write_predictions(directory, tmp_path / "out/bouts.csv", true_rate=5)
    table.write_text(f"{HEADER}\nm1,a.mp4,,,drug")
    assert summarise_columns(path, "treatment", "latency", "share") == [("drug", 10, 1 / 40)]


@pytest.mark.parametrize("name", ["times", "file", "frame", "video", "start", "label", "t"])
def test_observation_may_have_a_column_name(directory, name):
    (directory / "observations.csv").write_text(f"observation,video\n{name},a.mp4")
    rows = f"{name},rear,5.2,5.9\n{name},rear,8,8.3"
    (directory / "labels.csv").write_text(f"observation,label,start,end\n{rows}")
    assert summarise_columns(directory, "observation", "count", "total") == [(name, 2, 1)]
