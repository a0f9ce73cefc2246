"""TSN and TSM. These use the ImageNet weights, a 47 MB download, on tiny videos."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar import FgarError, Recognizer, Segment, Settings
from fgar.cache.resources import Resources
from fgar.core.crop import Crop
from fgar.datasets.export import write_table
from fgar.encoding.clips import load_clips
from fgar.models.baselines.jpeg_frames import JpegFrames, read_jpeg_frames
from fgar.models.baselines.sampling import (
    compute_frame_indices,
    sample_augmented_view,
    sample_test_view,
)
from fgar.runtime.progress import Stage
from tests.support import run_json_command
from tests.video_variants import write_clip

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch", reason="the tests of TSN and TSM need the [cnn] extra")

TSN = Settings(method="tsn", baseline_side=32, baseline_segments=4, baseline_steps=2)
TSM = replace(TSN, method="tsm")
FRAME_COUNT, FRAME_RATE, SIDE = 21, 20, 64
# Matroska otherwise writes a random ID, and clips are ordered by their files' digests.
LOSSLESS = {"codec": "ffv1", "pixel_format": "bgr0", "muxer_options": {"fflags": "+bitexact"}}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("networks")


@pytest.fixture(scope="module")
def dataset(workspace):
    """A red bar that grows from the left edge, and the same frames in reverse."""
    segments = []
    for index in range(6):
        rng, frames = np.random.default_rng(index), []
        scene = rng.integers(0, 90, (8, 8, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
        top = rng.integers(8, 24)
        for frame_index in range(FRAME_COUNT):
            frames.append(scene.copy())
            frames[-1][top : top + 32, : 20 + 2 * frame_index] = (250, 40, 40)
        for label, order in ("grow", 1), ("shrink", -1):
            path = workspace / f"{label} {index}.mkv"
            write_clip(path, frames[::order], FRAME_RATE, **LOSSLESS)
            segments.append(Segment(path, label, split="train" if index < 4 else "test"))
    write_table(segments, workspace / "labels.csv")
    return fgar.load_dataset(workspace / "labels.csv")


def select_split(dataset, split):
    return replace(dataset, segments=tuple(s for s in dataset.segments if s.split == split))


def fit_recognizer(dataset, settings, workspace, **options):
    return Recognizer(settings, workspace=workspace, jobs=1, **options).fit(
        select_split(dataset, "train")
    )


def load_jpeg_frames(segment, workspace, settings=TSN):
    extractor = JpegFrames(settings.baseline_side)
    (clip,) = load_clips(
        [segment], settings, Resources.from_directory(workspace, jobs=1), [extractor]
    )
    return extractor.select_clip_frames(clip)


def compute_red_fraction(frames):
    return (frames[..., 0] > 130).mean(axis=(-2, -1))


@pytest.fixture(scope="module")
def tsm(dataset, workspace):
    return fit_recognizer(dataset, TSM, workspace)


def test_temporal_shift_moves_an_eighth_each_way_within_a_clip():
    from fgar.models.baselines.network import apply_temporal_shift

    feature_maps = torch.arange(1.0, 1 + 2 * 3 * 16 * 4).reshape(2, 3, 16, 2, 2)
    shifted = apply_temporal_shift(feature_maps.flatten(0, 1), 3, 8).reshape(feature_maps.shape)
    for clip, time, channel in np.ndindex(2, 3, 16):
        source = time - 1 if channel < 2 else time + 1 if channel < 4 else time
        expected = feature_maps[clip, source, channel] if 0 <= source < 3 else torch.zeros(2, 2)
        assert torch.equal(shifted[clip, time, channel], expected)


def test_only_the_residual_branch_is_shifted():
    from fgar.models.baselines.network import SegmentNetwork, apply_temporal_shift
    from fgar.models.baselines.tuning import load_pretrained_weights

    plain, shifting = (
        SegmentNetwork(load_pretrained_weights(2), 2, TSM, parts).cpu().resnet.layer2[1]
        for parts in (None, 8)
    )
    feature_maps = torch.rand(4, 128, 3, 3, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        inner = plain.bn1(plain.conv1(apply_temporal_shift(feature_maps, 4, 8))).relu()
        torch.testing.assert_close(
            shifting(feature_maps), (feature_maps + plain.bn2(plain.conv2(inner))).relu()
        )


def test_tsn_is_invariant_to_time_reversal(dataset, workspace):
    tsn = fit_recognizer(dataset, TSN, workspace)
    assert [warning.code for warning in tsn.model_.warnings] == ["network_underfitted"]
    predictions = tsn.predict(select_split(dataset, "test").segments)
    by_name = {
        prediction.segment.video.stem: prediction.probabilities["grow"]
        for prediction in predictions
    }
    assert by_name["grow 4"] == pytest.approx(by_name["shrink 4"], abs=1e-6)
    assert by_name["grow 4"] != pytest.approx(by_name["grow 5"], abs=1e-5)


def test_tsm_learns_the_temporal_order(dataset, workspace):
    test_segments = select_split(dataset, "test").segments
    trained = fit_recognizer(dataset, replace(TSM, baseline_steps=45), workspace)
    assert trained.model_.warnings == []
    predictions = trained.predict(test_segments)
    assert [prediction.label for prediction in predictions] == [
        segment.label for segment in test_segments
    ]
    assert min(prediction.confidence for prediction in predictions) > 0.6


def test_fold_model_equals_a_model_fitted_on_its_training_clips(dataset, workspace, tsm):
    flags = "--set=baseline_side=32", "--set=baseline_segments=4", "--set=baseline_steps=2"
    arguments = "evaluate", dataset.source, "--method=tsm", "--jobs=1", f"--workspace={workspace}"
    run = fgar.Run(run_json_command(*arguments, *flags)["run"])
    assert (run.results.settings, run.results.calibrated) == (TSM, False)
    # `tsm` was never given the test clips, and was trained in another process.
    fold = Recognizer.load(run.model_path(0), workspace=workspace).model_
    assert fold.weights.digest == tsm.model_.weights.digest != run.model.weights.digest
    predictions = tsm.predict(outcome.segment for outcome in run.results.test_outcomes)
    assert [prediction.confidence for prediction in predictions] == [
        outcome.confidence for outcome in run.results.test_outcomes
    ]


def test_score_reports_the_training_videos(dataset, workspace, tsm, tmp_path):
    tsm.save(tmp_path / "model")
    run = fgar.score(tmp_path / "model", dataset, workspace=workspace, jobs=1)
    assert "has seen 8 of" in run.summary()["holds_for"]


def test_seed_changes_only_the_tuned_stages(dataset, workspace, tsm):
    from fgar.models.baselines.tuning import load_pretrained_weights

    stages = set()
    reseeded = fit_recognizer(
        dataset, replace(TSM, seed=1), workspace, progress=lambda s, *_: stages.add(s)
    )
    assert Stage.TUNE in stages
    for weights in reseeded.model_.weights, load_pretrained_weights(2):
        arrays = tsm.model_.weights.arrays
        changed = {
            n.split(".")[0] for n in arrays if not np.array_equal(arrays[n], weights.arrays[n])
        }
        assert changed == {"layer2", "layer3", "layer4", "fc"}


def test_saved_model_holds_only_arrays_and_needs_no_download(dataset, tsm, tmp_path, monkeypatch):
    tsm.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy"}
    monkeypatch.delattr("fgar.models.baselines.tuning.load_imagenet_state")
    loaded, clips = Recognizer.load(tmp_path / "model", workspace=tmp_path, jobs=1), dataset.videos
    assert loaded.predict(clips[:1]) == tsm.predict(clips)[:1]
    assert "only clips" in loaded.segment(clips[0])[0].reason
    loaded.model_ = replace(loaded.model_, classes=["one", "two", "three"])
    with pytest.raises(FgarError, match="not those of a ResNet-18 for 3 classes"):
        loaded.predict(clips[:1])


@pytest.mark.parametrize("frame_count", [1, 3, 8, 21, 1000])
def test_frame_indices_lie_within_their_segments(frame_count):
    for phase in 0.0, 0.5, 0.999:
        indices = compute_frame_indices(frame_count, np.full(8, phase))
        assert (indices < (np.arange(8) + 1) * frame_count / 8).all()
        assert (indices + 1 > np.arange(8) * frame_count / 8).all()


def test_clip_frames_follow_the_span_and_crop(dataset, workspace):
    full_segment = next(segment for segment in dataset.segments if segment.label == "grow")
    all_frames = read_jpeg_frames(load_jpeg_frames(full_segment, workspace), np.arange(FRAME_COUNT))
    assert compute_red_fraction(all_frames) == pytest.approx(
        (20 + 2 * np.arange(FRAME_COUNT)) / 128, abs=0.03
    )
    early_frames = load_jpeg_frames(replace(full_segment, start=0.04, end=0.19), workspace)
    assert early_frames.stop - early_frames.first == 3
    np.testing.assert_array_equal(read_jpeg_frames(early_frames, np.arange(3)), all_frames[1:4])
    cropped_settings = replace(TSN, crop=Crop(32, 0, 32, SIDE, SIDE, SIDE))
    red_fractions = compute_red_fraction(
        sample_test_view(
            load_jpeg_frames(full_segment, workspace, cropped_settings), 0.25, cropped_settings
        )
    )
    assert red_fractions[0] == 0 < red_fractions[-1]


@pytest.mark.parametrize("mirror", [False, True])
def test_augmentation_varies_and_mirrors_only_if_enabled(dataset, workspace, mirror):
    frames = load_jpeg_frames(next(s for s in dataset.segments if s.label == "grow"), workspace)
    settings, rng = replace(TSN, baseline_mirror=mirror), np.random.default_rng(0)
    views = [sample_augmented_view(frames, settings, rng) for _ in range(20)]
    assert len({view.tobytes() for view in views}) == 20
    is_red_on_left = {
        compute_red_fraction(view[0, :, :16]) > compute_red_fraction(view[0, :, 16:])
        for view in views
    }
    assert is_red_on_left == ({True, False} if mirror else {True})


def test_failed_download_is_announced_and_names_the_weights(dataset, workspace, monkeypatch):
    def raise_offline_error(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: 0)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_offline_error)
    stages = []
    with pytest.raises(FgarError, match=r"resnet18.a1_in1k could not be downloaded \(no route"):
        fit_recognizer(dataset, TSN, workspace, progress=lambda stage, *_: stages.append(stage))
    assert stages[-1] is Stage.DOWNLOAD_RESNET
