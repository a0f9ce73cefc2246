"""Fixtures that return a function which writes label files and loads them."""

import json
import os

import pytest

from fgar.datasets.loading import load_dataset
from tests.datasets.helpers import TWO_VIDEOS


def create_table_loader(directory):
    def load_lines(*lines, name="table.csv", encoding="utf-8", **options):
        (directory / name).write_text("\n".join(lines), encoding)
        return load_dataset(directory / name, **options)

    return load_lines


@pytest.fixture(scope="module")
def load_table(directory):
    """Load lines as a table in the test module's fixture `directory`."""
    return create_table_loader(directory)


@pytest.fixture
def load_temporary_table(tmp_path):
    """Load lines as a table in `tmp_path`."""
    return create_table_loader(tmp_path)


@pytest.fixture
def load_label_rows(tmp_path, make_video):
    """Load rows of video, label, start and end, beside a.mp4, which has 40 frames in 4 s."""
    make_video(tmp_path / "a.mp4")

    def load_rows(*rows, **options):
        (tmp_path / "labels.csv").write_text("\n".join(["video,label,start,end", *rows]))
        return load_dataset(tmp_path, **options)

    return load_rows


@pytest.fixture
def load_videos(tmp_path, make_video):
    """Write a short video at each relative path, and load `tmp_path`."""

    def load_directory(*names, **options):
        for name in names:
            make_video(tmp_path / name, seconds=0.3)
        return load_dataset(tmp_path, **options)

    return load_directory


@pytest.fixture
def load_files(tmp_path, make_video):
    """Write text or JSON `files` beside `videos` of 40 frames in 4 s, and load `path`."""

    def load_path(files, videos=("a.mp4",), path="", **options):
        for name in videos:
            make_video(tmp_path / name)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            (tmp_path / name).write_text(text)
        return load_dataset(tmp_path / path, **options)

    return load_path


@pytest.fixture(scope="session")
def long_video(tmp_path_factory, make_video):
    return make_video(tmp_path_factory.mktemp("long") / "v.mp4", seconds=100, rate=1)


@pytest.fixture
def load_beside_long_videos(long_video, tmp_path):
    """Write text `files` beside the space-separated `videos`, of 100 frames in 100 s each."""

    def load_directory(files, videos=TWO_VIDEOS, **options):
        for name in [*videos.split(), *files]:
            (tmp_path / name).parent.mkdir(exist_ok=True)
        for name in videos.split():
            os.link(long_video, tmp_path / name)
        for name, text in files.items():
            (tmp_path / name).write_text(text, "utf-8")
        return load_dataset(tmp_path, **options)

    return load_directory
