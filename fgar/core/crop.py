"""The rectangular region of the frame that a model processes."""

from dataclasses import dataclass

from fgar.core.errors import FgarError

MIN_CROP_PIXELS = 16


@dataclass(frozen=True)
class Crop:
    """A rectangle in a frame of a given size, for `Settings.crop`.

    In a video of another size, the rectangle is scaled in proportion. All values are in pixels.

    Attributes:
        x: The left edge.
        y: The top edge.
        width: The width of the rectangle, at least 16.
        height: The height of the rectangle, at least 16.
        frame_width: The width of the frame to which the coordinates refer.
        frame_height: The height of that frame.

    Raises:
        FgarError: If the rectangle is too small, or extends outside the frame.
    """

    x: int
    y: int
    width: int
    height: int
    frame_width: int
    frame_height: int

    def __post_init__(self) -> None:
        fits_horizontally = 0 <= self.x < self.x + self.width <= self.frame_width
        fits_vertically = 0 <= self.y < self.y + self.height <= self.frame_height
        if not (fits_horizontally and fits_vertically):
            raise FgarError(
                f"The crop {self} does not lie inside the {self.frame_width}×{self.frame_height} "
                "frame. Give the left edge, top edge, width and height in pixels."
            )
        if min(self.width, self.height) < MIN_CROP_PIXELS:
            raise FgarError(
                f"The crop {self} must be at least {MIN_CROP_PIXELS} pixels wide and high, not "
                f"{self.width}×{self.height}."
            )

    def __str__(self) -> str:
        return f"{self.x},{self.y},{self.width},{self.height}"
