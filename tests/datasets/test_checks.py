import shutil
import socket

import pytest

from fgar.core.errors import VideoError
from fgar.video.decoding import probe_video
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)


def test_invalid_times_are_rejected_and_small_overruns_trimmed(load_label_rows):
    rows = ["a.mp4,a,2,1", "a.mp4,b,1,1", "a.mp4,c,4,4.2", "a.mp4,d,3,46", "a.mp4,e,-3,1"]
    dataset = load_label_rows(*rows, "a.mp4,f,3,5", "a.mp4,g,-0.1,1")
    assert list_spans(dataset) == [("a.mp4", "f", 3, 4), ("a.mp4", "g", 0, 1)]
    errors = [
        ("invalid_row", "labels.csv, row 2", "end (1 s) is before the start (2 s)"),
        ("invalid_row", "labels.csv, row 4", "outside a.mp4", "4 s"),
        ("invalid_row", "labels.csv, row 5", "'d' from 3 s to 46 s", "outside"),
        ("invalid_row", "labels.csv, row 6", "outside"),
    ]
    assert_diagnostics(dataset, errors, [("labels_trimmed", "labels.csv, row 7", "2 labels")])


@pytest.mark.parametrize("name", ["labels.csv", "x" * 300])
def test_unreadable_video_keeps_its_segments_and_is_reported_once(load_label_rows, tmp_path, name):
    dataset = load_label_rows("a.mp4,cut", f"{name},cut,0,1", f"{name},peel,1,2")
    with pytest.raises(VideoError) as raised:
        probe_video(tmp_path / name)
    [diagnostic] = dataset.problems
    assert len(dataset.segments) == 3
    assert diagnostic.is_error
    assert (diagnostic.code, diagnostic.location) == ("unreadable_video", "labels.csv, row 3")
    assert diagnostic.description == str(raised.value)


def test_url_or_playlist_opens_no_connection(load_label_rows, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/live.ts"
        (tmp_path / "list.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{url}\n#EXT-X-ENDLIST\n"
        )
        errors = [
            ("unreadable_video", "labels.csv, row 2", "is a URL"),
            ("unreadable_video", "labels.csv, row 3", "a playlist"),
        ]
        assert_diagnostics(load_label_rows(f"{url},cut", "list.m3u8,cut"), errors)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_anomalous_labels_give_warnings(load_label_rows, tmp_path):
    shutil.copy(tmp_path / "a.mp4", tmp_path / "copy.mp4")
    dataset = load_label_rows(
        "a.mp4,take out,0,3", "a.mp4,stir,1,2", "a.mp4,stir,1,2", "a.mp4,stir,1.2,3",
        "a.mp4,Take  out,3,4", "copy.mp4,stir",
    )  # fmt: skip
    assert len(dataset.segments) == 5
    warnings = [
        ("overlapping_labels", "labels.csv, row 5", "'stir' from 1.2 s to 3 s", "row 3"),
        ("duplicate_label", "labels.csv, row 4", "labels.csv, row 3"),
        ("similar_labels", "labels.csv, row 6", "--merge 'Take  out=take out'"),
        ("duplicate_video", str(tmp_path / "a.mp4"), "copy.mp4"),
    ]
    assert_diagnostics(dataset, warnings=warnings)


def test_all_labels_are_rejected_if_most_are_outside_the_video(
    load_temporary_table, tmp_path, make_video
):
    make_video(tmp_path / "a.mp4")
    dataset = load_temporary_table(
        "video,label,start,end", "a.mp4,x,0,3", "a.mp4,y,10,19", "a.mp4,z,20,39"
    )
    assert dataset.segments == ()
    assert_diagnostics(
        dataset, [("invalid_row", "table.csv, row 2", "2 of the 3 labels", "unit=frames")]
    )
