"""Selection, navigation and downloads on the pages that show runs and models, in Chromium."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import fgar
from fgar.runtime.jobs import JobState
from tests.support import SMALL_SETTINGS, wait_until
from tests.synthetic_scenes import write_class_directories
from tests.ui.browser import (
    click_mark,
    create_fake_job,
    download_rows,
    download_text,
    expect_script_run,
    run_app_server,
    wait_until_idle,
)


class RunningApp(NamedTuple):
    origin: str
    workspace: Path
    runs: dict[str, fgar.Run]


@pytest.fixture(scope="module")
def app(kitchen, create_workspace, tmp_path_factory):
    """A server with three runs of clips whose file names repeat: p1/chop.mp4, p2/chop.mp4."""
    workspace = create_workspace(tmp_path_factory.mktemp("lab"))
    for clip in kitchen.segments:
        if clip.video.stem[-1] == "a" and clip.group <= "performer 4":
            (directory := workspace / "clips" / f"p{clip.group[-1]}").mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(clip.video, directory / f"{clip.label}.mp4")
    variants = {
        "plain": (SMALL_SETTINGS, ()),
        "merged": (SMALL_SETTINGS, ("whisk=stir",)),
        "rbf": (replace(SMALL_SETTINGS, kernel="rbf", descriptors=("hog",), mixtures=2), ()),
    }
    runs = {
        name: fgar.evaluate(
            fgar.load_dataset(workspace / "clips", pattern="{group}/{label}.mp4", merge=merge),
            settings,
            workspace=workspace,
            jobs=1,
        )
        for name, (settings, merge) in variants.items()
    }
    with run_app_server("fgar app", workspace) as port:
        yield RunningApp(f"http://127.0.0.1:{port}", workspace, runs)


def open_page(page, app, url_path, run_name=None):
    page.goto(
        f"{app.origin}/{url_path}" + (f"?run={app.runs[run_name].folder.name}" if run_name else "")
    )
    wait_until_idle(page)


def select_option(page, label, option):
    page.get_by_role("combobox", name=label).first.click()
    page.get_by_role("option").filter(has_text=option).first.click()
    wait_until_idle(page)


def enter_text(page, label, text):
    page.get_by_role("textbox", name=label).fill(str(text))
    page.keyboard.press("Enter")
    wait_until_idle(page)


def get_selected_run(page):
    return page.get_by_role("combobox", name="Run").input_value()


def test_confusion_cell_plays_its_clips_in_a_narrow_window_and_explain_keeps_the_clip(page, app):
    page.set_viewport_size({"width": 800, "height": 1400})
    open_page(page, app, "results", "plain")
    classes = app.runs["plain"].results.classes
    for row, column, offset in (0, 1, 0.1), (3, 2, 0.9), (2, 2, 0.9):
        box = page.locator(".nsewdrag").bounding_box()
        x = box["x"] + box["width"] * (column + offset) / 6
        y = box["y"] + box["height"] * (row + offset) / 6
        page.mouse.move(x, y)
        page.locator(".hovertext").wait_for()
        page.mouse.click(x, y)
        description = "classified correctly" if row == column else f"predicted as {classes[column]}"
        page.get_by_text(f"{classes[row]} {description}:").wait_for()
        wait_until_idle(page)
    page.get_by_role("tab", name="Classes").click()
    page.get_by_text("errors first").wait_for()
    wait_until_idle(page)
    name = page.locator("video").nth(1).get_attribute("aria-label").split(": ")[1]
    assert name[:1] + name[2] == "p/"
    page.get_by_role("button", name="Explain").nth(1).click()
    page.get_by_role("slider", name="Frame").press("ArrowRight")
    wait_until_idle(page)
    expect(page.locator("video")).to_have_attribute("aria-label", f"trajectories: {name}")
    for option in page.get_by_role("radio").all():
        expect(option).to_be_in_viewport(ratio=0.99)
    page.get_by_role("link", name="Back to Results").click()
    page.get_by_role("tab", name="Classes", selected=True).wait_for()


def test_figure_exports_svg_with_black_text_and_csv_in_the_dark_theme(page, app):
    page.emulate_media(color_scheme="dark")
    open_page(page, app, "results", "plain")
    results = app.runs["plain"].results
    svg = download_text(page, "SVG")
    texts = [node for node in ElementTree.fromstring(svg).iter() if node.text in results.classes]
    assert len(texts) == 2 * len(results.classes)
    assert all("fill: rgb(0, 0, 0)" in node.get("style") for node in texts)
    rows = download_rows(page, "CSV")
    assert [int(row["clips"]) for row in rows] == results.confusion.counts.ravel().tolist()


def test_compare_shows_a_difference_only_for_the_same_task(page, app):
    open_page(page, app, "results", "plain")
    page.get_by_role("tab", name="Compare").click()
    select_option(page, "Compare with", "--merge=whisk=stir")
    page.get_by_text("different tasks").wait_for()
    expect(page.get_by_test_id("stMetricDelta")).to_have_count(0)
    select_option(page, "Compare with", "--kernel=rbf")
    page.get_by_text("its 95% interval is").wait_for()
    page.get_by_text("The other run:").first.wait_for()
    page.locator(".nsewdrag").scroll_into_view_if_needed()
    click_mark(page, ".barlayer .point", 6)
    page.get_by_role("button", name="Back to the disagreements").click()
    page.get_by_text("The runs disagree on").wait_for()


def test_evidence_view_plays_the_clip_of_an_rbf_model(page, app):
    open_page(page, app, "trajectories", "rbf")
    page.get_by_role("radio", name="Evidence").click()
    page.get_by_text("requires a linear SVM").wait_for()
    wait_until_idle(page)
    expect(page.locator("video")).to_have_count(1)


def test_run_is_renamed_and_deleted_and_its_link_reports_it_missing(page, app):
    origin, workspace, runs = app
    copy = shutil.copytree(runs["plain"].folder, workspace / "runs/1999-copy")
    page.goto(f"{origin}/results?run={copy.name}")
    page.get_by_role("button", name="Rename or delete").click()
    enter_text(page, "Name", "**Pilot**")
    wait_until(lambda: get_selected_run(page).startswith("**Pilot**"))
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Report (HTML)").click()
    assert download.value.suggested_filename.strip("_").startswith("Pilot")
    assert "<h1>**Pilot**" in download.value.path().read_text("utf-8")
    page.get_by_role("button", name="Rename or delete").click()
    page.get_by_text("permanently").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    wait_until(lambda: not copy.exists())
    page.goto(f"{origin}/results?run={copy.name}")
    page.get_by_text("has no run 1999-copy").wait_for()
    wait_until_idle(page)
    expect(page.get_by_test_id("stMetric")).to_have_count(0)


def test_predictions_belong_to_their_model_and_persist_after_an_invalid_path(page, app):
    open_page(page, app, "predict")
    select_option(page, "Model", "--merge")
    enter_text(page, "Or enter a video", app.workspace / "clips/p1")
    page.get_by_role("button", name="Label", exact=True).click()
    page.get_by_text("Labelled on").filter(has_text="--merge").wait_for()
    enter_text(page, "Or enter a video", app.workspace / "clips/typo")
    page.get_by_text("does not exist").wait_for()
    assert download_text(page, "Predictions (CSV)").count("/p1/") == 6
    select_option(page, "Model", "--kernel=rbf")
    expect(page.get_by_role("button", name="Predictions (CSV)")).to_have_count(0)


def test_train_form_persists_across_a_reload_and_rereads_its_directory(page, app, tmp_path):
    clips = shutil.copytree(app.workspace / "clips", tmp_path / "clips")
    open_page(page, app, "")
    page.get_by_role("radio", name="My own data").click()
    enter_text(page, "Directory or label file", clips)
    page.get_by_text("Fast", exact=True).click()
    page.get_by_text("24 clips in 24 videos").wait_for()
    wait_until_idle(page)
    (clips / "p2/chop.mp4").unlink()
    page.reload()
    page.get_by_text("23 clips in 23 videos").wait_for()
    page.get_by_text("--preset=fast").wait_for()


def test_selected_run_is_restored_by_reload_and_browser_history(page, app):
    open_page(page, app, "results", "plain")
    first_run = get_selected_run(page)
    select_option(page, "Run", "--merge")
    page.get_by_role("tab", name="Groups").click()
    page.get_by_text("another group").wait_for()
    page.reload()
    page.get_by_text("another group").wait_for()
    assert "--merge" in get_selected_run(page)
    page.get_by_role("link", name="Predict").click()
    wait_until(lambda: page.wait_for_timeout(100) or "model=" in page.url)
    page.go_back()
    page.get_by_text("another group").wait_for()
    page.go_back()
    expect(page.get_by_role("combobox", name="Run")).to_have_value(first_run)


def test_attribute_space_keeps_its_zoom_after_a_click(page, app):
    def get_x_range():
        wait_until_idle(page)
        return page.locator(".js-plotly-plot").evaluate("plot => plot.layout.xaxis.range")

    open_page(page, app, "attribute_space", "plain")
    full_range = get_x_range()
    page.locator(".nsewdrag").hover(force=True)
    page.locator("[data-title='Zoom out']").click()
    zoomed_range = get_x_range()
    name = re.search(r"p\d/\w+\.mp4", click_mark(page, ".scatterlayer .point", 9))[0]
    page.locator(f"video[aria-label^=chosen][aria-label$='{name}']").wait_for()
    assert get_x_range() == zoomed_range != full_range


def test_sweep_point_is_selected_again_by_a_second_click(page, app):
    workspace = app.workspace
    clips = fgar.load_dataset(workspace / "clips", pattern="{group}/{label}.mp4")
    fgar.sweep(clips, SMALL_SETTINGS, mixtures=[16], ranks=[2], workspace=workspace, jobs=1)
    open_page(page, app, "mixtures", "plain")
    page.get_by_role("tab", name="Sweep").click()
    title, titles = page.get_by_text("misclassified. Click a figure"), []
    title.wait_for()
    for figure in (1, 0, 1):
        click_mark(page, f".js-plotly-plot >> nth={figure} >> .scatterlayer .point", 0)
        wait_until_idle(page)
        titles.append(title.text_content())
    assert titles[0] == titles[2] != titles[1]


def test_group_editor_saves_an_uncommitted_cell(page, app):
    clips = write_class_directories(
        app.workspace / "scenes", dict.fromkeys(("right", "down"), range(2))
    )
    open_page(page, app, "")
    page.get_by_role("radio", name="My own data").click()
    enter_text(page, "Directory or label file", clips)
    page.get_by_role("tab", name="Scenes").click()
    page.get_by_text("Edit the groups").click()
    for row, group in enumerate(["before the reload", "last"]):
        wait_until_idle(page)
        grid = page.get_by_test_id("data-grid-canvas").filter(visible=True)
        cell = {"x": grid.bounding_box()["width"] - 50, "y": 52 + 35 * row}
        grid.dblclick(position=cell, force=True, delay=50)
        page.locator("#portal textarea").fill(group)
        if not row:
            with expect_script_run(page):  # The grid debounces its edits.
                page.keyboard.press("Enter")
            page.reload()
    page.get_by_role("button", name="Use these groups").click()
    page.get_by_text("4 groups.").wait_for()
    saved_groups = fgar.load_dataset(app.workspace / "labels/scenes/groups 1.csv").groups
    assert saved_groups == ["before the reload", "last", "scene 1", "scene 2"]


def test_finished_training_navigates_to_its_results_under_cpu_load(page, app):
    _, workspace, runs = app
    done_state = JobState("done", result={"run": str(runs["merged"].folder)})
    busy_processes = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)
    ]
    try:
        for index in (0, 2, 4):
            job = create_fake_job(workspace, index)
            open_page(page, app, "")
            page.get_by_role("button", name="Cancel").wait_for()
            page.wait_for_timeout(170 * index)  # The job ends at each phase of the page's polling.
            job.write_state(done_state)
            page.get_by_role("tab", name="Confusion").wait_for()
            wait_until_idle(page)
            expect(page.get_by_test_id("stMetric")).to_have_count(4)
    finally:
        for process in busy_processes:
            process.kill()
            process.wait()
    create_fake_job(workspace, 6).write_state(done_state)
    open_page(page, app, "transfer")
    page.get_by_text("The training has finished").wait_for()
    page.get_by_role("button", name="Open Results").click()
    page.get_by_role("tab", name="Confusion").wait_for()
    assert "--merge" in get_selected_run(page)
