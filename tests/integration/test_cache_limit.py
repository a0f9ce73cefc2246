"""Training on and segmenting more video than the cache's size limit allows."""

import gc
from dataclasses import replace

import pytest

import fgar
from fgar.cache import directory, eviction
from fgar.cache.directory import Cache
from fgar.cli import app
from fgar.encoding import time_estimates
from fgar.models import batch_segmentation
from fgar.recognizer import PENDING_REASON
from fgar.runtime.progress import Stage
from tests.support import SMALL_SETTINGS, write_moving_texture_video


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / ".fgar/cache")


@pytest.fixture
def videos(tmp_path, monkeypatch):
    """Four videos, each of which fills one batch."""
    monkeypatch.setattr(batch_segmentation, "MIN_BATCH_SECONDS", 1.0)
    monkeypatch.setattr(batch_segmentation, "MAX_BATCH_SECONDS", 1.0)
    return [
        write_moving_texture_video(tmp_path / f"videos/{index}.mp4", (20, 5 * index), seconds=2)
        for index in range(4)
    ]


def test_segment_evicts_the_records_of_earlier_batches(
    videos, model_file, cache, tmp_path, monkeypatch
):
    # Compile the kernels first: Numba leaves the calling frames and their lease in a cycle.
    fgar.Recognizer.load(model_file, workspace=tmp_path / "warm-up", jobs=1).segment(videos[0])
    monkeypatch.setattr(directory, "ACCESS_TIME_RESOLUTION_SECONDS", 0.0)
    monkeypatch.setattr(eviction, "ACCESS_TIME_RESOLUTION_SECONDS", 0.0)
    monkeypatch.setattr(time_estimates, "MIN_REPORTED_SECONDS", 0.0)
    eviction.set_size_limit(cache, 0)
    file_counts, stages = [], []
    recognizer = fgar.Recognizer.load(
        model_file, workspace=tmp_path, jobs=1, progress=lambda stage, *_: stages.append(stage)
    )
    timelines = recognizer.segment(
        videos, on_batch=lambda _: file_counts.append(len(list(cache.directory.glob("*.tracks"))))
    )
    assert file_counts == [1, 1, 1]
    assert [timeline.duration for timeline in timelines] == [2] * 4
    assert [stage for stage in stages if stage is not Stage.PREDICT] == [Stage.TIME_ESTIMATE]


def test_interrupted_segment_marks_pending_recordings_and_resumes(
    videos, model_file, cache, tmp_path, monkeypatch
):
    load_clips, loaded_names, output = batch_segmentation.load_clips, [], tmp_path / "bouts.csv"

    def interrupt_second_load(segments, *arguments):
        loaded_names.append(segments[0].video.name)
        if len(loaded_names) == 2:
            raise KeyboardInterrupt
        return load_clips(segments, *arguments)

    def run_segment(workspace=tmp_path):
        arguments = model_file, tmp_path / "videos", "-o", output, "--workspace", workspace
        app(["segment", *map(str, arguments), "--jobs=1"], standalone_mode=False)
        return output.read_text()

    monkeypatch.setattr(batch_segmentation, "load_clips", interrupt_second_load)
    assert run_segment().count(PENDING_REASON) == 3
    assert [row["video"][-5:] for row in fgar.summarise(output) if row["count"]] == ["0.mp4"]
    cache.clear()
    table = run_segment()
    assert loaded_names == ["0.mp4", "1.mp4", "1.mp4", "2.mp4", "3.mp4"]
    assert table == run_segment(tmp_path / "new workspace")

    del loaded_names[3:]
    write_moving_texture_video(videos[0], (-20, 0), seconds=2)
    write_moving_texture_video(tmp_path / "videos/new.mp4", seconds=2)
    assert "new.mp4" in run_segment()
    assert loaded_names[3:] == ["0.mp4", "new.mp4"]


def test_fit_leases_its_records_until_it_returns(demo, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(eviction, "ACCESS_TIME_RESOLUTION_SECONDS", -1.0)
    eviction.set_size_limit(cache, 0)
    settings = replace(SMALL_SETTINGS, sequence_model="linear", descriptors=("mbh",))
    dataset = fgar.load_dataset(demo / "recordings").subset(range(8))
    fgar.Recognizer(
        settings, workspace=tmp_path, jobs=1, progress=lambda *_: eviction.evict_files(cache)
    ).fit(dataset)
    # If Numba compiled a kernel, the calling frames and their lease are in a reference cycle.
    gc.collect()
    assert not list(cache.directory.glob("*.lease"))
