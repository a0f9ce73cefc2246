import pickle

import pytest

from fgar.datasets.errors import ChoiceNeededError
from tests.datasets.helpers import (
    assert_diagnostics,
    list_labels,
)


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("{group}_{label}_{n}.avi", "ann_knot_tying_3.AVI", ("knot_tying", "ann", None)),
        ("testvideo_{label}_{n}", "testvideo/testvideo_up_1.mp4", ("up", None, None)),
        ("{label}/{group}/*", "cut/ann/x.mp4", ("cut", "ann", None)),
        ("{label} [{group}]", "007 [a.b].mp4", ("007", "a.b", None)),
        ("{label}\\{label}-{n}", "a-b/a-b-1-2.mp4", ("a-b", None, None)),
    ],
)
def test_pattern_reads_labels_from_file_names(load_videos, pattern, name, expected, tmp_path):
    dataset = load_videos(name, "intro.mp4", pattern=pattern)
    assert list_labels(dataset) == [expected]
    assert_diagnostics(
        dataset, warnings=[("pattern_mismatch", tmp_path.name, "1 video", "'intro.mp4'")]
    )


def test_pattern_keeps_the_split_of_directories(load_videos):
    dataset = load_videos("test/cut_1.mp4", "train/cut_2.mp4", pattern="{label}_{n}")
    assert list_labels(dataset) == [("cut", None, "test"), ("cut", None, "train")]


@pytest.mark.parametrize("pattern", [None, "{group}_{n}", "{label}-{n}"])
def test_flat_directory_requires_a_matching_pattern(load_videos, pattern):
    with pytest.raises(ChoiceNeededError, match="--pattern") as raised:
        load_videos("cut_1.mp4", pattern=pattern)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.option, error.choices) == ("pattern", [])
