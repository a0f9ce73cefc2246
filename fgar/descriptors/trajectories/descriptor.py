"""The three histograms along a trajectory, which share one extraction."""

from collections.abc import Iterator
from functools import cache
from typing import ClassVar

import numpy as np

from fgar.cache.records import Batch
from fgar.core.arrays import FloatArray, IntArray, RecordArray
from fgar.core.settings import ExtractionSettings
from fgar.descriptors.protocol import Descriptor, Extractor
from fgar.descriptors.trajectories.extraction import TRAJECTORY_DTYPE, track_points
from fgar.descriptors.trajectories.patches import MAX_BYTE
from fgar.descriptors.trajectories.tracking import TRAJECTORY_STEPS
from fgar.video.decoding import Frame
from fgar.video.repeats import MAX_REPEAT_SECONDS


class DenseTrajectories(Extractor):
    file_suffix = "tracks"
    dtype = TRAJECTORY_DTYPE
    cost = 0.03

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float | None:
        """A trajectory lasts `TRAJECTORY_STEPS`, and its seed depends on as many earlier steps."""
        if settings.seeding == "vacant" or settings.frame_rate is None:
            return None
        # The search for repeated frames needs two runs of repeats to synchronise.
        return (2 * TRAJECTORY_STEPS + 2) / settings.frame_rate + 2 * MAX_REPEAT_SECONDS

    def extract(self, frames: Iterator[Frame], settings: ExtractionSettings) -> Iterator[Batch]:
        return track_points(frames, settings)


TRAJECTORIES = DenseTrajectories()


class Histograms(DenseTrajectories, Descriptor):
    columns: ClassVar[slice]
    parts: ClassVar[tuple[str, ...]]
    """A caption for each histogram in the descriptor."""
    evidence_group = "Motion"
    can_mirror = True

    def mirror_records(self, records: RecordArray, axis: int) -> RecordArray:
        """Mirror the histograms and the position. The points are only drawn, and stay unchanged."""
        mirrored = np.frombuffer(bytearray(records.tobytes()), records.dtype)
        permutation = _compute_mirror_permutation(axis)[self.columns]
        mirrored["histograms"][:, self.columns] = records["histograms"].take(permutation, axis=1)
        mirrored["position"][:, axis] = 1 - records["position"][:, axis]
        return mirrored

    def get_values(self, records: RecordArray) -> FloatArray:
        return records["histograms"][:, self.columns] * np.float32(1 / MAX_BYTE)


@cache
def _compute_mirror_permutation(axis: int) -> IntArray:
    """Return the source index of each histogram value when `axis` is flipped."""
    parts, first = [], 0
    # HOG, HOF, MBH x and MBH y. The flow along that axis changes sign, and so does its gradient.
    for n_bins, is_negated in (8, False), (9, False), (8, axis == 0), (8, axis == 1):
        columns, bins = first + np.arange(12 * n_bins).reshape(3, 2, 2, n_bins), np.arange(n_bins)
        bins[:8] = (4 * (axis == 0) + 4 * is_negated - bins[:8]) % 8
        parts.append(np.flip(columns, 1 + axis)[..., bins].ravel())
        first += columns.size
    return np.concatenate(parts)


class Hog(Histograms):
    title, summary = "HOG", "edges"
    columns, parts = slice(0, 96), ("HOG: edges",)
    evidence_group = "Appearance"
    describes_motion = False
    fusion_weight = 0.5  # It describes the scene as much as the action.


class Hof(Histograms):
    title, summary = "HOF", "motion"
    columns, parts = slice(96, 204), ("HOF: motion",)


class Mbh(Histograms):
    title, summary = "MBH", "motion boundaries, or motion relative to the surroundings"
    columns = slice(204, 396)
    parts = ("MBH x: change in\nsideways motion", "MBH y: change in\nvertical motion")
    fusion_weight = 2.0  # It is two descriptors, for x and for y.


HISTOGRAMS = {"hog": Hog(), "hof": Hof(), "mbh": Mbh()}
