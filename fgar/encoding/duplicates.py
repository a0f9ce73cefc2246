"""Detect duplicate videos, and videos that overlap an encoder's training data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fgar.core.arrays import Image
from fgar.core.observation import Observation
from fgar.encoding.clips import Clip, FailedClip, select_usable
from fgar.storage.schema import register_stored_type
from fgar.video.content import get_file_digests
from fgar.video.duplicates import find_contained_videos, find_original_indices
from fgar.video.fingerprint import FINGERPRINT_SIDE

Fingerprints = dict[str, Image]
"""Fingerprints by content key. A video with an empty fingerprint matches only by digest."""


def collect_fingerprints(clips: Iterable[Clip]) -> Fingerprints:
    cached = {clip.content: clip.cached for clip in clips}
    return {content: cached[content].fingerprint for content in sorted(cached)}


def create_empty_fingerprints(contents: Iterable[str]) -> Fingerprints:
    return dict.fromkeys(contents, np.empty((0, FINGERPRINT_SIDE**2), np.uint8))


def mark_duplicates(clips: Sequence[Clip | FailedClip]) -> list[Clip | FailedClip]:
    """Set `copy_of` on the clips of each video that duplicates another."""
    if not (usable_clips := select_usable(clips)):
        return list(clips)
    cache, contents = usable_clips[0].cached.cache, sorted({clip.content for clip in usable_clips})
    path = cache.get_path("copies", sorted({clip.cached.identity for clip in usable_clips}))
    original_indices = cache.load_or_compute(
        path,
        list[int],
        lambda: find_original_indices(list(collect_fingerprints(usable_clips).values())),
    )
    # Arenas of one video can correlate through shared lighting without being duplicates.
    pairs = (
        (content, contents[first])
        for content, first in zip(contents, original_indices, strict=True)
    )
    original_by_copy = {
        copy: first for copy, first in pairs if get_file_digests(copy) != get_file_digests(first)
    }
    return [
        replace(clip, copy_of=original_by_copy[clip.content])
        if isinstance(clip, Clip) and clip.content in original_by_copy
        else clip
        for clip in clips
    ]


def find_overlapping(clips: Sequence[Clip], reference: Fingerprints) -> set[Observation]:
    """Return the observations of `clips` that equal, contain or are part of a `reference` video."""
    fingerprints = collect_fingerprints(clips)
    reference_arrays = [fingerprint for fingerprint in reference.values() if len(fingerprint)]
    contents, clip_arrays = list(fingerprints), list(fingerprints.values())
    overlapping = {
        contents[part] for part, _ in find_contained_videos(clip_arrays, reference_arrays)
    }
    overlapping |= {
        contents[container] for _, container in find_contained_videos(reference_arrays, clip_arrays)
    }
    files = {file for content in reference for file in get_file_digests(content)}
    overlapping |= {
        content for content in contents if not files.isdisjoint(get_file_digests(content))
    }
    return {clip.segment.observation for clip in clips if clip.content in overlapping}


@dataclass(frozen=True)
class _PackedFingerprints:
    """Fingerprints concatenated into one array for storage, since there may be thousands."""

    contents: list[str]
    lengths: list[int]
    rows: Image | None

    @classmethod
    def from_fingerprints(cls, fingerprints: Fingerprints) -> Self:
        arrays = list(fingerprints.values())
        return cls(
            list(fingerprints), list(map(len, arrays)), np.concatenate(arrays) if arrays else None
        )

    def to_fingerprints(self) -> Fingerprints:
        rows = np.empty(0, np.uint8) if self.rows is None else self.rows
        *parts, _ = np.split(
            rows.reshape(-1, FINGERPRINT_SIDE**2), np.cumsum(self.lengths, dtype=int)
        )
        return dict(zip(self.contents, parts, strict=True))


register_stored_type(
    Fingerprints,
    _PackedFingerprints,
    _PackedFingerprints.from_fingerprints,
    _PackedFingerprints.to_fingerprints,
)
