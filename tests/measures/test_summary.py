from pathlib import Path

import pytest

import fgar
from fgar import Segment
from fgar.core.timeline import UnobservedReason
from tests.support import run_command, run_json_command

KEYS = ("label", "count", "total", "mean", "latency", "share", "unlabelled")


@pytest.fixture
def table(tmp_path, make_video):
    for name in "ab":
        make_video(tmp_path / f"{name}.mp4", seconds=10)
    rows = ["a.mp4,dig,1,3", "a.mp4,dig,4,8", "a.mp4,=sit,2,5", "b.mp4,dig,,"]
    (tmp_path / "labels.csv").write_text("\n".join(["video,label,start,end", *rows]))
    return tmp_path / "labels.csv"


def test_summary_has_a_row_per_observation_and_label(table):
    rows = run_json_command("summarise", table)
    assert [(Path(row["video"]).name, *map(row.get, KEYS)) for row in rows] == [
        ("a.mp4", "=sit", 1, 3, 3, 2, 0.3, 3),
        ("a.mp4", "dig", 2, 6, 3, 1, 0.6, 3),
        ("b.mp4", "=sit", 0, 0, 0, None, 0, 0),
        ("b.mp4", "dig", 1, 10, 10, 0, 1, 0),
    ]
    assert rows == fgar.summarise(table)


def test_bout_is_counted_in_its_first_bin_and_its_duration_is_split(table):
    rows = [row for row in fgar.summarise(table, bin=6) if row["label"] == "dig"][:2]
    assert [(row["bin_start"], row["bin_end"], *map(row.get, KEYS[1:])) for row in rows] == [
        (0, 6, 2, 4, 3, 1, pytest.approx(2 / 3), 1),
        (6, 10, 0, 2, 0, None, 0.5, 2),
    ]
    for seconds, message in (0, "above 0"), (1e-7, "larger bin"):
        with pytest.raises(fgar.FgarError, match=message):
            fgar.summarise(table, bin=seconds)


def test_output_table_is_not_loaded_as_labels_and_never_overwrites_them(table):
    output = table.with_name("out.csv")
    assert run_command("summarise", table, "-o", output).returncode == 0
    assert (
        output.read_text().splitlines()[1]
        == "a.mp4,a.mp4,,'=sit,1,3.0,3.0,2.0,0.3,3.0,0.0,0.0,3.0,"
    )
    table.rename(table := table.with_name("mine.csv"))
    assert fgar.load_dataset(table.parent).source == table
    content = table.read_bytes()
    result = run_command("summarise", table, "-o", table)
    assert (result.returncode, table.read_bytes()) == (2, content)
    assert f"{table.name} contains" in result.stderr


def test_overlapping_labels_merge_and_adjacent_labels_do_not(table):
    spans = (0, 2), (1, 3), (3, 4)
    (row,) = fgar.summarise(
        fgar.load_dataset([Segment(table.parent / "a.mp4", "dig", None, *s) for s in spans])
    )
    assert (row["count"], row["total"]) == (2, 4)


def test_unscored_observation_has_empty_rows(table):
    table.with_name("observations.csv").write_text("video,subject\na.mp4,m1\nb.mp4,m2\nc.mp4,m3")
    rows = [row for row in fgar.summarise(table) if row["subject"] == "m3"]
    assert [(row["count"], row["reason"]) for row in rows] == [
        (None, UnobservedReason.UNSCORED)
    ] * 2


def test_sampled_windows_give_shares_but_no_counts(table):
    table.write_text("video,label,start,end,origin\na.mp4,dig,0,1,random\na.mp4,sit,4,7,random")
    rows = fgar.summarise(table)
    assert [(row["count"], row["share"], row["unseen"]) for row in rows] == [
        (None, 0.25, 6),
        (None, 0.75, 6),
    ]


def test_unfamiliar_column_is_read_from_a_spreadsheet_export(table):
    rows = ["a.mp4;dig;0;6;0,9;TRUE", "a.mp4;dig;7;8;0,9;FALSE", "a.mp4;dig;9;9,5;;"]
    table.write_text("\n".join(["video;label;start;end;confidence;unfamiliar", *rows]))
    (row,) = fgar.summarise(table)
    assert (row["total"], row["unfamiliar"], row["confirmed"]) == (7.5, 6, 0.5)
    assert "'a.mp4' is unfamiliar" in run_command("summarise", table).stderr


def test_command_compares_subjects_and_writes_a_report(table):
    table.with_name("observations.csv").write_text("video,subject,sex\na.mp4,m1,<f>\nb.mp4,m2,<f>")
    report = table.with_name("figures.html")
    rows = run_json_command("summarise", table, "--by", "sex", "--report", report, "--bin", 5)
    first = next(row for row in rows if (row["label"], row["measure"]) == ("dig", "total"))
    assert (first["sex"], first["bin_start"], first["subjects"], first["mean"]) == ("<f>", 0, 2, 4)
    assert "Total time (s)" in report.read_text()
    assert "<f>" not in report.read_text()
    assert [row["dig_count"] for row in run_json_command("summarise", table, "--wide")] == [2, 1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("events", [(3, 12), (2, 3)]),
        ("sheet", [(3, 12), (0, None)]),
        ("sheet-equal", [(2, 12), (0, None)]),
    ],
)
def test_point_events_are_counted(shared, name, expected):
    rows = fgar.summarise(shared / f"cases/point-events/{name}.csv")
    assert [(row["count"], row["latency"]) for row in rows if row["label"] == "twitch"] == expected


@pytest.mark.parametrize("name", ["boris", "sheet"])
def test_each_rater_has_separate_rows(shared, name):
    rows = fgar.summarise(shared / f"cases/two-raters/{name}.csv")
    assert [(row["count"], row["total"]) for row in rows] == [(2, 8), (1, 2), (2, 12), (1, 0.9)]
    assert len({row["rater"] for row in rows}) == 2
