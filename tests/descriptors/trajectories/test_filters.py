import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fgar.descriptors.trajectories.filters import filter_horizontally, filter_vertically


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.sampled_from([3, 15]))
def test_separable_filter_matches_opencv(seed, height, width, tap_count):
    rng = np.random.default_rng(seed)
    image = rng.normal(size=(height, width)).astype(np.float32)
    horizontal_taps, vertical_taps = rng.normal(size=(2, tap_count)).astype(np.float32)
    actual = np.empty_like(image)
    filter_horizontally(
        filter_vertically(image, tuple(vertical_taps)), tuple(horizontal_taps), actual
    )
    expected = cv2.sepFilter2D(
        image, -1, horizontal_taps, vertical_taps, borderType=cv2.BORDER_REPLICATE
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)
