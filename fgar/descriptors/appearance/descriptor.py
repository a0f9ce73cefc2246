"""The image network's tokens around the motion, a few times per second."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from fgar.cache.records import Batch, BatchWindow
from fgar.core.arrays import FloatArray
from fgar.core.settings import ExtractionSettings, Settings
from fgar.descriptors.appearance.weights import PATCH_SIDE, TOKEN_SIZE, Checkpoint
from fgar.descriptors.attention import Attention, AttentionDescriptor, Square
from fgar.descriptors.protocol import CUT_PERIOD_SECONDS, LOCATION_FIELDS
from fgar.runtime.progress import ProgressCallback
from fgar.video.decoding import Frame
from fgar.video.info import VideoInfo
from fgar.video.view import View

_MIN_REGION_WEIGHT = 0.002  # as a fraction of a frame's total weight


@dataclass(frozen=True)
class Appearance(AttentionDescriptor):
    """One record per region of 2×2 patches. The weights of a frame's records sum to 1."""

    file_suffix = "looks"
    dtype = np.dtype([*LOCATION_FIELDS, ("weight", np.float32), ("values", np.float16, TOKEN_SIZE)])
    title: ClassVar[str] = "Appearance"
    summary: ClassVar[str] = "image features from DINOv2"
    fusion_weight: ClassVar[float] = 1.5
    prior: ClassVar[float] = 1 / 3
    evidence_group: ClassVar[str] = "Appearance"
    cost: ClassVar[float] = 0.1

    checkpoint: Checkpoint = Checkpoint()  # noqa: RUF009
    attention: Attention = Attention()  # noqa: RUF009
    regions_across: int = 7
    frame_rate: float = 4.0
    frame_budget: int = 240
    """A video that would have more frames gets a lower rate, down to `min_frame_rate`."""
    min_frame_rate: float = 1.5
    min_change: float = 3.0
    """Tokens are reused until a patch's mean changes by this many grey levels.

    They are also recomputed at each multiple of `CUT_PERIOD_SECONDS`.
    """

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """A tracked crop is filled by the subject, so all of it is used, at a lower resolution."""
        full_view = Attention(min_side=1.0)
        return cls(attention=full_view, regions_across=4) if settings.is_following else cls()

    def prepare_weights(self, progress: ProgressCallback) -> None:
        self.checkpoint.fetch_file(progress)

    def needs_frame(self, frame: Frame) -> bool:
        period = self._compute_period(frame.info)
        return frame.is_nearest_to_sample(period, period / 2)

    def extract(
        self, frames: Iterator[Frame], settings: ExtractionSettings, motion: Iterator[Batch]
    ) -> Iterator[Batch]:
        from fgar.descriptors.appearance.network import load_image_network

        trajectories = BatchWindow(motion, 2 * self.attention.std_seconds)
        patches_per_side = 2 * self.regions_across
        network = load_image_network(self.checkpoint, patches_per_side)
        cached_means, tokens, next_cut = np.empty(0), np.empty(0, np.float32), -math.inf
        for frame in frames:
            corners = View.from_video(frame.info, settings).corners
            period = self._compute_period(frame.info)
            square = self.attention.find_square(trajectories, frame.time, corners)
            image = square.crop_frame(frame, patches_per_side * PATCH_SIDE)
            means = image.reshape(
                patches_per_side, PATCH_SIDE, patches_per_side, PATCH_SIDE, 3
            ).mean(axis=(1, 3))
            if frame.time >= next_cut or np.abs(means - cached_means).max() >= self.min_change:
                cached_means, tokens = means, network.compute_tokens(image)[1:]
                next_cut = CUT_PERIOD_SECONDS * (frame.time // CUT_PERIOD_SECONDS + 1)
            weights = self.attention.compute_weights(
                trajectories, frame.time, square, patches_per_side
            )
            values, weights, centres = self._pool_regions(tokens, weights, square)
            span = frame.time - period / 2, frame.time + period / 2
            yield self.create_batch(span, values, weights, centres, corners)

    def _compute_period(self, video: VideoInfo) -> float:
        """Return the seconds between frames. Every video gets at least three, to show change."""
        duration = video.duration or math.inf
        rate = min(max(self.frame_budget / duration, self.min_frame_rate), self.frame_rate)
        return min(1 / rate, duration / 3)

    def _pool_regions(
        self, tokens: FloatArray, weights: FloatArray, square: Square
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the mean token, weight and centre of each region that has enough weight."""
        n = self.regions_across
        weighted = (weights[:, None] * tokens).reshape(n, 2, n, 2, -1)
        sums = weighted.sum(axis=(1, 3)).reshape(n * n, -1)
        weights = weights.reshape(n, 2, n, 2).sum(axis=(1, 3)).ravel()
        is_selected = weights >= _MIN_REGION_WEIGHT
        return (
            sums[is_selected] / weights[is_selected, None],
            weights[is_selected],
            square.compute_cell_centres(n)[is_selected],
        )


@dataclass(frozen=True)
class AppearanceChange(Appearance):
    """The same records as `Appearance`, pooled by how each frame differs from the rest."""

    title, summary = "Appearance change", "how appearance changes within a clip"
    pooling = "change"
    fusion_weight = 4.5
