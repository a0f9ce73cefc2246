import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar import Crop, Settings
from fgar.video.info import VideoInfo
from fgar.video.view import View, describe_crop_mismatch


@given(st.integers(40, 4000), st.integers(40, 4000))
def test_view_size_is_bounded_for_any_arena(width, height):
    view = View.from_video(VideoInfo(width, height, 25, 1), Settings())
    assert min(view.width, view.height) >= 40
    assert view.width * view.height < 2 * 120**2 or min(view.width, view.height) == 40
    assert view.height == 120 or not 9 / 16 <= width / height <= 16 / 9


@pytest.mark.parametrize(
    ("size", "right", "expected_warning"),
    [
        ((640, 240), 320, None),
        ((160, 120), 160, "full frame is used"),
        ((640, 480), 320, "rescaled"),
    ],
)
def test_view_rescales_model_crop_and_reports_mismatch(size, right, expected_warning):
    video, crop = VideoInfo(*size, 25, 1), Crop(0, 0, 160, 120, 320, 120)
    assert View.from_video(video, Settings(crop=crop)).corners[1, 0] == pytest.approx(right, abs=2)
    warning = describe_crop_mismatch(video, crop)
    assert expected_warning in warning if expected_warning else warning is None
