import numpy as np
import pytest

from fgar.datasets.loading import load_dataset
from fgar.evaluation.plan import plan_evaluation
from tests.datasets.helpers import (
    list_spans,
)


@pytest.fixture(scope="module")
def jigsaws(tmp_path_factory, make_video):
    root = tmp_path_factory.mktemp("jigsaws")
    for task, subdirectory in (("Suturing", "Suturing/Suturing"), ("Knot_Tying", "Knot_Tying")):
        for trial in (f"{task}_B001", f"{task}_B002", f"{task}_C001"):
            for camera in (1, 2):
                video = root / subdirectory / "video" / f"{trial}_capture{camera}.avi"
                make_video(video, seconds=1, rate=30, codec="mpeg4")
            texts = {"transcriptions": b"1 12 G1 \r\n13 30 G11 \r\n", "kinematics/All": b"0.1 0.2"}
            for name, text in texts.items():
                (root / subdirectory / name).mkdir(parents=True, exist_ok=True)
                (root / subdirectory / name / f"{trial}.txt").write_bytes(text)
    return root


def test_default_is_tasks_by_surgeon_from_one_camera(jigsaws):
    dataset = load_dataset(jigsaws)
    assert list_spans(dataset)[0] == ("Knot_Tying_B001_capture1.avi", "Knot_Tying", None, None)
    assert (len(dataset.segments), dataset.groups, dataset.problems) == (6, ["B", "C"], ())


@pytest.mark.parametrize(("group_by", "groups"), [("surgeon", "BC"), ("supertrial", "12")])
def test_cameras_of_a_trial_stay_on_one_side_of_a_fold(jigsaws, group_by, groups):
    dataset = load_dataset(jigsaws, camera="both", group_by=group_by)
    trials = np.array([segment.video.stem[:-1] for segment in dataset.segments])
    assert (len(trials), dataset.groups) == (12, list(groups))
    for fold in plan_evaluation(dataset).folds:
        assert not set(trials[fold.train]) & set(trials[fold.test])


def test_gesture_frames_are_one_based_and_inclusive(jigsaws):
    dataset = load_dataset(jigsaws, target="gesture", camera="2")
    name = "Knot_Tying_B001_capture2.avi"
    assert list_spans(dataset)[:2] == [(name, "G1", 0, 0.4), (name, "G11", 0.4, 1)]
    assert (len(dataset.segments), dataset.problems) == (12, ())


def test_single_task_defaults_to_gestures(jigsaws):
    dataset = load_dataset(jigsaws / "Suturing")
    assert (len(dataset.segments), dataset.classes) == (6, ["G1", "G11"])
