from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar import Crop, Settings
from fgar.cache.directory import Cache
from fgar.core.errors import VideoError
from fgar.core.observation import Observation
from fgar.descriptors.trajectories.camera import estimate_camera_motion, subtract_motion
from fgar.descriptors.trajectories.descriptor import TRAJECTORIES, Hof
from fgar.descriptors.trajectories.extraction import track_points
from fgar.encoding.cached_video import CachedVideo
from fgar.video.decoding import decode_video
from fgar.video.writing import write_video
from tests.support import write_moving_texture_video

UNSTABILISED = Settings(steady_camera=False)


def write_panning_video(path, velocity=(30, -15), **options):
    return write_moving_texture_video(path, (0, 0), camera=velocity, **options)


def extract_trajectories(video, settings=UNSTABILISED):
    return np.concatenate([batch.records for batch in track_points(decode_video(video), settings)])


def compute_velocity(records):
    shifts = records["points"][:, -1] - records["points"][:, 0]
    return np.median(shifts / (records["end"] - records["start"])[:, None], axis=0)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_trajectories_recover_known_velocity(tmp_path, preset):
    records = extract_trajectories(
        write_panning_video(tmp_path / "a.mp4", (30, -15)), Settings.of(preset, steady_camera=False)
    )
    np.testing.assert_allclose(compute_velocity(records), (30, -15), atol=1)
    # Up and to the right lies between the first bin and the last, as y points down.
    histogram = Hof().get_values(records).reshape(-1, 9).mean(axis=0)
    assert set(np.argsort(histogram)[-2:]) == {0, 7}


@pytest.mark.parametrize("rate", [10, 15, 30, 60])
def test_step_length_is_independent_of_frame_rate(tmp_path, rate):
    records = extract_trajectories(write_panning_video(tmp_path / "a.mp4", (25, 0), rate=rate))
    steps = np.median(np.diff(records["points"][..., 0], axis=1), axis=0)
    np.testing.assert_allclose(steps, 1, atol=0.15)
    np.testing.assert_allclose(records["end"] - records["start"], 0.6)


def test_points_are_in_source_pixels_and_inside_the_crop(tmp_path):
    video = write_panning_video(tmp_path / "a.mp4", (0, 40), size=(480, 360))
    # The crop was drawn on video of half this size.
    records = extract_trajectories(
        video, replace(UNSTABILISED, crop=Crop(100, 50, 120, 100, 240, 180))
    )
    np.testing.assert_allclose(compute_velocity(records), (0, 40), atol=1.5)
    np.testing.assert_allclose(records["points"].min(axis=(0, 1)), (200, 100), atol=8)
    np.testing.assert_allclose(records["points"].max(axis=(0, 1)), (440, 300), atol=12)


def test_small_crop_is_upscaled(tmp_path):
    records = extract_trajectories(
        write_panning_video(tmp_path / "a.mp4", (10, 0)),
        replace(UNSTABILISED, crop=Crop(90, 20, 40, 30, 160, 120)),
    )
    np.testing.assert_allclose(compute_velocity(records), (10, 0), atol=0.5)
    np.testing.assert_allclose(records["points"].mean(axis=(0, 1)), (110, 35), atol=2)


def test_default_seeding_spreads_trajectories_evenly_over_steps(tmp_path):
    frames = decode_video(write_panning_video(tmp_path / "a.mp4"))
    counts = [len(batch.records) for batch in track_points(frames, UNSTABILISED)]
    assert min(counts) > max(counts) / 2


def test_static_video_has_no_trajectories(tmp_path):
    assert len(extract_trajectories(write_panning_video(tmp_path / "a.mp4", (0, 0)))) == 0


def test_sensor_noise_has_no_trajectories(tmp_path):
    scene = np.tile(np.linspace(60, 160, 320)[:, None], (240, 1, 3))
    scene[80:160, 100:220] += 30
    noise = np.random.default_rng(0).normal(0, 4, (40, 240, 320, 1))
    write_video(
        tmp_path / "a.mp4", zip(np.arange(40) / 25, np.uint8(scene + noise), strict=True), 25
    )
    assert len(extract_trajectories(tmp_path / "a.mp4", Settings())) == 0


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"seconds": 0.04}, "too short"), ({"size": (20, 120)}, "widen the crop")],
)
def test_too_short_or_narrow_video_is_rejected_by_name(tmp_path, options, reason):
    video = write_moving_texture_video(tmp_path / "a.mp4", **options)
    with pytest.raises(VideoError, match=rf"a\.mp4.*{reason}"):
        CachedVideo.from_observation(
            Observation.from_video(video), Settings(size=None), Cache(tmp_path)
        ).load_records(TRAJECTORIES)


def test_camera_motion_is_suppressed(tmp_path):
    video = write_panning_video(tmp_path / "a.mp4")
    assert (
        extract_trajectories(video, Settings())["extent"].sum()
        < 0.05 * extract_trajectories(video)["extent"].sum()
    )


def test_hof_is_invariant_to_camera_motion(tmp_path):
    def compute_mean_hof(camera, settings):
        records = extract_trajectories(
            write_moving_texture_video(tmp_path / "a.mp4", (0, 25), camera=camera), settings
        )
        return np.average(Hof().get_values(records), axis=0, weights=records["extent"])

    expected = compute_mean_hof((0, 0), Settings())
    assert np.corrcoef(compute_mean_hof((40, 0), Settings()), expected)[0, 1] > 0.9
    assert np.corrcoef(compute_mean_hof((40, 0), UNSTABILISED), expected)[0, 1] < 0.3


@given(st.integers(0, 999))
def test_camera_motion_is_recovered_despite_a_moving_actor(seed):
    rng = np.random.default_rng(seed)
    expected = np.float32(rng.normal(size=(3, 2)) * [[3], [0.5], [0.5]])
    flow = -subtract_motion(np.zeros((60, 80, 2), np.float32), expected)
    flow[10:50, 25:55] += rng.choice([-2, 2], 2)
    np.testing.assert_allclose(estimate_camera_motion(flow), expected, atol=0.03)


@pytest.mark.parametrize("frame_count", [2, 5, 14])
def test_short_video_is_upsampled_in_time(tmp_path, frame_count):
    records = extract_trajectories(
        write_moving_texture_video(tmp_path / "a.mp4", (0, 50), frame_count / 25), Settings()
    )
    np.testing.assert_allclose(
        compute_velocity(records[records["extent"] > records["extent"].mean()]), (0, 50), atol=8
    )
    assert records["end"].max() == pytest.approx((frame_count - 1) / 25)
