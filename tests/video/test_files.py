import os
import shutil

import pytest

from fgar.core.errors import VideoError
from fgar.video.files import compute_content_digest, find_videos, list_numbered_frames


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(name)


def test_find_videos_skips_hidden_and_other_files(tmp_path):
    videos = ["[a] b/Ü.MP4", "cut/1.avi"]
    other_files = [
        ".DS_Store",
        "cut/._1.avi",
        "cut/Thumbs.db",
        ".trash/2.mp4",
        "fig1.png",
        "fig2.png",
    ]
    create_files(
        tmp_path, *videos, *other_files, "cut/1.jpg", "cut/2.jpg", "peel/x/9.JPG", "peel/x/10.JPG"
    )
    assert find_videos(tmp_path) == [tmp_path / name for name in [*videos, "peel/x"]]
    assert find_videos(tmp_path / "peel/x") == [tmp_path / "peel/x"]


def test_find_videos_follows_symlinks_without_cycles(tmp_path):
    create_files(tmp_path, "disk/1.mp4", "data/notes.txt")
    (tmp_path / "data/cut").symlink_to(tmp_path / "disk")
    (tmp_path / "data/again").symlink_to(tmp_path / "data")
    assert find_videos(tmp_path / "data") == [tmp_path / "data/cut/1.mp4"]


def test_frames_are_ordered_by_their_last_number(tmp_path):
    create_files(tmp_path, "cam2_10.png", "cam2_9.png", "cam2_100.png", "._cam2_9.png", "cover.png")
    assert list(list_numbered_frames(tmp_path)) == [9, 10, 100]
    create_files(tmp_path, "depth_9.png")
    with pytest.raises(VideoError, match=r"same number, .*_9.png and .*_9.png"):
        list_numbered_frames(tmp_path)


@pytest.mark.parametrize(("name", "edited_file"), [("a.mp4", "a.mp4"), ("frames", "frames/2.jpg")])
def test_content_digest_depends_on_content_and_not_path(tmp_path, name, edited_file):
    create_files(tmp_path / "one", "a.mp4", "frames/1.jpg", "frames/2.jpg")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    original, copy = tmp_path / "one" / name, tmp_path / "two" / name
    assert compute_content_digest(original) == compute_content_digest(copy)
    (tmp_path / "two" / edited_file).write_text("edited")
    assert compute_content_digest(original) != compute_content_digest(copy)


def test_named_pipe_is_rejected_without_blocking(tmp_path):
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs named pipes")
    os.mkfifo(tmp_path / "a.mp4")
    with pytest.raises(VideoError, match="a device or a pipe"):
        compute_content_digest(tmp_path / "a.mp4")
