import numpy as np
import pytest

import fgar
from fgar.datasets.titles import get_title
from fgar.demo.scene import HandScene


@pytest.mark.parametrize(
    ("part", "class_count", "group_count"),
    [
        ("", 6, 6),
        ("workshop", 4, 4),
        ("recordings", 7, 4),
        ("overlaps", 8, 4),
        ("overhead", 6, 3),
        ("experiment", 3, 8),
    ],
)
def test_demo_part_loads_without_diagnostics_and_has_synthetic_title(
    demo, part, class_count, group_count
):
    dataset = fgar.load_dataset(demo / part)
    assert (len(dataset.classes), len(dataset.groups), dataset.problems) == (
        class_count,
        group_count,
        (),
    )
    assert "synthetic" in get_title(dataset)


def test_demo_directory_is_not_read_as_a_class(demo, held_out_segments, tmp_path):
    (tmp_path / "demo").symlink_to(demo)
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut/a.mp4").write_bytes(held_out_segments[0].video.read_bytes())
    assert fgar.load_dataset(tmp_path).classes == ["cut"]


def test_hand_scene_differs_between_actions_only_in_motion():
    scenes = [HandScene(1, 2, [("rest", 1), (action, 1)]) for action in ("chop", "stir")]
    assert np.array_equal(*(scene.render_frame(0.5) for scene in scenes))
    assert not np.array_equal(*(scene.render_frame(1.5) for scene in scenes))


def test_render_demo_overwrites_no_file(demo, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in demo.rglob("*.*")}
    fgar.render_demo(demo)
    assert {path: path.stat().st_mtime_ns for path in demo.rglob("*.*")} == before
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(fgar.FgarError, match="already holds other files"):
        fgar.render_demo(tmp_path)
