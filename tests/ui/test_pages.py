"""Every page, run by Streamlit's `AppTest` without a browser."""

import json
import re
import shlex
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

import fgar
from fgar.cache.resources import Resources
from fgar.datasets.export import write_table
from fgar.datasets.observations import read_observations
from fgar.datasets.store.label import Label
from fgar.encoding.encoder import Encoder
from fgar.jobs.options import ComputeOptions, ModelOptions
from fgar.jobs.records import start_job
from fgar.jobs.training import EvaluateSpec, SweepSpec, TransferSpec
from fgar.labelling import edits
from fgar.labelling.store import LabelStore
from fgar.models.classifier import ClipClassifier
from fgar.runtime.jobs import Job, JobState
from fgar.storage.workspace import Workspace
from fgar.ui import jobs
from fgar.ui.layout import PAGES, VIDEOS_PATH_KEY
from fgar.ui.server import WORKSPACE_VARIABLE, get_app_script_path
from fgar.ui.text import escape_markdown
from fgar.video.decoding import probe_video
from tests.support import (
    SMALL_SETTINGS,
    SPECIAL_CHARACTER_NAMES,
    run_json_command,
    wait_until,
    write_moving_texture_video,
)
from tests.synthetic_scenes import write_class_directories
from tests.ui.browser import create_fake_job, wait_for_job

pytestmark = pytest.mark.slow

RUN_PAGES = ["Results", "Trajectories", "Attribute space", "Mixtures"]


@pytest.fixture
def open_page(shared_workspace, monkeypatch):
    """Return a function that opens a page in a new session. It disables training in-process."""

    def open_page(page_name, run=None, workspace=shared_workspace, query_params=(), **state):
        monkeypatch.setenv(WORKSPACE_VARIABLE, str(workspace))
        monkeypatch.delattr(Encoder, "fit", raising=False)
        monkeypatch.delattr(ClipClassifier, "fit", raising=False)
        app = AppTest.from_file(str(get_app_script_path()), default_timeout=120)
        if page_name != "Train":
            app.switch_page(PAGES[page_name][0])
        app.query_params.update(query_params)
        if run:
            app.query_params["run"] = run.folder.name
        for key, value in state.items():
            app.session_state[key] = value
        return run_script(app)

    return open_page


def run_script(element):
    """Rerun the app of `element`, check that it raised no exception, and return the app."""
    app = element.run()
    assert not app.exception
    return app


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def get_page_text(app):
    return " ".join(
        element.value
        for elements in (app.markdown, app.caption, app.info, app.error)
        for element in elements
    )


def reload_page(open_page, app, workspace):
    """Open the page of `app` in a new session, with the same query parameters."""
    return open_page(app.header[0].value, workspace=workspace, query_params=app.query_params)


def run_job(app, job_type, workspace):
    app = run_script(app.button(f"start {job_type}").click())
    wait_for_job(workspace, job_type)
    return run_script(app)


@pytest.mark.parametrize("page_name", PAGES)
def test_page_offers_a_next_step_in_an_empty_workspace(open_page, tmp_path, page_name):
    app = open_page(page_name, workspace=tmp_path)
    assert app.header[0].value == page_name
    assert app.main.button or app.main.get("page_link")
    assert not app.error


@pytest.mark.parametrize("page_name", RUN_PAGES)
def test_deep_link_opens_its_run_and_escapes_class_names(
    open_page, special_character_run, timeline_run, page_name
):
    app = open_page(page_name, special_character_run)
    assert app.selectbox("run").value == special_character_run.folder.name
    assert not app.error
    assert app.get("plotly_chart")
    assert any(escape_markdown(name) in get_page_text(app) for name in SPECIAL_CHARACTER_NAMES)
    assert not re.search(r"!\[x\]\(y\)|(?<!\\)<b>", get_page_text(app))


def test_selected_run_persists_across_pages(open_page, special_character_run, timeline_run):
    app = run_script(
        open_page("Results", timeline_run)
        .selectbox("run")
        .select(special_character_run.folder.name)
    )
    for page_name in RUN_PAGES[1:]:
        app = run_script(app.switch_page(PAGES[page_name][0]))
        assert app.selectbox("run").value == special_character_run.folder.name


@pytest.mark.parametrize(
    "section", ["Confusion", "Classes", "Groups", "Errors", "Confidence", "Compare", "Export"]
)
def test_results_page_renders_each_section(open_page, special_character_run, timeline_run, section):
    app = open_page("Results", special_character_run, **{"section tab": section})
    assert [tab.label for tab in app.tabs if tab.children] == [section]
    assert app.metric[0].value == f"{special_character_run.results.accuracy:.1%}"
    element_type = {
        "Compare": "plotly_chart",
        "Confidence": "plotly_chart",
        "Export": "download_button",
    }.get(section, "video")
    assert app.get(element_type)


def test_results_page_shows_the_recordings_of_a_timeline_run(open_page, timeline_run):
    app = open_page("Results", timeline_run)
    assert (
        find_widget(app.metric, "Frame accuracy").value
        == f"{timeline_run.summary()['frame_accuracy']:.1%}"
    )
    app = run_script(find_widget(app.slider, "Zoom").set_range(10.0, 20.0))
    assert "From 10 s" in get_page_text(app)
    assert app.dataframe[0].value["true count"].tolist() == [2] * 7


def test_trajectories_page_renders_a_distinct_video_per_colouring(open_page, special_character_run):
    videos = set()
    for mode in ("Direction", "Scale", "Mixture", "Evidence"):
        app = open_page("Trajectories", special_character_run, **{"colour by": mode})
        assert (len(app.get("video")), len(app.get("plotly_chart")), len(app.error)) == (1, 3, 0)
        assert ("leads by" in get_page_text(app)) == (mode == "Evidence")
        videos.add(app.get("video")[0].proto.url)  # The URL contains a hash of the video.
    assert len(videos) == 4


def test_attribute_space_supports_class_pairs_colourings_and_projections(
    open_page, special_character_run
):
    app = run_script(
        open_page("Attribute space", special_character_run).multiselect[0].set_value(["<b>", "007"])
    )
    assert app.get("plotly_chart")[0].proto.spec.count('"mode":"markers"') == 2
    for control, choice in (
        ("Colour by", "Error"),
        ("Colour by", "Group"),
        ("Projection", "First two factors"),
    ):
        app = run_script(find_widget(app.segmented_control, control).set_value(choice))
        assert len(app.get("video")) == 5


def test_run_pages_handle_a_cleared_cache_and_missing_videos(
    small_label_table, tmp_path, open_page
):
    for segment in fgar.load_dataset(small_label_table).segments:
        (directory := tmp_path / "clips" / segment.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(segment.video, directory)
    run = fgar.evaluate(fgar.load_dataset(tmp_path / "clips"), SMALL_SETTINGS, workspace=tmp_path)
    cache = Resources.from_directory(tmp_path).cache
    cache.clear()
    assert not any(open_page(page_name, run, tmp_path).error for page_name in RUN_PAGES)
    assert len(list(cache.directory.glob("*.tracks"))) == 1
    shutil.rmtree(tmp_path / "clips")
    assert all(
        "does not exist" in get_page_text(open_page(page_name, run, tmp_path))
        for page_name in RUN_PAGES
    )
    assert open_page("Results", run, tmp_path).metric[0].value == f"{run.results.accuracy:.1%}"


def test_train_page_asks_for_format_options_and_shows_the_command(open_page, demo):
    app = open_page("Train", source="My own data", **{"start path": str(demo / "kitchen")})
    assert not app.button
    app = run_script(
        find_widget(app.text_input, "File name pattern").set_value("synthetic_{label}_{n}.mp4")
    )
    assert "72 clips in 72 videos" in get_page_text(app).replace("\\", "")
    app = run_script(find_widget(app.multiselect, "Exclude classes").select("peel"))
    app = run_script(find_widget(app.slider, "Horizontal").set_range(40, 300))
    app = run_script(find_widget(app.number_input, "Mixtures").set_value(8))
    flags = (
        "'--pattern=synthetic_{label}_{n}.mp4' --drop=peel --crop=40,0,260,240,320,240 --mixtures=8"
    )
    assert flags in app.code[0].value


def test_train_page_asks_for_the_empty_end_rule_and_the_raters(open_page, tmp_path, make_video):
    make_video(tmp_path / "a.mp4", seconds=10)
    rows = ["a.mp4,A,nip,1,", "a.mp4,A,dig,2,4", "a.mp4,B,nip,1,1"]
    (tmp_path / "t.csv").write_text("\n".join(["video,rater,label,start,end", *rows]))
    app = open_page("Train", source="My own data", **{"start path": str(tmp_path / "t.csv")})
    run_script(find_widget(app.selectbox, "An empty end means").set_value("point"))
    run_script(find_widget(app.multiselect, "Raters, in order of preference").set_value(["A"]))
    assert "1 clip in 1 video" in get_page_text(app)
    run_script(find_widget(app.multiselect, "Raters, in order of preference").set_value(["B", "A"]))
    assert "0 clips in 1 video" in get_page_text(app)


def test_low_accuracy_offers_the_thorough_preset_with_a_time_estimate(
    small_label_table, workspace, open_page, monkeypatch
):
    pytest.importorskip("torch", reason="the estimate needs the [cnn] extra")
    segments = fgar.load_dataset(small_label_table).segments
    run = fgar.evaluate(
        [
            replace(segment, label="ab"[index % 4 in (1, 2)])
            for index, segment in enumerate(segments[:4] + segments[4:][::-1])
        ],
        fgar.Settings(mixtures=4, looks=("hog",)),
        workspace=workspace,
        jobs=1,
    )
    monkeypatch.setattr(jobs, "start_and_rerun", lambda _, specs: started_jobs.extend(specs))
    app, started_jobs = open_page("Results", run, workspace), []
    assert run.results.accuracy < 0.9
    assert re.search(r"takes about \d+ (second|minute)s? on this computer", get_page_text(app))
    run_script(find_widget(app.button, "Evaluate thoroughly").click())
    settings = fgar.Settings.of("thorough", mixtures=4, follow=run.results.settings.follow)
    assert started_jobs == [EvaluateSpec(data=run.results.source, settings=settings)]


def test_label_page_applies_its_preset_to_every_command(open_page, make_video, tmp_path):
    state = {VIDEOS_PATH_KEY: str(make_video(tmp_path / "videos/a.mp4").parent)}
    app = open_page("Label", workspace=tmp_path, **state)
    assert "--preset" not in app.code[-1].value
    run_script(find_widget(app.radio, "Preset").set_value("fast"))
    assert (
        open_page("Label", workspace=tmp_path, **state).code[-1].value.count("--preset=fast") == 3
    )


def test_train_page_reports_a_missing_path(open_page):
    app = open_page("Train", source="My own data", **{"start path": "nowhere"})
    assert "nowhere does not exist" in app.error[0].value


def test_job_outlives_its_session_and_a_failed_job_shows_its_error(
    open_page, small_label_table, tmp_path
):
    app = open_page(
        "Train", workspace=tmp_path, source="My own data", **{"start path": str(small_label_table)}
    )
    run_script(app.button("start evaluation").click())
    reopened = open_page("Train", workspace=tmp_path)
    assert reopened.get("progress")
    wait_for_job(tmp_path, "evaluation")
    assert run_script(reopened).session_state["pending navigation"][0] == "Results"

    job = start_job(
        "evaluation", [EvaluateSpec(data=tmp_path / "missing")], ComputeOptions(tmp_path)
    )
    wait_until(lambda: job.read_state().status == "failed")
    assert "missing does not exist" in get_page_text(open_page("Label", workspace=tmp_path))


def test_sweep_starts_from_the_selected_run(small_label_table, shared_workspace, open_page):
    run = fgar.evaluate(
        fgar.load_dataset(small_label_table),
        fgar.Settings(descriptors=("hof",)),
        workspace=shared_workspace,
    )
    app = open_page("Mixtures", run, **{"mixtures tab": "Sweep"})
    app = run_script(app.button("start sweep").click())
    assert wait_for_job(shared_workspace, "sweep").page_context == {"run": run.folder.name}
    app = open_page("Mixtures", run, **{"mixtures tab": "Sweep"})
    assert sorted(set(app.dataframe[0].value["mixtures"])) == [32, 64, 128, 256, 512]
    assert "optimistic" in get_page_text(app)
    assert "misclassified. Click a figure" in get_page_text(app)


def test_sweep_is_shown_only_for_its_own_videos_and_settings(
    small_label_table, workspace, open_page
):
    for directory_name in ("swept", "copy"):
        for segment in fgar.load_dataset(small_label_table).segments:
            (directory := workspace / directory_name / segment.label).mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(segment.video, directory)
    options = {"workspace": workspace, "jobs": 1}
    fgar.sweep(workspace / "swept", SMALL_SETTINGS, mixtures=[16], ranks=[], **options)
    variants = (
        ("swept", SMALL_SETTINGS),
        ("copy", SMALL_SETTINGS),
        ("swept", replace(SMALL_SETTINGS, cost=1)),
    )
    runs = [
        fgar.evaluate(workspace / directory_name, settings, **options)
        for directory_name, settings in variants
    ]
    state = {"mixtures tab": "Sweep"}
    has_sweep = [bool(open_page("Mixtures", run, workspace, **state).dataframe) for run in runs]
    assert has_sweep == [True, False, False]


def test_mixtures_page_omits_a_motionless_class(
    small_label_table, workspace, make_video, open_page
):
    static_segments = [
        fgar.Segment(make_video(workspace / f"{n}.mp4"), "rest", f"performer {n}") for n in "1234"
    ]
    write_table(
        [*fgar.load_dataset(small_label_table).segments, *static_segments], workspace / "labels.csv"
    )
    run = fgar.evaluate(workspace / "labels.csv", SMALL_SETTINGS, workspace=workspace, jobs=1)
    app = open_page("Mixtures", run, workspace)
    assert "no motion: \\'rest" in get_page_text(app)
    assert (
        "rest"
        not in json.loads(app.get("plotly_chart")[0].proto.spec)["layout"]["yaxis"]["ticktext"]
    )


def test_attribute_space_plays_only_the_plotted_classes(open_page, special_character_run):
    name = special_character_run.folder.name
    first = special_character_run.results.outcomes[0].segment
    pair = [other for other in SPECIAL_CHARACTER_NAMES if other != first.label][:2]
    app = open_page(
        "Attribute space",
        special_character_run,
        **{f"pair {name}": pair, f"space {name} click": [0]},
    )
    labels = {
        outcome.segment.video.name: outcome.segment.label
        for outcome in special_character_run.results.outcomes
    }
    played_labels = [labels[video.proto.alt.split(": ")[1]] for video in app.get("video")]
    assert len(played_labels) == 5
    assert set(played_labels) <= set(pair)


def test_transfer_page_compares_scores_with_a_background_model(
    open_page, demo, model_file, shared_workspace
):
    before, after = (
        fgar.evaluate(demo / "workshop", background=background, workspace=shared_workspace)
        for background in (None, model_file)
    )
    app = run_script(
        find_widget(open_page("Transfer").segmented_control, "Data").set_value("My own")
    )
    app = run_script(app.text_input("transfer path").set_value(str(demo / "workshop")))
    app = run_job(
        run_script(find_widget(app.selectbox, "Model").set_value(model_file)),
        "transfer",
        shared_workspace,
    )
    assert {metric.label: metric.value for metric in app.metric} == {
        "Before": f"{before.results.accuracy:.1%}",
        "After": f"{after.results.accuracy:.1%}",
        "Chance": "25.0%",
    }
    assert app.dataframe[0].value["clips per class"].tolist() == ["1", "2", "5", "all"]
    assert len(app.get("plotly_chart")) == 2
    key = app.get("plotly_chart")[1].proto.id.split("-", 2)[2].removesuffix(" classes")
    app.session_state[f"{key} click"] = [0]
    assert "1 clip per class" in get_page_text(run_script(app))
    job = start_job(
        "transfer",
        [TransferSpec(data=shared_workspace / "missing", background=shared_workspace)],
        ComputeOptions(shared_workspace),
    )
    wait_until(lambda: job.read_state().status == "failed")
    assert not open_page("Transfer").metric


def test_predict_page_labels_uploaded_clips_and_shows_evidence(
    open_page, model_file, held_out_segments, shared_workspace
):
    app = run_script(find_widget(open_page("Predict").selectbox, "Model").set_value(model_file))
    clips = [
        ("<b>.mp4", held_out_segments[0].video.read_bytes(), "video/mp4"),
        ("bad.mp4", b"text", "video/mp4"),
        ("bad.mp4", b"other text", "video/mp4"),
    ]
    app = run_job(run_script(app.file_uploader[0].set_value(clips)), "prediction", shared_workspace)
    table = app.dataframe[0].value
    assert (table["label"][0], table["label"].isna()[1]) == (held_out_segments[0].label, True)
    assert "bad.mp4" in table["remark"][1]
    assert "uploads" not in table["remark"][1]
    assert (len(app.get("video")), len(app.get("download_button"))) == (5, 1)
    assert table["video"].tolist() == ["<b>.mp4", "bad.mp4", "bad (2).mp4"]


def test_pages_tolerate_damaged_job_records_and_those_of_release_0_3(
    open_page, model_file, held_out_segments, workspace
):
    model = Workspace(workspace).models / "old.fgar"
    model.parent.mkdir()
    shutil.copy(model_file, model)
    video = str(held_out_segments[0].video)
    rows = run_json_command("predict", model, video, cwd=workspace)
    job = create_fake_job(workspace, 1, "prediction")
    job.record_path.write_text(json.dumps([["predict", str(model), video, "--workspace=/moved"]]))
    job.write_state(JobState("done", result=rows))
    app = run_script(
        find_widget(open_page("Train", workspace=workspace).button, "Open Predict").click()
    )
    assert app.dataframe[0].value["label"].tolist() == [held_out_segments[0].label]
    for job_type in "prediction", "curve", "index", "tracking", "rendering":
        (damaged_job := create_fake_job(workspace, 2, job_type)).record_path.write_text("{")
        damaged_job.write_state(JobState("done", result=[]))
    assert open_page("Predict", workspace=workspace).dataframe
    assert not open_page("Label", workspace=workspace, **{VIDEOS_PATH_KEY: video}).error


def test_predict_page_segments_recordings_and_names_an_unreadable_one(
    open_page, timeline_run, demo, shared_workspace, tmp_path
):
    app = run_script(
        find_widget(open_page("Predict").selectbox, "Model").set_value(timeline_run.model_path())
    )
    assert find_widget(app.segmented_control, "Output").value == "segment"
    shutil.copy(video := demo / "recordings/synthetic_recording_12.mp4", tmp_path)
    (tmp_path / "broken.mp4").write_text("text")
    app = run_script(app.text_input("predict path").set_value(str(tmp_path)))
    app = run_job(app, "prediction", shared_workspace)
    assert "broken" in app.error[0].value
    assert app.dataframe[0].value["total"].sum() == pytest.approx(
        probe_video(video).duration, abs=0.1
    )
    assert {button.label for button in app.get("download_button")} >= {
        "Label table (CSV)",
        "This recording for ELAN",
    }


def test_predict_page_counts_an_absent_class_as_zero(
    open_page, timeline_run, demo, shared_workspace, tmp_path
):
    video = demo / "recordings/synthetic_recording_12.mp4"
    (table := tmp_path / "observations.csv").write_text(f"video,start,end\n{video},0,4\n")
    model = find_widget(open_page("Predict").selectbox, "Model").set_value(
        timeline_run.model_path()
    )
    app = run_script(run_script(model).text_input("predict path").set_value(str(table)))
    totals = run_job(app, "prediction", shared_workspace).dataframe[-1].value
    assert totals["action"].tolist() == list(timeline_run.results.classes)
    assert totals["count"].min() == 0
    assert totals["total (s)"].sum() == pytest.approx(4, abs=0.1)


def test_train_page_shows_scenes_and_derives_groups_from_file_names(open_page, tmp_path):
    directory = write_class_directories(
        tmp_path / "clips", dict.fromkeys(("right", "down"), range(2))
    )
    app = open_page(
        "Train", workspace=tmp_path, source="My own data", **{"start path": str(directory)}
    )
    assert "leave one scene out" in get_page_text(app)
    assert "**Scene 2**: 4 videos" in get_page_text(app)
    app = run_script(find_widget(app.toggle, "Edit the groups").set_value(True))
    app = run_script(find_widget(app.text_input, "Pattern of the group").set_value("{group}_*"))
    app = run_script(find_widget(app.slider, "Horizontal").set_range(10, 100))
    app = run_script(
        find_widget(reload_page(open_page, app, tmp_path).button, "Use these groups").click()
    )
    assert "leave one group out" in get_page_text(app)
    assert "--crop=10,0,90," in app.code[0].value
    saved = fgar.load_dataset(tmp_path / "labels/clips/groups 1.csv")
    assert (saved.groups, len(saved.segments), saved.problems) == (["p0", "p1"], 8, ())
    assert "groups 1.csv" in app.code[0].value


def test_label_page_accepts_one_class_if_the_rest_is_no_action(
    open_page, make_video, tmp_path, monkeypatch
):
    started_jobs = []
    monkeypatch.setattr(jobs, "launch_job", lambda job_type, _: started_jobs.append(job_type))
    video = make_video(tmp_path / "a.mp4", seconds=40)
    bouts = [Label(fgar.Segment(video, "rear", None, start, start + 2)) for start in (3, 20)]
    (store := LabelStore.from_source(video, Workspace(tmp_path))).apply_change(
        edits.import_labels([], bouts)
    )
    app = open_page("Label", workspace=tmp_path)
    for answer in "No:", "Yes:":
        app = run_script(find_widget(app.button, "Label everything").click())
        assert "prediction" not in started_jobs
        app = run_script(find_widget(app.button, answer).click())
        app = run_script(find_widget(app.button, "Label everything").click())
        assert ("prediction" in started_jobs) == (answer == "Yes:")
        store.undo()


def test_label_page_treats_long_videos_with_full_labels_as_clips(open_page, tmp_path, monkeypatch):
    for index, (label, velocity) in enumerate([("right", (8, 0)), ("down", (0, 8))] * 2):
        (tmp_path / label).mkdir(exist_ok=True)
        write_moving_texture_video(
            tmp_path / f"{label}/{index}.mp4", np.add(velocity, index / 4), 10, 10
        )
    clips = [fgar.Segment(video, video.parent.name) for video in sorted(tmp_path.glob("*/*.mp4"))]
    write_table(clips, tmp_path / "clips.csv")
    workspace = tmp_path / "workspace"
    LabelStore.from_source(tmp_path / "clips.csv", Workspace(workspace)).apply_change(
        edits.import_labels([], [*map(Label, clips)])
    )
    app = open_page("Label", workspace=workspace)
    run_script(find_widget(app.button, "Train and evaluate").click())
    wait_for_job(workspace, "evaluation")
    suggestions = wait_for_job(workspace, "index").read_state().result
    assert {row["end"] - row["start"] for row in suggestions} == {10}
    app = open_page("Label", workspace=workspace)
    assert "Index the videos" not in [button.label for button in app.button]
    assert "fgar predict" in app.code[-1].value
    # The rerun that a click causes may also start the appearance features' job.
    monkeypatch.setattr("fgar.labelling.session.LabellingSession.needs_appearance", True)
    monkeypatch.setattr("fgar.ui.collection.add_appearance_descriptors", lambda settings: settings)
    run_script(find_widget(app.button, "Label everything").click())
    assert Job.find_latest(Workspace(workspace).jobs, "looks") is not None
    other = open_page("Label", workspace=workspace, **{VIDEOS_PATH_KEY: str(tmp_path / "down")})
    wait_for_job(workspace, "prediction")
    assert run_script(other).header[0].value == "Label"
    app = open_page("Predict", workspace=workspace)
    app = run_script(find_widget(app.button, "Correct them").click())
    assert app.session_state[VIDEOS_PATH_KEY] == str(tmp_path / "clips.csv")
    assert "These are shown as predictions" in get_page_text(app)


def test_predict_page_sets_the_rate_only_of_videos_without_one(
    open_page, model_file, tmp_path, make_video
):
    make_video(tmp_path / "a.mp4")
    (tmp_path / "frames").mkdir()
    for index in range(20):
        cv2.imwrite(tmp_path / f"frames/{index}.png", np.full((16, 16), index, np.uint8))
    app = open_page("Predict", model=model_file, **{"predict path": str(tmp_path)})
    app = run_script(find_widget(app.number_input, "True frame rate").set_value(5))
    _, _, _, table, _ = shlex.split(app.code[0].value)
    rates = {
        observation.video.name: observation.true_rate for observation in read_observations(table)
    }
    assert rates == {"a.mp4": None, "frames": 5}


def test_scenes_saved_as_groups_are_still_reported_as_scenes(open_page, tmp_path):
    directory = write_class_directories(
        tmp_path / "clips", dict.fromkeys(("right", "down"), range(2))
    )
    app = open_page(
        "Train", workspace=tmp_path, source="My own data", **{"start path": str(directory)}
    )
    app = run_script(find_widget(app.toggle, "Edit the groups").set_value(True))
    app = run_script(find_widget(app.button, "Use these groups").click())
    assert "groups 1.csv" in app.code[0].value
    assert "holds for new scenes. Without groups" in get_page_text(app)


@pytest.mark.parametrize(
    ("page_name", "widget_type", "label", "value"),
    [
        ("Trajectories", "slider", "Frame", 3),
        ("Trajectories", "selectbox", "Clip", 5),
        ("Trajectories", "segmented_control", "Colour by", "Scale"),
        ("Attribute space", "multiselect", "Only a pair", ["<b>"]),
        ("Transfer", "segmented_control", "Data", "My own"),
        ("Predict", "text_input", "Or enter", "nowhere"),
    ],
)
def test_widget_value_persists_across_a_reload(
    open_page, special_character_run, shared_workspace, page_name, widget_type, label, value
):
    app = open_page(page_name, special_character_run)
    app = run_script(find_widget(getattr(app, widget_type), label).set_value(value))
    assert (
        find_widget(
            getattr(reload_page(open_page, app, shared_workspace), widget_type), label
        ).value
        == value
    )


def test_duplicated_tab_does_not_change_the_state_of_the_original(open_page, tmp_path):
    first = run_script(open_page("Train", workspace=tmp_path).radio("preset").set_value("fast"))
    run_script(reload_page(open_page, first, tmp_path).radio("preset").set_value("paper"))
    assert reload_page(open_page, first, tmp_path).radio("preset").value == "fast"
    for file in Workspace(tmp_path).ui_state.iterdir():
        file.write_text("{")
    assert reload_page(open_page, first, tmp_path).radio("preset").value == "default"


def test_predict_page_keeps_its_model_until_another_is_trained(
    open_page, special_character_run, tmp_path
):
    (models := tmp_path / "models").mkdir()
    for name in "ab":
        shutil.copy(special_character_run.model_path(), models / f"{name}.fgar")
    app = open_page("Predict", workspace=tmp_path)
    app = run_script(app.selectbox("model").set_value(models / "a.fgar"))
    run = fgar.Run(shutil.copytree(special_character_run.folder, tmp_path / "runs/new"))
    run.model_path().touch()
    app = reload_page(open_page, app, tmp_path)
    assert app.selectbox("model").value == models / "a.fgar"
    del app.query_params["model"]  # Following a page link clears the query.
    assert run_script(app).selectbox("model").value == run.model_path()
    missing_model_app = open_page(
        "Predict", workspace=tmp_path, query_params={"model": "models/c.fgar"}
    )
    assert "has no model" in missing_model_app.warning[0].value


@pytest.mark.parametrize("page_name", ["Results", "Predict"])
def test_page_shows_progress_during_the_first_training(open_page, tmp_path, page_name):
    create_fake_job(tmp_path, 1)
    app = open_page(page_name, workspace=tmp_path)
    assert app.get("progress")
    assert "There is no" not in get_page_text(app)


def test_job_notice_is_hidden_for_the_displayed_run(open_page, special_character_run, tmp_path):
    directory = shutil.copytree(special_character_run.folder, tmp_path / "runs/new")
    create_fake_job(tmp_path, 1).write_state(JobState("done", result={"run": str(directory)}))
    assert "has finished" in get_page_text(open_page("Transfer", workspace=tmp_path))
    assert "has finished" not in get_page_text(open_page("Results", workspace=tmp_path))


def test_label_page_opens_the_videos_in_its_query_parameters(open_page, make_video, tmp_path):
    create_fake_job(tmp_path, 1, "index")
    first, second = (str(make_video(tmp_path / name / "1.mp4").parent) for name in "ab")
    app = open_page("Label", workspace=tmp_path, **{VIDEOS_PATH_KEY: first})
    query_params = dict(app.query_params)
    app = run_script(app.text_input(VIDEOS_PATH_KEY).set_value(second))
    assert reload_page(open_page, app, tmp_path).text_input(VIDEOS_PATH_KEY).value == second
    app.query_params.update(query_params)
    assert run_script(app).text_input(VIDEOS_PATH_KEY).value == first


def test_sweep_stays_with_its_run_after_a_clip_is_added(small_label_table, workspace, open_page):
    *segments, added_segment = fgar.load_dataset(small_label_table).segments
    write_table(segments, table := workspace / "labels.csv")
    settings = replace(SMALL_SETTINGS, descriptors=("mbh",))
    run, other = (
        fgar.evaluate(table, run_settings, workspace=workspace, jobs=1)
        for run_settings in (settings, SMALL_SETTINGS)
    )
    write_table([*segments, added_segment], table)
    spec = SweepSpec(data=table, settings=ModelOptions(descriptors="mbh", mixtures="8"))
    job = start_job("sweep", [spec], ComputeOptions(workspace, jobs=1), run=run.folder.name)
    wait_until(lambda: job.read_state().status == "done", seconds=300)
    app = open_page("Results", other, workspace)
    app = run_script(find_widget(app.button, "Open Mixtures").click())
    assert app.selectbox("run").value == run.folder.name
    assert "The sweep tested 8 clips, and the run 7." in get_page_text(app)
