import json
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fgar
from fgar.cache.tracks import require_track
from fgar.datasets.export import write_table
from fgar.demo.overhead import Insect
from fgar.tracking.poses import estimate_positions
from fgar.tracking.positions import Positions
from fgar.video.writing import write_video

FRAME_COUNT = 50
INSECT = Insect(3, [("walk", 2)])
X, Y, HEADING = INSECT.poses.T
KEYPOINTS = {"head": 15, "thorax": 0, "abdomen": -15, "wingL": 40j, "tail_tip": -60 + 20j}
POSITIONS = np.array([X + 1j * Y + offset * np.exp(1j * HEADING) for offset in KEYPOINTS.values()])
POSE = np.stack([POSITIONS.real, POSITIONS.imag], axis=-1)  # keypoint, frame, xy
POSES = np.array([POSE + np.array([0, 30]), POSE])  # of "ann" and "bob"
TABLE = pd.DataFrame({"frame": range(FRAME_COUNT), "x": X, "y": Y, "heading": np.degrees(HEADING)})


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    write_video(path := tmp_path_factory.mktemp("insect") / "a.mp4", INSECT.render_frames(), 25)
    return path


def create_deeplabcut_table():
    levels = ["DLC"], ["ann", "bob"], KEYPOINTS, ["x", "y", "likelihood"]
    names = ["scorer", "individuals", "bodyparts", "coords"]
    values = np.pad(POSES, [(0, 0)] * 3 + [(0, 1)], constant_values=0.9).transpose(2, 0, 1, 3)
    values[20:23, :, :3] = 0, 0, 0.1
    columns = pd.MultiIndex.from_product(levels, names=names)
    return pd.DataFrame(values.reshape(FRAME_COUNT, -1), columns=columns)


def write_deeplabcut_csv(path):
    create_deeplabcut_table().to_csv(path)


def write_deeplabcut_hdf5(path, columns=None):
    """Write the layout of pandas' `to_hdf(format="table")`."""
    table = create_deeplabcut_table()
    rows = np.zeros(FRAME_COUNT, [("index", int), ("values_block_0", float, table.shape[1])])
    rows["index"], rows["values_block_0"] = table.index, table
    with h5py.File(path, "w") as file:
        file.create_group("df_with_missing").attrs["pandas_type"] = "frame_table"
        file["df_with_missing/table"] = rows
        names = np.bytes_(pickle.dumps(columns or list(table.columns), protocol=0))
        file["df_with_missing/table"].attrs["values_block_0_kind"] = names


def write_sleap_analysis(path, order=None):
    with h5py.File(path, "w") as file:
        file["tracks"] = POSES.transpose((2, 0, 1, 3) if order else (0, 3, 1, 2))
        file["tracks"].attrs.update({"dims": json.dumps(order)} if order else {})
        file["track_names"], file["node_names"] = [b"ann", b"bob"], list(map(str.encode, KEYPOINTS))


def write_sleap_csv(path):
    tables = [
        pd.DataFrame(
            {"track": name, "frame_idx": range(FRAME_COUNT)}
            | {
                f"{p}.{c}": pose[m, :, n]
                for m, p in enumerate(KEYPOINTS)
                for n, c in enumerate("xy")
            }
        )
        for name, pose in zip(("ann", "bob"), POSES, strict=True)
    ]
    pd.concat(tables).to_csv(path, index=False)


def assert_matches_insect(track, max_degrees=2):
    assert np.abs(track.position - INSECT.poses[:, :2]).max() < 2
    assert np.abs((track.heading - np.degrees(HEADING) + 180) % 360 - 180).max() < max_degrees
    assert track.size == pytest.approx(INSECT.length, rel=0.3)


@pytest.mark.parametrize(
    "write",
    [
        write_deeplabcut_csv,
        write_deeplabcut_hdf5,
        write_sleap_analysis,
        lambda path: write_sleap_analysis(path, ["frame", "track", "node", "xy"]),
        write_sleap_csv,
    ],
)
def test_pose_file_gives_body_track_and_neighbour_ignoring_limbs(video, tmp_path, cache, write):
    write(tmp_path / "poses")
    observation = fgar.Observation(video, tracks=tmp_path / "poses", track="bob")
    assert_matches_insect(track := require_track(observation, cache), max_degrees=5)
    assert np.allclose(track.neighbour - track.position, (0, 30))
    assert_matches_insect(require_track(replace(observation, track=None, subject="bob"), cache), 5)
    for name, expected_message in (None, "several tracks"), ("eve", "no track 'eve'"):
        with pytest.raises(fgar.FgarError, match=f"{expected_message}.*ann.*bob"):
            require_track(replace(observation, track=name), cache)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TABLE.sample(frac=1, random_state=0), {}),
        (
            TABLE.assign(frame=TABLE.frame + 1),
            {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"},
        ),
        (
            TABLE.assign(heading=HEADING).rename(columns={"x": "pos_x", "y": "Y (px)"}),
            {"sep": "\t"},
        ),
        (TABLE.assign(frame=40 * TABLE.frame).rename(columns={"frame": "Time (ms)"}), {}),
        (TABLE.assign(frame=TABLE.frame / 25, id=7).rename(columns={"frame": "time"}), {}),
        (TABLE.assign(x=TABLE.x.mask(TABLE.frame.between(9, 10))), {"na_rep": "-"}),
    ],
)
def test_track_table_is_read_in_any_dialect(video, tmp_path, cache, table, options):
    table.to_csv(tmp_path / "t.csv", **options)
    assert_matches_insect(require_track(fgar.Observation(video, tracks=tmp_path / "t.csv"), cache))


def test_heading_defaults_to_travel_direction_and_long_gap_remains(video, tmp_path, cache):
    TABLE.drop(columns="heading").to_excel(tmp_path / "t.xlsx")
    assert_matches_insect(
        require_track(fgar.Observation(video, tracks=tmp_path / "t.xlsx"), cache), 20
    )
    TABLE.drop(range(10, 35)).to_csv(tmp_path / "t.csv")
    track = require_track(fgar.Observation(video, tracks=tmp_path / "t.csv"), cache)
    assert np.allclose(track.gap_spans, [(0.4, 1.4)], atol=0.05)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (TABLE.drop(columns="y").to_csv(), "needs 'frame'"),
        (TABLE.rename(columns={"x": "x (cm)", "y": "y (cm)"}).to_csv(), "in the video's pixels"),
        (pd.concat([TABLE, TABLE]).to_csv(), "repeated frame"),
        (TABLE.assign(frame=3 * TABLE.frame).to_csv(), "ends at 5.9 s"),
        (TABLE.assign(x=X + 400).to_csv(), "outside the arena"),
        ("frame,x,y\n0,1,2\n1,left,3\n", "row 3: the x 'left'"),
        ("frame,x,y\n", "has no track"),
        ("", "cannot be read"),
    ],
    ids=range(8),
)
def test_invalid_table_error_names_the_cause(video, tmp_path, cache, content, expected_message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(fgar.FgarError, match=expected_message):
        require_track(fgar.Observation(video, tracks=tmp_path / "t.csv"), cache)


def test_pickled_globals_are_rejected(video, tmp_path, cache):
    write_deeplabcut_hdf5(tmp_path / "t.h5", columns=[json.dumps])
    with pytest.raises(fgar.FgarError, match=r"refer to json\.dumps"):
        require_track(fgar.Observation(video, tracks=tmp_path / "t.h5"), cache)


def test_track_columns_round_trip_through_label_table(video, tmp_path):
    write_sleap_csv(tmp_path / "poses.csv")
    rows = "".join(f"{video},poses.csv,{name}\n" for name in ("ann", "bob"))
    (tmp_path / "observations.csv").write_text(f"video,tracks,track\n{rows}")
    tracks = fgar.track(tmp_path / "observations.csv", workspace=tmp_path)
    assert [observation.track for observation in tracks.found] == ["ann", "bob"]
    assert tracks.to_frame().observation.nunique() == 2
    labels = [fgar.Segment(observation, "walk", start=0, end=1) for observation in tracks.found]
    write_table(labels, tmp_path / "out/labels.csv")
    assert fgar.load_dataset(tmp_path / "out").observations == list(tracks.found)


@given(st.lists(st.booleans(), min_size=2, max_size=40))
def test_interpolation_preserves_detections_and_does_not_fill_distant_gaps(is_detected):
    times, is_detected = np.arange(len(is_detected)) / 5, np.array(is_detected)
    points = np.where(is_detected[:, None], np.column_stack([times, -times]), np.nan)
    resampled = Positions(times, points).interpolate_at(times).points
    assert np.allclose(resampled[is_detected], points[is_detected])
    is_near = np.convolve(np.pad(is_detected, 1), [1, 1, 1], "valid") > 0
    assert np.isnan(resampled[~is_near]).all()


@pytest.mark.parametrize(("name", "track"), [("a", "track_0"), ("b", "1")])
def test_real_sleap_project_matches_reference(shared, cache, name, track):
    directory = shared / "data/flies"
    male = fgar.Observation(
        directory / f"{name}.mp4", tracks=directory / f"{name}.slp", track=track
    )
    actual = require_track(male, cache)
    table = pd.read_csv(directory / f"{name}_tracks.csv").query("track == 'male'")
    assert np.nanmedian(np.hypot(actual.x - table.x, actual.y - table.y)) < 1
    assert np.nanmedian(np.abs((actual.heading - table.heading + 180) % 360 - 180)) < 5


@pytest.mark.parametrize(
    ("front", "rear"), [("nose", "rear"), ("Front", "Back"), ("head", "rear_end")]
)
def test_plain_keypoint_names_give_heading_and_body_length(front, rear):
    keypoints = {front: np.array([[10.0, 0]] * 2), rear: np.zeros((2, 2))}
    positions = estimate_positions(np.arange(2.0), keypoints)
    assert (positions.headings.tolist(), positions.body_length) == ([0, 0], 10)
