import itertools
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings

import fgar
from fgar.datasets.export import write_table
from fgar.descriptors.appearance import graph
from fgar.descriptors.appearance.network import load_image_network
from tests.support import SMALL_SETTINGS, SPECIAL_CHARACTER_NAMES
from tests.video_variants import write_clip

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

TINY_LAYER_COUNT, FULL_LAYER_COUNT = 2, 12
SLOW_FIXTURES = {"demo", "page", "shared"}


def pytest_configure():
    """Set the environment that worker processes, servers and jobs inherit."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["PYTHONWARNINGS"] = "error::DeprecationWarning,error::FutureWarning"
    # xdist already occupies every core. Tests of parallelism pass `jobs` explicitly.
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    # Otherwise each subprocess would compile fgar's source again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    search_path = str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    set_layer_count(TINY_LAYER_COUNT)


def set_layer_count(layer_count):
    """Run only the image network's first layers, here and in processes that start later."""
    os.environ["FGAR_TEST_LAYER_COUNT"] = str(layer_count)
    graph.LAYER_COUNT = layer_count
    load_image_network.cache_clear()


@pytest.fixture(scope="module")
def full_image_network():
    """Run all layers. Use it only on the module's own videos: cache keys omit the layer count."""
    set_layer_count(FULL_LAYER_COUNT)
    yield
    set_layer_count(TINY_LAYER_COUNT)


def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party videos and label files, beside the checkout."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI needs the real data in {directory}")
        pytest.skip("no real data beside the checkout")
    return directory


@pytest.fixture(scope="session")
def session_directory(tmp_path_factory, worker_id):
    """A directory that all xdist workers share."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory if worker_id == "master" else base_directory.parent


@pytest.fixture(scope="session")
def exclusive_lock(session_directory):
    """Return a lock by name, under which one worker fills the cache while the others wait."""
    return lambda name: FileLock(session_directory / f"{name}.lock")


@pytest.fixture(scope="session")
def create_workspace(session_directory):
    """Make a directory an empty workspace that uses the cache of all workers."""
    (cache_directory := session_directory / "cache").mkdir(exist_ok=True)

    def link_cache(directory):
        (directory / ".fgar").mkdir(parents=True)
        (directory / ".fgar/cache").symlink_to(cache_directory)
        return directory

    return link_cache


@pytest.fixture(scope="session")
def shared_workspace(tmp_path_factory, create_workspace):
    """This worker's workspace for most tests."""
    return create_workspace(tmp_path_factory.mktemp("workspace"))


@pytest.fixture(scope="session")
def demo(shared_workspace, session_directory, exclusive_lock):
    with exclusive_lock("demo"):
        fgar.render_demo(session_directory / "demo", jobs=2)
    return shutil.copytree(session_directory / "demo", shared_workspace / "synthetic-demo")


@pytest.fixture(scope="session")
def kitchen(demo):
    return fgar.load_dataset(demo)


@pytest.fixture(scope="session")
def small_label_table(kitchen, shared_workspace):
    """A label table of 2 classes and 8 clips, by 4 performers."""
    segments = [
        segment
        for segment in kitchen.segments
        if segment.label in ("chop", "stir")
        and segment.video.stem[-1] == "a"
        and segment.group <= "performer 4"
    ]
    write_table(segments, shared_workspace / "tiny.csv")
    return shared_workspace / "tiny.csv"


@pytest.fixture(scope="session")
def recognizer(kitchen, shared_workspace, exclusive_lock):
    """A recognizer with the default settings, fitted on all performers except the sixth."""
    segments = tuple(segment for segment in kitchen.segments if segment.group != "performer 6")
    with exclusive_lock("recognizer"):
        return fgar.Recognizer(workspace=shared_workspace).fit(replace(kitchen, segments=segments))


@pytest.fixture(scope="session")
def model_file(recognizer, shared_workspace):
    recognizer.save(shared_workspace / "models" / "kitchen.fgar")
    return shared_workspace / "models" / "kitchen.fgar"


@pytest.fixture(scope="session")
def held_out_segments(kitchen):
    return [segment for segment in kitchen.segments if segment.group == "performer 6"]


@pytest.fixture(scope="session")
def special_character_run(kitchen, shared_workspace):
    """A run of the demo whose classes have names that would be markup, formulas or paths."""
    names = dict(zip(kitchen.classes, SPECIAL_CHARACTER_NAMES, strict=True))
    write_table(
        [replace(segment, label=names[segment.label]) for segment in kitchen.segments],
        shared_workspace / "awkward.csv",
    )
    return fgar.evaluate(
        fgar.load_dataset(shared_workspace / "awkward.csv"),
        SMALL_SETTINGS,
        workspace=shared_workspace,
    )


@pytest.fixture(scope="session")
def timeline_run(demo, shared_workspace):
    recordings = fgar.load_dataset(demo / "recordings")
    return fgar.evaluate(recordings, SMALL_SETTINGS, timeline=True, workspace=shared_workspace)


@pytest.fixture(scope="session")
def make_video():
    """Return a function that writes a 16×16 video with unique content."""
    seeds = itertools.count()

    def write_unique_video(path, seconds=4, rate=10, **settings):
        path.parent.mkdir(parents=True, exist_ok=True)
        frame = np.random.default_rng(next(seeds)).integers(0, 255, (16, 16, 3), np.uint8)
        return write_clip(path, [frame] * round(seconds * rate), rate, **settings)

    return write_unique_video
