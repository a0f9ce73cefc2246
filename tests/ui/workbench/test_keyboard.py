"""The workbench's keys in Chromium, without Streamlit, with requests that a test can block."""

import threading
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect

from fgar.cache.resources import Resources
from fgar.core.errors import DataError
from fgar.core.segment import Segment
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore
from fgar.ui.workbench import server as server_module
from fgar.ui.workbench.label_actions import LabelActions
from tests.ui.browser import wait_for_saves
from tests.ui.workbench_server import serve_workbench
from tests.video_variants import write_clip

MOUNT_SCRIPT = """async ([baseUrl, tab]) => {
  document.body.replaceChildren();
  const { default: mount } = await import(`${baseUrl}mount.js`);
  mount({ data: { view: "Workbench", baseUrl, tab }, parentElement: document.body });
}"""
REMOUNT_SCRIPT = """async (baseUrls) => {
  const { default: mount } = await import(`${baseUrls[0]}mount.js`);
  await Promise.all(baseUrls.map((baseUrl) => {
    mount({ data: { view: "Workbench", baseUrl }, parentElement: document.body });
    return document.body.view;
  }));
}"""
IS_GREY_LEVEL_SHOWN = """(greyLevel) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  const video = document.querySelector(".editor video:not([hidden])");
  if (video) context.drawImage(video, 0, 0, 1, 1);
  return Math.abs(context.getImageData(0, 0, 1, 1).data[1] - greyLevel) < 10;
}"""
SAVE_ACTIONS = ("mark_bouts", "label_items", "remove_label", "rename_class", "undo", "redo")


class WorkbenchDriver:
    """Requests wait while their gate, an `Event`, is clear."""

    def __init__(self, page, server, origin, directory, monkeypatch):
        self._page, self._server, self._origin = page, server, origin
        self._resources = Resources.from_directory(directory)
        self.save_gate, self.clip_gate = threading.Event(), threading.Event()
        self.open_gates()
        self.failing_labels = set()
        run_action, encode_clip = LabelActions.run_action, server_module.encode_clip

        def run_action_after_gate(actions, name, arguments):
            if name in SAVE_ACTIONS:
                self.save_gate.wait()
            if any(label in str(arguments) for label in self.failing_labels):
                raise DataError("The disk is full.")
            return run_action(actions, name, arguments)

        def encode_clip_after_gate(*arguments):
            self.clip_gate.wait()
            return encode_clip(*arguments)

        monkeypatch.setattr(LabelActions, "run_action", run_action_after_gate)
        monkeypatch.setattr(server_module, "encode_clip", encode_clip_after_gate)

    def open_gates(self):
        self.save_gate.set()
        self.clip_gate.set()

    def register_session(self, videos):
        self.store = LabelStore.from_source(videos[0].parent, self._resources.workspace)
        session = LabellingSession(list(map(Segment, videos)), self.store, self._resources)
        return self._server.register_session(session, LabelActions, self._resources.cache)

    def open_tab(self, videos, tab):
        base_url = self.register_session(videos)
        self._page.goto(f"{self._origin}{base_url}dom.js")
        self._page.add_style_tag(path=server_module.STATIC_DIRECTORY / "workbench.css")
        self._page.evaluate(MOUNT_SCRIPT, [base_url, tab])
        self._page.locator(".editor video:visible, .review .name").wait_for()

    def press_keys(self, keys):
        """Press space-separated `keys`. `>` advances a second, and `=cut` types the class cut."""
        for key in keys.split():
            if key.startswith("="):
                self._page.keyboard.type(f"n{key[1:]}\n")
            else:
                self._page.keyboard.press("Shift+ArrowRight" if key == ">" else key)

    @contextmanager
    def block_saves(self):
        self.save_gate.clear()
        yield
        self.save_gate.set()

    def get_saved_labels(self):
        wait_for_saves(self._page)
        segments = (label.segment for label in self.store.labels)
        return sorted((segment.video.stem, *segment.span, segment.label) for segment in segments)


@pytest.fixture
def driver(page, tmp_path, monkeypatch):
    errors, server = [], server_module.WorkbenchServer()
    page.on("pageerror", lambda error: errors.append(error))
    with serve_workbench(server) as origin:
        yield (driver := WorkbenchDriver(page, server, origin, tmp_path, monkeypatch))
        driver.open_gates()
    assert errors == []


def test_mouse_and_fast_keys_save_exactly_their_labels(page, driver, tmp_path, make_video):
    videos = [make_video(tmp_path / f"videos/{name}.mp4", 20) for name in "abc"]
    driver.open_tab(videos, "Timeline")
    videos[2].write_bytes(b"not a video")
    with driver.block_saves():
        driver.press_keys("i > > =cut > =mix > > 1 > 2 > 0")
        page.get_by_role("button", name="Undo").click()
        driver.press_keys("Enter Space Space PageDown i > > > 2")
        expect(page.locator(".status")).to_contain_text("7 not saved yet")
        expect(page.locator(".bout.unsaved")).to_have_count(1)
        assert driver.store.labels == []
    first_labels = [("a", 0, 2, "cut"), ("a", 2, 3, "mix"), ("a", 3, 5, "cut"), ("a", 5, 6, "mix")]
    assert driver.get_saved_labels() == [*first_labels, ("b", 0, 3, "mix")]
    recording = page.get_by_role("combobox", name="Recording")
    expect(recording).to_have_value("1")

    # An undo or a redo shows its recording.
    driver.press_keys("u Control+z")
    assert driver.get_saved_labels() == first_labels[:3]
    expect(recording).to_have_value("0")
    driver.press_keys("Shift+U Control+Shift+Z")
    assert driver.get_saved_labels() == [*first_labels, ("b", 0, 3, "mix")]
    expect(recording).to_have_value("1")

    recording.select_option("2")
    page.locator(".error", has_text="c.mp4").wait_for()
    driver.press_keys("i > > 1 PageUp PageUp")
    expect(page.locator(".labels .bout")).to_have_count(4)
    viewport = page.locator(".viewport").bounding_box()
    page.locator(".edge.end").nth(1).hover()
    page.mouse.down()
    page.mouse.move(viewport["x"] + viewport["width"] * 4 / 20, viewport["y"], steps=3)
    page.mouse.up()
    page.get_by_text("Change mix, Change cut").wait_for()
    resized_labels = [first_labels[0], ("a", 2, 4, "mix"), ("a", 4, 5, "cut"), first_labels[3]]
    assert driver.get_saved_labels() == [*resized_labels, ("b", 0, 3, "mix")]
    driver.press_keys("u")
    assert driver.get_saved_labels() == [*first_labels, ("b", 0, 3, "mix")]

    # A failure is still shown after the next save, and an undo meant for it undoes nothing else.
    driver.failing_labels.add("peel")
    with driver.block_saves():
        driver.press_keys("> > > i > =peel u > 1")
    assert driver.get_saved_labels() == [*first_labels, ("a", 8, 9, "cut"), ("b", 0, 3, "mix")]
    expect(page.get_by_text("Not saved: peel in a.mp4 · 0:07.0–0:08.0")).to_be_visible()

    page.get_by_role("button", name="Rename or delete").click()
    page.get_by_label("Rename cut").fill("chop")
    page.get_by_label("Rename mix").fill("st")
    page.get_by_label("Rename chop").wait_for()
    page.keyboard.type("ir")
    page.get_by_role("button", name="Done").click()
    assert {name for *_, name in driver.get_saved_labels()} == {"chop", "stir"}


def test_review_advances_while_saves_and_clips_are_pending(page, driver, tmp_path, make_video):
    driver.clip_gate.clear()
    driver.open_tab([make_video(tmp_path / f"videos/{i}.mp4", 1) for i in range(12)], "Review")
    expected_labels = {}

    def label_shown_clip(keys, name):
        file_name = page.locator(".review .name").inner_text()
        expected_labels[file_name.partition(".")[0]] = name
        driver.press_keys(keys)

    with driver.block_saves():
        for keys, name in [("=cut", "cut"), ("=mix", "mix"), ("1 u 2", "mix")]:
            label_shown_clip(keys, name)
    driver.get_saved_labels()
    expect(page.locator(".chip", has_text="mix").locator("small")).to_have_text("2")
    # More clips are pending than a browser has connections.
    for keys, name in [("s u 1", "cut"), ("2", "mix")] * 3:
        label_shown_clip(keys, name)
    assert {video: name for video, *_, name in driver.get_saved_labels()} == expected_labels
    assert len(expected_labels) == 9


def test_review_does_not_suggest_a_clip_labelled_in_another_tab(page, driver, tmp_path, make_video):
    driver.open_tab([make_video(tmp_path / f"videos/{name}.mp4", 2) for name in "abc"], "Review")
    suggestion = page.locator(".review .name")
    file_name = suggestion.inner_text()
    with driver.block_saves():
        driver.press_keys("t i > =cut r =mix")
        expect(page.locator(".status")).to_contain_text("2 not saved yet")
    assert driver.get_saved_labels() == [(file_name.removesuffix(".mp4"), 0, 1, "cut")]
    assert suggestion.inner_text() != file_name


def test_late_suggestions_do_not_replace_the_shown_clip(
    page, driver, tmp_path, make_video, monkeypatch
):
    driver.open_tab([make_video(tmp_path / f"videos/{i}.mp4", 1) for i in range(12)], "Review")
    idle_suggestion = page.locator(".review[aria-busy=false] .name")
    driver.press_keys("s")
    idle_suggestion.wait_for()
    suggestion_gate, suggest = threading.Event(), LabellingSession.suggest_windows

    def suggest_in_new_order(session, count, excluded, prefetched):
        suggestion_gate.wait(60)
        suggestions = suggest(session, count, excluded, prefetched)
        return suggestions[:-count] + suggestions[-count:][::-1]

    monkeypatch.setattr(LabellingSession, "suggest_windows", suggest_in_new_order)
    # The first skip's request covers only the next three clips.
    driver.press_keys("s s s s")
    file_name = page.locator(".review .name").inner_text()
    suggestion_gate.set()
    assert idle_suggestion.inner_text() == file_name


def test_view_replaced_while_loading_is_not_shown(page, driver, tmp_path, make_video):
    videos = [make_video(tmp_path / "videos/a.mp4", 1)]
    driver.open_tab(videos, "Review")
    page.evaluate(REMOUNT_SCRIPT, [driver.register_session(videos) for _ in range(2)])
    assert page.locator(".workbench").count() == 1


@pytest.mark.parametrize("rate", [25, 1000])
def test_arrow_keys_step_one_frame_across_chunks(page, driver, tmp_path, rate):
    (tmp_path / "videos").mkdir()
    grey_levels = [20 + 30 * (index % 7) for index in range(130)]
    frames = [np.full((16, 16, 3), grey_level, np.uint8) for grey_level in grey_levels]
    write_clip(video := tmp_path / "videos/a.mp4", frames, rate)
    driver.open_tab([video], "Timeline")
    driver.press_keys("ArrowRight " * 101 + "i")
    for frame in (100, 99, 98, 97):
        driver.press_keys("ArrowLeft")
        page.wait_for_function(IS_GREY_LEVEL_SHOWN, arg=grey_levels[frame])
    driver.press_keys("=cut ArrowRight ArrowRight")
    assert driver.get_saved_labels() == [("a", 97 / rate, 101 / rate, "cut")]

    # Playing from the last frame of a chunk continues into the next, and to the end.
    page.wait_for_function(IS_GREY_LEVEL_SHOWN, arg=grey_levels[99])
    driver.press_keys("Space")
    page.get_by_role("button", name="Play").wait_for()
    expect(page.locator(".clock")).to_contain_text(f"0:{130 / rate:05.2f}")


def test_keys_work_on_french_czech_and_russian_keyboards(page, driver, tmp_path, make_video):
    driver.open_tab([make_video(tmp_path / "videos/a.mp4", 20)], "Timeline")
    driver.press_keys("=a =b =c =d =e =f")

    def dispatch_key(key, code):
        page.locator(".workbench").dispatch_event("keydown", {"key": key, "code": code})

    dispatch_key("ш", "KeyI")
    for key, code in [("-", "Digit6"), ("+", "Digit1"), ("é", "Digit2")]:
        driver.press_keys(">")
        dispatch_key(key, code)
    dispatch_key("\N{CYRILLIC SMALL LETTER GHE}", "KeyU")
    assert driver.get_saved_labels() == [("a", 0, 1, "f"), ("a", 1, 2, "a")]
