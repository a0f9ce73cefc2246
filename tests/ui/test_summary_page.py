"""The Summary page, in Chromium."""

from playwright.sync_api import expect

import fgar
from fgar.core.segment import PredictionMetadata
from fgar.core.timeline import Timeline
from fgar.labelling import edits
from fgar.labelling.store import LabelStore
from fgar.storage.workspace import Workspace
from tests.support import write_moving_texture_video
from tests.ui.browser import click_mark, download_rows, run_app_server, wait_until_idle


def test_summary_compares_subjects_with_corrections_applied(page, workspace):
    video, timelines = write_moving_texture_video(workspace / "a.mp4", seconds=8), []
    for index, dose in enumerate(["<b>high", "<b>high", "none", "none"]):
        observation = fgar.Observation(
            video, f"m{index}", f"m{index}", 2 * index, 2 * index + 2, facts={"dose": dose}
        )
        bout = fgar.Segment(
            observation,
            "dig",
            None,
            observation.start,
            observation.start + 1,
            prediction=PredictionMetadata(0.9, False),
        )
        timelines.append(
            Timeline(observation, 2, (bout,), classes={"dig": {"kappa": 0.75}, "rear": {}})
        )
    fgar.write_timelines(timelines, workspace / "timelines/predictions.csv")
    store = LabelStore.from_source(
        video, Workspace(workspace), [timeline.observation for timeline in timelines]
    )
    store.apply_change(
        edits.mark_bout([], fgar.Segment(timelines[0].observation, "dig", None, 1, 1.5))
    )
    with run_app_server("fgar app", workspace) as port:
        page.goto(f"http://127.0.0.1:{port}/summary")
        expect(page.get_by_text("held out: κ 0.75")).to_be_visible()
        for name, choice in ("Compare by", "dose"), ("Measure", "Total"):
            page.get_by_role("combobox", name=name).press_sequentially(choice)
            page.keyboard.press("Enter")
            page.keyboard.press("Escape")
            wait_until_idle(page)
        assert click_mark(page, ".subplot.xy .scatterlayer .point", 0) == "m0: 1.5"
        wait_until_idle(page)
        page.reload()
        expect(page.get_by_text("m0: 1 bout of dig")).to_be_visible()
        expect(page.locator(".xtick text").get_by_text("<b>high").first).to_be_visible()
        expect(page.locator("video")).to_have_count(1)
        rows = download_rows(page, "A row per observation")
    assert [(row["dig_total"], row["dig_confirmed"], row["rear_count"]) for row in rows] == [
        ("1.5", "0.5", "0"),
        *[("1.0", "0.0", "0")] * 3,
    ]
