import pytest

from tests.datasets.helpers import (
    assert_diagnostics,
)

BORIS_HEADER = (
    "Observation id,Source,Media duration (s),FPS,Subject,Behavior,Behavior type,Start,Stop"
)


def test_video_is_found_by_the_suffix_of_a_foreign_path(load_label_rows, tmp_path, make_video):
    disk = tmp_path / "disk"
    videos = [make_video(disk / name) for name in ("cut/1.mp4", "peel/1.mp4", "peel/2.mp4")]
    rows = [r"C:\Lab\Cut\1.MP4,a", "/mnt/peel/1.mp4,b", "2.avi,c", "cut/2.mp4,d", "1.mp4,e"]
    dataset = load_label_rows(*rows, videos=disk)
    assert dataset.videos == [*videos, tmp_path / "cut/2.mp4"]
    errors = [
        ("missing_video", "labels.csv", "cut/2.mp4"),
        ("invalid_row", "labels.csv, row 6", "'1.mp4' could be any of"),
    ]
    assert_diagnostics(dataset, errors)


@pytest.mark.parametrize(
    ("video", "declared_paths", "present_count"),
    [
        ("day1/0.mp4", ["E:/study/day2/0.mp4"], 0),
        ("monday/0.mp4", ["E:/monday/0.mp4", "E:/friday/0.mp4"], 1),
        ("monday/0.mp4", ["E:/monday/1.mp4", "E:/friday/0.mp4"], 0),
        ("0.mp4", ["E:/monday/0.mp4", "E:/friday/0.mp4"], 0),
        ("media/0.mp4", ["E:/lab/0.mp4"], 1),
    ],
)
def test_video_in_a_conflicting_directory_is_not_matched(
    load_temporary_table, tmp_path, make_video, video, declared_paths, present_count
):
    make_video(tmp_path / video)
    dataset = load_temporary_table(
        "video,label", *(f"{path},x{n}" for n, path in enumerate(declared_paths)), videos=tmp_path
    )
    assert [segment.label for segment in dataset.present.segments] == ["x0"][:present_count]


def test_declared_duration_selects_among_videos_with_one_name(
    load_temporary_table, tmp_path, make_video
):
    make_video(tmp_path / "short/0.mp4", seconds=4)
    long_video = make_video(tmp_path / "long/0.mp4", seconds=9)
    dataset = load_temporary_table(
        BORIS_HEADER,
        "a,player #1:0.mp4,9,10,,dig,STATE,1,2",
        "b,player #1:0.mp4,300,10,,dig,STATE,1,2",
    )
    assert dataset.videos == [long_video]
    assert_diagnostics(dataset, [("invalid_row", "table.csv, row 3", "lasts 300 s")])


def test_absent_videos_give_one_error(load_temporary_table, tmp_path, make_video):
    make_video(tmp_path / "0.mp4")
    dataset = load_temporary_table("video,label", *(f"{n}.mp4,x" for n in range(130)))
    assert (len(dataset.segments), len(dataset.present.segments)) == (130, 1)
    assert_diagnostics(
        dataset, [("missing_video", "table.csv", "1.mp4", "first of 129", "1 of 130 videos")]
    )
