"""Decode an observation or a video path into upright, timed frames, cropped to the arena."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Protocol

import av

from fgar.core.arrays import Image
from fgar.core.errors import VideoError
from fgar.core.observation import Arena, Observation
from fgar.core.track import Track
from fgar.video.conversion import FrameConverter, Orientation, PixelFormat
from fgar.video.info import VideoInfo
from fgar.video.sequence import HeaderReader, VideoSequence

# The factor by which the aspect ratios of one observation's files may differ.
MAX_ASPECT_CHANGE = 1.35  # from 4:3 to 16:9
MAX_ASPECT_CHANGE_WITH_ARENA = 1.02


class ImageSource(Protocol):
    """Supplies the pixels of one `Frame` on demand."""

    def get_image(
        self, arena: Arena | None, width: int, height: int, pixel_format: PixelFormat
    ) -> Image: ...


@dataclass(frozen=True)
class _DecodedSource:
    """The `ImageSource` of a decoded frame. Conversions are cached across arenas and extractors."""

    raw_frame: av.VideoFrame
    converter: FrameConverter
    full_size: tuple[int, int]
    arena_converter: FrameConverter
    """Resizes an arena's image, which is already upright."""
    images: dict[object, Image] = field(default_factory=dict)

    def get_image(
        self, arena: Arena | None, width: int, height: int, pixel_format: PixelFormat
    ) -> Image:
        if (key := (arena, width, height, pixel_format)) not in self.images:
            self.images[key] = self._convert_frame(*key)
        return self.images[key]

    def _convert_frame(
        self, arena: Arena | None, width: int, height: int, pixel_format: PixelFormat
    ) -> Image:
        if arena is None:
            return self.converter.convert_frame(self.raw_frame, width, height, pixel_format)
        full_image = self.get_image(None, *self.full_size, pixel_format)
        arena_image = full_image[arena.y : arena.y + arena.height, arena.x : arena.x + arena.width]
        arena_frame = av.VideoFrame.from_numpy_buffer(arena_image, pixel_format)
        return self.arena_converter.convert_frame(arena_frame, width, height, pixel_format)


@dataclass(frozen=True)
class Frame:
    """A decoded frame, which is converted to an image only on request.

    Attributes:
        index: The frame's index, counted from `first_index` of `decode_video`.
        time: Seconds from the observation's first frame.
        previous_time: The time of the previous frame.
        info: The metadata of the video, with the size of the arena.
        track: The track that a `TrackedCrop` follows, or None for an uncropped frame.
    """

    index: int
    time: float
    previous_time: float
    info: VideoInfo
    _image_source: ImageSource
    track: Track | None = None

    def to_image(self, width: int, height: int, pixel_format: PixelFormat) -> Image:
        """Return the upright image, shape (height, width) if grey and (height, width, 3) if RGB."""
        return self._image_source.get_image(self.info.arena, width, height, pixel_format)

    def with_info(self, info: VideoInfo) -> Frame:
        """Return the same decoded frame, cropped to the arena of `info`."""
        return Frame(self.index, self.time, self.previous_time, info, self._image_source)

    def is_first_in_period(self, period: float, offset: float = 0.0) -> bool:
        """Return whether a sample time `offset` + n · `period` lies in (previous_time, time]."""
        previous, current = ((time - offset) / period for time in (self.previous_time, self.time))
        return math.floor(previous) < math.floor(current)

    def is_nearest_to_sample(self, period: float, offset: float = 0.0) -> bool:
        """Return whether this is the frame nearest to a sample time `offset` + n · `period`."""
        return self.is_first_in_period(period, offset - 0.5 / self.info.frame_rate)


def probe_video(video: Observation | Path, read_header: HeaderReader | None = None) -> VideoInfo:
    """Return the metadata of `video`, reading only the start and the end of each file.

    Only `decode_video` detects corruption in between. The duration is that of the files, regardless
    of the observation's start and end.
    """
    observation = Observation.from_video(video)
    return _apply_arena(VideoSequence.from_observation(observation, read_header).info, observation)


def decode_video(
    video: Observation | Path, start: float = 0.0, first_index: int = 0
) -> Generator[Frame]:
    """Yield the frames from `start` seconds on, with indices that begin at `first_index`.

    Raises:
        VideoError: If a file is unreadable or corrupt. The message names the file.
    """
    sequence = VideoSequence.from_observation(observation := Observation.from_video(video))
    info = _apply_arena(sequence.info, observation)
    full_size = sequence.info.width, sequence.info.height
    indices, previous_time = count(first_index), start - 1 / info.frame_rate
    for file, source in sequence.iter_sources(start):
        _check_aspect_ratio(file.path, source.info, sequence.info, observation)
        converter = FrameConverter(file.path, source.orientation, source.bit_depth)
        arena_converter = FrameConverter(file.path, Orientation(), None)
        for header_time, raw_frame in source.iter_timed_frames(file.to_header_time(start) - 1e-6):
            if (time := file.to_true_time(header_time)) >= start:
                image_source = _DecodedSource(raw_frame, converter, full_size, arena_converter)
                yield Frame(next(indices), time, previous_time, info, image_source)
                previous_time = time


def read_frame_times(video: Observation | Path) -> list[float]:
    """Return the time of each frame of `decode_video`. Packet timestamps are used if reliable."""
    sources = VideoSequence.from_observation(Observation.from_video(video)).iter_sources()
    return [
        file.to_true_time(time) for file, source in sources for time in source.read_frame_times()
    ]


def find_unrecorded_spans(
    observation: Observation, read_header: HeaderReader
) -> tuple[tuple[float, float], ...]:
    """Return the gaps in the observation's timestamp files. If it has none, no file is opened."""
    return probe_video(observation, read_header).unrecorded_spans if observation.timestamps else ()


def can_seek(observation: Observation) -> bool:
    """Return whether every frame and its time can be read without decoding from the start."""
    return all(
        source.can_seek for _, source in VideoSequence.from_observation(observation).iter_sources()
    )


def _apply_arena(info: VideoInfo, observation: Observation) -> VideoInfo:
    if (arena := observation.crop) is None:
        return info
    if arena.x + arena.width > info.width or arena.y + arena.height > info.height:
        raise VideoError(
            f"The crop {arena} does not lie inside the {info.width}×{info.height} frame of "
            f"{observation.video}. Give the left edge, top edge, width and height in pixels."
        )
    return replace(info, width=arena.width, height=arena.height, arena=arena)


def _check_aspect_ratio(
    path: Path, header: VideoInfo, first_header: VideoInfo, observation: Observation
) -> None:
    """Raise if resizing to the first file's size would shift an arena or distort the subject."""
    aspect_change = header.width / header.height / (first_header.width / first_header.height)
    if max(aspect_change, 1 / aspect_change) > (
        MAX_ASPECT_CHANGE_WITH_ARENA if observation.crop else MAX_ASPECT_CHANGE
    ):
        raise VideoError(
            f"{path} is {header.width}×{header.height}, but the observation's first file, "
            f"{observation.video.name}, is {first_header.width}×{first_header.height}. Their "
            "aspect ratios differ, so list them as separate observations."
        )
