"""The examples of docs/python.md, run in order as one program."""

import re
import shutil
from pathlib import Path

import fgar

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text()


def test_examples_run_in_order(
    kitchen, held_out_segments, demo, shared_workspace, recognizer, tmp_path, monkeypatch, capsys
):
    training_set = kitchen.subset(classes=["chop", "stir"], groups=kitchen.groups[:3])
    for directory, segments in ("clips", training_set.segments), ("new-clips", held_out_segments):
        (tmp_path / directory).mkdir()
        frame = fgar.load_dataset(segments).to_frame()
        frame["video"] = [
            Path(shutil.copy(video, tmp_path / directory)).name for video in frame.video
        ]
        frame[["video", "label", "group"]].to_csv(tmp_path / directory / "labels.csv", index=False)
    shutil.copy(demo / "recordings/synthetic_recording_11.mp4", tmp_path / "recording.mp4")
    # The shared cache already has these videos' records.
    (tmp_path / ".fgar").symlink_to(shared_workspace / ".fgar")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE):
        exec(compile(example, "docs/python.md", "exec"), namespace)
    assert float(capsys.readouterr().out.split()[0]) > 0.7
    assert len(namespace["predictions"]) == len(held_out_segments)
    assert namespace["search"].best_score_ > 0.7


def test_page_mentions_every_public_name():
    assert [name for name in fgar.__all__ if not re.search(rf"[`.]{name}\b", PAGE)] == []
