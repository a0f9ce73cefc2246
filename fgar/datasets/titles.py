"""Compute the display title and the fingerprint of a data set."""

import hashlib
from collections.abc import Iterable

from fgar.core.segment import Segment
from fgar.datasets.dataset import Dataset

SYNTHETIC_PREFIX = "synthetic_"


def get_title(dataset: Dataset) -> str:
    """Return the directory's name, plus the label file's if informative. Mark synthetic data."""
    source = dataset.source
    if source.is_dir():
        title = source.name
    else:
        title = source.parent.name + ("" if source.stem == "labels" else f" {source.stem}")
    is_synthetic = all(video.name.startswith(SYNTHETIC_PREFIX) for video in dataset.videos)
    return f"synthetic {title}" if is_synthetic and "synthetic" not in title else title


def compute_fingerprint(segments: Iterable[Segment]) -> str:
    """Return a hash of the labels and video file names, independent of order and directory."""
    rows = []
    for segment in segments:
        crop = segment.observation.crop
        video_key = f"{segment.video.name} at {crop}" if crop else segment.video.name
        times = map(float, segment.span)
        rows.append(repr((video_key, segment.label, segment.group, *times, segment.split)))
    return hashlib.sha256(repr(sorted(rows)).encode()).hexdigest()[:16]
