"""Without groups, folds separate scenes, and `holds_for` states the scope of the score."""

import pytest

import fgar
from fgar import Observation, Recognizer
from fgar.encoding.scenes import find_scenes
from fgar.evaluation.plan import plan_evaluation
from fgar.model_selection.splitter import Splitter, SplitUnit
from fgar.video.files import find_videos
from fgar.video.previews import iter_preview_frames
from fgar.video.writing import write_video
from tests.support import SMALL_SETTINGS, run_json_command
from tests.synthetic_scenes import WALLS, write_class_directories, write_moving_object_video


@pytest.fixture(scope="module")
def three_scenes(tmp_path_factory):
    return write_class_directories(
        tmp_path_factory.mktemp("three"), dict.fromkeys(("right", "down"), range(3)), 3
    )


def test_each_scene_is_held_out_in_turn(three_scenes, tmp_path):
    results = fgar.evaluate(three_scenes, SMALL_SETTINGS, workspace=tmp_path).results
    walls = {(outcome.segment.video.stem[-1], outcome.fold) for outcome in results.test_outcomes}
    assert (results.folds, len(walls)) == ("leave one scene out", 3)
    assert [row["clips"] for row in results.per_group()] == [6, 6, 6]
    assert "holds for new scenes" in results.holds_for


def test_folds_by_video_state_that_the_score_holds_only_for_similar_scenes(three_scenes):
    overview = run_json_command("inspect", three_scenes, "--group-by=video")
    assert overview["folds"] == "5 folds of whole videos"
    assert len(set(overview["scenes"].values())) == 3
    assert "only in scenes like those" in overview["holds_for"]
    dataset = fgar.load_dataset(three_scenes, group_by="video")
    for fold, expected_fold in zip(
        plan_evaluation(dataset).folds,
        Splitter(dataset.segments).split(units=[SplitUnit.VIDEO]),
        strict=True,
    ):
        assert fold.test.tolist() == expected_fold.test.tolist()


@pytest.mark.parametrize(
    ("walls", "scope", "is_confounded"),
    [((0, 0), "only in the single scene", False), ((0, 1), "only in scenes like", True)],
)
def test_inseparable_scenes_fall_back_to_folds_by_video(tmp_path, walls, scope, is_confounded):
    directory = write_class_directories(tmp_path, {"right": walls[:1], "down": walls[1:]}, 3)
    plan = plan_evaluation(fgar.load_dataset(directory))
    assert plan.method == "leave one video out"
    assert scope in plan.holds_for
    assert any(warning.code == "scenes_confounded" for warning in plan.warnings) == is_confounded


def test_declared_groups_take_precedence_over_scenes(three_scenes):
    plan = plan_evaluation(fgar.load_dataset(three_scenes, pattern="{label}/{group}_*"))
    assert [fold.name for fold in plan.folds] == ["p0", "p1", "p2"]
    assert "new groups (such as people), but only in scenes like" in plan.holds_for


def test_dark_scenes_with_a_fade_in_are_distinguished(tmp_path):
    videos = [
        write_moving_object_video(tmp_path / f"{wall}{take}.mp4", WALLS[wall])
        for wall in (0, 2)
        for take in "ab"
    ]
    for video in videos:
        frames = [
            (time, image // 6) for time, image in iter_preview_frames(Observation(video), 0, 1, 120)
        ]
        write_video(video, [(0, 0 * frames[0][1]), *frames[1:]], 25)
    (tmp_path / "broken.mp4").write_text("text")
    scene_indices, _ = find_scenes(map(Observation, [*videos, tmp_path / "broken.mp4"]), None)
    assert list(scene_indices.values()) in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_videos_beyond_the_clustering_limit_join_the_nearest_scene(three_scenes, monkeypatch):
    monkeypatch.setattr("fgar.encoding.scenes.MAX_CLUSTERED_VIDEOS", 13)
    scene_indices, _ = find_scenes(map(Observation, find_videos(three_scenes)), None)
    assert (
        len({(observation.video.stem[-1], index) for observation, index in scene_indices.items()})
        == 3
    )


def test_new_scene_alone_is_not_flagged_as_novel(three_scenes, tmp_path):
    one_scene = write_class_directories(tmp_path / "one", {"right": [0], "down": [0]}, 7)
    clips = [write_moving_object_video(tmp_path / f"{wall}.mp4", WALLS[wall]) for wall in (0, 5)]
    in_training_scene, in_new_scene = (
        Recognizer(SMALL_SETTINGS, workspace=tmp_path).fit(one_scene).predict(clips)
    )
    assert (in_training_scene.new_scene, in_training_scene.calibrated) == (False, True)
    assert in_training_scene.unfamiliar is not None
    assert (in_new_scene.label, in_new_scene.unfamiliar) == ("right", None)
    assert in_new_scene.warning_text == "new scene, uncalibrated"

    novel_video = write_moving_object_video(tmp_path / "odd.mp4", WALLS[5], direction=-2.4)
    in_new_scene, novel = (
        Recognizer(SMALL_SETTINGS, workspace=tmp_path)
        .fit(three_scenes)
        .predict([clips[1], novel_video])
    )
    assert (in_new_scene.warning_text, novel.warning_text) == ("new scene", "unfamiliar, new scene")
