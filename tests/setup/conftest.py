import pytest

from fgar.setup.session import SetupSession
from fgar.storage.workspace import Workspace
from tests.support import write_moving_texture_video


@pytest.fixture
def directory(tmp_path):
    """Videos a and b are 160×120, and c is twice that."""
    for video_index, (name, scale) in enumerate({"a": 1, "b": 1, "c": 2}.items()):
        size = 160 * scale, 120 * scale
        write_moving_texture_video(
            tmp_path / f"videos/{name}.mp4", (video_index, 0), seconds=10, rate=1, size=size
        )
    return tmp_path / "videos"


@pytest.fixture
def open_setup(directory, tmp_path):
    def open_session(table=None):
        if table:
            (directory / "observations.csv").write_text(table)
        return SetupSession(directory, Workspace(tmp_path))

    return open_session
