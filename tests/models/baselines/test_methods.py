"""The tests of the baseline methods that need no PyTorch."""

from dataclasses import replace

import pytest

import fgar
from fgar import FgarError, Recognizer, Segment, Settings
from fgar.attributes.encodings import FisherEncoding
from fgar.core.flags import format_settings_flags
from fgar.datasets.export import write_table
from fgar.jobs.options import ModelOptions
from fgar.models.baselines.segment_networks import Tsn
from tests.support import write_moving_texture_video


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Patches that move left or right, while the camera pans faster in either direction."""
    directory, segments = tmp_path_factory.mktemp("patches"), []
    for label, speed in ("left", -30), ("right", 30):
        for index, pan in enumerate((0, 5, -40, 40)):
            path = directory / f"{label} {index}.mp4"
            write_moving_texture_video(path, (speed, 3 * index), camera=(pan, 0))
            segments.append(Segment(path, label, split="test" if index > 1 else "train"))
    write_table(segments, directory / "labels.csv")
    return fgar.load_dataset(directory / "labels.csv")


def test_idt_fv_encodes_camera_compensated_trajectories_as_fisher_vectors(dataset, tmp_path):
    settings = Settings(method="idt-fv", mixtures=4)
    run = fgar.Run(fgar.evaluate(dataset, settings, workspace=tmp_path, jobs=1).folder)
    assert (run.results.settings, run.results.accuracy) == (settings, 1)
    loaded = Recognizer.load(run.model_path(0), workspace=tmp_path, jobs=1)
    parts = loaded.model_.features.encoder.parts
    assert list(parts) == ["hog", "hof", "mbh"]
    assert all(isinstance(part.encoding, FisherEncoding) for part in parts.values())
    predictions = loaded.predict(outcome.segment for outcome in run.results.test_outcomes)
    assert [prediction.label for prediction in predictions] == [
        outcome.predicted for outcome in run.results.test_outcomes
    ]


def test_idt_fv_takes_trajectory_settings_from_the_preset():
    settings = Settings.of("paper", method="idt-fv", mixtures=64)
    assert (settings.flow, settings.n_scales, settings.steady_camera) == ("farneback", 8, True)
    assert format_settings_flags(settings) == ["--preset=paper", "--method=idt-fv", "--mixtures=64"]
    assert (
        ModelOptions(preset="paper", method="idt-fv", mixtures="64").build_model_settings([])
        == settings
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"encoding": "attribute"},
        {"steady_camera": False},
        {"descriptors": None},
        {"descriptors": ("mbh", "appearance")},
    ],
)
def test_idt_fv_rejects_conflicting_settings(changes):
    with pytest.raises(FgarError, match="'idt-fv' needs"):
        replace(Settings(method="idt-fv"), **changes)


def test_tsn_without_torch_names_the_extra(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("fgar.descriptors.devices.find_spec", lambda _: None)
    with pytest.raises(FgarError, match=r"'tsn' needs PyTorch.*\[cnn\]"):
        Recognizer(Settings(method="tsn"), workspace=tmp_path, jobs=1).fit(dataset)
    assert not list(tmp_path.iterdir())


def test_baseline_rejects_a_background(dataset, tmp_path):
    with pytest.raises(FgarError, match="'idt-fv' takes no background"):
        fgar.evaluate(dataset, Settings(method="idt-fv"), background=tmp_path, workspace=tmp_path)


def test_tsm_rejects_timelines_and_sweeps_before_any_work(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(Tsn, "require_installed", lambda _: None)
    recordings, settings = demo / "recordings", Settings(method="tsm")
    with pytest.raises(FgarError, match="labels only clips"):
        fgar.evaluate(recordings, settings, timeline=True, workspace=tmp_path)
    with pytest.raises(FgarError, match="no mixtures or rank"):
        fgar.sweep(recordings, settings, workspace=tmp_path)
    assert not list(tmp_path.iterdir())
