"""The common interface of video files, directories of frames and TIFF stacks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import av

from fgar.video.conversion import Orientation, is_16_bit, to_uint16_array
from fgar.video.info import ASSUMED_FRAME_RATE, VideoInfo

BIT_DEPTH_SAMPLE_COUNT = 5
TimedFrames = Iterator[tuple[float, av.VideoFrame]]


class FrameSource(ABC):
    """A reader of raw frames. Times are header times, in seconds from the first frame."""

    info: VideoInfo
    orientation: Orientation
    is_16_bit: bool

    @abstractmethod
    def iter_timed_frames(self, start: float) -> TimedFrames:
        """Yield (time, frame) from `start` seconds on, possibly preceded by earlier frames."""

    @abstractmethod
    def read_frame_times(self) -> list[float]: ...

    @property
    def can_seek(self) -> bool:
        return True

    @cached_property
    def bit_depth(self) -> int | None:
        """The number of bits in use, estimated from a few frames, or None unless `is_16_bit`.

        Scientific cameras fill only the lowest 10, 12 or 14 bits.
        """
        if not self.is_16_bit:
            return None
        interval = (self.info.duration or 0.0) / BIT_DEPTH_SAMPLE_COUNT
        max_value = max(
            int(to_uint16_array(frame).max())
            for index in range(BIT_DEPTH_SAMPLE_COUNT)
            for _, frame in islice(self.iter_timed_frames(index * interval), 1)
        )
        return next(bit_depth for bit_depth in (8, 10, 12, 14, 16) if max_value < 2**bit_depth)


class ImageSequence(FrameSource):
    """Images without timestamps, which are timed at `ASSUMED_FRAME_RATE`."""

    def __init__(self, frame_count: int) -> None:
        self._frame_count = frame_count
        first_frame = next(self._read_frames(0))
        self.orientation = Orientation.from_frame(first_frame)
        self.is_16_bit = is_16_bit(first_frame)
        self.info = VideoInfo(
            *self.orientation.transform_size(first_frame.width, first_frame.height),
            float(ASSUMED_FRAME_RATE),
            frame_count / ASSUMED_FRAME_RATE,
            has_header_rate=False,
        )

    def iter_timed_frames(self, start: float) -> TimedFrames:
        times = [time for time in self.read_frame_times() if time >= start]
        return zip(times, self._read_frames(self._frame_count - len(times)), strict=True)

    def read_frame_times(self) -> list[float]:
        return [index / ASSUMED_FRAME_RATE for index in range(self._frame_count)]

    @abstractmethod
    def _read_frames(self, first_index: int) -> Iterator[av.VideoFrame]:
        """Yield the frames from `first_index` on."""
