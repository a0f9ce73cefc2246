"""The commands, options, exit statuses, JSON keys and table columns of release 0.3.0.

These lists are frozen copies of its documentation. A later release may add to them, but must not
remove or rename an entry.
"""

import csv
import re
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import fgar
from tests.support import run_command, run_json_command, wait_until

# An option that takes a value is followed by a valid one.
COMMON = "--workspace=. --jobs=1 --json"
COMPUTING = f"{COMMON} --scheduler=ADDRESS --weights=DIR"
READING = (
    "--pattern={label} --target=task --camera=1 --group-by=video --columns=label=a --use=folders "
    "--tier=a --tier-labels --modifiers --subject=a --label-rate=25 --empty-end=point --videos=. "
    "--observations=a.csv --true-rate=25 --rater=a --drop=a --merge=a=b --no-action"
)
EXTRACTION = "--preset=fast --size=120 --crop=0,0,9,9 --frame-rate=25 --follow=off --set=cost=3"
MODEL = (
    f"{EXTRACTION} --method=attributes --descriptors=hof --mixtures=8 --rank=5 --encoding=fisher "
    "--kernel=rbf --cnn-weights=imagenet --cnn-epochs=0 --seed=1"
)
TRAINING = f"{READING} {COMPUTING} {MODEL} --background=."
BOUT_LIMITS = "--least-confidence=0.5 --shortest-bout=1"
OUTPUT = "--output=a -o a"
OPTIONS = {
    "app": "--workspace=. --port=8501 --browser --no-browser",
    "demo": COMMON,
    "inspect": f"{READING} {COMMON}",
    "extract": f"{COMPUTING} {EXTRACTION} {OUTPUT} --true-rate=25",
    "track": f"{COMMON} {OUTPUT} --true-rate=25",
    "suggest": (
        f"{COMPUTING} {MODEL} --labels=a.csv --rater=a --count=3 --seconds=1 --clips --true-rate=25"
    ),
    "search": (
        f"{COMPUTING} {MODEL} --in=. --start=0 --end=1 --count=3 --observation=a --true-rate=25"
    ),
    "evaluate": f"{TRAINING} --timeline",
    "curve": TRAINING,
    "sweep": TRAINING,
    "train": f"{TRAINING} {OUTPUT}",
    "score": f"{READING} {COMPUTING} --timeline",
    "transfer": TRAINING,
    "predict": f"{COMPUTING} {OUTPUT} --true-rate=25",
    "segment": f"{COMPUTING} {OUTPUT} {BOUT_LIMITS} --true-rate=25",
    "render": (
        f"{COMPUTING} {OUTPUT} {BOUT_LIMITS} --draw=evidence --timeline --clip --observation=a "
        "--corrections=a.csv --finished --true-rate=25"
    ),
    "summarise": (
        f"{READING} {COMMON} {OUTPUT} --bin=60 --corrections=a.csv --finished --by=a --wide "
        "--track --no-track --report=a.html"
    ),
    "agree": f"{READING} {COMMON} {OUTPUT}",
    "cache": f"{COMMON} --limit=1 --clear",
}

VIDEO_KEYS = "video observation subject"
EVALUATE_KEYS = (
    "accuracy accuracy_interval chance macro_f1 mean_ap calibration_error still_accuracy "
    "stills_tell n_clips per_class per_group per_threshold coverage holds_for choice confusion "
    "unlabelled problems run"
)
SEGMENT_KEYS = f"{VIDEO_KEYS} duration segments unlabelled reason classes"
SMALL_MODEL = "--descriptors=mbh --mixtures=4 --set=mixture_samples=2000"
# Each command's arguments, and the keys of the JSON object or of each row that it prints.
# test_golden_outputs.py has the additional keys of `evaluate --timeline`, and
# test_summarise.py has those of `summarise` and `agree`.
JSON_KEYS = {
    "demo {demo}": "data",
    "inspect {labels}": (
        "segments observations problems notes format folds coverage holds_for scenes"
    ),
    "extract {clip} -o trajectories": f"{VIDEO_KEYS} file trajectories",
    "track {insect} -o tracks.csv": f"{VIDEO_KEYS} found size",
    f"suggest {{clip}} {{other_clip}} --clips {SMALL_MODEL}": (
        f"{VIDEO_KEYS} start end guess confidence"
    ),
    f"search {{clip}} --in {{clip}} --in {{other_clip}} {SMALL_MODEL}": (
        f"{VIDEO_KEYS} start end similarity"
    ),
    f"evaluate {{labels}} {SMALL_MODEL}": EVALUATE_KEYS,
    f"curve {{labels}} {SMALL_MODEL}": "clips_per_class clips accuracy macro_f1",
    f"sweep {{labels}} {SMALL_MODEL} --rank=2": "descriptor mixtures rank accuracy macro_f1",
    f"train {{labels}} -o model.fgar {SMALL_MODEL}": "model classes n_clips choice",
    "score {model} {labels}": EVALUATE_KEYS,
    f"transfer {{labels}} --background {{background}} {SMALL_MODEL}": (
        "mixtures clips_per_class before after"
    ),
    "predict {model} {clip}": f"{VIDEO_KEYS} label confidence calibrated unfamiliar new_scene",
    "segment {model} {clip} -o bouts.csv": SEGMENT_KEYS,
    "render {model} {clip} -o talk.mp4": f"file {SEGMENT_KEYS}",
    "cache": "folder videos bytes limit contents",
}


@pytest.fixture(scope="module")
def paths(demo, shared_workspace, tmp_path_factory):
    """The inputs that the placeholders in a command line stand for."""
    directory = tmp_path_factory.mktemp("inputs")
    # A background needs at least 10 clips.
    for name, labels, performers in (
        ("labels", ("chop", "stir"), (1, 2, 3)),
        ("background", ("grate", "peel", "slice", "whisk"), (4, 5, 6)),
    ):
        with (directory / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            rows = [
                (demo / f"kitchen/synthetic_{label}_{performer}a.mp4", label, performer)
                for label in labels
                for performer in performers
            ]
            csv.writer(file).writerows([("video", "label", "group"), *rows])
        table, model = directory / f"{name}.csv", directory / f"{name}.fgar"
        run_json_command(
            "train",
            table,
            "-o",
            model,
            *SMALL_MODEL.split(),
            "--workspace",
            shared_workspace,
            "--jobs=1",
        )
    (directory / "unreadable.mp4").write_text("This is not a video.")
    return {
        "demo": demo,
        "labels": directory / "labels.csv",
        "model": directory / "labels.fgar",
        "background": directory / "background.fgar",
        "clip": demo / "kitchen/synthetic_chop_1a.mp4",
        "other_clip": demo / "kitchen/synthetic_stir_2a.mp4",
        "insect": demo / "overhead/synthetic_insect_19.mp4",
        "unreadable": directory / "unreadable.mp4",
    }


@pytest.fixture
def run_fgar(paths, shared_workspace, tmp_path):
    """Run a command line with placeholders in `tmp_path`, and return its JSON output."""

    def run_in_tmp_path(command_line, status=0):
        arguments = [argument.format(**paths) for argument in command_line.split()]
        return run_json_command(
            *arguments, "--workspace", shared_workspace, "--jobs=1", status=status, cwd=tmp_path
        )

    return run_in_tmp_path


def read_columns(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return set(next(csv.reader(file)))


@pytest.mark.parametrize("command", OPTIONS)
def test_command_accepts_its_options(command):
    # The parser rejects an unknown option, or a value for a flag, before it handles --help.
    result = run_command(command, *OPTIONS[command].split(), "--help")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("option", ["--no-such-option", "--json=1"])
def test_help_does_not_hide_an_invalid_option(option):
    assert run_command("cache", option, "--help").returncode == 2


def test_version_option_prints_the_package_version():
    result = run_command("--version")
    assert re.match(r"\d+\.\d+\.\d+", fgar.__version__)
    assert (result.returncode, result.stdout.split()) == (0, ["fgar", fgar.__version__])


@pytest.mark.parametrize("command_line", JSON_KEYS, ids=lambda line: line.split()[0])
def test_json_output_has_its_keys(run_fgar, command_line):
    output = run_fgar(command_line)
    rows = output if isinstance(output, list) else [output]
    assert rows
    for row in rows:
        assert row.keys() >= set(JSON_KEYS[command_line].split())


def test_unreadable_video_exits_with_status_1_and_gets_a_reason(run_fgar, tmp_path):
    rows = run_fgar("predict {model} {clip} {unreadable} -o clips.csv", status=1)
    assert [(row["label"], bool(row.get("reason"))) for row in rows] == [
        ("chop", False),
        (None, True),
    ]
    expected = "video label confidence calibrated unfamiliar new_scene reason"
    assert read_columns(tmp_path / "clips.csv") >= set(expected.split())


def test_missing_input_exits_with_status_2_and_prints_only_to_stderr(tmp_path):
    result = run_command("inspect", "missing.csv", "--json", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "missing.csv" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_interrupt_exits_with_status_130(tmp_path):
    # A child of a background job would otherwise inherit an ignored SIGINT.
    restore_handler = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [sys.executable, "-m", "fgar", "demo", tmp_path, "--jobs=1"]
    with subprocess.Popen(command, preexec_fn=restore_handler) as process:
        # Wait until the lazy imports are done: a library's import can swallow KeyboardInterrupt.
        wait_until(lambda: process.poll() is not None or any(tmp_path.rglob("[!.]*.mp4")))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def test_segment_table_has_its_columns_and_is_backed_up(run_fgar, tmp_path):
    (tmp_path / "bouts.csv").write_text("corrections")
    run_fgar("segment {model} {clip} -o bouts.csv")
    expected = "video label start end confidence unfamiliar classes"
    assert read_columns(tmp_path / "bouts.csv") >= set(expected.split())
    assert (tmp_path / "bouts.csv.1.bak").read_text() == "corrections"


def test_track_table_has_its_columns(run_fgar, tmp_path):
    run_fgar("track {insect} -o tracks.csv")
    expected = "observation video time x y heading"
    assert read_columns(tmp_path / "tracks.csv") >= set(expected.split())


def test_extracted_file_has_its_arrays(run_fgar, tmp_path):
    (row,) = run_fgar("extract {clip} -o trajectories")
    expected = {
        "end_frame": (),
        "scale": (),
        "points": (16, 2),
        "hog": (96,),
        "hof": (108,),
        "mbh": (192,),
    }
    assert row["trajectories"] > 0
    with np.load(tmp_path / row["file"]) as arrays:
        for name, shape in expected.items():
            assert arrays[name].shape == (row["trajectories"], *shape)
