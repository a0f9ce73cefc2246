"""Thumbnails at a low frame rate, which describe the scene even without motion."""

from collections.abc import Iterator

import cv2
import numpy as np

from fgar.cache.records import Batch
from fgar.core.arrays import FloatArray, RecordArray
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.protocol import Descriptor
from fgar.video.decoding import Frame
from fgar.video.view import View

PERIOD_SECONDS = 0.25
WIDTH, HEIGHT = 12, 9
_BRIGHTNESS_OFFSET = 8  # grey levels; limits the amplification of noise in dark frames


class Thumbnails(Descriptor):
    """One record per sampled frame. It is not registered, since no classifier uses it."""

    file_suffix = "thumbnails"
    dtype = np.dtype(
        [
            ("start", np.float64),
            ("end", np.float64),
            ("weight", np.float32),
            ("pixels", np.uint8, 3 * WIDTH * HEIGHT),
        ]
    )

    def needs_frame(self, frame: Frame) -> bool:
        return frame.is_nearest_to_sample(PERIOD_SECONDS)

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float:
        return 0.0

    def extract(self, frames: Iterator[Frame], settings: ExtractionSettings) -> Iterator[Batch]:
        for frame in frames:
            image = View.from_video(frame.info, settings).extract_image(frame, "rgb24")
            pixels = cv2.resize(image, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).ravel()
            yield Batch(frame.time, np.array([(frame.time, frame.time, 1, pixels)], self.dtype))

    def get_values(self, records: RecordArray) -> FloatArray:
        """Return the pixels relative to each frame's mean, for invariance to lighting."""
        pixels = records["pixels"].astype(np.float32)
        return pixels / (pixels.mean(axis=1, keepdims=True) + _BRIGHTNESS_OFFSET)


THUMBNAILS = Thumbnails()
