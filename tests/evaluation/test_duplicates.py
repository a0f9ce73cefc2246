"""Copies of a video are detected by their frames, and never leak into training."""

from dataclasses import replace

import pytest

import fgar
from fgar.core.errors import DataError
from fgar.video.decoding import decode_video
from fgar.video.duplicates import find_contained_videos, find_original_indices
from fgar.video.files import find_videos
from fgar.video.fingerprint import compute_video_fingerprint
from tests.evaluation.reencoding import reencode_video
from tests.support import SMALL_SETTINGS


def test_reencoded_and_trimmed_copies_are_detected_but_other_takes_are_not(shared, tmp_path):
    videos = find_videos(shared / "data/grid-lips/videos")[:60]
    derived_videos = [
        reencode_video(videos[7], tmp_path / "a.mkv"),
        reencode_video(videos[9], tmp_path / "b.mp4", slice(16, 55)),
    ]
    *originals, copy, excerpt = (
        compute_video_fingerprint(decode_video(video)) for video in videos + derived_videos
    )
    assert find_original_indices([*originals, copy, excerpt]) == [*range(60), 7, 61]
    assert list(find_contained_videos([excerpt], originals)) == [(0, 9)]


def test_copy_in_another_group_is_excluded_from_training(
    small_label_table, shared_workspace, tmp_path
):
    dataset = fgar.load_dataset(small_label_table)
    first, last = dataset.segments[0], dataset.segments[-1]
    copy = replace(
        first, video=reencode_video(first.video, tmp_path / "copy.mkv"), group=last.group
    )
    run = fgar.evaluate(
        replace(dataset, segments=(*dataset.segments, copy)),
        SMALL_SETTINGS,
        workspace=shared_workspace,
    )
    for group, other in (first.group, copy), (last.group, first):
        model = fgar.Recognizer.load(run.model_path(run.results.fold_names.index(group))).model_
        assert other.video.name not in {example.name for example in model.examples}
    assert any(diagnostic.code == "duplicate_videos" for diagnostic in run.results.problems)


def test_background_with_the_source_recording_of_test_clips_is_rejected(
    demo, shared_workspace, tmp_path
):
    (recording, *others) = fgar.load_dataset(demo / "recordings").videos
    for index, start in enumerate(range(3, 400, 100)):
        reencode_video(
            recording, tmp_path / "ab"[index % 2] / f"{index}.mp4", slice(start, start + 50)
        )
    clips = fgar.load_dataset(tmp_path, group_by="video")
    labels = fgar.load_dataset(demo / "recordings")

    def evaluate_with_background(videos):
        source = replace(
            labels,
            segments=tuple(segment for segment in labels.segments if segment.video in videos),
        )
        fgar.Recognizer(SMALL_SETTINGS, workspace=shared_workspace).fit(source).save(
            model := tmp_path / "source.fgar"
        )
        return fgar.evaluate(clips, background=model, workspace=shared_workspace)

    with pytest.raises(DataError, match="has seen 4 of the test videos"):
        evaluate_with_background([recording])
    assert len(evaluate_with_background(others[:1]).results.test_outcomes) == 4
