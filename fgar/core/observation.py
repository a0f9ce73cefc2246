"""An observation: one subject's videos, clock, arena, scored interval and metadata."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self

from fgar.core.crop import MIN_CROP_PIXELS
from fgar.core.errors import DataError
from fgar.core.zones import Ruler, Zone, format_zones, parse_zones

TRUE_RATE_RANGE = 0.1, 100_000.0
"""The minimum and maximum frame rate, in frames per second."""

DETAIL_COLUMNS = (
    *("observation_start", "observation_end", "more_videos", "crop", "true_rate", "timestamps"),
    *("tracks", "track", "zones", "ruler"),
)
"""The columns with which one row describes an observation completely."""

RESERVED_COLUMNS = frozenset(
    {"observation", "video", "subject", *DETAIL_COLUMNS, "label", "group", "start", "end", "split"}
    | {"confidence", "calibrated", "unfamiliar", "new_scene", "remark", "reason", "origin"}
    | {"count", "total", "mean", "latency", "share", "unlabelled", "bin_start", "bin_end"}
    | {"duration", "segments", "predicted", "fold", "is_right", "guess", "similarity", "checked"}
    | {"notes", "file", "unseen", "confirmed", "classes", "removed", "measure", "subjects"}
    | {"zone", "distance", "speed", "unit", "in_training", "observations_file", "reason_code"}
)
"""The columns of fgar's tables. Metadata with such a name gets the prefix `observation_`."""

_PATH_SEPARATOR = "|"


class Arena(NamedTuple):
    """A rectangle in the pixels of an observation's first file."""

    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    def contains_centre_of(self, other: Arena) -> bool:
        x, y = other.x + other.width / 2, other.y + other.height / 2
        return 0 <= x - self.x <= self.width and 0 <= y - self.y <= self.height


@dataclass(frozen=True)
class Observation:
    """One subject's video, with its clock, arena, scored interval and metadata.

    All times, including those of labels, are seconds from the first frame of the first file.

    Attributes:
        videos: A path, or the paths of consecutive files.
        name: A name that is unique in the study. If None, `id` is derived from the first file.
        subject: The animal or person, and the default group for cross-validation.
        start: The start of the scored interval. None is the first frame.
        end: The end of the scored interval. None is the end of the last file.
        crop: The arena, as (x, y, width, height) in pixels of the first file.
        true_rate: Frames per second, which overrides the files' headers.
        timestamps: Files with the time of each frame: one for all videos, or one per video.
        facts: Metadata, such as the treatment. Each key becomes a column of every table.
        tracks: A tracker's output file.
        track: The name of the subject's track in `tracks`.
        zones: Named regions of the frame. Zones with the same name count as one.
        ruler: A line of known length, which converts pixels to centimetres.
        is_recording: False for a clip, which has one label. None until the loader resolves it.
        table: The source table of observations, which holds the current metadata.

    Raises:
        DataError: If there is no video, the interval, crop or rate is invalid, both `true_rate` and
            `timestamps` are set, or `track` is set without `tracks`.
    """

    videos: tuple[Path, ...]
    name: str | None = None
    subject: str | None = None
    start: float | None = None
    end: float | None = None
    crop: Arena | None = None
    true_rate: float | None = None
    timestamps: tuple[Path, ...] = ()
    facts: dict[str, str] = field(default_factory=dict, hash=False)
    tracks: Path | None = None
    track: str | None = None
    zones: tuple[Zone, ...] = ()
    ruler: Ruler | None = None
    is_recording: bool | None = field(default=None, compare=False)
    table: Path | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        normalised = {
            "videos": _to_paths(self.videos),
            "timestamps": _to_paths(self.timestamps),
            "tracks": Path(self.tracks) if self.tracks else None,
            "track": None if self.track is None else str(self.track),
            "zones": parse_zones(self.zones),
            "ruler": Ruler.from_text(self.ruler) if isinstance(self.ruler, str) else self.ruler,
            "crop": None if self.crop is None else _parse_arena(self.crop),
            "facts": {
                _escape_metadata_name(str(name)): str(value) for name, value in self.facts.items()
            },
        }
        vars(self).update(normalised)
        if not self.videos:
            raise DataError("An observation needs a video.")
        if not all(isinstance(time, Real) for time in self.span) or not (
            0 <= self.span[0] < self.span[1]
        ):
            raise DataError(
                f"{self.name or self.video} has the start {self.start} and the end {self.end}. "
                "Give numbers of seconds from its first frame, with the end after the start."
            )
        if self.true_rate is not None and self.timestamps:
            raise DataError(f"{self} has both a true_rate and timestamps. Keep one.")
        if self.track and not self.tracks:
            raise DataError(f"{self} names a track, but no file. Give one in the column 'tracks'.")
        require_true_rate(self.true_rate)

    @classmethod
    def from_video(cls, video: Observation | str | os.PathLike[str]) -> Observation:
        """Return `video` if it is an observation, and otherwise the observation of that path."""
        return video if isinstance(video, Observation) else cls((Path(video),))

    @property
    def video(self) -> Path:
        """The path of the first file."""
        return self.videos[0]

    @property
    def span(self) -> tuple[float, float]:
        """The scored interval in seconds. Its end is infinite if `end` is None."""
        return self.start or 0.0, math.inf if self.end is None else self.end

    @property
    def is_plain(self) -> bool:
        """Whether the path, and optionally `true_rate`, describe the observation completely."""
        identity = self.name, self.subject, self.start, self.crop, self.timestamps, self.facts
        geometry = self.tracks, self.zones, self.ruler
        return not any(identity + geometry) and self.end is None and len(self.videos) == 1

    def with_paths(self, transform: Callable[[Path], Path]) -> Self:
        """Return the observation with `transform` applied to each of its paths."""
        videos, timestamps = (
            tuple(map(transform, paths)) for paths in (self.videos, self.timestamps)
        )
        tracks = self.tracks and transform(self.tracks)
        if (videos, timestamps, tracks) == (self.videos, self.timestamps, self.tracks):
            return self
        return replace(self, videos=videos, timestamps=timestamps, tracks=tracks)

    @property
    def id(self) -> str:
        """The key within a study: `name`, or else the first file, crop, track and interval.

        The subject, metadata, zones, ruler and clock do not affect the key.
        """
        return self.format_name(str)

    def __str__(self) -> str:
        return self.id

    @property
    def view(self) -> tuple[Arena | None, str | None]:
        """The crop and track, which select the subject's pixels in each frame."""
        return self.crop, self.track

    @property
    def short_name(self) -> str:
        """The `id` without directories."""
        return self.format_name(lambda video: video.name)

    def format_name(self, format_path: Callable[[Path], str]) -> str:
        """Return `name`, or else the first path followed by the crop, track and interval."""
        if self.name:
            return self.name
        parts = [format_path(self.video)]
        if self.crop:
            parts.append(f"at {self.crop}")
        if self.track:
            parts.append(f"track {self.track}")
        if self.start or self.end is not None:
            parts.append(format_interval(self.start, self.end))
        return " ".join(parts)

    def to_row(self, format_path: Callable[[Path], str] = str) -> dict[str, Any]:
        """Return the identity and metadata columns, with which every table's rows begin."""
        identity = {"observation": self.format_name(format_path), "subject": self.subject}
        return {"video": format_path(self.video), **identity, **self.facts}

    def to_full_row(self, format_path: Callable[[Path], str] = str) -> dict[str, Any]:
        """Return `to_row` and the other columns that `from_row` needs to rebuild the value."""
        if self.is_plain:
            return self.to_row(format_path) | (
                {"true_rate": self.true_rate} if self.true_rate else {}
            )
        more_videos, timestamps = (
            _PATH_SEPARATOR.join(map(format_path, paths)) or None
            for paths in (self.videos[1:], self.timestamps)
        )
        crop = self.crop and str(self.crop)
        details = self.start, self.end, more_videos, crop, self.true_rate, timestamps
        row = self.to_row(format_path) | dict(zip(DETAIL_COLUMNS, details, strict=False))
        return row | {
            name: cell for name, cell in self.format_geometry_cells(format_path).items() if cell
        }

    def format_geometry_cells(
        self, format_path: Callable[[Path], str] = str
    ) -> dict[str, str | None]:
        """Return the cells `tracks`, `track`, `zones` and `ruler`, with None for unset ones."""
        tracks = format_path(self.tracks) if self.tracks else None
        cells = tracks, self.track, format_zones(self.zones), str(self.ruler or "") or None
        return dict(zip(DETAIL_COLUMNS[-4:], cells, strict=True))

    @classmethod
    def from_row(cls, row: Mapping[str, Any], resolve_path: Callable[[str], Path] = Path) -> Self:
        """Rebuild an observation from the output of `to_full_row`.

        Args:
            row: Cells by column, with numbers already parsed. Every column that is not in
                `RESERVED_COLUMNS` is metadata.
            resolve_path: Converts the text of a path cell to a path.
        """
        more_videos, timestamps = (
            [resolve_path(path) for path in (row.get(column) or "").split(_PATH_SEPARATOR) if path]
            for column in ("more_videos", "timestamps")
        )
        unnamed = cls(
            (resolve_path(row["video"]), *more_videos),
            None,
            row.get("subject") or None,
            row.get("observation_start"),
            row.get("observation_end"),
            row.get("crop") or None,
            row.get("true_rate"),
            tuple(timestamps),
            {
                name: value
                for name, value in row.items()
                if name not in RESERVED_COLUMNS and value is not None
            },
            resolve_path(row["tracks"]) if row.get("tracks") else None,
            row.get("track") or None,
            parse_zones(row.get("zones")),
            row.get("ruler") or None,
        )
        name = row.get("observation") or None
        return (
            unnamed
            if name == unnamed.format_name(lambda _: row["video"])
            else replace(unnamed, name=name)
        )


def format_interval(start: float | None, end: float | None) -> str:
    return f"from {start or 0:g} s to {'the end' if end is None else f'{end:g} s'}"


def is_valid_frame_rate(frame_rate: float | None) -> bool:
    return frame_rate is not None and TRUE_RATE_RANGE[0] <= frame_rate <= TRUE_RATE_RANGE[1]


def require_true_rate(rate: float | None) -> None:
    """Raise a `DataError` if `rate` is set and outside `TRUE_RATE_RANGE`."""
    low, high = TRUE_RATE_RANGE
    if rate is not None and not is_valid_frame_rate(rate):
        raise DataError(f"--true-rate is {rate:g}. Give from {low} to {high:,.0f} frames a second.")


def _to_paths(value: Any) -> tuple[Path, ...]:
    paths = [value] if isinstance(value, str | os.PathLike) else value or ()
    return tuple(path if isinstance(path, Path) else Path(path) for path in paths)


def _parse_arena(value: Any) -> Arena:
    """Parse four numbers, or a string such as "0,0,320,480"."""
    try:
        parts = value.replace(",", " ").split() if isinstance(value, str) else value
        arena = Arena(*(round(float(part)) for part in parts))
    except TypeError, ValueError, OverflowError:
        raise DataError(
            f"The crop is '{value}'. Write X,Y,W,H in pixels, as 0,0,320,480."
        ) from None
    if min(arena.x, arena.y) < 0 or min(arena.width, arena.height) < MIN_CROP_PIXELS:
        raise DataError(
            f"The crop {arena} must begin inside the frame, and be at least {MIN_CROP_PIXELS} "
            "pixels wide and high."
        )
    return arena


def _escape_metadata_name(name: str) -> str:
    is_reserved = name.casefold().replace(" ", "_") in RESERVED_COLUMNS
    return _escape_metadata_name(f"observation_{name}") if is_reserved else name
