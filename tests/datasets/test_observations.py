"""The table of observations, and the assignment of labels to its rows."""

from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fgar
from fgar import Observation, Segment, load_dataset
from fgar.core.errors import DataError
from fgar.core.timeline import Timeline
from fgar.datasets.dataset import collect_observations, collect_segments
from fgar.datasets.elan_export import format_elan_document
from fgar.datasets.errors import RowError
from fgar.datasets.export import encode_csv, write_table
from fgar.datasets.observations import read_observations
from fgar.datasets.resolver import ObservationIndex
from tests.datasets.helpers import (
    assert_diagnostics,
    assert_diagnostics_match,
    list_spans,
)
from tests.support import write_moving_texture_video

LEFT, RIGHT = (0, 0, 80, 120), (80, 0, 80, 120)
ARENAS = """observation,video,subject,start,end,crop,Treatment
m1-day1,wide.mp4,m1,1,3,"0,0,80,120",saline
m2-day1,wide.mp4,m2,,,"80,0,80,120",drug
m3-day1,a.mp4,m3,,,,
m3-day1,b.mp4,,,,,drug"""
NAMES = st.sampled_from(["007", "=1+1", "a,b;c", 'say "x"', "切る", "1.0"])
METADATA_KEYS = st.sampled_from(["Dose", "time", "file", "Animal", "start", "fps", "modifier"])


@pytest.fixture(scope="module")
def videos(tmp_path_factory, make_video):
    """Return a directory with three videos of 4 s, at 10 frames per second."""
    directory = tmp_path_factory.mktemp("videos")
    write_moving_texture_video(directory / "wide.mp4", velocity=(5, 5), seconds=4, rate=10)
    make_video(directory / "a.mp4")
    make_video(directory / "b.mp4")
    return directory


@pytest.fixture
def write_study(tmp_path, videos):
    """Return a function that writes CSV files beside the videos, and returns their directory."""
    for video in videos.glob("*.mp4"):
        (tmp_path / video.name).write_bytes(video.read_bytes())

    def write_tables(**tables):
        for name, text in tables.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return tmp_path

    return write_tables


def list_assignments(dataset):
    return [(str(s.observation), s.label, s.group, s.start, s.end) for s in dataset.segments]


def test_csv_workbook_and_dataframe_give_the_same_observations(write_study, monkeypatch):
    monkeypatch.chdir(directory := write_study(observations=ARENAS))
    wide, drug = directory / "wide.mp4", {"Treatment": "drug"}
    expected = [
        Observation(wide, "m1-day1", "m1", 1, 3, LEFT, facts={"Treatment": "saline"}),
        Observation(wide, "m2-day1", "m2", crop=RIGHT, facts=drug),
        Observation([directory / "a.mp4", directory / "b.mp4"], "m3-day1", "m3", facts=drug),
    ]
    frame = pd.read_csv("observations.csv")
    frame.to_excel("book.xlsx", index=False, startrow=2)
    for source in "observations.csv", "book.xlsx", frame, expected:
        assert read_observations(source) == collect_observations(source) == expected
    assert collect_observations([directory]) == collect_observations([frame]) == expected


def test_table_accepts_title_rows_synonyms_and_decimal_commas(write_study):
    text = "Videos\n\nFile;Animal;Start (s);END;True Rate\n\na.mp4;7;0,5;0:00:03;12,5\n;;;;"
    (observation,) = read_observations(write_study(trials=text) / "trials.csv")
    assert (observation.subject, observation.span, observation.true_rate, observation.facts) == (
        "7",
        (0.5, 3),
        12.5,
        {},
    )


def test_unnamed_rows_get_unique_names(write_study):
    rows = "video,subject,start\na.mp4,m1,\na.mp4,m2,\na.mp4,m2,2\nb.mp4,,"
    assert len(set(map(str, read_observations(write_study(trials=rows) / "trials.csv")))) == 4


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("o,a.mp4,1,\no,b.mp4,2,", "trials.csv, row 3: the start is '2', but '1' .* row 2. Keep"),
        ("o,a.mp4,soon,", "row 2: the start 'soon' is not a time"),
        ("o,a.mp4,,0,0,80,120", "row 2: there are more cells than columns"),
        ("o,a.mp4,,left", "row 2: The crop is 'left'"),
        ("o,,,", "row 2: the video is empty"),
        ("", "no rows"),
    ],
)
def test_invalid_table_error_names_the_row_and_value(write_study, rows, message):
    with pytest.raises(DataError, match=message):
        read_observations(
            write_study(trials=f"observation,video,start,crop\n{rows}") / "trials.csv"
        )


def test_similar_values_give_warnings(write_study):
    directory = write_study(trials="observation,video,dose\no,a.mp4,low\nO,b.mp4,Low")
    diagnostics = []
    assert len(read_observations(directory / "trials.csv", diagnostics)) == 2
    expected = [
        ("similar_values", "trials.csv", "'o' and 'O'"),
        ("similar_values", "trials.csv", "'low' and 'Low'"),
    ]
    assert_diagnostics_match(diagnostics, expected)


@pytest.mark.parametrize("variant", ["drug.", "\N{FULLWIDTH LATIN SMALL LETTER D}rug"])
def test_metadata_differing_in_full_stop_or_width_gives_a_warning(variant):
    frame, diagnostics = pd.DataFrame({"video": ["a.mp4", "b.mp4"], "dose": ["drug", variant]}), []
    read_observations(frame, diagnostics)
    assert_diagnostics_match(
        diagnostics, [("similar_values", "The table of observations", variant)]
    )


def test_ignored_columns_and_unlisted_videos_give_warnings(write_study):
    directory, diagnostics = write_study(observations="video,fps\na.mp4,30"), []
    observations = collect_observations(directory, diagnostics)
    assert [(observation.video.name, observation.facts) for observation in observations] == [
        ("a.mp4", {"fps": "30"}),
        ("b.mp4", {}),
        ("wide.mp4", {}),
    ]
    expected = [
        ("column_is_only_metadata", "observations.csv", "'fps'"),
        ("unlisted_videos", "observations.csv", "2 videos"),
    ]
    assert_diagnostics_match(diagnostics, expected)


def test_labels_assigned_by_name_are_clipped_and_get_the_subject(write_study):
    rows = ["M1-day1,dig,0,0.5", "m1-day1,dig,0.5,2", "m3-day1,eat,3,5", "m4,dig,0,1"]
    directory = write_study(
        observations=ARENAS, labels="\n".join(["observation,label,start,end", *rows])
    )
    dataset = load_dataset(directory)
    assert list_assignments(dataset) == [
        ("m1-day1", "dig", "m1", 1, 2),
        ("m3-day1", "eat", "m3", 3, 5),
    ]
    warnings = [
        ("labels_outside_interval", "labels.csv, row 2"),
        ("labels_clipped", "labels.csv, row 3"),
        ("unlabelled_observations", "The table of observations", "'m2-day1'"),
    ]
    assert_diagnostics(
        dataset, [("invalid_row", "labels.csv, row 5", "no observation 'm4'")], warnings
    )
    assert all(observation.is_recording for observation in dataset.observations)
    assert [video.name for video in dataset.videos] == ["wide.mp4", "a.mp4", "b.mp4"]


def test_labels_are_assigned_by_file_subject_and_time(write_study):
    rows = ["wide.mp4,M2,dig,1,2", "wide.mp4,,dig,3.2,4", "b.mp4,,eat,1,2", "b.mp4,,sit,,"]
    text = "\n".join(
        ["video,animal,label,start,end", *rows, "wide.mp4,m1,dig,1,2", "wide.mp4,,x,1,2"]
    )
    dataset = load_dataset(write_study(observations=ARENAS, labels=text), drop=("sit",))
    assert list_assignments(dataset) == [
        ("m2-day1", "dig", "M2", 1, 2),
        ("m2-day1", "dig", "M2", 3.2, 4),
        ("m3-day1", "eat", "m3", 5, 6),
        ("m1-day1", "dig", "m1", 1, 2),
    ]
    errors = [("invalid_row", "labels.csv, row 7", "fits 'm1-day1', 'm2-day1'.")]
    assert_diagnostics(dataset, errors, [("group_spellings_merged", "labels.csv, row 3")])


def test_subject_spellings_are_one_group(write_study):
    directory = write_study(
        observations="video,subject\na.mp4,m01\nb.mp4,M1", labels="video,label\na.mp4,x\nb.mp4,y"
    )
    assert load_dataset(directory).groups == ["m01"]


def test_unlisted_subject_does_not_inherit_a_crop(write_study):
    table = 'video,subject,crop\nwide.mp4,A,"0,0,80,120"'
    directory = write_study(
        observations=table, labels="video,subject,label\nwide.mp4,A,x\nwide.mp4,B,y"
    )
    crops = [
        (observation.subject, observation.crop)
        for observation in load_dataset(directory).observations
    ]
    assert crops == [("A", LEFT), ("B", None)]
    dataset = load_dataset(write_study(labels="video,subject,label\nwide.mp4,B,y"))
    assert [(observation.subject, observation.crop) for observation in dataset.observations] == [
        ("B", None)
    ]
    assert_diagnostics_match(
        dataset.problems[:1], [("unlisted_subject", "wide.mp4", "subject 'B'")]
    )


def test_table_subjects_override_a_generic_subject(write_study):
    directory = write_study(
        observations="video,subject\na.mp4,m1\nb.mp4,m2",
        labels="video,subject,label\na.mp4,mouse,x\nb.mp4,mouse,y",
    )
    assert [observation.subject for observation in load_dataset(directory).observations] == [
        "m1",
        "m2",
    ]


def test_index_assigns_by_crop_trial_and_file(videos):
    wide, first, second = (videos / name for name in ("wide.mp4", "a.mp4", "b.mp4"))
    early = Observation(wide, "early", end=2, crop=LEFT)
    late = Observation(wide, "late", start=2, crop=LEFT)
    right, joined = Observation(wide, "right", crop=RIGHT), Observation([first, second], "joined")
    index = ObservationIndex([early, late, right, joined])
    assert (
        index.assign_segment(Segment(Observation(wide, crop=LEFT), "a", None, 3, 4)).observation
        == late
    )
    assert index.assign_segment(Segment(Observation("moved.mp4", "right"))).observation == right
    assert index.assign_segment(Segment(second, "a")) == Segment(joined, "a", None, 4)
    assert index.assign_segment(Segment(first, "a")) == Segment(joined, "a", None, None, 4)
    assert index.assign_segment(unlisted := Segment("other.mp4")) is unlisted
    with pytest.raises(RowError, match="'early', 'right'"):
        index.assign_segment(Segment(wide, "a", None, 0, 1))


def test_gaps_and_summary_use_the_observation_interval(write_study):
    labels = "observation,label,start,end\nm1-day1,dig,1.5,2\nm2-day1,dig,0,3"
    dataset = load_dataset(write_study(observations=ARENAS, labels=labels), no_action=True)
    assert [row[3:] for row in list_assignments(dataset)[2:]] == [(1, 1.5), (2, 3), (3, 4)]
    row = fgar.summarise(dataset, bin=1)[0]
    assert (row["subject"], row["Treatment"], row["bin_start"]) == ("m1", "saline", 0)
    assert (row["latency"], row["share"]) == (0.5, 0.5)


def test_observations_option_selects_the_table(write_study):
    directory = write_study(trials=ARENAS, labels="observation,label,start,end\nm2-day1,dig,0,1")
    dataset = load_dataset(directory, observations=directory / "trials.csv")
    assert dataset.options.to_arguments() == [f"--observations={directory / 'trials.csv'}"]
    objects = read_observations(directory / "trials.csv")
    frame = pd.read_csv(directory / "labels.csv")
    for labels in directory / "labels.csv", frame:
        reloaded = load_dataset(labels, observations=objects)
        assert (reloaded.segments, reloaded.is_reloadable) == (dataset.segments, False)


def test_label_table_may_be_named_observations(write_study):
    directory = write_study(observations="observation,behavior,start,end\na,dig,0,1")
    assert list_spans(load_dataset(directory)) == [("a.mp4", "dig", 0, 1)]
    write_study(observations="video,Was,Von,Bis\na.mp4,dig,0,1")
    dataset = load_dataset(directory, columns="label=Was,start=Von,end=Bis")
    assert dataset.segments == (Segment(directory / "a.mp4", "dig", None, 0, 1),)


def test_subjects_in_one_video_are_separate_observations(write_study):
    rows = "a.mp4,A,dig,0,2\na.mp4,B,dig,1,3\nb.mp4,a,dig,0,1\nb.mp4,,dig,2,3"
    dataset = load_dataset(write_study(labels=f"video,subject,label,start,end\n{rows}"))
    rows = fgar.summarise(dataset)
    assert [(row["subject"], row["count"]) for row in rows] == [("A", 1), ("B", 1), ("A", 2)]
    warnings = [("shared_view", "a.mp4"), ("group_spellings_merged", "labels.csv, row 4")]
    assert_diagnostics(dataset, warnings=warnings)


@pytest.mark.parametrize("clock", ["true_rate\na.mp4,20", "timestamps\na.mp4,label_times.csv"])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("video,label,start,end\na.mp4,dig,1,2", (1, 2)),
        ("video,label,start_frame,end_frame\na.mp4,dig,10,19", (0.5, 1)),
        (
            "Observation id,Media file,Subject,Behavior,Behavior type,Start,Stop\n"
            "o,a.mp4,,dig,STATE,1,2",
            (0.5, 1),
        ),
    ],
)
def test_labels_keep_their_frames_when_the_clock_changes(write_study, clock, labels, expected):
    times = "\n".join(["frame,time (ms)", *(f"{n},{50 * n}" for n in range(40))])
    if "timestamps" in clock:
        write_study(label_times=times)
    dataset = load_dataset(write_study(observations=f"video,{clock}", events=labels))
    assert dataset.segments[0].span == pytest.approx(expected)
    assert_diagnostics(dataset, warnings=[("frame_rate_overridden", None, "a.mp4", "10 frames")])


@pytest.mark.parametrize(
    ("columns", "rate", "true_rate", "end"),
    [
        ("start_frame,end_frame", 20, 20, 0.2),
        ("start_frame,end_frame", 10.1, None, 0.4),
        ("start,end", 20, None, 3),
    ],
)
def test_fps_column_sets_true_rate_only_for_frame_labels(
    write_study, columns, rate, true_rate, end
):
    directory = write_study(labels=f"video,label,{columns},fps\na.mp4,dig,0,3,{rate}")
    (segment,) = load_dataset(directory).segments
    assert (segment.true_rate, segment.end) == (true_rate, pytest.approx(end))


def test_elan_export_uses_the_player_clock_and_requires_one_file(write_study):
    directory = write_study(observations="video,true_rate\na.mp4,20")
    (fast,) = read_observations(directory / "observations.csv")
    (directory / "a.eaf").write_text(
        text := format_elan_document([bout := Segment(fast, "dig", None, 0.5, 1)])
    )
    assert 'TIME_VALUE="2000"' in text
    assert load_dataset(directory).segments == (bout,)
    with pytest.raises(DataError, match="cannot play the files"):
        format_elan_document(
            [Segment(Observation([directory / "a.mp4", directory / "b.mp4"]), "dig")]
        )


def test_table_overrides_exported_observation_columns(write_study):
    directory = write_study()
    listed = Observation(directory / "a.mp4", "o", start=1)
    unlisted = Observation(directory / "a.mp4", "p")
    write_table(
        [Segment(observation, "dig", None, 2, 3) for observation in (listed, unlisted)],
        directory / "out.csv",
    )
    with (directory / "out.csv").open("a") as file:
        file.write(",p,eat,3,4\n")
    write_study(observations="observation,video,dose\no,a.mp4,5")
    dataset = load_dataset(directory / "out.csv")
    assert dataset.observations == [replace(listed, facts={"dose": "5"}), unlisted]
    assert list_assignments(dataset)[-1] == ("p", "eat", None, 3, 4)


@pytest.mark.parametrize(
    ("current_cells", "span", "times", "subject"),
    [
        ('0,4,,"0,0,80,120"', (1, 3), (2, 3), "new"),
        ('2,4,,"2,2,78,118"', (2, 3), (2, 3), "new"),
        (',,20,"0,0,80,120"', (0.5, 1.5), (1, 1.5), "new"),
        ('1,3,,"80,0,80,120"', (1, 3), (2, 3), "old"),
    ],
)
def test_changed_table_preserves_labelled_frames_and_arena(
    write_study, current_cells, span, times, subject
):
    directory = write_study(
        observations=f"observation,video,subject,start,end,true_rate,crop\no,wide.mp4,new,{current_cells}"
    )
    observation = Observation(directory / "wide.mp4", "o", "old", 1, 3, LEFT)
    write_table([Segment(observation, "dig", None, 2, 3)], directory / "out.csv")
    (bout,) = load_dataset(directory / "out.csv").segments
    assert (bout.observation.span, bout.span, bout.observation.subject) == (span, times, subject)


def test_unrecorded_time_is_not_no_action(write_study):
    times = "\n".join(f"{n / 10 + 5 * (n >= 20):.1f}" for n in range(40))
    (write_study() / "times.txt").write_text(times)
    directory = write_study(
        observations="video,timestamps\na.mp4,times.txt",
        labels="video,label,start,end\na.mp4,dig,0,1",
    )
    bouts = load_dataset(directory / "labels.csv", no_action=True).segments
    assert [time for bout in bouts for time in bout.span] == pytest.approx([0, 1, 1, 2, 7, 9])


def test_duplicate_observation_names_are_made_unique(videos):
    days = [Observation(videos / name, "m1") for name in ("a.mp4", "b.mp4")]
    assert len(set(map(str, collect_observations(days)))) == 2


def test_encode_csv_does_not_escape_negative_numbers():
    assert encode_csv([{"dose": "-5", "sum": "-5+A1"}]).split()[1] == b"-5,'-5+A1"


def test_clip_with_partial_labels_becomes_a_recording(write_study):
    (clip,) = load_dataset(write_study(labels="video,label\na.mp4,dig")).segments
    (part,) = load_dataset([replace(clip, start=2, end=3)]).segments
    assert (clip.observation.is_recording, part.observation.is_recording) == (False, True)


def test_samples_are_identified_only_by_origin(write_study, make_video):
    make_video(write_study() / "long.mp4", seconds=60, rate=2)
    rows = [f"long.mp4,dig,{start},{start + 1}" for start in range(1, 58, 4)]
    directory = write_study(labels="\n".join(["video,label,start,end", *rows]))
    assert not any(label.is_sampled for label in load_dataset(directory).segments)
    write_study(labels=f"video,label,start,end,origin\n{rows[0]},random\n{rows[1]},marked")
    dataset = load_dataset(directory)
    assert [label.is_sampled for label in dataset.segments] == [True, False]
    assert load_dataset(dataset.to_frame()).segments == dataset.segments


def test_file_name_may_resemble_a_source_location(write_study):
    directory = write_study()
    for number, video in enumerate("ab", 1):
        (directory / f"{video}.mp4").rename(directory / f"mouse, task {number}.mp4")
        (directory / f"mouse, task {number}.csv").write_text("label,start,end\ndig,0,1")
    assert len(load_dataset(directory).videos) == 2


@pytest.mark.parametrize("extra_columns", [{}, {"note": ["x", "y"]}])
def test_dataframe_of_spans_gives_segments(videos, extra_columns):
    frame = pd.DataFrame({"video": [videos / "a.mp4"] * 2, "start": 1, "end": 2} | extra_columns)
    assert collect_segments(frame) == [Segment(videos / "a.mp4", start=1, end=2)] * 2


@settings(max_examples=25, derandomize=True)
@given(
    files=st.sampled_from([["wide.mp4"], ["wide.mp4", "a.mp4"]]),
    details=st.fixed_dictionaries(
        {},
        optional={
            "name": NAMES,
            "subject": NAMES,
            "start": st.floats(0.1, 1),
            "end": st.floats(2, 3),
            "crop": st.just(LEFT),
            "true_rate": st.sampled_from([8, 12.345]),
            "facts": st.dictionaries(METADATA_KEYS, NAMES, max_size=2),
        },
    ),
)
def test_observations_round_trip(videos, files, details):
    observation = Observation([videos / name for name in files], **details)
    bouts = tuple(
        Segment(source, "dig", "g", 1, 2) for source in (observation, Observation(videos / "b.mp4"))
    )
    write_table(bouts, output := videos / "out" / "labels.csv")
    dataset = load_dataset(output)
    assert dataset.segments == load_dataset(dataset.to_frame()).segments == bouts
    timeline = Timeline(observation, 2, bouts[:1])
    assert load_dataset(timeline.to_frame()).observations == [observation]

    named = replace(observation, name="o", facts={})
    row = {key: getattr(named, key) for key in ("subject", "start", "end", "crop", "true_rate")}
    rows = [{"observation": "o", "video": name} | row for name in files]
    (table := videos / "out" / "trials.csv").write_bytes(encode_csv(rows))
    (loaded,) = read_observations(table, videos=videos)
    assert replace(loaded, start=named.start, end=named.end) == named
    assert loaded.span == pytest.approx(named.span)


def test_observation_table_without_labels_is_identified_in_the_error(tmp_path):
    (tmp_path / "observations.csv").write_text("observation,video\nts,../a.mp4\nother,../b.mp4")
    for path in tmp_path, tmp_path / "observations.csv":
        with pytest.raises(DataError, match="a table of observations"):
            load_dataset(path)
