"""Cache a video's frames as small JPEG images, for random access during training."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import PIL.Image

from fgar.cache.records import Batch, RecordSlice
from fgar.core.arrays import Image, IntArray
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.cnn3d.sampling import create_square_resizer
from fgar.descriptors.protocol import Extractor
from fgar.encoding.clips import Clip
from fgar.video.decoding import Frame

JPEG_QUALITY = 95


@dataclass(frozen=True)
class JpegFrames(Extractor):
    """Each batch is one frame, and its records are the bytes of that frame's JPEG."""

    file_suffix = "pictures"
    dtype = np.dtype(np.uint8)

    network_side: int

    @property
    def side(self) -> int:
        """The network's side times 256/224, to leave room for crops."""
        return self.network_side * 8 // 7

    def get_cache_key(self, settings: ExtractionSettings) -> object:
        return settings.crop, self.side, JPEG_QUALITY

    def extract(
        self, frames: Iterator[Frame], settings: ExtractionSettings, *needed: Iterator[Batch]
    ) -> Iterator[Batch]:
        first_frame = next(frames)
        resize_to_square = create_square_resizer(first_frame.info, settings, self.side)
        for frame in chain([first_frame], frames):
            PIL.Image.fromarray(resize_to_square(frame)).save(
                jpeg := io.BytesIO(), "JPEG", quality=JPEG_QUALITY
            )
            yield Batch(frame.time, np.frombuffer(jpeg.getvalue(), self.dtype))

    def select_clip_frames(self, clip: Clip) -> RecordSlice:
        """Select frames by the segment's times, since the clip's steps omit the video's ends."""
        return clip.cached.load_records(self).select_interval(*clip.segment.span)


def read_jpeg_frames(frames: RecordSlice, indices: IntArray) -> Image:
    """Decode the images at `indices` of `frames`, shape (n_indices, side, side, 3)."""
    steps = (frames.first + indices).tolist()
    jpegs = (RecordSlice(frames.file, step, step + 1).read_all().tobytes() for step in steps)
    return np.stack([np.asarray(PIL.Image.open(io.BytesIO(jpeg))) for jpeg in jpegs])
