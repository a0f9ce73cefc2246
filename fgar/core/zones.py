"""Named regions of an arena, and the ruler that converts pixels to centimetres."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from fgar.core.errors import DataError

ZONE_SEPARATOR = "|"
MAX_VERTEX_COUNT = 200


@dataclass(frozen=True)
class Zone:
    """A named circle, rectangle or polygon.

    Attributes:
        name: A non-empty name without "|".
        coordinates: In pixels of the full frame: X,Y,R for a circle, X,Y,W,H for a rectangle, or
            the X,Y of each vertex for a polygon.
    """

    name: str
    coordinates: tuple[float, ...]

    def __post_init__(self) -> None:
        count = len(self.coordinates)
        is_polygon = count in range(6, 2 * MAX_VERTEX_COUNT + 1, 2)
        if not (is_polygon or (count in (3, 4) and min(self.coordinates[2:]) > 0)) or not self.area:
            raise DataError(
                f"The zone '{self}' has no area. Give a circle as X,Y,R, a rectangle as X,Y,W,H, "
                f"or 3 to {MAX_VERTEX_COUNT} polygon vertices as X,Y,X,Y,X,Y."
            )
        if not self.name or ZONE_SEPARATOR in self.name:
            raise DataError(f"The zone '{self}' needs a name without |, as in 'centre: 50,50,20'.")

    def __str__(self) -> str:
        return f"{self.name}: {_format_numbers(self.coordinates)}"

    @property
    def vertices(self) -> list[tuple[float, float]]:
        """The (x, y) vertices of the outline. A circle is approximated by 60."""
        match self.coordinates:
            case x, y, radius:
                angles = (math.tau * index / 60 for index in range(60))
                return [
                    (x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles
                ]
            case x, y, width, height:
                return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        return list(zip(self.coordinates[::2], self.coordinates[1::2], strict=True))

    @property
    def edges(self) -> list[tuple[tuple[float, float], tuple[float, float]]]:
        """The pairs of consecutive vertices of the closed outline."""
        return list(pairwise([*self.vertices, self.vertices[0]]))

    @property
    def area(self) -> float:
        """The area in square pixels, by the shoelace formula."""
        return abs(sum(x * next_y - y * next_x for (x, y), (next_x, next_y) in self.edges)) / 2


@dataclass(frozen=True)
class Ruler:
    """A line of known physical length, which calibrates distances.

    Attributes:
        ends: The endpoints as X,Y,X,Y, in pixels of the full frame.
        centimetres: The physical length of the line.
    """

    ends: tuple[float, ...]
    centimetres: float

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse "X,Y,X,Y=CM" or "PIXELS=CM". Raise `DataError` for any other text."""
        line_text, _, length_text = text.casefold().removesuffix("cm").partition("=")
        ends = _parse_numbers(line_text.strip().removesuffix("px"))
        lengths = _parse_numbers(length_text.replace(",", "."))
        ends = (0.0, 0.0, *ends, 0.0) if len(ends) == 1 else ends
        if len(ends) != 4 or ends[:2] == ends[2:] or len(lengths) != 1 or lengths[0] <= 0:
            raise DataError(
                f"The ruler '{text}' is invalid. Give a line's endpoints in pixels and its length "
                "in centimetres, as 20,40,420,40=50, or its length in both units, as 400=50."
            )
        return cls(ends, lengths[0])

    def __str__(self) -> str:
        return f"{_format_numbers(self.ends)}={self.centimetres:g}"

    @property
    def centimetres_per_pixel(self) -> float:
        return self.centimetres / math.dist(self.ends[:2], self.ends[2:])


def parse_zones(zones: str | Mapping[str, Any] | Iterable[Zone] | None) -> tuple[Zone, ...]:
    """Parse "centre: 50,50,20 | nest: 0,0,30,30", or a mapping from names to coordinates."""
    if isinstance(zones, str):
        parts = (part.rpartition(":") for part in zones.split(ZONE_SEPARATOR) if part.strip())
        zones = [Zone(name.strip(), _parse_numbers(text)) for name, _, text in parts]
    elif isinstance(zones, Mapping):
        zones = [Zone(name, tuple(map(float, values))) for name, values in zones.items()]
    return tuple(zones or ())


def format_zones(zones: Iterable[Zone]) -> str | None:
    """Return the text that `parse_zones` reads, or None if there are no zones."""
    return f" {ZONE_SEPARATOR} ".join(map(str, zones)) or None


def _parse_numbers(text: str) -> tuple[float, ...]:
    """Return the numbers in `text`, or an empty tuple if it contains anything else."""
    parts = re.sub(r"[,;()\[\]]", " ", text).split()
    are_numbers = all(re.fullmatch(r"-?(\d{1,9}\.?\d*|\.\d+)", part) for part in parts)
    return tuple(map(float, parts)) if are_numbers else ()


def _format_numbers(numbers: Iterable[float]) -> str:
    return ",".join(f"{number:.2f}".rstrip("0").removesuffix(".") for number in numbers)
