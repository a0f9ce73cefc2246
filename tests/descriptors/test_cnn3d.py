"""The 3D CNN descriptor on short clips, with the ImageNet weights (a 45 MB download)."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar import Recognizer, Segment, Settings
from fgar.attributes.linear import LinearModel
from fgar.descriptors.cnn3d.descriptor import Cnn3d
from fgar.models import fine_tuning
from fgar.models.evidence import compute_evidence
from fgar.models.model import Model
from fgar.runtime.progress import Stage
from fgar.video.decoding import decode_video
from tests.support import load_model_clips, write_moving_texture_video

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch", reason="the 3D CNN's tests need the [cnn] extra")

TUNING_SETTINGS = Settings(
    descriptors=("mbh", "cnn3d"), mixtures=4, cnn_weights="imagenet", cnn_epochs=1
)


@pytest.fixture(scope="module")
def dataset(small_label_table):
    full_dataset = fgar.load_dataset(small_label_table)
    return replace(
        full_dataset, segments=tuple(s for s in full_dataset.segments if s.group <= "performer 3")
    )


@pytest.fixture(scope="module")
def fitted_recognizer(dataset, shared_workspace):
    return Recognizer(TUNING_SETTINGS, workspace=shared_workspace).fit(dataset)


def test_inflated_network_matches_image_network_on_static_video():
    from safetensors.torch import load_file
    from torchvision.models import resnet18

    from fgar.descriptors.cnn3d.network import build_trunk
    from fgar.descriptors.cnn3d.weights import IMAGENET, load_pretrained

    image_network = resnet18().eval()
    image_network.load_state_dict(load_file(IMAGENET.fetch_file()))
    image = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        expected = torch.nn.Sequential(*list(image_network.children())[:7])(image)
        module = build_trunk(load_pretrained("imagenet").trunk).cpu()
        # Enough frames that padding does not affect the middle one.
        actual = module(image[:, :, None].expand(-1, -1, 64, -1, -1))[:, :, 8]
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.999


def get_network(model):
    return model.features.encoder.parts["cnn3d"].descriptor.network


def test_fine_tuning_lowers_the_loss(dataset, fitted_recognizer):
    from fgar.descriptors.cnn3d.tuning import TrainingWindow, fine_tune

    descriptor = Cnn3d.from_settings(TUNING_SETTINGS)
    examples = [
        TrainingWindow(
            lambda c=clip: c.load_records(descriptor.dependencies[0]).read_all()["activations"][0],
            dataset.classes.index(clip.segment.label),
        )
        for clip in load_model_clips(fitted_recognizer, dataset.segments)
    ]
    head = LinearModel(np.random.default_rng(0).normal(0, 0.05, (2, 512)), np.zeros(2))
    tuned, _, losses = fine_tune(descriptor.network, head, examples, 4, 0)
    assert np.diff(losses).max() < 0
    assert tuned.last_stage.digest != descriptor.network.last_stage.digest
    assert tuned.trunk is descriptor.network.trunk


def test_fine_tuning_excludes_test_clips(dataset, fitted_recognizer, shared_workspace, monkeypatch):
    split = [
        replace(s, split="test" if s.group == "performer 1" else "train") for s in dataset.segments
    ]
    tuning_clips, tune_descriptor = [], fine_tuning._tune_descriptor
    monkeypatch.setattr(
        fine_tuning,
        "_tune_descriptor",
        lambda d, clips, *rest: tuning_clips.append(clips) or tune_descriptor(d, clips, *rest),
    )
    run = fgar.evaluate(
        replace(dataset, segments=tuple(split)), TUNING_SETTINGS, workspace=shared_workspace, jobs=1
    )
    # The model of all the data is already in the cache, from `fitted_recognizer`.
    (clips,) = tuning_clips
    assert {clip.segment for clip in clips} == {s for s in split if s.split == "train"}
    networks = [get_network(Model.load(run.model_path(fold))) for fold in (0, None)]
    assert networks[0].last_stage.digest != networks[1].last_stage.digest
    assert run.summary()["cnn_head_accuracy"] in (0, 0.5, 1)
    assert not run.results.calibrated


def test_saved_model_predicts_the_same_without_pretrained_weights(
    fitted_recognizer, held_out_segments, tmp_path, monkeypatch
):
    fitted_recognizer.save(tmp_path / "model")
    monkeypatch.delattr("fgar.descriptors.cnn3d.weights.load_pretrained")
    loaded = Recognizer.load(tmp_path / "model", workspace=tmp_path, jobs=1)
    assert loaded.model_.features.encoder.parts["cnn3d"].descriptor.has_seen_labels
    assert loaded.predict(held_out_segments[:1]) == fitted_recognizer.predict(held_out_segments[:1])


def test_evidence_of_regions_and_trajectories_sums_to_the_margin(fitted_recognizer, dataset):
    model, clip = fitted_recognizer.model_, load_model_clips(fitted_recognizer, dataset.segments)[0]
    chop, stir = model.classifier.svm.compute_scores(model.features.transform_clips([clip]))[0]
    evidence = compute_evidence(model, clip, "chop", "stir")
    assert len(evidence.parts["cnn3d"]) == 4 * 49
    assert evidence.margin == pytest.approx(chop - stir, abs=2e-3)


def test_cnn3d_supports_timelines(dataset, shared_workspace):
    halves = [
        Segment(s.video, s.label, s.group, start, start + 1)
        for s in dataset.segments
        for start in (0.0, 1.0)
    ]
    frozen = replace(TUNING_SETTINGS, descriptors=("cnn3d",), cnn_epochs=0)
    recognizer = Recognizer(frozen, workspace=shared_workspace).fit(halves)
    assert recognizer.model_.timeline is not None
    (timeline,) = recognizer.segment(dataset.videos[0])
    assert [segment.label for segment in timeline.segments] == [dataset.segments[0].label]


def test_weights_file_is_loaded_as_weights_only(tmp_path):
    from torchvision.models.video import r3d_18

    from fgar.descriptors.cnn3d.network import extract_windows
    from fgar.descriptors.cnn3d.weights import load_pretrained

    torch.save(state := r3d_18().state_dict(), tmp_path / "good.pth")
    network = load_pretrained(str(tmp_path / "good.pth"))
    name = "layer4.1.conv2.0.weight"
    np.testing.assert_allclose(network.last_stage.arrays[name], state[name], atol=1e-4)
    (batch,) = extract_windows(
        decode_video(write_moving_texture_video(tmp_path / "a.mp4", seconds=0.8)),
        TUNING_SETTINGS,
        network.trunk,
    )
    assert batch.records["activations"].max() > 0

    torch.save({"stem.0.weight": subprocess.Popen}, tmp_path / "code.pth")
    torch.save({"stem.0.weight": torch.zeros(3)}, tmp_path / "other.pth")
    for name, reason in (
        ("code", "weights-only"),
        ("other", "not an r3d_18"),
        ("none", "cannot be read"),
    ):
        with pytest.raises(fgar.FgarError, match=rf"{name}\.pth.*{reason}"):
            load_pretrained(str(tmp_path / f"{name}.pth"))


def test_kinetics_download_reports_progress_and_failure(monkeypatch, small_label_table, tmp_path):
    def fail_download(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr("torchvision.models.video.R3D_18_Weights.get_state_dict", fail_download)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    progress_reports, settings = [], Settings(descriptors=("cnn3d",))
    with pytest.raises(fgar.FgarError, match=r"kinetics weights could not be downloaded \(no r"):
        fgar.evaluate(
            small_label_table,
            settings,
            workspace=tmp_path,
            progress=lambda *s: progress_reports.append(s),
        )
    assert progress_reports == [(Stage.DOWNLOAD_KINETICS, 0, 1)]


def test_prediction_without_cnn_does_not_import_torch(
    model_file, held_out_segments, shared_workspace
):
    script = (
        "import sys, fgar, fgar.cli, fgar.ui.predictions; fgar.evaluate\n"
        "fgar.Recognizer.load(sys.argv[1], workspace=sys.argv[3]).predict(sys.argv[2])\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", script, model_file, held_out_segments[0].video, shared_workspace],
        check=True,
    )
