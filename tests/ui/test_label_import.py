"""The Label page's import of a label file and of an edited table, in Chromium."""

import shutil

from playwright.sync_api import expect

from tests.support import wait_until
from tests.ui.browser import (
    enter_videos_path,
    load_label_table,
    run_app_server,
    wait_until_idle,
)


def test_imported_labels_get_a_subject_and_accept_external_edits(page, demo, workspace):
    (directory := workspace / "videos").mkdir()
    shutil.copy(min((demo / "recordings").glob("*.mp4")), directory / "a.mp4")
    (directory / "external.csv").write_text(
        "video,label,start,end,light\na.mp4,cut,1,3,dim\na.mp4,mix,4,6,"
    )

    with run_app_server("fgar app", workspace) as port:
        page.goto(f"http://127.0.0.1:{port}/label")
        expect(page.get_by_text("Next: choose your videos")).to_be_visible()
        enter_videos_path(page, directory / "external.csv")
        page.get_by_role("button", name="Copy 2 labels into my table").click()
        expect(page.get_by_text("Next: press Train and evaluate")).to_be_visible()

        page.get_by_role("link", name="Set up subjects").click()
        page.get_by_role("textbox", name="subject, row 1").fill("m1")
        page.get_by_role("button", name="Save the table").click()
        wait_until(lambda: load_label_table(workspace).groups == ["m1"])
        page.get_by_role("button", name="Continue to Label").click()

        assert len(load_label_table(workspace).segments) == 2
        wait_until_idle(page)
        page.get_by_role("button", name="Accept").wait_for(timeout=300_000)
        wait_until_idle(page)
        page.get_by_role("button", name="Train and evaluate").click()
        page.get_by_role("button", name="No: the rest was not scored").click()
        wait_until(lambda: list(load_label_table(workspace).scored.intervals.values()) == [[]])

        page.reload()
        page.locator(".workbench").wait_for()
        (table,) = workspace.glob("labels/*/labels.csv")
        header, marker, first_row, _ = table.read_text().splitlines()
        table.write_text(f"{header}\n{marker}\n{first_row.replace('dim', 'dark')}")
        page.get_by_text("adds 0 rows, changes 1 and removes 1.").wait_for()
        wait_until_idle(page)
        page.get_by_role("button", name="Import the table").click()
        wait_until(lambda: len(load_label_table(workspace).segments) == 1)
        assert ("dark" in table.read_text(), load_label_table(workspace).groups) == (True, ["m1"])
