"""Time every command, its Python call and every page, on a small input and a tenfold one."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common import Paths, main, measure_min_times, print_header, print_row, run_fgar
from generated import generate_clips, loop_video
from streamlit.testing.v1 import AppTest

import fgar
from fgar import Recognizer
from fgar.jobs.options import ComputeOptions
from fgar.jobs.records import parse_command_line, start_job
from fgar.ui.layout import PAGES, VIDEOS_PATH_KEY
from fgar.ui.server import WORKSPACE_VARIABLE, get_app_script_path

SIZES = (1, 10)
CLIP_COUNT, CLASS_COUNT, MINUTES = 40, 8, 1  # at size 1
Task = tuple[list[object], Callable[..., object] | None]


@dataclass(frozen=True)
class Inputs:
    directory: Path
    size: int

    @classmethod
    def from_size(cls, paths: Paths, size: int) -> Inputs:
        inputs, options = cls(paths.workspace / "interfaces", size), {"workspace": paths.workspace}
        if not inputs.model.exists():
            fgar.render_demo(demo := paths.workspace / "synthetic-demo")
            Recognizer(**options).fit(demo / "recordings").save(inputs.timeline_model)
            Recognizer(**options).fit(demo).save(inputs.background)
        generate_clips(inputs.clips, size * CLIP_COUNT, CLASS_COUNT)
        loop_video(min(paths.workspace.glob("*/recordings/*.mp4")), inputs.video, size * MINUTES)
        loop_video(min(paths.workspace.glob("*/overhead/*.mp4")), inputs.insect, size * MINUTES)
        shutil.rmtree(inputs.warm_workspace, ignore_errors=True)
        recognizer = Recognizer.load(inputs.timeline_model, workspace=inputs.warm_workspace)
        recognizer.predict(inputs.clips)
        fgar.write_timelines(recognizer.segment(inputs.video), inputs.table)
        if not inputs.model.exists():
            Recognizer(**options).fit(inputs.clips).save(inputs.model)
        return inputs

    clips = property(lambda self: self.directory / f"clips-{self.size}")
    video = property(lambda self: self.directory / f"recording-{self.size}.mp4")
    insect = property(lambda self: self.directory / f"insect-{self.size}.mp4")
    table = property(lambda self: self.directory / f"timeline-{self.size}.csv")
    warm_workspace = property(lambda self: self.directory / f"warm-{self.size}")
    model = property(lambda self: self.directory / "clips.fgar")
    timeline_model = property(lambda self: self.directory / "recordings.fgar")
    background = property(lambda self: self.directory / "kitchen.fgar")

    def create_workspace(self, is_warm: bool) -> Path:
        """Return a new workspace. If `is_warm`, it has the inputs' trajectories cached."""
        shutil.rmtree(directory := self.directory / "workspace", ignore_errors=True)
        if is_warm:
            shutil.copytree(self.warm_workspace, directory, copy_function=os.link)
        return directory


def benchmark_commands(paths: Paths) -> None:
    """Time each command and its Python call, the latter with fgar imported and workers started."""
    cells = defaultdict(list)
    for inputs in map(partial(Inputs.from_size, paths), SIZES):
        for is_warm, (arguments, call) in _iter_tasks(inputs):
            arguments.append(f"--workspace={inputs.create_workspace(is_warm)}")
            cost = run_fgar(*arguments)
            options = {"workspace": inputs.create_workspace(is_warm)}
            (seconds,) = measure_min_times(partial(call, **options), repeats=1) if call else (None,)
            cells[arguments[0]] += [cost.seconds, seconds, cost.megabytes]
    print_header("", "Command (s)", "ten times", "Python (s)", "ten times", "Peak memory (MB)")
    for name, (small_seconds, call, _, large_seconds, large_call, memory) in cells.items():
        times = (
            "" if value is None else f"{value:.1f}"
            for value in (small_seconds, large_seconds, call, large_call)
        )
        print_row(name, *times, f"{memory:.0f}")


def _iter_tasks(inputs: Inputs) -> Iterator[tuple[bool, Task]]:
    """Yield whether each task starts with a warm cache, then its arguments and Python call."""
    clips, video, model, background = inputs.clips, inputs.video, inputs.model, inputs.background
    segmenter = inputs.timeline_model
    output_directory = inputs.directory / "workspace"
    example = min(clips.glob("*.mp4"))
    cold: list[Task] = [
        (["inspect", clips], lambda workspace: fgar.load_dataset(clips)),
        (["extract", clips, "-o", output_directory / "npz"], None),
        (["train", clips], lambda **options: Recognizer(**options).fit(clips)),
        (
            ["predict", model, clips],
            lambda **options: Recognizer.load(model, **options).predict(clips),
        ),
        (
            ["segment", segmenter, video, "-o", output_directory / "timeline.csv"],
            lambda **options: Recognizer.load(segmenter, **options).segment(video),
        ),
        (["track", inputs.insect], partial(fgar.track, inputs.insect)),
    ]
    warm: list[Task] = [
        (["evaluate", clips], partial(fgar.evaluate, clips)),
        (["score", model, clips], partial(fgar.score, model, clips)),
        (["curve", clips], partial(fgar.curve, clips)),
        (
            ["sweep", clips, "--mixtures=32,64", "--rank=20"],
            partial(fgar.sweep, clips, mixtures=(32, 64), ranks=(20,)),
        ),
        (
            ["transfer", clips, "--background", background],
            partial(fgar.transfer, clips, background=background),
        ),
        (["suggest", clips], partial(fgar.suggest, clips)),
        (["search", example, "--in", clips], partial(fgar.search, example, clips)),
        (
            ["render", segmenter, video, "-o", output_directory / "talk.mp4"],
            partial(fgar.render, segmenter, video, output_directory / "talk.mp4"),
        ),
        (["summarise", inputs.table], lambda workspace: fgar.summarise(inputs.table)),
        (["agree", inputs.table, inputs.table], lambda workspace: fgar.agree(*[inputs.table] * 2)),
        (["cache"], None),
    ]
    return ((tasks is warm, task) for tasks in (cold, warm) for task in tasks)


def benchmark_pages(paths: Paths) -> None:
    """Time each page's first visit and a rerun on the server, excluding browser rendering."""
    cells = defaultdict(list)
    for inputs in map(partial(Inputs.from_size, paths), SIZES):
        os.environ[WORKSPACE_VARIABLE] = str(workspace := inputs.create_workspace(is_warm=True))
        clips, model = str(inputs.clips), workspace / "models/recordings.fgar"
        shutil.copy(inputs.timeline_model, _ensure_parent(model))
        jobs = {
            "index": ["suggest", clips],
            "evaluation": ["evaluate", clips],
            "transfer": ["transfer", clips, f"--background={inputs.background}"],
            "prediction": [
                "segment",
                str(model),
                str(inputs.video),
                f"--output={workspace}/out.csv",
            ],
        }
        for job_type, arguments in jobs.items():
            job = start_job(job_type, [parse_command_line(arguments)], ComputeOptions(workspace))
            while job.read_state().status == "running":
                time.sleep(0.2)
            job.mark_acknowledged()
        state = {
            VIDEOS_PATH_KEY: clips,
            "source": "My own data",
            "start path": clips,
            "model": model,
            "summary path": str(inputs.table),
        }
        for view, (script, _) in PAGES.items():
            app = AppTest.from_file(str(get_app_script_path()), default_timeout=300).run()
            for key, value in state.items():
                app.session_state[key] = value
            app.switch_page(script)
            cells[view] += [*measure_min_times(app.run, repeats=1), *measure_min_times(app.run)]
            assert not app.exception
    print_header("", "First visit (s)", "ten times", "Redraw (s)", "ten times")
    for view, (first, redraw, large_first, large_redraw) in cells.items():
        print_row(view, *(f"{value:.2f}" for value in (first, large_first, redraw, large_redraw)))


def _ensure_parent(path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    return path


if __name__ == "__main__":
    main(benchmark_commands, benchmark_pages)
