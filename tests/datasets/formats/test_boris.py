import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.datasets.errors import ChoiceNeededError
from fgar.datasets.loading import load_dataset
from fgar.measures.summary import summarise
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)

NEW_HEADER = (
    "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,"
)
OLD_HEADER = (
    "Observation id,Media file,Total length,Subject,Behavior,Behavior type,Start (s),Stop (s)"
)
SOURCE = r"player #1:C:\lab\a.mp4;C:\lab\b.mp4|player #2:side.mp4"


@pytest.fixture(scope="module")
def load_export(tmp_path_factory, make_video):
    """Return a function that loads lines as a table beside a.mp4, of 4 s, and b.mp4, of 6 s."""
    directory = tmp_path_factory.mktemp("boris")
    make_video(directory / "a.mp4", seconds=4)
    make_video(directory / "b.mp4", seconds=6)

    def load_export(*lines, **options):
        (directory / "events.csv").write_text("\r\n".join(lines))
        return load_dataset(directory / "events.csv", **options)

    return load_export


def generate_layouts(events, offset):
    """Yield the same (video, behaviour, start, stop) events in each of BORIS's tables."""
    prefix = f"o,{SOURCE},{offset},4.000;6.000|10.000,ann"
    markers = [
        (video, name, status, time + offset)
        for video, name, *times in events
        for status, time in zip(("START", "STOP"), times, strict=True)
    ]
    yield [OLD_HEADER, *(f"o,{v},10.0,ann,{name},STATE,{a},{b}" for v, name, a, b in events)]
    yield [
        NEW_HEADER + "Start (s),Stop (s)",
        *(f"{prefix},{name},STATE,{a + offset},{b + offset}" for _, name, a, b in events),
    ]
    yield [
        NEW_HEADER + "Time",
        *(f"{prefix},{name},{status},{time}" for _, name, status, time in markers),
    ]
    yield [
        f"Observation id,o\n\nPlayer #1,a.mp4\nPlayer #1,b.mp4\n\nTime offset (s),{offset}\n",
        "Time,Media file path,Total length,Subject,Behavior,Status",
        *(f"{time},{video},10.0,ann,{name},{status}" for video, name, status, time in markers),
    ]


@given(ticks=st.sets(st.integers(5, 38), max_size=5), offset=st.sampled_from([0, 2.5, -1]))
def test_export_layouts_give_times_from_the_first_frame(load_export, ticks, offset):
    starts = [tick / 4 for tick in sorted({4, 39, *ticks})]
    events = [("a.mp4" if t < 4 else "b.mp4", f"act {t}", t, t + 0.25) for t in starts]
    for lines in generate_layouts(events, offset):
        dataset = load_export(*lines)
        assert list_spans(dataset) == [("a.mp4", *event[1:]) for event in events]
        assert (dataset.format, dataset.groups) == ("BORIS", ["ann"])
        assert [video.name for video in dataset.videos] == ["a.mp4", "b.mp4"]
        warning = ("other_players_ignored", "events.csv", "'side.mp4'")
        assert_diagnostics(dataset, warnings=[warning] if SOURCE in lines[1] else [])


def test_event_across_two_videos_is_one_bout(load_export):
    for lines in generate_layouts([("a.mp4", "dig", 3, 5), ("b.mp4", "eat", 5, 6)], 0):
        assert list_spans(load_export(*lines))[:2] == [
            ("a.mp4", "dig", 3, 5),
            ("a.mp4", "eat", 5, 6),
        ]


def test_old_export_infers_the_length_of_unlisted_videos(load_export):
    assert list_spans(load_export(OLD_HEADER, "o,b.mp4,10,,dig,STATE,8,9")) == [
        ("b.mp4", "dig", 4, 5)
    ]
    assert list_spans(load_export(OLD_HEADER, "o,b.mp4,10,,dig,STATE,1,2")) == [
        ("b.mp4", "dig", 1, 2)
    ]
    assert_diagnostics(
        load_export(OLD_HEADER, "o,b.mp4,10,,dig,STATE,5,6"),
        [("invalid_row", "events.csv, row 2", "start times", "b.mp4")],
    )


def test_markers_pair_by_subject_and_modifier(load_export):
    markers = ["0,ann,dig,,START", "0.5,bob,dig,,STOP", "1,ann,dig,fast,START", "2,ann,dig,,STOP"]
    header = "Time,Subject,Behavior,Modifier #1,Status,Media file path"
    dataset = load_export(
        header, *(f"{marker},a.mp4" for marker in [*markers, "3,ann,bark,,POINT"])
    )
    assert list_spans(dataset) == [("a.mp4", "dig", 0, 2)]
    errors = [
        ("invalid_row", "events.csv, row 3", "STOP of 'dig' at 0.5 s", "unpaired"),
        ("invalid_row", "events.csv, row 4", "START", "unpaired"),
    ]
    assert_diagnostics(dataset, errors)
    assert [(point.label, point.span) for point in dataset.points] == [("bark", (3, 3))]


def test_subject_option_selects_one_subject(load_export):
    lines = [OLD_HEADER, "o,a.mp4,4,ann,dig,STATE,0,2", "o,a.mp4,4,bob,eat,STATE,1,3"]
    assert load_export(*lines).groups == ["o"]
    assert_diagnostics(load_export(*lines), warnings=[("shared_view", "a.mp4", "--subject")])
    assert list_spans(load_export(*lines, subject="Bob")) == [("a.mp4", "eat", 1, 3)]
    with pytest.raises(ChoiceNeededError) as raised:
        load_export(*lines, subject="cat")
    assert (raised.value.option, raised.value.choices) == ("subject", ["ann", "bob"])


def test_summary_has_separate_rows_for_each_subject(load_export):
    events = ["A,dig,STATE,0,2", "B,dig,STATE,1,4", "C,bark,POINT,1,1"]
    rows = summarise(load_export(OLD_HEADER, *(f"o,a.mp4,4,{event}" for event in events)))
    rows = [row for row in rows if row["count"]]
    assert [(row["observation"], row["subject"], row["group"], row["total"]) for row in rows] == [
        ("o (A)", "A", "o", 2),
        ("o (B)", "B", "o", 3),
        ("o (C)", "C", "o", 0),
    ]


@pytest.mark.parametrize(("offset", "interval", "length"), [(0, [2, 6], 4), (-2, [0, 0], 8)])
def test_summary_counts_only_the_scored_interval(tmp_path, make_video, offset, interval, length):
    make_video(tmp_path / "a.mp4", seconds=10)
    scored = {
        "file": {"1": ["a.mp4"]},
        "time offset": offset,
        "observation time interval": interval,
        "independent_variables": {"Dose": 5},
        "events": [[time + offset, "", "dig", "", ""] for time in (3, 4)],
    }
    observations = {"scored": scored, "still": {"file": {"1": ["a.mp4"]}, "events": []}}
    ethogram = {"0": {"code": "dig", "type": "State event"}}
    project = tmp_path / "study.boris"
    project.write_text(json.dumps({"behaviors_conf": ethogram, "observations": observations}))
    dig, rest, absent, _ = summarise(load_dataset(project, no_action=True))
    assert (dig["latency"], dig["share"], dig["Dose"]) == (1, 1 / length, "5")
    assert rest["total"] == length - 1
    assert (absent["observation"], absent["count"], absent["Dose"]) == ("still", 0, None)


def test_live_observation_is_an_invalid_row(load_export):
    assert_diagnostics(
        load_export(OLD_HEADER, "o,NA,NA,ann,dig,STATE,0,2"),
        [("invalid_row", "events.csv, row 2", "'o' has no video")],
    )


def test_directory_of_exports_is_one_dataset(tmp_path, make_video):
    for name in ("one", "two"):
        make_video(tmp_path / f"{name}.mp4")
        (tmp_path / f"{name}.csv").write_text(f"{OLD_HEADER}\n{name},{name}.mp4,4,,dig,STATE,0,2")
    assert load_dataset(tmp_path).groups == ["one", "two"]


def test_real_exports_give_expected_spans(shared, tmp_path, make_video):
    lengths = {"video_test_25fps_180s": 179.96, "video_test_25fps_360s": 359.96}
    for stem, seconds in lengths.items():
        make_video(tmp_path / f"{stem}.mp4", seconds, rate=25)

    def read_spans(name):
        return list_spans(load_dataset(shared / "formats/boris" / name, videos=tmp_path))

    aggregated = read_spans("test_export_aggregated_events_test_full_1.tsv")
    assert aggregated[0] == ("video_test_25fps_180s.mp4", "s", 1.8, 8.125)
    assert aggregated[3] == ("video_test_25fps_180s.mp4", "s", 227.765, 253.49)
    tabular = [row[2:] for row in read_spans("test_export_events_tabular.csv")]
    assert tabular == [(3.3, 7.75), (9.9, 16.2), (18.35, 24.475), (38.425, 46.1)]
    assert read_spans("boris_new_example_head.csv")[5] == (
        "Video11.mp4",
        "behavior1",
        21.838,
        22.422,
    )


def test_project_gives_bouts_with_optional_modifiers(load_files):
    markers = [
        (3, "groom", "face"),
        (4, "bark", ""),
        (5, "groom", "face"),
        (7, "groom", "None"),
        (8, "groom", "None"),
    ]
    observation = {
        "file": {"1": ["C:/lab/a.mp4", "C:/lab/b.mp4"], "2": []},
        "time offset": 2,
        "media_info": {"length": {"C:/lab/a.mp4": 4, "C:/lab/b.mp4": 4}},
        "events": [[time, "ann", code, modifier, ""] for time, code, modifier in markers],
    }
    ethogram = {
        "0": {"code": "groom", "type": "State event"},
        "1": {"code": "bark", "type": "Point event"},
    }
    files = {"study.boris": {"behaviors_conf": ethogram, "observations": {"day 1": observation}}}
    warning = ("modifiers_ignored", "study.boris, 'day 1', event 1", "--modifiers", "groom/face")
    assert_diagnostics(load_files(files, ["a.mp4", "b.mp4"]), warnings=[warning])
    assert list_spans(load_files({}, modifiers=True)) == [
        ("a.mp4", "groom/face", 1, 3),
        ("a.mp4", "groom", 5, 6),
    ]
