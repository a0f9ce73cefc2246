"""The charts of a run and the clips that they play, in Chromium."""

import shutil

from tests.support import SPECIAL_CHARACTER_NAMES
from tests.ui.browser import click_mark, run_app_server, wait_for_playback


def test_demo_is_trained_and_its_charts_play_the_clicked_clips(page, demo, workspace):
    # The page renders only what is missing.
    ignore_files = shutil.ignore_patterns("labels.csv", "*_1a.mp4")
    shutil.copytree(demo, workspace / "synthetic-demo", ignore=ignore_files)
    with run_app_server("streamlit run", workspace) as port:
        page.goto(f"http://127.0.0.1:{port}")
        page.get_by_role("button", name="Train and evaluate").click()
        page.get_by_role("button", name="Cancel").wait_for()
        page.reload()
        page.get_by_role("heading", name="Results").wait_for(timeout=600_000)

        assert "chop" in click_mark(page, ".scatterlayer .point", 0)
        page.get_by_text("chop classified correctly").wait_for()
        wait_for_playback(page)

        page.get_by_role("link", name="Attribute space").click()
        page.get_by_text("Its nearest neighbours").wait_for()
        tooltip = click_mark(page, ".scatterlayer .point", 40)
        name = tooltip[tooltip.index("synthetic_") : tooltip.index(".mp4") + 4]
        page.locator("video[aria-label^=chosen]").and_(
            page.locator(f"[aria-label$='{name}']")
        ).wait_for()
        wait_for_playback(page)


def test_deep_link_to_a_new_server_shows_special_characters_as_text(
    page, special_character_run, shared_workspace
):
    with run_app_server("fgar app", shared_workspace) as port:
        page.goto(f"http://127.0.0.1:{port}/results?run={special_character_run.folder.name}")
        page.get_by_role("link", name="Trajectories").wait_for()
        ticks = page.locator(".ytick text")
        ticks.first.wait_for()
        assert sorted(ticks.all_text_contents()) == sorted(SPECIAL_CHARACTER_NAMES)
        page.get_by_role("tab", name="Classes").click()
        page.locator(".barlayer .point").first.wait_for()
        for index, name in enumerate(sorted(SPECIAL_CHARACTER_NAMES)):
            click_mark(page, ".barlayer .point", index)
            page.get_by_text(f"Clips of {name}, errors first").wait_for()
        assert page.locator("[data-testid=stMain] img").count() == 0
