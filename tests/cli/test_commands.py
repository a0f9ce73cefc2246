import subprocess
import sys

import numpy as np
import pytest

import fgar
from fgar.cache.resources import Resources
from fgar.cli.terminal import print_result
from fgar.datasets.observations import read_observations
from fgar.jobs.spec import ReportTable
from tests.support import SMALL_FLAGS, run_command, run_json_command, write_moving_texture_video


def test_help_imports_no_heavy_dependency():
    script = (
        "import sys, fgar.cli; assert not {'numpy', 'av', 'cv2', 'streamlit'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "evaluate" in run_command("--help").stdout


def test_retraining_opens_no_video_and_imports_no_slow_dependency(small_label_table, tmp_path):
    arguments = ["train", str(small_label_table), *SMALL_FLAGS, f"--workspace={tmp_path}"]
    run_json_command(*arguments)
    script = f"""
import sys, av, fgar.cli
del av.open
assert not fgar.cli.app({[*arguments, "--merge=chop=dice"]}, standalone_mode=False)
assert not {{"joblib", "numba", "scipy.linalg", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_wide_table_does_not_wrap_numbers(capsys):
    print_result(
        ReportTable(
            [{f"measure{index}": 1000.25 + index for index in range(20)}], percentage_columns=()
        )
    )
    assert capsys.readouterr().out.split()[-20:] == [f"{1000.25 + index}" for index in range(20)]


def test_probe_cache_is_invalidated_when_the_video_changes(tmp_path):
    cache = Resources.from_directory(tmp_path).cache
    for seconds in (1, 2):
        video = write_moving_texture_video(tmp_path / "a.mp4", seconds=seconds)
        assert [cache.probe_video(video).duration for _ in range(2)] == [seconds] * 2


def test_inspect_lists_segments_and_errors_without_extracting(held_out_segments, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text(
        f"video,label,start,end\n{held_out_segments[0].video},[red]a,0.5,1.5\ngone.mp4,b,0,1\n"
    )
    report = run_json_command("inspect", table, status=1, cwd=tmp_path)
    expected_cells = {"label": "[red]a", "group": None, "start": 0.5, "end": 1.5}
    assert report["segments"][0].items() >= expected_cells.items()
    assert "gone.mp4" in report["problems"][0]
    assert "[red]a" in run_command("inspect", table).stdout
    assert list(tmp_path.iterdir()) == [table]


def test_inspect_reports_each_invalid_observation(tmp_path, make_video):
    make_video(tmp_path / "a.mp4")
    (tmp_path / "times.txt").write_text("0\n0.1\n0.2\n")
    rows = ["good,a.mp4,1,,", 'wide,a.mp4,,"0,0,64,64",', "late,a.mp4,9,,", "few,a.mp4,,,times.txt"]
    (tmp_path / "observations.csv").write_text(
        "\n".join(["observation,video,start,crop,timestamps", *rows])
    )
    without_labels = run_json_command("inspect", tmp_path / "observations.csv", status=1)
    (tmp_path / "labels.csv").write_text("observation,label,start,end\ngood,dig,1,2\nwide,dig,1,2")
    with_labels = run_json_command("inspect", tmp_path, status=1)
    assert with_labels["observations"][0]["observation_start"] == 1
    for report in without_labels, with_labels:
        assert [problem.split(":")[0] for problem in report["problems"]] == ["wide", "late", "few"]


def test_commands_accept_an_observation_table_and_write_self_contained_output(
    model_file, held_out_segments, tmp_path
):
    table, output = tmp_path / "trials.csv", tmp_path / "elsewhere" / "p.csv"
    video = held_out_segments[0].video
    table.write_text(f"observation,video,start,end,dose\nall,{video},,,0\nm/1,{video},0.2,1.4,5")
    for command in "predict", "segment":
        rows = run_json_command(command, model_file, table, "-o", output, cwd=tmp_path)
        assert [(row["observation"], row["dose"]) for row in rows] == [("all", "0"), ("m/1", "5")]
        assert set(fgar.load_dataset(output).observations) == set(read_observations(table))
    stderr = run_command("segment", model_file, table, "-o", table, cwd=tmp_path).stderr
    assert "table of observations" in stderr
    stderr = run_command("render", model_file, table, "-o", "a.mp4", cwd=tmp_path).stderr
    assert "--observation from 'all', 'm/1'" in stderr
    full_row, interval_row = run_json_command("extract", table, "-o", "out", cwd=tmp_path)
    assert len(np.load(tmp_path / "out/m_1.npz")["scale"]) == interval_row["trajectories"]
    assert 0 < interval_row["trajectories"] < full_row["trajectories"]


def test_extract_writes_arrays_and_continues_after_an_unreadable_file(tmp_path):
    (tmp_path / "bad.mp4").write_text("text")
    valid = write_moving_texture_video(tmp_path / "good.mp4")
    result = run_command(
        "extract", "bad.mp4", valid, "-o", "out", "--crop=0,0,80,120", cwd=tmp_path
    )
    assert (result.returncode, "bad.mp4" in result.stderr) == (1, True)
    arrays = np.load(tmp_path / "out/good.npz")
    assert {name: array.shape[1:] for name, array in arrays.items()} == {
        "end_frame": (), "scale": (), "points": (16, 2), "hog": (96,), "hof": (108,), "mbh": (192,)
    }  # fmt: skip
    assert (arrays["end_frame"].min(), arrays["end_frame"].max()) == (15, 29)
    assert arrays["points"][..., 0].max() < 81


def test_evaluate_prints_scores_as_json_or_text(small_label_table, shared_workspace):
    scores = run_json_command("evaluate", small_label_table, *SMALL_FLAGS, cwd=shared_workspace)
    assert [scores[key] for key in ("accuracy", "macro_f1", "mean_ap", "n_clips")] == [1, 1, 1, 8]
    assert fgar.Run(scores["run"]).results.settings.mixtures == 8
    result = run_command(
        "evaluate", small_label_table, *SMALL_FLAGS, "--workspace", shared_workspace
    )
    assert "Accuracy 100.0%" in result.stdout
    assert "Training and testing" in result.stderr


def test_predict_uses_the_model_that_train_saved(
    small_label_table, held_out_segments, shared_workspace, tmp_path
):
    model = tmp_path / "model"
    arguments = "train", small_label_table, "-o", model, *SMALL_FLAGS
    assert run_json_command(*arguments, cwd=shared_workspace)["classes"] == ["chop", "stir"]
    valid, missing = run_json_command(
        "predict", model, held_out_segments[0].video, "gone.mp4", status=1, cwd=shared_workspace
    )
    assert (valid["video"], valid["label"]) == (str(held_out_segments[0].video), "chop")
    assert 0.5 < valid["confidence"] <= 1
    assert (missing["label"], missing["reason"]) == (None, "gone.mp4 does not exist.")


def test_segment_writes_a_label_table_and_backs_up_the_previous_one(
    timeline_run, demo, shared_workspace, tmp_path
):
    (output := tmp_path / "out.csv").write_text("my corrections")
    video = demo / "recordings/synthetic_recording_11.mp4"
    (timeline,) = run_json_command(
        "segment", timeline_run.model_path(), video, "-o", output, cwd=shared_workspace
    )
    written_labels = [segment.label for segment in fgar.load_dataset(output).segments]
    assert written_labels == [segment["label"] for segment in timeline["segments"]]
    assert (tmp_path / "out.csv.1.bak").read_text() == "my corrections"


def test_sweep_and_transfer_print_a_row_per_trial(
    small_label_table, demo, model_file, shared_workspace
):
    rows = run_json_command(
        "sweep", small_label_table, "--descriptors=mbh", "--mixtures=2,4", cwd=shared_workspace
    )
    assert [(row["descriptor"], row["mixtures"]) for row in rows] == [("mbh", 2), ("mbh", 4)]
    rows = run_json_command(
        "transfer", demo / "workshop", "--background", model_file, cwd=shared_workspace
    )
    assert [row["clips_per_class"] for row in rows] == [1, 2, 5, None]


def test_cache_clear_deletes_only_cache_files(tmp_path):
    run_json_command(
        "extract", write_moving_texture_video(tmp_path / "a.mp4"), "-o", "out", cwd=tmp_path
    )
    (tmp_path / ".fgar/cache/notes.txt").write_text("mine")
    assert run_json_command("cache", cwd=tmp_path)["videos"] == 1
    assert run_json_command("cache", "--clear", cwd=tmp_path)["bytes"] > 10_000
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {
        "a.mp4",
        "a.npz",
        "notes.txt",
    }


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("evaluate nowhere", "nowhere does not exist"),
        ("evaluate TABLE --mixtures 0", "mixtures must be from 1"),
        ("evaluate TABLE --rank many", "--rank is 'many'"),
        ("evaluate TABLE --descriptors sift", "no descriptor 'sift'"),
        ("evaluate TABLE --crop 1,2,3", "--crop is '1,2,3'"),
        ("evaluate TABLE --crop 300,0,100,100", "inside the 320×240 frame"),
        ("evaluate TABLE --tier a", "--tier"),
        ("train TABLE -o TABLE", "is not a model"),
        ("train TABLE -o .", "is a directory"),
        ("sweep TABLE --rank 2,3 --encoding fisher", "has no rank"),
        ("predict TABLE a.mp4", "not an fgar model"),
        ("segment TABLE a.mp4 -o a.mp4", "ends in .csv"),
        ("extract a/x.mp4 b/x.avi -o out", "same output file name"),
    ],
)
def test_invalid_arguments_exit_with_a_message_and_status_2(
    small_label_table, tmp_path, command_line, message
):
    result = run_command(
        *(
            small_label_table if argument == "TABLE" else argument
            for argument in command_line.split()
        ),
        cwd=tmp_path,
    )
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_cnn3d_without_torch_reports_the_install_command(small_label_table, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    recognizer = fgar.Recognizer(fgar.Settings(descriptors=("cnn3d",)), workspace=tmp_path)
    with pytest.raises(fgar.FgarError, match=r'pip install "\.\[cnn\]"'):
        recognizer.fit(fgar.load_dataset(small_label_table))
