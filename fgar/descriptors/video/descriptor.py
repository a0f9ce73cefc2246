"""The video network's pooled output for each window, with the patches that it attended to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import median
from typing import ClassVar, Self

import cv2
import numpy as np

from fgar.cache.records import Batch, BatchWindow
from fgar.core.arrays import FloatArray, Image
from fgar.core.errors import FgarError
from fgar.core.segment import Segment, has_timeline_labels
from fgar.core.settings import ExtractionSettings, Settings
from fgar.datasets.gaps import NO_ACTION
from fgar.descriptors.attention import Attention, AttentionDescriptor, Square
from fgar.descriptors.devices import require_torch
from fgar.descriptors.protocol import CUT_PERIOD_SECONDS, LOCATION_FIELDS
from fgar.descriptors.video.weights import OUTPUT_SIZE, WEIGHTS
from fgar.runtime.progress import ProgressCallback
from fgar.video.decoding import Frame
from fgar.video.info import VideoInfo
from fgar.video.view import View

WINDOW_SECONDS = 0.5, 1.0, 2.0, 5.0, 10.0
"""Each divides `CUT_PERIOD_SECONDS`, so that no window spans two parts of a recording."""
PATCHES_PER_WINDOW = 8  # those with the most attention
_FEATURE_NAME = "The video network"
_CHANGE_GRID_SIDE = 12  # cells across the image, for change detection


@dataclass(frozen=True)
class VideoDescriptor(AttentionDescriptor):
    """The records of one window have the same values, and their weights sum to 1."""

    file_suffix = "video"
    dtype = np.dtype(
        [*LOCATION_FIELDS, ("weight", np.float32), ("values", np.float16, OUTPUT_SIZE)]
    )
    title: ClassVar[str] = "Video network"
    summary: ClassVar[str] = "video features from V-JEPA 2, which are slow to compute"
    fusion_weight: ClassVar[float] = 3.0
    evidence_group: ClassVar[str] = title
    shares_memory = True

    side: int = Settings.video_side
    n_frames: int = Settings.video_frames
    attention: Attention = Attention()  # noqa: RUF009
    window: float = 2.0
    max_clip_seconds: float = 10.0
    """A video of up to this duration is a single window."""
    min_change: float = 3.0
    """An output is reused until a cell's mean changes by this many grey levels.

    It is also recomputed at each multiple of `CUT_PERIOD_SECONDS`.
    """
    sha256: str = WEIGHTS.sha256

    def __post_init__(self) -> None:
        # An untrusted model file must not control what is downloaded, or exhaust memory.
        if self.sha256 != WEIGHTS.sha256:
            raise FgarError(f"unsupported video network weights, SHA-256 digest {self.sha256}")
        Settings(video_side=self.side, video_frames=self.n_frames)

    @classmethod
    def fetch_requirements(cls, settings: Settings, progress: ProgressCallback) -> None:
        """Check for PyTorch. `prepare_weights` downloads later, as motion features may suffice."""
        require_torch(_FEATURE_NAME)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        attention = Attention(min_side=1.0) if settings.is_following else Attention()
        return cls(settings.video_side, settings.video_frames, attention)

    def adapt_to_segments(self, segments: Sequence[Segment]) -> Self:
        """Select the longest window that the median bout nearly fills."""
        bouts = [segment for segment in segments if segment.label != NO_ACTION]
        if not has_timeline_labels(bouts):
            return self
        median_seconds = median(s.span[1] - s.span[0] for s in bouts if s.observation.is_recording)
        window = max(
            (w for w in WINDOW_SECONDS if w <= 1.15 * median_seconds), default=WINDOW_SECONDS[0]
        )
        return replace(self, window=window, max_clip_seconds=window)

    @classmethod
    def get_context_seconds(cls, segments: Sequence[Segment]) -> float:
        return cls().adapt_to_segments(segments).window

    def prepare_weights(self, progress: ProgressCallback) -> None:
        require_torch(_FEATURE_NAME)
        WEIGHTS.fetch_file(progress)

    def estimate_seconds(self, video: VideoInfo, worker_count: int) -> float:
        require_torch(_FEATURE_NAME)
        from fgar.descriptors.video.runner import measure_window_seconds

        window_count = max(1, round(video.duration / self._get_window_seconds(video)))
        return window_count * measure_window_seconds(self.side, self.n_frames, worker_count)

    def needs_frame(self, frame: Frame) -> bool:
        period = self._get_window_seconds(frame.info) / self.n_frames
        return frame.is_nearest_to_sample(period, period / 2) or frame.index == 0

    def extract(
        self, frames: Iterator[Frame], settings: ExtractionSettings, motion: Iterator[Batch]
    ) -> Iterator[Batch]:
        from fgar.descriptors.video.runner import describe_window

        trajectories = BatchWindow(motion, 2 * self.attention.std_seconds)
        cached_cells: FloatArray = np.empty(0)
        next_cut = 0.0
        for start, end, window_frames in self._iterate_windows(frames):
            corners = View.from_video(window_frames[0].info, settings).corners
            squares = self._find_squares(trajectories, window_frames, corners)
            images = np.stack(
                [s.crop_frame(f, self.side) for s, f in zip(squares, window_frames, strict=True)]
            )
            cells = _compute_cell_means(images)
            if start >= next_cut or np.abs(cells - cached_cells).max() >= self.min_change:
                cached_cells, (values, attention) = cells, describe_window(images)
                next_cut = CUT_PERIOD_SECONDS * (start // CUT_PERIOD_SECONDS + 1)
            weights = attention.sum(axis=0).ravel()
            strongest = np.argsort(-weights)[:PATCHES_PER_WINDOW]
            centres = squares[len(squares) // 2].compute_cell_centres(len(attention.T))[strongest]
            yield self.create_batch((start, end), values, weights[strongest], centres, corners)

    def _get_window_seconds(self, video: VideoInfo) -> float:
        return video.duration if 0 < video.duration <= self.max_clip_seconds else self.window

    def _iterate_windows(
        self, frames: Iterator[Frame]
    ) -> Iterator[tuple[float, float, list[Frame]]]:
        """Yield each window's start, end and evenly spaced frames, repeated if too few."""
        for start, group in groupby(frames, self._get_window_start):
            window_frames = list(group)
            video, times = window_frames[0].info, np.array([frame.time for frame in window_frames])
            window = self._get_window_seconds(video)
            if start and abs(video.duration - start) < window / 2:
                continue  # The remainder is too short to show an action.
            end = min(start + window, video.duration) if video.duration > start else start + window
            sample_times = start + (np.arange(self.n_frames) + 0.5) / self.n_frames * (end - start)
            yield (
                start,
                end,
                [window_frames[n] for n in np.abs(sample_times[:, None] - times).argmin(axis=1)],
            )

    def _get_window_start(self, frame: Frame) -> float:
        window = self._get_window_seconds(frame.info)
        return window * (frame.time // window)

    def _find_squares(
        self, trajectories: BatchWindow, frames: list[Frame], corners: FloatArray
    ) -> list[Square]:
        """Return equal squares on a straight path, since the network reads jitter as motion."""
        squares = [
            self.attention.find_square(trajectories, frame.time, corners) for frame in frames
        ]
        side, steps = float(np.mean([square.side for square in squares])), np.arange(len(squares))
        slope, first = np.polyfit(steps, [(square.x, square.y) for square in squares], 1)
        path = np.clip(first + steps[:, None] * slope, corners[0] + side / 2, corners[1] - side / 2)
        return [Square(x, y, side) for x, y in path.tolist()]


def _compute_cell_means(images: Image) -> FloatArray:
    size = _CHANGE_GRID_SIDE, _CHANGE_GRID_SIDE
    return np.array(
        [cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images], float
    )
