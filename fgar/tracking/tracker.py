"""Track one subject in front of a fixed camera, by background subtraction."""

import math
from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from fgar.core.arrays import FloatArray
from fgar.core.observation import Observation
from fgar.core.track import Track
from fgar.runtime.task_progress import report_progress
from fgar.tracking.background import SubjectModel
from fgar.tracking.blobs import Blob, find_contours, subtract_background, to_log_intensity
from fgar.tracking.heading import estimate_headings
from fgar.tracking.positions import MAX_INTERPOLATED_SECONDS, Positions
from fgar.video.decoding import Frame, decode_video, probe_video
from fgar.video.info import VideoInfo

MIN_DETECTION_RATE = 12.0  # frames per second; the frames in between are interpolated
AREA_RATIO_RANGE = 0.2, 3.0  # a blob's area relative to the subject's
BACKGROUND_LEARNING_RATE = 0.1  # per update, which is about once per second
MIN_TRACKLET_SECONDS = 0.3


class FrameConsumer(Protocol):
    def add_frame(self, frame: Frame) -> bool:
        """Process `frame`, and return whether more frames are needed."""


def dispatch_frames(consumers: Sequence[tuple[Observation, FrameConsumer]]) -> None:
    """Pass each consumer the frames of its observation's arena and time span.

    All the observations must have the same video files, which are decoded once.
    """
    active = [
        (*observation.span, probe_video(observation), consumer)
        for observation, consumer in consumers
    ]
    if not active:
        return
    for frame in decode_video(consumers[0][0], min(start for start, *_ in active)):
        active = [
            (start, end, info, consumer)
            for start, end, info, consumer in active
            if frame.time < start
            or (frame.time < end and consumer.add_frame(frame.with_info(info)))
        ]
        report_progress(frame.time / frame.info.duration)
        if not active:
            return


class SubjectTracker:
    """Detects `subject` in successive frames, against a running-average background."""

    def __init__(self, subject: SubjectModel, info: VideoInfo) -> None:
        self._subject, self._info = subject, info
        self._background = subject.background.copy()
        self._stride = max(1, int(info.frame_rate / MIN_DETECTION_RATE))
        self._times: list[float] = []
        self._blob_rows: list[tuple[float, ...]] = []
        self._last_blob: Blob | None = None

    def add_frame(self, frame: Frame) -> bool:
        """Process `frame`. Return True, since every frame is needed."""
        if len(self._times) % self._stride == 0:
            height, width = self._background.shape
            image = to_log_intensity(frame.to_image(width, height, "gray"))
            blob = self._select_blob(
                self._subject.sign * subtract_background(self._background, image)
            )
            self._blob_rows.append(tuple(vars(blob).values()) if blob else (math.nan,) * 7)
            self._last_blob = blob or self._last_blob
            if len(self._blob_rows) % MIN_DETECTION_RATE == 0:
                self._update_background(image)
        self._times.append(frame.time)
        return True

    def to_track(self) -> Track:
        """Return the track at every added frame, in the pixels of the uncropped video."""
        times, blob_rows = np.array(self._times), np.array(self._blob_rows)
        sample_times = times[:: self._stride]
        _mask_short_tracklets(blob_rows, sample_times)
        x, y, _, lengths, axes, elongations, skews = blob_rows.T
        height, width = self._background.shape
        scale = np.array([self._info.width / width, self._info.height / height])
        origin = self._info.arena[:2] if self._info.arena else (0, 0)
        points = (np.column_stack([x, y]) + 0.5) * scale - 0.5 + origin
        lengths = lengths[np.isfinite(lengths)]
        body_length = float(
            scale.mean() * (np.median(lengths) if len(lengths) else self._subject.length)
        )
        velocities = Positions(sample_times, points).compute_velocities(0.1) / body_length
        headings = estimate_headings(sample_times, velocities, axes, elongations, skews)
        return Positions(sample_times, points, headings).interpolate_at(times).to_track(body_length)

    def _select_blob(self, contrast: FloatArray) -> Blob | None:
        """Return the blob that best matches the subject's area and its last position."""
        subject, (min_ratio, max_ratio) = self._subject, AREA_RATIO_RANGE
        blobs = [
            Blob.from_contour(contour, contrast, subject.threshold)
            for contour in find_contours(contrast, subject.threshold)[:8]
            if min_ratio <= cv2.contourArea(contour) / subject.area <= max_ratio
        ]

        def compute_cost(blob: Blob) -> float:
            displacement = blob.compute_distance(self._last_blob or blob) / subject.length
            return abs(math.log(blob.area / subject.area)) + min(displacement, 1.0)

        return min(blobs, key=compute_cost, default=None)

    def _update_background(self, image: FloatArray) -> None:
        """Blend `image` into the background.

        Around the subject, which may rest indefinitely, apply only the global illumination change.
        """
        difference = image - self._background
        if blob := self._last_blob:
            illumination = float(np.median(difference[::8, ::8]))
            cv2.circle(difference, blob.centre_pixel, round(self._subject.length), illumination, -1)
        self._background += BACKGROUND_LEARNING_RATE * difference


def _mask_short_tracklets(blob_rows: FloatArray, times: FloatArray) -> None:
    """Set short, isolated runs of detections to NaN in place. They are a hand or a shadow."""
    indices = np.flatnonzero(np.isfinite(blob_rows[:, 0]))
    tracklets = np.split(
        indices, np.flatnonzero(np.diff(times[indices]) > MAX_INTERPOLATED_SECONDS) + 1
    )
    for tracklet in tracklets:
        if 0 < len(tracklet) < len(indices) and np.ptp(times[tracklet]) < MIN_TRACKLET_SECONDS:
            blob_rows[tracklet] = np.nan
