"""Detect signal loss: missing, blank or frozen frames.

Compression also makes the frames of a motionless subject identical. Identical frames therefore
count as frozen only if they end in a jump, or start abruptly in a video that otherwise has noise
while nothing moves.
"""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from fgar.cache.records import Batch, RecordFile, RecordSlice
from fgar.core.arrays import BoolArray, FloatArray, Image, RecordArray
from fgar.core.settings import ExtractionSettings
from fgar.core.time_steps import find_runs
from fgar.core.timeline import Gap, UnobservedReason
from fgar.descriptors.protocol import Extractor
from fgar.runtime.jit import compile_kernel
from fgar.video.decoding import Frame
from fgar.video.repeats import MAX_REPEAT_SECONDS
from fgar.video.sequence import MIN_TIMESTAMP_GAP_SECONDS, find_timestamp_gaps
from fgar.video.view import View

MAX_FRAME_RATE = 25
MAX_BLANK_GREY_RANGE = 6
MAX_FADED_CONTRAST_RATIO = 0.1  # relative to the recording's typical contrast
MAX_FROZEN_CHANGE_RATE = 1 / 3  # Key frames and their successors differ even in a frozen video.
MIN_NOISY_PIXEL_FRACTION = 0.2  # of the pixels, between consecutive frames
MIN_JUMP_RATIO = 2.5  # relative to the following movement, and to the video's fast movement
HIGH_QUANTILE = 0.9


class FrameQualityExtractor(Extractor):
    """Per-frame statistics that reveal a loss of the camera's signal."""

    file_suffix, uses_tracked_crop = "vitals", False
    dtype = np.dtype(
        [
            ("range", np.uint8),  # the maximum minus the minimum grey level
            ("contrast", np.uint8),  # the interdecile range, which ignores a caption
            ("changed", np.float32),  # the fraction of pixels that differ from the previous frame
            ("movement", np.float32),
        ]
    )

    def needs_frame(self, frame: Frame) -> bool:
        return frame.is_nearest_to_sample(1 / MAX_FRAME_RATE)

    def get_warmup_seconds(self, settings: ExtractionSettings) -> float:
        return 2 / MAX_FRAME_RATE

    def extract(self, frames: Iterator[Frame], settings: ExtractionSettings) -> Iterator[Batch]:
        view = previous = None
        for frame in frames:
            view = view or View.from_video(frame.info, settings)
            image = view.extract_image(frame, "gray")
            quality = _measure_quality(image, image if previous is None else previous)
            yield Batch(frame.time, np.array([quality], self.dtype))
            previous = image


FRAME_QUALITY = FrameQualityExtractor()


@compile_kernel
def _measure_quality(image: Image, previous: Image) -> tuple[int, int, float, float]:
    levels, changes = np.zeros(256, np.int64), np.zeros(511, np.int64)
    for row in range(image.shape[0]):
        for column in range(row % 2, image.shape[1], 2):
            levels[image[row, column]] += 1
            changes[255 + np.int64(image[row, column]) - previous[row, column]] += 1
    pixel_count, used_levels = levels.sum(), np.flatnonzero(levels)
    low, high = np.searchsorted(np.cumsum(levels), np.array([0.1, 0.9]) * pixel_count)
    # A key frame changes all pixels slightly, so only outliers count as movement.
    below, above = np.searchsorted(np.cumsum(changes), np.array([0.25, 0.75]) * pixel_count)
    excess = np.maximum(np.abs(np.arange(511) - 255) - 12 - 6 * (above - below), 0) * changes
    # Movement both darkens and brightens pixels; a change of lighting does only one.
    movement = min(excess[:255].sum(), excess[256:].sum()) / pixel_count
    return (
        used_levels[-1] - used_levels[0],
        high - low,
        (pixel_count - changes[255]) / pixel_count,
        movement,
    )


def find_gaps(
    file: RecordFile,
    duration: float,
    track_gaps: Iterable[tuple[float, float]],
    span: tuple[float, float],
) -> list[Gap]:
    """Return the `track_gaps` and the signal losses, clipped to `span`.

    `file` has the records of `FRAME_QUALITY` for a video of `duration` seconds.
    """
    start, end = span
    lost = [Gap(*track_gap, UnobservedReason.SUBJECT_LOST) for track_gap in track_gaps]
    return [
        Gap(max(gap.start, start), min(gap.end, end), gap.reason)
        for gap in [*lost, *_find_signal_losses(file, duration)]
        if gap.start < end and gap.end > start
    ]


def _find_signal_losses(file: RecordFile, end: float) -> list[Gap]:
    """Return the gaps in time order, none within another. The video lasts `end` seconds."""
    times, quality = file.times, RecordSlice(file, 0, -1).read_all()
    edges, step = np.append(times, end), float(np.median(np.diff(times, append=end)))
    is_blank = _is_blank(quality, step)
    # A jump to a blank frame or across a gap is no evidence of a freeze.
    is_cut = is_blank | (np.diff(times, prepend=0) > max(MIN_TIMESTAMP_GAP_SECONDS, 3 * step))
    gaps = [Gap(*span, UnobservedReason.UNRECORDED) for span in find_timestamp_gaps(times)]
    for reason, mask in (
        (UnobservedReason.BLANK_FRAMES, is_blank),
        (UnobservedReason.FROZEN_FRAMES, _is_frozen(quality, is_cut, step) & ~is_blank),
    ):
        spans = edges[find_runs(mask)].tolist()
        gaps += [
            Gap(start, stop, reason)
            for start, stop in spans
            if stop - start >= MIN_TIMESTAMP_GAP_SECONDS
        ]
    distinct_gaps: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: gap.start):
        if not distinct_gaps or gap.end > distinct_gaps[-1].end:
            distinct_gaps.append(gap)
    return distinct_gaps


def _is_blank(quality: RecordArray, step: float) -> BoolArray:
    """Mark frames that are uniform, or have far below typical contrast and no movement."""
    contrast, is_blank = quality["contrast"], quality["range"] <= MAX_BLANK_GREY_RANGE
    is_faded = (contrast <= MAX_BLANK_GREY_RANGE) & (
        contrast < MAX_FADED_CONTRAST_RATIO * np.quantile(contrast, 0.9)
    )
    for first, stop in find_runs(is_faded):
        # An overlaid timestamp also changes, but only for single frames.
        moves = np.diff(find_runs(quality["movement"][first:stop] > 0))
        is_blank[first:stop] |= moves.max(initial=0) * step < MAX_REPEAT_SECONDS
    return np.asarray(is_blank)


def _is_frozen(quality: RecordArray, is_cut: BoolArray, step: float) -> BoolArray:
    changed, movement = quality["changed"], quality["movement"]
    frames_per_second, lookahead = max(round(1 / step), 3), round(MAX_REPEAT_SECONDS / step) + 1
    fast_movement = np.quantile(movement[movement > 0], HIGH_QUANTILE) if movement.any() else np.inf
    still_runs = [
        (first, stop)
        for first, stop in find_runs(movement == 0)
        if stop - first >= frames_per_second
    ]
    repeats = [
        first
        + find_runs(
            _compute_change_rate(changed[first:stop], frames_per_second) < MAX_FROZEN_CHANGE_RATE
        )
        for first, stop in still_runs
    ]
    # If 3 in 4 motionless intervals have no repeats, compression has preserved the noise.
    repeating_count = sum(np.diff(runs).max(initial=0) >= frames_per_second for runs in repeats)
    has_noise = len(still_runs) >= 4 * repeating_count
    is_frozen = np.zeros(len(quality), bool)
    for (first, stop), runs in zip(still_runs, repeats, strict=True):
        for run_start, run_stop in runs:
            before = np.quantile(
                changed[max(run_start - frames_per_second, 0) : run_start + 1], 0.25
            )
            is_sudden = before > (0 if has_noise else MIN_NOISY_PIXEL_FRACTION)
            is_frozen[run_start:run_stop] = (
                is_sudden and np.mean(changed[run_start:run_stop] == 0) >= HIGH_QUANTILE
            )
        after = movement[stop + 1 : stop + 1 + lookahead].max(initial=fast_movement)
        if stop < len(quality) and not is_cut[stop] and movement[stop] > MIN_JUMP_RATIO * after:
            frozen_count = _count_frozen_frames(changed[first:stop], frames_per_second)
            is_frozen[stop - frozen_count : stop] = True
    return is_frozen


def _count_frozen_frames(changed: FloatArray, frames_per_second: int) -> int:
    """Count the frames before a jump that change as rarely as those of the last seconds."""
    change_rates = _compute_change_rate(changed, frames_per_second)
    typical_rate = np.quantile(change_rates[-3 * frames_per_second :], 0.25)
    changing_indices = np.flatnonzero(
        change_rates[:-frames_per_second] > typical_rate + MAX_FROZEN_CHANGE_RATE
    )
    return (
        0
        if typical_rate > 2 * MAX_FROZEN_CHANGE_RATE
        else len(change_rates) - int(changing_indices.max(initial=-1)) - 1
    )


def _compute_change_rate(changed: FloatArray, width: int) -> FloatArray:
    """Return the fraction of changed frames in a window of `width` frames around each frame."""
    return np.asarray(cv2.blur((changed > 0).astype(np.float32)[None], (width, 1))[0])
