"""Tracking and follow mode: flies, a mouse, a synthetic insect, and lips on a moving patch."""

import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from common import Paths, format_percentages, main, print_header, print_row

import fgar
from fgar.core.segment import group_by_observation
from fgar.core.time_steps import compute_class_mask
from fgar.core.timeline import Timeline
from fgar.demo.drawing import draw_floor
from fgar.demo.overhead import simulate_random_walk
from fgar.demo.rendering import create_overhead_spec, render_demo_video
from fgar.demo.scene import FRAME_RATE, HEIGHT, WIDTH
from fgar.video.decoding import decode_video, probe_video
from fgar.video.writing import write_video

SEEDS = 0, 1, 2
VIEWS = {"follows": "auto", "fixed": "off"}
BLOCK_SECONDS = 20.0  # blocks of the mouse video are assigned to three folds cyclically
PATCH_SIZE = 48, 36
SENTENCES_PER_GROUP = 20  # of grid-lips


def benchmark_flies(paths: Paths) -> None:
    print_header("Seed", "Kappa of wing out")
    for seed in SEEDS:
        summary = _run_evaluation(paths.data / "flies", paths, timeline=True, seed=seed)
        kappas = {record["label"]: record["kappa"] for record in summary["agreement"]}
        print_row(seed, f"{kappas['wing out']:.2f}")


def benchmark_insect(paths: Paths) -> None:
    specs = [
        create_overhead_spec(paths.workspace / "insect", performer) for performer in range(19, 22)
    ]
    for spec in specs:
        render_demo_video(spec)
    labels = [segment for spec in specs for segment in spec.segments]
    print_header("View", "Clips", "Frames")
    for view, follow in VIEWS.items():
        runs = [_run_evaluation(labels, paths, True, follow=follow, seed=seed) for seed in SEEDS]
        print_row(
            view,
            *format_percentages(
                np.mean([(run["accuracy"], run["frame_accuracy"]) for run in runs], axis=0)
            ),
        )


def benchmark_lips(paths: Paths) -> None:
    """Classify the same words in the original close-ups, and pasted on a small moving patch."""
    words, originals, pasted = fgar.load_dataset(paths.data / "grid-lips"), [], []
    for seed, group in enumerate(words.groups):
        sentences = list(group_by_observation(words.subset(groups=[group]).segments).items())
        video, mouths = paths.workspace / f"lips/{group}.mp4", []
        for sentence, labels in sentences[:SENTENCES_PER_GROUP]:
            delay = len(mouths) / FRAME_RATE
            mouths += [frame.to_image(*PATCH_SIZE, "rgb24") for frame in decode_video(sentence)]
            originals += labels
            pasted += [
                fgar.Segment(video, word.label, group, word.start + delay, word.end + delay)
                for word in labels
            ]
        write_video(video, _render_moving_patch(mouths, np.random.default_rng(seed)), FRAME_RATE)
    print_header("Video", "View", "Word accuracy")
    for name, labels, view in (
        ("original", originals, "fixed"),
        ("patch", pasted, "follows"),
        ("patch", pasted, "fixed"),
    ):
        options = {"follow": VIEWS[view], "preset": "fast", "sequence_model": "linear"}
        print_row(
            name, view, *format_percentages([_run_evaluation(labels, paths, **options)["accuracy"]])
        )


def _load_samples(path: Path) -> fgar.Dataset:
    """Load a table whose rows are sampled intervals, though it has no column that says so."""
    return fgar.load_dataset(fgar.load_dataset(path).to_frame().assign(origin="sampled"))


def benchmark_mouse(paths: Paths) -> None:
    labels = _load_samples(paths.data / "mouse/labels.csv")
    field = paths.data / "mouse/field.mp4"
    rotated = [_rotate_video(field, quarter_turns, paths.workspace) for quarter_turns in (1, 2)]
    print_header("Seed", "Held-out seconds", "Same at 90°", "Same at 180°", "Seconds in other-lab")
    for seed in SEEDS:
        recognizer = fgar.Recognizer(fgar.Settings(seed=seed), workspace=paths.workspace, jobs=1)
        held_out = [_count_correct_steps(recognizer, labels, fold) for fold in range(3)]
        videos = field, *rotated, paths.data / "mouse/other-lab.mp4"
        upright, *others, other_lab = recognizer.fit(labels).segment(videos)
        agreement = [
            np.mean(_sample_labels(upright) == _sample_labels(timeline)) for timeline in others
        ]
        counts = Counter(_sample_labels(other_lab)).most_common()
        summary = ", ".join(f"{name or 'none'} {count / 10:.0f}" for name, count in counts)
        summary += f"; {sum(other_lab.unfamiliar)} of {len(other_lab.segments)} bouts unfamiliar"
        print_row(
            seed, *format_percentages([np.divide(*np.sum(held_out, axis=0)), *agreement]), summary
        )


def benchmark_positions(paths: Paths) -> None:
    (track,) = fgar.track(paths.data / "mouse/field.mp4", workspace=paths.workspace).found.values()
    reference = pd.read_csv(paths.data / "mouse/field_tracked.csv")
    rows = reference.frame.to_numpy(int) - 1
    distances = np.hypot(track.x[rows] - reference.pos_x, track.y[rows] - reference.pos_y)
    print_header("Within 6 pixels of Tracktor", "Median", "95th percentile")
    print_row(
        *format_percentages([np.mean(distances <= 6)]),
        *np.quantile(distances, [0.5, 0.95]).round(1),
    )


def benchmark_speed(paths: Paths) -> None:
    """Measure CPU time on one core, with an empty cache."""
    labels = _load_samples(paths.data / "mouse/labels.csv")
    empty_workspace = paths.workspace / "empty"
    settings = fgar.Settings(descriptors=("hof", "mbh", "appearance", "appearance-change"))
    for name, model_settings in {"default": fgar.Settings(), "appearance": settings}.items():
        recognizer = fgar.Recognizer(model_settings, workspace=paths.workspace, jobs=1).fit(labels)
        recognizer.save(paths.workspace / f"{name}.fgar")

    def measure_cpu_seconds(function: Callable[..., object], *arguments: object) -> float:
        shutil.rmtree(empty_workspace, ignore_errors=True)
        start = time.process_time()
        function(*arguments)
        return time.process_time() - start

    def segment_video(model: str, video: Path) -> None:
        fgar.Recognizer.load(paths.workspace / model, workspace=empty_workspace, jobs=1).segment(
            video
        )

    print_header("Video", "Tracking, against decoding", "Segment, in real time", "With appearance")
    for video in (paths.data / "mouse" / name for name in ("field.mp4", "other-lab.mp4")):
        decoding = measure_cpu_seconds(deque, decode_video(video), 0)
        tracking = measure_cpu_seconds(
            lambda video: fgar.track(video, workspace=empty_workspace, jobs=1), video
        )
        durations = [
            measure_cpu_seconds(segment_video, model, video)
            for model in ("default.fgar", "appearance.fgar")
        ]
        speeds = (f"{probe_video(video).duration / seconds:.0f}×" for seconds in durations)
        print_row(video.name, f"{tracking / decoding:.1f}×", *speeds)


def _run_evaluation(
    labels: object, paths: Paths, timeline: bool = False, **overrides: object
) -> dict:
    settings, options = fgar.Settings(**overrides), {"workspace": paths.workspace, "jobs": 1}
    return fgar.evaluate(labels, settings, timeline=timeline, **options).summary()


def _render_moving_patch(
    mouths: list[np.ndarray], rng: np.random.Generator
) -> Iterator[tuple[float, np.ndarray]]:
    background, opaque = draw_floor(WIDTH, HEIGHT, rng), np.ones(PATCH_SIZE[::-1], np.float32)
    poses = simulate_random_walk(np.full(len(mouths), float(PATCH_SIZE[0]) / 2), rng)
    for index, (mouth, (x, y, heading)) in enumerate(zip(mouths, poses, strict=True)):
        transform = cv2.getRotationMatrix2D(
            (centre := np.divide(PATCH_SIZE, 2)).tolist(), -np.degrees(heading), 1
        )
        transform[:, 2] += (x, y) - centre
        patch, alpha = (
            cv2.warpAffine(image, transform, (WIDTH, HEIGHT)) for image in (mouth, opaque)
        )
        yield (
            index / FRAME_RATE,
            (background * (1 - alpha[..., None]) + patch).clip(0, 255).astype(np.uint8),
        )


def _rotate_video(video: Path, quarter_turns: int, directory: Path) -> Path:
    info, path = probe_video(video), directory / f"turned-{90 * quarter_turns}.mp4"
    images = (
        (frame.time, frame.to_image(info.width, info.height, "rgb24"))
        for frame in decode_video(video)
    )
    rotation = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180)[quarter_turns - 1]
    if not path.exists():
        write_video(
            path,
            ((seconds, cv2.rotate(image, rotation)) for seconds, image in images),
            info.frame_rate,
        )
    return path


def _count_correct_steps(
    recognizer: fgar.Recognizer, labels: fgar.Dataset, fold: int
) -> tuple[int, int]:
    """Return the counts of correct and of all labelled 0.1 s steps in the test fold."""
    is_test = np.array([segment.start // BLOCK_SECONDS % 3 == fold for segment in labels.segments])
    (timeline,) = recognizer.fit(labels.subset(~is_test)).segment(labels.observations)
    truth = _sample_labels(replace(timeline, segments=labels.subset(is_test).segments))
    return np.sum((truth == _sample_labels(timeline))[truth != ""]), np.sum(truth != "")


def _sample_labels(timeline: Timeline) -> np.ndarray:
    """Return the label of each 0.1 s step, or "" where there is none."""
    classes = ["", *timeline.classes]
    mask = compute_class_mask(np.arange(0.05, timeline.duration, 0.1), timeline.segments, classes)
    return np.array(classes)[mask.argmax(axis=0)]


if __name__ == "__main__":
    main(
        benchmark_flies,
        benchmark_insect,
        benchmark_lips,
        benchmark_mouse,
        benchmark_positions,
        benchmark_speed,
    )
