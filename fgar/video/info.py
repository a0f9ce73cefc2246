"""The metadata of a video, which is available without decoding all frames."""

from dataclasses import dataclass

from fgar.core.observation import Arena

ASSUMED_FRAME_RATE = 30


@dataclass(frozen=True)
class VideoInfo:
    """The metadata of a video as displayed: upright, with square pixels. Times are in seconds."""

    width: int
    height: int
    frame_rate: float
    duration: float
    has_header_rate: bool = True
    """If False, times come from `ASSUMED_FRAME_RATE`, or from the user's rate or timestamps."""
    start_offset: float = 0.0
    """The time of the first frame on a player's clock, which starts at the start of the file."""
    file_duration: float | None = None
    """The duration that players display, which includes any longer audio stream."""
    is_last_frame_truncated: bool = False
    """Whether the file ends within a frame. That frame is dropped."""
    arena: Arena | None = None
    """The region to which frames are cropped, or None for the full frame."""
    unrecorded_spans: tuple[tuple[float, float], ...] = ()
    """The (start, end) spans in which a timestamp file lists no frame."""
