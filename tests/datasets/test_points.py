"""Events without a duration, and rows without an end."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.loading import load_dataset
from fgar.evaluation.overview import DatasetOverview
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)

HEADER = "video,label,start,end"


@pytest.fixture(scope="module")
def directory(tmp_path_factory, make_video):
    directory = tmp_path_factory.mktemp("points")
    for name in "ab":
        make_video(directory / f"{name}.mp4", seconds=40, rate=2)
    return directory


def list_points(dataset):
    assert all(point.start == point.end for point in dataset.points)
    return [(point.video.stem, point.label, point.start) for point in dataset.points]


@pytest.mark.parametrize(
    ("name", "times", "bout_count"),
    [
        ("events.csv", {"m1": [12, 15, 30], "m2": [3, 9]}, 1),
        ("sheet.csv", {"m1": [12, 15, 30]}, 2),
        ("sheet-equal.csv", {"m1": [12, 15]}, 2),
        ("sheet-onset.csv", {"m1": [0, 5, 12, 15, 20]}, 0),
    ],
)
def test_sample_files_give_expected_points(shared, name, times, bout_count):
    dataset = load_dataset(shared / "cases/point-events" / name)
    expected = [(video, time) for video in times for time in times[video]]
    assert [(video, time) for video, _, time in list_points(dataset)] == expected
    assert len(dataset.segments) == bout_count
    assert {observation.video.stem for observation in dataset.observations} >= times.keys()
    assert not any(diagnostic.is_error for diagnostic in dataset.problems)


@given(st.sets(st.integers(0, 20), min_size=2, max_size=6))
def test_point_notations_give_the_same_points(load_table, ticks):
    times = sorted(2 * tick for tick in ticks)
    for header, row in [
        (HEADER, "{0},{0}"),
        (HEADER, "{},"),
        (HEADER, "{},NA"),
        ("video,label,onset", "{}"),
        ("video,label,time", "{}"),
        ("video,label,time,duration", "{},0"),
        ("video,label,time,duration", "{},"),
        ("video,label,time,event type", "{},point"),
        ("video,label,start,end,type", "{},,POINT"),
    ]:
        dataset = load_table(header, *(f"a.mp4,nip,{row.format(time)}" for time in times))
        assert list_points(dataset) == [("a", "nip", time) for time in times]
        assert (dataset.segments, len(dataset.observations)) == ((), 1)


def test_repeated_class_without_ends_is_inferred_to_be_points(load_table):
    rows = ["nip,2,", "nip,4,", "dig,5,8", "yawn,20,", "dig,30,"]
    dataset = load_table(HEADER, *(f"a.mp4,{row}" for row in rows), "b.mp4,rest,,")
    assert list_points(dataset) == [("a", "nip", 2), ("a", "nip", 4), ("a", "yawn", 20)]
    assert [row[1:] for row in list_spans(dataset)] == [
        ("dig", 5, 8),
        ("dig", 30, None),
        ("rest", None, None),
    ]


@pytest.mark.parametrize("first", ["yawn", "dig"])
@pytest.mark.parametrize(("meaning", "end"), [("point", 2), ("next", 5), ("video", None)])
def test_empty_end_before_later_labels_requires_a_choice(load_table, first, meaning, end):
    lines = [HEADER, f"a.mp4,{first},2,", "a.mp4,dig,5,8"]
    with pytest.raises(ChoiceNeededError, match=r"row 2\. .*--empty-end") as raised:
        load_table(*lines)
    assert (raised.value.option, meaning in raised.value.choices) == ("empty_end", True)
    dataset = load_table(*lines, empty_end=meaning)
    assert (*dataset.points, *dataset.segments)[0].end == end


def test_points_are_assigned_merged_and_dropped(load_table, directory):
    trials = pd.DataFrame(
        {
            "observation": ["early", "late"],
            "video": directory / "a.mp4",
            "start": [0, 20],
            "end": [10, 30],
        }
    )
    rows = (f"a.mp4,{row}" for row in ("nip,0,0", "bite,25,25", "nip,35,35", "yawn,3,3"))
    dataset = load_table(HEADER, *rows, observations=trials, merge=["bite=nip"], drop=["yawn"])
    points = [(point.observation.name, point.label, point.start) for point in dataset.points]
    assert points == [("early", "nip", 0), ("late", "nip", 25)]


def test_points_do_not_split_gaps_and_are_excluded_from_training(load_table):
    rows = ["a.mp4,dig,0,5", "a.mp4,nip,10,10", "a.mp4,yawn,20,20", "b.mp4,nip,10,10"]
    dataset = load_table(HEADER, *rows, no_action=True, drop=["yawn"])
    assert list_spans(dataset)[1:] == [("a.mp4", "no action", 5, 40), ("b.mp4", "no action", 0, 40)]
    assert dataset.problems == ()
    diagnostics = DatasetOverview(dataset).diagnostics
    (warning,) = (item for item in diagnostics if item.code == "point_events_excluded")
    assert "2 point events of 'nip'" in warning.description
    assert len(dataset.subset(classes="nip").points) == 2


def test_point_without_a_time_is_an_invalid_row(load_table):
    dataset = load_table("video,label,onset", "a.mp4,nip,2", "a.mp4,nip,", "a.mp4,nip,9")
    assert (dataset.segments, len(dataset.points)) == ((), 2)
    assert_diagnostics(
        dataset,
        [("invalid_row", "table.csv, row 3", "'nip' has no time")],
        [("starts_without_ends", "table.csv", "--empty-end next")],
    )


def test_end_marker_of_a_bout_is_not_a_point(load_table):
    dataset = load_table("video,label,time,duration", "a.mp4,dig,1.24,3.48", "a.mp4,dig,4.72,0")
    assert (len(dataset.segments), dataset.points) == (1, ())
    assert_diagnostics(dataset, warnings=[("end_markers_ignored", "table.csv, row 3")])


def test_onsets_with_a_status_are_paired(load_table):
    rows = ["dig,2,start", "nip,3,point", "dig,5,stop", "dig,9,"]
    dataset = load_table("video,label,onset,status", *(f"a.mp4,{row}" for row in rows))
    assert (list_spans(dataset), list_points(dataset)) == (
        [("a.mp4", "dig", 2, 5)],
        [("a", "nip", 3)],
    )
    assert_diagnostics(dataset, [("invalid_row", "table.csv, row 5", "status is ''")])


def test_evenly_spaced_times_require_a_choice(load_table):
    lines = ["video,label,time", *(f"a.mp4,dig,{time}" for time in range(0, 40, 5))]
    with pytest.raises(ChoiceNeededError, match="--empty-end next"):
        load_table(*lines)
    assert load_table(*lines, empty_end="next").segments[1].span == (5, 10)


def test_dataframe_without_ends_gives_points(directory):
    frame = pd.DataFrame(
        {"video": directory / "a.mp4", "label": "nip", "start": [2, 9], "end": None}
    )
    assert list_points(load_dataset(frame)) == [("a", "nip", 2), ("a", "nip", 9)]


def test_invalid_points_are_reported(load_table):
    rows = ["a.mp4,dig,0,5", "a.mp4,dig,9,9", "a.mp4,nip,50,50", "gone.mp4,nip,1,1"]
    dataset = load_table(HEADER, *rows)
    errors = [
        ("invalid_row", "table.csv, row 4", "'nip' at 50 s", "outside"),
        ("missing_video", "table.csv", "gone.mp4", "1 of 2 videos"),
    ]
    assert_diagnostics(
        dataset, errors, [("mixed_points_and_bouts", "table.csv, row 3", "'dig' at 9 s")]
    )
    assert list_points(dataset.present) == [("a", "dig", 9)]
