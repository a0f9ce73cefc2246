"""Synthetic proxies for recordings of slow, small movements in front of a fixed camera."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from common import Paths

import fgar
from fgar.core.observation import Observation
from fgar.core.segment import Segment
from fgar.datasets.export import write_table
from fgar.demo.actions import KITCHEN_ACTIONS
from fgar.demo.scene import FRAME_RATE, HEIGHT, WIDTH, HandScene
from fgar.runtime.parallel import map_in_processes
from fgar.video.decoding import decode_video
from fgar.video.writing import write_video

PROXY_NAMES = ("slow hands", "small people")
SLOWDOWN = 5
CLIP_SECONDS = 4
TAKE_COUNTS = (6, 4, 3, 2, 1, 1)  # of each action, by each performer


def render_proxy_datasets(paths: Paths) -> list[Path]:
    return [
        _render_slow_hands(paths.workspace / "slow-hands"),
        _render_small_people(paths.data / "ut-interaction", paths.workspace / "small-people"),
    ]


def _render_slow_hands(directory: Path) -> Path:
    """Render the demo's actions at a fifth of the speed and half the size, with sensor noise."""
    calls = [
        (
            directory / f"synthetic_{action}_{performer}_{take}.mp4",
            action,
            performer,
            take + 100 * index,
        )
        for index, (action, take_count) in enumerate(zip(KITCHEN_ACTIONS, TAKE_COUNTS, strict=True))
        for performer in range(21, 26)
        for take in range(take_count)
    ]
    if not (directory / "labels.csv").exists():
        write_table(list(map_in_processes(_render_clip, calls, None)), directory / "labels.csv")
    return directory


def _render_clip(video: Path, action: str, performer: int, take: int) -> Segment:
    scene = HandScene(performer, 1000 * performer + take, [(action, CLIP_SECONDS)], steady=True)
    noise = np.random.default_rng([performer, take]).normal(0, 3, (7, HEIGHT, WIDTH, 1))
    margins = (HEIGHT // 4,) * 2 + (WIDTH // 4,) * 2

    def render_frame(index: int) -> np.ndarray:
        full = scene.render_frame(index / FRAME_RATE / SLOWDOWN)
        small = cv2.resize(full, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        padded = cv2.copyMakeBorder(small, *margins, cv2.BORDER_CONSTANT, value=(90, 90, 90))
        return (padded + noise[index % len(noise)]).clip(0, 255).astype(np.uint8)

    frames = (
        (index / FRAME_RATE, render_frame(index)) for index in range(CLIP_SECONDS * FRAME_RATE)
    )
    write_video(video, frames, FRAME_RATE)
    return Segment(video, action, f"performer {performer}")


def _render_small_people(source: Path, directory: Path) -> Path:
    """Render real clips at half speed, in a quarter of a plain frame, with sensor noise."""
    if not (directory / "labels.csv").exists():
        segments = fgar.load_dataset(source).segments
        calls = [
            (segment, directory / f"{seed}.mp4", seed) for seed, segment in enumerate(segments)
        ]
        write_table(list(map_in_processes(_shrink_clip, calls, None)), directory / "labels.csv")
    return directory


def _shrink_clip(segment: Segment, video: Path, seed: int) -> Segment:
    rng, width, height = np.random.default_rng(seed), WIDTH // 2, HEIGHT // 2
    images = [frame.to_image(width, height, "gray") for frame in decode_video(segment.video)]
    left, top = (round(side * rng.uniform(0.4, 0.6)) for side in (width, height))
    scene = np.tile(np.linspace(60, 140, WIDTH), (HEIGHT, 1))

    def render_frame(index: int) -> np.ndarray:
        interpolated = images[index // 2] / 2 + images[(index + 1) // 2] / 2
        scene[top : top + height, left : left + width] = interpolated
        grey = (scene + rng.normal(0, 3, scene.shape)).clip(0, 255).astype(np.uint8)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)

    frames = ((index / FRAME_RATE, render_frame(index)) for index in range(2 * len(images) - 1))
    write_video(video, frames, FRAME_RATE)
    return replace(segment, observation=Observation.from_video(video))


def reduce_frame_rate(segment: Segment, frame_rate: int, stored_rate: int, paths: Paths) -> Segment:
    """Return the clip resampled to `frame_rate`, with frames repeated to reach `stored_rate`."""
    video = paths.workspace / f"slowed/{frame_rate} as {stored_rate}/{segment.video.stem}.mp4"
    if not video.exists():
        first_frames = {
            int(frame.time * frame_rate + 1e-6): frame
            for frame in reversed(list(decode_video(segment.video)))
        }
        images = [
            first_frames[step].to_image(WIDTH, HEIGHT, "rgb24") for step in sorted(first_frames)
        ]
        repeated = (image for image in images for _ in range(stored_rate // frame_rate))
        write_video(
            video,
            ((index / stored_rate, image) for index, image in enumerate(repeated)),
            stored_rate,
        )
    return replace(segment, observation=Observation.from_video(video))
