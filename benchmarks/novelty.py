"""Novelty detection in timelines: hit rate on inserted intervals, and false alarm rate."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, cycle
from pathlib import Path

import cv2
import numpy as np
from common import Paths, format_percentages, main, print_header, print_row

import fgar
from fgar.core.arrays import BoolArray, FloatArray, Image
from fgar.core.time_steps import compute_class_mask
from fgar.core.timeline import Timeline
from fgar.models.model import Model
from fgar.models.timeline.bouts import AbstentionReason
from fgar.video.decoding import decode_video, probe_video
from fgar.video.writing import write_video

Span = tuple[float, float]
Perturbation = Callable[[Image, Image, float], Image]
"""Maps a recording's frame, a frame of another video and the time to a modified frame."""

FOLD_COUNT = 5
SOURCES = ("ut-interaction", "egogestar-other", "tennis")
PERIOD_SECONDS, MAX_INSERTION_SECONDS = 20.0, 3.0  # of the inserted intervals


def replace_frame(image: Image, other: Image, time: float) -> Image:
    return cv2.resize(other, image.shape[1::-1], interpolation=cv2.INTER_AREA)


def draw_inset(image: Image, other: Image, time: float) -> Image:
    """Overlay `other` on the lower left quarter of `image`."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    image[height : 2 * height, :width] = replace_frame(image[:height, :width], other, time)
    return image


def draw_cable(image: Image, other: Image, time: float) -> Image:
    bends = np.array([[0.5, 0], [0.5 + 0.1 * np.sin(5 * time), 0.3], [0.5, 0.6]])
    points = (bends * image.shape[1::-1]).astype(np.int32)
    return cv2.polylines(image, [points], False, (20, 20, 20), len(image) // 50, cv2.LINE_AA)


PERTURBATIONS: dict[Perturbation, str] = {
    replace_frame: "another video",
    draw_inset: "an inset",
    draw_cable: "a swinging cable",
}


def benchmark_room(paths: Paths) -> None:
    _measure_detection(fgar.load_dataset(paths.data / "room", no_action=True), paths)


def benchmark_lips(paths: Paths) -> None:
    _measure_detection(fgar.load_dataset(paths.data / "grid-lips/timeline.csv"), paths)


def _measure_detection(labels: fgar.Dataset, paths: Paths) -> None:
    other_videos = [
        video for name in SOURCES for video in sorted((paths.data / name).rglob("*.mp4"))
    ]
    flags_by_category = defaultdict(list)
    for fold in range(FOLD_COUNT):
        test = labels.subset(groups=labels.groups[fold::FOLD_COUNT])
        train = labels.subset(groups=set(labels.groups) - set(test.groups))
        recognizer = fgar.Recognizer(workspace=paths.workspace).fit(train)
        scenes = Model.require_attribute_model(recognizer.model_).scenes
        for timeline in recognizer.segment(test.videos):
            truth = [label for label in test.segments if label.video == timeline.video]
            is_new = scenes is not None and scenes.is_new(
                timeline.observation, recognizer.resources.cache
            )
            for bout, is_marked in zip(timeline.segments, timeline.unfamiliar, strict=True):
                same_class = [label for label in truth if label.label == bout.label]
                if (
                    compute_class_mask(_sample_times(bout.span), same_class, [bout.label]).mean()
                    > 0.5
                ):
                    flags_by_category["correct bouts"].append(is_marked)
                    flags_by_category["correct bouts in a training scene"] += (
                        [] if is_new else [is_marked]
                    )
        copies = dict(
            insert_novel_intervals(video, index, paths, other_videos)
            for index, video in enumerate(test.videos)
        )
        for timeline in recognizer.segment(list(copies)):
            for span, perturbation in copies[timeline.video]:
                is_marked = _is_marked(timeline, _sample_times(span)).mean() > 0.5
                for category in ("inserted intervals", PERTURBATIONS[perturbation]):
                    flags_by_category[category].append(is_marked)
    print_header("", "Number", "Marked")
    for category, flags in flags_by_category.items():
        print_row(category, len(flags), *format_percentages([np.mean(flags)]))


def _sample_times(span: Span) -> FloatArray:
    return np.linspace(*span, 21)[1::2]


def _is_marked(timeline: Timeline, times: FloatArray) -> BoolArray:
    """Return whether each of `times` is in a novel bout, or unlabelled for resembling no class."""
    spans = [bout.span for bout in compress(timeline.segments, timeline.unfamiliar)]
    spans += [
        (gap.start, gap.end)
        for gap in timeline.unlabelled
        if gap.reason == AbstentionReason.NOVEL_MOVEMENT
    ]
    starts, ends = np.reshape(spans, (-1, 2)).T[..., None]
    return ((starts <= times) & (times < ends)).any(axis=0)


def insert_novel_intervals(
    video: Path, seed: int, paths: Paths, other_videos: Sequence[Path]
) -> tuple[Path, list[tuple[Span, Perturbation]]]:
    """Write a copy of `video` with novel intervals, and return its path and those intervals.

    An interval takes at most half of a short video.
    """
    info, rng = probe_video(fgar.Observation(video)), np.random.default_rng(seed)
    period = min(PERIOD_SECONDS, info.duration)
    length = min(MAX_INSERTION_SECONDS, period / 2)
    starts = np.arange((period - length) / 2, info.duration - length, period).tolist()
    insertions = [
        ((start, start + length), list(PERTURBATIONS)[(seed + index) % 3])
        for index, start in enumerate(starts)
    ]
    sources = [_cycle_frames(other_videos[rng.integers(len(other_videos))]) for _ in insertions]

    def render_frames() -> Iterator[tuple[float, Image]]:
        for frame in decode_video(fgar.Observation(video)):
            image = frame.to_image(info.width, info.height, "rgb24").copy()
            for ((start, end), perturbation), source in zip(insertions, sources, strict=True):
                if start <= frame.time < end:
                    image = perturbation(image, next(source), frame.time)
            yield frame.time, image

    path = paths.workspace / "foreign" / f"{video.stem}.mp4"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_video(path, render_frames(), info.frame_rate)
    return path, insertions


def _cycle_frames(video: Path) -> Iterator[Image]:
    yield from cycle(
        frame.to_image(320, 240, "rgb24") for frame in decode_video(fgar.Observation(video))
    )


if __name__ == "__main__":
    main(benchmark_room, benchmark_lips)
