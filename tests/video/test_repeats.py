from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar.video.decoding import decode_video
from fgar.video.resampling import iter_frame_pairs
from tests.support import write_moving_texture_video
from tests.video_variants import read_clip, write_clip


@pytest.fixture(scope="module")
def moving_images(tmp_path_factory):
    return read_clip(
        write_moving_texture_video(tmp_path_factory.mktemp("texture") / "a.mp4", seconds=2, rate=30)
    )[0]


def list_retained_indices(path):
    first = next(frames := decode_video(path))
    pairs = iter_frame_pairs(
        first, frames, lambda frame: frame.to_image(160, 120, "gray"), None, 0.2
    )
    return [pair.index for pair, _ in pairs]


@given(st.sampled_from([(2,), (3,), (4,), (6,), (1, 1, 1, 2), (2, 3)]))
def test_repeated_frames_are_dropped(tmp_path_factory, moving_images, pattern):
    counts = [*islice(pattern * 20, 8), 1]
    padded = [moving_images[3 * n] for n, count in enumerate(counts) for _ in range(count)]
    path = write_clip(
        tmp_path_factory.mktemp("padded") / "a.mp4", padded, 30, options={"crf": "23"}
    )
    assert list_retained_indices(path) == np.cumsum(counts[:-1]).tolist()


def test_real_pause_is_retained(tmp_path, moving_images):
    path = write_clip(
        tmp_path / "a.mp4", moving_images[:10] + [moving_images[9]] * 20 + moving_images[10:20], 30
    )
    retained = list_retained_indices(path)
    assert {*range(1, 10), *range(30, 40)} <= set(retained)
    # Compression noise determines which frames of the pause are classified as repeats.
    assert np.diff(retained).max() <= 10
