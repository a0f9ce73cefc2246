"""The video network, with random weights."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import fgar
from fgar import Recognizer, Segment, Settings
from fgar.cache.resources import Resources
from fgar.descriptors.video.descriptor import VideoDescriptor
from fgar.encoding import long_recordings, time_estimates
from fgar.encoding.clips import load_clips
from fgar.models.evidence import compute_evidence
from fgar.plots.overlay_renderer import OverlayRenderer
from fgar.runtime.progress import Stage
from tests.support import SMALL_SETTINGS, load_model_clips, wait_until, write_moving_texture_video
from tests.synthetic_scenes import WALLS, write_moving_object_video
from tests.video_network import create_random_network, use_random_network

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch", reason="the video network needs the [cnn] extra")
pytest.importorskip("transformers", reason="its oracle is in the [peers] extra")

SMALL_OPTIONS = {"video_side": 32, "video_frames": 4, "mixtures": 4, "mixture_samples": 3000}
THOROUGH_SETTINGS = Settings.of("thorough", looks=("video",), **SMALL_OPTIONS)
DESCRIPTOR = VideoDescriptor(side=32, n_frames=4)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with use_random_network(tmp_path_factory.mktemp("weights")) as calls:
        yield calls


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Two shapes with the same motion, in random directions, on four background colours."""
    directory, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for shape_index, wall_index, repetition in np.ndindex(2, 4, 2):
        name = ("ball", "cross")[shape_index]
        path = directory / name / f"{wall_index}_{repetition}.mp4"
        write_moving_object_video(
            path, WALLS[wall_index], name, rng.uniform(0, 2 * np.pi), seed=len(name)
        )
    return fgar.load_dataset(directory)


def read_records(video, workspace, descriptor=DESCRIPTOR, **options):
    resources = Resources.from_directory(workspace, **options)
    (clip,) = load_clips([Segment(video)], Settings(), resources, [descriptor])
    return clip.load_records(descriptor).read_all()


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_video_network_matches_transformers(precision, tolerance):
    from fgar.descriptors.video.network import VideoNetwork

    oracle = create_random_network()
    windows = np.random.default_rng(0).integers(0, 256, (2, 6, 48, 48, 3), np.uint8)
    pixels = (windows / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        tokens = oracle.vjepa2.encoder(torch.tensor(pixels).float().permute(0, 1, 4, 2, 3))[0]
        expected = oracle.pooler(tokens).numpy()
    video_network = VideoNetwork(
        oracle.state_dict(), torch.device("cpu"), getattr(torch, precision)
    )
    pooled, attention = video_network(windows)
    assert np.linalg.norm(pooled - expected) < tolerance * np.linalg.norm(expected)
    assert attention.shape == (2, 3, 3, 3)
    assert attention.sum(axis=(1, 2, 3)) == pytest.approx([1, 1])


def test_pending_windows_are_batched():
    from fgar.descriptors.video.runner import BatchingNetwork

    batch_sizes, release = [], threading.Event()

    def run_blocking_network(windows):
        batch_sizes.append(len(windows))
        release.wait()
        if (windows < 0).any():
            raise MemoryError
        return 2 * windows, windows

    batching = BatchingNetwork(run_blocking_network)
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(batching, np.array([[index]])) for index in range(4)]
        wait_until(lambda: batch_sizes and batch_sizes[0] + batching._requests.qsize() == 4)
        release.set()
    assert [future.result()[0].item() for future in futures] == [0, 2, 4, 6]
    assert len(batch_sizes) <= 2
    with pytest.raises(MemoryError):
        batching(np.array([[-1]]))


def test_clip_is_one_window_and_recording_windows_adapt_to_bouts(network, tmp_path):
    video = write_moving_texture_video(tmp_path / "a.mp4", (8, 0), seconds=6.2)
    records = read_records(video, tmp_path, jobs=1)
    assert {(start, end) for start, end in records[["start", "end"]].tolist()} == {(0, 6.2)}
    assert records["weight"].sum() == pytest.approx(1)
    assert (abs(records["position"] - 0.5) < 0.3).all()
    assert len({image.tobytes() for image in network.windows[-1]}) == 4

    recording = fgar.Observation(video, is_recording=True)
    adapted = DESCRIPTOR.adapt_to_segments(
        [Segment(recording, "a", None, 0, end) for end in (0.9, 1.2, 6)]
    )
    assert np.unique(read_records(video, tmp_path, adapted, jobs=1)["start"]).tolist() == [
        *range(6)
    ]


def test_identical_windows_are_computed_once_and_parts_match_one_pass(
    network, tmp_path, monkeypatch
):
    static_video = write_moving_texture_video(
        tmp_path / "still.mp4", (0, 0), seconds=20, rate=5, size=(64, 48)
    )
    network.windows.clear()
    assert len(np.unique(read_records(static_video, tmp_path, jobs=1)["start"])) == 10
    assert len(network.windows) == 2

    monkeypatch.setattr(long_recordings, "MIN_PART_SECONDS", 10.0)
    video = write_moving_texture_video(
        tmp_path / "a.mp4", (4, 0), seconds=21.5, rate=10, size=(64, 48)
    )
    single_pass, in_parts = (
        read_records(video, tmp_path / str(jobs), jobs=jobs) for jobs in (1, 2)
    )
    assert single_pass.tobytes() == in_parts.tobytes()


def test_thorough_preset_selects_video_descriptor_and_reports_its_evidence(
    network, shapes, tmp_path, monkeypatch
):
    monkeypatch.setattr(time_estimates, "MIN_REPORTED_SECONDS", 0.0)
    stages = []
    recognizer = Recognizer(
        THOROUGH_SETTINGS, workspace=tmp_path, progress=lambda stage, *_: stages.append(stage)
    ).fit(shapes)
    assert stages[stages.index(Stage.EXTRACT_ADDITIONAL) - 1] is Stage.TIME_ESTIMATE
    assert "video network for" in recognizer.choice_
    recognizer.save(tmp_path / "model")
    loaded = Recognizer.load(tmp_path / "model", workspace=tmp_path / "elsewhere", jobs=1)
    assert loaded.model.features.encoder.parts["video"].descriptor == DESCRIPTOR
    (before,), (after,) = (r.predict(shapes.segments[:1]) for r in (recognizer, loaded))
    assert after.scores == pytest.approx(before.scores, abs=1e-3)
    (clip,) = load_model_clips(loaded, shapes.segments[:1])
    evidence = compute_evidence(loaded.model, clip, "ball", "cross")
    assert evidence.margin == pytest.approx(after.scores["ball"] - after.scores["cross"], abs=1e-3)
    assert evidence.totals["video"] > 0


def test_heat_map_is_drawn_in_every_frame_with_other_heat_maps(network, shapes, tmp_path):
    settings = Settings(descriptors=("mbh", "appearance", "video"), **SMALL_OPTIONS)
    recognizer = Recognizer(settings, workspace=tmp_path).fit(shapes)
    (clip,), model = load_model_clips(recognizer, shapes.segments[:1]), recognizer.model_
    renderer, blank = OverlayRenderer(model, clip), np.zeros((120, 160, 3), np.uint8)
    overlay = renderer.colour_by_evidence(compute_evidence(model, clip, "ball", "cross"))
    assert [heat_map.source for heat_map in overlay.heat_maps] == ["Appearance", "Video network"]
    appearance_only = replace(overlay, heat_maps=overlay.heat_maps[:1])
    for time in np.linspace(*renderer.span, 5):
        assert (overlay.draw(blank, time) != appearance_only.draw(blank, time)).any()
        red, _, blue = overlay.select_heat_maps("Video network").draw(blank, time).astype(int).T
        assert (red - blue).max() > 50  # Orange is evidence for "ball".


def test_weights_are_not_fetched_when_motion_suffices(network, kitchen, shared_workspace):
    network.fetch_count = 0
    settings = replace(SMALL_SETTINGS, descriptors=None, looks=Settings.of("thorough").looks)
    recognizer = Recognizer(settings, workspace=shared_workspace).fit(kitchen)
    assert "its accuracy is" in recognizer.choice_
    assert network.fetch_count == 0


def test_video_descriptor_supports_timelines_and_search(network, demo, shared_workspace):
    settings = Settings(descriptors=("mbh", "video"), sequence_model="linear", **SMALL_OPTIONS)
    dataset = fgar.load_dataset(demo / "recordings")
    first, second, *_ = dataset.observations
    training = [segment for segment in dataset.segments if segment.observation in (first, second)]
    recognizer = Recognizer(settings, workspace=shared_workspace).fit(training)
    assert "video" in recognizer.model.timeline.windows.axes
    assert len(recognizer.segment(first)[0].segments) > 8
    hits = fgar.search(
        training[1], [first, second], 3, settings=settings, workspace=shared_workspace
    )
    assert len(hits) == 3


def test_cluster_matches_local_extraction_for_followed_arenas(network, demo, tmp_path):
    distributed = pytest.importorskip("distributed")
    segments = list(map(Segment, fgar.load_dataset(demo / "experiment").observations[:2]))
    settings = Settings(follow="head-up", **SMALL_OPTIONS)
    descriptor, results = VideoDescriptor.from_settings(settings), []
    options = {"processes": False, "protocol": "tcp", "dashboard_address": None, "n_workers": 1}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        for name, scheduler in {"local": None, "cluster": cluster.scheduler_address}.items():
            resources = Resources.from_directory(tmp_path / name, jobs=1, scheduler=scheduler)
            clips = load_clips(segments, settings, resources, [descriptor])
            results.append([clip.load_records(descriptor).read_all().tobytes() for clip in clips])
    assert results[0] == results[1]
    assert len(set(results[0])) == 2


def test_unsupported_weights_and_sizes_are_rejected():
    with pytest.raises(fgar.FgarError, match="unsupported video network weights"):
        VideoDescriptor(sha256="0" * 64)
    with pytest.raises(fgar.FgarError, match="multiple of 16"):
        Settings(video_side=100)
