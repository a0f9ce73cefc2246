from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fgar
from fgar.datasets.loading import load_dataset
from tests.datasets.helpers import (
    TWO_VIDEOS,
    assert_diagnostics,
    format_rows,
    list_spans,
)


def generate_tables(labels):
    flags = [f"{int(label == 'dig')},{int(label == 'rear')}" for label in labels]
    rows = list(enumerate(zip(labels, flags, strict=True)))
    yield ["video,frame,label", *(f"a.mp4,{n},{label}" for n, (label, _) in rows)]
    yield ["Frame;Behavior", *(f"{n + 1};{label}" for n, (label, _) in rows)]
    yield ["Time,Default", *(f"{n / 10},{label}" for n, (label, _) in rows)]
    yield [",background,dig,rear", *(f"{n},{int(not label)},{flags}" for n, (label, flags) in rows)]
    rest = ["0.5,0.25,0,0"] * (40 - len(rows))
    yield ["nose_x,speed,dig,rear", *(f"{n}.5,0.25,{flags}" for n, (_, flags) in rows), *rest]
    yield ["frame,dig,rear", *(f"{n},{flags}" for n, (_, flags) in rows)]


@pytest.fixture(scope="module")
def video(tmp_path_factory, make_video):
    return make_video(tmp_path_factory.mktemp("frames") / "a.mp4")


@pytest.mark.parametrize(
    "table",
    [
        "dig,stop\n" + format_rows(lambda n: f"{'1' * (10 <= n < 20)},{'1' * (n >= 80)}"),
        "frame,dig,stop\n" + format_rows(lambda n: f"{n},{int(10 <= n < 20)},{int(n >= 80)}"),
        "frame,label\n"
        + format_rows(lambda n: f"{n},{'dig' if 10 <= n < 20 else 'stop' * (n >= 80) or 'NA'}"),
        ",x,Probability_dig,dig,Probability_stop,stop\n"
        + format_rows(lambda n: f"{n},1.2,0.3,{int(10 <= n < 20)},0.4,{int(n >= 80)}"),
    ],
    ids=["empty for 0", "a class named like a column", "NA", "probabilities"],
)
def test_flag_and_label_layouts_give_the_same_bouts(load_beside_long_videos, table):
    assert list_spans(load_beside_long_videos({"a.csv": table})) == [
        ("a.mp4", "dig", 10, 20),
        ("a.mp4", "stop", 80, 100),
    ]


@pytest.mark.parametrize(
    "name", ["mouse", "Subject", "observer", "set", "type", "stop", "fps", "t"]
)
@pytest.mark.parametrize(
    "header", [",background,{},dig", "frame,still,{},dig", "frame,still,dig,{}"]
)
def test_class_may_have_a_column_role_name(load_beside_long_videos, name, header):
    table = f"{header.format(name)}\n" + format_rows(
        lambda n: f"{n},{int(n > 9)},{int(n < 5)},{int(4 < n < 10)}"
    )
    dataset = load_beside_long_videos({"a.csv": table})
    assert (set(dataset.classes) - {"still"}, dataset.groups) == ({name, "dig"}, [])


@pytest.mark.parametrize(
    ("row", "classes", "groups"),
    [
        (lambda n: f"{n},{int(n < 5)},1", ["dig", "mouse"], []),
        (lambda n: f"{n},1,1", ["dig"], ["1"]),
        (lambda n: f"{n % 50},{n // 50},1", ["dig"], ["0", "1"]),
    ],
)
def test_flag_column_is_a_subject_id_if_constant_or_stacked(
    load_beside_long_videos, tmp_path, row, classes, groups
):
    lines = [line.split(",") for line in ["frame,mouse,dig", *format_rows(row).split()]]
    for order in (0, 1, 2), (0, 2, 1):
        table = "\n".join(",".join(cells[n] for n in order) for cells in lines)
        dataset = load_beside_long_videos(
            {"a.csv": table}, "" if (tmp_path / "a.mp4").exists() else TWO_VIDEOS
        )
        assert (dataset.classes, dataset.groups) == (classes, groups)


def test_duplicate_frame_rows_form_one_bout(load_beside_long_videos):
    table = "frame,label\n" + format_rows(lambda n: f"{n // 2},dig")
    assert list_spans(load_beside_long_videos({"a.csv": table})) == [("a.mp4", "dig", 0, 50)]


def test_simba_zone_columns_are_not_classes(load_beside_long_videos):
    header = ",x,Low_prob_detections_0.75,Nest Animal_1 Nose in zone,dig\n"
    assert load_beside_long_videos(
        {"a.csv": header + format_rows("{},1.5,1,1,1".format)}
    ).classes == ["dig"]


def test_fewer_rows_than_frames_require_label_rate(load_beside_long_videos, tmp_path):
    dataset = load_beside_long_videos(
        {"a.csv": "dig,rear\n" + format_rows(lambda n: f"{int(n < 5)},0", 50)}
    )
    assert_diagnostics(dataset, [("invalid_row", "a.csv", "50 rows", "a.mp4 has 100 frames")])
    assert list_spans(fgar.load_dataset(tmp_path, label_rate=0.5)) == [("a.mp4", "dig", 0, 10)]


def test_absent_class_has_zero_total(load_beside_long_videos):
    header = "frame,dig,rear\n"
    files = {
        "a.csv": header + format_rows(lambda n: f"{n},{int(n < 5)},0"),
        "b.csv": header + format_rows("{},0,0".format),
    }
    assert [row["total"] for row in fgar.summarise(load_beside_long_videos(files))] == [5, 0, 0, 0]


@given(st.lists(st.sampled_from(["dig", "rear", ""]), min_size=1, max_size=30))
def test_each_run_of_frames_is_a_segment(video, labels):
    labels = ["dig", *labels]
    runs = [list(run) for _, run in groupby(enumerate(labels), lambda pair: pair[1])]
    expected = sorted(
        (run[0][0] / 10, (run[-1][0] + 1) / 10, run[0][1]) for run in runs if run[0][1]
    )
    for lines in generate_tables(labels):
        video.with_name("a_labels.csv").write_text("\n".join(lines))
        dataset = load_dataset(video.parent)
        assert (dataset.format, dataset.videos, len(dataset.problems)) == (
            "per-frame table",
            [video],
            "speed" in lines[0],
        )
        assert (
            sorted((round(s.start, 6), round(s.end, 6), s.label) for s in dataset.segments)
            == expected
        )


def test_deepethogram_project_ignores_predictions_and_unlabelled_frames(load_files):
    table = ",background,dig\n0,1,0\n1,1,0\n2,0,1\n3,0,1\n4,-1,-1\n5,-1,-1\n6,1,0\n7,1,0"
    files = {
        f"{m}/{m}_{stem}.csv": table for m in ("m1", "m2") for stem in ("labels", "predictions")
    }
    videos = ["m1/m1.mp4", "m2/m2.mp4"]
    assert list_spans(load_files(files, videos)) == [
        ("m1.mp4", "dig", 0.2, 0.4),
        ("m2.mp4", "dig", 0.2, 0.4),
    ]
    gaps = [
        s.span for s in load_files(files, videos, no_action=True).segments if s.label == "no action"
    ]
    assert gaps == [(0, 0.2), (0.6, 0.8)] * 2


def test_simba_project_reads_only_targets(load_files):
    files = {
        "csv/features_extracted/a.csv": ",x,in_zone\n0,1.5,1\n1,2.5,1",
        "csv/targets_inserted/a.csv": ",in_zone,x,attack\n0,1,1.5,0\n1,1,2.5,1",
    }
    assert list_spans(load_files(files, ["videos/a.mp4"])) == [("a.mp4", "attack", 0.1, 0.2)]
