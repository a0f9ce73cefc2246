import pytest

from tests.datasets.helpers import (
    assert_diagnostics,
    list_spans,
)


@pytest.mark.parametrize("path", ["", "groundTruth"])
def test_lines_are_scaled_to_the_frame_count(load_files, path):
    files = {
        "groundTruth/a.txt": "dig\n" * 10 + "take out\n" * 30,
        "groundTruth/b.txt": "dig\n" * 5 + "rear\n" * 15,
        "groundTruth/c.txt": "dig\n" * 29,
        "mapping.txt": "0 dig\n1 rear",
    }
    dataset = load_files(files, [f"videos/{name}.mp4" for name in "abc"], path)
    assert [row[1:] for row in list_spans(dataset)] == [
        ("dig", 0, 1),
        ("take out", 1, 4),
        ("dig", 0, 1),
        ("rear", 1, 4),
    ]
    location = "c.txt" if path else "groundTruth/c.txt"
    assert_diagnostics(dataset, [("invalid_row", location, "29 lines", "40 frames")])
