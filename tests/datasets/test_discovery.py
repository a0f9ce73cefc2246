from dataclasses import replace

import pytest

from fgar.core.errors import DataError
from fgar.datasets.elan_export import format_elan_document
from fgar.datasets.errors import ChoiceNeededError
from tests.datasets.helpers import (
    TWO_VIDEOS,
    assert_diagnostics,
    format_rows,
    list_spans,
)

CLASS_DIRECTORIES = "cut/a.mp4 mix/b.mp4"


def test_single_or_default_label_file_is_selected(load_videos, tmp_path):
    (tmp_path / "study.csv").write_text("video,label\nday1/a.mp4,cut")
    assert load_videos("day1/a.mp4", "day2/a.mp4").classes == ["cut"]
    (tmp_path / "other.csv").write_text("video,label\nday1/a.mp4,peel")
    with pytest.raises(DataError, match=r"several label files: 'other\.csv', 'study\.csv'"):
        load_videos()
    (tmp_path / "Labels.CSV").write_text("video,label\nday1/a.mp4,stir")
    assert load_videos().classes == ["stir"]


@pytest.mark.parametrize(
    ("files", "videos", "cause"),
    [
        ({"labels.csv": "video,label,début,durée\na.mp4,cut,10,3"}, TWO_VIDEOS, "times in 'début'"),
        ({"labels.csv": "video,label,de,a\na.mp4,cut,10s,13s"}, TWO_VIDEOS, "times in 'de', 'a'"),
        ({"labels.csv": 'video,label,part\na.mp4,cut,"[1.0, 3.5]"'}, TWO_VIDEOS, "times in 'part'"),
        (
            {"a.csv": "label,start,end,start 2,end 2\ncut,1,2,5,6"},
            TWO_VIDEOS,
            "more times in 'start 2'",
        ),
        ({"a.txt": "0 10 cut\n11 20 mix"}, TWO_VIDEOS, "has no header"),
        ({"notes.txt": "a.mp4 is too dark"}, CLASS_DIRECTORIES, "perhaps labels in: 'notes.txt'"),
        ({"meta.csv": "file,state\ncut/a.mp4,ok"}, CLASS_DIRECTORIES, "perhaps labels in"),
        (
            {"cut/a.csv": "time,x,valid\n" + format_rows("{},1.2,1".format)},
            CLASS_DIRECTORIES,
            "perhaps",
        ),
        ({"Bogen.csv": "Film;Was\n1;cut\n2;mix"}, "Kind1/1.mp4 Kind2/2.mp4", "the columns 'Film'"),
        ({"labels.jsonl": '{"video": "a.mp4"}'}, CLASS_DIRECTORIES, "JSON Lines"),
        ({"cut/a.xml": "<annotations/>"}, CLASS_DIRECTORIES, "is XML"),
        ({"train.txt": "v/a.mp4", "test.txt": "v/b.mp4"}, "v/a.mp4 v/b.mp4", "without labels"),
    ],
)
def test_ambiguous_files_are_rejected(load_beside_long_videos, files, videos, cause):
    with pytest.raises(DataError, match=cause):
        load_beside_long_videos(files, videos)


@pytest.mark.parametrize(
    "files",
    [
        {"labels.txt": "cut\nmix\n"},
        {"cut/a.xml": "<NonRealTimeMeta/>"},
        {"lamp.csv": "time,state\n0,on\n30,off\n45,on"},
        {"train.txt": "a.mp4 0\nb.mp4 1", "classes.csv": "class\ncut\nmix"},
        {"train.txt": "a.mp4 0\nb.mp4 1", "classes.csv": "id,name,count\n0,cut,12\n1,mix,30"},
        {"labels.csv": "video,label\na,cut\nb,mix", "label_map.csv": "label,name\n0,cut\n1,mix"},
    ],
)
def test_unrelated_files_do_not_change_the_classes(load_beside_long_videos, files):
    assert [span[:2] for span in list_spans(load_beside_long_videos(files, CLASS_DIRECTORIES))] == [
        ("a.mp4", "cut"),
        ("b.mp4", "mix"),
    ]


def test_table_in_a_subdirectory_refers_to_its_own_videos(load_beside_long_videos):
    tables = {
        "train/labels.csv": "video,label\n1.mp4,cut",
        "test/labels.csv": "video,label\n2.mp4,mix\n3.mp4,mix",
    }
    dataset = load_beside_long_videos(tables, "train/1.mp4 train/2.mp4 test/3.mp4")
    splits = {(segment.video.name, segment.split) for segment in dataset.present.segments}
    assert splits == {("1.mp4", "train"), ("3.mp4", "test")}


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"S1/ADL.csv": "Film,Was\n01.mp4,sit"}, "'Film', 'Was'.* --use folders"),
        ({"S1/01.srt": "1\n00:00:02,000 --> 00:00:05,000\ndig"}, "subtitles.* --use folders"),
        ({"annotations.json": {"a": 1}}, "no timeline labels.* --use folders"),
        (
            {
                "labels.csv": "video,label\nS1/01.mp4,a",
                "labels (1).csv": "video,label\nS2/01.mp4,a",
            },
            "several",
        ),
        (
            {
                "old/t.csv": "video,label\n../S1/01.mp4,a",
                "new/t.csv": "video,label\n../S1/01.mp4,b",
            },
            "several",
        ),
        ({"labels.csv": "video,label,confidence,unfamiliar\nS1/01.mp4,a,0.5,"}, "predictions"),
    ],
)
def test_possible_label_file_requires_a_choice(load_files, files, error):
    with pytest.raises(ChoiceNeededError, match=error):
        load_files(files, ["S1/01.mp4", "S2/01.mp4"])
    assert load_files({}, [], use="folders").classes == ["S1", "S2"]


def test_documentation_and_predictions_do_not_replace_class_directories(load_files, tmp_path):
    files = {
        "README.txt": "dig/1.mp4 is dark",
        "weights.csv": "day,grams,fed\n1,20.5,1\n2,21,0",
        "~$x.xlsx": "",
        "dig/3.seq": "",
    }
    segment = load_files(files, ["dig/1.mp4", "rear/1.mp4"]).segments[0]
    (tmp_path / "output.eaf").write_text(format_elan_document([replace(segment, label="other")]))
    dataset = load_files({}, [])
    assert dataset.classes == ["dig", "rear"]
    assert_diagnostics(dataset, warnings=[("files_skipped", None, "1 file", "1 .seq")])


def test_tables_named_after_directories_are_combined(load_files):
    files = {
        f"{s}/{stem}.csv": f"File Name,Classes\n01.mp4,{stem}[0 to 5]"
        for s in "pq"
        for stem in ("ADL", "Fall")
    }
    dataset = load_files(files, [name.replace(".csv", "/01.mp4") for name in files])
    assert [(s.video.parent.name, s.label, s.end) for s in dataset.segments] == [
        ("ADL", "ADL", 4),
        ("Fall", "Fall", 4),
    ] * 2
    assert len(load_files({}, [], use="*/Fall.csv").segments) == 2
