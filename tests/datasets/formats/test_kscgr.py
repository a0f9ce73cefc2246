import cv2
import numpy as np
import pytest

from fgar.datasets.loading import load_dataset
from tests.datasets.helpers import (
    assert_diagnostics,
)


@pytest.mark.parametrize(
    ("train", "test", "test_labels"),
    [
        ("boild-egg-1", "test_data_10_01", "test_data_10_01/labels.txt"),
        ("Train/data1/boild-egg-1", "Test/data10/test_data_01", "labels/data10_01.txt"),
    ],
)
def test_runs_of_frame_codes_are_segments(tmp_path, train, test, test_labels):
    for shade, recording in enumerate((train, test)):
        frames = tmp_path / recording / "image_jpg"
        frames.mkdir(parents=True)
        for index in range(18):
            cv2.imwrite(str(frames / f"{index}.jpg"), np.full((8, 8), 90 * shade + index, "u1"))
    codes = [-1000] * 3 + [1] * 6 + [8] * 6
    text = "".join(f"{index}\t{code}\r\n" for index, code in enumerate(codes))
    (tmp_path / train / "labels.txt").write_text(text)
    dataset = load_dataset(tmp_path)
    assert [(s.label, s.group, s.start, s.end, s.split) for s in dataset.segments] == [
        ("breaking", "1", 0.1, 0.3, None),
        ("peeling", "1", 0.3, 0.5, None),
    ]
    assert_diagnostics(dataset, warnings=[("missing_test_labels", tmp_path.name)])

    (tmp_path / test_labels).parent.mkdir(exist_ok=True)
    (tmp_path / test_labels).write_text("0\t5\n1\t5\n2\t5\n3\t9\n")
    dataset = load_dataset(tmp_path)
    assert {(s.label, s.group, s.end, s.split) for s in dataset.segments} == {
        ("breaking", "1", 0.3, "train"),
        ("peeling", "1", 0.5, "train"),
        ("cutting", "10", 0.1, "test"),
    }
    assert_diagnostics(dataset, [("invalid_row", f"{test_labels}, row 4", "code is 9")])
