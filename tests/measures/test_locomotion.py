"""Distance and zones, on tracks with known positions."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fgar
from fgar.core.track import Track
from fgar.core.zones import Ruler, Zone, format_zones, parse_zones
from fgar.measures.locomotion import compute_signed_distances, compute_step_lengths, find_visits
from tests.support import run_command, run_json_command

FRAME_RATE, BODY_LENGTH = 25, 20.0
RIGHT_ZONE = Zone("right", (100, 0, 100, 100))


def create_track(x, y=50.0, jitter=0.0):
    x, y = np.broadcast_arrays(x, y) + np.random.default_rng(0).normal(0, jitter, (2, len(x)))
    return Track(
        np.arange(len(x)) / FRAME_RATE, x, y, 0 * x, BODY_LENGTH, np.full((len(x), 2), np.nan)
    )


def test_jitter_adds_no_distance_or_zone_visits():
    track = create_track(np.full(15_000, 100.0), jitter=1.5)
    assert compute_step_lengths(track).sum() < BODY_LENGTH
    assert len(find_visits(track, [RIGHT_ZONE])) <= 1


@pytest.mark.parametrize("speed", [5, 50, 200])
def test_distance_on_a_circle_equals_its_arc_length(speed):
    angles = np.arange(1500) / FRAME_RATE * speed / 150
    track = create_track(150 * np.cos(angles), 150 * np.sin(angles), jitter=1)
    assert compute_step_lengths(track).sum() == pytest.approx(60 * speed, rel=0.04)


def test_visit_spans_both_crossings_and_a_track_gap():
    x = np.interp(np.arange(250) / FRAME_RATE, [0, 2, 4, 6, 8, 10], [50, 150, 150, 50, 101, 50])
    x[60:90] = np.nan
    np.testing.assert_allclose(find_visits(create_track(x), [RIGHT_ZONE]), [(1, 5)], atol=0.05)


@given(st.lists(st.tuples(*[st.integers(0, 50)] * 2), min_size=3, max_size=7, unique=True))
def test_signed_distances_equal_opencv(corners):
    corners = np.array(corners, np.float32)
    if cv2.contourArea(corners):
        (zone,) = parse_zones(format_zones(parse_zones({"a: b": corners.ravel()})))
        points = np.random.default_rng(0).uniform(-5, 55, (40, 2))
        expected = [cv2.pointPolygonTest(corners, point, True) for point in points]
        np.testing.assert_allclose(compute_signed_distances(zone, points), expected, atol=1e-3)


@pytest.mark.parametrize("text", ["400=50", "20,40,420,40 = 50 cm", "(0,0) (240,320)=50,0"])
def test_ruler_text_round_trips(text):
    assert (
        Ruler.from_text(text).centimetres_per_pixel
        == Ruler.from_text(str(Ruler.from_text(text))).centimetres / 400
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"zones": "1,2,3"}, "needs a name"),
        ({"zones": "a: 1,2"}, "no area"),
        ({"zones": "a: 0,0,1,1,2,2"}, "no area"),
        ({"ruler": "50"}, "its length in centimetres"),
    ],
)
def test_invalid_zone_or_ruler_is_rejected(cells, message):
    with pytest.raises(fgar.FgarError, match=message):
        fgar.Observation("a.mp4", **cells)


def test_summary_matches_hand_computed_distances_and_zones(tmp_path, make_video):
    """The subject rests at x = 2, walks to 14 between 4 and 7 s, and is lost after 9 s."""
    make_video(tmp_path / "a.mp4", seconds=10)
    times = np.arange(90) / 10
    rows = [f"{t},{np.interp(t, [4, 7], [2, 14])},8,1" for t in times]
    (tmp_path / "path.csv").write_text("\n".join(["time,x,y,size", *rows]))
    cells = 'a.mp4,m1,path.csv,"far: 8,0,8,16 | Nest: 2,8,1",2=1'
    (tmp_path / "observations.csv").write_text(f"video,subject,tracks,zones,ruler\n{cells}")
    (table := tmp_path / "labels.csv").write_text("video,label,start,end\na.mp4,walk,4,7")
    options = "--workspace", tmp_path, "--report", tmp_path / "a.html"
    rows = {row["label"]: row for row in run_json_command("summarise", table, *options)}
    expected = {
        "walk": {"total": 3, "distance": 6, "speed": 2},
        "anywhere": {"total": 9, "distance": 6, "speed": 6 / 9, "unseen": 1, "count": None},
        "in far": {"count": 1, "latency": 5.5, "total": 3.5, "share": 3.5 / 9, "zone": "far"},
        "walk in far": {"count": 1, "total": 1.5, "distance": 3, "unit": "cm"},
        "in Nest": {"count": 1, "latency": 0, "total": 4.25},
    }
    for label, cells in expected.items():
        assert {key: rows[label][key] for key in cells} == pytest.approx(cells, abs=0.25)
    halves = fgar.summarise(table, 5, workspace=tmp_path)
    distances = [row["distance"] for row in halves if row["label"] == "anywhere"]
    assert distances == pytest.approx([2, 4], abs=0.2)
    assert "Where each action occurs" in (tmp_path / "a.html").read_text()
    assert "distance" not in run_command("summarise", table, "--no-track").stdout
