"""The Label page, in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import fgar
from tests.support import wait_until
from tests.ui.arenas import write_arenas
from tests.ui.browser import (
    download_rows,
    enter_videos_path,
    load_label_table,
    run_app_server,
    wait_for_job,
    wait_for_saves,
    wait_until_idle,
)


def open_videos(page, port, videos):
    page.goto(f"http://127.0.0.1:{port}/label")
    enter_videos_path(page, videos)
    page.locator(".workbench").wait_for()


def get_true_class(name):
    return name.split("_")[1]


def review_clips(page, count):
    """Accept each correct prediction, and otherwise press the class's digit."""
    for _ in range(count):
        # A pending refit may still change the prediction.
        name = page.locator(".review[aria-busy=false] .name").inner_text()
        label = get_true_class(name)
        chip = page.locator(".chip", has_text=label)
        if page.locator(".prediction", has_text=label).count():
            page.keyboard.press("Enter")
        else:
            key = chip.locator("kbd").inner_text() if chip.count() else f"n{label}\n"
            page.keyboard.type(key)
        page.locator(".review .name", has_not_text=name).wait_for()
        wait_for_saves(page)


def test_keyboard_labelling_survives_a_server_kill_and_trains_a_model(page, demo, workspace):
    with run_app_server("fgar app", workspace) as port:
        open_videos(page, port, demo / "kitchen")
        page.locator(".tile input:focus").wait_for(timeout=300_000)
        for tile in page.locator(".tile").all():
            tile.locator("input:focus").wait_for()
            page.keyboard.type(
                get_true_class(tile.locator("video").get_attribute("aria-label")) + "\n"
            )
        page.locator(".primary:focus").wait_for()
        expect(page.locator(".tile.saved")).to_have_count(12)
        # An undone name loses its check mark, and Tab saves it again.
        last_input = page.locator(".tile input").last
        name = last_input.input_value()
        page.get_by_role("button", name="Undo").click()
        expect(last_input).to_have_value("")
        expect(page.locator(".tile.saved")).to_have_count(11)
        last_input.fill(name)
        page.keyboard.press("Tab")
        expect(page.locator(".tile.saved")).to_have_count(12)
        page.keyboard.press("Enter")
        review_clips(page, 6)
        unsaved_clip = page.locator(".review .name").inner_text()
    page.keyboard.press("1")
    page.locator(".error", has_text="The app has stopped").first.wait_for()
    expect(page.locator(".review .name")).to_have_text(unsaved_clip)
    assert len(load_label_table(workspace).segments) == 18

    with run_app_server("fgar app", workspace) as port:
        page.goto(f"http://127.0.0.1:{port}/label")
        review_clips(page, 7)
        page.keyboard.press("u")
        page.get_by_text("Undone").wait_for()
        wait_until_idle(page)
        page.keyboard.press("Alt+t")
        page.get_by_role("heading", name="Results").wait_for(timeout=300_000)
    labels = load_label_table(workspace).segments
    assert [segment.label for segment in labels] == [
        get_true_class(segment.video.name) for segment in labels
    ]
    (run,) = workspace.glob("runs/*")
    assert len(fgar.Run(run).results.outcomes) == len(labels) == 24


def test_timeline_marks_resizes_and_accepts_bouts(page, demo, workspace):
    (workspace / "videos").mkdir()
    video = shutil.copy(demo / "recordings/synthetic_recording_11.mp4", workspace / "videos/a.mp4")
    predictions = workspace / "predictions.csv"
    text = f"video,label,start,end,confidence,unfamiliar\n{video},<b>,20,23,0.9,False\n"
    predictions.write_text(text)

    def get_spans():
        return [
            (segment.label, segment.start, segment.end)
            for segment in load_label_table(workspace).segments
        ]

    def seek_with_keys(keys, time):
        for key in keys:
            page.keyboard.press(key)
        page.locator(".clock", has_text=time).wait_for()

    with run_app_server("fgar app", workspace) as port:
        open_videos(page, port, workspace / "videos")
        page.get_by_text("Correct existing labels").click()
        page.get_by_label("Directory or label file").fill(str(predictions))
        page.keyboard.press("Enter")
        page.get_by_text("These are shown as predictions").wait_for()
        page.get_by_role("tab", name="Timeline").click()
        page.locator(".predictions .bout").wait_for()
        overview = page.locator(".overview").bounding_box()
        page.mouse.click(overview["x"] + 0.1, overview["y"] + 4)
        seek_with_keys(["ArrowLeft", *["Shift+ArrowRight"] * 4, "ArrowLeft"], "0:03.96")
        page.keyboard.press("i")
        seek_with_keys(["ArrowRight", *["Shift+ArrowRight"] * 2], "0:06.00")
        page.keyboard.type("ncut\n")
        wait_for_saves(page)
        assert get_spans() == [("cut", 3.96, 6.0)]

        # An element that is just being redrawn has no box.
        get_box = page.locator(".labels .bout").bounding_box
        bout = wait_until(get_box)
        page.locator(".edge.end").hover()
        page.mouse.down()
        page.keyboard.press("i")  # This redraws the timeline, as new predictions do.
        page.mouse.move(bout["x"] + 2 * bout["width"], bout["y"] + 5, steps=5)
        assert wait_until(get_box)["width"] == pytest.approx(2 * bout["width"], rel=0.05)
        page.mouse.up()
        page.get_by_text("Change cut").wait_for()
        assert get_spans() == [("cut", 3.96, pytest.approx(8.04, abs=0.1))]

        page.locator(".predictions .bout").click()
        page.keyboard.press("Enter")
        wait_until(lambda: get_spans()[1:] == [("<b>", 20, 23)])
        # Playing continues from one chunk of video into the next.
        page.keyboard.press(" ")
        page.locator(".clock", has_text="0:25.").wait_for()

        # The end of the job would rerun the page, and close the dialog.
        wait_for_job(workspace, "index")
        page.reload()
        page.locator(".workbench").get_by_text("Timeline", exact=False).first.click()
        page.locator(".labels .bout").first.wait_for()
        wait_until_idle(page)
        page.keyboard.press("f")
        page.get_by_text("✓ Fully labelled").wait_for()
        page.keyboard.press("u")
        page.get_by_text("Mark as fully labelled").wait_for()
        page.keyboard.press("u")
        page.get_by_text("Undone: Accept <b>").wait_for()
        assert len(get_spans()) == 1
        page.get_by_role("button", name="Summarise them, with my corrections").click()
        expect(page.get_by_role("textbox", name="Corrections")).to_have_value(
            re.compile("labels.csv")
        )
        page.get_by_text("Summary (CSV)").wait_for()
    assert predictions.read_text() == text


def test_two_arenas_are_labelled_predicted_and_summarised_separately(page, demo, workspace):
    table = write_arenas(demo, workspace / "videos")

    def open_first_recording():
        # The editor opens at the window that Review suggested.
        page.get_by_role("tab", name="Timeline").click()
        page.locator(".clock", has_text="/").wait_for()
        page.get_by_role("combobox", name="Recording").select_option("0")
        page.locator(".clock", has_text="0:04.00 / 0:24").wait_for()

    def mark_bout(seconds, name, clock):
        page.keyboard.press("i")
        for _ in range(seconds):
            page.keyboard.press("Shift+ArrowRight")
        page.locator(".clock", has_text=clock).wait_for()
        page.keyboard.type(f"n{name}\n")
        wait_for_saves(page)

    with run_app_server("fgar app", workspace) as port:
        open_videos(page, port, table)
        open_first_recording()
        expect(page.locator(".editor video:visible")).to_have_js_property("videoWidth", 320)
        mark_bout(6, "cut", "0:10.00")
        mark_bout(6, "mix", "0:16.00")
        page.keyboard.press("PageDown")
        page.locator(".clock", has_text="0:06.00 / 0:21").wait_for()
        expect(page.locator(".labels .bout")).to_have_count(0)
        mark_bout(5, "mix", "0:11.00")
        mark_bout(12, "cut", "0:21.00")

        table.write_text(table.read_text().replace("drug", "placebo"))
        page.reload()
        open_first_recording()
        expect(page.locator(".labels .bout")).to_have_count(2)
        assert [
            (str(bout.observation), bout.label, *bout.span)
            for bout in load_label_table(workspace).segments
        ] == [
            ("left <b>", "cut", 4, 10),
            ("left <b>", "mix", 10, 16),
            ("right", "mix", 6, 11),
            ("right", "cut", 11, 21),
        ]
        wait_until_idle(page)
        page.get_by_role("button", name="Label everything").click()
        page.get_by_role("button", name="No: the rest was not scored").click()
        wait_until_idle(page)
        page.get_by_role("button", name="Label everything").click()
        page.get_by_role("button", name="Summary (CSV)").wait_for(timeout=300_000)
        expect(page.locator(".ytick text").first).to_have_text("left <b>")
        rows = download_rows(page, "Summary (CSV)")
        assert {(row["observation"], row["subject"], row["treatment"]) for row in rows} == {
            ("left <b>", "ann", "'=saline"),
            ("right", "bob", "placebo"),
        }
