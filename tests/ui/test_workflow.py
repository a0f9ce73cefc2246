"""The complete workflow in Chromium, from unlabelled recordings to the means by treatment."""

import shutil
import statistics

import pytest
from playwright.sync_api import expect

from fgar.demo.experiment import ExperimentDay
from fgar.demo.scene import compute_action_spans
from tests.support import wait_until
from tests.ui.browser import (
    download_rows,
    drag_pointer,
    enter_videos_path,
    load_label_table,
    press_keys,
    run_app_server,
    wait_for_saves,
    wait_until_idle,
)

T_975 = 12.706  # Student's t, with one degree of freedom


def set_up_arenas(page, treatments):
    enter_videos_path(page, "videos")
    page.locator(".shape-editor video:visible").wait_for()
    page.get_by_role("button", name="Grid").click()
    page.get_by_label("Rows").fill("1")
    page.get_by_label("Gap").fill("0")
    drag_pointer(page, (2, 2), (638, 238))
    expect(page.locator("svg .crop")).to_have_count(2)
    page.get_by_role("button", name="Copy shapes to").click()
    page.get_by_label("crop, row 4").wait_for()
    page.get_by_label("subject, row 1").click()
    rows = [("subject", "treatment"), *treatments.items()]
    page.evaluate("text => navigator.clipboard.writeText(text)", "\n".join(map("\t".join, rows)))
    press_keys(page, "ControlOrMeta+v")
    expect(page.get_by_label("treatment, row 4")).to_have_value(rows[4][1])
    page.get_by_role("button", name="Save the table").click()
    expect(page.get_by_text("All changes saved")).to_be_visible()
    page.get_by_role("button", name="Continue to Label").click()


def open_recording(page, index):
    page.get_by_role("tab", name="Timeline").click()
    page.locator(".clock", has_text="/").wait_for()
    page.get_by_role("combobox", name="Recording").select_option(str(index))
    page.locator(".clock", has_text="0:00.00 / 0:24").wait_for()


def label_first_bouts(page, script):
    """Label the first six bouts of `script`. An arrow key steps a frame, or a second with Shift."""
    for action, (start, end) in compute_action_spans(script)[:6]:
        seconds, frames = divmod(round(25 * (end - start)), 25)
        press_keys(page, "i " + seconds * "Shift+ArrowRight " + frames * "ArrowRight ")
        page.locator(".clock", has_text=f"0:{end:05.2f} /").wait_for()
        page.keyboard.type(f"n{action}\n")
        wait_for_saves(page)


def test_means_by_treatment_match_an_independent_calculation(page, demo, workspace):
    days = [ExperimentDay(demo / "experiment", day_number) for day_number in (1, 2)]
    scripts, treatments = {}, {}
    (workspace / "videos").mkdir()
    for day in days:
        shutil.copy(day.video, workspace / "videos")
        scripts |= {observation.subject: script for observation, script in day.scripts.items()}
        treatments |= {
            observation.subject: observation.facts["treatment"] for observation in day.scripts
        }
    page.context.grant_permissions(["clipboard-write"])

    def load_labels():
        return load_label_table(workspace).segments

    with run_app_server("fgar app", workspace) as port:
        page.goto(f"http://127.0.0.1:{port}/set_up")
        set_up_arenas(page, treatments)
        page.get_by_text("Fast", exact=True).click()
        wait_until_idle(page)
        page.locator(".tile input:focus").wait_for()
        for index in (0, 2):
            wait_until_idle(page)
            open_recording(page, index)
            label_first_bouts(page, [*scripts.values()][index])
        clock = page.locator(".clock").inner_text()
        page.reload()
        expect(page.locator(".clock")).to_have_text(clock)
        expect(page.get_by_role("combobox", name="Recording")).to_have_value("2")
        page.locator(".predictions .bout").first.wait_for()
        wait_until_idle(page)
        page.get_by_role("button", name="Label everything").click()
        with page.expect_request("**/get_predictions"):
            page.get_by_role("button", name="No: the rest was not scored").click()
        wait_until_idle(page)
        page.get_by_role("button", name="Label everything").click()
        page.get_by_role("button", name="Label table (CSV)").wait_for()
        wait_until_idle(page)
        predictions = download_rows(page, "Label table (CSV)")

        # Accept and extend the first predicted grooming bout of an unlabelled subject.
        page.get_by_role("button", name="Correct them on the Label page").click()
        page.get_by_text("These are shown as predictions").wait_for()
        wait_until_idle(page)
        open_recording(page, 1)
        page.locator(".predictions .bout", has_text="groom").first.click()
        press_keys(page, "Enter")
        wait_until(lambda: len(load_labels()) == 13)
        previous_labels = set(load_labels())
        page.locator(".labels .edge.end").hover()
        page.mouse.down()
        bout = wait_until(page.locator(".labels .bout").bounding_box)
        page.mouse.move(bout["x"] + 1.4 * bout["width"], bout["y"] + 5, steps=5)
        page.mouse.up()
        (resized_label,) = wait_until(lambda: set(load_labels()) - previous_labels)
        assert resized_label.end > next(iter(previous_labels - set(load_labels()))).end + 0.3

        page.get_by_role("button", name="Summarise them, with my corrections").click()
        page.get_by_role("combobox", name="Compare by").press_sequentially("treatment")
        press_keys(page, "Enter Escape")
        wait_until_idle(page)
        page.reload()
        page.get_by_role("heading", name="Summary table").wait_for()
        wait_until_idle(page)
        page.get_by_text("Means and 95% confidence intervals").click()
        wait_until_idle(page)
        means = download_rows(page, "Means (CSV)")

    def compute_grooming_seconds(subject):
        """Count grooming in ticks of 0.01 s. Labels override predictions."""
        bouts = [
            (row["label"], row["start"], row["end"])
            for row in predictions
            if row["subject"] == subject
        ]
        bouts += [
            (bout.label, *bout.span)
            for bout in load_labels()
            if bout.observation.subject == subject
        ]
        ticks = {}
        for label, *span in bouts:
            ticks |= dict.fromkeys(range(*(round(100 * float(time)) for time in span)), label)
        return [*ticks.values()].count("groom") / 100

    rows_by_treatment = {
        row["treatment"]: row
        for row in means
        if (row["label"], row["measure"]) == ("groom", "total")
    }
    for treatment in ("saline", "drug"):
        subjects = [subject for subject, assigned in treatments.items() if assigned == treatment]
        totals, row = list(map(compute_grooming_seconds, subjects)), rows_by_treatment[treatment]
        mean, margin = statistics.mean(totals), T_975 * statistics.stdev(totals) / 2**0.5
        assert float(row["mean"]) == pytest.approx(mean, abs=0.01)
        assert float(row["high"]) == pytest.approx(mean + margin, abs=0.1)
        true_totals = [
            sum(seconds for action, seconds in scripts[name] if action == "groom")
            for name in subjects
        ]
        assert mean == pytest.approx(statistics.mean(true_totals), rel=0.25)
