import pytest

from fgar.labelling.store import LabelStore
from fgar.storage.workspace import Workspace


@pytest.fixture
def store(tmp_path, make_video):
    make_video(tmp_path / "videos" / "a.mp4", seconds=20)
    return LabelStore.from_source(tmp_path / "videos", Workspace(tmp_path))
