"""Reasons and diagnostics are identified by their codes, whatever their wording."""

import re
from pathlib import Path

import pytest

import fgar
from fgar import Observation, Segment
from fgar.core.segment import PredictionMetadata
from fgar.core.timeline import CODES_OF_RELEASE_0_3, Gap, Timeline, Timelines, UnobservedReason
from fgar.measures.annotations import collect_diagnostics
from fgar.storage.upgrades import to_4


@pytest.fixture
def timeline(tmp_path, make_video):
    observation = Observation(make_video(tmp_path / "a.mp4", seconds=20))
    bout = Segment(observation, "rear", None, 1, 3, prediction=PredictionMetadata(0.9, False))
    return Timeline(observation, 20, (bout,), (Gap(10, 20, UnobservedReason.BLANK_FRAMES),))


def get_unobserved_seconds(labels):
    (row,) = fgar.summarise(labels)
    return row["unseen"]


@pytest.mark.parametrize("name", ["bouts.csv", "bouts.eaf"])
def test_file_keeps_unobserved_time_when_its_reason_is_reworded(tmp_path, timeline, name):
    fgar.write_timelines([timeline], path := tmp_path / name)
    text = path.read_text()
    assert UnobservedReason.BLANK_FRAMES in text
    path.write_text(text.replace(UnobservedReason.BLANK_FRAMES, "other words"))
    assert get_unobserved_seconds(path) == 10


def test_frame_and_json_keep_unobserved_time_when_its_reason_is_reworded(timeline):
    assert (
        get_unobserved_seconds(
            timeline.to_frame().replace({str(UnobservedReason.BLANK_FRAMES): "other words"})
        )
        == 10
    )
    tree = timeline.to_json()
    tree["unlabelled"][0]["reason"] = "other words"
    assert get_unobserved_seconds(Timeline.from_json(tree)) == 10


def test_table_without_codes_keeps_unobserved_time(timeline):
    assert get_unobserved_seconds(timeline.to_frame().drop(columns="reason_code")) == 10


def test_upgrade_and_reader_give_released_sentences_the_same_codes():
    gaps = [{"reason": sentence} for sentence in (*CODES_OF_RELEASE_0_3, "free text")]
    predicted = {"observation": {}, "segments": [], "unlabelled": gaps}
    to_4.upgrade_results({"problems": [], "outcomes": [], "timelines": [{"predicted": predicted}]})
    codes = [gap["reason_code"] for gap in gaps]
    assert codes == [*CODES_OF_RELEASE_0_3.values(), None]
    assert {reason.code for reason in UnobservedReason} <= set(codes)


def test_frame_of_timelines_has_the_documented_columns(timeline):
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
    (line,) = re.findall(r"what `segment` gives, or one timeline \|.*\|(.*)\|", manual)
    expected = [*re.findall(r"`(\w+)`", line), "observation", "subject"]
    for timelines in [], [timeline]:
        assert list(Timelines(timelines).to_frame().columns[: len(expected)]) == expected


def test_frame_of_a_timeline_without_bouts_is_read_back(timeline):
    empty = Timeline(timeline.observation, 20, classes={"rear": {}})
    assert [(row["count"], row["unseen"]) for row in fgar.summarise(empty.to_frame())] == [(0, 0)]


def test_video_errors_name_their_video(tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    (table := tmp_path / "labels.csv").write_text("video,label\nabsent.mp4,a\nbroken.mp4,b")
    dataset = fgar.load_dataset(table)
    assert [(item.code, item.location, item.values["video"]) for item in dataset.problems] == [
        ("missing_video", "labels.csv", str(tmp_path / "absent.mp4")),
        ("unreadable_video", "labels.csv, row 3", str(tmp_path / "broken.mp4")),
    ]
    assert "no share" in collect_diagnostics([dataset])[0].description
