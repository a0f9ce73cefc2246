"""The banner below a rendered video: the current labels and, for a recording, its timeline."""

import cv2
import numpy as np

from fgar.core.arrays import Image
from fgar.core.class_groups import ClassGroups
from fgar.core.timeline import Timeline
from fgar.plots.overlays import get_palette_colours

TEXT_HEIGHT, ROW_HEIGHT, MARGIN = 48, 14, 12
_DARK, _WHITE, _GREY = 24, (255, 255, 255), (170, 170, 170)


class Banner:
    def __init__(
        self, timeline: Timeline, classes: list[str], width: int, has_timeline: bool
    ) -> None:
        self._timeline, self._font = timeline, cv2.FontFace("uni")
        colours = get_palette_colours(np.arange(len(classes))).tolist()
        self._colours = dict(zip(classes, colours, strict=True))
        self._spans = np.array([bout.span for bout in timeline.segments]).reshape(-1, 2)
        class_groups = ClassGroups.from_segments(timeline.segments, strict=True)
        rows = {
            class_groups.classes[n]: row
            for row, class_group in enumerate(class_groups.members)
            for n in class_group
        }
        timeline_height = (
            ROW_HEIGHT * max(len(class_groups.members), 1) + MARGIN if has_timeline else 0
        )
        self._background = np.full((TEXT_HEIGHT + timeline_height, width, 3), _DARK, np.uint8)
        for bout in timeline.segments if has_timeline else ():
            left, right = map(self._to_x, bout.span)
            top = TEXT_HEIGHT + ROW_HEIGHT * rows[bout.label]
            self._background[top : top + ROW_HEIGHT - 2, left : right + 1] = self._colours[
                bout.label
            ]

    def render_frame(self, time: float, caption: str) -> Image:
        """Return the banner at `time` seconds, with `caption` in small type at the right."""
        image, timeline, x = self._background.copy(), self._timeline, MARGIN
        active_indices = np.flatnonzero(
            (self._spans[:, 0] <= time) & (time < self._spans[:, 1])
        ).tolist()
        for index in active_indices:
            label, prediction = timeline.segments[index].label, timeline.segments[index].prediction
            cv2.circle(image, (x + 8, TEXT_HEIGHT // 2), 8, self._colours[label], -1, cv2.LINE_AA)
            x = self._draw_text(image, label, x + 24, 24, _WHITE)
            details = "manual label"
            if prediction and not any(start <= time < end for start, end in prediction.confirmed):
                details = f"{min(prediction.confidence or 0.0, 0.99):.0%}"
                details += ", unfamiliar" if prediction.is_novel else ""
            x = self._draw_text(image, details, x + 8, 17, _GREY) + 2 * MARGIN
        if not active_indices:
            self._draw_text(image, "no label", x, 20, _GREY)
        caption_width = cv2.getTextSize((0, 0), caption, (0, 0), self._font, 15)[2]
        self._draw_text(image, caption, max(x, image.shape[1] - MARGIN - caption_width), 15, _GREY)
        image[TEXT_HEIGHT - 4 : -MARGIN + 2, self._to_x(time) : self._to_x(time) + 2] = _WHITE
        return image

    def _to_x(self, time: float) -> int:
        fraction = min((time - self._timeline.span[0]) / self._timeline.duration, 1)
        return MARGIN + round(fraction * (self._background.shape[1] - 2 * MARGIN))

    def _draw_text(
        self, image: Image, text: str, x: int, size: int, colour: tuple[int, ...]
    ) -> int:
        """Draw `text` from `x`, and return the x coordinate of its end."""
        (end, _), _ = cv2.putText(image, text, (x, TEXT_HEIGHT // 2 + 8), colour, self._font, size)
        return int(end)
