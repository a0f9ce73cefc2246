import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.descriptors.trajectories.histograms import (
    CHANNEL_COUNT,
    HOF,
    HOG,
    MBH_X,
    MBH_Y,
    STILL,
    compute_integral_histogram,
)
from fgar.descriptors.trajectories.seeding import measure_corners
from fgar.descriptors.trajectories.tracking import is_plausible


def compute_orientation_votes(dx, dy):
    """Split each vector's magnitude linearly between the nearest two of eight orientation bins."""
    bin_positions = np.arctan2(dy, dx)[..., None] / (2 * np.pi) * 8
    bin_distances = np.abs((bin_positions - np.arange(8) + 4) % 8 - 4)
    return np.hypot(dx, dy)[..., None] * np.maximum(1 - bin_distances, 0)


def compute_gradient_votes(plane):
    return compute_orientation_votes(
        *(cv2.Sobel(plane.astype(float), -1, *d, ksize=1) for d in ((1, 0), (0, 1)))
    )


@given(st.integers(0, 999), st.integers(8, 40), st.integers(8, 40), st.sampled_from([1, 4]))
def test_integral_histogram_matches_definition(seed, height, width, block):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (height, width), np.uint8)
    flow = rng.normal(size=(height, width, 2)).astype(np.float32)
    votes = np.zeros((height, width, CHANNEL_COUNT))
    for first_channel, plane in (HOG, image), (MBH_X, flow[..., 0]), (MBH_Y, flow[..., 1]):
        votes[..., first_channel : first_channel + 8] = compute_gradient_votes(plane)
    votes[..., STILL] = np.linalg.norm(flow, axis=2) <= 0.4
    votes[..., HOF:STILL] = compute_orientation_votes(flow[..., 0], flow[..., 1]) * (
        1 - votes[..., STILL:]
    )
    expected = votes.cumsum(axis=0).cumsum(axis=1)[block - 1 :: block, block - 1 :: block]

    integral = np.zeros((height // block + 1, width // block + 1, CHANNEL_COUNT), np.float32)
    compute_integral_histogram(image, flow, 0.4, block, integral)
    np.testing.assert_allclose(integral[1:, 1:], expected, rtol=2e-3, atol=0.1)


def test_cornerness_is_proportional_to_opencv():
    rng = np.random.default_rng(0)
    image, centres = rng.integers(0, 256, (30, 40), np.uint8), rng.integers(2, 28, (50, 2))
    actual = np.empty(50, np.float32)
    assert measure_corners(image, centres, actual) == actual.max()
    expected = cv2.cornerMinEigenVal(image, 3, ksize=3)[centres[:, 1], centres[:, 0]]
    np.testing.assert_allclose(actual / actual.max(), expected / expected.max(), atol=1e-4)


@pytest.mark.parametrize(
    ("xs", "expected"),
    [
        (np.arange(16), True),
        (np.arange(16) * 0.3, False),
        (np.arange(16) * 12, False),
        ([0] * 8 + [25] * 8, False),
        ([0] * 8 + [15] * 8, True),
    ],
    ids=["steady", "static", "scattered", "one jump", "a small jump"],
)
def test_is_plausible_rejects_static_and_erratic_tracks(xs, expected):
    track = np.column_stack([xs, np.full(16, 50)]).astype(np.float32)
    assert is_plausible(track, (3**0.5, 50.0, 20.0, 0.7)) == expected
