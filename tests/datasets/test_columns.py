import re
import zipfile
from itertools import pairwise

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.core.errors import DataError
from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.loading import load_dataset
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)

DIG_AND_REAR = [("a.mp4", "dig", 2, 5), ("a.mp4", "rear", 10, 12)]


@pytest.fixture(scope="module")
def directory(tmp_path_factory, make_video):
    directory = tmp_path_factory.mktemp("columns")
    for name in "abcd":
        make_video(directory / f"{name}.mp4", seconds=20, rate=10)
    return directory


@pytest.mark.parametrize(
    ("times", "dig", "rear"),
    [
        ("from,to", "2,5", "10,12"),
        ("Onset (s),Offset (s)", "2,5", "10,12"),
        ("t_start,t_end", "2,5", "10,12"),
        ("StartTime,StopTime", "0:02,0:05", "10 s,0m 12s"),
        ("time,duration", "2,3", "10,2"),
        ("begin,Length (seconds)", "2,3", "10,2"),
        ("start_ms,end_ms", "2000,5000", "10000,12000"),
        ("first_frame,last_frame", "20,49", "100,119"),
        ("frame_start,n_frames", "20,30", "100,20"),
        ("start frame,duration", "20,30", "100,20"),
        ("start_frame,stop_frame,start_timestamp,stop_timestamp", "1,2,2,5", "3,4,10,12"),
        ("onset,offset", "00:00:02:000,00:00:05:000", "00:00:10:000,00:00:12:000"),
        ("Start TC,End TC", "00:00:02:00,00:00:05:00", "00:00:10:00,00:00:12:00"),
    ],
)
@pytest.mark.parametrize("names", ["video,label", "File Name,Behaviour", "video_id,action"])
def test_common_column_names_are_recognised(load_table, names, times, dig, rear):
    video = "a" if "id" in names else "a.mp4"
    dataset = load_table(f"{names},{times}", f"{video},dig,{dig}", f"{video},rear,{rear}")
    assert list_spans(dataset) == [pytest.approx(row) for row in DIG_AND_REAR]
    assert (dataset.format, dataset.problems) == ("label table", ())


@given(
    lengths=st.lists(st.integers(2, 30), min_size=2, max_size=6),
    first=st.integers(0, 1),
    is_included=st.booleans(),
)
def test_adjacent_frame_ranges_leave_no_gap_in_any_convention(
    load_table, lengths, first, is_included
):
    starts = [sum(lengths[:n]) for n in range(len(lengths) + 1)]
    pairs = list(pairwise(starts))
    rows = (f"a.mp4,x{a},{a + first},{b + first - is_included}" for a, b in pairs)
    segments = load_table("video,label,start_frame,end_frame", *rows).segments
    assert [segment.span for segment in segments] == [
        pytest.approx((a / 10, b / 10)) for a, b in pairs
    ]


@pytest.mark.parametrize(("last", "end"), [("100", 1.5), ("900", 1.9)])
def test_three_digit_timecode_field_is_frames_if_below_the_rate(load_table, last, end):
    lines = "video,label,start,end", f"a.mp4,dig,00:00:00:000,00:00:01:{last}"
    assert load_table(*lines, label_rate=200).segments[0].end == end


def test_columns_option_assigns_roles(load_table):
    lines = ["Film;Wer;Was;Von, ca.;Bis", "a.mp4;Ute;dig;20;49", "a.mp4;Ute;rear;100;119"]
    with pytest.raises(ChoiceNeededError, match="'Film', 'Wer', 'Was'") as raised:
        load_table(*lines)
    assert (raised.value.option, raised.value.table.name) == ("columns", "table.csv")
    mapping = "video=film, label=Was,group=Wer,start=Von, ca.,end=Bis,unit=frames"
    dataset = load_table(*lines, columns=mapping)
    assert list_spans(dataset) == DIG_AND_REAR
    assert dataset.groups == ["Ute"]
    for invalid, message in ("video=Film,label=Wo", "'Wo'"), ("Film", "Write it as"):
        with pytest.raises(DataError, match=message):
            load_table(*lines, columns=invalid)


@pytest.mark.parametrize(
    ("columns", "first", "second"),
    [
        ("Von,Bis", "a.mp4,dig,2,5", "b.mp4,rear,10,12"),
        ("Zeit", "a.mp4,dig,0:02", "b.mp4,rear,0:10"),
        ("when", "a.mp4,dig,2-5", "b.mp4,rear,10-12"),
        ("Sekunde", "a.mp4,dig,2", "a.mp4,rear,10"),
        ("time", "a.mp4,dig,2", "b.mp4,rear,10"),
        ("start,Ende", "a.mp4,dig,2,5", "a.mp4,rear,10,12"),
        ("duration", "a.mp4,dig,2", "a.mp4,rear,10"),
    ],
)
def test_unused_time_columns_require_a_choice(load_table, columns, first, second):
    lines = [f"video,label,{columns}", first, second]
    with pytest.raises(ChoiceNeededError, match=f"times in .*'{columns.split(',')[-1]}'"):
        load_table(*lines)
    assert {(s.start, s.end) for s in load_table(*lines, columns="start=").segments} == {
        (None, None)
    }


def test_metadata_columns_are_not_read_as_times(load_table):
    header = "video,label,length,age,weight,time of day,type,set"
    dataset = load_table(header, "a.mp4,dig,20,3,25,night,wild,1", "b.mp4,rear,20,4,31,day,tame,2")
    assert [(s.start, s.split) for s in dataset.segments] == [(None, None)] * 2


def test_two_label_columns_require_a_choice(load_table):
    with pytest.raises(ChoiceNeededError, match="any of 'behavior', 'category'"):
        load_table("file,behavior,category", "a.mp4,dig,nesting")
    assert load_table("file,class_id,class_name", "a.mp4,3,dig").classes == ["dig"]


def test_label_cells_may_contain_time_ranges(load_table):
    dataset = load_table("File,Classes", "a.mp4, rear[10 to 12]; dig (SW)[2 to 5; 6-7]; sit")
    assert [row[1:] for row in list_spans(dataset)] == [
        ("rear", 10, 12),
        ("dig (SW)", 2, 5),
        ("dig (SW)", 6, 7),
    ]
    assert_diagnostics(dataset, [("invalid_row", "table.csv, row 2", "'sit'", "no times")])


@pytest.mark.parametrize(("name", "encoding"), [("log.csv", "utf-8"), ("log.txt", "utf-16")])
@pytest.mark.parametrize("has_durations", [True, False])
def test_observer_log_gives_bouts_and_points(load_table, name, encoding, has_durations):
    rows = [
        ("Time_Relative_sf", "Duration_sf", "Observation", "Subject", "Behavior", "Event_Type"),
        ("2,0", "3", "a", "rat", "dig", "State start"),
        ("3,5", "0", "a", "rat", "squeak", "Point"),
        ("5,0", "0", "a", "rat", "dig", "State stop"),
        ("10,0", "2", "a", "rat", "rear", "State start"),
        ("12,0", "0", "a", "rat", "rear", "State stop"),
    ]
    lines = (
        ";".join(f'"{c}"' for n, c in enumerate(row) if n != 1 or has_durations) for row in rows
    )
    dataset = load_table(*lines, name=name, encoding=encoding)
    assert (list_spans(dataset), dataset.format, dataset.groups) == (
        DIG_AND_REAR,
        "Observer XT",
        ["rat"],
    )
    assert [(point.label, point.span) for point in dataset.points] == [("squeak", (3.5, 3.5))]
    assert_diagnostics(dataset)


@pytest.mark.parametrize(
    ("names", "splits"),
    [(["train", "Val"], ["train", "test"]), (["train", "val", "test"], ["train", "train", "test"])],
)
def test_validation_split_is_test_only_without_a_test_split(load_table, names, splits):
    rows = (f"{video}.mp4,x,{name}" for video, name in zip("abc", names, strict=False))
    assert [segment.split for segment in load_table("video,label,subset", *rows).segments] == splits


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["01", "1", "P 2", "p02"], ["01", "01", "P 2", "P 2"]),
        (["Jos\u00e9", "Jose\u0301", "1.0", "1"], ["Jos\u00e9", "Jos\u00e9", "1.0", "1.0"]),
        (["10", "1", "100", "1.01"], ["10", "1", "100", "1.01"]),
        (["ann", "", "bob", ""], ["ann", "ann", "bob", "bob"]),
    ],
)
def test_group_spellings_are_merged(load_table, cells, groups):
    rows = (f"{video}.mp4,x,{name}" for video, name in zip("abcd", cells, strict=True))
    assert [
        segment.group for segment in load_table("video,label,Subject ID", *rows).segments
    ] == groups


def test_equivalent_unicode_labels_are_one_class(load_table):
    cells = "pour cafe\u0301", "pour\xa0caf\u00e9", "pour caf\u00e9"
    rows = (f"{video}.mp4,{label}" for video, label in zip("abc", cells, strict=True))
    assert {segment.label for segment in load_table("video,label", *rows).segments} == {cells[-1]}


def test_group_on_one_row_applies_to_the_whole_video(load_table):
    dataset = load_table(
        "video,label,group,start,end", "a.mp4,x,,0,1", "a.mp4,y,ann,1,2", "b.mp4,x,,0,1"
    )
    assert [segment.group for segment in dataset.segments] == ["ann", "ann", None]


def test_workbook_fills_merged_cells_and_requires_formula_values(directory):
    book = openpyxl.Workbook()
    for row in (
        ["video", "label", "start", "end"],
        ["a.mp4", "dig", 2, 5],
        [None, "rear", 10, 12],
        ["b.mp4", "dig", 1, "=C4+1"],
    ):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(path := directory / "book.xlsx")
    dataset = load_dataset(path)
    assert list_spans(dataset) == DIG_AND_REAR
    assert_diagnostics(dataset, [("invalid_row", "book.xlsx, row 4", "the end", "formula")])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(directory / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>2</v>", old.read(name)))
    assert list_spans(load_dataset(directory / "saved.xlsx"))[2] == ("b.mp4", "dig", 1, 2)


def test_merge_and_drop_accept_wildcards(load_table):
    labels = ["Fall (FW)", "Fall [BW]", "sit*", "sitting"]
    rows = [f"{video}.mp4,{label}" for video, label in zip("abcd", labels, strict=True)]
    assert load_table("video,label", *rows, merge=("Fall*=fall",), drop=("sit*",)).classes == [
        "fall",
        "sitting",
    ]
    assert load_table("video,label", *rows, drop=("*[BW]", "sit?*")).classes == ["Fall (FW)"]
