"""Sample files that are easy to misread, with their expected values."""

import shutil

import pytest

import fgar
from fgar.core.errors import DataError
from fgar.datasets.loading import load_dataset
from fgar.evaluation.overview import DatasetOverview
from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)

DIG, REAR = ("dig", 2, 5), ("rear", 10, 12)
HANDS = [("left", 0, 4.2), ("right", 9, 12.5), ("left", 20, 26)]
GROOMING = [("groom", 2, 6), REAR, ("groom", 20, 25)]


@pytest.fixture
def load_case(shared, tmp_path, make_video):
    def load_case(path, videos=(), **options):
        case = "cases/" + path.partition("/")[0]
        shutil.copytree(shared / case, tmp_path / case, copy_function=shutil.copyfile)
        (tmp_path / case).chmod(0o755)
        (tmp_path / "data").symlink_to(shared / "data")
        for name, seconds in dict(videos).items():
            make_video(tmp_path / case / name, seconds)
        return load_dataset(tmp_path / "cases" / path, **options)

    return load_case


@pytest.mark.parametrize(
    ("path", "options", "expected"),
    [
        *(
            (f"boris-columns/variable_{name}.tsv", {}, [("s", 1, 2)])
            for name in ("start", "status", "subject")
        ),
        (
            "boris-modifiers/events.csv",
            {"modifiers": True},
            [("groom/face", 2, 5), ("groom/body", 8, 12), ("rear", 20, 22)],
        ),
        ("elan-tier-as-label/anno", {}, [("arms", 1.1, 3), ("legs", 4, 6)]),
        ("label-studio-names/min.json", {"label_rate": 25}, [("a", 0.08, 1.08)]),
        (
            "label-studio-task-rate/export.json",
            {"label_rate": 30},
            [("dig", 10, 15), ("rear", 10, 15)],
        ),
        ("sheet-taken-for-boris/sheet.csv", {}, [DIG, REAR]),
        ("time-columns/one_per_video.csv", {}, [DIG, REAR]),
        ("time-columns/observer_renamed.csv", {}, [DIG, REAR]),
        ("time-columns/from_to.csv", {}, [DIG, REAR, ("dig", 20, 26)]),
        ("time-columns/time_duration.csv", {}, [DIG, REAR, ("dig", 20, 26)]),
        (
            "time-columns/frames.csv",
            {"label_rate": 1},
            [("dig", 2, 6), ("rear", 10, 13), ("dig", 20, 27)],
        ),
        ("time-columns/per_frame.csv", {"label_rate": 1}, [("dig", 0, 4), ("rear", 4, 8)]),
        *(
            (f"unsupported-formats/{name}", {}, [DIG])
            for name in ("observer.csv", "observer.txt", "via.csv")
        ),
        ("unsupported-formats/solomon.csv", {}, [("dig", 0.04, 0.12), ("rear", 0.12, 0.16)]),
        (
            "via-checkbox/data",
            {},
            [("groom", 1, 4), ("groom", 5, 8), ("rear", 5, 8), ("rear", 9, 12)],
        ),
        (
            "observer-sheets/data",
            {},
            [("groom", 1.24, 4.72), ("rear", 4.72, 9.5), ("groom", 12.36, 15.88)] * 2,
        ),
        *(
            (f"boris-{name}/data", {}, [("groom", 1, 4), ("rear", 5, 8)])
            for name in ("null-offset", "gz")
        ),
        (
            "datavyu/clock.csv",
            {"columns": "label=code"},
            [("left", 0, 4.2), ("right", 9, 12.02), ("left", 20, 26)],
        ),
        ("datavyu/script-export.csv", {"columns": "label=hand,unit=ms"}, HANDS),
        (
            "datavyu/dyad1.csv",
            {"columns": "label=hands.code01,start=hands.onset,end=hands.offset,unit=ms"},
            HANDS,
        ),
        ("label-studio-exports/export.csv", {"label_rate": 25}, GROOMING),
        ("label-studio-exports/audio-labels.json", {}, GROOMING),
        ("wide-xlsx/wide.xlsx", {}, [("x", 1, 2)]),
    ],
)
def test_sample_file_gives_expected_segments(load_case, path, options, expected):
    assert [row[1:] for row in list_spans(load_case(path, **options))] == expected


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("elan-subdivisions/sample.eaf", {"tier": "words-symsub"}, "symbolic subdivision"),
        ("unsupported-formats/audacity.txt", {}, "Audacity"),
        ("unsupported-formats/bento.annot", {}, "Bento"),
        ("unsupported-formats/subs.srt", {}, "subtitles"),
        ("datavyu/script-export.csv", {}, "does not find the labels among them.*--columns label="),
        ("datavyu/script-export.csv", {"columns": "label=hand,start=Onsett"}, "and not 'Onsett'"),
        (
            "label-studio-exports/export.csv",
            {"columns": "label=videoLabels"},
            "Leave out --columns",
        ),
        ("ethovision/Raw data-Open field-Trial 1.xlsx", {}, "EthoVision export"),
        ("ethovision/m1.xlsx", {"label_rate": 25}, "EthoVision export"),
        ("ethovision", {}, "EthoVision export"),
        ("cvat/annotations.xml", {}, "is XML"),
    ],
)
def test_unreadable_sample_error_names_the_cause(load_case, path, options, cause):
    with pytest.raises(DataError, match=cause):
        load_case(path, **options)


@pytest.mark.parametrize(
    ("case", "classes"),
    [("deepethogram-role-name", ["mouse", "rear"]), ("simba-features", ["Attack", "Sniffing"])],
)
def test_per_frame_sample_gives_expected_classes(load_case, case, classes):
    dataset = load_case(f"{case}/data")
    assert (dataset.classes, dataset.absent_classes, dataset.groups) == (classes, (), [])


def test_millisecond_times_error_suggests_the_unit(load_case):
    dataset = load_case("datavyu/script-export.csv", columns="label=hand")
    assert_diagnostics(dataset, [("invalid_row", "script-export.csv, row 2", "--columns unit=ms.")])


def test_boris_epoch_times_are_an_invalid_row(load_case):
    dataset = load_case("boris-columns/epoch_times.tsv")
    assert_diagnostics(dataset, [("invalid_row", "epoch_times.tsv, row 2", "creation date")])


def test_label_studio_upload_matches_its_original_file_name(load_case):
    dataset = load_case("label-studio-names/export.json", {"mouse 1 (day 2).mp4": 6}, label_rate=25)
    assert [video.name for video in dataset.present.videos] == ["mouse 1 (day 2).mp4"]


@pytest.mark.parametrize("name", ["events.csv", "table.csv"])
def test_video_with_same_name_in_another_directory_is_not_used(load_case, name):
    dataset = load_case(f"same-name/{name}", {"day1/00000.MTS": 20})
    assert [video.parent.name for video in dataset.videos] == ["day1", "day2"]
    assert len(dataset.present.videos) == 1
    assert "1 of 2 videos" in dataset.coverage


@pytest.mark.parametrize(("name", "group_count"), [("first_row_only", 4), ("nfd", 2), ("zero", 2)])
def test_group_spelling_variants_give_expected_group_count(load_case, name, group_count):
    dataset = load_case(f"groups/group_{name}.csv")
    assert len({segment.group for segment in dataset.segments}) == group_count


def test_split_within_videos_warns_and_limits_the_scope(load_case):
    plan = DatasetOverview(load_case("groups/split_by_row.csv")).plan
    assert (plan.warnings[0].code, plan.warnings[0].values) == (
        "videos_on_both_sides",
        {"count": "8"},
    )
    assert "other time intervals" in plan.holds_for


@pytest.mark.parametrize("name", ["project.boris", "sheet.csv"])
def test_recording_scored_without_bouts_has_zero_totals(shared, name):
    dataset = fgar.load_dataset(shared / "cases/scored-nothing" / name, no_action=True)
    rows = [row for row in fgar.summarise(dataset) if row["video"].endswith("m2.mp4")]
    absent = {"attack": 0} if name == "project.boris" else {}
    totals = {row["label"]: row["total"] for row in rows}
    assert totals == {"groom": 0, "rear": 0, "no action": 40} | absent


def test_drop_removes_an_absent_class(shared):
    assert not fgar.load_dataset(
        shared / "cases/scored-nothing/project.boris", drop=["attack"]
    ).absent_classes


def test_short_remainder_joins_the_last_bin(shared):
    rows = fgar.summarise(shared / "cases/sliver-bin/l.csv", bin=60)
    fractions = [row["share"] for row in rows if row["label"] == "freeze"]
    assert fractions == pytest.approx([0.167, 0.335], abs=1e-3)


def test_ms_tcn_background_is_no_action(shared):
    classes = fgar.load_dataset(shared / "cases/mstcn-background/data").classes
    assert ("no action" in classes, "background" in classes) == (True, False)
