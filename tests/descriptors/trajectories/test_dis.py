import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fgar.core.settings import Settings
from fgar.descriptors.trajectories.dis import DisFlow

NOISE = np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32)
TEXTURE = cv2.normalize(
    sum(sigma * cv2.GaussianBlur(NOISE, (0, 0), sigma) for sigma in (2, 6)),
    None,
    20,
    220,
    cv2.NORM_MINMAX,
)


def crop_texture(size, shift=(0, 0)):
    return cv2.getRectSubPix(TEXTURE, size, (150 - shift[0], 150 - shift[1]))


def compute_flow(before, after):
    before, after = (np.rint(image).astype(np.uint8) for image in (before, after))
    return DisFlow(before, [before.shape[::-1]], Settings()).compute_flow(after)[0]


@given(st.tuples(*[st.integers(100, 200)] * 2), st.tuples(*[st.floats(-7, 7)] * 2))
def test_flow_recovers_shift_at_any_size_and_brightness(size, shift):
    flow = compute_flow(crop_texture(size), crop_texture(size, shift) + 15)
    assert flow.shape == (size[1] // 2, size[0] // 2, 2)
    assert np.median(np.linalg.norm(flow - shift, axis=2)) < 0.15


def test_flow_recovers_subpixel_shift():
    flow = compute_flow(crop_texture((160, 120)), crop_texture((160, 120), (0.1, 0)))
    np.testing.assert_allclose(flow.mean(axis=(0, 1)), (0.1, 0), atol=0.025)


def test_flow_is_zero_outside_a_moving_square():
    before, after = crop_texture((160, 120)), crop_texture((160, 120))
    after[40:80, 60:100] = crop_texture((160, 120), (3, -2))[40:80, 60:100]
    flow = compute_flow(before, after)
    np.testing.assert_allclose(flow[26:34, 36:44].mean(axis=(0, 1)), (3, -2), atol=0.15)
    assert np.abs(flow[:, :20]).max() < 0.05


def test_flow_ignores_sensor_noise_unlike_opencv():
    """This is why fgar has a dense inverse search of its own."""
    images = np.rint(np.random.default_rng(0).normal(100, 1.5, (2, 120, 160))).astype(np.uint8)
    opencv_flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(*images, None)
    assert np.linalg.norm(compute_flow(*images), axis=2).mean() < 0.05
    assert np.linalg.norm(opencv_flow, axis=2).mean() > 0.5


@given(st.integers(0, 999), st.integers(32, 70), st.integers(32, 70))
def test_flow_is_finite_for_unrelated_images(seed, height, width):
    images = np.random.default_rng(seed).choice([0, 255], (2, height, width))
    assert np.isfinite(compute_flow(*images)).all()
