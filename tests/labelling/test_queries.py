"""`suggest` and `search`, on the demo."""

from itertools import combinations

import numpy as np
import pytest

import fgar
from fgar.core.errors import DataError
from fgar.core.segment import Segment
from fgar.datasets.export import write_table
from tests.support import run_command, run_json_command

WINDOW_KEYS = "video", "observation", "subject", "start", "end"


@pytest.fixture(scope="module")
def label_by_video(kitchen):
    return {str(clip.video): clip for clip in kitchen.segments}


def test_suggest_covers_the_classes_and_then_predicts_them(
    demo, shared_workspace, label_by_video, tmp_path
):
    first_rows = fgar.suggest(demo / "kitchen", workspace=shared_workspace)
    assert {row["guess"] for row in first_rows} == {None}
    labels = [label_by_video[row["video"]] for row in first_rows]
    assert len({clip.label for clip in labels}) >= 5
    write_table(labels, tmp_path / "labels.csv")
    arguments = "suggest", demo / "kitchen", "--labels", tmp_path / "labels.csv", "--count=100"
    remaining_rows = run_json_command(*arguments, cwd=shared_workspace)
    assert list(remaining_rows[0]) == [*WINDOW_KEYS, "guess", "confidence"]
    assert sorted(row["video"] for row in first_rows + remaining_rows) == sorted(label_by_video)
    assert (
        np.mean([row["guess"] == label_by_video[row["video"]].label for row in remaining_rows])
        > 0.6
    )


def test_suggest_returns_disjoint_windows_from_every_recording(demo, shared_workspace):
    rows = fgar.suggest(demo / "recordings", count=20, workspace=shared_workspace)
    assert len({row["video"] for row in rows}) == 4
    for a, b in combinations(rows, 2):
        assert a["video"] != b["video"] or min(a["end"], b["end"]) <= max(a["start"], b["start"])


def test_search_finds_the_same_action_in_recordings(demo, shared_workspace):
    segments = fgar.load_dataset(demo / "recordings").segments
    example = next(clip for clip in segments if clip.label == "chop")
    span = f"--start={example.start}", f"--end={example.end}"
    videos = sorted({clip.video for clip in segments})
    hits = run_json_command(
        "search", example.video, *span, "--in", *videos, "--count=3", cwd=shared_workspace
    )
    assert list(hits[0]) == [*WINDOW_KEYS, "similarity"]
    for hit in hits:
        middle = (hit["start"] + hit["end"]) / 2
        (bout,) = (
            s for s in segments if str(s.video) == hit["video"] and s.start <= middle < s.end
        )
        assert bout.label == "chop"
        assert bout != example


def test_suggest_reports_an_unreadable_video_and_uses_the_others(
    held_out_segments, shared_workspace, tmp_path
):
    (tmp_path / "broken.mp4").write_bytes(b"nothing")
    result = run_command(
        "suggest", tmp_path, *(clip.video for clip in held_out_segments), cwd=shared_workspace
    )
    assert (result.returncode, "broken.mp4" in result.stderr) == (1, True)
    assert "synthetic_" in result.stdout


@pytest.mark.parametrize("span", [(5, 6), (1, 1), (-1, 1)])
def test_search_rejects_an_example_outside_its_video(held_out_segments, shared_workspace, span):
    with pytest.raises(DataError, match=rf"{held_out_segments[0].video.name}.* is empty"):
        fgar.search(
            Segment(held_out_segments[0].video, "", None, *span),
            held_out_segments,
            workspace=shared_workspace,
        )
