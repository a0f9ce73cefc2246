"""Synthetic inputs of any size, on which nothing was tuned."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import av
import cv2
import numpy as np

from fgar import Segment
from fgar.datasets.export import write_table
from fgar.runtime.parallel import map_in_processes
from fgar.video.decoding import decode_video, probe_video
from fgar.video.files import find_videos
from fgar.video.writing import write_video

CLASS_COUNT = 64
FRAME_COUNT = 22


def generate_clips(
    directory: Path, count: int, class_count: int = CLASS_COUNT, has_split: bool = False
) -> Path:
    """Write `count` clips in five groups, with their label table, and return `directory`."""
    clip_indices = (
        index // class_count * CLASS_COUNT + index % class_count * CLASS_COUNT // class_count
        for index in range(count)
    )
    segments = list(map_in_processes(_render_clip, product([directory], clip_indices), None))
    if has_split:
        segments = [
            replace(segment, split="test" if segment.group == "group 0" else "train")
            for segment in segments
        ]
    write_table(segments, directory / "labels.csv")
    return directory


def _render_clip(directory: Path, clip_index: int) -> Segment:
    """Render a textured square that starts in one of 16 directions and turns at one of 4 rates."""
    class_index, video = clip_index % CLASS_COUNT, directory / f"synthetic_{clip_index}.mp4"
    direction, turn = divmod(class_index, 4)
    label = f"move the small textured square off in direction {direction}, turning at rate {turn}"
    if not video.exists():
        rng = np.random.default_rng(clip_index)
        square = cv2.resize(rng.integers(0, 256, (12, 12, 3), np.uint8), (48, 48))
        turning = (
            (turn - 1.5 + rng.normal(0, 0.2))
            / 16
            * np.linspace(-0.5, 0.5, FRAME_COUNT)
            * FRAME_COUNT
        )
        angles = (direction + rng.normal(0, 0.2)) * np.pi / 8 + turning
        path = np.cumsum(
            rng.uniform(1.2, 2) * np.column_stack([np.cos(angles), np.sin(angles)]), axis=0
        )
        path += np.array([56, 36]) + rng.uniform(-12, 12, 2) - path.mean(axis=0)
        images = (
            cv2.warpAffine(square, np.array([[1, 0, x], [0, 1, y]]), (160, 120)) for x, y in path
        )
        write_video(video, ((index / 25, image) for index, image in enumerate(images)), 25)
    return Segment(video, label, f"group {clip_index // CLASS_COUNT % 5}")


def loop_video(source: Path, target: Path, minutes: float) -> Path:
    """Write `source` in a loop to `target`, copying its packets without re-encoding."""
    period = probe_video(source).duration
    with av.open(target, "w") as output:
        stream = None
        for repeat in range(int(60 * minutes / period) + 1):
            with av.open(source) as original:
                stream = stream or output.add_stream_from_template(original.streams.video[0])
                for packet in original.demux(video=0):
                    if (
                        packet.size
                        and repeat * period + packet.pts * packet.time_base < 60 * minutes
                    ):
                        packet.pts = packet.dts = packet.pts + round(
                            repeat * period / packet.time_base
                        )
                        packet.stream = stream
                        output.mux(packet)
    return target


def generate_recording(data: Path, directory: Path, minutes: float) -> Path:
    """Return the clips of `data / "speed"` in a loop, as H.264 at 640×480 and 30 fps."""
    if not (source := directory / "lap.mp4").exists():
        frames = (frame for video in find_videos(data / "speed") for frame in decode_video(video))
        timed = (
            (index / 30, frame.to_image(640, 480, "rgb24")) for index, frame in enumerate(frames)
        )
        write_video(source, timed, 30)
    return loop_video(source, directory / f"{minutes} minutes.mp4", minutes)
