"""The appearance descriptor on short clips, with the weights of DINOv2-S (an 88 MB download)."""

import json
import os
import shutil
import subprocess
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest

import fgar
from fgar import Recognizer, Settings
from fgar.cache.directory import Cache
from fgar.cache.resources import Resources
from fgar.core.segment import Segment
from fgar.datasets.store.label import Label
from fgar.descriptors.appearance.descriptor import Appearance, AppearanceChange
from fgar.descriptors.appearance.network import ImageNetwork, load_image_network
from fgar.descriptors.appearance.weights import Checkpoint
from fgar.descriptors.attention import Square
from fgar.encoding.cached_video import CachedVideo
from fgar.encoding.pooling import ChangeEncoder
from fgar.labelling import edits
from fgar.labelling.session import LabellingSession
from fgar.labelling.store import LabelStore
from fgar.models.evidence import compute_evidence
from fgar.video.decoding import decode_video
from tests.support import (
    FGAR_COMMAND,
    SMALL_SETTINGS,
    load_model_clips,
    run_command,
    write_moving_texture_video,
)
from tests.synthetic_scenes import WALLS, write_moving_object_video

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("full_image_network")]

FAST_SETTINGS = Settings(mixtures=4, mixture_samples=3000)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("appearance")


@pytest.fixture(scope="module")
def shapes(workspace):
    """Two shapes with the same motion, in random directions, on six background colours."""
    rng = np.random.default_rng(0)
    for shape, wall_index, repetition in product(("ball", "cross"), range(6), range(4)):
        path = workspace / "shapes" / shape / f"{wall_index}_{repetition}.mp4"
        write_moving_object_video(
            path, WALLS[wall_index], shape, rng.uniform(0, 2 * np.pi), seed=len(shape)
        )
    return fgar.load_dataset(workspace / "shapes")


@pytest.fixture(scope="module")
def fitted_recognizer(shapes, workspace):
    recognizer = Recognizer(FAST_SETTINGS, workspace=workspace).fit(shapes)
    recognizer.save(workspace / "shapes.fgar")
    return recognizer


@pytest.fixture
def missing_weights(monkeypatch, tmp_path):
    monkeypatch.setenv("FGAR_WEIGHTS", str(tmp_path))


def load_records(video, tmp_path, descriptor=None, settings=FAST_SETTINGS):
    cached = CachedVideo.from_observation(Segment(video).observation, settings, Cache(tmp_path))
    return cached.load_records(descriptor or Appearance())


def test_image_network_matches_transformers(held_out_segments):
    transformers = pytest.importorskip("transformers", reason="this needs the [peers] extra")
    torch = pytest.importorskip("torch", reason="this needs the [cnn] extra")
    checkpoint = Checkpoint()
    image = next(decode_video(held_out_segments[0].video)).to_image(196, 196, "rgb24")
    source = {
        "pretrained_model_name_or_path": checkpoint.repository,
        "revision": checkpoint.revision,
    }
    processor = transformers.AutoImageProcessor.from_pretrained(**source)
    with torch.inference_mode():
        pixels = processor(image, do_resize=False, do_center_crop=False, return_tensors="pt")
        expected = (
            transformers.AutoModel.from_pretrained(**source)(**pixels).last_hidden_state[0].numpy()
        )
    actual = load_image_network(checkpoint, 14).compute_tokens(image)
    cosines = (actual * expected).sum(axis=1) / np.linalg.norm([actual, expected], axis=2).prod(
        axis=0
    )
    assert cosines.mean() > 0.97
    assert cosines[0] > 0.97


def test_tokens_are_stable_under_rounding_errors(held_out_segments):
    image = (
        next(decode_video(held_out_segments[0].video))
        .to_image(196, 196, "rgb24")
        .astype(np.float32)
    )
    exact, perturbed = map(
        load_image_network(Checkpoint(), 14).compute_tokens, (image, image * (1 + 2e-7))
    )
    assert 0 < np.linalg.norm(exact - perturbed) < 0.003 * np.linalg.norm(exact)


def test_appearance_is_selected_when_motion_is_uninformative(fitted_recognizer, workspace):
    assert "appearance" in fitted_recognizer.model_.features.encoder.parts
    assert "appearance for" in fitted_recognizer.choice_
    test_videos = [
        write_moving_object_video(workspace / f"{t}{i}.mp4", (120, 90, 30), t, i)
        for t in ("ball", "cross")
        for i in range(3)
    ]
    loaded = Recognizer.load(workspace / "shapes.fgar", workspace=workspace)
    assert [prediction.label for prediction in loaded.predict(test_videos)] == ["ball"] * 3 + [
        "cross"
    ] * 3
    assert (workspace / "shapes.fgar").stat().st_size < 5e6  # It excludes the weights.


def test_appearance_is_rejected_when_only_the_scene_predicts_the_class(
    shapes, fitted_recognizer, workspace
):
    relabelled = [replace(s, label=f"wall {int(s.video.name[0]) // 3}") for s in shapes.segments]
    recognizer = Recognizer(FAST_SETTINGS, workspace=workspace).fit(
        replace(shapes, segments=tuple(relabelled))
    )
    assert list(recognizer.model_.features.encoder.parts) == ["hof", "mbh"]
    assert "add nothing on held-out scenes" in recognizer.choice_


def test_appearance_is_learned_from_two_labels_per_class(shapes, workspace):
    training = [s for s in shapes.segments if s.video.stem in ("0_0", "1_0")]
    test_segments = [s for s in shapes.segments if s.video.stem[0] in "01" and s not in training]
    predictions = (
        Recognizer(FAST_SETTINGS, workspace=workspace).fit(training).predict(test_segments)
    )
    assert (
        np.mean([prediction.label == prediction.segment.label for prediction in predictions]) > 0.9
    )


def test_summary_reports_single_frame_baseline(shapes, kitchen, workspace, shared_workspace):
    appearance_summary = fgar.evaluate(shapes, FAST_SETTINGS, workspace=workspace).summary()
    motion_summary = fgar.evaluate(kitchen, SMALL_SETTINGS, workspace=shared_workspace).summary()
    assert (appearance_summary["stills_tell"], motion_summary["stills_tell"]) == (True, False)
    assert motion_summary["still_accuracy"] < 0.5 < 0.9 < appearance_summary["still_accuracy"]


def test_suggestions_and_labelling_session_extract_appearance_when_needed(shapes, workspace):
    resources, labels = Resources.from_directory(workspace), shapes.segments[::2]
    store = LabelStore.from_source(shapes.source, resources.workspace)
    session = LabellingSession([Segment(video) for video in shapes.videos], store, resources)
    fgar.suggest(shapes.videos, workspace=workspace)
    assert not session.needs_appearance
    store.apply_change(edits.import_labels([], [Label(Segment(s.video, s.label)) for s in labels]))
    assert session.needs_appearance
    suggestions = fgar.suggest(shapes.videos, store.export_path, workspace=workspace)
    assert [row["guess"] for row in suggestions] == [
        Path(row["video"]).parent.name for row in suggestions
    ]
    assert not session.needs_appearance
    for window, confidence in session.suggest_windows(12, [], []):
        assert window.label == window.video.parent.name
        assert confidence > 0.7


def test_weights_are_not_loaded_when_motion_suffices(
    kitchen, held_out_segments, shared_workspace, missing_weights
):
    run = fgar.evaluate(kitchen, workspace=shared_workspace)
    assert "so appearance features were skipped" in run.results.choice
    assert "its accuracy is" in run.results.choice
    assert not run.results.problems
    loaded = Recognizer.load(run.model_path(), workspace=shared_workspace)
    assert loaded.predict(held_out_segments[:1])[0].label


def test_appearance_evidence_sums_to_the_margin_and_lies_on_the_object(fitted_recognizer, shapes):
    model = fitted_recognizer.model_
    for clip in load_model_clips(fitted_recognizer, shapes.segments[::16]):
        scores = model.classify_clips([clip])[0].scores
        evidence = compute_evidence(model, clip, "ball", "cross")
        assert evidence.margin == pytest.approx(scores["ball"] - scores["cross"], abs=5e-3)
        assert evidence.totals["appearance"] * evidence.margin > 0
        regions = clip.load_records(Appearance()).read_all()
        contributions = np.abs(evidence.parts["appearance"])
        distances = np.linalg.norm(regions["points"][:, 0] - (80, 60), axis=1)
        assert contributions[distances < 45].sum() > 0.8 * contributions.sum()


def test_change_contributions_sum_to_the_projected_vector(fitted_recognizer, shapes):
    clips = load_model_clips(fitted_recognizer, shapes.segments[:6])
    encoder, vectors = ChangeEncoder.fit(AppearanceChange(), clips, FAST_SETTINGS)
    direction = np.random.default_rng(0).normal(size=vectors.values.shape[1])
    assert encoder.compute_contributions(clips[0], direction).sum() == pytest.approx(
        vectors.values[0] @ direction, abs=1e-3
    )


def test_appearance_supports_sweeps_transfer_and_timelines(shapes, fitted_recognizer, workspace):
    settings = replace(FAST_SETTINGS, descriptors=("mbh", "appearance"))
    rows = fgar.sweep(shapes, settings, mixtures=(4,), ranks=(), workspace=workspace).rows()
    scores = {row["descriptor"]: row["accuracy"] for row in rows}
    assert min(scores["appearance"], scores["fused"]) > scores["mbh"]

    halves = [
        Segment(s.video, s.label, s.group, start, start + 0.4)
        for s in shapes.segments
        for start in (0, 0.4)
    ]
    recognizer = Recognizer(background=workspace / "shapes.fgar", workspace=workspace)
    model = recognizer.fit(halves).model_
    pretrained = fitted_recognizer.model_.features.encoder.parts["mbh"]
    borrowed = model.features.encoder.parts["mbh"].borrowed
    assert np.array_equal(borrowed.vocabulary.mixture.means, pretrained.vocabulary.mixture.means)
    assert "appearance" in model.timeline.windows.axes
    test_videos = [
        write_moving_object_video(workspace / f"long_{shape}.mp4", WALLS[0], shape)
        for shape in shapes.classes
    ]
    assert [
        {s.label for s in timeline.segments} for timeline in recognizer.segment(test_videos)
    ] == [
        {"ball"},
        {"cross"},
    ]


def test_missing_weights_are_a_warning_unless_appearance_is_required(
    shapes, fitted_recognizer, workspace, tmp_path
):
    flags = "--weights", tmp_path, "--workspace", tmp_path, "--mixtures=4"
    result = run_command("evaluate", shapes.source, *flags, "--json")
    summary = json.loads(result.stdout)
    assert result.returncode == 0
    for text in (result.stderr, summary["choice"], summary["problems"][-1]):
        assert "were unavailable" in text
        assert "model.safetensors does not exist" in text
    for arguments in (
        ("train", shapes.source, "--descriptors=appearance", *flags),
        ("predict", workspace / "shapes.fgar", shapes.videos[0], *flags[:4]),
    ):
        result = run_command(*arguments)
        assert result.returncode == 2
        assert f"{tmp_path / 'model.safetensors'} does not exist. Save" in result.stderr


def test_checkpoint_rejects_other_repository():
    with pytest.raises(fgar.FgarError, match="unsupported checkpoint someone/else"):
        Checkpoint(repository="someone/else")


@pytest.mark.skipif(
    not shutil.which("strace") and os.environ.get("CI") != "true", reason="needs strace"
)
def test_prediction_with_cached_weights_opens_no_connection(
    shapes, fitted_recognizer, workspace, tmp_path
):
    """Telemetry comes from native code, so trace system calls. It also writes to HOME."""
    home_directory, log = tmp_path / "home", tmp_path / "calls"
    (home_directory / "weights").mkdir(parents=True)
    (home_directory / "weights/model.safetensors").symlink_to(Checkpoint().fetch_file())
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    arguments = (
        "predict",
        workspace / "shapes.fgar",
        *shapes.videos[:4],
        "--jobs=2",
        "--weights",
        home_directory / "weights",
    )
    subprocess.run(
        ["strace", "-f", "-e", "trace=socket,connect,openat", "-o", log, *FGAR_COMMAND, *arguments],
        cwd=tmp_path,
        env=environment | {"HOME": str(home_directory)},
        check=True,
    )
    calls = log.read_text()
    assert "onnxruntime_pybind11_state" in calls
    assert "AF_INET" not in calls
    assert [path.name for path in home_directory.iterdir()] == ["weights"]


def test_attention_follows_small_actor_within_the_crop(tmp_path):
    video = write_moving_object_video(tmp_path / "a.mp4", WALLS[1])
    frames = load_records(video, tmp_path).select_interval(0, 1).read_all()
    centres = [
        np.average(regions["points"][:, 0], axis=0, weights=regions["weight"])
        for regions in (frames[frames["start"] == start] for start in np.unique(frames["start"]))
    ]
    np.testing.assert_allclose(np.diff(centres, axis=0).mean(axis=0), (37.5 / 4, 0), atol=4)
    assert np.ptp(frames["points"][:, 0, 1]) < 80
    cropped = replace(FAST_SETTINGS, crop=fgar.Crop(0, 0, 80, 120, 160, 120))
    cropped_regions = (
        load_records(video, tmp_path, settings=cropped).select_interval(0, 1).read_all()
    )
    assert cropped_regions["points"][..., 0].max() < 80


def test_crop_frame_matches_opencv(tmp_path):
    frame = next(decode_video(write_moving_texture_video(tmp_path / "a.mp4", size=(480, 360))))
    region = frame.to_image(480, 360, "rgb24")[100:300, 40:240]
    for side in (100, 200, 300):
        expected = cv2.resize(
            region, (side, side), interpolation=cv2.INTER_AREA if side < 200 else cv2.INTER_LINEAR
        )
        assert (
            np.abs(Square(140, 200, 200).crop_frame(frame, side) - expected.astype(int)).mean() < 2
        )


def test_frame_budget_limits_frames_and_identical_frames_are_computed_once(tmp_path, monkeypatch):
    calls, compute_tokens = [], ImageNetwork.compute_tokens
    monkeypatch.setattr(
        ImageNetwork,
        "compute_tokens",
        lambda *arguments: calls.append(1) or compute_tokens(*arguments),
    )
    video = write_moving_texture_video(tmp_path / "still.mp4", (0, 0), seconds=8)
    counts = [
        len(load_records(video, tmp_path, Appearance(frame_budget=n)).times) for n in (240, 20, 2)
    ]
    assert (counts, len(calls)) == ([32, 20, 12], 3)
