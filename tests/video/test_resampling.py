from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fgar.video.resampling import iter_frame_pairs


@given(st.lists(st.floats(0.002, 0.3), min_size=1, max_size=60), st.floats(5, 60))
def test_frame_pairs_have_uniform_steps_and_preserve_speed(gaps, rate):
    frames = [SimpleNamespace(index=n, time=t) for n, t in enumerate(np.cumsum([0, *gaps]))]
    pairs = list(iter_frame_pairs(frames[0], frames[1:], lambda frame: frame, rate, 0))
    times = [time for pair, _ in pairs for time in pair.times]
    np.testing.assert_allclose(times, np.arange(1, len(times) + 1) / rate)
    assert abs(len(times) - frames[-1].time * rate) <= 1
    intervals = np.diff([0, *(frame.time for _, frame in pairs)])
    np.testing.assert_allclose(intervals * [pair.flow_fraction for pair, _ in pairs], 1 / rate)
