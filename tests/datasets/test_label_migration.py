import pytest

from fgar import Observation
from fgar.core.segment import Segment
from fgar.datasets.store.migration import LabelMigration

LEFT_CROP = 0, 0, 16, 16


@pytest.mark.parametrize(
    ("files", "rows", "expected"),
    [
        ("a", [("x", "a", {"end": 10}), ("y", "a", {"start": 10})], [("x", 2), ("y", 15)]),
        ("a", [("x", "a", {"start": 10}), ("y", "a", {"crop": LEFT_CROP})], [("x", 2), ("x", 15)]),
        (
            "a",
            [("x", "a", {}), ("y", "a", {"crop": LEFT_CROP, "subject": "B"})],
            [("x", 2), ("y", 15)],
        ),
        ("a", [("y", "a", {})], [("y", 2), ("y", 15)]),
        ("a", [("y", "ba", {})], [("y", 6), ("y", 19)]),
        ("ba", [("x", "b", {}), ("y", "a", {})], [("x", 2), ("y", 11)]),
    ],
)
def test_migration_preserves_subject_file_and_time(tmp_path, make_video, files, rows, expected):
    make_video(tmp_path / "a.mp4", seconds=20)
    make_video(tmp_path / "b.mp4", seconds=4)

    def create_observation(name, letters, fields):
        return Observation([tmp_path / f"{letter}.mp4" for letter in letters], name, **fields)

    old, new = create_observation("x", files, {}), [create_observation(*row) for row in rows]
    bouts = Segment(old, "cut", "A", 2, 3), Segment(old, "cut", "B", 15, 16)
    successor = next((row for row in new if row.name == "x"), None)
    destinations = map(LabelMigration({old: successor}, new, {}).find_destination, bouts)
    assert [(str(bout.observation), bout.start) for bout in destinations] == expected
