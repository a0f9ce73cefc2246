import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fgar import Dataset, Observation, Segment, Settings
from fgar.core.errors import DataError
from fgar.evaluation.plan import plan_evaluation
from fgar.model_selection.splitter import MIN_GAP_SECONDS, Splitter


def plan_folds(segments):
    return plan_evaluation(Dataset(Path(), "", tuple(segments)))


def create_clips(groups, labels="ab"):
    return [Segment(Path(f"{g}{label}.mp4"), label, g) for g in groups for label in labels]


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from("abc")), min_size=2, max_size=80))
def test_every_clip_is_tested_once_and_no_group_is_on_both_sides(rows):
    segments = [Segment(Path(f"{i}.mp4"), label, f"g{g}") for i, (g, label) in enumerate(rows)]
    folds = plan_folds(segments).folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(rows)))
    for fold in folds if len({g for g, _ in rows}) > 1 else ():
        assert not {rows[i][0] for i in fold.train} & {rows[i][0] for i in fold.test}


@pytest.mark.parametrize(("group_count", "fold_count"), [(2, 2), (10, 10), (11, 5), (40, 5)])
def test_leave_one_group_out_is_used_up_to_ten_groups(group_count, fold_count):
    assert len(plan_folds(create_clips(map(str, range(group_count)))).folds) == fold_count


def test_ungrouped_videos_are_stratified_with_a_warning():
    segments = [Segment(Path(f"{i}.mp4"), "ab"[i % 2]) for i in range(20)]
    plan = plan_folds(segments)
    assert [sorted(segments[i].label for i in fold.test) for fold in plan.folds] == [
        list("aabb")
    ] * 5
    assert plan.warnings[0].code == "folds_by_video"


def test_predefined_split_is_used():
    splits = ["train", "test", "train", "test"]
    segments = [Segment(Path(f"{i}.mp4"), "a", "g", split=split) for i, split in enumerate(splits)]
    plan = plan_folds(segments)
    assert [(fold.train.tolist(), fold.test.tolist()) for fold in plan.folds] == [([0, 2], [1, 3])]
    assert plan.warnings[0].code == "groups_on_both_sides"
    assert "both sides: g" in plan.warnings[0].message
    with pytest.raises(DataError, match="no 'test' clips"):
        plan_folds(segments[::2])


def test_identical_files_are_never_on_both_sides(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(name)
    shutil.copy(tmp_path / "a", tmp_path / "copy")
    segments = [Segment(tmp_path / name, "x", name) for name in ("a", "b", "c", "copy")]
    train_indices = {fold.name: fold.train.tolist() for fold in plan_folds(segments).folds}
    assert train_indices == {"a": [1, 2], "b": [0, 2, 3], "c": [0, 1, 3], "copy": [1, 2]}


def test_single_recording_is_split_into_blocks_with_gaps():
    segments = [Segment(Path("a.mp4"), "ab"[i % 2], None, i / 2, (i + 1) / 2) for i in range(50)]
    plan = plan_folds(segments)
    assert plan.method == "5 blocks of time"
    for fold in plan.folds:
        first, last = segments[fold.test[0]].start, segments[fold.test[-1]].end
        assert last - first == 5
        assert all(
            segments[i].end + MIN_GAP_SECONDS <= first
            or segments[i].start >= last + MIN_GAP_SECONDS
            for i in fold.train
        )


def test_gap_covers_the_window_of_the_video_network():
    recording = Observation(Path("a.mp4"), is_recording=True)
    bouts = [Segment(recording, "ab"[i % 2], None, 12 * i, 12 * i + 9) for i in range(10)]
    for preset, train_indices in {"default": range(2, 10), "thorough": range(3, 10)}.items():
        plan = plan_evaluation(Dataset(Path(), "", tuple(bouts)), Settings.of(preset))
        assert plan.folds[0].train.tolist() == list(train_indices)


def test_inner_folds_keep_the_same_gap_as_outer_folds():
    recording, settings = Observation(Path("a.mp4"), is_recording=True), Settings.of("thorough")
    bouts = [Segment(recording, "ab"[i % 2], None, 12 * i, 12 * i + 9) for i in range(10)]
    video = SimpleNamespace(observation=recording, cache=None)
    clips = [SimpleNamespace(segment=bout, cached=video, original_content="00") for bout in bouts]
    inner = Splitter.from_clips(clips, settings).split()
    outer = plan_evaluation(Dataset(Path(), "", tuple(bouts)), settings).folds
    assert [fold.train.tolist() for fold in inner] == [fold.train.tolist() for fold in outer]


def test_rare_class_is_reported():
    (warning,) = plan_folds(create_clips("123") + create_clips("1", "z")).warnings
    assert warning.code == "rare_classes"
    assert warning.message.startswith("'z' ")


def test_groups_that_share_a_video_are_tested_together():
    pair = [Segment(Path("both.mp4"), "a", name, 5 * n, 5 * n + 1) for n, name in enumerate("xy")]
    plan = plan_folds(pair + create_clips("xyz"))
    assert [(fold.name, len(fold.test)) for fold in plan.folds] == [("x + y", 6), ("z", 2)]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9), st.booleans()), max_size=30))
def test_training_clips_keep_the_minimum_gap_from_every_test_clip(rows):
    rows = [(50, 1, True), (60, 1, False), *rows]
    segments = [
        Segment(Path("a.mp4"), "a", None, start, start + length, "test" if is_test else "train")
        for start, length, is_test in rows
    ]
    test_spans = [(start, start + length) for start, length, is_test in rows if is_test]
    expected_indices = [
        index
        for index, (start, length, _) in enumerate(rows)
        if all(
            start >= test_end + MIN_GAP_SECONDS or start + length + MIN_GAP_SECONDS <= test_start
            for test_start, test_end in test_spans
        )
    ]
    assert plan_folds(segments).folds[0].train.tolist() == expected_indices


def create_bouts(observation, group=None):
    return [Segment(observation, "ab"[n % 2], group, 3 * n, 3 * n + 1) for n in range(10)]


def create_arenas(video):
    return [Observation(video, f"{video} {x}", crop=(x, 0, 99, 99)) for x in (0, 100)]


def test_arenas_of_one_video_stay_on_one_side():
    observations = [*create_arenas("day1.mp4"), *create_arenas("day2.mp4")]
    segments = [
        bout for observation in observations for bout in create_bouts(observation, observation.name)
    ]
    test_videos = [
        {segments[n].video.name for n in fold.test} for fold in plan_folds(segments).folds
    ]
    assert test_videos == [{"day1.mp4"}, {"day2.mp4"}]


def test_observations_that_share_any_file_stay_on_one_side():
    files = ["a.mp4", "b.mp4"], ["b.mp4", "c.mp4"], ["d.mp4"]
    segments = [bout for videos in files for bout in create_bouts(Observation(videos))]
    assert sorted(len(fold.test) for fold in plan_folds(segments).folds) == [10, 20]


def test_arenas_of_a_single_video_are_tested_in_turn():
    arenas = create_arenas("a.mp4")
    plan = plan_folds([bout for arena in arenas for bout in create_bouts(arena, arena.name)])
    assert [(len(fold.train), len(fold.test)) for fold in plan.folds] == [(10, 10)] * 2
    assert "other subjects in the videos" in plan.holds_for


def test_subjects_that_share_an_arena_are_not_separate_groups():
    plan = plan_folds(
        [bout for subject in "AB" for bout in create_bouts(Observation("a.mp4", subject), subject)]
    )
    assert plan.method == "5 blocks of time"
    assert "only for other time intervals" in plan.holds_for
