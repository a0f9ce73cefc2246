"""Estimate an arena's background, and detect its subject, from the first frames with motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import cv2
import numpy as np

from fgar.core.arrays import FloatArray, Image
from fgar.core.observation import Observation
from fgar.tracking.blobs import Blob, find_contours, subtract_background, to_log_intensity
from fgar.tracking.spots import find_dominant_spot
from fgar.video.decoding import Frame

SAMPLING_PERIOD_SECONDS = 0.5
SAMPLE_COUNT = 32
MAX_CHANGED_FRAMES = 24 * SAMPLE_COUNT
MAX_SAMPLE_PIXELS, MAX_COARSE_PIXELS = 1280 * 960, 320 * 240
TARGET_LENGTH_PIXELS = 20  # Frames are resized so that the subject has about this length.
MIN_CONTRAST = 12.0  # log intensity
MAX_AREA_FRACTION = 0.1  # of the arena
MIN_DISTINCT_POSITIONS, MIN_RANGE_BODY_LENGTHS = 5, 4.0
MAX_AREA_RATIO = 1.8  # between a typical blob and the median blob
MAX_CROWDED_FRACTION = 1 / 3  # of the samples
MIN_AREA_STABILITY, MIN_RELIABLE_AREA_STABILITY = 0.6, 0.85


@dataclass(frozen=True)
class SubjectModel:
    """The background and the subject's appearance. Lengths are in the pixels of `background`."""

    background: FloatArray
    sign: int
    """1 if the subject is lighter than the background, and −1 if it is darker."""
    threshold: float
    area: float
    length: float
    is_reliable: bool
    """Whether it was detected as one blob of stable area, at many distinct positions."""


@dataclass(frozen=True)
class DetectionResult:
    subject: SubjectModel | None
    reason: str = ""
    """Why `subject` is None, as a clause for an error message."""


class BackgroundEstimator:
    """Samples evenly among the frames that changed, so that a long rest counts as one frame."""

    def __init__(self, observation: Observation) -> None:
        self._is_arena, self._span = bool(observation.crop), observation.span
        self._samples: list[Image] = []
        self._previous_image: FloatArray | None = None
        self._changed_count, self._stride = 0, 1
        self._result: DetectionResult | None = None

    def add_frame(self, frame: Frame) -> bool:
        """Process `frame`, and return whether more frames are needed."""
        duration = min(self._span[1], frame.info.duration) - self._span[0]
        if self._samples and not frame.is_first_in_period(
            min(SAMPLING_PERIOD_SECONDS, duration / SAMPLE_COUNT)
        ):
            return True
        size = frame.info.width, frame.info.height
        image = to_log_intensity(frame.to_image(*_limit_size(size, MAX_COARSE_PIXELS), "gray"))
        if (
            self._previous_image is not None
            and np.abs(subtract_background(self._previous_image, image)).max() < MIN_CONTRAST
        ):
            return True
        if self._changed_count % self._stride == 0:
            self._samples.append(frame.to_image(*_limit_size(size, MAX_SAMPLE_PIXELS), "gray"))
        self._previous_image, self._changed_count = image, self._changed_count + 1
        if len(self._samples) == SAMPLE_COUNT:
            result = _detect_subject(self._samples, self._is_arena)
            if (
                result.subject and result.subject.is_reliable
            ) or self._changed_count >= MAX_CHANGED_FRAMES:
                self._result = result
            self._samples, self._stride = self._samples[::2], 2 * self._stride
        return self._result is None

    def get_result(self) -> DetectionResult:
        """Return the detection result for the frames added so far."""
        if not self._samples:
            return DetectionResult(None, "it has no frames")
        return self._result or _detect_subject(self._samples, self._is_arena)


@dataclass(frozen=True)
class _Detections:
    """The foreground blobs of one sign in each sample, against one candidate background."""

    background: FloatArray
    sign: int
    threshold: float
    blobs: dict[int, Blob]
    """The largest blob of each sample that has one, keyed by the sample's index."""
    crowded_fraction: float
    """The fraction of those samples whose other blobs total over half the largest blob's area."""
    cluttered_fraction: float
    """The fraction in which distant pixels of either sign total over a quarter of that area."""

    @classmethod
    def from_images(cls, images: Sequence[FloatArray], background: FloatArray, sign: int) -> Self:
        contrasts = [sign * subtract_background(background, image) for image in images]
        threshold, blobs, area_ratios = _estimate_threshold(contrasts), {}, []
        for index, contrast in enumerate(contrasts):
            contours = find_contours(contrast, threshold)
            if contours and (areas := list(map(cv2.contourArea, contours)))[0] >= 2:
                blob = blobs[index] = Blob.from_contour(contours[0], contrast, threshold)
                outside = cv2.circle(np.abs(contrast), blob.centre_pixel, round(blob.length), 0, -1)
                area_ratios.append(
                    (sum(areas[1:]) / areas[0], int((outside > threshold).sum()) / areas[0])
                )
        fractions = np.mean(np.greater(area_ratios or [(0, 0)], (0.5, 0.25)), axis=0).tolist()
        return cls(background, sign, threshold, blobs, *fractions)

    @property
    def distinct_blobs(self) -> dict[int, Blob]:
        """The blobs that remain after non-maximum suppression by area: one for each position."""
        selected: dict[int, Blob] = {}
        for index, blob in sorted(self.blobs.items(), key=lambda item: -item[1].area):
            if all(
                blob.compute_distance(other) > 0.7 * other.length for other in selected.values()
            ):
                selected[index] = blob
        return selected

    def score_foreground(self, images: Sequence[FloatArray]) -> float:
        """Return the distinct blobs' total area, weighted by their local contrast in `images`.

        A ghost, where the subject has left, differs from the background but has no local contrast.
        """
        return sum(
            blob.area * np.clip(self.sign * _compute_local_contrast(images[index], blob), 0, None)
            for index, blob in self.distinct_blobs.items()
        )

    @property
    def area_stability(self) -> float:
        """The fraction of the blobs whose area is within `MAX_AREA_RATIO` of the median."""
        areas = np.array([blob.area for blob in self.blobs.values()])
        return float(np.mean(np.abs(np.log(areas / np.median(areas))) < np.log(MAX_AREA_RATIO)))

    @property
    def is_single_object(self) -> bool:
        """Whether one object of stable area was detected at many distinct positions."""
        if not self.blobs:
            return False
        min_area = np.median([blob.area for blob in self.blobs.values()]) / MAX_AREA_RATIO
        position_count = sum(blob.area > min_area for blob in self.distinct_blobs.values())
        return bool(
            position_count >= MIN_DISTINCT_POSITIONS
            and self.area_stability >= MIN_RELIABLE_AREA_STABILITY
            and self.cluttered_fraction < MAX_CROWDED_FRACTION
        )

    def to_subject_model(self) -> SubjectModel:
        blobs = self.blobs.values()
        area, length = np.median([(blob.area, blob.length) for blob in blobs], axis=0).tolist()
        extent = np.hypot(*np.ptp([(blob.x, blob.y) for blob in blobs], axis=0))
        # A swinging tool also has many distinct positions, but they lie close together.
        min_extent = min(MIN_RANGE_BODY_LENGTHS * length, self.background.size**0.5 / 2)
        is_reliable = bool(extent >= min_extent) and self.is_single_object
        return SubjectModel(self.background, self.sign, self.threshold, area, length, is_reliable)


def _detect_subject(samples: Sequence[Image], is_arena: bool) -> DetectionResult:
    """Detect at a coarse resolution, and again where the subject has `TARGET_LENGTH_PIXELS`."""
    full_size = samples[0].shape[1], samples[0].shape[0]
    coarse_size = _limit_size(full_size, MAX_COARSE_PIXELS)
    result = _detect_at_size(samples, coarse_size, is_arena)
    if result.subject and not 0.7 < (scale := TARGET_LENGTH_PIXELS / result.subject.length) < 1.4:
        size = _limit_size(full_size, scale**2 * coarse_size[0] * coarse_size[1])
        if (refined_result := _detect_at_size(samples, size, is_arena)).subject:
            return refined_result
    return result


def _detect_at_size(
    samples: Sequence[Image], size: tuple[int, int], is_arena: bool
) -> DetectionResult:
    images = [
        to_log_intensity(cast(Image, cv2.resize(sample, size, interpolation=cv2.INTER_AREA)))
        for sample in samples
    ]
    images = [image - np.median((image - images[0])[::4, ::4]) for image in images]
    median_image = np.sort(np.stack(images, axis=-1))[..., len(images) // 2].copy()
    candidates = (_Detections.from_images(images, median_image, sign) for sign in (1, -1))
    initial = max(candidates, key=lambda candidate: candidate.score_foreground(images))
    # The median contains the subject wherever it rests. A low quantile of samples with distinct
    # positions does not.
    stack = initial.sign * np.stack(
        [median_image, *(images[index] for index in initial.distinct_blobs)], axis=-1
    )
    background = initial.sign * np.sort(stack)[..., round(0.3 * len(initial.distinct_blobs))]
    detections = _Detections.from_images(images, background, initial.sign)
    if not detections.is_single_object:
        detections = _detect_stationary(images, median_image, detections, is_arena) or detections
    if not detections.blobs:
        return DetectionResult(None, "no motion was detected")
    if (subject := detections.to_subject_model()).area > MAX_AREA_FRACTION * median_image.size:
        return DetectionResult(
            None, f"the moving region covers over {MAX_AREA_FRACTION:.0%} of the arena"
        )
    if detections.crowded_fraction > MAX_CROWDED_FRACTION:
        return DetectionResult(None, "several objects move, or the camera moves")
    if detections.area_stability < MIN_AREA_STABILITY:
        return DetectionResult(None, "the area of the moving region varies too much")
    return DetectionResult(subject)


def _detect_stationary(
    images: Sequence[FloatArray], median_image: FloatArray, moving: _Detections, is_arena: bool
) -> _Detections | None:
    """Return the detections of the dominant spot of `median_image`, if that spot is the subject.

    It is the subject if all `moving` blobs lie at it. It is also the subject if motion is faint or
    absent and `is_arena`, since an arena must contain a subject.
    """
    if (spot := find_dominant_spot(median_image)) is None:
        return None
    stationary = _Detections.from_images(images, spot.inpaint_image(median_image), spot.sign)
    distances = [np.hypot(blob.x - spot.x, blob.y - spot.y) for blob in moving.blobs.values()]
    is_motion_at_spot = bool(distances) and max(distances) < spot.length
    is_motion_faint = moving.threshold < stationary.threshold / 2 or not distances
    is_subject = is_motion_at_spot or (is_arena and is_motion_faint)
    return stationary if stationary.blobs and is_subject else None


def _estimate_threshold(contrasts: Sequence[FloatArray]) -> float:
    """Iterate to half the median foreground contrast, which keeps a mottled subject connected."""
    peak = float(np.quantile([contrast.max() for contrast in contrasts], 0.8, method="higher"))
    values = np.concatenate([contrast[contrast >= peak / 4] for contrast in contrasts])
    threshold = peak / 2
    for _ in range(3 if peak > MIN_CONTRAST else 0):
        threshold = float(np.median(values[values >= threshold])) / 2
    return max(threshold, MIN_CONTRAST)


def _compute_local_contrast(image: FloatArray, blob: Blob) -> float:
    """Return the mean of the blob's centre minus the median of its neighbourhood."""
    centre, neighbourhood = (
        cv2.getRectSubPix(image, (round(side * blob.length) + 1,) * 2, (blob.x, blob.y))
        for side in (0.2, 2)
    )
    return float(centre.mean() - np.median(neighbourhood))


def _limit_size(size: tuple[int, int], max_pixels: float) -> tuple[int, int]:
    """Scale (width, height) down to an area of about `max_pixels`, keeping the aspect ratio."""
    scale = min(1.0, (max_pixels / size[0] / size[1]) ** 0.5)
    return max(1, round(scale * size[0])), max(1, round(scale * size[1]))
