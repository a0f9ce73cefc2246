import pytest

from tests.datasets.helpers import (
    assert_diagnostics,
    list_labels,
)


def test_each_subdirectory_is_a_class(load_videos, tmp_path):
    (tmp_path / "predictions.csv").write_text("video,label,confidence\nwalk/a.mp4,train,0.9")
    dataset = load_videos("train/1.mp4", "walk/a.MP4", "walk/day 2/[b].mov", "stray.mp4")
    assert list_labels(dataset) == [
        ("train", None, None),
        ("walk", None, None),
        ("walk", None, None),
    ]
    assert_diagnostics(dataset, [("invalid_row", "stray.mp4", "no label")])


@pytest.mark.parametrize(
    "splits",
    [
        {"Train": "train", "test": "test"},
        {"train": "train", "val": "test"},
        {"test": "test", "train": "train", "val": "train"},
        {"train": None},
    ],
)
def test_train_and_test_directories_give_the_split(load_videos, splits):
    dataset = load_videos(*(f"{directory}/cut/1.mp4" for directory in splits))
    assert list_labels(dataset) == [("cut", None, split) for split in splits.values()]
