"""Corrections applied to predictions give a table that counts each bout once."""

import pytest

import fgar
from fgar import FgarError, Segment
from fgar.cache.resources import Resources
from fgar.core.segment import PredictionMetadata
from fgar.core.timeline import Gap, Timeline, UnobservedReason
from fgar.datasets.overlay import apply_corrections
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore
from fgar.ui.workbench.label_actions import LabelActions
from tests.support import run_command, run_json_command


@pytest.fixture
def directory(tmp_path, make_video):
    """Recording a has a marked bout, b has only a sample, and c has no labels."""
    for name in "abc":
        make_video(tmp_path / f"{name}.mp4", seconds=20)
    rows = ["a.mp4,mix,ann,2,6,marked", "a.mp4,cut,,10,12,suggested", "b.mp4,cut,bob,4,6,example"]
    (tmp_path / "corrections.csv").write_text(
        "\n".join(["video,label,group,start,end,origin", *rows])
    )
    rows = [f"{name}.mp4,cut,{span},0.9" for name in "abc" for span in ("2,6", "9,14")]
    (tmp_path / "predictions.csv").write_text(
        "\n".join(["video,label,start,end,confidence", *rows])
    )
    return tmp_path


def test_corrections_override_predictions(directory):
    rows = run_json_command(
        "summarise", directory / "predictions.csv", "--corrections", directory / "corrections.csv"
    )
    assert [(row["group"], row["label"], row["count"], row["total"]) for row in rows] == [
        ("ann", "cut", 1, 5),
        ("ann", "mix", 1, 4),
        ("bob", "cut", 2, 9),
        ("bob", "mix", 0, 0),
        (None, "cut", 2, 9),
        (None, "mix", 0, 0),
    ]


def test_corrections_are_never_overwritten_and_must_match_the_videos(directory):
    arguments = (
        "summarise",
        directory / "predictions.csv",
        "--corrections",
        directory / "corrections.csv",
    )
    content = (path := directory / "corrections.csv").read_bytes()
    result = run_command(*arguments, "-o", path)
    assert (result.returncode, path.read_bytes()) == (2, content)
    assert f"{path.name} contains" in result.stderr
    (directory / "corrections.csv").write_text("video,label,start,end\nother.mp4,cut,1,2")
    with pytest.raises(FgarError, match="labels none of the videos"):
        fgar.corrected(directory / "predictions.csv", directory / "corrections.csv")
    with pytest.raises(FgarError, match=r"absent\.csv"):
        fgar.corrected(directory / "predictions.csv", directory / "absent.csv")


def test_unscored_time_does_not_become_no_action(directory):
    segments = fgar.load_dataset(directory / "corrections.csv", no_action=True).segments
    assert {segment.video.name for segment in segments if segment.label == "no action"} == {"a.mp4"}
    assert "1 recording, so" in run_command("summarise", directory / "corrections.csv").stderr


@pytest.fixture
def label_page(directory):
    """A function that runs an action on recording c and returns its bouts, and the store."""
    video, resources = directory / "c.mp4", Resources.from_directory(directory)
    session = LabellingSession(
        [Segment(video)], LabelStore.from_source(video, resources.workspace), resources
    )
    predictions = fgar.load_dataset(directory / "predictions.csv")
    session.import_predictions([bout for bout in predictions.segments if bout.video == video])

    def run_action(action, **arguments):
        LabelActions(session).run_action(action, arguments)
        bouts = fgar.corrected(predictions, session.store.export_path).segments
        return [(bout.label, *bout.span) for bout in bouts if bout.video == video]

    return run_action, session.store


def create_item(label, start, end):
    return {"video": 0, "label": label, "start": start, "end": end}


def test_removed_part_of_a_prediction_stays_removed(label_page):
    (run_action, store) = label_page
    first = create_item("cut", 2, 6)
    second = create_item("cut", 9, 14)
    run_action("accept_prediction", item=first)
    shorter = create_item("cut", 2, 3)
    assert run_action("mark_bouts", marks=[{"item": shorter, "old": first}]) == [
        ("cut", 2, 3),
        ("cut", 9, 14),
    ]
    assert run_action("reject_prediction", item=second) == [("cut", 2, 3)]
    assert run_action("rename_class", old="cut", new="Cut!")[1:] == [("cut", 3, 6), ("cut", 9, 14)]
    run_action("undo")
    assert run_action("remove_label", item=shorter) == []
    assert run_action("undo") == [("cut", 2, 3)]
    assert run_action("mark_bouts", marks=[{"item": create_item("cut", 10, 11)}]) == [
        ("cut", 2, 3),
        ("cut", 10, 11),
    ]
    assert (store.counts, store.classes) == ({"cut": 2}, ["cut"])
    assert [s.span for s in fgar.load_dataset(store.export_path).segments] == [(2, 3), (10, 11)]
    assert store.exporter.preview_import().is_empty


def test_finished_recording_has_no_predictions_in_its_gaps(label_page):
    run_action, store = label_page
    assert len(run_action("mark_bouts", marks=[{"item": create_item("mix", 16, 17)}])) == 3
    assert run_action("toggle_finished", video=0) == [("mix", 16, 17)]
    assert store.exporter.preview_import().is_empty
    assert len(run_action("toggle_finished", video=0)) == 3


def test_only_finished_recordings_get_no_action(directory):
    rows = [
        "a.mp4,mix,2,6,marked",
        "a.mp4,,,,finished",
        "b.mp4,mix,2,6,marked",
        "c.mp4,,,,finished",
    ]
    (directory / "corrections.csv").write_text("\n".join(["video,label,start,end,origin", *rows]))
    segments = fgar.load_dataset(directory / "corrections.csv").segments
    assert {s.video.stem for s in segments if s.label == "no action"} == {"a", "c"}


def test_corrections_may_be_a_boris_export(directory):
    header = "Observation id,Media file name,Subject,Behavior,Start (s),Stop (s)"
    (directory / "boris.csv").write_text(f"{header}\none,a.mp4,,mix,1,4")
    arguments = "summarise", directory / "predictions.csv", "--corrections", directory / "boris.csv"
    assert [row["total"] for row in run_json_command(*arguments)] == [7, 3, 9, 0, 9, 0]
    assert [row["total"] for row in run_json_command(*arguments, "--finished")] == [
        0,
        3,
        9,
        0,
        9,
        0,
    ]


def test_boundary_off_by_one_frame_leaves_no_extra_bout():
    predictions = [Segment("a.mp4", "cut", None, 2, 4), Segment("a.mp4", "mix", None, 4, 8)]
    labels = [Segment("a.mp4", "mix", None, 2.04, 3.96)]
    assert [(s.label, *s.span) for s in apply_corrections(predictions, labels, [], ())] == [
        ("mix", 2.04, 8)
    ]


def test_render_applies_corrections_and_bout_filter(timeline_run, demo, shared_workspace, tmp_path):
    video, model = demo / "recordings/synthetic_recording_11.mp4", timeline_run.model_path()
    (table := tmp_path / "corrections.csv").write_text(f"video,label,start,end\n{video},mine,0.5,1")
    options = {
        "timeline": True,
        "corrections": table,
        "shortest_bout": 9,
        "workspace": shared_workspace,
    }
    timeline = fgar.render(model, fgar.Observation(video, end=2), tmp_path / "out.mp4", **options)
    assert [(bout.label, *bout.span) for bout in timeline.segments] == [("mine", 0.5, 1)]


PREDICTION_TABLE = "video,subject,label,start,end,confidence,unfamiliar,reason\n" + "".join(
    f"a.mp4,m1,{bout},0.9,False,\n" for bout in ("groom,2,6", "walk,6,12", "groom,12,16")
)


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("label,start,end\ngroom,2,6", {}, {"groom": (2, 8), "walk": (1, 6)}),
        ("label,start,end\n Groom ,2,7", {}, {"groom": (2, 9), "walk": (1, 5)}),
        ("label,start,end\nwalk,6,13", {"merge": ["walk=go"]}, {"go": (1, 7), "groom": (2, 7)}),
        ("label,start,end\nwalk,6,13\nx,0,9", {"drop": ["x"]}, {"groom": (2, 7), "walk": (1, 7)}),
        (
            "label,start,end,rater\nwalk,6,13,ann\nwalk,0,13,bob",
            {"rater": "ann"},
            {"groom": (2, 7), "walk": (1, 7)},
        ),
        (
            "label,start,end\ngroom,2,6\nlight,0,20",
            {},
            {"groom": (2, 8), "light": (1, 20), "walk": (1, 6)},
        ),
        (
            "label,start,end\ngroom,2,6.6\nwalk,6,8\nwalk,13,15",
            {},
            {"groom": (3, 6.6), "walk": (2, 8)},
        ),
    ],
    ids=["no subject", "spelling", "merge", "drop", "rater", "concurrent", "imprecise boundary"],
)
def test_corrections_are_normalised_and_accept_read_options(directory, rows, options, expected):
    (directory / "predictions.csv").write_text(PREDICTION_TABLE)
    (directory / "corrections.csv").write_text("video," + rows.replace("\n", "\na.mp4,"))
    table = fgar.summarise(
        fgar.corrected(directory / "predictions.csv", directory / "corrections.csv", **options)
    )
    assert [(row["label"], (row["count"], row["total"])) for row in table] == [*expected.items()]


def test_ambiguous_subject_and_unused_option_are_rejected(directory):
    (directory / "corrections.csv").write_text(
        "video,subject,label,start,end\na.mp4,x,cut,1,2\na.mp4,y,cut,3,4"
    )
    files = directory / "predictions.csv", directory / "corrections.csv"
    for options, message in ({}, "Choose with --subject"), ({"drop": ["cat"]}, "names 'cat'"):
        with pytest.raises(FgarError, match=message):
            fgar.corrected(*files, **options)
    assert fgar.summarise(fgar.corrected(*files, subject="x"))[0]["total"] == 10


def test_manual_row_in_a_prediction_table_acts_as_a_correction(directory):
    (directory / "predictions.csv").write_text(PREDICTION_TABLE + "a.mp4,m1,groom,8,9,,,")
    rows = fgar.summarise(directory / "predictions.csv")
    assert [(row["count"], row["total"], row["confirmed"]) for row in rows] == [
        (3, 9, 1),
        (2, 5, 0),
    ]


def test_finished_recording_is_observed_even_if_the_model_could_not_read_it(directory):
    (directory / "predictions.csv").write_text(
        PREDICTION_TABLE + "b.mp4,m2,,,,,,It cannot be read."
    )
    (directory / "corrections.csv").write_text("video,label,start,end\nb.mp4,groom,2,6")
    rows = fgar.summarise(
        fgar.corrected(directory / "predictions.csv", directory / "corrections.csv", finished=True)
    )
    assert [row["share"] for row in rows[2:]] == [0.2, 0]


def test_gaps_of_a_finished_recording_count_as_no_action(directory):
    rows = "a.mp4,m1,no action,16,20,0.9,False,\nb.mp4,m2,,,,,,It cannot be read."
    (directory / "predictions.csv").write_text(PREDICTION_TABLE + rows)
    (directory / "corrections.csv").write_text(
        "video,label,start,end\na.mp4,groom,2,7\nb.mp4,walk,0,8"
    )
    rows = fgar.summarise(
        fgar.corrected(directory / "predictions.csv", directory / "corrections.csv", finished=True)
    )
    no_action_rows = [(row["count"], row["total"]) for row in rows if row["label"] == "no action"]
    assert no_action_rows == [(2, 15), (1, 12)]
    assert {row["unlabelled"] for row in rows} == {0}


def test_elan_file_keeps_prediction_metadata_and_marks_edits_as_confirmed(directory):
    observation = fgar.Observation(directory / "a.mp4")
    bouts = [
        Segment(observation, "cut", None, t, t + 2, prediction=PredictionMetadata(0.9, True))
        for t in (0, 4)
    ]
    gaps, classes = (Gap(10, 20, UnobservedReason.BLANK_FRAMES),), {"cut": {}, "mix": {}}
    timeline = Timeline(observation, 20, tuple(bouts), gaps, classes=classes)
    fgar.write_timelines([timeline], path := directory / "a.eaf")
    assert fgar.summarise(path) == fgar.summarise(timeline)
    path.write_text(path.read_text().replace('"6000"', '"7000"'))
    assert [fgar.summarise(path)[0][key] for key in ("unfamiliar", "confirmed")] == [2, 3]
    assert fgar.agree([timeline], path)[0]["duration_bias"] == 1
