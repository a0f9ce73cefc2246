"""Time and memory at the largest sizes: thousands of clips, and hours of video."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path

from common import CommandCost, Paths, main, print_header, print_row, run_fgar
from generated import generate_clips, loop_video

import fgar
from fgar.cache.resources import Resources
from fgar.video.decoding import decode_video
from fgar.video.writing import write_video

CACHE_LIMIT_GB = 0.1


def benchmark_many_clips(paths: Paths) -> None:
    """Run `fgar evaluate` from an empty cache, on a predefined split like MPII Cooking 2's."""
    print_header("Clips", "Time (s)", "Peak memory (MB)", "Accuracy")
    for count in (130, 500, 5000):  # the first is a warm-up for compilation
        clips = generate_clips(paths.workspace / f"split-{count}", count, has_split=True)
        cost = run_fgar(
            "evaluate", clips, "--preset=fast", "--workspace", _create_empty_workspace(paths)
        )
        print_row(count, *_format_cost(cost), cost.result["accuracy"])


def benchmark_long_recording(paths: Paths) -> None:
    """Run `fgar segment` from an empty cache, on one of the demo's recordings in a loop."""
    fgar.render_demo(demo := paths.workspace / "synthetic-demo")
    model = paths.workspace / "models/recordings.fgar"
    run_fgar("train", demo / "recordings", "-o", model, "--workspace", paths.workspace)
    source = min(demo.glob("recordings/*.mp4"))
    print_header(
        "Minutes", "Jobs", "Time (s)", "Peak memory (MB)", "Segments", "Cache (MB per minute)"
    )
    for minutes, jobs in (
        (0.5, 1),
        (6, 1),
        (60, 1),
        (60, 2),
    ):  # the first is a warm-up for compilation
        workspace = _create_empty_workspace(paths)
        video = loop_video(source, workspace / "synthetic_loop.mp4", minutes)
        arguments = f"-o{workspace}/out.csv", "--workspace", workspace, "--jobs", jobs
        cost = run_fgar("segment", model, video, *arguments)
        size = Resources.from_directory(workspace).cache.measure_usage()[1] / 1e6 / minutes
        print_row(
            minutes, jobs, *_format_cost(cost), len(cost.result[0]["segments"]), f"{size:.0f}"
        )


def benchmark_many_hours(paths: Paths) -> None:
    """Run `fgar segment` on small, low-rate video with a cache limit, then rerun it."""
    fgar.render_demo(demo := paths.workspace / "synthetic-demo")
    model, small = paths.workspace / "models/small.fgar", paths.workspace / "small.mp4"
    settings = "--preset=fast", "--size=48", "--frame-rate=5", "--set=sequence_model=linear"
    run_fgar("train", demo / "recordings", "-o", model, *settings, "--workspace", paths.workspace)
    frames = islice(decode_video(min(demo.glob("recordings/*.mp4"))), 0, None, 5)
    write_video(small, ((frame.time, frame.to_image(64, 48, "rgb24")) for frame in frames), 5)
    print_header(
        "Hours", "Time (s)", "Peak memory (MB)", "Peak cache (MB)", "All records (MB)", "Again (s)"
    )
    for hours in (5, 50):
        (videos := (workspace := _create_empty_workspace(paths)) / "videos").mkdir()
        for index in range(2 * hours):  # Distinct lengths prevent shared cache records.
            loop_video(small, videos / f"synthetic_{index}.mp4", 30 + index / 250)
        run_fgar("cache", f"--limit={CACHE_LIMIT_GB}", "--workspace", workspace)
        arguments = "segment", model, videos, f"-o{workspace}/out.csv", "--workspace", workspace
        cache, sizes, peak = Resources.from_directory(workspace).cache, {}, 0
        with ThreadPoolExecutor() as pool:
            job = pool.submit(run_fgar, *arguments)
            while wait([job], 1).not_done:
                current_sizes = {
                    path: status.st_size
                    for path, status in cache.list_files().items()
                    if path.name[0] != "."
                }
                sizes, peak = sizes | current_sizes, max(peak, sum(current_sizes.values()))
        cache.clear()
        megabytes = (f"{size / 1e6:.0f}" for size in (peak, sum(sizes.values())))
        print_row(
            hours, *_format_cost(job.result()), *megabytes, f"{run_fgar(*arguments).seconds:.1f}"
        )


def _format_cost(cost: CommandCost) -> list[str]:
    return [f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}"]


def _create_empty_workspace(paths: Paths) -> Path:
    shutil.rmtree(directory := paths.workspace / "scale", ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


if __name__ == "__main__":
    main(benchmark_many_clips, benchmark_long_recording, benchmark_many_hours)
