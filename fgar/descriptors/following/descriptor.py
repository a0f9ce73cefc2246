"""Three descriptors of a followed subject, which share one extraction."""

from collections.abc import Iterator
from itertools import chain
from typing import ClassVar, cast

import numpy as np

from fgar.cache.records import Batch
from fgar.core.arrays import FloatArray, RecordArray
from fgar.core.observation import Arena
from fgar.core.settings import ExtractionSettings
from fgar.core.track import Track
from fgar.descriptors.following import locomotion, posture
from fgar.descriptors.protocol import LOCATION_FIELDS, Descriptor, Pooling
from fgar.video.decoding import Frame

PERIOD_SECONDS = 0.08


class SubjectDescriptor(Descriptor):
    """One record per sampled frame."""

    file_suffix, inputs = "subject", ("frames", "track")
    dtype = np.dtype(
        [
            *LOCATION_FIELDS,
            ("weight", np.float32),
            ("posture", np.float16, posture.SHAPE),
            ("locomotion", np.float16, locomotion.LOCOMOTION_SIZE),
            ("place", np.float16, locomotion.POSITION_SIZE),
        ]
    )
    pooling: ClassVar[Pooling] = "mean"

    def get_cache_key(self, settings: ExtractionSettings) -> object:
        return PERIOD_SECONDS

    def needs_frame(self, frame: Frame) -> bool:
        return frame.is_nearest_to_sample(PERIOD_SECONDS)

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float:
        return 0.0

    def extract(
        self, frames: Iterator[Frame], track: Track, settings: ExtractionSettings
    ) -> Iterator[Batch]:
        first = next(frames)
        arena = cast(Arena, first.info.arena)  # A tracked crop always states its arena.
        locomotion_values = locomotion.compute_locomotion(track)
        position_values = locomotion.compute_position(track, arena)
        for frame in chain([first], frames):
            record, row = np.ones(1, self.dtype), track.find_frame_index(frame.time)
            record["start"] = record["end"] = frame.time
            record["position"], record["points"] = 0.5, frame.info.width / 2
            image = frame.to_image(posture.SIDE, posture.SIDE, "gray")
            record["posture"] = posture.compute_histograms(image)
            record["locomotion"], record["place"] = locomotion_values[row], position_values[row]
            yield Batch(frame.time, record)


class Posture(SubjectDescriptor):
    title, summary = "Posture", "the shape of a followed subject"
    evidence_group = title
    fusion_weight = 3.0
    # Most of its variance comes from the background, and little from the action.
    timeline_gain = 100.0
    can_mirror = True

    def get_values(self, records: RecordArray) -> FloatArray:
        return posture.decompose_by_symmetry(records["posture"].astype(np.float32))

    def mirror_records(self, records: RecordArray, axis: int) -> RecordArray:
        mirrored = records.copy()
        mirrored["posture"] = posture.mirror_histograms(records["posture"], axis)
        return mirrored


class Locomotion(SubjectDescriptor):
    title = "Locomotion"
    summary = "a followed subject's speed, turn rate and distance to its neighbour"
    evidence_group = title
    fusion_weight = 3.0
    timeline_gain = 16.0
    can_mirror = True

    def get_values(self, records: RecordArray) -> FloatArray:
        return records["locomotion"].astype(np.float32)

    def mirror_records(self, records: RecordArray, axis: int) -> RecordArray:
        mirrored = records.copy()
        mirrored["locomotion"][:, : locomotion.SIGNED_VALUE_COUNT] *= -1
        return mirrored


class Position(SubjectDescriptor):
    title, summary = "Place", "a followed subject's position and direction in the arena"
    evidence_group = title
    fusion_weight = 3.0
    prior = 0.02  # It does not generalise to another arena.
    describes_motion = False

    def get_values(self, records: RecordArray) -> FloatArray:
        return records["place"].astype(np.float32)


SUBJECT = Posture()
"""The three descriptors share one record file, so any of them extracts it."""
