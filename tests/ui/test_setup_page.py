"""The Set up page in Chromium, by mouse and by keyboard."""

import pytest
from playwright.sync_api import expect

from fgar.datasets.observations import read_observations
from tests.support import write_moving_texture_video
from tests.ui.browser import (
    drag_pointer,
    enter_videos_path,
    press_keys,
    run_app_server,
)


def test_setup_shapes_and_cells_persist_across_a_reload_and_are_saved(page, workspace):
    for name in "ab":
        write_moving_texture_video(workspace / f"videos/{name}.mp4", (3, 0), seconds=4, rate=10)
    page.context.grant_permissions(["clipboard-write"])
    idle_status = page.locator(".status[aria-busy=false]")

    with run_app_server("fgar app", workspace) as port:
        page.goto(f"http://127.0.0.1:{port}/set_up")
        enter_videos_path(page, "videos")
        page.locator(".shape-editor video:visible").wait_for()
        page.get_by_role("button", name="Grid").click()
        page.get_by_label("Rows").fill("1")
        page.get_by_label("Gap").fill("20")
        drag_pointer(page, (10, 10), (150, 110))
        expect(page.locator("svg .crop")).to_have_count(2)
        press_keys(page, "+ . . i")

        # By keys alone: from the last point, a circle around the centre of the second arena.
        press_keys(
            page, f"c {'Shift+ArrowLeft ' * 3} {'Shift+ArrowUp ' * 5} Enter Shift+ArrowUp Enter"
        )
        expect(page.get_by_label("Zone name")).to_be_focused()
        page.keyboard.type("centre\n")
        press_keys(page, "k ArrowRight")
        page.get_by_role("button", name="Copy zones to all arenas").click()
        expect(page.locator("svg .zones")).to_have_count(2)
        drag_pointer(page, (20, 20), (15, 20))
        expect(page.get_by_label("crop, row 1")).to_have_value("5,10,60,100")
        page.get_by_role("button", name="Copy shapes to").click()

        page.get_by_label("crop, row 4").wait_for()
        page.get_by_label("subject, row 1").click()
        page.evaluate(
            "navigator.clipboard.writeText('Mouse\\tdose\\nm1\\t=1\\nm2\\t2\\nm3\\t3\\n')"
        )
        press_keys(page, "ControlOrMeta+v")
        expect(page.get_by_label("dose, row 3")).to_have_value("3")
        idle_status.wait_for()
        page.get_by_label("subject, row 4").press_sequentially("m4")
        page.reload()
        expect(page.get_by_label("subject, row 4")).to_have_value("m4")
        assert not (workspace / "videos/observations.csv").exists()
        page.get_by_role("button", name="Save the table").click()
        expect(page.get_by_text("All changes saved")).to_be_visible()

    observations = read_observations(workspace / "videos/observations.csv")
    assert [
        (observation.name, observation.subject, observation.facts.get("dose"))
        for observation in observations
    ] == [
        ("a-1", "m1", "=1"),
        ("a-2", "m2", "2"),
        ("b-1", "m3", "3"),
        ("b-2", "m4", None),
    ]
    assert [observation.start for observation in observations] == [pytest.approx(1.2)] * 2 + [
        None
    ] * 2
    assert [
        (str(observation.crop), *map(str, observation.zones)) for observation in observations
    ] == 2 * [
        ("5,10,60,100", "centre: 35,60,11"),
        ("90,10,60,100", "centre: 120,60,11"),
    ]


def test_tracking_result_is_shown_when_its_job_ends(page, tmp_path):
    # The cache is private, as the shared one may already hold the track of an identical video.
    write_moving_texture_video(tmp_path / "videos/a.mp4", (3, 0), seconds=4, rate=10)
    with run_app_server("fgar app", tmp_path) as port:
        page.goto(f"http://127.0.0.1:{port}/set_up")
        enter_videos_path(page, "videos")
        page.locator(".shape-editor video:visible").wait_for()
        expect(page.locator(".track-summary p")).to_have_count(0)
        page.get_by_role("button", name="Track this video").click()
        expect(page.locator(".track-summary p")).to_have_count(1)
