"""The time-step features on which sequence models are fitted."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar import Observation
from fgar.cache.resources import Resources
from fgar.descriptors.trajectories.descriptor import HISTOGRAMS
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.recordings import Recording
from fgar.encoding.step_statistics import compute_window_supervectors
from tests.support import SMALL_SETTINGS
from tests.video_variants import read_clip, write_clip


def test_features_are_independent_of_block_size_and_exclude_hidden_time(
    timeline_run, tmp_path, monkeypatch
):
    model = timeline_run.model
    video = timeline_run.results.outcomes[0].segment.video
    windows, steps = model.timeline.windows, np.arange(100)

    def encode_steps(workspace, hidden=()):
        cached = CachedVideo.from_observation(
            Observation(video), SMALL_SETTINGS, Resources.from_directory(tmp_path / workspace).cache
        )
        blocks = windows.encode_recording(
            model.features.encoder, Recording(cached, hidden=hidden)
        ).read_with_context(steps)
        return np.concatenate(list(blocks))

    expected = encode_steps("a")
    monkeypatch.setattr("fgar.encoding.windows.BLOCK_STEPS", 7)
    np.testing.assert_allclose(encode_steps("b"), expected, atol=2e-3)
    assert not encode_steps("a", hidden=[(0, np.inf)]).any()

    cached = CachedVideo.from_observation(
        Observation(video), SMALL_SETTINGS, Resources.from_directory(tmp_path / "a").cache
    )
    descriptor = model.features.encoder.parts["mbh"].descriptor
    records = np.concatenate(
        list(Recording(cached, hidden=[(4, 6)]).read_records(descriptor, 0, 10))
    )
    is_before, is_after = records["end"] < 4, records["start"] >= 6
    assert is_before.any()
    assert (is_before | is_after).all()


@given(st.integers(0, 999), st.sampled_from([1, 3, 7]))
def test_running_sums_equal_summing_each_window(seed, width):
    rng = np.random.default_rng(seed)
    counts, sums = rng.random((12, 3), np.float32), rng.normal(size=(12, 3, 2)).astype(np.float32)
    for start, vector in enumerate(compute_window_supervectors(counts, sums, width, 2.0)[0]):
        count, total = counts[start : start + width].sum(0), sums[start : start + width].sum(0)
        expected = total / np.sqrt((count[:, None] + 1) * (count.sum() + 1))
        expected = np.column_stack([expected, 2 * np.sqrt(count / (count.sum() + 1))])
        np.testing.assert_allclose(vector, expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("descriptor", HISTOGRAMS.values(), ids=HISTOGRAMS)
def test_mirrored_records_approximate_those_of_the_mirrored_video(demo, tmp_path, descriptor, axis):
    video = demo / "kitchen/synthetic_grate_1a.mp4"
    frames, rate = read_clip(video)
    flipped = write_clip(tmp_path / "a.mp4", [np.flip(frame, 1 - axis) for frame in frames], rate)

    def compute_mean_record(path, mirror):
        cached = CachedVideo.from_observation(
            Observation(path), SMALL_SETTINGS, Resources.from_directory(tmp_path).cache
        )
        (records,) = Recording(cached, mirror=mirror).read_records(descriptor, 0, 9)
        values = np.hstack([descriptor.get_values(records), records["position"]])
        return np.average(values, axis=0, weights=records["extent"])

    expected = compute_mean_record(flipped, ())
    error, unmirrored_error = (
        np.linalg.norm(compute_mean_record(video, mirror) - expected) for mirror in ((axis,), ())
    )
    assert error < 0.5 * unmirrored_error
