"""Motion records from the subject's track, for models whose descriptors read no frames."""

from collections.abc import Iterator

import numpy as np

from fgar.cache.records import Batch
from fgar.core.settings import ExtractionSettings
from fgar.core.track import Track
from fgar.descriptors.clock import CLOCK, WINDOW_STEPS
from fgar.descriptors.protocol import LOCATION_FIELDS, Extractor
from fgar.video.tracked_crop import TrackedCrop

MIN_EXTENT_BODY_LENGTHS = 0.1


class SubjectPath(Extractor):
    """One record for each window of the clock in which the subject moves, and none otherwise.

    Its points are the centre of the tracked crop, which maps to the subject's path in the arena.
    """

    file_suffix, inputs, dependencies = "path", ("track",), (CLOCK,)
    dtype = np.dtype([*LOCATION_FIELDS[:-1], ("points", np.float32, (WINDOW_STEPS + 1, 2))])

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float:
        return 0.0

    def extract(
        self, track: Track, settings: ExtractionSettings, steps: Iterator[Batch]
    ) -> Iterator[Batch]:
        positions, centre = track.position, (TrackedCrop(track, is_head_up=False).side - 1) / 2
        for step in steps:
            start, end = step.records[0]
            path = positions[track.find_frame_index(start) : track.find_frame_index(end) + 1]
            extent = np.hypot(*(np.fmax.reduce(path) - np.fmin.reduce(path)))
            record_count = int(extent >= MIN_EXTENT_BODY_LENGTHS * track.size)
            yield Batch(
                step.time, np.array([(start, end, 1, 0.5, centre)] * record_count, self.dtype)
            )


SUBJECT_PATH = SubjectPath()
