"""Pretrained encoders, from another model or from a directory of unlabelled video."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from fgar.cache.resources import Resources
from fgar.core.errors import DataError, FgarError
from fgar.core.formatting import format_count, format_list
from fgar.core.segment import Segment
from fgar.core.settings import EncoderSettings, Settings
from fgar.datasets.dataset import collect_segments
from fgar.datasets.loading import load_raters
from fgar.descriptors.protocol import create_descriptors
from fgar.encoding.clips import Clip, list_failure_reasons, load_clips, select_usable
from fgar.encoding.duplicates import find_overlapping
from fgar.encoding.encoder import Encoder
from fgar.video.content import resolve_content_key
from fgar.video.files import compute_content_digest, find_videos

SUBCLIP_SECONDS = 3.0
MIN_BACKGROUND_CLIPS = 10
MIN_FROZEN_ENCODER_CLIPS = 30
"""V has fewer factors than clips, and a frozen encoder gives the classifier only those."""
_FIXED_SETTINGS = [
    field.name for field in fields(EncoderSettings) if field.name not in ("crop", "seed")
]


def fit_background_encoder(
    directory: Path, names: Iterable[str], settings: Settings, resources: Resources
) -> Encoder:
    # The crop applies only to the camera of the labelled clips.
    settings, descriptors = replace(settings, crop=None), create_descriptors(names, settings)
    clips = load_clips(
        _list_unlabelled_segments(directory), settings, resources, descriptors.values()
    )
    if reasons := list_failure_reasons(clips):
        raise FgarError(f"Remove these unusable videos from the background: {' '.join(reasons)}")
    subclips = _split_clips(select_usable(clips))
    require_enough_clips(
        directory, len({subclip.identity for subclip in subclips if not subclip.is_still}), settings
    )
    return Encoder.fit(subclips, descriptors, settings, resources)


def is_encoder_frozen(settings: Settings) -> bool:
    """Return whether the background replaces the training clips' encoder, as in the paper."""
    return not settings.normalise


def require_enough_clips(background: Path, clip_count: int, settings: Settings) -> None:
    min_count = MIN_FROZEN_ENCODER_CLIPS if is_encoder_frozen(settings) else MIN_BACKGROUND_CLIPS
    if clip_count < min_count:
        raise DataError(
            f"The background {background} is too small to learn from: it has "
            f"{format_count(clip_count, 'clip')} with movement, and needs {min_count}, or about "
            f"{min_count * SUBCLIP_SECONDS:g} s of such video. It is useful only with many more "
            "clips than are labelled. Add video, or train without a background."
        )


def merge_encoder_settings(encoder: Encoder, requested: Settings | None) -> Settings:
    """Return `requested` with its default values replaced by the encoder's settings."""
    fixed, defaults = replace(encoder.settings, crop=None), Settings()
    requested = requested or fixed
    default_names = (
        name for name in _FIXED_SETTINGS if getattr(requested, name) == getattr(defaults, name)
    )
    settings = replace(requested, **{name: getattr(fixed, name) for name in default_names})
    require_compatible(fixed, settings)
    if missing := set(settings.descriptors or ()) - encoder.parts.keys():
        raise DataError(
            f"The background has the descriptors {format_list(encoder.parts)}, but not "
            f"{format_list(sorted(missing))}. Omit the descriptors setting, or use a directory of "
            "videos as the background."
        )
    return replace(settings, descriptors=settings.descriptors or fixed.descriptors)


def require_compatible(fixed: Settings, requested: Settings) -> None:
    """Raise a `DataError` if any encoder setting differs, other than `crop` and `seed`."""
    for name in _FIXED_SETTINGS:
        if (expected := getattr(fixed, name)) != (actual := getattr(requested, name)):
            raise DataError(
                f"The background was learned with {name} = {expected}, not {actual}. Omit the "
                f"{name} setting, or use a directory of videos as the background."
            )


def require_no_overlap(
    encoder: Encoder, background: Path | None, test_clips: Sequence[Clip]
) -> None:
    """Raise a `DataError` if the encoder's training videos overlap `test_clips`.

    `background` is the model file or directory that the encoder came from.
    """
    overlapping = find_overlapping(test_clips, encoder.training_fingerprints)
    if not (videos := sorted({observation.video for observation in overlapping})):
        return
    first_clips = [clip for clip in test_clips if clip.segment.video == videos[0]]
    content = next(
        key
        for key, fingerprint in encoder.training_fingerprints.items()
        if find_overlapping(first_clips, {key: fingerprint})
    )
    locate: Callable[[str], Path | None] = first_clips[0].cached.cache.locate_video
    if background and background.is_dir():
        background_videos = (
            v
            for segment in _list_unlabelled_segments(background)
            for v in segment.observation.videos
        )
        locate = {compute_content_digest(video): video for video in background_videos}.get
    duplicate = resolve_content_key(content, locate)
    alias = f" (as {duplicate.video})" if duplicate and duplicate.video != videos[0] else ""
    raise DataError(
        f"The background {background} has seen {len(videos)} of the test videos, such as "
        f"{videos[0]}{alias}, or copies or parts of them, so the scores would be biased upward. "
        "Use a background without them."
    )


def _list_unlabelled_segments(directory: Path) -> list[Segment]:
    """Return the segments of the directory's label table if it has one, or else its videos."""
    if (directory / "labels.csv").is_file():
        scored = (s for labels in load_raters(directory).values() for s in labels.present.segments)
        return [replace(segment, label="") for segment in scored]
    if find_videos(directory):
        return collect_segments(directory)
    raise DataError(f"{directory} contains no videos to learn a background from.")


def _split_clips(clips: Sequence[Clip]) -> list[Clip]:
    """Split long clips, since V is fitted to the variation among short clips."""
    subclips = []
    for clip in clips:
        subclip_count = max(1, int(clip.duration_seconds / SUBCLIP_SECONDS))
        cuts = np.linspace(clip.first, clip.stop, subclip_count + 1).astype(int).tolist()
        subclips += [replace(clip, first=first, stop=stop) for first, stop in pairwise(cuts)]
    return subclips
