import pytest

import fgar
from tests.datasets.helpers import (
    list_spans,
)


@pytest.mark.parametrize(
    ("table", "start", "end"),
    [
        ("video,label,start_min,start_sec,end_min,end_sec\na.mp4,cut,1,5,1,12", 65, 72),
        ("video,label,start_min,start_sec,end_min,end_sec\na.mp4,cut,1.25,75,1.5,90", 75, 90),
        ("video,label,start (mm.ss),end (mm.ss)\na.mp4,cut,0.05,1.1", 5, 70),
        ("Film,label,start,end\na.mp4,cut,1,3", 1, 3),
        ("video,filename,label\n1,a.mp4,cut", None, None),
        ("video,actions\na,cut 11.90 19.20", 11.9, 19.2),
        ("video,label,type\na.mp4,cut,offset", None, None),
        ("video,label,start,end,length\na.mp4,cut,5,,20", 5, None),
        ("video,label,timestamp\na.mp4,cut,2024-01-01 10:00", None, None),
    ],
)
def test_unusual_time_and_video_columns_give_expected_span(
    load_beside_long_videos, table, start, end
):
    assert list_spans(load_beside_long_videos({"labels.csv": table})) == [
        ("a.mp4", "cut", start, end)
    ]


def test_end_frame_convention_is_independent_of_row_order(load_beside_long_videos):
    table = "label,start_frame,end_frame\ncut,0,10\ncut,20,30\nmix,10,20"
    assert [span[2:] for span in list_spans(load_beside_long_videos({"a.csv": table}))] == [
        (0, 10),
        (20, 30),
        (10, 20),
    ]


def test_subjects_in_one_video_are_summarised_separately(load_beside_long_videos):
    dataset = load_beside_long_videos({"a.csv": "subject,label,start,end\nm1,dig,1,5\nm2,dig,3,8"})
    assert [(row["group"], row["total"]) for row in fgar.summarise(dataset)] == [
        ("m1", 4),
        ("m2", 5),
    ]
