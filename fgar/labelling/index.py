"""The similarity index: a vector for every window of a collection, learned without labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Self

import numpy as np

from fgar.attributes.projection import compute_principal_axes
from fgar.cache.directory import Cache
from fgar.cache.resources import Resources
from fgar.core.arrays import FloatArray
from fgar.core.errors import DataError, VideoError
from fgar.core.observation import Observation
from fgar.core.segment import Segment, group_by_observation
from fgar.core.settings import Settings
from fgar.descriptors.protocol import create_descriptors, load_descriptor_class
from fgar.encoding.clips import Clip, list_failure_reasons, load_clips, select_usable
from fgar.encoding.duplicates import mark_duplicates
from fgar.encoding.encoder import Encoder
from fgar.encoding.features import Features
from fgar.encoding.follow_mode import resolve_follow_mode
from fgar.encoding.scenes import find_scenes, load_signature
from fgar.labelling.candidate_windows import CandidateWindows
from fgar.model_selection.descriptor_selector import (
    MOTION_DESCRIPTORS,
    get_default_descriptors,
    get_required_descriptors,
    get_subject_descriptors,
)
from fgar.runtime.progress import Stage
from fgar.video.content import get_observation_version

MAX_RANK = 200  # dimensions per descriptor, which keeps a search of ten hours interactive
MAX_TRAINING_CLIPS = 1500
BATCH_SIZE = 2000


@dataclass(frozen=True)
class VectorReducer:
    """Encodes clips, and reduces each descriptor to at most `MAX_RANK` dimensions by PCA."""

    features: Features
    axes: dict[str, FloatArray]
    """The principal axes of each descriptor with more than `MAX_RANK` dimensions."""

    @classmethod
    def fit(cls, features: Features, clips: Sequence[Clip]) -> Self:
        parts = features.fusion.split(features.transform_clips(clips))
        high_dimensional = {name: part for name, part in parts.items() if part.shape[1] > MAX_RANK}
        return cls(
            features,
            {
                name: compute_principal_axes(part, MAX_RANK)[0]
                for name, part in high_dimensional.items()
            },
        )

    @property
    def columns(self) -> dict[str, slice]:
        """The columns of each descriptor. The last column, the amount of motion, is in no slice."""
        centres = self.features.fusion.centres
        sizes = [self.axes.get(name, centre).shape[-1] for name, centre in centres.items()]
        return dict(zip(centres, starmap(slice, pairwise([0, *accumulate(sizes)])), strict=True))

    def transform_clips(self, clips: Sequence[Clip]) -> FloatArray:
        """Return float16 vectors, shape (n_clips, n_values), bypassing the vector cache.

        The index stores the vectors itself.
        """
        vectors = self.features.transform_clips(clips, use_cache=False)
        parts = [
            part @ self.axes[name] if name in self.axes else part
            for name, part in self.features.fusion.split(vectors).items()
        ]
        return np.hstack([*parts, vectors[:, -1:]]).astype(np.float16)


@dataclass(frozen=True)
class VideoProvenance:
    """The splitter's metadata for an observation, stored since it requires decoding the video."""

    original: str
    """The content key that the observation shares with its duplicates."""
    scene: int
    signature: FloatArray


@dataclass(frozen=True)
class SimilarityIndex:
    """An unsupervised embedding of every window in a collection of video."""

    windows: CandidateWindows
    raw_vectors: FloatArray
    """The unweighted float16 vectors, shape (n_windows, n_values)."""
    reducer: VectorReducer
    sources: list[VideoProvenance | None]
    """One for each of `windows.observations`; None where the video is unreadable."""
    settings: Settings
    failure_reasons: list[str]
    """The reason for each clip that is excluded from the index."""
    factors: dict[str, float]
    """The multiplier of each descriptor's weight. An absent descriptor has weight 0."""

    @classmethod
    def load_or_build(
        cls,
        segments: Sequence[Segment],
        seconds: float | None,
        settings: Settings,
        resources: Resources,
    ) -> Self:
        """Load or build the index of `CandidateWindows.from_segments(segments, seconds)`."""
        cache, path = resources.cache, get_index_path(segments, seconds, settings, resources.cache)
        return cache.load_or_compute(
            path,
            cls,
            lambda: cls._build_from_windows(
                CandidateWindows.from_segments(segments, seconds), settings, resources
            ),
        )

    @cached_property
    def vectors(self) -> FloatArray:
        return self.normalise_vectors(self.raw_vectors)

    @cached_property
    def provenance_by_observation(self) -> dict[Observation, VideoProvenance]:
        pairs = zip(self.windows.observations, self.sources, strict=True)
        return {observation: source for observation, source in pairs if source}

    def with_factors(self, factors: dict[str, float]) -> Self:
        return self if factors == self.factors else replace(self, factors=factors)

    def normalise_vectors(self, raw_vectors: FloatArray) -> FloatArray:
        """Return `raw_vectors` weighted by `factors` and normalised to unit length."""
        vectors, columns = raw_vectors.astype(np.float32), self.reducer.columns
        factors = np.array([self.factors.get(name, 0.0) for name in columns])
        # As in `Fusion`, the descriptor weights sum to 1, excluding the amount of motion.
        factors /= np.average(
            factors, weights=[load_descriptor_class(name).fusion_weight for name in columns]
        )
        for part, factor in zip(columns.values(), factors.tolist(), strict=True):
            vectors[:, part] *= factor**0.5
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-9
        return vectors

    def embed_segment(self, segment: Segment, resources: Resources) -> FloatArray:
        """Return the unit vector of `segment`, which need not be in the collection."""
        encoder = self.reducer.features.encoder
        clips = load_clips([segment], encoder.settings, resources, encoder.descriptors)
        if not (usable_clips := select_usable(clips)):
            raise DataError(list_failure_reasons(clips)[0])
        return self.normalise_vectors(self.reducer.transform_clips(usable_clips))[0]

    @classmethod
    def _build_from_windows(
        cls, windows: CandidateWindows, settings: Settings, resources: Resources
    ) -> Self:
        segments = [windows[row] for row in range(len(windows))]
        settings = resolve_follow_mode(settings, group_by_observation(segments), resources)
        settings = replace(settings, rank=min(settings.rank, MAX_RANK))
        names = *get_required_descriptors(settings), *get_subject_descriptors(settings)
        descriptors = create_descriptors(names, settings, segments)
        clips = mark_duplicates(load_clips(segments, settings, resources, descriptors.values()))
        if len(usable_clips := select_usable(clips)) < 2:
            messages = [
                f"Expected at least 2 usable clips or windows, found {len(usable_clips)}.",
                *list_failure_reasons(clips)[:3],
            ]
            raise DataError(" ".join(messages))
        sample_indices = np.random.default_rng(settings.seed).permutation(len(usable_clips))[
            :MAX_TRAINING_CLIPS
        ]
        sample = [usable_clips[clip_index] for clip_index in sample_indices]
        encoder = Encoder.fit(sample, descriptors, settings, resources)
        reducer = VectorReducer.fit(
            Features.fit(replace(encoder, training_fingerprints={}), sample, settings), sample
        )
        batches = [
            (usable_clips[start : start + BATCH_SIZE],)
            for start in range(0, len(usable_clips), BATCH_SIZE)
        ]
        vectors = np.concatenate(resources.map_calls(reducer.transform_clips, batches, Stage.INDEX))
        is_usable = np.array([isinstance(clip, Clip) for clip in clips])
        windows = CandidateWindows(
            windows.observations, windows.observation_indices[is_usable], windows.spans[is_usable]
        )
        scenes, _ = find_scenes(windows.observations, resources.cache)
        originals = {clip.segment.observation: clip.original_content for clip in usable_clips}
        sources = [
            VideoProvenance(
                originals[observation],
                scenes[observation],
                load_signature(observation, resources.cache),
            )
            if observation in scenes and observation in originals
            else None
            for observation in windows.observations
        ]
        factors = dict.fromkeys(get_default_descriptors(settings), 1.0)
        return cls(
            windows, vectors, reducer, sources, settings, list_failure_reasons(clips), factors
        )


def add_appearance_descriptors(settings: Settings) -> Settings:
    """Return `settings` with motion and appearance descriptors, unless `descriptors` is set."""
    return replace(
        settings, descriptors=settings.descriptors or (*MOTION_DESCRIPTORS, *settings.looks)
    )


def get_index_path(
    segments: Sequence[Segment], seconds: float | None, settings: Settings, cache: Cache
) -> Path:
    """Return the cache path of an index.

    The key uses file sizes and modification times, since hashing hours of video would slow every
    search.
    """
    versions = {}
    for observation in group_by_observation(segments):
        with suppress(VideoError):
            versions[observation] = get_observation_version(observation)
    parts = {
        repr((segment.observation, versions.get(segment.observation), segment.span))
        for segment in segments
    }
    return cache.get_path("index", sorted(parts), seconds, settings, MAX_RANK)
